import numpy as np
import pytest
from numpy.testing import assert_allclose

import softmargin as sm
from tests.nystrom.problems import target_for, waves


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_norm_is_that_of_the_objective(kernel, n_classes):
    X, quantity = waves()
    y = target_for(sm.NystromSVC, quantity, n_classes)
    model = sm.NystromSVC(kernel=kernel, n_centers=20, gamma=0.5, random_state=0).fit(X, y)
    signs = np.where(y[:, None] == np.arange(n_classes)[n_classes == 2 :], 1, -1)
    slacks = np.maximum(1 - signs * model.decision_function(X).reshape(signs.shape), 0)
    expected = np.sqrt(2 * (model.objective_ - np.square(slacks).sum(axis=0)))
    assert_allclose(np.ravel(sm.margins(model, X, y).weight_norm), expected, rtol=1e-6)


def test_with_every_row_a_center_the_bounds_are_the_exact_machines():
    X, quantity = waves()
    pairs = [
        (sm.NystromSVC(gamma=1, tol=1e-8), sm.SVC(gamma=1, loss="squared_hinge", tol=1e-9), None),
        (sm.NystromRidge(gamma=1), sm.KernelRidge(kernel="rbf", gamma=1, fit_intercept=True), 2.0),
    ]
    for *models, tolerance in pairs:
        y = quantity if tolerance else quantity > 0
        ours, exact = (sm.margin_bounds(m.fit(X, y), X, y, tolerance=tolerance) for m in models)
        raw = {name: bound.raw for name, bound in ours.items() if bound.raw}
        assert len(raw) >= 2
        assert raw == pytest.approx({name: exact[name].raw for name in raw}, rel=1e-4)


def test_certificates():
    X, _ = waves(4000)
    X, y = X[abs(X[:, 0]) > 0.5], X[abs(X[:, 0]) > 0.5, 0] > 0
    model = sm.NystromSVC(n_centers=30, random_state=0)
    assert sm.fit_certified(model, X, y).certificate.upper_bound < 0.05
    assert sm.fit_certified(model, X, y, method="margin").certificate.upper_bound < 0.5
    assert "scale" in str(sm.margin_bounds(model.fit(X, y), X, y))
    with pytest.raises(ValueError, match="support"):
        sm.fit_certified(model, X, y, method="support")

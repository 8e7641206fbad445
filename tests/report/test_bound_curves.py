"""The curves agree with the table, and with the formulas worked out by hand."""

import numpy as np
import pytest
from sklearn import svm
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import softmargin as sm
from softmargin._report.figures.bound_curves import _Machine

MODELS = {
    "kernel": lambda: svm.SVC(gamma=0.2),
    "linear": lambda: sm.LinearSVC(),
    "vote": lambda: sm.LPBoostClassifier(nu=0.5),
    "relu": lambda: sm.MarginMLPClassifier((3,), tol=0.1),
    "tanh": lambda: sm.MarginMLPClassifier((3,), activation="tanh", tol=0.1),
    "ridge": lambda: Ridge(),
    "svr": lambda: svm.SVR(gamma=0.2),
}


@pytest.mark.parametrize("kind", MODELS)
def test_at_the_tables_margin_each_theorem_gives_the_tables_value(blobs, kind):
    X, y = blobs(600, spread=0.7)
    tolerance = 1.0 if kind in ("ridge", "svr") else None
    table = sm.margin_bounds(MODELS[kind]().fit(X, y), X, y, tolerance=tolerance, n_candidates=3)
    curves, machine = (
        sm.MarginBoundsDisplay(table).curves,
        _Machine(table._evidence.scores[0], tolerance),
    )
    assert {name for name, row in table.items() if "margin" in row.terms} - set(curves) <= {
        "III.5", "VII.7", "VIII.4"
    }  # fmt: skip
    checked = [name for name in curves if table[name].raw is not None]
    assert len(checked) >= 3
    for name in checked:
        row, curve = table[name], curves[name]
        margin = machine._norm(name) * (row.terms.get("margin") or 1 / row.terms["weight_norm"])
        assert machine.at_margin(name, margin).at(0.05 / 3).raw == pytest.approx(row.raw, rel=1e-9)
        np.testing.assert_allclose(sum(curve.terms.values()), curve.values)
        if row.raw < 1:
            assert np.nanmin(curve.values) == pytest.approx(row.raw, rel=0.01)


def by_hand(margins, X, weights, target, delta):
    """Corollary 2.2b, on its grid of 128 margins."""
    m, loss = len(X), np.clip(1 - margins / target, 0, 1).mean()
    complexity = 2 * np.linalg.norm(weights) * np.linalg.norm(X) / (m * target)
    return loss + complexity + 3 * np.sqrt(np.log(256 / delta) / (2 * m))


def test_a_curve_is_drawn_only_where_its_grid_has_paid(blobs):
    X, y = blobs(500)
    model = sm.LinearSVC(fit_intercept=False).fit(X, y)
    curve = sm.MarginBoundsDisplay(sm.margin_bounds(model, X, y)).curves["2.2b"]
    steps = 4 * np.log2(curve.margins / np.linalg.norm(model.coef_))
    np.testing.assert_allclose(steps, steps.round(), atol=1e-9)
    margins = (2 * y - 1) * model.decision_function(X)
    expected = [by_hand(margins, X, model.coef_, target, 0.05) for target in curve.margins]
    np.testing.assert_allclose(curve.values, expected)


@pytest.mark.parametrize("by_pairs", [False, True])
def test_several_classes_add_their_machines_at_a_share_of_delta(blobs, by_pairs):
    X, y = blobs(300, 3)
    model = (LogisticRegression if by_pairs else sm.LinearSVC)(fit_intercept=False).fit(X, y)
    curve = sm.MarginBoundsDisplay(sm.margin_bounds(model, X, y)).curves["2.2b"]

    def machine(rows, positive, weights, target):
        norm = np.linalg.norm(weights)
        nearest = norm * 2 ** (np.round(4 * np.log2(target / norm)) / 4)
        margins = np.where(y[rows] == positive, 1, -1) * (X[rows] @ weights)
        return by_hand(margins, X[rows], weights, nearest, 0.05 / 3)

    def whole(target):
        W = model.coef_
        if not by_pairs:
            return sum(machine(y >= 0, c, W[c], target) for c in range(3))
        return max(
            sum(machine((y == c) | (y == d), c, W[c] - W[d], target) for d in range(3) if d != c)
            for c in range(3)
        )

    np.testing.assert_allclose(curve.values[::9], [whole(each) for each in curve.margins[::9]])


def test_a_curve_says_what_it_is_worth(ax, blobs, words):
    X, y = blobs(1500, spread=0.4)
    model = svm.SVC(gamma=0.2).fit(X, y)
    display = sm.MarginBoundsDisplay.from_estimator(model, X, y, fixed_in_advance=True, ax=ax)
    shown = " ".join(words(ax.figure))
    assert "2.2a (guarantee)" in shown
    assert "The lowest of several curves does not." in shown
    (best,) = [line for line in ax.lines if line.get_label().startswith("best")]
    lowest = min(np.nanmin(line.get_ydata()) for line in display.lines_.values())
    assert best.get_ydata()[0] == display.table.best.upper_bound > lowest

    undeclared = sm.MarginBoundsDisplay(sm.margin_bounds(model, X, y))
    assert {curve.status for curve in undeclared.curves.values()} == {"conditional", "vacuous"}


@pytest.mark.parametrize("theorem", [None, "2.2a"])
def test_a_leaking_pipeline_draws_only_diagnostics(ax, blobs, words, theorem):
    X, y = blobs(600, spread=0.4)
    model = make_pipeline(StandardScaler(), svm.SVC(gamma=0.2)).fit(X, y)
    display = sm.MarginBoundsDisplay.from_estimator(
        model, X, y, theorem=theorem, fixed_in_advance=True, ax=ax
    )
    assert all(line.get_label().endswith("(diagnostic)") for line in display.lines_.values())
    shown = " ".join(words(ax.figure))
    assert "(no guarantee)" in shown
    assert "StandardScaler learned from these rows" in shown
    assert "confidence," not in shown


def test_a_theorem_that_never_applies_shows_its_capacity(ax, blobs):
    X, y = blobs(200)
    model = sm.LinearSVC(fit_intercept=False).fit(X, y)
    display = sm.MarginBoundsDisplay.from_estimator(model, X, y, theorem="V.2", ax=ax)
    targets, capacities = display.lines_["V.2"].get_data()
    margins = (2 * y - 1) * model.decision_function(X)
    R = display.table["V.2"].terms["radius"] * np.linalg.norm(model.coef_)
    D = np.linalg.norm(np.maximum(0, targets[:, None] - margins), axis=1)
    np.testing.assert_allclose(capacities, 65 * ((R + D) ** 2 + R * D / 2) / targets**2, atol=1)
    assert "no bound" in ax.get_ylabel()


def test_what_cannot_be_drawn_is_refused_by_its_cause(ax, blobs):
    X, y = blobs(180, 60)
    with pytest.raises(ValueError, match="1,770 machines"):
        sm.MarginBoundsDisplay.from_estimator(svm.SVC().fit(X, y), X, y, ax=ax)
    with pytest.raises(ValueError, match=r"'PAC-Bayes' is not among .* 2\.2b"):
        sm.MarginBoundsDisplay.from_estimator(
            svm.SVC().fit(X, y % 2), X, y % 2, theorem="PAC-Bayes", ax=ax
        )

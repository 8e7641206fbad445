"""Each invalid shortcut in applying a theorem to a fitted model is paid for, or labelled."""

import math

import numpy as np
import pytest
from sklearn import ensemble, linear_model, svm, tree
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    QuantileTransformer,
    RobustScaler,
    StandardScaler,
)

import softmargin as sm
from softmargin import bounds as b
from tests.naming import stable_name

M = 3000
RANDOM = np.random.default_rng(0)
Y = RANDOM.choice([-1, 1], M)
X = np.c_[Y + RANDOM.normal(0.2, 0.3, M), RANDOM.normal(0, 0.3, (M, 2))]
TARGETS = X[:, 0] + RANDOM.normal(0, 0.05, M)
LABELS = RANDOM.integers(3, size=M)
CORNERS = np.eye(3)[LABELS] + RANDOM.normal(0, 0.05, (M, 3))


def table(model, X=X, y=Y, **options):
    return sm.margin_bounds(model.fit(X, y), X, y, **{"fixed_in_advance": True} | options)


def statuses(found):
    return {row.status for row in found.values()}


def ladder_share(size, base):
    j = round(8 * math.log2(size / base)) + 1
    return 1 / (j * (j + 1))


def test_conditional_until_declared():
    undeclared = table(sm.SVC(gamma=0.3), fixed_in_advance=False)
    assert statuses(undeclared) == {"conditional", "vacuous"}
    assert "fixed before" in undeclared["2.2b"].reason
    assert "fixed before" in repr(undeclared)
    assert statuses(table(sm.SVC(gamma=0.3))) == {"guarantee", "vacuous"}


def test_p1_the_fitted_norm_is_divided_out_and_the_margin_is_charged():
    model = sm.LinearSVC(fit_intercept=False)
    row, norm = table(model)["2.2b"], np.linalg.norm(model.coef_)
    margins, trace = Y * model.decision_function(X) / norm, np.square(X).sum()
    rademacher = b.kernel_rademacher(n_samples=M, trace=trace)
    expected = b.empirical_best_margin(margins=margins, rademacher=rademacher, delta=0.05)
    assert row.raw == pytest.approx(expected.raw)
    assert row.terms["deviation"] == pytest.approx(3 * math.sqrt(math.log(256 / 0.05) / (2 * M)))
    model.coef_ *= 1e-6
    assert sm.margin_bounds(model, X, Y)["2.2b"].raw == pytest.approx(row.raw)


def test_p2_a_regressors_norm_is_rounded_up_and_charged():
    model = sm.KernelRidge(kernel="rbf", gamma=0.1)
    row = table(model, X[:500], TARGETS[:500], tolerance=2)["VIII.3"]
    norm = math.sqrt(model.dual_coef_ @ rbf_kernel(X[:500], gamma=0.1) @ model.dual_coef_)
    assert norm <= row.terms["weight_norm"] <= 1.1 * norm
    assert row.terms["delta"] == pytest.approx(
        0.05 * ladder_share(row.terms["weight_norm"], 2 / 64)
    )
    assert "beyond_radius" not in row.terms


def test_p3_the_intercept_joins_the_norm_and_its_scaling_is_charged():
    model = sm.SVC(gamma=0.3)
    row, found = table(model)["2.2a"], sm.margins(model, X, Y)
    s = row.terms["intercept_scaling"]
    margins = found.functional / math.hypot(found.weight_norm[0], model.intercept_[0] / s)
    expected = b.linear_best_margin(margins=margins, radius=math.hypot(1, s), delta=0.05 / 32)
    assert row.raw == pytest.approx(expected.raw)


def test_p3_an_intercept_set_by_hand_is_seen():
    model = sm.LinearSVC(fit_intercept=False).fit(X, Y)
    model.intercept_ = np.array([0.2])
    assert "intercept_scaling" in sm.margin_bounds(model, X, Y)["2.2b"].terms


def test_p3_an_offset_is_not_free():
    near, far = (table(svm.SVC(kernel="linear"), X + shift) for shift in (0, 100))
    assert near["2.2b"].status == "guarantee"
    assert far["2.2b"].status == "vacuous"


def test_p4_a_radius_from_the_sample_is_rounded_up_and_charged():
    terms = table(sm.LinearSVC(fit_intercept=False))["V.2"].terms
    largest = np.linalg.norm(X, axis=1).max()
    assert largest <= terms["radius"] <= 1.1 * largest
    assert terms["delta"] == pytest.approx(0.05 * ladder_share(terms["radius"], 1 / 16))


@pytest.mark.parametrize(
    ("model", "y", "name", "owes"),
    [
        (linear_model.Ridge(), TARGETS, "VIII.3", True),
        (sm.MarginMLPRegressor(2), TARGETS, "VIII.2", True),
        (sm.MarginMLPClassifier(2, activation="tanh"), Y, "VII.14", True),
        (sm.MarginMLPClassifier(2), Y, "VII.14", False),
    ],
)
def test_p4_rows_beyond_the_radius_are_owed_where_shrinking_matters(model, y, name, owes):
    terms = table(model, y=y, **({} if y is Y else {"tolerance": 1}))[name].terms
    assert terms.get("beyond_radius", 0) == pytest.approx(owes * (1 - 0.025 ** (1 / M)))


@pytest.mark.parametrize("kind", [sm.SVC, svm.SVC])
@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"kernel": "sigmoid", "gamma": 0.1}, "not positive semidefinite"),
        ({"kernel": "poly", "gamma": 1, "coef0": -1}, "not positive semidefinite"),
        ({"gamma": "scale"}, "width from these rows"),
    ],
)
def test_p4_p5_bad_kernels_give_diagnostics(kind, settings, reason):
    found = table(kind(**settings), X[:600], Y[:600])
    assert statuses(found) <= {"diagnostic", "vacuous"}
    assert reason in found["2.2b"].reason
    assert "no bound" in str(found["2.2b"])
    assert found.best is None


def test_a_kernel_that_cannot_be_checked_stays_conditional():
    found = table(sm.SVC(kernel=rbf_kernel))
    assert statuses(found) == {"conditional", "vacuous"}
    assert "semidefinite" in found.best.reason
    hollow = rbf_kernel(X[:300]) - 0.99 * np.eye(300)
    assert "not positive" in table(svm.SVC(kernel="precomputed"), hollow, Y[:300])["2.2b"].reason


def test_p5_a_grid_is_charged_but_for_what_only_steers():
    grid = {"svc__C": [1, 2, 4], "svc__gamma": [0.1, 0.3]}
    search = GridSearchCV(make_pipeline(Normalizer(), sm.SVC()), grid, cv=2)
    found, alone = table(search, n_candidates=5), table(search.best_estimator_)
    for name, size in ("V.2", 2 * 5), ("PAC-Bayes", 2 * 5), ("support count", 6 * 5):
        assert found[name].terms["delta"] == pytest.approx(alone[name].terms["delta"] / size)
    assert found["PAC-Bayes"].raw > alone["PAC-Bayes"].raw


def test_p5_our_own_searches_are_charged_unless_their_grid_came_from_the_rows():
    search, rows = sm.SVCCV(Cs=[1, 2, 4], gammas=[0.1, 0.3], cv=2), (X[:600], Y[:600])
    found, alone = table(search, *rows), table(search.best_estimator_, *rows)
    for name, size in ("PAC-Bayes", 2), ("support count", 6):
        assert found[name].status == "guarantee"
        assert found[name].terms["delta"] == pytest.approx(alone[name].terms["delta"] / size)
    assert "default gammas" in table(sm.SVCCV(Cs=[1], cv=2), *rows)["PAC-Bayes"].reason
    regression = table(sm.SVRCV(gammas=[1], cv=2), X[:200], TARGETS[:200], tolerance=1)
    assert regression["support count"].status == "diagnostic"


def test_p5_what_cannot_be_counted_gives_diagnostics():
    class AdaptiveSearch(GridSearchCV):
        pass

    class Abstainer(svm.LinearSVC):
        pass

    assert "not listed" in table(AdaptiveSearch(sm.SVC(), {"gamma": [1]}, cv=2))["2.2b"].reason
    assert "subclass" in table(Abstainer())["2.2b"].reason
    process = table(sm.GaussianProcessRegressor(), X[:80], TARGETS[:80], tolerance=1)
    assert statuses(process) == {"diagnostic"}


def test_p5_the_choice_of_theorem_is_charged():
    found = table(sm.LinearSVC())
    same = found[found.best.name]
    assert found.best.terms["delta"] == pytest.approx(same.terms["delta"] / 16)
    assert found.best.upper_bound > min(row.upper_bound for row in found.values())
    assert len(found) == 15


def test_p5_tree_depth_is_charged():
    def voting(learner):
        return table(ensemble.AdaBoostClassifier(learner, n_estimators=3))["voting"]

    stumps, deeper = (voting(tree.DecisionTreeClassifier(max_depth=d)) for d in (1, 3))
    assert deeper.terms["complexity"] > 2 * stumps.terms["complexity"]
    assert voting(tree.DecisionTreeClassifier()).raw is voting(GaussianNB()).raw is None


@pytest.mark.parametrize("kind", [ensemble.AdaBoostClassifier, sm.LPBoostClassifier])
def test_a_learner_changed_after_the_fit_does_not_lower_the_charge(kind):
    learner, noisy = tree.DecisionTreeClassifier(max_depth=3), np.where(LABELS, Y, -Y)[:300]
    model = kind(learner, random_state=0).fit(X[:300], noisy)
    before = sm.margin_bounds(model, X, Y)["voting"].raw
    learner.max_depth = 1
    assert sm.margin_bounds(model, X, Y)["voting"].raw in (before, None)


@pytest.mark.parametrize(("dtype", "status"), [("f4", "diagnostic"), ("f8", "guarantee")])
def test_a_classifier_that_rounding_spoils_gets_no_guarantee(dtype, status):
    centered = 4.0 * np.random.default_rng(0).integers(-3, 4, (20_000, 20))
    rows, y = (centered + 6e7).astype(dtype), centered.sum(axis=1) > 2
    model = linear_model.RidgeClassifier().fit(centered.astype(dtype), y)
    model.intercept_ = model.intercept_ - 6e7 * model.coef_.sum(dtype="f8")
    row = sm.margin_bounds(model, rows, y, fixed_in_advance=True)["1.2"]
    assert row.status == status
    assert (1 - model.score(rows, y) > row.upper_bound) == (status == "diagnostic")


@pytest.mark.parametrize(("offset", "status"), [(1e7, "diagnostic"), (0, "guarantee")])
def test_a_regressor_that_rounding_spoils_gets_no_guarantee(offset, status):
    rows, y = X.astype("f4"), (TARGETS + offset).astype("f4")
    assert table(linear_model.Ridge(), rows, y, tolerance=1)["1.8b"].status == status


def test_a_guarantee_names_what_was_declared():
    assumed = " ".join(table(linear_model.Ridge(), y=TARGETS, tolerance=1).assumptions)
    assert "tolerance was fixed before" in assumed
    assert "settings were fixed before" in assumed


def test_the_voters_are_all_stumps_and_not_those_that_were_chosen():
    model = sm.LPBoostClassifier()
    row = table(model)["voting"]
    at = {"margin": row.terms["margin"], "loss": sm.margins(model, X, Y).loss(row.terms["margin"])}
    expected = b.voting_margin(n_samples=M, n_features=3, delta=0.05 / 64, **at)
    assert row.raw == pytest.approx(expected.raw)


def test_networks_pay_for_the_norms_of_their_weights():
    relu, tanh = (sm.MarginMLPClassifier(3, activation=a, squash=False) for a in ("relu", "tanh"))
    found, trace = table(relu), np.square(X).sum() + M
    (W, v), (c, d) = relu.coefs_, relu.intercepts_
    first, margins = np.vstack([W, c]), Y * relu.decision_function(X)
    for name, norm, rademacher in [
        (
            "one hidden layer",
            np.abs(v[:, 0]) @ np.linalg.norm(first, axis=0) + abs(d[0]),
            2 * math.sqrt(trace) / M,
        ),
        (
            "ReLU network",
            math.hypot(np.linalg.norm(first), 1) * np.linalg.norm([*v[:, 0], *d]),
            (math.sqrt(4 * math.log(2)) + 1) * math.sqrt(trace) / M,
        ),
        (
            "deep network",
            max(1, *np.abs(first).sum(axis=0)) * (np.abs(v).sum() + abs(d[0])),
            2 * math.sqrt((3 + math.log(4)) * max(M, *np.square(X).sum(axis=0))) / M,
        ),
    ]:
        expected = b.empirical_best_margin(
            margins=margins / norm, rademacher=rademacher, delta=0.05
        )
        assert found[name].raw == pytest.approx(expected.raw)
    terms = table(tanh)["one hidden layer"].terms
    units = np.linalg.norm(np.vstack([tanh.coefs_[0], tanh.intercepts_[0]]), axis=0)
    assert units.max() <= terms["unit_norm"]
    assert terms["delta"] == pytest.approx(0.05 * ladder_share(terms["unit_norm"], 1 / 16))


def test_p6_one_against_the_rest_adds_up():
    model = sm.LinearSVC()
    found = table(model, CORNERS, LABELS)["PAC-Bayes"]
    parts = [table(clone(model), CORNERS, c == LABELS, confidence=1 - 0.05 / 3) for c in range(3)]
    assert found.raw == pytest.approx(sum(part["PAC-Bayes"].raw for part in parts), rel=1e-3)


def test_p6_one_against_one_takes_the_worst_class():
    model = sm.SVC(gamma=1, tol=1e-8)
    found, parts = table(model, CORNERS, LABELS)["2.2a"], []
    for left_out in range(3):
        kept = left_out != LABELS
        parts.append(table(clone(model), CORNERS[kept], LABELS[kept], confidence=1 - 0.05 / 3))
    assert found.raw == pytest.approx(sum(sorted(part["2.2a"].raw for part in parts)[1:]), rel=1e-5)
    absent = sm.margin_bounds(model, CORNERS[LABELS > 0], LABELS[LABELS > 0])
    assert [row.upper_bound for row in absent.values()] == [1]


@pytest.mark.parametrize(
    "steps",
    [
        [StandardScaler()],
        [StandardScaler(with_mean=False, copy=False)],
        [MinMaxScaler(), PCA(2, whiten=True)],
        [RobustScaler(), SelectKBest(k=2), MaxAbsScaler()],
    ],
    ids=stable_name,
)
def test_p7_affine_steps_fold_back_onto_the_raw_rows(steps):
    raw = X * [1, 0.1, 3] + 0.5
    pipeline = make_pipeline(*steps, sm.LinearSVC()).fit(raw.copy(), Y)
    found = sm.margin_bounds(pipeline, raw, Y, fixed_in_advance=True)
    plain = sm.LinearSVC().fit(raw, Y)
    plain.intercept_ = pipeline.decision_function(np.zeros((1, 3)))
    plain.coef_ = pipeline.decision_function(np.eye(3))[None] - plain.intercept_
    expected = sm.margin_bounds(plain, raw, Y)
    for name in "1.2", "2.2b", "PAC-Bayes":
        assert found[name].status == "guarantee"
        assert found[name].raw == pytest.approx(expected[name].raw)


@pytest.mark.parametrize(
    ("steps", "final", "status"),
    [
        ([StandardScaler()], sm.SVC(gamma=0.3), "diagnostic"),
        ([QuantileTransformer()], sm.LinearSVC(), "diagnostic"),
        ([MinMaxScaler(clip=True)], sm.LinearSVC(), "diagnostic"),
        ([StandardScaler(), Normalizer()], sm.LinearSVC(), "diagnostic"),
        ([PCA()], sm.LPBoostClassifier(), "diagnostic"),
        ([FunctionTransformer(lambda X: X / X.std(axis=0))], sm.LinearSVC(), "diagnostic"),
        ([Normalizer(), StandardScaler()], sm.LinearSVC(), "guarantee"),
        ([FrozenEstimator(StandardScaler().fit(2 * np.eye(3)))], sm.SVC(gamma=0.3), "guarantee"),
        ([QuantileTransformer(), SelectKBest(k=1)], sm.LPBoostClassifier(), "guarantee"),
        ([StandardScaler()], sm.MarginMLPClassifier(2), "guarantee"),
    ],
    ids=stable_name,
)
def test_p7_other_steps(steps, final, status):
    assert statuses(table(make_pipeline(*steps, final))) - {"vacuous"} == {status}


def test_p7_selected_features_still_count_all():
    selected = table(make_pipeline(SelectKBest(k=1), sm.LinearSVC()))
    assert selected["1.2"].terms["capacity"] == 4


def test_the_count_needs_fixed_weights_and_its_own_rows():
    balanced = table(sm.SVC(gamma=0.3, class_weight="balanced"))
    assert balanced["support count"].status == "diagnostic"
    assert balanced["2.2b"].status == "guarantee"
    model = sm.SVC(gamma=0.3, tol=1e-9).fit(X, Y)
    assert sm.margin_bounds(model, X, Y)["support count"].upper_bound < 0.05
    assert sm.margin_bounds(model, X[::-1], Y[::-1])["support count"].raw is None
    model.fit(X, Y, sample_weight=np.where(Y > 0, 0.01, 1))
    assert sm.margin_bounds(model, X, Y)["support count"].raw is None
    for other in sm.SVC(loss="squared_hinge"), sm.NuSVC(), sm.SVC(kernel="poly"):
        assert "support count" not in table(other, X[:200], Y[:200])


@pytest.mark.parametrize("tol", [1e-2, 1e-4, 1e-6])
@pytest.mark.parametrize(
    ("model", "y", "options"),
    [
        (svm.SVC(gamma=2, class_weight={1: 3}), Y, {}),
        (sm.SVC(gamma=2, C=0.01), Y, {}),
        (svm.SVR(gamma=2, C=0.3), TARGETS + 50, {"tolerance": 10}),
    ],
    ids=stable_name,
)
def test_the_solvers_error_covers_the_distance_to_the_optimum(model, y, options, tol):
    rows, y = X[:300], y[:300]
    terms = table(model.set_params(tol=tol), rows, y, **options)["support count"].terms
    exact = getattr(sm, type(model).__name__)(gamma=2, C=model.C, tol=1e-12)
    exact.set_params(**({} if options else {"class_weight": model.class_weight})).fit(rows, y)
    score = "predict" if options else "decision_function"
    everywhere = np.vstack([X, 10 * X])
    distance = np.abs(getattr(model, score)(everywhere) - getattr(exact, score)(everywhere)).max()
    assert distance <= terms["score_error"]
    assert terms["n_support"] >= len(exact.support_)
    assert tol > 1e-6 or terms["score_error"] < 0.05

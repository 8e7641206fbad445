"""What each display draws is compared with scikit-learn's figures, or with geometry."""

import io
import warnings

import matplotlib as mpl
import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from sklearn import metrics, svm
from sklearn.exceptions import NotFittedError
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import softmargin as sm
from softmargin._report.figures.display import WRONG
from softmargin._report.figures.labels import distinct_labels, label


def test_margin_curve_is_the_share_of_rows_at_or_below_each_margin(ax, blobs):
    X, y = blobs(150)
    model = make_pipeline(StandardScaler(), svm.SVC()).fit(X, y)
    display = sm.MarginDisplay.from_estimator(model, X, y, name="training", ax=ax, color="red")
    margins = (2 * y - 1) * model.decision_function(X)
    x, shares = display.line_.get_xydata()[1:].T
    np.testing.assert_allclose(x, np.sort(margins), atol=1e-9)
    np.testing.assert_allclose(shares, np.arange(1, 151) / 150)
    assert (display.ax_, display.figure_, display.line_.get_color()) == (ax, ax.figure, "red")
    assert display.line_.get_label().startswith(f"training: {100 - 100 * model.score(X, y):.3g}%")

    sm.MarginDisplay.from_estimator(model, *blobs(50, seed=1), name="fresh", ax=ax)
    assert len(ax.get_legend().get_texts()) == 3  # two curves, and one target margin


def test_a_display_without_axes_makes_its_own():
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    display = sm.MarginDisplay([0.5, -1.0]).plot()
    assert display.figure_.axes == [display.ax_]
    pyplot.close(display.figure_)


def test_confusion_matrix_is_scikit_learns(ax, blobs, words):
    X, y = blobs(120, 3)
    y = np.array(["c", "a", "b"])[y]
    fit = sm.fit_certified(RidgeClassifier(), X, y)
    display = sm.ConfusionDisplay.from_estimator(fit, X, y, ax=ax)
    expected = metrics.confusion_matrix(y, fit.predict(X))
    np.testing.assert_array_equal(display.confusion_matrix, expected)
    for text in ax.texts:
        column, row = map(int, text.get_position())
        assert text.get_text().split()[0] == str(expected[row, column])
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["a", "b", "c"]


def test_of_a_thousand_classes_the_worst_are_shown(ax, words):
    y = np.arange(100_000) % 1000
    predicted = np.where(y == 777, 500, y)
    sm.ConfusionDisplay.from_predictions(y, predicted, ax=ax)
    shown = words(ax.figure)
    assert "777" in shown
    assert "15 of 1,000 classes" in " ".join(shown)
    assert len(shown) < 100


def test_the_band_is_certified_only_at_the_certificates_tolerance(words):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))
    y = X[:, 0] + rng.normal(size=300)
    fit = sm.fit_certified(LinearRegression(), X, y, miss_rate=0.2)
    left, right = Figure().subplots(2)
    display = sm.ResidualDisplay.from_estimator(fit, X, y, ax=left)
    np.testing.assert_allclose(
        display.scatter_.get_offsets(), np.c_[fit.predict(X), y - fit.predict(X)]
    )
    low, high = fit.predict_interval(X).T
    is_red = [to_hex(color) == WRONG for color in display.scatter_.get_facecolors()]
    np.testing.assert_array_equal(is_red, (y < low) | (y > high))
    assert "at most 20% of new rows" in left.texts[0].get_text().replace("\n", " ")

    sm.ResidualDisplay.from_estimator(fit, X, y, tolerance=0.5, ax=right)
    assert right.get_legend().get_texts()[0].get_text() == "tolerance: ±0.5"
    assert "no guarantee" in right.texts[0].get_text()


def test_a_prediction_that_is_not_finite_counts_as_outside(ax):
    sm.ResidualDisplay([1, 2, 3], [1, np.nan, np.inf], tolerance=1).plot(ax)
    assert "2 of 3 rows" in ax.texts[0].get_text()


def test_a_million_rows_make_a_small_picture_and_all_are_counted(words):
    values = np.random.default_rng(0).normal(size=1_000_000)
    figure = Figure()
    left, right = figure.subplots(2)
    sm.ResidualDisplay(values, 0 * values, tolerance=2).plot(left)
    line = sm.MarginDisplay(values).plot(right).line_
    assert f"{(abs(values) > 2).sum():,} of 1,000,000" in " ".join(words(figure))
    assert np.interp(1.0, *line.get_data()) == pytest.approx(np.mean(values <= 1), abs=0.002)
    figure.savefig(file := io.BytesIO(), format="svg")
    assert file.tell() < 500_000


def test_tuning_surface_holds_each_cells_best_score(ax, blobs):
    grid = {"C": [10, 0.1, 1], "gamma": [0.1, 5, "scale"], "kernel": ["rbf", "sigmoid"]}
    search = GridSearchCV(svm.SVC(), grid, cv=2).fit(*blobs(60))
    display = sm.TuningDisplay.from_estimator(search, ax=ax)
    results = pd.DataFrame(search.cv_results_).astype({"param_gamma": str})
    expected = results.pivot_table("mean_test_score", "param_gamma", "param_C", "max")
    np.testing.assert_allclose(display.surface_, expected)
    column, line = np.add(ax.patches[0].get_xy(), 0.5).astype(int)
    best = search.best_params_
    assert (expected.columns[column], expected.index[line]) == (best["C"], str(best["gamma"]))


def test_tuning_finds_our_search_in_a_certified_pipeline(ax, blobs):
    model = make_pipeline(StandardScaler(), sm.SVCCV(Cs=[0.001, 1], gammas=[0.5], cv=2))
    fit = sm.fit_certified(model, *blobs(60))
    display = sm.TuningDisplay.from_estimator(fit, ax=ax)
    np.testing.assert_array_equal(display.surface_[0], fit.model[-1].cv_results_["mean_test_score"])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("C", "Cross-validated accuracy")


def test_halving_shows_each_candidates_last_round(ax, blobs):
    grid = {"alpha": [1, 10, 100, 1000]}
    search = HalvingGridSearchCV(RidgeClassifier(), grid, cv=2, factor=2, random_state=0)
    search.fit(*blobs(80))
    results = pd.DataFrame(getattr(search, "all_cv_results_", search.cv_results_))
    display = sm.TuningDisplay.from_estimator(search, ax=ax)
    expected = results.groupby("param_alpha")["mean_test_score"].last()
    np.testing.assert_allclose(display.surface_[0], expected)
    assert "dropped early" in ax.texts[0].get_text().replace("\n", " ")
    assert display.params[display.best_index] == search.best_params_


def test_a_margin_bound_pays_for_the_candidates_that_halving_dropped(blobs):
    X, y, grid = *blobs(80), {"gamma": [0.01, 0.1, 1, 10]}
    halving = HalvingGridSearchCV(sm.SVC(), grid, cv=2, factor=2, random_state=0).fit(X, y)
    by_hand = sm.margin_bounds(halving.best_estimator_, X, y, n_candidates=4)
    assert sm.margin_bounds(halving, X, y)["2.2a"].raw == by_hand["2.2a"].raw


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
def test_slacks_are_the_solvers_and_end_on_the_margin(ax, blobs, frame):
    X, y = blobs(80)
    table = frame({"length": X[:, 0], "mass": 1000 * X[:, 1]})
    model = make_pipeline(StandardScaler(), sm.SVC(kernel="linear", tol=1e-6)).fit(table, y)
    display = sm.BoundaryDisplay.from_estimator(model, table, y, ax=ax)
    np.testing.assert_allclose(display.slacks, model[-1].slack_[0], atol=1e-4)
    ends = np.array(display.slack_lines_.get_segments())[:, 1]
    scores = model.decision_function(frame({"length": ends[:, 0], "mass": ends[:, 1]}))
    np.testing.assert_allclose(scores, (2 * y - 1)[display.slacks > 2e-3], atol=1e-6)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("length", "mass")


def test_with_three_classes_a_slack_ends_in_its_own_class(ax, blobs):
    X, y = blobs(90, 3, spread=0.7)
    model = svm.SVC().fit(X, y)
    display = sm.BoundaryDisplay.from_estimator(model, X, y, ax=ax)
    ends, own = np.array(display.slack_lines_.get_segments())[:, 1], y[display.slacks > 2e-3]
    np.testing.assert_allclose(sm.margins(model, ends, own).functional, 1, atol=0.02)


def test_a_regressors_slacks_reach_its_tube(ax):
    x = np.linspace(0, 6, 40)[:, None]
    y = np.sin(x[:, 0]) + np.random.default_rng(0).normal(0, 0.3, 40)
    model = svm.SVR(epsilon=0.25).fit(x, y)
    display = sm.BoundaryDisplay.from_estimator(model, x, y, ax=ax)
    ends = np.array(display.slack_lines_.get_segments())[:, 1]
    np.testing.assert_allclose(abs(model.predict(ends[:, :1]) - ends[:, 1]), 0.25)


@pytest.mark.parametrize(
    ("model", "n_classes", "has_margin"),
    [(KNeighborsClassifier(), 2, False), (sm.LinearSVC(), 30, True)],
    ids=["neighbors", "many classes"],
)
def test_any_classifier_gets_its_regions(ax, blobs, model, n_classes, has_margin):
    X, y = blobs(90, n_classes)
    display = sm.BoundaryDisplay.from_estimator(model.fit(X, y), X, y, ax=ax)
    assert (display.slacks is not None) == has_margin
    assert ax.images or len(ax.collections) > 2


NAMES = ["$x^2$ and $\\oops", "_hidden", "a\\$b", "<i>&amp;", "50% #1"]


def test_labels_show_what_was_written(blobs, words):
    X, y = blobs(50, 5, spread=0.3)
    X, y = pd.DataFrame(X, columns=["cost in $ (2020 $)", "_y"]), np.array(NAMES)[y]
    model = svm.SVC().fit(X, y)
    with mpl.rc_context({"text.parse_math": False}):  # the escapes must not show even so
        figure = Figure(figsize=(8, 16))
        axes = figure.subplots(4)
        sm.BoundaryDisplay.from_estimator(model, X, y, ax=axes[0])
        sm.ConfusionDisplay.from_estimator(model, X, y, ax=axes[1])
        sm.MarginDisplay.from_estimator(model, X, y, name="_$a$", ax=axes[2])
        params = [{"$p$": name} for name in NAMES]
        sm.TuningDisplay(params, range(5), best_index=4).plot(axes[3])
    shown = words(figure)
    assert [shown.count(name) for name in NAMES] == [4] * 5
    assert {*X.columns, "$p$"} <= set(shown)
    assert any(text.startswith("_$a$: ") for text in shown)


def test_missing_glyphs_control_characters_and_long_names_stay_distinct(ax):
    names = ["猫", "犬", "a\nb\x1b", "é", "x" * 200 + "1" + "x" * 200, "x" * 200 + "2" + "x" * 200]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        sm.ConfusionDisplay.from_predictions(names, names, ax=ax)
        ax.figure.savefig(io.BytesIO(), format="png", dpi=30)
    assert len(set(distinct_labels(names))) == len(names)
    assert [label(name) for name in names[1:4]] == ["\\u72ac", "a\\nb\\x1b", "é"]


def test_wrong_input_is_refused_by_its_cause(ax, blobs):
    X, y = blobs(20)
    classifier, regressor = svm.SVC().fit(X, y), svm.SVR().fit(X, y)
    for display, arguments, error, message in [
        (sm.ResidualDisplay, (classifier, X, y), ValueError, "Use ConfusionDisplay"),
        (sm.ConfusionDisplay, (regressor, X, y), ValueError, "Use ResidualDisplay"),
        (sm.ConfusionDisplay, (classifier, X, y[1:]), ValueError, "inconsistent numbers"),
        (sm.MarginDisplay, (regressor, X, y), ValueError, "needs a tolerance"),
        (sm.MarginDisplay, (svm.SVC, X, y), TypeError, "Pass a fitted model"),
        (sm.BoundaryDisplay, (svm.SVC(), X, y), NotFittedError, "not fitted"),
        (sm.BoundaryDisplay, (classifier, np.c_[X, X], y), ValueError, "two features"),
        (sm.BoundaryDisplay, (classifier, X, y + 1), ValueError, "not one of the model's classes"),
        (sm.TuningDisplay, (classifier,), ValueError, "not a fitted search"),
    ]:
        with pytest.raises(error, match=message):
            display.from_estimator(*arguments, ax=ax)
    assert not ax.has_data()

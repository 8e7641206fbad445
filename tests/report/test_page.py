"""`fit --report` and `margins --plot`, against the same run's --json."""

import base64
import html
import json
import re
import shutil

import matplotlib as mpl
import numpy as np
import polars as pl
import pytest
from scipy.stats import beta

import softmargin as sm
from softmargin._guarantees.margins import all_rows
from softmargin._report import page_figures, theory

LINEAR = "--model", "linear"


def text_of(page, section):
    markup = re.search(f'<section id="{section}">(.*?)</section>', page, re.S)[1]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


def words_in(page, title):
    image = re.search(f'base64,([^"]*)" alt="{title}"', page)[1]
    return re.findall(">([^<]*)</text>", base64.b64decode(image).decode())


@pytest.fixture
def report(run, tables, tmp_path):
    def write(name, *flags):
        path = tmp_path / "report.html"
        result = run("fit", tables / name, *flags, "--json", "--report", path)
        return path.read_text("utf-8"), json.loads(result.stdout)

    return write


@pytest.fixture
def without_plots(monkeypatch):
    """Drawing is most of a report's time."""

    def refuse(*_):
        raise RuntimeError("no <ink>")

    monkeypatch.setattr(page_figures, "new_figure", refuse)


def test_the_confusion_matrix_is_of_the_rows_that_were_certified(report):
    page, account = report("two.csv", *LINEAR, "--positive", "elm")
    certificate = account["certificate"]
    cells = [word for word in words_in(page, "Confusion matrix") if word.isdigit()]
    true_ash, false_elm, false_ash, true_elm = map(int, cells)
    n_errors, n = false_elm + false_ash, certificate["n_units"]
    assert true_ash + true_elm + n_errors == n
    assert beta.isf(0.05 / 9, n_errors + 1, n - n_errors) == pytest.approx(
        certificate["upper_bound"]
    )
    sensitivity = certificate["limits"]["sensitivity"]
    assert true_elm + false_ash == sensitivity["n_units"]
    printed = float(re.search("for “elm” ([0-9.]+)%", text_of(page, "limits"))[1])
    assert 0 <= 100 * sensitivity["lower_bound"] - printed < 0.1

    assert "best of three, so its figures flatter" in text_of(page, "plots")
    assert "not drawn" not in page
    assert set(re.findall('class="status (\\w+)"', page)) == {"diagnostic", "vacuous"}
    assert all(each in text_of(page, "assumptions") for each in certificate["assumptions"])
    assert not re.search(r'(src|href)="(?!data:)|url\(|<script', page)


def test_a_regression_page_has_the_certified_band(report):
    flags = *LINEAR, "--set", "C=1", "--miss-rate", "0.2"
    page, account = report("size.csv", *flags)
    band = next(word for word in words_in(page, "Residuals") if word.startswith("certified band"))
    assert float(band.partition("±")[2]) == pytest.approx(account["certificate"]["tolerance"], 1e-3)
    assert re.findall(r"(\w+): not drawn", page) == ["Tuning"]


def test_a_plot_is_the_same_bytes_whatever_matplotlibs_settings():
    def draw(ax):
        return sm.MarginDisplay([-1, 2], margin=1).plot(ax).line_.get_label()

    first = page_figures.page_figure("Margins", draw)
    with mpl.rc_context({"text.usetex": True, "font.size": 30}):
        assert first.image
        assert page_figures.page_figure("Margins", draw) == first


@pytest.mark.usefixtures("without_plots")
def test_a_margin_certificate_is_the_best_of_the_pages_table(run, blobs, tmp_path):
    X, y = blobs(1500, spread=0.4)
    pl.DataFrame({"a": X[:, 0], "b": X[:, 1], "y": y}).write_csv(tmp_path / "easy.csv")
    flags = "--certificate", "margin", "--set", "C=1", "--report", tmp_path / "easy.html"
    printed = re.search("at most ([0-9.]+%)", run("fit", tmp_path / "easy.csv", *flags).stdout)[1]
    bounds = text_of((tmp_path / "easy.html").read_text("utf-8"), "bounds")
    assert f"after paying for the choice: {printed}" in bounds
    assert "From 1,200 rows" in bounds


CASES = {
    "three classes": (
        ["three.csv", "--set", "gamma=0.5"],
        ["(3 classes)", "RBF", "each pair", "We fixed gamma = 0.5", "We chose C", "of 60 rows each",
         "fewest errors", "had 140 training rows"],
        ["joint confidence", "weighted", "group", "pilot"],
    ),
    "balanced": (
        ["three.csv", *LINEAR, "--balanced"],
        ["against the rest", "squared hinge", "weighted inversely", "balanced error rate",
         "sum of class limits", "4 claims", "joint confidence", "recall of “oak”"],
        ["kernel", "fewest errors"],
    ),
    "groups": (
        ["grouped.csv", *LINEAR, "--group", "plot"],
        ["50 groups by “plot”", "of 15 groups each", "one randomly chosen row", "of a new group",
         "the groups are independent", "group's rows together"],
        ["new rows", "rows are independent"],
    ),
    "unlabeled": (
        ["two.csv", *LINEAR, "--unlabeled", "fresh.csv"],
        ["repeated on all 200 rows", "of 200 further unlabeled rows"],
        ["without refitting"],
    ),
    "margin": (
        ["two.csv", "--model", "lpboost", "--set", "nu=0.5", "--certificate", "margin"],
        ["decision stumps", "pilot share of 40", "on all 200 rows", "on the 160 rows outside",
         "no other classes"],
        ["hold-out", "Clopper", "We chose"],
    ),
    "support": (
        ["size.csv", "--set", "C=1", "--set", "gamma=1", "--certificate", "support"],
        ["ε-insensitive", "target was standardized", "on the other 160 rows", "epsilon plus"],
        ["hold-out", "Clopper", "classes", "error rate"],
    ),
    "miss rate": (
        ["size.csv", "--model", "gp", "--miss-rate", "0.2"],
        ["Gaussian process", "Marginal likelihood", "smallest certified tolerance", "at most 20%"],
        ["cross-validation", "We chose"],
    ),
    "tolerance": (
        ["size.csv", "--model", "mlp", "--set", "hidden_layer_sizes=(3,2)", "--set", "alpha=3",
         "--set", "tol=0.1", "--tolerance", "12"],
        ["2 hidden layers of 3 and 2 relu units", "fewest misses", "by more than 12 on new rows"],
        ["certified tolerance"],
    ),
    "no tolerance": (
        ["size.csv", "--model", "ridge", "--set", "gamma=1", "--miss-rate", "0.001"],
        ["kernel ridge", "No tolerance could be certified."],
        ["confidence,", "The tolerance is", "smallest certified"],
    ),
}  # fmt: skip


@pytest.mark.usefixtures("without_plots")
@pytest.mark.parametrize("case", CASES)
def test_the_methods_paragraph_says_what_was_done_and_no_more(report, tables, case):
    (name, *flags), present, absent = CASES[case]
    page, _ = report(name, *(tables / flag if flag.endswith(".csv") else flag for flag in flags))
    methods = text_of(page, "methods")
    assert [phrase for phrase in present if phrase not in methods] == []
    assert [phrase for phrase in absent if phrase in methods] == []
    assert ("Not worked out" in page) == (case == "no tolerance")
    if case == "support":
        assert "The tolerance came from these rows" in text_of(page, "bounds")


@pytest.mark.usefixtures("without_plots")
def test_failed_plots_cost_neither_the_fit_nor_the_page(report, tmp_path, monkeypatch):
    def exhaust(*_, **__):
        raise MemoryError

    monkeypatch.setattr(theory, "margin_bounds", exhaust)
    page, _ = report("two.csv", *LINEAR, "-o", tmp_path / "model")
    assert "Tuning: not drawn. It failed with RuntimeError: no <ink>" in text_of(page, "plots")
    assert "Not worked out. It failed with MemoryError" in text_of(page, "bounds")
    assert "With 95% confidence" in text_of(page, "claim")
    assert (tmp_path / "model").exists()


def test_a_messy_table_has_its_cleaning_listed_and_its_odd_rows_accounted_for(run, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=150)
    lines = [f"{row},{'n.d.' if row == 5 else v},{v + rng.normal()}" for row, v in enumerate(x)]
    lines[10:70:6] = [f"{row},0.5,oops" for row in range(10, 70, 6)]
    (data := tmp_path / "messy.csv").write_text("\n".join(["id,x,y", *lines, "150,1,"]))
    flags = "--tolerance", "2", "--json", "--report", tmp_path / "messy.html"
    account = json.loads(run("fit", data, *LINEAR, *flags).stdout)
    page = (tmp_path / "messy.html").read_text("utf-8")
    assert all(note in text_of(page, "data") for note in [*account["notes"], "Left out “id”"])
    assert "1 row without a label" in text_of(page, "methods")
    assert "10 rows whose label" in text_of(page, "methods")
    assert "Counted as wrong but not drawn" in text_of(page, "plots")
    assert "undrawn" not in page


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("data.html", "would replace the input"),
        ("model.html", "would replace the model"),
        ("nowhere/report.html", "cannot write there"),
        ("report.pdf", "must end in .html"),
    ],
)
def test_a_bad_path_is_refused_before_the_fit(run, tables, tmp_path, name, message):
    data = shutil.copy(tables / "two.csv", tmp_path / "data.html")
    result = run("fit", data, "-o", tmp_path / "model.html", "--report", tmp_path / name, status=2)
    assert message in result.stderr
    assert list(tmp_path.iterdir()) == [data]
    assert data.read_bytes() == (tables / "two.csv").read_bytes()


def test_margins_draws_what_it_prints(run, tables, tmp_path):
    data, model = tables / "two.csv", tmp_path / "model"
    run("fit", data, *LINEAR, "-o", model)
    printed = run("margins", model, data, "--plot", tmp_path / "margins.svg").stdout
    picture = (tmp_path / "margins.svg").read_text("utf-8")
    assert f"{re.search('of which ([0-9.]+%)', printed)[1]} at or below 0" in picture
    assert "(diagnostic)" in picture
    assert "(guarantee)" not in picture
    refused = run("margins", model, data, "--plot", tmp_path / "margins.txt", status=2)
    assert "must end in .png, .svg or .pdf" in refused.stderr


# The next two facts reach the paragraph only as the words of the certificate's notes.
@pytest.mark.usefixtures("fixed_splits")
def test_the_methods_own_up_to_a_failed_split(report, without_plots, tmp_path):
    path = tmp_path / "lone.csv"
    path.write_text("x,y\n99,v\n" + "".join(f"{x / 7},u\n" for x in range(29)))
    page, _ = report(path, *LINEAR, "--set", "C=1")
    assert "Not all three fits succeeded." in text_of(page, "methods")


def test_the_methods_own_up_to_an_estimate_from_training_rows(report, without_plots, monkeypatch):
    estimate = all_rows._estimate

    def with_one_class(settled, rows, y, *rest):
        return estimate(settled, rows, np.full_like(y, y[0]), *rest)

    monkeypatch.setattr(all_rows, "_estimate", with_one_class)
    page, _ = report("two.csv", *LINEAR, "--set", "C=1", "--certificate", "margin")
    assert "error rate, on the training rows, is" in text_of(page, "methods")

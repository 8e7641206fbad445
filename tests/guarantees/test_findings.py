"""Which rule each kind of dependence triggers, whatever the model."""

import datetime as dt
from string import ascii_lowercase

import numpy as np
import polars as pl
import pytest
from sklearn.dummy import DummyClassifier, DummyRegressor

import softmargin as sm
from benchmarks import simulated_files as files
from softmargin._guarantees.giveaways import counts_in_order

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def random():
    return np.random.default_rng(0)


def certified(table):
    estimator = DummyRegressor() if table["y"].dtype.is_float() else DummyClassifier()
    return sm.fit_certified(estimator, table.drop("y"), table["y"].to_numpy())


def outcome(table):
    certificate = certified(table).certificate
    return "withheld" if certificate.withheld else certificate.unit


def messages(random, n):
    letters = list(ascii_lowercase)
    words = ["".join(random.choice(letters, random.integers(3, 8))) for _ in range(2000)]
    shares = 1 / np.arange(1, 2001)
    return [" ".join(each) for each in random.choice(words, (n, 14), p=shares / shares.sum())]


@pytest.mark.parametrize(("name", "n_subjects"), [("subject", 7), ("device_id", 6), ("cow", 12)])
def test_a_few_subjects_are_grouped(random, name, n_subjects):
    own = random.permutation(np.repeat(np.arange(n_subjects), 50))
    X = random.normal(size=(n_subjects, 12))[own] + 0.5 * random.normal(size=(len(own), 12))
    assert outcome(files.table(X, own % 2, **{name: [f"K{each}" for each in own]})) == "group"


@pytest.mark.parametrize("name", ["category_id", "payment_type_id", "species", "device"])
def test_a_few_categories_are_not(random, name):
    X, y = files.plain(random, 400)
    codes = random.integers(6 if name == "device" else 10, size=400)
    X += random.normal(size=(10, 10))[codes] * (name == "species")
    assert outcome(files.table(X, y, **{name: [f"K{each}" for each in codes]})) == "row"


def test_an_email_address_names_a_subject(random):
    addresses = [f"p{each}@example.org" for each in random.integers(70, size=400)]
    assert outcome(files.table(*files.plain(random, 400), customer_email=addresses)) == "group"


@pytest.mark.parametrize(
    ("vary", "expected"),
    [
        (lambda text, k: text, "distinct row"),
        (lambda text, k: (text, text.upper(), text.title(), text + ".")[k % 4], "distinct row"),
        (lambda text, k: f"{text} ref {k}", "withheld"),
        (lambda text, k: " ".join(np.delete(text.split(), k % 14)), "withheld"),
    ],
    ids=["copied", "in another case", "with a number", "less a word"],
)
def test_variants_of_a_text(random, vary, expected):
    texts, y = messages(random, 120), random.integers(2, size=120)
    varied = [vary(text, k) for k, text in enumerate(np.repeat(texts, 4).tolist())]
    assert outcome(pl.DataFrame({"message": varied, "y": np.repeat(y, 4)})) == expected


def test_independent_texts_keep_their_claim_until_the_script_changes(random):
    texts = messages(random, 900)
    fit = certified(pl.DataFrame({"message": texts[:600], "y": random.integers(2, size=600)}))
    assert (fit.certificate.unit, fit.certificate.withheld) == ("row", None)
    assert not fit.check_rows(pl.DataFrame({"message": texts[600:]})).differs
    greek = {letter: letter + ord("α") - ord("a") for letter in map(ord, ascii_lowercase)}
    foreign = pl.DataFrame({"message": [text.translate(greek) for text in texts[600:]]})
    assert "letters" in fit.check_rows(foreign).columns["message"]


def test_a_repeated_text_groups_the_rows_and_stays_a_feature(random, run, tmp_path):
    texts = [
        f"{text} {'prize' if k % 2 else 'lunch'}" for k, text in enumerate(messages(random, 200))
    ]
    own = np.repeat(np.arange(200), 4)
    table = {"message": np.array(texts)[own], "hour": random.integers(24, size=800), "y": own % 2}
    pl.DataFrame(table).write_csv(tmp_path / "data.csv")
    run("fit", tmp_path / "data.csv", "--model=linear", "--set=C=1", "-o", tmp_path / "model")
    certificate = sm.load(tmp_path / "model").certificate
    assert certificate.grouped_by == ("message",)
    assert certificate.estimate < 0.1


def test_copies_with_time_stamps_of_their_own(random):
    X, y = files.plain(random, 100)
    stamps = files.dates(random.permutation(400))
    assert (
        outcome(files.table(np.tile(X, (4, 1)), np.tile(y, 4), exported=stamps)) == "distinct row"
    )


@pytest.mark.parametrize("is_topped_up", [False, True])
def test_a_class_of_coarse_rows_topped_up_by_copies(random, is_topped_up):
    X, y = files.plain(random, 400, width=5, rare=0.12)
    rows = np.r_[:400, random.choice(np.flatnonzero(y), 300 * is_topped_up)]
    table = files.table((1.2 * X[rows] + 3).round().clip(1, 5), y[rows])
    assert outcome(table) == ("distinct row" if is_topped_up else "row")


def test_rows_that_nearly_share_a_value_are_not_interpolated(random):
    y, ages = random.random(900) < 0.4, random.uniform(1, 70, 900)
    is_cheap = random.random(900) < 0.5 * ~y
    fares = np.where(is_cheap, 7 + ages / 100, random.uniform(10, 100, 900))
    assert outcome(files.table(np.c_[ages, fares], y)) == "row"


def test_smote_on_whole_numbers(random):
    topped_up, plain = (
        each.with_columns((pl.exclude("y") * 6).round()) for each in files.smote(random, 600, "")
    )
    assert (outcome(topped_up), outcome(plain[:600])) == ("withheld", "row")


@pytest.mark.parametrize(
    ("name", "form", "step"),
    [
        ("Time", "%H:%M:%S", 1 / 1440),
        ("date", "%a, %d %b %Y", 1),
        ("logged", "%d/%b/%Y:%H:%M:%S", 1 / 24),
        ("logged", "%a %b %d %H:%M:%S %Y", 1 / 24),
        ("week", "%G-W%V", 7),
        ("Month", "%b-%y", 30.5),
        ("elapsed_s", "%j.5", 1),
    ],
)
def test_a_series_is_known_by_any_spelling_of_its_times(random, name, form, step):
    times = [format(dt.datetime(2021, 1, 1) + dt.timedelta(step * k), form) for k in range(300)]
    walk = random.normal(size=300).cumsum()
    assert outcome(files.table(random.normal(size=(300, 2)), walk, **{name: times})) == "withheld"


def test_sorted_measurements_repeat_as_no_counter_does(random):
    assert not counts_in_order(np.sort(random.integers(500, 4000, 300)).astype(float))
    assert counts_in_order(random.integers(1, 24, 300).cumsum().astype(float))

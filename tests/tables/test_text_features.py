import uuid

import numpy as np
import polars as pl
import pytest
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline

import softmargin as sm
from softmargin._tables.features.encoder import TableEncoder

N = 200
Y = np.arange(N) % 2
WORDS = {
    "Latin": "good bad the parcel came late box was open and we paid for it twice",
    "Cyrillic": "хорошо плохо посылка пришла поздно коробка была открыта и мы платили дважды",
    "Devanagari": "अच्छा बुरा पार्सल देर से आया डिब्बा खुला था और हमने पैसे दिए",
    "Han": "很好 糟糕 包裹 来得 太晚 盒子 已经 打开 我们 付款 两次",
    "Thai": "ดีมาก แย่ พัสดุ มา ช้า กล่อง เปิด อยู่ และ เรา จ่าย",
}


def phrases(script="Latin"):
    """The label picks one of the first two words."""
    words, random = WORDS[script].split(), np.random.default_rng(0)
    space = "" if script in ("Han", "Thai") else " "
    return [space.join(random.permutation([words[y], *random.choice(words[2:], 5)])) for y in Y]


def strands(lengths, letters="ACGT"):
    random = np.random.default_rng(0)
    return ["".join(random.choice(list(letters), n)) for n in np.broadcast_to(lengths, N)]


def aligned():
    return [f"{s[:9]}{'AG'[y]}{s[10:]}" for s, y in zip(strands(20), Y, strict=True)]


def with_motif(lengths):
    places = np.random.default_rng(1).integers(40, size=N)
    triples = zip(strands(lengths), places, Y, strict=True)
    return [f"{s[:at]}GATTACAGCT{s[at + 10 :]}" if y else s for s, at, y in triples]


def held_out_error(cells):
    frame = pl.DataFrame({"x": cells})
    model = make_pipeline(TableEncoder(), RidgeClassifier()).fit(frame[:140], Y[:140])
    return 1 - model.score(frame[140:], Y[140:]), model[0].columns_[0]


@pytest.mark.parametrize("script", WORDS)
def test_text_is_learned_from_in_any_script(script):
    error, column = held_out_error(phrases(script))
    assert (error, column["kind"]) == (0, "text")
    if script not in ("Han", "Thai"):
        assert set(WORDS[script].split()) <= set(column["vocabularies"][0]["terms"])


def test_text_features_are_scikit_learns_tf_idf():
    cells, new = phrases(), ["The PARCEL was unheard of", "", "late late late"]
    encoder = TableEncoder()
    rows = encoder.fit_transform(pl.DataFrame({"note": cells, "x": Y}))
    parts = [
        TfidfVectorizer(analyzer=unit, ngram_range=(1, n), min_df=2, sublinear_tf=True).fit(cells)
        for unit, n in [("word", 2), ("char_wb", 4)]
    ]
    later = encoder.transform(pl.DataFrame({"note": new, "x": [0, 0, 0]}))
    for found, text in (rows, cells), (later, new):
        expected = sp.hstack([part.transform(text) for part in parts]).toarray() / np.sqrt(2)
        np.testing.assert_allclose(found[:, 1:].toarray(), expected)
    assert list(encoder.get_feature_names_out()[:2]) == ["x", "note:words=and"]


FIRST, LAST = (
    ["Ann", "Bo", "Cy", "Di", "Ed", "Flo", "Gus", "Hal", "Ida", "Jo"],
    [f"{c}ee" for c in "BCDFGHJKLMNPRSTVWXYZ"],
)
IDENTIFIERS = {
    "uuid": [str(uuid.uuid5(uuid.NAMESPACE_OID, str(row))) for row in range(N)],
    "numbered": [f"Order {row} from the shop" for row in range(N)],
    "letters": strands(12, "ABCDEFGHIJKLMNOPQRSTUVWXYZ"),
    "people": [f"{last}, Mr. {first}" for first in FIRST for last in LAST],
    "mail": [f"{first}.{last}@example.com" for first in FIRST for last in LAST],
    "paths": [f"{['cat', 'dog'][y]}/{FIRST[row % 10]}/{row}.jpg" for row, y in enumerate(Y)],
}


@pytest.mark.parametrize("kind", IDENTIFIERS)
def test_identifiers_are_not_text(kind):
    encoder = TableEncoder().fit(pl.DataFrame({"what": IDENTIFIERS[kind], "x": Y}))
    assert encoder.columns_[0]["kind"] == "unused"


def test_names_are_text_when_there_is_nothing_else():
    assert TableEncoder().fit(pl.DataFrame({"x": IDENTIFIERS["people"]})).encoding_.is_sparse


def test_aligned_sequences_become_positions():
    error, column = held_out_error(aligned())
    assert (error, column["length"], column["alphabet"]) == (0, 20, "ACGT")
    encoder = TableEncoder().fit(pl.DataFrame({"x": aligned()}), Y)
    (row,) = encoder.transform({"x": " gN-c"})
    assert list(encoder.get_feature_names_out()[row == 1]) == ["x[1]=G", "x[4]=C"]


@pytest.mark.parametrize("lengths", [50, 50 + np.arange(N) % 7])
def test_other_sequences_become_kmers_even_if_they_have_one_length(lengths):
    error, column = held_out_error(with_motif(lengths))
    assert column["vocabularies"][0]["unit"] == "k-mers"
    assert error < 0.1


def mixed(**more):
    x = np.random.default_rng(0).normal(size=(2, N))
    x[0, :3], x[1, 3] = -999, 12345
    return pl.DataFrame(
        {
            "town": [f"t{row % 110}" for row in range(N)] * 3,
            "region": pl.Series(["NA", "EU", None, "0310", "310"] * 120, dtype=pl.Categorical),
            "dna": aligned() * 3,
            "coded": np.tile(x[0], 3),
            "wild": np.tile(x[1], 3),
            **more,
        }
    )


def test_every_kind_of_column_is_saved(tmp_path):
    frame = mixed(note=phrases("Han") * 3, reads=with_motif(50 + Y) * 3)
    model = make_pipeline(TableEncoder(), sm.KernelRidge()).fit(frame, np.tile(Y, 3))
    sm.save(model, tmp_path / "model")
    np.testing.assert_array_equal(sm.load(tmp_path / "model").predict(frame), model.predict(frame))
    np.testing.assert_allclose(model.predict(frame.to_dicts()[:5]), model.predict(frame)[:5])
    with pytest.raises(ValueError, match="words or k-mers of 'note', 'reads'"):
        sm.to_onnx(model)


def test_all_but_text_is_exported():
    runtime = pytest.importorskip("onnxruntime")
    frame = mixed()
    model = make_pipeline(TableEncoder(), sm.KernelRidge()).fit(frame, np.tile(Y, 3))
    feeds = {
        c.name: (c if c.dtype.is_float() else c.cast(pl.String).fill_null("")).to_numpy()
        for c in frame
    }
    session = runtime.InferenceSession(sm.to_onnx(model).SerializeToString())
    np.testing.assert_allclose(session.run(None, feeds)[0].ravel(), model.predict(frame), atol=1e-9)

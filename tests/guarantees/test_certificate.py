import dataclasses
import json
import math
import re
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import softmargin as sm

CERTIFICATE = sm.Certificate(
    upper_bound=0.05401,
    estimate=0.0235,
    baseline=0.373,
    confidence=0.95,
    method="holdout",
    predictor="SVC",
    n_units=170,
    assumptions=("Independent rows.",),
)


def changed(**fields):
    return dataclasses.replace(CERTIFICATE, **fields)


def test_the_sentence():
    assert str(CERTIFICATE) == (
        "With 95% confidence, this model is wrong on at most 5.41% of new rows (estimate 2.35%; "
        "baseline 37.3%, from always answering the most common class)."
    )


def test_round_numbers_stay_as_they_were_typed():
    text = str(changed(upper_bound=0.1, tolerance=12345.0, confidence=0.99999))
    assert "With 99.999% confidence, this model is off by more than 12345 on at most 10% " in text


@settings(derandomize=True, deadline=None)
@given(st.floats(1e-12, 1), st.floats(1e-30, 1e30), st.floats(0.5, 1, exclude_max=True))
def test_printing_never_strengthens_the_claim(bound, tolerance, confidence):
    text = str(changed(upper_bound=bound, tolerance=tolerance, confidence=confidence))
    shown = re.match(r"With (\S+)% .* more than (\S+) on at most (\S+)%", text).groups()
    assert float(Fraction(shown[0]) / 100) == confidence
    assert tolerance <= float(shown[1]) <= tolerance * 1.001
    assert bound <= float(Fraction(shown[2]) / 100) <= bound * 1.01


@pytest.mark.parametrize(("tolerance", "stored"), [(None, None), (0.5, 0.5), (math.inf, None)])
def test_json_is_strict_and_complete(tolerance, stored):
    certificate = changed(tolerance=tolerance)
    parsed = json.loads(certificate.to_json(), parse_constant=pytest.fail)
    assert parsed == certificate.to_dict()
    assert set(parsed) == {field.name for field in dataclasses.fields(certificate)}
    assert (parsed["upper_bound"], parsed["tolerance"], parsed["limits"]) == (0.05401, stored, {})


def test_users_text_stays_text():
    text = "<b>Größe</b>\x1b[31m"
    certificate = changed(notes=(text,), predictor=text, assumptions=(text,))
    for shown in (certificate, sm.CertifiedFit(None, certificate)):
        assert shown._repr_html_().count("&lt;b&gt;Größe&lt;/b&gt;\\x1b[31m") == 3
        assert repr(shown).count("<b>Größe</b>\\x1b[31m") == 3
    assert "\x1b" not in str(certificate)

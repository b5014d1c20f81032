import math

import pytest
from pydantic import ValidationError

from schemas.fields import ClinicalField, normalise

PAIN = ClinicalField(type="category", label="Pain", categories={"typical": (1,), "none": (4, "N")})


@pytest.mark.parametrize(
    ("one", "other"),
    [("  Typical\tAngina ", "typical angina"), (3.0, "3"), ("É", "e\u0301"), ("STRASSE", "straße")],
)
def test_case_spacing_and_a_trailing_zero_do_not_count(one, other):
    assert normalise(one) == normalise(other)


@pytest.mark.parametrize(("one", "other"), [("3.5", "3"), ("30", "3"), ("-1", "1"), ("é", "e")])
def test_different_values_stay_different(one, other):
    assert normalise(one) != normalise(other)


def test_a_category_is_its_position_under_its_label_and_every_code():
    assert PAIN.positions == {"typical": 0, "1": 0, "none": 1, "4": 1, "n": 1}


def test_a_flag_takes_the_usual_spellings_and_its_own():
    flag = ClinicalField(type="flag", label="Smoker", categories={"yes": ("ja",)})
    assert {flag.positions[code] for code in ("yes", "y", "true", "1", "ja")} == {1}
    assert {flag.positions[code] for code in ("no", "n", "false", "0")} == {0}


def test_what_a_model_sees_turns_back_into_a_readable_value():
    assert PAIN.value_of(1.0) == "none"
    assert PAIN.value_of(math.nan) is None
    assert ClinicalField(type="flag", label="Smoker").value_of(0.0) is False
    assert ClinicalField(type="number", label="Age").value_of(61.5) == 61.5


@pytest.mark.parametrize(
    ("parts", "reason"),
    [
        ({"type": "category", "categories": {"only": []}}, "at least two"),
        ({"type": "category", "categories": {"a": [1], "b": [1.0]}}, "stands for both"),
        ({"type": "flag", "categories": {"maybe": []}}, "`no` and `yes`"),
        ({"type": "flag", "categories": {"no": [1]}}, "stands for both"),
        ({"type": "flag", "range": [0, 1]}, "only a number"),
        ({"type": "number", "categories": {"a": []}}, "no `categories`"),
        ({"type": "number", "range": [9, 1]}, "lowest, highest"),
        ({"type": "number", "units": "kg"}, "Extra inputs"),
    ],
)
def test_a_field_that_contradicts_itself_is_refused(parts, reason):
    with pytest.raises(ValidationError, match=reason):
        ClinicalField(label="x", **parts)

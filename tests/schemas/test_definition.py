import pytest
from pydantic import ValidationError

from schemas.definition import Definition, OutcomeDefinition

NUMBER = {"type": "number", "label": "A number"}
FLAG = {"type": "flag", "label": "A flag"}
OUTCOME = {"label": "Event", "columns": ["event"], "positive": [1], "negative": [0]}


def definition(**changes):
    fields = {"age": NUMBER | {"role": "age"}, "smoker": FLAG}
    return Definition(**{"name": "a", "title": "A", "outcome": OUTCOME, "fields": fields} | changes)


def test_the_population_makes_a_field_needed_though_it_is_not_selected():
    limited = definition(population={"ranges": {"age": [30, 74]}})
    assert limited.needed(["smoker"]) == ["smoker", "age"]
    assert limited.needed(["age", "smoker"]) == ["age", "smoker"]


def test_an_exclusion_is_accepted_but_is_no_field():
    limited = definition(population={"exclusions": {"ill": FLAG}})
    assert list(limited.accepted) == ["age", "smoker", "ill"]
    assert limited.levels == {"smoker": 2}


def test_an_inverted_outcome_inverts_every_spelling_of_yes_and_no():
    positions = OutcomeDefinition(**OUTCOME | {"positive": [0], "negative": [1]}).positions
    assert [positions[code] for code in ("0", "no", "false", "1", "yes")] == [1, 1, 1, 0, 0]


def test_it_survives_json_as_it_does_in_a_card():
    original = definition(missing=["?", -9, 0.5], group="id")
    assert Definition.model_validate_json(original.model_dump_json()) == original


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"name": "../up"}, "pattern"),
        ({"threshold": 1}, "less than 1"),
        ({"fields": {}}, "at least 1"),
        ({"fields": {"subject": NUMBER}}, "reserved"),
        ({"fields": {"age": NUMBER, "years": NUMBER | {"columns": ["AGE"]}}}, "stands for both"),
        ({"fields": {"Event": FLAG}}, "outcome"),
        ({"fields": {"result": FLAG | {"columns": ["event"]}}}, "outcome"),
        ({"fields": {"a": NUMBER | {"role": "age"}, "b": NUMBER | {"role": "age"}}}, "role"),
        ({"population": {"ranges": {"smoker": [0, 1]}}}, "no number field"),
        ({"population": {"ranges": {"age": [74, 30]}}}, "lowest, highest"),
        ({"population": {"exclusions": {"ill": NUMBER}}}, "flags"),
        ({"population": {"exclusions": {"smoker": FLAG}}}, "share"),
        ({"outcome": OUTCOME | {"negative": ["1.0"]}}, "both positive and negative"),
    ],
)
def test_a_definition_that_contradicts_itself_is_refused(changes, reason):
    with pytest.raises(ValidationError, match=reason):
        definition(**changes)

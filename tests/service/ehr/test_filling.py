import pytest
from hypothesis import given
from hypothesis import strategies as st

from schemas.catalogue import load_definition
from schemas.errors import RefusedError
from schemas.records import RecordSchema
from schemas.settings import Settings
from service.ehr.chart import read_chart
from service.ehr.filling import fill_record
from tests.support.charts import (
    TODAY,
    VALUES,
    bundle,
    cholesterol,
    coded,
    condition,
    days_ago,
    observation,
    patient,
    snomed,
    usual_chart,
)

SCHEMA = RecordSchema(load_definition("framingham-office", Settings()), list(VALUES))
ICD = "http://hl7.org/fhir/sid/icd-10-cm"
SEX = "http://hl7.org/fhir/us/core/StructureDefinition/us-core-birthsex"
DIABETES, INFARCTION = "44054006", "22298006"
EXCLUSION = "known_coronary_disease"


def values(*added, passed=None, **about):
    resources = [patient(**about), *usual_chart()[1:], *added]
    filled = fill_record(SCHEMA, read_chart([bundle(resources)]), TODAY, passed or {})
    return {name: reading.value for name, reading in filled.readings.items()}


def broken_rules(*added, **options):
    with pytest.raises(RefusedError) as raised:
        values(*added, **options)
    return {(problem.field, problem.rule) for problem in raised.value.problems}


@pytest.mark.parametrize(
    ("added", "changed"),
    [
        (cholesterol(200, age=10), {"total_cholesterol": 200}),
        (cholesterol(200, age=90), {}),
        (cholesterol(200, age=-10), {}),
        (cholesterol(5.17, "mmol/L", 10), {"total_cholesterol": pytest.approx(199.9, abs=0.05)}),
        (cholesterol(200, age=10, status="entered-in-error"), {}),
        (cholesterol(200, age=10, status="preliminary"), {}),
        (cholesterol(200, id="same-day"), {"total_cholesterol": 220}),
        (cholesterol(200, "stone", 90), {}),
        (observation("2093-3", 10, dataAbsentReason={"text": "haemolysed"}), {}),
        (cholesterol(200, age=10, code=coded("2093-3", "urn:local")), {}),
        (
            observation("72166-2", 5, valueCodeableConcept=snomed("8517006")),
            {"current_smoker": False},
        ),
        (observation("72166-2", 5, valueCodeableConcept=snomed("266927001")), {}),
        (observation("2085-9", effectiveDateTime="last week"), {}),
        (condition(DIABETES), {"diabetes": True}),
        (condition(coded("E11.9", ICD)), {"diabetes": True}),
        (condition(snomed("15777000", display="Prediabetes")), {}),
        (condition(DIABETES, "refuted"), {}),
        (condition(DIABETES, clinical="resolved"), {}),
        (condition(DIABETES, onsetDateTime=days_ago(-5)), {}),
        (
            condition(DIABETES, clinical="resolved", abatementDateTime=days_ago(-5)),
            {"diabetes": True},
        ),
        (condition(INFARCTION, "entered-in-error"), {}),
        (condition({"text": "Family history of coronary disease"}), {}),
    ],
)
def test_what_a_further_entry_changes(added, changed):
    assert values(added) == VALUES | {EXCLUSION: False} | changed


@pytest.mark.parametrize(
    ("added", "field", "rule"),
    [
        (cholesterol(200, "stone", 10), "total_cholesterol", "unit"),
        (cholesterol(200, None, 10), "total_cholesterol", "unit"),
        (cholesterol(200, age=10, comparator=">"), "total_cholesterol", "value"),
        (cholesterol(5.2, age=10), "total_cholesterol", "range"),
        (observation("2093-3", 10, valueString="high"), "total_cholesterol", "unit"),
        (observation("72166-2", 5, valueCodeableConcept={"text": "yes"}), "current_smoker", "code"),
        (condition(DIABETES, "provisional"), "diabetes", "required"),
        (condition(snomed("999999", display="Diabetic foot")), "diabetes", "required"),
        (condition(INFARCTION, clinical="resolved"), EXCLUSION, "population"),
        (condition(coded("I2510", ICD)), EXCLUSION, "population"),
        (condition({"text": "Stable angina"}), EXCLUSION, "required"),
        (patient(id="p2"), "", "several_patients"),
        (cholesterol(200, subject={"reference": "Patient/xp1"}), "", "several_patients"),
        (cholesterol(200, effectiveDateTime="last week"), "", "structure"),
    ],
)
def test_what_is_refused(added, field, rule):
    assert broken_rules(added) == {(field, rule)}


def test_the_patient_decides_age_sex_and_eligibility():
    assert values(birthDate=days_ago(60 * 365))["age"] == 59
    assert values(extension=[{"url": SEX, "valueCode": "F"}])["sex"] == "female"
    assert broken_rules(gender="unknown") == {("sex", "required")}
    assert broken_rules(birthDate=days_ago(80 * 366)) == {("age", "population")}
    assert broken_rules(deceasedBoolean=True) == {("", "population")}


def test_a_result_past_its_age_is_missing():
    stale = [patient(), cholesterol(240, age=1827)]
    with pytest.raises(RefusedError) as raised:
        fill_record(SCHEMA, read_chart([bundle(stale)]), TODAY, {})
    missing = {problem.field for problem in raised.value.problems}
    assert missing == {"total_cholesterol", "systolic_bp", "bmi", "current_smoker"}


def test_passed_values_settle_doubts_but_undo_no_exclusion():
    assert values(passed={"totChol": 180, "bmi": None}).items() >= {
        ("total_cholesterol", 180),
        ("bmi", None),
    }
    assert values(condition({"text": "Angina?"}), passed={EXCLUSION: False})[EXCLUSION] is False
    overruled = broken_rules(condition(INFARCTION), passed={EXCLUSION: False})
    assert overruled == {(EXCLUSION, "population")}


JUNK = st.recursive(
    st.none() | st.booleans() | st.floats(allow_nan=False) | st.integers() | st.text(max_size=10),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=3,
)


@given(st.data())
def test_junk_anywhere_in_a_bundle_is_read_or_refused(data):
    document = place = bundle(usual_chart())
    while True:
        key = data.draw(st.sampled_from(range(len(place)) if isinstance(place, list) else [*place]))
        if not isinstance(place[key], dict | list) or data.draw(st.integers(0, 5)) == 0:
            break
        place = place[key]
    place[key] = data.draw(JUNK)
    try:
        outcome = SCHEMA.check(fill_record(SCHEMA, read_chart([document]), TODAY, {}).record).inputs
    except RefusedError as refusal:
        outcome = refusal.problems
    assert outcome

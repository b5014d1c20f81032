from datetime import datetime, timedelta, timezone

import pytest
from hypothesis import given
from hypothesis import strategies as st

from schemas.catalogue import load_definition
from schemas.errors import RefusedError
from schemas.records import RecordSchema
from scoring.storage.settings import Settings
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
    quantity,
    snomed,
    usual_chart,
)

SCHEMA = RecordSchema(load_definition("framingham-office", Settings().datasets_dir), list(VALUES))
ICD = "http://hl7.org/fhir/sid/icd-10-cm"
ICD_GERMANY = "http://fhir.de/CodeSystem/bfarm/icd-10-gm"
NOW_FURTHEST_EAST = datetime.now(timezone(timedelta(hours=14))).isoformat()
SEX = "http://hl7.org/fhir/us/core/StructureDefinition/us-core-birthsex"
DIABETES, INFARCTION = "44054006", "22298006"
EXCLUSION = "known_coronary_disease"


def fill(document, passed=None, schema=SCHEMA):
    chart = read_chart([document], lists_all_conditions=True)
    return fill_record(schema, chart, TODAY, passed or {}, "values")


def values(*added, passed=None, **about):
    filled = fill(bundle([patient(**about), *usual_chart()[1:], *added]), passed)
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
        (cholesterol("200", age=10, status="entered-in-error"), {}),
        (condition(coded("E11.9", "urn:oid:2.16.840.1.113883.6.90")), {"diabetes": True}),
        (condition(coded(DIABETES, "urn:oid:2.16.840.1.113883.6.96")), {"diabetes": True}),
        (condition(snomed("160303001", display="FH: Diabetes mellitus")), {}),
        (condition({"text": "Migraine after cadmium exposure"}), {}),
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
        (condition({"text": "CAD s/p stent"}), EXCLUSION, "required"),
        (condition({"text": "T2DM"}), "diabetes", "required"),
        (condition(coded("I21.9", ICD_GERMANY)), EXCLUSION, "population"),
        (condition(INFARCTION, onsetDateTime=NOW_FURTHEST_EAST), EXCLUSION, "population"),
        (cholesterol(6.2, id="same-day"), "total_cholesterol", "range"),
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


def test_a_subject_given_by_identifier_must_be_the_patients():
    own, other = ({"system": "urn:record", "value": number} for number in ("111", "222"))
    theirs, foreign = (cholesterol(200, age=9, subject={"identifier": it}) for it in (own, other))
    assert values(theirs, identifier=[own])["total_cholesterol"] == 200
    assert broken_rules(foreign, identifier=[own]) == {("", "several_patients")}


def test_a_condition_that_cannot_be_read_is_no_proof_of_absence():
    nameless = condition(coded("414.01", "http://hl7.org/fhir/sid/icd-9-cm"))
    assert broken_rules(nameless) == {("diabetes", "required"), (EXCLUSION, "required")}
    added = condition({"text": "Knee pain"}), condition(DIABETES, clinical="remission")
    assert fill(bundle([*usual_chart(), *added])).readings["diabetes"].origin == (
        "assumed, because no current Condition lists it; 1 could be read only by name"
    )


def test_the_record_keeps_what_another_version_may_need():
    schema = RecordSchema(load_definition("framingham", Settings().datasets_dir), ["age"])
    impossible = observation("8867-4", valueQuantity=quantity(0, "/min"))
    malformed = observation("2345-7", effectiveDateTime="last week")
    filled = fill(bundle([*usual_chart(), impossible, malformed]), {"BMI": 31}, schema)
    assert filled.readings.keys() == {"age", EXCLUSION}
    assert filled.record.items() >= {("diastolic_bp", 90), ("diabetes", False), ("BMI", 31)}
    assert filled.record.keys().isdisjoint(("heart_rate", "glucose", "bmi"))


def test_a_result_past_its_age_is_missing():
    stale = [patient(), cholesterol(240, age=1827)]
    with pytest.raises(RefusedError) as raised:
        fill(bundle(stale))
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
        outcome = SCHEMA.check(fill(document).record).inputs
    except RefusedError as refusal:
        outcome = refusal.problems
    assert outcome

"""A whole chart as of a past day, and the end of its follow-up."""

import json
import random
from datetime import date, timedelta

import pytest

from benchmarks.testbed.charts import (
    TODAY,
    bundle,
    cholesterol,
    coded,
    condition,
    days_ago,
    measured,
    medicine,
    observation,
    patient,
    procedure,
    quantity,
    smoking,
    snomed,
    usual_chart,
)
from scoring.charts.follow_up import Removal, end_follow_up
from scoring.charts.record import (
    chart_of,
    charted_fields,
    observation_codes,
    read_record,
    unread_codes,
)
from scoring.charts.resources import Coding, Concept
from service.ehr.hooks.queries import queries_for
from tests.service.ehr.reading import SHARED_CODES, read_bundle_as_of, schema_of

DAY, UNTIL = date(2015, 6, 15), date(2025, 1, 1)
BACK = (TODAY - DAY).days
INFARCTION, OLD_INFARCTION, STROKE, TIA = "22298006", "1755008", "230690007", "266257000"
DIABETES, HYPERTENSION, BYPASS = "44054006", "59621000", "232717009"
ICD = "http://hl7.org/fhir/sid/icd-10-cm"
MASKED = coded("masked", "http://terminology.hl7.org/CodeSystem/data-absent-reason")


def chart(*resources, day=DAY, incomplete=(), **about):
    everything = [patient(**{"birthDate": "1955-03-01", **about}), *resources]
    return chart_of([json.dumps(it).encode() for it in everything], SHARED_CODES, day, incomplete)


def cell(name, *resources, **options):
    record = read_record(chart(*resources, **options))
    return "?" if name in record.doubts else record.values.get(name)


def any_resource(rng, age):
    """One of any kind that is read, dated `age` days ago."""
    day = days_ago(age)
    unread = [{"text": "Stroke"}, {"text": "糖尿病"}, MASKED, snomed("999999999")]
    code = rng.choice([INFARCTION, STROKE, DIABETES, HYPERTENSION, "77176002", "46177005", *unread])
    dated = {rng.choice(["onsetDateTime", "recordedDate"]): day}
    drug = rng.choice(["Lisinopril", "Metoprolol", "Atorvastatin", "Insulin", "Unheard-of", MASKED])
    relative = {"relationship": coded("FTH", "urn:role"), "date": day}
    relative["condition"] = [{"code": snomed(INFARCTION), "onsetAge": quantity(50, "a")}]
    return rng.choice([
        condition(code, rng.choice(["confirmed", "provisional"]), **dated),
        condition(code, clinical="resolved", **dated),
        medicine(drug, rng.choice(["active", "stopped", "on-hold", "cancelled"]), authoredOn=day),
        medicine(drug, "completed", "MedicationDispense", whenHandedOver=day),
        procedure(rng.choice([BYPASS, "302497006", *unread]), performedDateTime=day),
        cholesterol(rng.choice([200, 9999]), rng.choice(["mg/dL", "spoons"]), age),
        measured(*rng.choice([("4548-4", 10, "%"), ("2160-0", 4, "mg/dL")]), age),
        smoking(rng.choice(["449868002", "266919005", "999999999"]), age),
        {"resourceType": "FamilyMemberHistory", **relative},
    ])  # fmt: skip


@pytest.mark.parametrize("seed", range(4))
def test_nothing_later_changes_an_input_and_a_bundle_gives_the_same(seed):
    rng = random.Random(seed)
    for _ in range(25):
        before = [any_resource(rng, BACK + rng.randrange(900)) for _ in range(rng.randrange(9))]
        later = [any_resource(rng, BACK - rng.choice([1, 30, 2000])) for _ in range(9)]
        mixed, death = rng.sample(before + later, len(before) + 9), {"deceasedDateTime": "2022"}
        record = read_record(chart(*before))
        assert read_record(chart(*mixed, **death)) == record

        posted = read_bundle_as_of(DAY, bundle([patient(birthDate="1955-03-01"), *before]))
        whole = bundle([patient(birthDate="1955-03-01", **death), *mixed])
        assert read_bundle_as_of(DAY, whole) == posted
        assert posted.values.items() <= record.values.items()
        # Only an export shows that a patient without medicines has none.
        assert record.values.keys() - posted.values.keys() <= {"bp_medication", "lipid_medication"}


@pytest.mark.parametrize(
    ("dates", "expected"),
    [
        ({"onsetDateTime": "2015-06-15"}, True),
        ({"onsetDateTime": "2010", "recordedDate": "2020-01-01"}, True),
        ({"onsetDateTime": "2010", "clinical": "resolved"}, True),
        ({"onsetDateTime": "2010", "abatementDateTime": "2016", "clinical": "resolved"}, True),
        ({"onsetDateTime": "2010", "abatementDateTime": "2014"}, False),
        ({"onsetDateTime": "2015-06-16"}, False),
        ({"onsetDateTime": "2015"}, "?"),
        ({"onsetDateTime": "2015", "recordedDate": "2015-02-01"}, True),
        ({"onsetDateTime": "2015", "recordedDate": "2015-11-01"}, False),
        ({"onsetAge": quantity(59, "a")}, True),
        ({"onsetAge": quantity(60, "a")}, "?"),
        ({"onsetAge": quantity(61, "a")}, False),
        ({"recordedDate": "2015-06-16"}, False),
        ({}, "?"),
    ],
)
def test_only_dates_show_a_past_diagnosis(dates, expected):
    assert cell("diabetes", condition(DIABETES, **dates)) == expected


def ending(day):
    return {"dosageInstruction": [{"timing": {"repeat": {"boundsPeriod": {"end": day}}}}]}


@pytest.mark.parametrize(
    ("dates", "expected"),
    [
        ({"authoredOn": "2015-01-01"}, True),
        ({"authoredOn": "2010-01-01", **ending("2018-01-01")}, True),
        ({"authoredOn": "2015-01-01", **ending("2015-03-01")}, False),
        ({"authoredOn": "2015-06-16"}, False),
        ({"authoredOn": "2010-01-01"}, "?"),
        ({}, "?"),
    ],
)
def test_only_dates_show_a_past_medicine(dates, expected):
    for status in ("active", "stopped", "completed", "on-hold"):
        assert cell("bp_medication", medicine("Ramipril", status, **dates)) == expected
        assert cell("diabetes", medicine("Insulin", status, **dates)) == (expected and "?")


def egfr(value, **bound):
    return observation("98979-8", valueQuantity=quantity(value, "mL/min", **bound))


@pytest.mark.parametrize(
    ("name", "resources", "expected"),
    [
        ("total_cholesterol", [], None),
        ("total_cholesterol", [cholesterol(5, "mmol/L")], pytest.approx(193.35)),
        ("total_cholesterol", [cholesterol(5)], "?"),
        ("total_cholesterol", [cholesterol(5, "spoons")], "?"),
        ("hdl", [cholesterol(100), measured("2085-9", 120, "mg/dL")], "?"),
        ("bmi", [measured("29463-7", 81, "kg"), measured("8302-2", 180, "cm")], pytest.approx(25)),
        ("bmi", [measured("29463-7", 81, "st"), measured("8302-2", 180, "cm")], "?"),
        ("bmi", [measured("29463-7", 81, "kg")], None),
        ("diabetes_type", [], None),
        ("family_history", [], None),
        ("chronic_kidney_disease", [egfr(20)], "?"),
        ("chronic_kidney_disease", [egfr(60)], False),
        ("chronic_kidney_disease", [egfr(60, comparator=">")], False),
        ("severe_kidney_disease", [egfr(45)], False),
        ("severe_kidney_disease", [egfr(15, comparator="<")], "?"),
        ("severe_kidney_disease", [measured("2160-0", 4, "mg/dL")], "?"),
        ("diabetes", [measured("4548-4", 10, "%")], "?"),
        ("diabetes", [measured("4548-4", 6, "%")], False),
        ("diabetes", [measured("4548-4", 10, "%"), condition(DIABETES)], True),
        ("diabetes", [medicine("Insulin glargine")], "?"),
        ("diabetes", [medicine("Insulin glargine", "stopped")], False),
        ("bp_medication", [condition(HYPERTENSION)], False),
        ("bp_medication", [medicine("Unheard-of")], False),
        ("bp_medication", [condition(HYPERTENSION), medicine("Unheard-of")], "?"),
    ],
)
def test_a_field_is_a_value_or_unrecorded_or_in_doubt(name, resources, expected):
    assert cell(name, *resources, day=TODAY) == expected


def test_a_doubt_about_a_source_is_one_about_what_is_derived_in_a_bundle_too():
    high = observation("2160-0", valueQuantity=quantity(10, "mg/dL", comparator=">"))
    assert cell("egfr", high, day=TODAY) == "?"
    assert "cannot be derived" in read_bundle_as_of(TODAY, bundle([patient(), high])).doubts["egfr"]
    assert "egfr" not in read_bundle_as_of(TODAY, bundle([patient()])).doubts


def test_a_hook_asks_for_what_can_put_a_diagnosis_in_doubt():
    queries = queries_for(schema_of("diabetes", "chronic_kidney_disease"), SHARED_CODES)
    assert {"medications", "loinc-4548-4", "loinc-2160-0"} <= {each.key for each in queries}


def test_what_rests_on_an_incomplete_type_is_in_doubt():
    assert cell("diabetes", incomplete=["Condition"]) == "?"
    assert cell("lipid_medication", incomplete=["MedicationRequest"]) == "?"
    assert cell("hdl", incomplete=["Observation"]) == "?"
    assert cell("hdl", incomplete=["Condition"]) is None


def test_the_observations_to_keep_and_the_codes_that_were_not_read():
    kept = {each["code"]["coding"][0]["code"] for each in usual_chart()[1:-1]}
    assert kept < observation_codes(SHARED_CODES)
    assert "region" not in charted_fields()
    unread = [cholesterol(5, "spoons"), condition(coded("x1", "urn:own")), smoking("999999999")]
    assert unread_codes(chart(*usual_chart()[1:], *unread, day=TODAY)) == {
        ("unit", "total_cholesterol", "spoons"),
        ("Condition", "urn:own", "x1"),
        ("answer", "snomed", "999999999"),
    }


def on(day, code=INFARCTION, **rest):
    return condition(code, onsetDateTime=day, **rest)


CENSORED, EVENT = ("censored", UNTIL), ("event", date(2018, 2, 3))


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        ([], CENSORED),
        ([on("2020-01-01"), on("2018-02-03", STROKE)], EVENT),
        ([condition(INFARCTION, recordedDate="2018-02-03")], EVENT),
        ([on("2018-02")], ("event", date(2018, 2, 14))),
        ([on("2025-01-01")], ("event", UNTIL)),
        ([on("2025-01-02")], CENSORED),
        ([on("2018-02-03", TIA)], CENSORED),
        ([on("2018-02-03", OLD_INFARCTION)], CENSORED),
        ([on("2018-02-03", coded("I21.9", ICD) | {"text": "History of MI"})], CENSORED),
        ([on("2018-02-03", verification="refuted")], CENSORED),
        ([on("2018-02-03", verification="provisional")], CENSORED),
        ([on("2010", recordedDate="2018-02-03")], Removal.EARLIER_EVENT),
        ([on("2015-06-15"), on("2018-02-03")], Removal.EARLIER_EVENT),
        ([on("2012", OLD_INFARCTION), on("2018-02-03")], Removal.EARLIER_EVENT),
        ([on("2012", "141281000119101")], Removal.EARLIER_EVENT),
        ([condition(INFARCTION)], Removal.UNDATED_EVENT),
        ([on("2015")], Removal.UNDATED_EVENT),
        ([condition(STROKE, onsetString="long ago", recordedDate="2018")], Removal.UNDATED_EVENT),
        ([on("2018-02-03", {"text": "Acute myocardial infarction"})], Removal.UNCODED_EVENT),
        ([on("2018-02-03", {"text": "Family history of stroke"})], CENSORED),
    ],
)
def test_only_a_new_event_ends_follow_up(conditions, expected):
    assert end_follow_up(chart(*conditions), "infarction-or-stroke", UNTIL) == expected


def test_a_death_competes_unless_the_event_caused_it():
    def end(*conditions, event="infarction", causes=(), until=UNTIL, **about):
        return end_follow_up(chart(*conditions, **about), event, until, causes)

    died, cause = {"deceasedDateTime": "2018-02-03"}, [Concept((Coding(ICD, "I21.9"),))]
    assert end(**died) == ("competing", EVENT[1])
    assert end(**died, causes=cause) == EVENT
    assert end(**died, causes=cause, event="stroke") == ("competing", EVENT[1])
    assert end(on("2018-02-03"), **died) == EVENT
    assert end(condition(INFARCTION, recordedDate="2018-02-09"), **died) == EVENT
    assert end(deceasedDateTime="2026-01-01", causes=cause) == CENSORED
    assert end(deceasedDateTime="2015-06-15") is Removal.DEAD
    assert end(deceasedBoolean=True) is end(deceasedDateTime="2015") is Removal.UNDATED_DEATH
    assert end(birthDate="2016-01-01") is Removal.NOT_BORN
    assert end(until=DAY - timedelta(1)) is end(until=DAY) is Removal.NO_FOLLOW_UP

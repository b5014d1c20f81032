"""A site's ValueSets, and versions that were stored with older codes."""

import json
import pickle
from urllib.parse import unquote

import pytest

from benchmarks.testbed.charts import (
    cholesterol,
    coded,
    condition,
    measured,
    observation,
    procedure,
    smoking,
    value_set,
)
from schemas.definition import Definition
from schemas.errors import UserError
from schemas.records import RecordSchema
from scoring.charts.terminology import Terminology, read_value_sets
from service.ehr.hooks.queries import queries_for
from tests.service.ehr.reading import OFFICE, broken_rules, values

LOCAL = "https://clinic.example/codes"
EXCLUDED = {("known_coronary_disease", "population")}


def terminology_of(folder, **files):
    for name, content in files.items():
        (folder / f"{name}.ours.json").write_text(json.dumps(content))
    return Terminology(read_value_sets(folder))


def test_a_site_adds_diagnoses_answers_and_tests(tmp_path):
    nested = {"contains": [{"display": "Group", "contains": [{"system": LOCAL, "code": "Q"}]}]}
    site = terminology_of(
        tmp_path,
        coronary_disease=value_set(LOCAL, "IHD", "NOT", excluding=["NOT"]),
        ex_smoker={"resourceType": "ValueSet", "expansion": nested},
        total_cholesterol=value_set(LOCAL, "TC 1"),
    )
    site = pickle.loads(pickle.dumps(site))
    assert broken_rules(condition(coded("IHD", LOCAL)), terminology=site) == EXCLUDED
    found = values(
        condition(coded("NOT", LOCAL)),
        observation("72166-2", 5, valueCodeableConcept=coded("Q", LOCAL)),
        cholesterol(180, age=5, code=coded("TC 1", LOCAL)),
        terminology=site,
    )
    assert (found["current_smoker"], found["total_cholesterol"]) == (False, 180)
    templates = {query.key: query.template for query in queries_for(OFFICE, site)}
    assert f",{LOCAL}|TC 1&" in unquote(templates["loinc-2093-3"])


@pytest.mark.parametrize(
    "code",
    [
        coded(" 2093-3 "),
        coded("1005671000000105 |Serum cholesterol level|", "http://snomed.info/sct"),
        coded("CHOLÉ", LOCAL),
        coded("123456:7", LOCAL),
    ],
)
def test_the_newest_result_is_found_however_its_code_is_written(tmp_path, code):
    site = terminology_of(tmp_path, total_cholesterol=value_set(LOCAL, "CHOLÉ", "123456:7"))
    assert values(cholesterol(180, age=5, code=code), terminology=site)["total_cholesterol"] == 180


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("diabetis", value_set(LOCAL, "D"), "its name must begin with one of"),
        ("current_smoker", value_set(LOCAL, "S"), "its name must begin with one of"),
        ("diabetes", value_set(LOCAL), r"save its \$expand"),
        ("diabetes", {"resourceType": "CodeSystem"}, "resourceType"),
        ("diabetes", {"resourceType": "ValueSet"}, "lists no code"),
        ("diabetes", {"resourceType": "ValueSet", "expansion": {"total": 5}}, "only one page"),
    ],
)
def test_a_value_set_that_cannot_be_used_whole_is_refused(tmp_path, name, content, cause):
    with pytest.raises(UserError, match=cause):
        terminology_of(tmp_path, **{name: content})


def format_1(**keys):
    """A chart source as release 0.1.0 wrote it into a card."""
    empty = dict.fromkeys(("loinc", "panels", "unknown", "snomed", "icd10", "words", "unless"), ())
    usual = {"within_days": 730, "units": {}, "above": None, "at_least": None, "answers": {}}
    return json.loads(json.dumps(empty | usual | {"ever": False} | keys))


def test_a_stored_copy_of_the_old_codes_is_read_with_todays(tmp_path):
    infarction = ["22298006", "57054005", "401303003", "401314000", "399211009", "399261000"]
    coronary = format_1(
        ever=True,
        snomed=[
            "53741008",
            "414545008",
            "413838009",
            "194828000",
            "4557003",
            *infarction,
            "777777",
        ],
        icd10=["I20", "I21", "I22", "I23", "I24", "I25", "Z95.1", "Z95.5"],
    )
    smokers = ["449868002", "428041000124106", "428071000124103", "428061000124105", "77176002"]
    smokes = format_1(loinc=["72166-2"], answers={"yes": smokers, "no": ["8517006", "266919005"]})
    stored = OFFICE.definition.model_dump(mode="json")
    stored["population"]["exclusions"]["known_coronary_disease"]["chart"] = coronary
    stored["fields"]["current_smoker"]["chart"] = smokes
    stored["fields"]["bmi"]["chart"] = format_1(loinc=["39156-5"], units={"kg/m²": 1})
    site = terminology_of(tmp_path, coronary_disease=value_set(LOCAL, "IHD"))
    old = {"schema": RecordSchema(Definition(**stored), OFFICE.features), "terminology": site}
    icd9 = coded("414.01", "http://hl7.org/fhir/sid/icd-9-cm")
    for entry in map(condition, (icd9, "233817007", "777777", coded("IHD", LOCAL))):
        assert broken_rules(entry, **old) == EXCLUDED
    assert broken_rules(procedure("232717009"), **old) == EXCLUDED
    body = measured("29463-7", 100, "kg"), measured("8302-2", 200, "cm")
    found = values(smoking("LA18978-9", 5), *body, without=["39156-5"], **old)
    assert (found["current_smoker"], found["bmi"]) == (False, 25)

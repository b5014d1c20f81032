"""A made-up chart for the API's documentation, which the models made for charts all answer."""

from datetime import timedelta

from scoring.charts.chart import today
from scoring.charts.codes import SYSTEM_URLS
from scoring.charts.documents import Json
from scoring.charts.resources import UCUM

MODEL_OF_EXAMPLES = "framingham-office"
_ID = "corisk-example"
# Predictions for this subject are left out of monitoring.
SUBJECT_OF_EXAMPLES = f"Patient/{_ID}"


def example_bundle() -> Json:
    """For the FHIR route."""
    return _bundle("collection", [_patient(), *_observations(), _hypertension(), _medicine()])


def example_call() -> Json:
    """For a CDS Hooks service."""
    return {
        "hook": "patient-view",
        "hookInstance": "6f1c2b0e-5d0a-4c57-9a53-0c1de6b7a001",
        "context": {"userId": "Practitioner/example", "patientId": _ID},
        "prefetch": {
            "patient": _patient(),
            "observations": _bundle("searchset", _observations()),
            "conditions": _bundle("searchset", [_hypertension()]),
            "medications": _bundle("searchset", [_medicine()]),
            "procedures": None,
        },
    }


def _bundle(kind: str, resources: list[Json]) -> Json:
    return {"resourceType": "Bundle", "type": kind, "entry": [{"resource": r} for r in resources]}


def _coded(system: str, code: str, display: str) -> Json:
    coding = {"system": SYSTEM_URLS.get(system, system), "code": code, "display": display}
    return {"coding": [coding]}


def _resource(kind: str, name: str, **fields: object) -> Json:
    subject = {"reference": SUBJECT_OF_EXAMPLES}
    return {"resourceType": kind, "id": name, "subject": subject, **fields}


def _patient() -> Json:
    white = {"system": "urn:oid:2.16.840.1.113883.6.238", "code": "2106-3"}
    race = {
        "url": "http://hl7.org/fhir/us/core/StructureDefinition/us-core-race",
        "extension": [{"url": "ombCategory", "valueCoding": white}],
    }
    born = {"gender": "male", "birthDate": f"{today().year - 58}-01-01"}
    return {"resourceType": "Patient", "id": _ID, **born, "extension": [race]}


def _observations() -> list[Json]:
    measured = [
        ("8480-6", "Systolic blood pressure", 142, "mm[Hg]"),
        ("2093-3", "Total cholesterol", 5.9, "mmol/L"),
        ("2085-9", "HDL cholesterol", 1.2, "mmol/L"),
        ("29463-7", "Body weight", 86, "kg"),
        ("8302-2", "Body height", 178, "cm"),
    ]
    values: dict[tuple[str, str], Json] = {
        (code, name): {"valueQuantity": {"value": value, "system": UCUM, "code": unit}}
        for code, name, value, unit in measured
    }
    former = _coded("snomed", "8517006", "Ex-smoker")
    values["72166-2", "Tobacco smoking status"] = {"valueCodeableConcept": former}
    recent = {"status": "final", "effectiveDateTime": str(today() - timedelta(30))}
    return [
        _resource("Observation", code, code=_coded("loinc", code, name), **recent, **value)
        for (code, name), value in values.items()
    ]


def _hypertension() -> Json:
    code = _coded("snomed", "59621000", "Essential hypertension")
    return _resource("Condition", "hypertension", code=code)


def _medicine() -> Json:
    code = _coded("http://www.whocc.no/atc", "C08CA01", "Amlodipine")
    order = {"status": "active", "intent": "order", "medicationCodeableConcept": code}
    return _resource("MedicationRequest", "amlodipine", **order)

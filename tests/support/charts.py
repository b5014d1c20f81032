"""Small FHIR R4 resources about one made-up patient."""

from datetime import UTC, datetime, timedelta

TODAY = datetime.now(UTC).date()

# What `usual_chart` holds.
VALUES = {
    "sex": "male",
    "age": 60,
    "current_smoker": True,
    "hypertension": True,
    "diabetes": False,
    "total_cholesterol": 240,
    "systolic_bp": 150,
    "bmi": 28,
}


def about_them():
    return {"reference": "Patient/p1"}


def coded(code, system="http://loinc.org", **rest):
    return {"coding": [{"system": system, "code": code, **rest}]}


def snomed(code, **rest):
    return coded(code, "http://snomed.info/sct", **rest)


def quantity(value, unit, **rest):
    return {"value": value, "system": "http://unitsofmeasure.org", "code": unit, **rest}


def days_ago(days):
    return (TODAY - timedelta(days)).isoformat()


def patient(**changes):
    born = {"gender": "male", "birthDate": days_ago(60 * 366)}
    return {"resourceType": "Patient", "id": "p1", **born, **changes}


def observation(code, age=30, /, **rest):
    usual = {"status": "final", "code": coded(code), "effectiveDateTime": days_ago(age)}
    identity = {"resourceType": "Observation", "id": f"{code}-{age}", "subject": about_them()}
    return identity | usual | rest


def cholesterol(value, unit="mg/dL", age=30, comparator=None, **rest):
    bound = {"comparator": comparator} if comparator else {}
    return observation("2093-3", age, valueQuantity=quantity(value, unit, **bound), **rest)


def condition(code, verification="confirmed", clinical="active", **rest):
    return {
        "resourceType": "Condition",
        "subject": about_them(),
        "code": snomed(code) if isinstance(code, str) else code,
        "verificationStatus": coded(verification, "urn:status"),
        "clinicalStatus": coded(clinical, "urn:status"),
        **rest,
    }


def outcome(severity):
    issue = {"severity": severity, "code": "processing"}
    return {"resourceType": "OperationOutcome", "issue": [issue]}


def usual_chart():
    pressures = [("8462-4", 90), ("8480-6", 150)]
    components = [{"code": coded(c), "valueQuantity": quantity(v, "mm[Hg]")} for c, v in pressures]
    return [
        patient(),
        observation("85354-9", component=components),
        cholesterol(240),
        observation("39156-5", valueQuantity=quantity(28, "kg/m2")),
        observation("72166-2", valueCodeableConcept=snomed("449868002")),
        condition("59621000"),
    ]


def bundle(resources, **rest):
    entries = [{"resource": resource} for resource in resources]
    return {"resourceType": "Bundle", "type": "collection", "entry": entries, **rest}

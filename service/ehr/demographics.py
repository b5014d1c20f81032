"""Age and sex, from the Patient."""

from datetime import date

from schemas.fields import ClinicalField, normalise
from service.ehr.reading import Reading, UnreadableError
from service.ehr.resources import Patient, instant_of

_US_CORE = "http://hl7.org/fhir/us/core/StructureDefinition/us-core-"
_SEX_EXTENSIONS = (f"{_US_CORE}birthsex", f"{_US_CORE}individual-sex", f"{_US_CORE}sex")
_SEXES = {"F": "female", "248152002": "female", "M": "male", "248153007": "male"}
_YEARS = ("years", "year", "y", "a")


def read_age(patient: Patient, field: ClinicalField, day: date) -> Reading:
    if normalise(field.unit) not in _YEARS:
        raise UnreadableError("Its unit is not years, so it is not worked out from the birth date.")
    stated = patient.birth_date or ""
    try:
        born = instant_of(stated + {4: "-07-01", 7: "-15"}.get(len(stated), "")).date()
    except ValueError:
        raise UnreadableError("The Patient has no valid birthDate.") from None
    age = day.year - born.year - ((day.month, day.day) < (born.month, born.day))
    assumed = "" if len(stated) == 10 else ", assuming the middle of a partial date"
    return Reading(float(age), f"from the birth date{assumed}", (patient.address,))


def read_sex(patient: Patient, field: ClinicalField) -> Reading:
    """`gender` is administrative, so a recorded sex comes first."""
    recorded = [
        _SEXES[code]
        for extension in patient.extension
        if extension.url in _SEX_EXTENSIONS
        and (code := extension.value_code or extension.value_coding.code) in _SEXES
    ]
    sex = recorded[0] if recorded else patient.gender
    if sex not in ("female", "male") or len(set(recorded)) > 1:
        raise UnreadableError("The Patient is not recorded as either female or male.")
    if sex not in field.positions:
        raise UnreadableError("Its definition does not say which code is female and which male.")
    origin = "the recorded sex" if recorded else "assumed from the administrative gender"
    return Reading(field.value_of(field.positions[sex]), origin, (patient.address,))

"""Ties columns to standard fields where the user says so, and suggests where they could."""

import re
from collections.abc import Container, Iterable
from typing import Any

import numpy as np

from pipelines.drafting import choices, names
from pipelines.drafting.decision import Decision, as_code
from pipelines.drafting.notation import halves_of, notation_of
from pipelines.drafting.numbers import number
from pipelines.drafting.profile import Profile
from pipelines.tables.mapping import MappedColumn, example_of_codes
from pipelines.tables.misreads import MISREAD_SHARE
from schemas.arrays import Floats
from schemas.fields import ClinicalField, normalise
from schemas.standard import standard_fields
from schemas.text.messages import Message, Option, Question, say
from schemas.text.phrases import listed, quoted

# Other names that columns have, as `names.joined` gives them. A field's name and label also count.
_OTHER_NAMES = {
    "age": "age(years|yrs|y|atbaseline|atentry)|alter|edad",
    "sex": "gender|male|female|geschlecht|sexo",
    "systolic_bp": "sbp|sys(tolic)?(bp)?|bpsys(tolic)?|aphi|trestbps|restingbp",
    "diastolic_bp": "dbp|dia(s|stolic)?(bp)?|bpdia(stolic)?|aplo",
    "heart_rate": "hr|pulse|heartrte",
    "total_cholesterol": "chol|cholesterol|tot(al)?chol|tc",
    "hdl": "hdlc|hdlchol",
    "ldl": "ldlc|ldlchol",
    "triglycerides": "tg|trig|triglyceride",
    "fasting_glucose": "fbs|fpg",
    "hba1c": "ac",
    "creatinine": "cr|creat|scr|serumcreatinine",
    "egfr": "gfr",
    "calcium_score": "cacs?|agatston",
    "ejection_fraction": "ef|lvef",
    "current_smoker": "smoker|smoke|smoking|cursmoke",
    "cigarettes_per_day": "cigsperday|cigpday",
    "diabetes": "dm|diabetic",
    "hypertension": "htn",
    "bp_medication": "bpmeds|bptreated",
    "dyslipidaemia": "dyslipidemia|dlp",
}
# Where the median of a cohort of adults lies, in the standard unit. Pounds are possible kilograms.
_ORDINARY = {
    "age": (18, 100),
    "systolic_bp": (112, 175),
    "diastolic_bp": (65, 105),
    "weight": (45, 110),
    "height": (145, 190),
}


def mapped(profile: Profile, standard: str, column: MappedColumn) -> Decision:
    """The column as that standard field, with a question if its values do not fit."""
    draft = _number if standard_fields()[standard].type == "number" else _choice
    decision = draft(profile, standard, column)
    if decision.field:
        decision.remarks.insert(0, _gains(standard, decision.field))
    return decision


def constant_category(profile: Profile, taken: Container[str]) -> list[Decision]:
    """A standard category with one of its own labels throughout, such as a site's `region`.

    No model learns from it, but an equation that a model starts from may need it.
    """
    standard = normalise(profile.name)
    field = standard_fields().get(standard)
    if not field or field.type != "category" or standard in taken or profile.variety != 1:
        return []
    is_a_label = any(normalise(word) in field.positions for word in profile.words)
    return [mapped(profile, standard, MappedColumn(profile.place))] if is_a_label else []


def suggestions(
    inputs: Iterable[tuple[Profile, Decision]], taken: Container[str]
) -> dict[str, str]:
    """For each standard field that a column's name and values fit, the text that would map it."""
    found: dict[str, str] = {}
    for profile, decision in inputs:
        if not decision.field or decision.field.standard:
            continue
        for standard in named_standards(decision.name):
            if standard not in taken and (text := _suggestion(profile, decision.field, standard)):
                found.setdefault(standard, text)
    return found


def _number(profile: Profile, standard: str, column: MappedColumn) -> Decision:
    base, halves = standard_fields()[standard], halves_of(profile)
    notation = halves[base.part - 1] if halves and base.part else notation_of(profile)
    stated = [unit for unit in base.units if normalise(unit) == normalise(notation.unit)]
    unit = column.unit or (stated[0] if stated else base.unit)
    notation = notation.model_copy(update={"unit": unit})
    read = profile.read_as(notation)
    field = ClinicalField.model_validate({"standard": standard, "unit": unit})
    if len(read.numbers) <= read.words.total():
        question = _misfit(profile, standard, "It holds few numbers.")
        return Decision(profile.name, questions=[question])
    decision = number(profile, notation, read, possible=field.range)
    assert decision.field
    own = decision.field.model_dump(include={"missing", "zero_apart", "readings", "pair"})
    decimals = max(field.decimals, decision.field.decimals)
    decision.field = ClinicalField(standard=standard, unit=unit, decimals=decimals, **own)
    numbers = _ordinary(read.numbers, decision.field)
    fitting = _ordinary_units(numbers, standard)
    is_assumed = not (column.unit or stated)
    if not _fits(numbers, field, unit) or (is_assumed and fitting and unit not in fitting):
        cases = {f"If it is in {other}": other for other in fitting}
        if _fits(numbers, field, unit):
            cases[f"If it is in {unit} all the same"] = str(unit)
        remedies = (say(x, "map", {standard: f"{profile.name}:{u}"}) for x, u in cases.items())
        fault = Message(f"Many of its values are impossible or unusual in {unit}.", *remedies)
        decision.questions.append(_misfit(profile, standard, fault))
    return decision


def _choice(profile: Profile, standard: str, column: MappedColumn) -> Decision:
    base, meanings = standard_fields()[standard], _meanings(profile, standard, column)
    counts = profile.labels()
    known = [x for x in counts if normalise(x) in meanings or normalise(x) in profile.markers]
    if asked := [label for label in counts if label not in known and profile.is_shared(label)]:
        name, example = profile.name, example_of_codes(standard, base, profile.name)
        text = f"Which of {listed(base.labels)} does each of {quoted(asked)} mean in {name!r}?"
        question = Question("codes", [name], text, " Say so, as in ", example, ".")
        return Decision(name, questions=[question])
    labelled = profile.file_codes.items()
    meanings |= {code: meanings[label] for label, code in labelled if label in meanings}
    keys: dict[str, Any] = {"missing": profile.markers, **_codes_beside(base, meanings)}
    remarks = choices.on_rare_labels(counts, known)
    return Decision(profile.name, ClinicalField(standard=standard, **keys), remarks=remarks)


def _codes_beside(base: ClinicalField, meanings: dict[str, str]) -> dict[str, Any]:
    """The `categories` key, if the column has tokens that the standard field reads otherwise."""
    places = {label: place for place, label in enumerate(base.labels)}
    added = [
        token for token, label in meanings.items() if base.positions.get(token) != places[label]
    ]
    categories = {}
    for label in base.labels:
        usual = [code for code in base.categories.get(label, ()) if normalise(code) not in added]
        own = [as_code(token) for token in added if meanings[token] == label]
        categories[label] = usual + own or [label]
    return {"categories": categories} if added else {}


def _meanings(profile: Profile, standard: str, column: MappedColumn) -> dict[str, str]:
    """The standard field's label for each of the column's tokens whose meaning is known."""
    base, tokens = standard_fields()[standard], set(profile.tokens)
    found = {
        token: base.labels[int(base.positions[token])] for token in tokens & base.positions.keys()
    }
    if base.type == "flag":
        values = set(map(normalise, profile.labels()))
        if (box := choices.checkbox(profile)) and box.field:
            found |= dict.fromkeys(map(normalise, box.field.categories["no"]), "no")
            found |= dict.fromkeys(values, "yes")
        elif yes := choices.denied_by_the_other(values):
            found |= dict.fromkeys(values, "no") | {yes: "yes"}
    by_code = {
        t: column.labels[code] for t, code in profile.file_codes.items() if code in column.labels
    }
    return found | by_code | {t: label for t, label in column.labels.items() if t in tokens}


def _gains(standard: str, field: ClinicalField) -> str:
    gains = (
        field.range and f"the range {field.range[0]:.10g} to {field.quantity(field.range[1])}",
        field.role and f"the role {field.role}",
        field.direction != "none" and f"the direction {field.direction}",
        field.chart and "a chart source",
    )
    found = listed(filter(None, gains))
    return f"It is the standard field {standard}{f', and gains {found}' if found else ''}."


def _misfit(profile: Profile, standard: str, fault: str) -> Question:
    asked = f"Is {profile.name!r} really {standard}? "
    otherwise = Message(" If it is not, leave it out of ", Option("map"), ".")
    return Question("standard_field", [profile.name], asked, fault, otherwise)


def _ordinary(numbers: Floats, field: ClinicalField) -> Floats:
    codes = [code for code in field.missing if not isinstance(code, str)]
    return numbers[~np.isin(numbers, [*codes, *([0] if field.zero_apart else [])])]


def _fits(numbers: Floats, field: ClinicalField, unit: str | None) -> bool:
    low, high = field.range or (-np.inf, np.inf)
    converted = field.from_unit(numbers, unit)
    return bool(np.sum((converted < low) | (converted > high)) <= MISREAD_SHARE * len(numbers))


def _ordinary_units(numbers: Floats, standard: str) -> list[str]:
    field, (low, high) = standard_fields()[standard], _ORDINARY.get(standard, (-np.inf, np.inf))
    return [
        unit
        for unit in (field.units if len(numbers) else ())
        if _fits(numbers, field, unit) and low <= np.median(field.from_unit(numbers, unit)) <= high
    ]


def named_standards(name: str) -> list[str]:
    """The standard fields for which this is a usual name."""
    letters = names.joined(re.sub(r"[(\[].*", "", name))
    return [
        standard
        for standard, field in standard_fields().items()
        if letters in (names.joined(standard), names.joined(field.label))
        or (standard in _OTHER_NAMES and re.fullmatch(_OTHER_NAMES[standard], letters))
    ]


def _suggestion(profile: Profile, own: ClinicalField, standard: str) -> str | None:
    field = standard_fields()[standard]
    if "number" not in (own.type, field.type):
        return profile.name if field.type != "flag" or len(own.labels) == 2 else None
    if own.type != field.type:
        return None
    numbers = _ordinary(profile.read_as(own).numbers, own)
    units = _ordinary_units(numbers, standard)
    if not units or len(np.unique(numbers)) <= choices.MAX_GRADES // 2:
        return None
    return f"{profile.name}:{units[0]}" if len(field.units) > 1 else profile.name

"""A stored prediction or assessment, in words."""

from itertools import pairwise
from typing import NamedTuple

from schemas.assessment import Assessment
from schemas.replies import Prediction
from service import wording
from service.models import LoadedModel, LoadedPathway
from service.store.audit import AuditRecord
from service.web.assumed import assumed_value
from service.web.sources import entered_for
from service.web.units import Units, split_bound


class WordedResult(NamedTuple):
    """One stored result, in words."""

    audited: AuditRecord
    reasons: list[wording.Reason]
    reference: str
    unmeasured: list[wording.Unmeasured]
    # By label, what was put in place of each unmeasured value.
    assumed: dict[str, str]
    # The typed values from which an input was worked out.
    sources: list[str]
    warnings: list[str]
    unused: str
    unchecked: str
    # Each band's label, with the risks that it spans at this patient's age.
    bands: dict[str, str]


class Grounds(NamedTuple):
    """What an assessment rests on, in words."""

    # By field: its label, and its value.
    used: dict[str, tuple[str, str]]
    warnings: list[str]
    unchecked: str


def read_result(audited: AuditRecord, model: LoadedModel, units: Units) -> WordedResult:
    reply, scorer, definition = audited.result, model.scorer, model.card.definition
    assert isinstance(reply, Prediction)
    record, fields = scorer.schema.check(audited.record), definition.accepted
    findings, typed = scorer.warnings_of(record), entered_for(model, audited).values
    bounds = {fields[name].label: value for name, value in typed.items() if split_bound(value)[0]}
    sources = dict.fromkeys(name for f in findings if f.kind == "derived" for name in f.names)
    return WordedResult(
        audited,
        wording.list_reasons(
            reply,
            definition,
            lambda field, value: units.describe(field, bounds.get(field.label, value)),
        ),
        wording.reference_in_words(reply, definition, units.describe),
        wording.list_unmeasured(reply, model.card, units.describe),
        {
            fields[name].label: assumed_value(scorer, record.inputs, name, units.describe)
            for name in reply.imputed
        },
        [
            f"{fields[name].label}: {units.describe(fields[name], typed[name])}"
            for name in sources
            if name in typed and name not in scorer.features
        ],
        wording.word_warnings(findings, definition, units.describe),
        wording.labels_in_words(reply.unused or (), definition),
        wording.labels_in_words(reply.unchecked or (), definition),
        _bands(audited, model),
    )


def read_grounds(
    audited: AuditRecord, reply: Assessment, pathway: LoadedPathway, units: Units
) -> Grounds:
    schema, definition = pathway.schema, pathway.card.definition
    typed, values = entered_for(pathway, audited).values, {}
    for name, value in (schema.values_of(audited.record) | dict(typed)).items():
        if value is not None:
            field, how = definition.fields[name], "" if name in typed else " (worked out)"
            values[name] = field.label, units.describe(field, value) + how
    return Grounds(
        values,
        wording.word_warnings(schema.check(audited.record).findings, definition, units.describe),
        "; ".join(definition.fields[name].label for name in reply.unchecked),
    )


def _bands(audited: AuditRecord, model: LoadedModel) -> dict[str, str]:
    definition = model.card.definition
    if not (bands := definition.bands):
        return {}
    age = model.scorer.schema.values_of(audited.record).get(definition.with_role("age") or "")
    edges = [f"{100 * edge:g}" for edge in bands.edges_at(age if isinstance(age, float) else None)]
    is_lower = bands.includes == "lower"
    first = f"under {edges[0]}%" if is_lower else f"up to {edges[0]}%"
    last = f"{edges[-1]}% or more" if is_lower else f"over {edges[-1]}%"
    spans = [first, *(f"{low} to {high}%" for low, high in pairwise(edges)), last]
    return dict(zip(bands.labels, spans, strict=True))

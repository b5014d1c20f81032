"""A pathway's form, which asks only for what this patient's answer needs."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from schemas.errors import RefusedError
from service.models import LoadedPathway
from service.web.advice import Advice, advise
from service.web.form import FormInput, PatientForm

# An empty form that would need more than the first number of answers starts with the second.
SHORT_FORM, FIRST_QUESTIONS = 10, 5


class Parts(NamedTuple):
    """Every question is in one of these, so that any value can be given at any step."""

    is_empty: bool
    needed: list[FormInput]
    doubted: list[FormInput]
    answered: list[FormInput]
    unchecked: list[FormInput]
    others: list[FormInput]


async def parts_of(
    form: PatientForm,
    pathway: LoadedPathway,
    doubts: Sequence[str],
    needs: Sequence[str],
    is_empty: bool,
) -> tuple[Parts, Advice]:
    """By a trial, which is not stored. A form that is refused keeps its earlier `needs`."""
    advice, unchecked = Advice(), []
    try:
        record = structs.replace(pathway.schema.check(form.record), doubts=doubts)
        [(trial, _)] = await asyncio.to_thread(pathway.answer, [record], explain=False)
        needs, unchecked = trial.needs, trial.unchecked
    except RefusedError as refusal:
        advice = advise(form, pathway.card.definition, refusal.problems)
    if is_empty and len(needs) > SHORT_FORM:
        # The example leaves out what only some patients are asked, such as pregnancy.
        needs = [name for name in needs if name in pathway.card.example][:FIRST_QUESTIONS]
    parts = Parts(is_empty, [], [], [], [], [])
    for entry in form.entries:
        if entry.kind == "source":
            continue
        # A source, such as creatinine, stays beside the value that is worked out from it.
        together = [replace(entry, kind="pathway")]
        together += [each for each in form.named(entry.sources) if each.kind == "source"]
        if entry.name in needs:
            parts.needed.extend(together)
        elif any(not each.is_blank or each.name in advice.errors for each in together):
            parts.answered.extend(together)
        elif entry.name in doubts:
            parts.doubted.extend(together)
        else:
            (parts.unchecked if entry.name in unchecked else parts.others).extend(together)
    return parts, advice

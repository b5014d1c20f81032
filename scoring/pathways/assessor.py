"""The one path from a patient's record to a guideline's advice."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeVar

import numpy as np

from schemas.arrays import Floats
from schemas.assessment import Assessment, Benefit, GivenAdvice
from schemas.fields import Value
from schemas.pathway import INCOMPLETE
from schemas.records import Record, RecordSchema
from schemas.replies import Prediction
from schemas.text import wording
from scoring.pathways.risks import InService
from scoring.pathways.rules import Decisions, Rules, pathway_of
from scoring.storage.files import StoredModel

Item = TypeVar("Item")


class Assessed(NamedTuple):
    """A reply, still without its ids, and the record that the equation of its `risk` took."""

    reply: Assessment
    equation_record: dict[str, Value] | None


def chosen(bits: int, items: Sequence[Item]) -> list[Item]:
    """The items of a set that `Decisions` holds as bits.

    >>> chosen(0b101, "abc")
    ['a', 'c']
    """
    return list(map(items.__getitem__, _places(bits))) if bits else []


@lru_cache(maxsize=4096)
def _places(bits: int) -> tuple[int, ...]:
    return tuple(place for place in range(bits.bit_length()) if bits >> place & 1)


class Assessor:
    """A pathway, bound to a version of each equation that it calls.

    Raises `NotFoundError` if one is absent, and `UserError` if one needs another field.
    """

    def __init__(
        self,
        stored: StoredModel,
        equations: Mapping[str, InService],
        site_values: Mapping[str, str] | None = None,
    ) -> None:
        self.card, self.pathway = stored.card, pathway_of(stored.card)
        self.features = self.card.features
        self.schema = RecordSchema(self.card.definition, self.features, site_values)
        self._rules = Rules(stored, equations)
        self.decide = self._rules.decide
        self._reasons = [rule.text for each in self.pathway.categories for rule in each.rules]
        self._notes = [note.text for note in self.pathway.notes]
        self._treatments = [(t.treatment, t.label, t.harms) for t in self.pathway.treatments]
        self._advice = [
            GivenAdvice(code, each.text, each.label, each.urgency)
            for code, each in self.pathway.cases
        ]

    def advice(self, place: int, needs: int) -> GivenAdvice:
        if place >= 0:
            return self._advice[place]
        text = f"The advice depends on what is missing. Measure or ask: {self._labels(needs)}."
        return GivenAdvice(INCOMPLETE, text, "Needs a measurement or an answer", 1)

    def because(self, rules: int, tried: int) -> list[str]:
        reasons = chosen(rules, self._reasons)
        if tried:
            reasons.append(
                f"Not known: {self._labels(tried)}. The advice is the same whatever the answer, "
                "and the category is the lowest that is possible."
            )
        return reasons

    def answer(
        self, records: Sequence[Record], *, explain: bool = True, version: int = 0
    ) -> list[Assessed]:
        inputs = np.array([record.inputs for record in records])
        doubts = None
        if any(record.doubts for record in records):
            doubts = np.array([[name in each.doubts for name in self.features] for each in records])
        decided = self.decide(inputs, doubts)
        pathway, definition = self.pathway, self.card.definition
        risks, results = self._risks(inputs, decided, explain=explain), []
        for row, (record, *decision) in enumerate(
            zip(records, *(part.tolist() for part in decided), strict=True)
        ):
            advice, place, _, _, rules, notes, needs, unchecked, tried, ratios = decision
            risk, taken = risks.get(row, (None, None))
            category = pathway.categories[place] if place >= 0 else None
            reply = Assessment(
                "",
                definition.name,
                version,
                pathway.guideline,
                category.label if category else None,
                self.because(rules, tried),
                category.ldl_goal if category else None,
                self.advice(advice, needs),
                chosen(needs, self.features),
                chosen(unchecked, self.features),
                risk,
                self._benefit(ratios, risk),
                chosen(notes, self._notes),
                [wording.warning(definition, finding) for finding in record.findings],
            )
            if reply.benefit:
                reply.benefit_limits = pathway.benefit_limits
            if record.unused:
                reply.unused = list(record.unused)
            if record.subject is not None:
                reply.subject = record.subject
                if risk:
                    risk.subject = record.subject
            results.append(Assessed(reply, taken))
        return results

    def _risks(
        self, inputs: Floats, decided: Decisions, *, explain: bool
    ) -> dict[int, tuple[Prediction, dict[str, Value]]]:
        found: dict[int, tuple[Prediction, dict[str, Value]]] = {}
        for place, equation in enumerate(self._rules.equations):
            if rows := np.flatnonzero(decided.equation == place).tolist():
                records, scorer = equation.records(inputs[rows].T), equation.scorer
                checked = list(map(scorer.schema.check, records))
                replies = scorer.answer(checked, explain=explain, version=equation.version)
                found |= dict(zip(rows, zip(replies, records, strict=True), strict=True))
        return found

    def _benefit(self, ratios: Sequence[float], risk: Prediction | None) -> list[Benefit]:
        """The ratio acts on the hazard. The equation is never run again on treated values."""
        found = []
        for (treatment, label, harms), ratio in zip(self._treatments, ratios, strict=True):
            if 0 < ratio < 1:
                found.append(benefit := Benefit(treatment, label, ratio, harms))
                if risk and (treated := 1 - (1 - risk.probability) ** ratio) < risk.probability:
                    benefit.probability = treated
                    benefit.number_needed_to_treat = 1 / (risk.probability - treated)
        return found

    def _labels(self, bits: int) -> str:
        fields = self.card.definition.fields
        return "; ".join(fields[name].label for name in chosen(bits, self.features))

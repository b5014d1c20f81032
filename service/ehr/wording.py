"""A prediction from a chart, in the sentences that both adapters use."""

import re

from schemas.card import Card
from schemas.definition import Definition
from schemas.errors import Problem
from schemas.replies import Prediction
from scoring.charts.filling import Filled
from service.models import LoadedModel
from service.wording import (
    label_in_words,
    labels_in_words,
    list_unmeasured,
    percent,
    risk_in_words,
    word_warnings,
)

_MARKUP = re.compile(r"[\\`*_\[\]<>&~|#@$]|^[-+=]|(?<=www)\.|:(?=//)", re.IGNORECASE)


def state_risk(prediction: Prediction, card: Card) -> str:
    """The risk, with its band and its side of the threshold."""
    risk, threshold, band = prediction.probability, prediction.threshold, prediction.band
    named = f" ({band.label}, {band.source})" if band else ""
    side = "at or above" if prediction.prediction else "below"
    figure = risk_in_words(prediction, card)
    return f"{figure}{named}, {side} the threshold of {percent(threshold, risk)}"


def list_values(filled: Filled, definition: Definition) -> list[str]:
    """Each value that was used, with where it came from or what was assumed."""
    return [
        f"{field.label}: {label_in_words(field.in_words(found.value), field)} ({found.origin})"
        for name, found in filled.values.items()
        for field in [definition.accepted[name]]
    ]


def list_caveats(model: LoadedModel, filled: Filled, prediction: Prediction) -> list[str]:
    """What could not be read, was not measured or was not used, and the model's own limits."""
    definition, scorer, found = model.card.definition, model.scorer, filled.values.values()
    sources = {definition.standard.get(name) for each in found for name in each.sources}
    unused = [name for name in prediction.unused or () if name not in sources]
    lines = [
        *dict.fromkeys(note for each in found for note in each.notes),
        *map(str, list_unmeasured(prediction, model.card)),
        *word_warnings(scorer.warnings_of(scorer.schema.check(filled.record)), definition),
    ]
    if prediction.interval:
        low, high = map(percent, prediction.interval)
        lines.append(f"The model's estimate has a 95% interval of {low} to {high}.")
    if unused:
        lines.append(f"Known, but not used by this model: {labels_in_words(unused, definition)}.")
    if prediction.unchecked:
        unchecked = labels_in_words(prediction.unchecked, definition)
        lines.append(f"Not checked, though the model does not hold with them: {unchecked}.")
    return [*lines, *model.card.limits]


def list_gaps(filled: Filled, definition: Definition) -> dict[str, str]:
    """For a clinician: why the chart does not settle each field, by its label."""
    reasons = {each.field: _fault(each, definition) for each in filled.problems}
    reasons |= {gap.field: gap.reason for gap in filled.gaps}
    return {definition.accepted[name].label: reason for name, reason in reasons.items()}


def _fault(problem: Problem, definition: Definition) -> str:
    finding = problem.finding
    if finding and finding.kind in ("contradiction", "at_most"):
        others = [name for name in finding.names if name != problem.field]
        return f"Its value in the chart conflicts with {labels_in_words(others, definition)}."
    return "Its value in the chart is not one that this model can take."


def as_markdown(text: str) -> str:
    r"""Text that Markdown shows as it is: no tag, link, emphasis or new block.

    >>> as_markdown("<b>5.2</b> [x](www.y.org)")
    '\\<b\\>5.2\\</b\\> \\[x\\](www\\.y.org)'
    """
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.split()))

"""A prediction in the words and proportions that a clinician reads."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

from schemas.definition import Definition
from schemas.fields import ClinicalField, Value
from schemas.replies import Prediction

Describe = Callable[[ClinicalField, Value], str]

# The least contribution, in log-odds, that earns each word.
STRENGTHS = ((0.7, "a lot"), (0.25, "moderately"), (0.03, "a little"))
# Bars are never stretched beyond this scale, so that small effects look small.
SHORTEST_AXIS = 0.7


class Reason(NamedTuple):
    label: str
    value: str
    direction: str
    words: str
    odds_ratio: float
    # As a share of the chart's half-width.
    length: float


class Change(NamedTuple):
    label: str
    before: str
    after: str


def percent(share: float, apart_from: float | None = None) -> str:
    """One decimal, or as many as tell the share from another. It never reads as a certainty.

    >>> percent(0.2345), percent(0.14996, apart_from=0.15), percent(0.0002)
    ('23.4%', '14.996%', '<0.1%')
    """
    decimals = 1
    if apart_from is not None:
        differing = (d for d in range(1, 7) if f"{share:.{d}%}" != f"{apart_from:.{d}%}")
        decimals = next(differing, 1)
    if decimals == 1 and not 0.001 <= share <= 0.999:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.{decimals}%}"


def in_hundred(share: float) -> str:
    """
    >>> in_hundred(0.234), in_hundred(0.004), in_hundred(0.996)
    ('About 23 in 100', 'Fewer than 1 in 100', 'More than 99 in 100')
    """
    count = round(share * 100)
    words = {0: "Fewer than 1", 100: "More than 99"}.get(count, f"About {count}")
    return f"{words} in 100"


def list_reasons(
    prediction: Prediction, definition: Definition, describe: Describe = ClinicalField.in_words
) -> list[Reason]:
    """From what raised the risk most to what lowered it most."""
    parts = prediction.contributions
    axis = max(SHORTEST_AXIS, *(abs(part.contribution) for part in parts))
    reasons = []
    for part in sorted(parts, key=lambda part: -part.contribution):
        field, size = definition.fields[part.feature], part.contribution
        strength = next((word for least, word in STRENGTHS if abs(size) >= least), None)
        direction = "neither" if not strength else "raises" if size > 0 else "lowers"
        words = f"{direction.capitalize()} it {strength}" if strength else "Little or no effect"
        value = describe(field, part.value)
        reasons.append(
            Reason(field.label, value, direction, words, math.exp(size), abs(size) / axis)
        )
    return reasons


def list_warnings(prediction: Prediction, definition: Definition) -> list[str]:
    """A warning begins with a field's name, which gives way to its label."""
    longest_first = sorted(definition.fields, key=len, reverse=True)
    worded = []
    for warning in prediction.warnings:
        name = next((name for name in longest_first if warning.startswith(f"{name} ")), None)
        worded.append(definition.fields[name].label + warning[len(name) :] if name else warning)
    return worded


def list_changes(
    before: Mapping[str, Value],
    after: Mapping[str, Value],
    definition: Definition,
    describe: Describe,
) -> list[Change]:
    described = (
        Change(field.label, describe(field, before[name]), describe(field, after[name]))
        for name, field in definition.fields.items()
        if name in before and name in after
    )
    return [change for change in described if change.before != change.after]

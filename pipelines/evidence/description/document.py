"""A version's description, and its plain text for a terminal or a printer."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from pipelines.evidence.description.parts import PrintedFormula, Step
from schemas.base import Document
from schemas.card import Threshold
from schemas.equation import PublishedC
from schemas.figures import Estimate

WIDTH = 100


class Description(Document):
    """A version in full."""

    model: str
    version: int | None
    title: str
    # Who made it and how, and what its `interval` is, as sentences.
    origin: str
    interval: str
    outcome: str
    population: str
    # What each input is, with its unit or its labels, by name.
    inputs: dict[str, str]
    threshold: Threshold
    bands: str | None
    auroc: Estimate | None
    published_c: PublishedC | None
    formula: PrintedFormula | None
    equation: tuple[Step, ...]
    # Why it cannot be written out, if it cannot.
    no_formula: str | None
    limits: tuple[str, ...]

    def __str__(self) -> str:
        """The text that `corisk describe` prints."""
        return "\n\n".join(_blocks(self))

    __repr__ = __str__


def _blocks(found: Description) -> Iterator[str]:
    version = f" version {found.version}" if found.version else ", not registered"
    yield heading(f"{found.title} ({found.model}{version})")
    facts = {
        "Predicts": found.outcome,
        "For": found.population,
        "Origin": found.origin,
        "AUROC": found.auroc,
        "Published": found.published_c and f"C-statistic {found.published_c}",
        "Threshold": f"{100 * found.threshold.value:.3g}%. {found.threshold.note}",
        "Bands": found.bands,
        "Interval": found.interval,
    }
    yield "\n".join(wrapped(str(fact), f"{name:11}") for name, fact in facts.items() if fact)
    yield f"Inputs\n{table(list(found.inputs.items()))}"
    if found.no_formula:
        yield wrapped(found.no_formula)
    if found.formula:
        yield from _formula(found.formula)
        yield from _points_chart(found.formula)
    if found.equation:
        yield heading("The equation that it extends" if found.formula else "The equation")
        yield from (f"{step.title}\n{table([step.header, *step.rows])}" for step in found.equation)
    if found.limits:
        yield heading("Limits")
        yield "\n".join(wrapped(limit, "- ") for limit in found.limits)


def _formula(formula: PrintedFormula) -> Iterator[str]:
    yield heading("The formula")
    yield wrapped(formula.instructions)
    if formula.testing:
        yield wrapped(formula.testing)
    for each in formula.inputs:
        interval = " (95% interval)" if each.has_intervals else ""
        header = ["Value", "Log-odds", f"Odds ratio against {each.reference}{interval}"]
        rows = (
            [row.label, f"{row.log_odds:+z.3f}", row.odds_ratio_text]
            for row in (*each.rows, *each.special)
        )
        yield f"{each.title}\n{table([header, *rows])}"


def _points_chart(formula: PrintedFormula) -> Iterator[str]:
    yield heading("Points chart")
    yield wrapped(formula.points_instructions)
    for each in formula.chart:
        cells = [(row.label, str(row.points)) for row in (*each.rows, *each.special)]
        yield f"{each.title}\n{_strip(('Value', 'Points'), cells)}"
    totals = [(str(total.points), f"{100 * total.risk:.4g}%") for total in formula.totals]
    yield f"Probability\n{_strip(('Total', 'Risk'), totals)}"


def _strip(header: tuple[str, str], cells: Sequence[tuple[str, str]]) -> str:
    """Two lines that run across the page, and go on below when they are too long."""
    parts, used = [[header]], 10
    for cell in cells:
        width = max(map(len, cell)) + 2
        if used + width > WIDTH:
            parts.append([header])
            used = 10
        parts[-1].append(cell)
        used += width
    return "\n\n".join(table(list(zip(*part, strict=True))) for part in parts)


def table(rows: Sequence[Sequence[str]]) -> str:
    """Indented, with its columns lined up."""
    widths = [max(map(len, column)) for column in zip_longest(*rows, fillvalue="")]
    return "\n".join("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def heading(text: str) -> str:
    return f"{text}\n{'=' * len(text)}"


def wrapped(text: str, opening: str = "") -> str:
    """A paragraph that hangs from its `opening`."""
    indent = " " * len(opening)
    return textwrap.fill(
        text, WIDTH, initial_indent=opening, subsequent_indent=indent, break_on_hyphens=False
    )

"""The parts of a description. Each number is rounded as it is printed."""

from schemas.base import Document
from schemas.fields import Value


class ValueRow(Document):
    """What one value of an input adds. `value` is None for "not measured"."""

    value: Value
    label: str
    log_odds: float
    # Against the reference value.
    odds_ratio: float
    interval: tuple[float, float] | None = None
    points: int

    @property
    def odds_ratio_text(self) -> str:
        """The odds ratio, with its 95% interval if it has one."""
        low, high = self.interval or (0, 0)
        return f"{self.odds_ratio:#.3g}" + (f" ({low:#.3g} to {high:#.3g})" if high else "")


class InputTable(Document):
    """One input's part of the log-odds."""

    field: str
    label: str
    unit: str | None
    # Whether values between two `rows` are read off a straight line.
    is_curve: bool
    reference: str
    rows: tuple[ValueRow, ...]
    # A zero that has an effect of its own, and "not measured" where that is accepted.
    special: tuple[ValueRow, ...] = ()

    @property
    def has_intervals(self) -> bool:
        return any(row.interval for row in self.rows)

    @property
    def title(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit else self.label


class Total(Document):
    """A total of points, and the probability that it stands for."""

    points: int
    risk: float


class PrintedFormula(Document):
    """An additive model as tables, and as a chart of points."""

    intercept: float
    inputs: tuple[InputTable, ...]
    instructions: str
    # What to know of the terms for not being measured, if there are any.
    testing: str | None = None
    # For a model that extends another, the points that the other's risk gives.
    starting_points: InputTable | None
    totals: tuple[Total, ...]
    points_instructions: str

    @property
    def chart(self) -> tuple[InputTable, ...]:
        """Everything that gives points."""
        return (*filter(None, [self.starting_points]), *self.inputs)


class Step(Document):
    """One step of an equation, as a table of text."""

    title: str
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]

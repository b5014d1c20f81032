"""A published equation, as its file declares it."""

from functools import cache
from pathlib import Path
from typing import Annotated, Self, TypeAlias

from pydantic import Field, StrictFloat, model_validator

from schemas.base import Document
from schemas.shared import read_toml

EQUATIONS_DIR = Path(__file__).with_name("equations")
# What guidelines ask for today. The other built-in equations are there to be compared with.
GUIDELINE_EQUATIONS = (
    "score2",
    "score2-op",
    "score2-diabetes",
    "pooled-cohort",
    "framingham-2008-lipids",
    "rf-cl",
    "cacs-cl",
)
# The name by which `risk` reads the sum of the terms.
LINEAR_PREDICTOR = "lp"

MAX_EXPRESSION_LENGTH = 400
MAX_ENTRIES = 200

Name: TypeAlias = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,63}$")]
Expression: TypeAlias = Annotated[str, Field(min_length=1, max_length=MAX_EXPRESSION_LENGTH)]
# One number for everyone, or one for each of the equation's `columns`.
Coefficient: TypeAlias = StrictFloat | tuple[StrictFloat, ...]


@cache
def equation_names() -> tuple[str, ...]:
    return tuple(sorted(path.stem for path in EQUATIONS_DIR.glob("*.toml")))


class PublishedC(Document):
    """The lowest and the highest C-statistic that the equation's paper reports."""

    low: Annotated[float, Field(gt=0, lt=1)]
    high: Annotated[float, Field(gt=0, lt=1)]
    # In whom, as words that follow the figures.
    measured: str
    source: str

    def __str__(self) -> str:
        figures = f"{self.low:g}" if self.low == self.high else f"{self.low:g} to {self.high:g}"
        return f"{figures} {self.measured} ({self.source})."


@cache
def built_in_c(name: str) -> PublishedC | None:
    if name not in equation_names():
        return None
    found = read_toml(EQUATIONS_DIR / f"{name}.toml").get("published_c")
    return PublishedC.model_validate(found) if found else None


class Lookup(Document):
    """A number that is read from a table, in the row that the input or variable `by` picks.

    A row's key is a label of a flag or category, or the lowest number that the row is for. The
    first row also takes any number below its key.
    """

    by: Name
    rows: dict[str, Coefficient] = Field(min_length=1, max_length=MAX_ENTRIES)


class Equation(Document):
    """What turns a definition's fields into a risk. Each part may use the parts before it."""

    # The flags and categories that choose a column of coefficients, and each column's labels.
    by: tuple[Name, ...] = ()
    columns: tuple[str | tuple[str, ...], ...] = Field((), max_length=MAX_ENTRIES)
    constants: dict[Name, Coefficient] = Field({}, max_length=MAX_ENTRIES)
    variables: dict[Name, Expression] = Field({}, max_length=MAX_ENTRIES)
    tables: dict[Name, Lookup] = Field({}, max_length=MAX_ENTRIES)
    # Each term with its coefficient. Their sum is `lp`.
    terms: dict[Expression, Coefficient] = Field({}, max_length=MAX_ENTRIES)
    risk: Expression

    @property
    def column_labels(self) -> list[tuple[str, ...]]:
        """For each column, its label of each field in `by`."""
        return [(labels,) if isinstance(labels, str) else labels for labels in self.columns]

    @model_validator(mode="after")
    def _fills_its_columns(self) -> Self:
        if bool(self.by) != bool(self.columns) or any(
            len(labels) != len(self.by) for labels in self.column_labels
        ):
            raise ValueError("each of the `columns` gives one label for each field in `by`")
        rows = [(name, row) for name, table in self.tables.items() for row in table.rows.values()]
        for name, numbers in (*self.constants.items(), *self.terms.items(), *rows):
            if isinstance(numbers, tuple) and (not numbers or len(numbers) != len(self.columns)):
                raise ValueError(
                    f"{name!r} needs one number, or one for each of the {len(self.columns)} "
                    "`columns`"
                )
        return self

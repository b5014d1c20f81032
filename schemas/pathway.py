"""A guideline's rules, as a pathway's file declares them."""

from functools import cache
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, model_validator

from schemas.base import Document
from schemas.equation import MAX_ENTRIES, Expression, Name
from schemas.fields import Code

PATHWAYS_DIR = Path(__file__).with_name("pathways")
INCOMPLETE = "incomplete"
# A set of fields, rules or notes is the bits of one number, which a float64 must hold exactly.
MOST_BITS = 52


@cache
def pathway_names() -> tuple[str, ...]:
    return tuple(sorted(path.stem for path in PATHWAYS_DIR.glob("*.toml")))


class Rule(Document):
    when: Expression
    text: str


class EquationUse(Document):
    """Expressions read its risk as `name`, which is 0 and not `measured` where it is not used."""

    name: Name
    model: str
    when: Expression


class Category(Document):
    """Expressions read `name` as true for a patient in this category or an earlier one."""

    name: Name
    label: str
    # In mg/dL.
    ldl_goal: PositiveFloat | None = None
    rules: tuple[Rule, ...] = Field(min_length=1)


class Case(Document):
    """`label` is a few words for a list. From an `urgency` of 2, a card is a warning."""

    when: Expression = "1"
    label: str
    text: str
    urgency: Literal[0, 1, 2, 3] = 0


class Advice(Case):
    code: Annotated[str, Field(pattern=r"^[a-z][a-z0-9-]{0,39}$")]
    # Other words for some of its patients. A value that only these read is never asked for.
    cases: tuple[Case, ...] = Field((), max_length=8)


class Treatment(Document):
    treatment: str
    label: str
    when: Expression
    hazard_ratio: Expression
    harms: str


class Pathway(Document):
    """Each part may use the fields and the parts before it. The first row that holds is taken."""

    guideline: str
    # What is assumed of each optional field that is missing. Replies name those that matter.
    optional: dict[str, Code] = {}
    variables: dict[Name, Expression] = Field({}, max_length=MAX_ENTRIES)
    # A patient for whom this does not hold gets no equation and no category.
    applies: Expression = "1"
    equations: tuple[EquationUse, ...] = Field((), max_length=8)
    categories: tuple[Category, ...] = Field((), max_length=MOST_BITS)
    advice: tuple[Advice, ...] = Field(min_length=1, max_length=MOST_BITS)
    notes: tuple[Rule, ...] = Field((), max_length=MOST_BITS)
    treatments: tuple[Treatment, ...] = Field((), max_length=MOST_BITS)
    benefit_limits: str = ""
    # Worked out from the rules: for a number, each lowest value at which some rule changes.
    steps: dict[str, tuple[float, ...]] = {}

    @property
    def models(self) -> list[str]:
        """The names of the equations that it calls."""
        return list(dict.fromkeys(each.model for each in self.equations))

    @property
    def cases(self) -> list[tuple[str, Case]]:
        """Every way in which advice is worded, with its code."""
        return [(each.code, case) for each in self.advice for case in (*each.cases, each)]

    @model_validator(mode="after")
    def _always_answers(self) -> Self:
        if self.advice[-1].when != "1":
            raise ValueError("the last `advice` is for everyone else, so it has no `when`")
        if any(each.code == INCOMPLETE for each in self.advice):
            raise ValueError(f"{INCOMPLETE!r} is given by corisk, and is no rule's `code`")
        if sum(len(each.rules) for each in self.categories) > MOST_BITS:
            raise ValueError(f"the categories have at most {MOST_BITS} rules in all")
        if self.treatments and not self.benefit_limits:
            raise ValueError("`treatments` need their `benefit_limits`")
        return self

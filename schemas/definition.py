"""A dataset's definition: its outcome, population, source and fields."""

from collections.abc import Iterable
from functools import cached_property
from typing import Annotated, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from schemas.base import Document
from schemas.fields import FLAG_CODES, ClinicalField, Code, index_tokens, normalise

NAME_PATTERN = r"^[a-z0-9][a-z0-9_-]{0,63}$"
SUBJECT = "subject"
# No measurement is larger, and models that compute in single precision would overflow.
LARGEST_NUMBER = 1e30


class OutcomeDefinition(Document):
    label: str
    columns: tuple[str, ...] = Field(min_length=1)
    positive: tuple[Code, ...] = Field(min_length=1)
    negative: tuple[Code, ...] = Field(min_length=1)
    # Codes for an outcome that is not known, whose rows are left out.
    unknown: tuple[Code, ...] = ()
    # Absent when the outcome is a present state, not a future event.
    horizon_years: PositiveFloat | None = None

    @cached_property
    def positions(self) -> dict[str, float]:
        """1 or 0 for each accepted spelling. One way to write yes or no brings all the others."""
        sides = ((0.0, self.negative), (1.0, self.positive))
        positions = {normalise(code): side for side, codes in sides for code in codes}
        for label, codes in FLAG_CODES.items():
            alike = [normalise(code) for code in (label, *codes)]
            meanings = {positions[code] for code in alike if code in positions}
            if len(meanings) == 1:
                positions |= dict.fromkeys(alike, meanings.pop())
        return positions


class Population(Document):
    label: str = "Not stated"
    ranges: dict[str, tuple[float, float]] = {}
    # Flags that put a patient outside the population. They are never inputs.
    exclusions: dict[str, ClinicalField] = {}


class PublishedFile(Document):
    """One place where the table is published: an archive at UCI, or a wheel."""

    name: str
    sha256: str
    uci_archive: str | None = None
    wheel: str | None = None
    member: str | None = None
    # The table is the first so many rows.
    rows: PositiveInt | None = None


class Source(Document):
    credit: str = ""
    terms: str = ""
    limits: tuple[str, ...] = ()
    files: tuple[PublishedFile, ...] = ()
    # An own dataset's table. A relative path starts at the definition's folder.
    path: str | None = None
    encoding: str = "utf-8"
    # The columns of files that have no header.
    header: tuple[str, ...] = ()


class Definition(Document):
    name: Annotated[str, Field(pattern=NAME_PATTERN)]
    title: str
    max_features: PositiveInt = 10
    threshold: Annotated[float, Field(gt=0, lt=1)] | None = None
    # The column that identifies a patient who has several rows.
    group: str | None = None
    # Codes that files use for "not measured" in any column.
    missing: tuple[Code, ...] = ()
    # Published clinical scores to compare with.
    scores: tuple[str, ...] = ()
    outcome: OutcomeDefinition
    population: Population = Population()
    source: Source = Source()
    fields: dict[str, ClinicalField] = Field(min_length=1)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        for name, (lowest, highest) in self.population.ranges.items():
            if name not in self.fields or self.fields[name].type != "number":
                raise ValueError(f"the population's range names {name!r}, which is no number field")
            if lowest >= highest:
                raise ValueError("the population's range is [lowest, highest]")
        roles = [field.role for field in self.fields.values() if field.role]
        if len(roles) > len(set(roles)):
            raise ValueError("only one field can have each `role`")
        if any(field.type != "flag" for field in self.population.exclusions.values()):
            raise ValueError("the population's exclusions are flags")
        if self.fields.keys() & self.population.exclusions.keys():
            raise ValueError("an exclusion cannot share a field's name")
        if any(SUBJECT in (name, *field.columns) for name, field in self.accepted.items()):
            raise ValueError(f"{SUBJECT!r} is reserved for the caller's own reference")
        names = index_tokens({name: field.columns for name, field in self.accepted.items()})
        if not names.keys().isdisjoint(map(normalise, self.outcome.columns)):
            raise ValueError("the outcome's column cannot also be a field")
        if set(map(normalise, self.outcome.positive)) & set(map(normalise, self.outcome.negative)):
            raise ValueError("an outcome code cannot be both positive and negative")
        return self

    @cached_property
    def accepted(self) -> dict[str, ClinicalField]:
        """Everything that a record may carry: the fields and the population's exclusions."""
        return self.fields | self.population.exclusions

    @cached_property
    def levels(self) -> dict[str, int]:
        return {name: len(field.labels) for name, field in self.fields.items() if field.labels}

    def bounds(self, name: str) -> tuple[float, float]:
        """What a record may give for a number: possible, and within the population."""
        low, high = self.fields[name].range or (-LARGEST_NUMBER, LARGEST_NUMBER)
        lowest, highest = self.population.ranges.get(name, (low, high))
        return max(low, lowest), min(high, highest)

    def with_role(self, role: str) -> str | None:
        return next((name for name, field in self.fields.items() if field.role == role), None)

    def needed(self, features: Iterable[str]) -> list[str]:
        """The selected fields, then the others that define the population."""
        return list(dict.fromkeys([*features, *self.population.ranges]))

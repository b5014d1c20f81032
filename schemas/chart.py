"""Where a field's value is found in a patient's health record."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from schemas.base import Document

SHARED_SOURCES = Path(__file__).with_name("datasets") / "shared" / "chart.toml"

Loinc = Annotated[str, Field(pattern=r"^[0-9]{1,7}-[0-9]$")]
Snomed = Annotated[str, Field(pattern=r"^[0-9]{6,18}$")]
Icd10 = Annotated[str, Field(pattern=r"^[A-Z][0-9][0-9A-Z](\.[0-9A-Z]{1,4})?$")]
Word = Annotated[str, Field(min_length=2)]


class ChartSource(Document):
    """A measurement (`loinc`, `units`), a coded answer (`loinc`, `answers`) or a diagnosis.

    `chart = "name"` takes a shared source as it is. With `extends = "name"`, lists and tables
    add to the shared source's, and other keys replace them.

    >>> ChartSource.model_validate({"extends": "fasting_glucose", "above": 120}).units["mmol/L"]
    18.015
    """

    loinc: tuple[Loinc, ...] = ()
    # Observations that hold the measurement as a component, for which a search must also ask.
    panels: tuple[Loinc, ...] = ()
    within_days: Annotated[PositiveInt, Field(le=36_525)] = 730
    # Each accepted UCUM code or spelling, with its size in the unit whose size is 1.
    units: dict[str, PositiveFloat] = {}
    # These make a flag of a measurement. They are in the unit whose size is 1.
    above: float | None = None
    at_least: float | None = None

    # The SNOMED CT answers that stand for each label, and those that say nothing.
    answers: dict[str, tuple[Snomed, ...]] = {}
    unknown: tuple[Snomed, ...] = ()

    snomed: tuple[Snomed, ...] = ()
    # A code also stands for all that begin with it.
    icd10: tuple[Icd10, ...] = ()
    # Whether a diagnosis that has resolved still counts.
    ever: bool = False
    # No list holds all of SNOMED's narrower codes. A diagnosis whose name has one of `words`,
    # and none of `unless`, is never read as "no". One in capitals is a whole word.
    words: tuple[Word, ...] = ()
    unless: tuple[Word, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _with_shared_source(cls, given: Any) -> Any:
        own = {"extends": given} if isinstance(given, str) else given
        if not isinstance(own, dict) or "extends" not in own:
            return given
        sources, name = _shared_sources(), str(own["extends"])
        if name not in sources:
            raise ValueError(f"{name!r} is no shared source: choose from {', '.join(sources)}")
        added = {key: value for key, value in own.items() if key != "extends"}
        return _merged(sources[name], added)

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        kinds = [bool(self.units), bool(self.answers), bool(self.snomed or self.icd10)]
        if sum(kinds) != 1 or bool(self.loinc) == (self.kind == "diagnosis"):
            raise ValueError(
                "give `loinc` with `units`, `loinc` with `answers`, or `snomed`/`icd10`"
            )
        if self.above is not None and self.at_least is not None:
            raise ValueError("give `above` or `at_least`, not both")
        return self

    @property
    def kind(self) -> Literal["measurement", "answer", "diagnosis"]:
        return "measurement" if self.units else "answer" if self.answers else "diagnosis"

    def check_fills(self, field_type: str, unit: str | None, labels: tuple[str, ...]) -> None:
        """Raise `ValueError` unless this source gives values that such a field can take."""
        has_cut_off = self.above is not None or self.at_least is not None
        if self.kind == "answer":
            if not self.answers.keys() <= set(labels):
                raise ValueError("the keys of `chart.answers` must be among the field's labels")
        elif self.kind == "diagnosis" or has_cut_off:
            if field_type != "flag":
                raise ValueError("a diagnosis or a cut-off in `chart` fills only a flag")
        elif field_type != "number":
            raise ValueError("a measurement in `chart` fills a number, or a flag with `above`")
        elif unit not in self.units:
            raise ValueError(
                f"the field's `unit` must be in `chart.units`: {', '.join(self.units)}"
            )


@cache
def _shared_sources() -> dict[str, Any]:
    return tomllib.loads(SHARED_SOURCES.read_text(encoding="utf-8"))


def _merged(shared: Any, own: Any) -> Any:
    if isinstance(shared, dict) and isinstance(own, dict):
        return shared | {key: _merged(shared.get(key), value) for key, value in own.items()}
    if isinstance(shared, list) and isinstance(own, list):
        return shared + own
    return own

"""Where a field's value is found in a patient's health record."""

from functools import cache, cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    ModelWrapValidatorHandler,
    PositiveFloat,
    PositiveInt,
    PrivateAttr,
    model_serializer,
    model_validator,
)

from schemas.base import Document
from schemas.shared import SHARED, read_toml, shared_sources

Loinc = Annotated[str, Field(pattern=r"^(LA)?[0-9]{1,7}-[0-9]$")]
Snomed = Annotated[str, Field(pattern=r"^[0-9]{6,18}$")]
Icd10 = Annotated[str, Field(pattern=r"^[A-Z][0-9][0-9A-Z](\.[0-9A-Z]{1,4})?$")]
Icd9 = Annotated[str, Field(pattern=r"^[0-9V][0-9]{1,2}(\.[0-9]{1,2})?$")]
Icpc = Annotated[str, Field(pattern=r"^[0-9A-Z]+(\.[0-9]{2})?$")]
Code = Annotated[str, Field(pattern=r"^[0-9A-Z]+$")]
# A SNOMED CT code, a LOINC answer, or the name of a code list.
Answer = Annotated[str, Field(pattern=r"^([0-9]{6,18}|(LA)?[0-9]{1,7}-[0-9]|[a-z_]+)$")]
Word = Annotated[str, Field(min_length=2)]
Days = Annotated[PositiveInt, Field(le=36_525)]
Hint = Literal["egfr", "uacr", "hba1c", "fasting_glucose", "ldl", "ejection_fraction"]
OtherKind = Literal["medication", "family_history", "onset", "race", "type"]

SYSTEMS = ("loinc", "snomed", "icd10", "icd9", "icpc", "icd10pcs", "cpt", "rxnorm", "atc")
_UNIT_FORMS = str.maketrans("μ²", "u2", " _[]{}")


class CodeList(Document):
    """Codes, by system. An ICD, ICPC or ATC code also stands for all that begin with it."""

    # Shared code lists, whose codes and words count as its own.
    lists: tuple[str, ...] = ()
    loinc: tuple[Loinc, ...] = ()
    snomed: tuple[Snomed, ...] = ()
    icd10: tuple[Icd10, ...] = ()
    # Those that begin with one of `icd10`, and yet do not belong.
    except_icd10: tuple[Icd10, ...] = ()
    icd9: tuple[Icd9, ...] = ()
    icpc: tuple[Icpc, ...] = ()
    icd10pcs: tuple[Code, ...] = ()
    cpt: tuple[Code, ...] = ()
    rxnorm: tuple[Code, ...] = ()
    atc: tuple[Code, ...] = ()
    # A name fits if it has one of `words`, and none of `unless` beside it. One in capitals is a
    # whole word, and any other may begin a word.
    words: tuple[Word, ...] = ()
    unless: tuple[Word, ...] = ()


class ChartSource(CodeList):
    """A measurement (with `units`), a coded answer (`answers`), a diagnosis, or what `reads` says.

    `chart = "name"` takes a shared source as it is. With `extends = "name"`, lists and tables
    add to the shared source's, and other keys replace them. Only what was written is stored, so a
    stored version is read with the shared sources of the corisk that serves it.

    >>> source = ChartSource.model_validate({"extends": "fasting_glucose", "above": 120})
    >>> source.units["mmol/L"], source.model_dump()
    (18.015, {'extends': 'fasting_glucose', 'above': 120})
    """

    extends: str | None = None
    reads: OtherKind | None = None

    # Observations that hold the measurement as a component, for which a search must also ask.
    panels: tuple[Loinc, ...] = ()
    within_days: Days = 730
    # Each accepted unit, with its size in the unit whose size is 1, and what to add after that.
    units: dict[str, PositiveFloat] = {}
    unit_offsets: dict[str, float] = {}
    # These make a flag of a measurement. They are in the unit whose size is 1.
    above: float | None = None
    at_least: float | None = None

    # The answers that stand for each label, and those that say nothing.
    answers: dict[str, tuple[Answer, ...]] = {}
    unknown: tuple[Answer, ...] = ()
    # Answers that deny the past too, and so cannot simply be newer than a Condition.
    denials: tuple[Answer, ...] = ()

    # Whether a diagnosis that has resolved still counts.
    ever: bool = False
    # For a state that ends by itself, the age past which an entry no longer counts.
    lasts_days: Days | None = None
    # Observations whose coded value may be the diagnosis.
    statuses: tuple[Loinc, ...] = ()
    # Code lists of procedures that prove the diagnosis.
    procedures: tuple[str, ...] = ()
    # Code lists of Conditions, and of Procedures `within_days`, that put a diagnosis in doubt.
    suggested_by: tuple[str, ...] = ()
    # Standard measurements whose newest result puts it in doubt, with limits in their own units.
    doubt_below: dict[Hint, float] = {}
    doubt_from: dict[Hint, float] = {}

    # Code lists that suggest a yes, and are not enough for one. They are of medicines for a
    # diagnosis or a medication, and otherwise of Conditions.
    doubtful: tuple[str, ...] = ()
    # Code lists of what the medicines treat, or of what a relative had.
    disease: tuple[str, ...] = ()
    # Whether, beside the disease, a medicine that fits no list puts a "no" in doubt.
    asks_about_unknown: bool = False
    before_age: dict[Literal["female", "male"], PositiveFloat] = {}

    _written: dict[str, Any] = PrivateAttr()

    @model_validator(mode="wrap")
    @classmethod
    def _with_shared_source(cls, given: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        written = {"extends": given} if isinstance(given, str) else given
        if not isinstance(written, dict):
            return validate(given)
        keys, sources = written, shared_sources()
        if name := written.get("extends") or _name_of_format_1_copy(written):
            if str(name) not in sources:
                raise ValueError(f"{name!r} is no shared source: choose from {', '.join(sources)}")
            keys = _merged(sources[name], written) | {"extends": name}
        source = validate(keys)
        source._written = written
        if written.keys() != {"extends"}:
            source._check_list_names()
        return source

    @model_serializer
    def _as_written(self) -> dict[str, Any]:
        return self._written

    def _check_list_names(self) -> None:
        answers = (*sum(self.answers.values(), ()), *self.unknown, *self.denials)
        named = (*self.lists, *self.procedures, *self.suggested_by, *self.doubtful, *self.disease)
        for name in (*named, *filter(str.islower, answers)):
            if name not in code_lists():
                raise ValueError(f"{name!r} is no code list: choose from {', '.join(code_lists())}")

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        has_codes = bool(self.lists) or any(getattr(self, system) for system in SYSTEMS)
        is_observed = self.kind in ("measurement", "answer")
        if self.kind != "race" and (
            not has_codes or (self.units and self.answers) or (self.loinc and not is_observed)
        ):
            raise ValueError(
                "give `loinc` with `units`, `loinc` with `answers`, or `snomed`/`icd10`"
            )
        if self.above is not None and self.at_least is not None:
            raise ValueError("give `above` or `at_least`, not both")
        if self.kind == "family_history" and len(self.before_age) < 2:
            raise ValueError("give `before_age` for female and for male relatives")
        return self

    @property
    def kind(self) -> Literal["measurement", "answer", "diagnosis"] | OtherKind:
        return self.reads or (
            "measurement" if self.units else "answer" if self.answers else "diagnosis"
        )

    @cached_property
    def codes_key(self) -> str:
        """The same for any two sources that have the same codes."""
        own = [getattr(self, key) for key in CodeList.model_fields]
        return repr((own, self.lists, self.extends))

    def scale_of(self, unit: str | None) -> tuple[float, float] | None:
        """What to multiply by, and then add, to reach the unit whose size is 1. None if unknown.

        >>> ChartSource.model_validate("hdl").scale_of("mmol/l")
        (38.67, 0.0)
        """
        return self._scales.get(_plain_unit(unit or ""))

    @cached_property
    def _scales(self) -> dict[str, tuple[float, float]]:
        return {
            _plain_unit(unit): (size, self.unit_offsets.get(unit, 0.0))
            for unit, size in self.units.items()
        }

    def check_fills(self, field_type: str, unit: str | None, labels: tuple[str, ...]) -> None:
        """Raise `ValueError` unless this source gives values that such a field can take."""
        has_cut_off = self.above is not None or self.at_least is not None
        if self.kind in ("answer", "type"):
            if not self.answers.keys() <= set(labels):
                raise ValueError("the keys of `chart.answers` must be among the field's labels")
        elif self.kind in ("diagnosis", "medication", "family_history") or has_cut_off:
            if field_type != "flag":
                raise ValueError("a diagnosis or a cut-off in `chart` fills only a flag")
        elif self.kind != "race" and field_type != "number":
            raise ValueError("a measurement in `chart` fills a number, or a flag with `above`")
        elif self.kind == "measurement" and not self.scale_of(unit):
            raise ValueError(
                f"the field's `unit` must be in `chart.units`: {', '.join(self.units)}"
            )


@cache
def code_lists() -> dict[str, CodeList]:
    files = sorted((SHARED / "codes").glob("*.toml"))
    return {name: CodeList(**keys) for file in files for name, keys in read_toml(file).items()}


def _plain_unit(unit: str) -> str:
    return unit.casefold().translate(_UNIT_FORMS)


def _name_of_format_1_copy(written: dict[str, Any]) -> str | None:
    # Only such a copy spells out both cut-offs.
    if not {"above", "at_least"} <= written.keys():
        return None
    return next((name for name, then in _format_1().items() if _holds(written, then)), None)


@cache
def _format_1() -> dict[str, Any]:
    return read_toml(SHARED / "format-1.toml")


def _holds(written: Any, codes: Any) -> bool:
    if isinstance(codes, dict):
        return isinstance(written, dict) and all(_holds(written.get(k), codes[k]) for k in codes)
    return isinstance(written, list | tuple) and all(code in written for code in codes)


def _merged(shared: Any, own: Any) -> Any:
    if isinstance(shared, dict) and isinstance(own, dict):
        return shared | {key: _merged(shared.get(key), value) for key, value in own.items()}
    if isinstance(shared, list) and isinstance(own, list | tuple):
        return shared + [each for each in own if each not in shared]
    return own

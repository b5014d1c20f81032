"""The Pydantic request model of a dataset, and so the one place where input rules are enforced."""

import math
from collections.abc import Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Annotated, Any, NamedTuple

from pydantic import (
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    GetPydanticSchema,
    TypeAdapter,
    ValidationError,
    WithJsonSchema,
    create_model,
)
from pydantic_core import PydanticCustomError, core_schema

from schemas import refusals
from schemas.definition import SUBJECT, Definition
from schemas.errors import Problem, RefusedError
from schemas.fields import ClinicalField, Value, normalise

MAX_PROBLEMS = 50
Subject = Annotated[
    str,
    Field(
        strict=True,
        max_length=refusals.MAX_SUBJECT_LENGTH,
        pattern=r"^[^\x00-\x1f]*$",
        description="Your own reference for the patient. It is stored and echoed, never an input.",
    ),
]


class Record(NamedTuple):
    """A valid record: the selected fields as the model sees them, NaN where not measured."""

    inputs: list[float]
    subject: str | None


class RecordSchema:
    """The rules that a record must meet for a model with the given features."""

    def __init__(self, definition: Definition, features: Sequence[str]) -> None:
        self.definition = definition
        self.features = list(features)
        self.needed = definition.needed(features)
        self.most_unmeasured = len(self.needed) // 3
        # Field names may be any text, so the model's attributes are numbered.
        self._attributes = {name: f"field_{i}" for i, name in enumerate(definition.accepted)}
        self._pick = itemgetter(*(self._attributes[name] for name in features), SUBJECT)
        declarations: dict[str, Any] = {
            attribute: (self._annotation(name), self._declaration(name))
            for name, attribute in self._attributes.items()
        }
        self.model: type[BaseModel] = create_model(
            f"{definition.name}-record",
            __config__=ConfigDict(extra="forbid", hide_input_in_errors=True),
            subject=(Subject | None, None),
            **declarations,
        )
        self._validate = self.model.__pydantic_validator__.validate_python

    def check(self, payload: object) -> Record:
        """Validate one parsed JSON record, or raise `RefusedError` with every broken rule."""
        try:
            values = self._validate(payload).__dict__
        except ValidationError as error:
            faults = error.errors(include_url=False)[:MAX_PROBLEMS]
            raise RefusedError([refusals.explain(self.definition, f) for f in faults]) from None
        *inputs, subject = self._pick(values)
        if None in inputs:
            absent = [name for name, x in zip(self.features, inputs, strict=True) if x is None]
            if problem := self.check_unmeasured(absent):
                raise RefusedError([problem])
            inputs = [math.nan if x is None else x for x in inputs]
        return Record(inputs, subject)

    def values_of(self, payload: object) -> dict[str, Value]:
        """A valid record's fields under their readable names, with labels in place of codes."""
        record = self._validate(payload)
        return {
            name: None if x is None else self.definition.accepted[name].value_of(x)
            for name, attribute in self._attributes.items()
            if attribute in record.model_fields_set
            for x in [getattr(record, attribute)]
        }

    def check_values(
        self, name: str, values: Sequence[object]
    ) -> tuple[list[float | None], dict[int, Problem]]:
        """Validate many values of one field, such as the distinct values of a table's column.

        Returns them as the model sees them, None where not measured or refused, and the problem
        at each refused position.
        """
        annotation = self._annotation(name)
        try:
            return TypeAdapter(list[annotation]).validate_python(list(values)), {}  # type: ignore[valid-type]
        except ValidationError as error:
            problems = {
                int(fault["loc"][0]): refusals.explain_value(self.definition, name, fault)
                for fault in error.errors(include_url=False)
            }
        kept = [None if i in problems else value for i, value in enumerate(values)]
        return TypeAdapter(list[annotation | None]).validate_python(kept), problems  # type: ignore[valid-type]

    def check_unmeasured(self, names: Sequence[str]) -> Problem | None:
        """The problem, if any, with leaving these needed fields unmeasured."""
        allowed = self.most_unmeasured
        return refusals.too_many_unmeasured(names, allowed) if len(names) > allowed else None

    def may_be_null(self, name: str) -> bool:
        essential = self.definition.accepted[name].role or name in self.definition.population.ranges
        return not (essential and name in self.needed)

    def _annotation(self, name: str) -> Any:
        field = self.definition.accepted[name]
        if field.type == "number":
            annotation = _number(field, *self.definition.bounds(name))
        else:
            annotation = _choice(field, excluding=name in self.definition.population.exclusions)
        return annotation | None if self.may_be_null(name) else annotation

    def _declaration(self, name: str) -> Any:
        field = self.definition.accepted[name]
        others = [column for column in field.columns if column != name]
        notes = [
            f"In {field.unit}." if field.unit else "",
            f"One of {refusals.choices(field)}." if field.type == "category" else "",
            f"Also accepted as {', '.join(others)}." if others else "",
        ]
        return Field(
            ... if name in self.needed else None,
            validation_alias=AliasChoices(name, *others),
            title=field.label,
            description=" ".join(filter(None, notes)) or None,
        )


def _number(field: ClinicalField, low: float, high: float) -> Any:
    step = 1 if field.whole else None
    return Annotated[
        float, Field(strict=True, allow_inf_nan=False, ge=low, le=high, multiple_of=step)
    ]


def _choice(field: ClinicalField, *, excluding: bool) -> Any:
    positions = field.positions
    allowed = {"no": field.codes["no"]} if excluding else field.codes

    # Few spellings are in use, so each is worked out once. True == 1, so the type counts.
    @lru_cache(maxsize=1024, typed=True)
    def encode(value: object) -> float:
        position = positions.get(normalise(value))
        if position is None:
            raise PydanticCustomError("category", "not a known category")
        if position and excluding:
            raise PydanticCustomError("excluded", "outside the population")
        return position

    is_code = core_schema.custom_error_schema(
        core_schema.is_instance_schema((str, int, float)),
        "category",
        custom_error_message="no code",
    )
    schema = core_schema.no_info_after_validator_function(encode, is_code)
    typed = {
        (type(code), code): code for label, codes in allowed.items() for code in (label, *codes)
    }
    listed = WithJsonSchema({"enum": list(typed.values())})
    return Annotated[float, GetPydanticSchema(lambda *_: schema), listed]

"""The base of every document that corisk stores."""

from pydantic import BaseModel, ConfigDict, ValidationError


class Document(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        validate_by_name=True,
        serialize_by_alias=True,
    )


def first_fault(error: ValidationError) -> str:
    """Where a document first breaks its schema, and how, without quoting it."""
    fault = error.errors(include_input=False, include_url=False)[0]
    place = ".".join(map(str, fault["loc"]))
    reason = fault["msg"].removeprefix("Value error, ")
    return f"{place}: {reason}" if place else reason

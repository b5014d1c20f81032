"""A version's validations. Each is a tag of its own that names the run with its report.

So the version's files and hash stay as they are, and two validations at once cannot collide.
"""

from contextlib import suppress

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from schemas.evidence import Evidence
from schemas.verdict import Code
from scoring.storage.entries import RegisteredModel
from scoring.storage.registry import Registry

_TAG = "validation."


class KeptValidation(BaseModel):
    id: str = Field(pattern=r"^[0-9a-f]{32}$", description="Its run in MLflow.")
    validated_at: AwareDatetime
    table: str | None = Field(description="The file's name. Null for a DataFrame.")
    patients: int
    events: int
    verdict: Code | None


def keep_validation(
    registry: Registry, name: str, version: int | None, run_id: str, evidence: Evidence
) -> list[str]:
    """Call it once the run holds the report. Returns a note if there is no version to keep it."""
    from scoring.mlflow_store import mlflow_errors

    if version is None:
        return [
            f"This validation was not kept with a version, since {name} is not registered: "
            "register it, and validate again."
        ]
    assert evidence.validated
    kept = KeptValidation(
        id=run_id,
        validated_at=evidence.validated.validated_at,
        table=evidence.validated.table,
        patients=evidence.patients or evidence.rows,
        events=evidence.events,
        verdict=evidence.verdict.code if evidence.verdict else None,
    )
    with mlflow_errors():
        registry.client.set_model_version_tag(
            name, str(version), _TAG + run_id, kept.model_dump_json()
        )
    return []


def validations_of(model: RegisteredModel, version: int) -> list[KeptValidation]:
    """The latest first."""
    found = []
    for key, value in model.versions.get(version, {}).items():
        if key.startswith(_TAG):
            with suppress(ValidationError):  # anyone can write a tag in MLflow's UI
                found.append(KeptValidation.model_validate_json(value))
    return sorted(found, key=lambda each: (each.validated_at, each.id), reverse=True)

"""What passes between a search and MLflow: settings and aggregates, and no patient's row."""

import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any, Literal, NamedTuple

from schemas.evidence import Standing
from scoring.storage.files import StoredModel

_LIBRARIES = ("corisk", "scikit-learn", "lightgbm", "numpy", "onnx", "onnxruntime", "mlflow")


def library_versions() -> dict[str, str]:
    """The versions of Python and of the libraries that shape a model."""
    return {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}


class CandidateRun(NamedTuple):
    """One candidate's own nested figures. One that failed has an `error` and no `metrics`."""

    name: str
    params: Mapping[str, str]
    comparison_only: bool
    role: Literal["winner", "contender", "comparison only", "failed"]
    metrics: dict[str, float]
    error: str | None = None
    # From its first fit: a search's best loss after each evaluation, and a tuner's trials.
    convergence: Sequence[float] = ()
    trials: Sequence[dict[str, Any]] = ()

    @property
    def standing(self) -> Standing:
        """As the card holds it."""
        inputs = self.metrics.get("inputs")
        return Standing(
            candidate=self.name,
            log_loss=self.metrics.get("log_loss"),
            auroc=self.metrics.get("auroc"),
            inputs=None if inputs is None else round(inputs),
            winner=self.role == "winner",
            error=self.error,
        )


class SearchRun(NamedTuple):
    # Those that every candidate's run has too, among them `dataset` and `preset`.
    params: Mapping[str, object]
    # The Unix time at which the work began.
    started: float
    candidates: Sequence[CandidateRun]
    winner: StoredModel | None


class Recorded(NamedTuple):
    """The search's run. It has no `version`, `alias` or `report` if there was no winner."""

    run_id: str
    version: int | None = None
    alias: str | None = None
    report: bytes = b""

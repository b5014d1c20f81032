"""A candidate names one way to select, prepare and model; `build_pipeline` assembles it."""

import json
from collections.abc import Collection
from functools import partial
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, model_validator

from pipelines.columns import Constraints, Estimator, Levels, Matrix
from pipelines.models import model_named
from pipelines.models.additive import AdditiveClassifier
from pipelines.models.base import bounded
from pipelines.models.encoded import OnScaled
from pipelines.models.entry import Hyperparameters
from pipelines.models.pipeline import Pipeline as Pipeline
from pipelines.preparation import CAPPERS, IMPUTERS
from pipelines.preparation.imputation import ChainedImputer
from pipelines.preparation.sampling import SAMPLERS, Oversampler
from pipelines.preparation.scaling import SCALERS
from pipelines.selectors import SELECTORS
from pipelines.tuning import TUNERS
from pipelines.tuning.base import Tuner
from schemas.arrays import Floats
from schemas.errors import UserError
from schemas.text.messages import Option


class Candidate(BaseModel):
    """`fitness` names the model that a search scores subsets with; `trials` bounds a tuner.

    >>> Candidate(selector="chi2", model="random-forest", sampler="smote").name
    'chi2 / smote / random-forest'
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    selector: str = "bootstrap-lasso"
    model: str = "additive"
    imputer: str = "median"
    scaler: str = "standard"
    capping: str = "range"
    sampler: str = "none"
    tuner: str = "none"
    trials: int = 20
    selector_params: dict[str, Any] = {}
    model_params: dict[str, Any] = {}
    fitness: str | None = None

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        choices: dict[str, Collection[str]] = {
            "selector": SELECTORS,
            "imputer": IMPUTERS,
            "scaler": SCALERS,
            "capping": CAPPERS,
            "sampler": SAMPLERS,
            "tuner": ("none", *TUNERS),
        }
        for part, names in choices.items():
            if (name := getattr(self, part)) not in names:
                raise UserError(
                    f"There is no {part} called {name!r}; choose from {', '.join(names)}."
                )
        model_named(self.model)
        if self.fitness is not None:
            model_named(self.fitness)
            searches = [name for name, kind in SELECTORS.items() if _takes_fitness(kind)]
            if self.selector not in searches:
                raise UserError(
                    f"The selector {self.selector} takes no fitness model; "
                    f"leave it out, or choose from {', '.join(searches)}."
                )
        if self.trials < 1:
            raise UserError(Option("trials"), " takes a whole number, 1 or more.")
        return self

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def name(self) -> str:
        """The selector, the model, and whichever other parts are not the default."""
        selector = f"{self.selector} by {self.fitness}" if self.fitness else self.selector
        changed = [
            wording.format(getattr(self, part))
            for part, wording in _WORDING.items()
            if getattr(self, part) != Candidate.model_fields[part].default
        ]
        model = self.model if self.tuner == "none" else f"{self.model} tuned by {self.tuner}"
        return " / ".join([selector, *changed, model])

    def params(self) -> dict[str, str]:
        """The same keys for every candidate, so that runs can be compared side by side."""
        return {
            part: json.dumps(value, sort_keys=True, default=str)
            if isinstance(value, dict)
            else str(value or "none")
            for part, value in self
        }

    @property
    def keeps_patient_rows(self) -> bool:
        return model_named(self.model).keeps_patient_rows

    @property
    def obeys_directions(self) -> bool:
        """Chained imputation lets a field act through those that are imputed from it."""
        return bool(model_named(self.model).monotone) and self.imputer != "chained"

    @property
    def comparison_only(self) -> bool:
        return SELECTORS[self.selector].comparison_only or model_named(self.model).comparison_only


_WORDING = {"capping": "{} capping", "imputer": "{}", "scaler": "scaler {}", "sampler": "{}"}


def _takes_fitness(selector: Estimator) -> bool:
    return "fitness" in selector().get_params()


def build_pipeline(
    candidate: Candidate,
    levels: Levels,
    max_features: int | None,
    seed: int,
    constraints: Constraints | None = None,
) -> Pipeline:
    """An unfitted pipeline from "select" to "model". `pipeline[1:]` fits on selected fields."""
    search = dict(candidate.selector_params)
    if candidate.fitness:
        judge = Candidate(selector="none", model=candidate.fitness, scaler=candidate.scaler)
        search["fitness"] = _modelling(judge, levels, seed, constraints, {})
    selector = SELECTORS[candidate.selector](
        max_features=max_features, levels=levels, random_state=seed, constraints=constraints
    )
    try:
        selector.set_params(**search)
        modelling = _modelling(candidate, levels, seed, constraints, {})
    except ValueError as error:
        raise UserError(f"A setting of {candidate.name} needs correcting: {error}") from error

    steps = modelling.steps
    if candidate.tuner != "none":
        space = model_named(candidate.model).space
        free = {name: space[name] for name in space if name not in candidate.model_params}
        build = partial(_modelling, candidate, levels, seed, constraints)
        steps = [("model", TUNERS[candidate.tuner](build, free, candidate.trials, seed))]
    capper = CAPPERS[candidate.capping](levels, constraints)
    return Pipeline([("select", selector), ("cap", capper), *steps])


def _modelling(
    candidate: Candidate,
    levels: Levels,
    seed: int,
    constraints: Constraints | None,
    tuned: Hyperparameters,
) -> Pipeline:
    model = model_named(candidate.model)
    steps: list[tuple[str, Estimator]] = []
    # The additive model gives a missing value its average effect, which a median would undo.
    if model.encoding != "none" or candidate.imputer != "median":
        steps.append(("impute", IMPUTERS[candidate.imputer](levels)))
    if candidate.sampler != "none":
        steps.append(("sample", Oversampler(candidate.sampler, levels, seed)))
    settings = {**candidate.model_params, **tuned}
    return Pipeline(
        [*steps, ("model", model.build(settings, levels, candidate.scaler, seed, constraints))]
    )


def fitted_steps(pipeline: Pipeline) -> dict[str, Estimator]:
    """A fitted pipeline's steps by name, with a tuner replaced by the steps it chose."""
    steps = dict(pipeline.steps)
    return steps | dict(steps["model"].best_.steps) if isinstance(steps["model"], Tuner) else steps


def is_additive(pipeline: Pipeline) -> bool:
    """Whether the fitted log-odds are a sum of one term for each selected field."""
    steps = fitted_steps(pipeline)
    if isinstance(steps.get("impute"), ChainedImputer):  # it makes one field depend on the others
        return False
    model = steps["model"]
    if isinstance(model, OnScaled):
        return hasattr(model.estimator_, "coef_")
    return isinstance(model, AdditiveClassifier)


def has_standard_error(pipeline: Pipeline) -> bool:
    """Whether the fitted pipeline's graph gives each patient a standard error of their own."""
    return is_additive(pipeline) and isinstance(fitted_steps(pipeline)["model"], AdditiveClassifier)


def log_odds(pipeline: Pipeline, X: Matrix) -> Floats:
    """A fitted pipeline's log-odds, before calibration."""
    raw = np.asarray(pipeline.decision_function(X), dtype=np.float64)
    return raw if is_additive(pipeline) else bounded(raw)


def clip_ranges(pipeline: Pipeline) -> dict[str, tuple[float, float]]:
    """The range that each selected number is clipped to."""
    capper = pipeline["cap"]
    bounds = zip(capper.fields_, capper.levels_, capper.low_, capper.high_, strict=True)
    return {field: (float(low), float(high)) for field, count, low, high in bounds if not count}


def trials_of(pipeline: Pipeline) -> list[dict[str, Any]]:
    """The tuner's table, where a setting that a trial leaves out had the model's own value."""
    return list(pipeline["model"].trials_) if isinstance(pipeline["model"], Tuner) else []

"""One holdout, in a paper's order of steps or in corisk's.

Each function takes several models that share one preparation, so that a search runs once for all.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from pipelines.candidate import Candidate, build_pipeline
from pipelines.columns import Constraints, Estimator, Levels, levels_of
from pipelines.graphs.equations import apply_version, load_equation
from pipelines.preparation import CAPPERS, IMPUTERS
from pipelines.preparation.sampling import oversample
from pipelines.preparation.scaling import Scaler
from pipelines.preparation.weights import fit_weighted, numbered_groups
from pipelines.recipes.recipe import Step
from schemas.arrays import Floats, Ints, Mask
from schemas.definition import Definition
from scoring.statistics.metrics import point_metrics
from scoring.statistics.resampling import assign_folds

SHARES = 20  # A test share is a whole number of twentieths.
MODEL_PARTS = {"model", "model_params", "tuner", "trials"}

Figures: TypeAlias = dict[str, float]


class Part(NamedTuple):
    """Rows of a table, with their outcomes and patients."""

    X: pd.DataFrame
    y: Ints
    groups: Ints

    def take(self, rows: Mask) -> "Part":
        return Part(self.X[rows], self.y[rows], self.groups[rows])


class Holdout(NamedTuple):
    """One seeded split, and the preparation that the models tested on it share."""

    # A candidate, of which everything but the model is used.
    preparation: Candidate
    max_features: int | None
    test_share: float
    seed: int

    def split(self, table: Part) -> tuple[Part, Part]:
        """The training part and the test part, with each patient in only one."""
        groups = numbered_groups(table.groups, len(table.y))
        folds = assign_folds(table.y, groups, SHARES, self.seed)
        test = folds < round(self.test_share * SHARES)
        return table.take(~test), table.take(test)

    def selector(self, levels: Levels) -> Estimator:
        return build_pipeline(self.preparation, levels, self.max_features, self.seed)["select"]


def leak_free(
    holdout: Holdout, table: Part, levels: Levels, candidates: Sequence[Candidate]
) -> list[Figures]:
    """On patients that no step has seen, by the pipeline that `train` uses."""
    train, test = _transformed(holdout.selector(levels), holdout.split(table))
    pipelines = (build_pipeline(each, levels, None, holdout.seed)[1:] for each in candidates)
    return [_tested(pipeline, train, test) for pipeline in pipelines]


def as_published(
    holdout: Holdout, table: Part, steps: Sequence[Step], candidates: Sequence[Candidate]
) -> list[Figures]:
    """On test rows that every step before the split has seen.

    As in the papers, a category is just its code, and the split does not know whose row is whose.
    """
    train, test = prepare(holdout, table, steps)
    models = (
        Candidate(selector="none", scaler="none", **each.model_dump(include=MODEL_PARTS))
        for each in candidates
    )
    return [_tested(build_pipeline(each, None, None, holdout.seed), train, test) for each in models]


def by_default(holdout: Holdout, table: Part, definition: Definition) -> list[Figures]:
    """corisk's default candidate, as the definition sets it up, on the leak-free split."""
    limit, constraints = definition.max_features, Constraints.of(definition)
    pipeline = build_pipeline(Candidate(), definition.levels, limit, holdout.seed, constraints)
    return [_tested(pipeline, *holdout.split(table))]


def by_scores(
    holdout: Holdout, table: Part, definition: Definition, names: Sequence[str]
) -> list[Figures]:
    """Clinical scores, on those of the leak-free test patients who have their inputs."""
    _, (X, y, _) = holdout.split(table)
    risks = (apply_version(load_equation(name), definition, X).probability for name in names)
    return [_figures(y[~np.isnan(risk)], risk[~np.isnan(risk)]) for risk in risks]


def prepare(holdout: Holdout, table: Part, steps: Sequence[Step]) -> list[Part]:
    """The table after `steps`: one part, or once it is split the training part and the test."""
    method = holdout.preparation
    parts = [table._replace(groups=np.arange(len(table.y)))]
    for step in steps:
        match step:
            case "split":
                parts = list(holdout.split(parts[0]))
            case "sample":
                parts[0] = _oversampled(parts[0], method.sampler, holdout.seed)
            case "scale":
                parts = _scaled(method.scaler, parts)
            case "impute":
                parts = _transformed(IMPUTERS[method.imputer](), parts)
            case "cap":
                parts = _transformed(CAPPERS[method.capping](), parts)
            case "select":
                parts = _transformed(holdout.selector(None), parts)
    return parts


def _transformed(transformer: Estimator, parts: Sequence[Part]) -> list[Part]:
    fit_weighted(transformer, parts[0].X, parts[0].y, None, parts[0].groups)
    return [Part(transformer.transform(X), y, groups) for X, y, groups in parts]


def _scaled(method: str, parts: Sequence[Part]) -> list[Part]:
    scaler = Scaler(method, parts[0].X.to_numpy(), levels_of(parts[0].X, None))
    return [
        Part(pd.DataFrame(scaler(X.to_numpy()), X.index, X.columns), y, groups)
        for X, y, groups in parts
    ]


def _oversampled(part: Part, method: str, seed: int) -> Part:
    if method == "none":
        return part
    # pandas reads whole numbers as integers, and imbalanced-learn then rounds new values down. So
    # a new row has a flag only if both parents do, which the published chi-squared scores show.
    whole = part.X.columns[(part.X % 1 == 0).all()]
    typed = part.X.astype(dict.fromkeys(whole, np.int64))
    X, y = oversample(method, typed, part.y, seed)
    return Part(X.astype(np.float64).reset_index(drop=True), y, np.arange(len(y)))


def _tested(pipeline: Estimator, train: Part, test: Part) -> Figures:
    pipeline.fit(train.X, train.y, groups=train.groups)
    return _figures(test.y, pipeline.predict_proba(test.X)[:, 1])


def _figures(y: Ints, risk: Floats) -> Figures:
    if not len(y):
        return {}
    return point_metrics(y, risk, risk > 0.5) | {"mean_risk": float(risk.mean())}

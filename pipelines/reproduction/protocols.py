"""One holdout of one method, in a paper's order of steps or in corisk's."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from imblearn.over_sampling import ADASYN, SMOTE, RandomOverSampler

from pipelines.candidate import Candidate, build_pipeline
from pipelines.columns import Estimator, Levels, groups_of, levels_of
from pipelines.preparation import CAPPERS, IMPUTERS
from pipelines.preparation.scaling import Scaler
from pipelines.recipes.recipe import Step
from schemas.arrays import Floats, Ints
from scoring.resampling import assign_folds

SHARES = 20  # A test share is a whole number of twentieths.
LIBRARY_SAMPLERS = {"smote": SMOTE, "adasyn": ADASYN, "random": RandomOverSampler}


class Part(NamedTuple):
    X: pd.DataFrame
    y: Ints


class Holdout(NamedTuple):
    candidate: Candidate
    max_features: int | None
    test_share: float
    seed: int

    def split(self, table: Part) -> tuple[Part, Part]:
        folds = assign_folds(table.y, groups_of(table.X), SHARES, self.seed)
        test = folds < round(self.test_share * SHARES)
        return Part(table.X[~test], table.y[~test]), Part(table.X[test], table.y[test])


def leak_free(holdout: Holdout, table: Part, levels: Levels) -> tuple[Ints, Floats]:
    """Outcomes and risks of patients that no step has seen, by the pipeline that `train` uses."""
    train, test = holdout.split(table)
    pipeline = build_pipeline(holdout.candidate, levels, holdout.max_features, holdout.seed)
    return test.y, pipeline.fit(*train).predict_proba(test.X)[:, 1]


def as_published(holdout: Holdout, table: Part, steps: tuple[Step, ...]) -> tuple[Ints, Floats]:
    """Outcomes and risks of the test rows, which every step before the split has seen.

    As in the papers, a category is just its code, and the split does not know whose row is whose.
    """
    train, test = prepare(holdout, table, steps)
    model_only = Candidate(
        selector="none",
        scaler="none",
        **holdout.candidate.model_dump(include={"model", "model_params", "tuner", "trials"}),
    )
    pipeline = build_pipeline(model_only, None, None, holdout.seed)
    return test.y, pipeline.fit(*train).predict_proba(test.X)[:, 1]


def prepare(holdout: Holdout, table: Part, steps: tuple[Step, ...]) -> list[Part]:
    """The table after `steps`: one part, or once it is split the training part and the test."""
    parts = [Part(table.X.reset_index(drop=True), table.y)]
    for step in steps:
        if step == "split":
            parts = list(holdout.split(parts[0]))
        elif step == "sample":
            parts[0] = _oversampled(parts[0], holdout)
        elif step == "scale":
            X = parts[0].X
            scaler = Scaler(holdout.candidate.scaler).fit(X.to_numpy(), levels_of(X, None))
            parts = [Part(pd.DataFrame(scaler(X.to_numpy()), X.index, X.columns), y) for X, y in parts]
        else:
            fitted = _transformer(step, holdout).fit(*parts[0])
            parts = [Part(fitted.transform(X), y) for X, y in parts]
    return parts


def _transformer(step: Step, holdout: Holdout) -> Estimator:
    candidate = holdout.candidate
    if step == "impute":
        return IMPUTERS[candidate.imputer]()
    if step == "cap":
        return CAPPERS[candidate.capping]()
    return build_pipeline(candidate, None, holdout.max_features, holdout.seed)["select"]


def _oversampled(part: Part, holdout: Holdout) -> Part:
    if holdout.candidate.sampler == "none":
        return part
    # pandas reads whole numbers as integers, and imbalanced-learn then rounds new values down. So
    # a new row has a flag only if both parents do, which the published chi-squared scores show.
    whole = part.X.columns[(part.X % 1 == 0).all()]
    sampler = LIBRARY_SAMPLERS[holdout.candidate.sampler](random_state=holdout.seed)
    X, y = sampler.fit_resample(part.X.astype(dict.fromkeys(whole, np.int64)), part.y)
    return Part(X.astype(np.float64).reset_index(drop=True), y)

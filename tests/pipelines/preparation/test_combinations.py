from itertools import product

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from pipelines.candidate import log_odds
from pipelines.preparation import CAPPERS, IMPUTERS
from pipelines.preparation.sampling import SAMPLERS
from pipelines.preparation.scaling import SCALERS
from tests.support.fitting import checked_graph, patients, unfitted

X, y = patients()
NEW, NEW_OUTCOMES = patients(seed=1)

# One model for each encoding; only the scaled one reads the scaler.
MODELS = [("additive", "standard"), ("lightgbm", "standard"), *product(["logistic"], SCALERS)]


@pytest.mark.parametrize(("model", "scaler"), MODELS)
@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.parametrize("imputer", IMPUTERS)
@pytest.mark.parametrize("capping", CAPPERS)
def test_every_combination_learns_and_is_stored(capping, imputer, sampler, model, scaler):
    parts = {"capping": capping, "imputer": imputer, "sampler": sampler, "scaler": scaler}
    pipeline = unfitted(model, **parts).fit(X, y)
    assert roc_auc_score(NEW_OUTCOMES, log_odds(pipeline, NEW)) > 0.8
    checked_graph(pipeline, X)


@pytest.mark.parametrize("model", ["additive", "logistic", "tree"])
@pytest.mark.parametrize("fields", [["age"], ["vessels"], ["sex", "chest_pain", "vessels"]])
def test_steps_cope_with_a_selection_of_one_kind(fields, model):
    pipeline = unfitted(model, capping="iqr", imputer="chained", sampler="smote").fit(X[fields], y)
    checked_graph(pipeline, X)


def test_the_callers_table_is_left_as_it_was():
    table = X.copy()
    unfitted("tree+knn", capping="iqr", imputer="chained", sampler="smote").fit(table, y).predict(
        table
    )
    np.testing.assert_array_equal(table, X)

import numpy as np
import pandas as pd
import pytest

from pipelines.candidate import log_odds
from pipelines.preparation.sampling import Oversampler
from tests.support.fitting import LEVELS, fitted, patients

X, y = patients()

every_method = pytest.mark.parametrize("method", ["smote", "adasyn", "random"])


@every_method
def test_levels_the_outcomes_and_keeps_the_real_rows(method):
    table, sources = Oversampler(method, LEVELS).resample(X, y)
    assert y.mean() < 0.4
    assert y[sources].mean() == pytest.approx(0.5, abs=0.03)
    pd.testing.assert_frame_equal(table[: len(X)], X, check_index_type=False)


@every_method
def test_new_row_has_the_categories_gaps_and_group_of_a_patient_with_its_outcome(method):
    added, sources = (part[len(X) :] for part in Oversampler(method, LEVELS).resample(X, y))
    donors = X.iloc[sources].set_axis(added.index)
    assert y[sources].all()
    pd.testing.assert_frame_equal(added[list(LEVELS)], donors[list(LEVELS)])
    pd.testing.assert_frame_equal(added.isna(), donors.isna())
    assert added.age.between(X.age[y == 1].min() - 1e-9, X.age[y == 1].max() + 1e-9).all()
    assert np.allclose(added.age, donors.age) == (method == "random")


def test_adasyn_favours_patients_near_the_other_outcome():
    table = pd.DataFrame({"x": np.r_[np.linspace(0, 1, 100), np.linspace(0.8, 3, 30)]})
    outcomes = np.repeat([0, 1], [100, 30])
    smote, adasyn = (
        Oversampler(method).resample(table, outcomes)[0].x[130:] for method in ("smote", "adasyn")
    )
    assert adasyn.mean() < 1.2 < 1.6 < smote.mean()


@every_method
@pytest.mark.parametrize("events", [1, 2, 19, 20])
def test_copes_with_outcomes_that_are_very_rare_level_or_far_apart(method, events):
    outcomes = (np.arange(40) < events).astype(int)
    table = pd.DataFrame({"x": np.arange(40) + 1000.0 * outcomes})
    assert outcomes[Oversampler(method).resample(table, outcomes)[1]].mean() == pytest.approx(
        0.5, abs=0.05
    )


@every_method
def test_changes_the_fit_but_adds_no_row_to_a_prediction(method):
    sampled = log_odds(fitted("logistic", sampler=method), X)
    assert sampled.shape == y.shape
    assert sampled.mean() > log_odds(fitted("logistic"), X).mean() + 0.3

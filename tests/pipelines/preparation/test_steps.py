import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipelines.columns import levels_of
from pipelines.preparation import IMPUTERS
from pipelines.preparation.binning import MAX_BINS, Binner, round_edges
from pipelines.preparation.capping import IqrCapper, RangeCapper
from pipelines.preparation.imputation import ChainedImputer, MedianImputer
from pipelines.preparation.scaling import Scaler
from tests.support.fitting import LEVELS, patients

X, y = patients()
NUMBERS = ["age", "cholesterol", "st_depression"]


def test_range_capping_clips_only_what_is_beyond_the_training_range():
    capper = RangeCapper().fit(pd.DataFrame({"x": [107.0, 300, 696]}))
    clipped = capper.transform(pd.DataFrame({"x": [5, 107, np.nan, 9000]}, index=[7, 7, 8, 9]))
    pd.testing.assert_series_equal(
        clipped.x, pd.Series([100, 107, np.nan, 700], [7, 7, 8, 9], name="x")
    )


def test_iqr_capping_uses_tukeys_fences_but_erases_no_rare_value():
    rare = [0.0] * 8 + [1.0]
    table = pd.DataFrame({"x": [-90.0, 10, 20, 25, 30, 35, 40, 50, 900], "flag": rare, "n": rare})
    clipped = IqrCapper({"flag": 2}).fit_transform(table)
    assert (clipped.x.min(), clipped.x.max()) == (-10, 70)
    assert clipped.flag.tolist() == clipped.n.tolist() == rare


@pytest.mark.parametrize("name", IMPUTERS)
def test_imputer_fills_numbers_and_leaves_categories_and_known_values(name):
    gaps = X.mask(np.random.default_rng(0).random(X.shape) < 0.3)
    filled = IMPUTERS[name](LEVELS).fit(X).transform(gaps)
    assert filled[NUMBERS].notna().all(axis=None)
    pd.testing.assert_frame_equal(filled[list(LEVELS)], gaps[list(LEVELS)])
    pd.testing.assert_frame_equal(filled.mask(gaps.isna()), gaps)


def test_chain_predicts_even_a_field_that_was_complete_in_training():
    new = patients(seed=1, missing=0)[0]

    def error(imputer):
        return (imputer(LEVELS).fit(X).transform(new.assign(age=np.nan)).age - new.age).abs().mean()

    assert error(ChainedImputer) < 0.7 * error(MedianImputer)


def test_scalers_scale_numbers_and_give_a_missing_category_its_shares():
    values, levels = X.to_numpy(), levels_of(X, LEVELS)
    standard, min_max, none = (Scaler(m, values, levels) for m in ("standard", "min-max", "none"))
    ages = standard(values)[:, 0]
    assert (ages.mean(), ages.std()) == pytest.approx((0, 1))
    assert 0 <= min_max(values).min() < min_max(values)[:, 0].max() <= 1
    np.testing.assert_array_equal(none(values)[:, 0], X.age)
    blank = standard(np.full((1, 6), np.nan))[0]
    np.testing.assert_allclose(blank[2:6], X.chest_pain.value_counts(normalize=True).sort_index())


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.integers(-(10**7), 10**7), min_size=1, max_size=50), st.integers(0, 8))
def test_each_edge_lies_strictly_between_two_neighbouring_values(integers, places):
    values = np.unique(integers) / 10**places
    edges = round_edges(values)
    assert np.all(values[:-1] < edges)
    assert np.all(edges < values[1:])


def test_many_values_share_bins_of_similar_size():
    values = np.random.default_rng(0).lognormal(size=(20_000, 1))
    sizes = np.bincount(Binner(values, np.zeros(1, int))(values)[:, 0].astype(int))
    assert 250 < len(sizes) <= MAX_BINS
    assert sizes.max() < 2 * len(values) / MAX_BINS

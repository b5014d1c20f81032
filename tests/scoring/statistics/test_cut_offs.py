import numpy as np
import pytest
from sklearn.metrics import class_likelihood_ratios, precision_score
from statsmodels.stats.contingency_tables import Table2x2
from statsmodels.stats.proportion import proportion_confint

from schemas.figures import CutOff
from scoring.statistics.cut_offs import measure_cut_off

UNMEASURED = CutOff(band=None, risk=0.2)


def measured(cells, weight=None, times=1):
    """`cells` are true positives, false negatives, false positives and true negatives."""
    y, positive = np.repeat([1, 1, 0, 0], cells), np.repeat([True, False, True, False], cells)
    rows = np.repeat(np.arange(len(y)), times)
    weight = np.ones(len(rows)) if weight is None else weight
    return measure_cut_off(UNMEASURED, y[rows], positive[rows], rows, weight), y, positive


def test_intervals_agree_with_statsmodels():
    found, *_ = measured([80, 20, 60, 240])
    for ours, theirs in [
        (found.positive_predictive_value, proportion_confint(80, 140, method="wilson")),
        (found.negative_predictive_value, proportion_confint(240, 260, method="wilson")),
        (found.positive_likelihood_ratio, Table2x2([[80, 20], [60, 240]]).riskratio_confint()),
        (found.negative_likelihood_ratio, Table2x2([[20, 80], [240, 60]]).riskratio_confint()),
    ]:
        assert (ours.low, ours.high) == pytest.approx(theirs)


def test_weighted_figures_agree_with_scikit_learn():
    weight = np.random.default_rng(0).choice([0, 1, 2.5], 400)
    found, y, positive = measured([80, 20, 60, 240], weight)
    ratios = found.positive_likelihood_ratio.value, found.negative_likelihood_ratio.value
    assert ratios == pytest.approx(class_likelihood_ratios(y, positive, sample_weight=weight))
    assert found.negative_predictive_value.value == pytest.approx(
        precision_score(y, positive, pos_label=0, sample_weight=weight)
    )


def test_repeating_patients_narrows_no_interval():
    assert measured([80, 20, 60, 240], times=3)[0] == measured([80, 20, 60, 240])[0]


def test_an_empty_cell_still_leaves_doubt():
    none_missed, *_ = measured([30, 0, 40, 20])
    assert none_missed.negative_predictive_value.low < 0.9
    assert none_missed.negative_likelihood_ratio.value == 0
    assert none_missed.negative_likelihood_ratio.high > 0.3
    assert measured([30, 10, 0, 60])[0].positive_likelihood_ratio is None


def test_a_side_with_a_few_patients_gives_no_figures():
    assert measured([3, 40, 1, 100])[0] == UNMEASURED

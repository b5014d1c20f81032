import numpy as np
import pandas as pd
import pytest
from dcurves import dca
from sklearn.calibration import calibration_curve
from sklearn.metrics import roc_auc_score
from statsmodels.stats.proportion import proportion_confint

from schemas.figures import SMALLEST_CELL
from scoring.statistics import curves


@pytest.fixture(scope="module")
def predictions():
    rng = np.random.default_rng(0)
    p = rng.beta(2, 5, 1000)
    return (rng.random(1000) < p).astype(np.intp), p


@pytest.mark.parametrize("digits", [2, 9], ids=["risks on the thresholds", "distinct risks"])
def test_net_benefit_agrees_with_dcurves(predictions, digits):
    y, p = predictions[0], predictions[1].round(digits)
    ours = curves.decision_curve(y, p)
    theirs = dca(pd.DataFrame({"y": y, "p": p}), "y", ["p"], thresholds=list(ours.x))
    assert len(ours.x) > 50
    assert ours.y == pytest.approx(theirs.query("model == 'p'").net_benefit.tolist(), abs=1e-5)


def test_decision_curve_ends_before_it_would_describe_a_few_patients(predictions):
    y, p = predictions
    last = curves.decision_curve(y, p).x[-1]
    assert (p >= last).sum() >= SMALLEST_CELL > (p >= last + 0.01).sum()


def test_area_under_the_drawn_curve_is_the_auroc(predictions):
    curve = curves.roc_curve(*predictions)
    assert np.trapezoid(curve.y, curve.x) == pytest.approx(roc_auc_score(*predictions), abs=0.003)


def test_risk_groups_agree_with_scikit_learn(predictions):
    observed, predicted = calibration_curve(*predictions, n_bins=10, strategy="quantile")
    groups = curves.risk_groups(*predictions)
    assert [group.observed.value for group in groups] == pytest.approx(observed)
    assert [group.predicted for group in groups] == pytest.approx(predicted)


@pytest.mark.parametrize(("events", "rows"), [(0, 20), (3, 20), (20, 20), (400, 1000)])
def test_wilson_interval_agrees_with_statsmodels(events, rows):
    ours = curves.wilson_interval(events, rows)
    assert (ours.low, ours.high) == pytest.approx(proportion_confint(events, rows, method="wilson"))


@pytest.mark.parametrize("seed", range(30))
def test_no_bin_holds_only_a_few_patients(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.integers(20, 200))
    p = rng.beta(0.5, 2, rows).round(int(rng.integers(1, 4)))
    shares = np.array(curves.risk_histogram(p).shares)
    assert shares.sum() == pytest.approx(1, abs=1e-3)
    assert (shares * rows).round().min() >= SMALLEST_CELL
    sizes = [group.rows for group in curves.risk_groups(rng.integers(2, size=rows), p)]
    assert sum(sizes) == rows
    assert min(sizes) >= SMALLEST_CELL


def test_a_weight_counts_as_that_many_rows(predictions):
    y, p = predictions
    times = np.random.default_rng(2).integers(4, size=len(y)).astype(float)
    rows = np.repeat(np.arange(len(y)), times.astype(int))
    assert curves.roc_curve(y, p, times) == curves.roc_curve(y[rows], p[rows])
    assert curves.decision_curve(y, p, times).y[:50] == pytest.approx(
        curves.decision_curve(y[rows], p[rows]).y[:50], abs=2e-5
    )
    assert curves.risk_histogram(p, times).shares[:10] == curves.risk_histogram(p[rows]).shares[:10]
    lowest = p[rows] <= np.quantile(p, 0.1)
    assert curves.risk_groups(y, p, times)[0].observed.value == pytest.approx(
        y[rows][lowest].mean()
    )

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit
from sklearn import metrics as sk

from schemas.figures import METRIC_LABELS
from scoring.statistics.calibration import LEAST_SLOPE, calibrate, fit_calibration
from scoring.statistics.metrics import auroc, measure, point_metrics, resample_metrics


def predictions(rows, seed=0, level=-1.0, spread=1.5, slope=1.0):
    rng = np.random.default_rng(seed)
    log_odds = rng.normal(level, spread, rows)
    return (rng.random(rows) < expit(slope * log_odds)).astype(np.intp), expit(log_odds)


def by_other_libraries(y, p, predicted):
    binomial = sm.families.Binomial()
    return {
        "auroc": sk.roc_auc_score(y, p),
        "average_precision": sk.average_precision_score(y, p),
        "brier": sk.brier_score_loss(y, p),
        "log_loss": sk.log_loss(y, p),
        "calibration_slope": sm.GLM(y, sm.add_constant(logit(p)), binomial).fit().params[1],
        "calibration_intercept": sm.GLM(y, np.ones(len(y)), binomial, logit(p)).fit().params[0],
        "accuracy": sk.accuracy_score(y, predicted),
        "sensitivity": sk.recall_score(y, predicted),
        "specificity": sk.recall_score(y, predicted, pos_label=0),
        "precision": sk.precision_score(y, predicted),
        "f1": sk.f1_score(y, predicted),
    }


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize(
    ("rows", "level", "spread", "slope"),
    [
        (40, 0, 1.5, 1),
        (3000, -1, 1.5, 1),
        (3000, -5, 1, 1),
        (500, 3, 2, 0.2),
        (500, -6, 1.5, 0.1),
        (500, 0, 0.2, 8),
        (500, 0, 2, -1),
    ],
)
def test_every_figure_agrees_with_scikit_learn_and_statsmodels(rows, level, spread, slope, tied):
    y, p = predictions(rows, 1, level, spread, slope)
    if tied:
        p = expit(logit(p).round(1))
    predicted = p >= np.median(p)
    ours = point_metrics(y, p, predicted)
    assert list(ours) == list(METRIC_LABELS)
    assert ours == pytest.approx(by_other_libraries(y, p, predicted), abs=1e-5)
    assert auroc(y, p) == pytest.approx(sk.roc_auc_score(y, p))


def test_calibration_line_is_the_logistic_fit():
    y, p = predictions(800, slope=0.6)
    intercept, slope = sm.Logit(y, sm.add_constant(logit(p))).fit(disp=0).params
    assert fit_calibration(y, logit(p)) == pytest.approx((slope, intercept), abs=1e-6)


def test_parted_outcomes_give_a_finite_line_and_no_slope_figure():
    y, p = np.repeat([0, 1], 20), np.linspace(0.1, 0.9, 40)
    assert 1 < fit_calibration(y, logit(p))[0] < 10
    assert "calibration_slope" not in point_metrics(y, p, p > 0.5)


def test_risks_of_exactly_0_and_1_are_counted():
    y, p = predictions(200)
    p[:2], y[:2] = (0.0, 1.0), (1, 0)
    with_them, without = point_metrics(y, p, p > 0.5), point_metrics(y[2:], p[2:], p[2:] > 0.5)
    assert list(with_them) == list(METRIC_LABELS)
    assert with_them["calibration_slope"] < without["calibration_slope"] - 0.1


def test_undefined_figures_are_left_out():
    y, p = np.zeros(30, dtype=np.intp), np.linspace(0.1, 0.4, 30)
    figures = measure(y, p, p > 0.5, np.arange(30), 0).metrics
    assert set(figures) == {"brier", "log_loss", "accuracy", "specificity"}


@pytest.mark.parametrize("rows", [300, 20_000], ids=["row by row", "in blocks and bins"])
def test_intervals_match_a_plain_bootstrap(rows):
    y, p = predictions(rows)
    rng = np.random.default_rng(1)
    plain = [
        point_metrics(y[drawn], p[drawn].round(4), p[drawn] > 0.3)
        for drawn in (rng.integers(rows, size=rows) for _ in range(400))
    ]
    for name, ours in measure(y, p, p > 0.3, np.arange(rows), 0).metrics.items():
        low, high = np.quantile([figures[name] for figures in plain], [0.025, 0.975])
        assert (ours.low, ours.high) == pytest.approx((low, high), abs=0.15 * (high - low)), name


def test_repeating_a_patient_does_not_narrow_the_interval():
    y, p = predictions(200)
    once = measure(y, p, p > 0.3, np.arange(200), 0).metrics
    rows = np.repeat(np.arange(200), 5)
    repeated = measure(y[rows], p[rows], p[rows] > 0.3, rows, 0).metrics
    for name, figure in once.items():
        assert repeated[name].model_dump() == pytest.approx(figure.model_dump(), abs=1e-4)


def test_differences_are_paired():
    y, p = predictions(400)
    noisier = expit(logit(p) + np.random.default_rng(1).normal(0, 0.2, 400))
    first, second = (resample_metrics(y, q, q > 0.3, np.arange(400), 0) for q in (p, noisier))
    difference, alone = first["auroc"].minus(second["auroc"]).estimate(), first["auroc"].estimate()
    assert difference.value == pytest.approx(sk.roc_auc_score(y, p) - sk.roc_auc_score(y, noisier))
    assert 0 < difference.high - difference.low < (alone.high - alone.low) / 3


def test_a_weight_counts_as_that_many_rows():
    y, p = predictions(300, slope=0.7)
    times = np.random.default_rng(2).integers(4, size=300)
    rows = np.repeat(np.arange(300), times)
    assert point_metrics(y, p, p > 0.3, times) == pytest.approx(
        by_other_libraries(y[rows], p[rows], p[rows] > 0.3), abs=1e-5
    )
    assert fit_calibration(y, logit(p), times) == pytest.approx(
        fit_calibration(y[rows], logit(p[rows]))
    )


def test_weighted_intervals_match_a_plain_bootstrap():
    y, p = predictions(400)
    rng = np.random.default_rng(1)
    weight = rng.choice([0, 0.5, 3], 400)
    plain = [
        point_metrics(y[drawn], p[drawn], p[drawn] > 0.3, weight[drawn])
        for drawn in rng.integers(400, size=(400, 400))
    ]
    for name, ours in measure(y, p, p > 0.3, np.arange(400), 0, weight).metrics.items():
        low, high = np.quantile([figures[name] for figures in plain], [0.025, 0.975])
        assert (ours.low, ours.high) == pytest.approx((low, high), abs=0.15 * (high - low)), name


def test_a_model_that_ranks_backwards_is_not_turned_round():
    y, p = predictions(500, slope=-1)
    assert calibrate(y, logit(p)).slope == LEAST_SLOPE

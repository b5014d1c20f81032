import numpy as np
import pytest
from lifelines import AalenJohansenFitter, KaplanMeierFitter

from scoring.statistics.outcome import BinaryOutcome, TimeToEventOutcome
from tests.support.follow_up import HORIZON, followed


def outcome_of(table):
    return TimeToEventOutcome(table.years.to_numpy(), table.status.to_numpy(), HORIZON)


def test_a_yes_or_no_outcome_weighs_everyone_alike():
    y, weight = BinaryOutcome(np.array([0, 1, 1])).take(np.array([0, 2])).labels()
    assert (y.tolist(), weight.tolist()) == ([0, 1], [1, 1])


def test_incidence_and_its_error_agree_with_lifelines():
    table = followed(300)[0].drop_duplicates("years")
    outcome, peer = outcome_of(table), AalenJohansenFitter().fit(table.years, table.status, 1)
    assert outcome.incidence([1, 5, 10]) == pytest.approx(peer.predict([1, 5, 10]).to_numpy())
    assert outcome.incidence_error(10) == pytest.approx(np.sqrt(peer.variance_.asof(10)))


def test_weights_are_the_inverse_of_lifelines_probability_of_staying():
    table = followed(300)[0].drop_duplicates("years")
    outcome, staying = outcome_of(table), KaplanMeierFitter().fit(table.years, table.status == 0)
    expected = outcome.known / staying.predict(np.minimum(outcome.years, 9.99) - 1e-9).to_numpy()
    assert outcome.labels().weight == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(5))
def test_with_tied_and_zero_times_the_weighted_share_is_still_the_incidence(seed):
    table = followed(400, "age", seed)[0]
    outcome = outcome_of(table.assign(years=table.years.round()))
    y, weight = outcome.labels()
    assert weight.sum() == pytest.approx(len(table))
    assert np.average(y, weights=weight) == pytest.approx(outcome.incidence([HORIZON])[0])


def test_the_horizon_itself_counts_as_within_it_and_as_reached():
    years, status = np.array([10, 10, 3650 / 365.25, 9.9, 10.1]), np.array([1, 0, 0, 0, 1])
    outcome = TimeToEventOutcome(years, status, 10)
    assert outcome.y.tolist() == [1, 0, 0, 0, 0]
    assert outcome.known.tolist() == [True, True, True, False, True]
    assert outcome.at_risk([10]).tolist() == [4]


def test_an_empty_cohort_has_no_incidence_and_no_weights():
    outcome = TimeToEventOutcome(np.array([]), np.array([], dtype=int), 10)
    assert (outcome.incidence([5])[0], outcome.incidence_error(5)) == (0, 0)
    assert not outcome.labels().weight.size

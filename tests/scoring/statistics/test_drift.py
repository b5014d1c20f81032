import numpy as np
import pytest

from schemas.fields import ClinicalField
from schemas.figures import SMALLEST_CELL
from scoring.statistics.drift import measure_shift, profile_input

NUMBER = ClinicalField(type="number", label="Pressure")
FLAG = ClinicalField(type="flag", label="Smoker")


def test_index_of_a_flag_is_the_textbook_one():
    profile = profile_input(np.repeat([0.0, 1.0, np.nan], [80_000, 20_000, 25_000]), FLAG, None)
    shift = measure_shift(profile, 125_000, np.repeat([0.0, 1.0], 50_000))
    assert profile.missing_share == pytest.approx(0.2)
    assert shift.psi == pytest.approx(0.3 * np.log(0.8 / 0.5) + 0.3 * np.log(0.5 / 0.2), abs=1e-4)


def test_chance_alone_is_called_unlikely_about_as_often_as_stated():
    rng = np.random.default_rng(0)
    p_values = np.array(
        [
            measure_shift(
                profile_input(rng.normal(130, 20, 300), NUMBER, None), 300, rng.normal(130, 20, 100)
            ).p_value
            for _ in range(400)
        ]
    )
    assert 0.02 < (p_values < 0.05).mean() < 0.09


@pytest.mark.parametrize(
    "values",
    [np.repeat([0.0, 20.0], [950, 50]), np.repeat([0.0, 20.0], [50, 950])],
    ids=["rare high", "rare low"],
)
def test_a_value_that_most_patients_share_still_shows_drift(values):
    profile = profile_input(values, NUMBER, None)
    assert measure_shift(profile, 1000, np.repeat([0.0, 20.0], 500)).psi > 1


def test_profile_gives_away_no_patients_value():
    values = np.random.default_rng(0).lognormal(5, 1, 60)
    profile = profile_input(values, NUMBER, None)
    assert len(profile.edges) >= 5
    assert not np.isin(profile.edges, values).any()
    assert min(profile.shares) * 60 >= SMALLEST_CELL - 1e-3


def test_nothing_measured_gives_no_shift():
    nothing, some = np.full(10, np.nan), np.arange(100.0)
    assert measure_shift(profile_input(some, NUMBER, None), 100, nothing) is None
    assert measure_shift(profile_input(nothing, NUMBER, None), 10, some) is None

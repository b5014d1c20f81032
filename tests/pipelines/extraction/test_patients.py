import json
from datetime import date

import pytest

from pipelines.extraction.patients import PatientRows
from pipelines.extraction.source import SPAN

PERIODS = [
    ("2016-01-01", "2017-12-31"),
    ("2010-01-01", "2015-12-31"),
    ("2011-01-01", "2011-06-30"),
    ("2018-01-02", "2020-12-31"),
]


@pytest.mark.parametrize(
    ("day", "until"),
    [
        (date(2009, 12, 31), None),
        (date(2010, 1, 1), date(2017, 12, 31)),
        (date(2018, 1, 1), None),
        (date(2019, 1, 1), date(2020, 12, 31)),
    ],
)
def test_observation_runs_through_periods_that_touch_and_ends_at_a_gap(day, until):
    periods = ({"resourceType": SPAN, "start": a, "end": b} for a, b in PERIODS)
    assert PatientRows(json.dumps(each).encode() for each in periods).observed_until(day) == until

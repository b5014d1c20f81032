"""Follow-up, sites, dates and scores, and the count of every row that is left out."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from pipelines.tables import TableSource, load_cohort
from pipelines.tables.dates import read_dates
from schemas.definition import Definition
from schemas.errors import QuestionsError, UserError
from schemas.records import RecordSchema
from scoring.storage.settings import Settings
from tests.support.exports import ROWS, among, followed
from tests.support.tables import checked_rows

OUTCOME = {"label": "An event", "columns": ["status"], "positive": [1], "horizon_years": 5}
TIMED = OUTCOME | {"negative": [0], "competing": [2], "time": "days", "time_unit": "days"}
TABLE = followed()
DAYS = pd.to_datetime(["2019-12-31", "2020-02-01", "2021-07-13"])


def defined(outcome=TIMED, **keys):
    fields = {name: {"type": "number", "label": name} for name in ("age", "pressure")}
    return Definition(name="own", title="Own", outcome=outcome, fields=fields, **keys)


def loaded(table, outcome=TIMED, **keys):
    return load_cohort(defined(outcome, **keys), Settings(), TableSource(table))


def days_in(*columns, order=None):
    return read_dates([pa.array(list(map(str, column))) for column in columns], "x", order)


@pytest.mark.parametrize(
    "texts",
    [
        *(
            DAYS.strftime(form)
            for form in [
                "%Y-%m-%d",
                "%Y-%m-%dT23:30:00+02:00",
                "%d/%m/%Y",
                "%m/%d/%y 9:30 PM",
                "%d.%m.%Y",
                "%d%b%Y",
                "%d%b%Y:00:00:00",
                "%d-%b-%y",
                "%B %d, %Y",
                "%Y%m%d",
                "%Y/%m/%d",
            ]
        ),
        (DAYS - pd.Timestamp("1960-01-01")).days,
        (DAYS - pd.Timestamp("1899-12-30")).days + 0.75,
        (DAYS - pd.Timestamp("1970-01-01")).days * 86_400,
        (DAYS - pd.Timestamp("1582-10-14")).days * 86_400,
        ["2019-12-31", 43862, "13/07/2021"],
    ],
    ids=lambda texts: str(texts[0]),
)
def test_dates_in_any_form_are_the_same_days(texts):
    [days] = days_in([*texts, "", "unknown", "2020-02-31"])
    np.testing.assert_array_equal(days, np.array([*DAYS.date, *["NaT"] * 3], "datetime64[D]"))


def test_the_order_of_day_and_month_is_never_guessed():
    with pytest.raises(QuestionsError, match="date_order"):
        days_in(["01/02/2024"])
    assert str(days_in(["01/02/2024"], order="mdy")[0][0]) == "2024-01-02"
    assert str(days_in(["01/02/2024"], ["25/02/2024"])[0][0]) == "2024-02-01"


@pytest.mark.parametrize(
    ("unit", "times"),
    [
        ("months", TABLE["days"] / 30.4375),
        ("years", TABLE["days"] / 365.25),
        ("days", pd.to_timedelta(TABLE["days"], "D")),
    ],
)
def test_any_unit_of_time_gives_years(unit, times):
    outcome = loaded(TABLE.assign(days=times), TIMED | {"time_unit": unit}).outcome
    np.testing.assert_allclose(outcome.years, TABLE["days"] / 365.25)


def test_every_row_that_is_left_out_is_counted_once():
    table = TABLE.astype(object).assign(site=np.resize(["North", " north", "South"], ROWS))
    table.loc[0:1, "status"], table.loc[1:2, "days"], table.loc[3, "days"] = None, None, -4
    table.loc[4:6, "age"], table.loc[6:10, "site"] = 5, "NA"
    cohort = loaded(table, site="site", population={"ranges": {"age": [18, 120]}})
    assert cohort.left_out == {
        "with no known outcome": 2,
        "with no usable follow-up time": 2,
        "outside the population": 3,
        "with no site": 4,
    }
    assert (list(cohort.position), set(cohort.site)) == ([*range(11, ROWS)], {"North", "South"})


@pytest.mark.parametrize(
    ("table", "outcome", "message"),
    [
        (TABLE, TIMED | {"horizon_years": 11}, r"Too few patients reach .* at most \d"),
        (TABLE.assign(days=TABLE["days"] / 30), TIMED, "Check the unit of time"),
        (TABLE, TIMED | {"time_unit": "years"}, "'days' fails in"),
        (TABLE.assign(days=TABLE["days"].where(TABLE["status"] > 0)), TIMED, "last contact"),
        (TABLE, OUTCOME | {"negative": [2], "unknown": [0]}, r"overstate the risk.*`time=`"),
    ],
    ids=range(5),
)
def test_follow_up_that_cannot_give_the_risk_is_refused(table, outcome, message):
    with pytest.raises(UserError, match=message):
        loaded(table, outcome)
    with pytest.raises(UserError, match=message):
        checked_rows(RecordSchema(defined(outcome), ["age"]), TableSource(table))


def test_a_very_long_time_is_kept_and_named_unless_it_is_a_code():
    cohort = loaded(TABLE.assign(days=among(TABLE["days"], 50_000, 99_999, every=30)))
    assert cohort.left_out == {"with no usable follow-up time": 5}
    assert "over 120 years in 5 rows" in cohort.notes[0]


def test_a_few_unknown_outcomes_need_no_time():
    table = TABLE.assign(status=among(TABLE["status"], "", every=50))
    assert len(loaded(table, OUTCOME | {"negative": [0, 2]})) == ROWS - 6


def test_a_study_that_ends_at_the_horizon_reaches_it():
    ended = TABLE["days"] > 5 * 365
    table = TABLE.assign(
        days=TABLE["days"].mask(ended, 5 * 365), status=TABLE["status"].mask(ended, 0)
    )
    assert loaded(table).outcome.reached.sum() == ended.sum()


def test_a_score_is_read_as_given_and_must_fit_its_scale():
    table = TABLE.assign(risk=np.resize(["12%", "7.5", ""], ROWS))
    cohort = loaded(table, scores=[{"column": "risk", "scale": "percent"}])
    np.testing.assert_array_equal(cohort.scores["risk"][:3], [12, 7.5, np.nan])
    with pytest.raises(UserError, match="from 0 to 1"):
        loaded(table, scores=[{"column": "risk", "scale": "probability"}])


@pytest.mark.parametrize("key", ["group", "site", "date"])
def test_training_needs_the_columns_that_validation_can_do_without(key):
    with pytest.raises(UserError, match=f"remove it from `{key}`"):
        loaded(TABLE, **{key: "other"})
    schema = RecordSchema(defined(**{key: "other"}), ["age"])
    assert len(checked_rows(schema, TableSource(TABLE)).patients) == ROWS

"""Each rule, on columns that it must take and on columns that only resemble them."""

import numpy as np
import pandas as pd
import pytest

from pipelines.drafting.profile import Profile
from pipelines.drafting.rules import judge
from pipelines.tables import TableSource, WholeTable
from tests.support.exports import ROWS, among


def drawn(method, *arguments):
    return getattr(np.random.default_rng(0), method)(*arguments, size=ROWS)


def cycled(*values):
    return np.resize(np.array(values, dtype=object), ROWS)


def decisions(name, values, **keys):
    table = WholeTable.read(TableSource(pd.DataFrame({name: values})), [])
    return judge(Profile(table, 0, table.cells, events=EVENTS, **keys))


EVENTS = np.arange(ROWS) % 7 < 2
LAB = drawn("lognormal", 1, 0.4).round(2)
PRESSURE = drawn("normal", 135, 18).round()
DAYS = drawn("integers", 0, 1500)
DATES = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(DAYS, "D"))
DATE_FORMS = [
    "%Y-%m-%d",
    "%d/%m/%Y",
    "%d.%m.%y",
    "%b-%y",
    "%B %Y",
    "%d%b%Y",
    "%d %B %Y",
    "%b %d, %Y",
    "%m/%Y",
    "%m/%y",
    "%Y-%m",
    "%Y%m%d",
    "%Y-W%W",
    "%Y年%m月%d日",
    "%A, %B %d, %Y",
    "%Y-%m-%dT%H:%M:%SZ",
    "%d-%b",
]

COLUMNS = [
    ("empty", "ldl", cycled("", "NA", "#NULL!", ".a", "not done")),
    ("redcap_status", "labs_complete", cycled(0, 2, 2)),
    ("redcap_status", "redcap_event_name", cycled("baseline_arm_1", "month_6_arm_1")),
    ("numbers", "revascularisation_complete", cycled(0, 1)),
    *[("checkbox", "aspirin", cycled(tick, "", "")) for tick in ("x", "Yes", 1, "✓", "Aspirin")],
    ("checkbox", "aspirin", cycled("Y", "NA")),
    ("checkbox", "aspirin", cycled("x", "-", "Yes", "-")),
    ("grades", "protein", cycled("-", "+1", "+2", "+3")),
    ("grades", "protein", cycled("-", "-", 30, 100, 300)),
    ("grades", "oedema", cycled("-", "mild", "severe")),
    ("constant", "aspirin", cycled("No", "")),
    ("constant", "dose", cycled(75, "")),
    ("constant", "ward", cycled("north")),
    ("grades", "protein", cycled("-", "1+", "2+", "3+")),
    ("grades", "protein", cycled("neg", "trace", "+", "++")),
    ("grades", "protein", cycled("-", "-", 1, 2, 3)),
    ("grades", "vessels", cycled(0, 1, 2, "3+")),
    ("grades", "culture", cycled("-", "positive")),
    ("numbers", "education", among(cycled(1, 2, 3, 4), "-")),
    ("pair", "BP", [f"{x:.0f}/{0.6 * x:.0f}" for x in PRESSURE]),
    ("pair", "RR", [f"{x:.0f} / {0.6 * x:.0f} mmHg" for x in PRESSURE]),
    *[("date", "seen", DATES.dt.strftime(form)) for form in DATE_FORMS],
    ("date", "quarter", DATES.dt.to_period("Q")),
    ("date", "arrival", cycled("1:40", "13:05", "9:30")),
    ("date", "admdte", 22_000 + DAYS),
    ("date", "dob", 4 * DAYS - 5000),
    ("numbers", "DT", PRESSURE + 70),
    *[("site", name, cycled("A", "B", "C")) for name in ("Hospital", "study site", "centre_id")],
    ("site", "where", cycled("North Hospital", "South Clinic")),
    ("site", "hospital_id", cycled(*range(101, 126))),
    ("labels", "infarct site", cycled("anterior", "inferior")),
    ("site", "site", cycled("radial", "femoral")),
    ("numbers", "HF duration", DAYS),
    ("date", "visit date", DATES.dt.strftime("%d%m%Y")),
    ("numbers", "platelets", drawn("normal", 110_000, 9000).round()),
    ("time_to_event", "v9", np.where(EVENTS, DAYS // 2, DAYS)),
    ("date", "entry", 3000 + 4 * DAYS),
    ("day_number", "v4", 11_000 + 8 * DAYS + DAYS % 7),
    ("labels", "hospital", cycled("yes", "no")),
    *[
        ("follow_up", name, DAYS)
        for name in [
            "time",
            "futime",
            "Follow-up (days)",
            "fu_months",
            "survival_time",
            "OS months",
            "time_to_event",
            "lenfol",
            "days to death",
            "person_years",
            "TIMECHD",
            "length of follow-up",
            "t_event",
        ]
    ],
    ("follow_up", "censored", cycled(0, 1)),
    ("follow_up", "state", cycled("dead", "censored")),
    *[
        ("numbers", name, PRESSURE)
        for name in [
            "Length",
            "ST",
            "QRS duration",
            "exercise time",
            "pack years",
            "years of school",
            "time to balloon",
            "age_years",
            "diabetes duration (years)",
            "sbp_followup",
            "PT",
            "MPI",
            "NO",
            "LVID",
            "LV ID",
            "uric acid",
        ]
    ],
    ("identifier", "n", np.arange(ROWS)),
    ("identifier", "x", [f"P-{i:05}" for i in np.arange(ROWS) // 3]),
    ("identifier", "x", [f"{i:06}" for i in DAYS]),
    ("identifier", "x", drawn("integers", 10**8, 10**9)),
    ("identifier", "x", drawn("integers", 10**5, 10**6)[np.arange(ROWS) // 2]),
    ("numbers", "platelets", drawn("integers", 150_000, 450_000)[np.arange(ROWS) // 2]),
    ("identifier", "Patient ID", np.arange(ROWS) // 30),
    ("identifier", "pt", np.tile(np.arange(1, 101), 3)),
    ("identifier", "RANDID", drawn("integers", 2000, 10**6)),
    ("numbers", "PT", LAB + 10),
    ("numbers", "PT", drawn("integers", 10, 45)),
    ("numbers", "viral load", drawn("lognormal", 14, 2).round()),
    ("day_number", "v1", 22_000 + DAYS),
    ("day_number", "v2", 44_000.25 + DAYS),
    ("day_number", "v3", 1_600_000_000.5 + 86_400 * DAYS),
    ("day_number", "cycle", cycled(1999, 2001, 2003)),
    ("numbers", "age", 18_000 + DAYS),
    ("numbers", "white cells", drawn("normal", 14_000, 4000).round()),
    ("numbers", "ANA", cycled("1:40", "1:80", "1:160", "<1:40", "1:640")),
    ("numbers", "RPR", cycled("1/2", "1/4", "1/16")),
    ("numbers", "EF", [f"{x}%" for x in cycled(35, 45, 55, 60)]),
    ("numbers", "EF", among(cycled(35, 45, 55, 60), "pending", "poor window", every=10)),
    ("numbers", "troponin", among(LAB, "<0.01", ">50", every=2)),
    ("free_text", "note", [f"seen on ward {i} and sent home" for i in range(ROWS)]),
    ("labels", "stage", cycled(1, "2a", "2b", 3)),
    ("labels", "band", cycled("40-49", "50-59", "60+")),
    ("labels", "stenosis", cycled("<50%", "50-70%", ">70%")),
    ("labels", "stenosis", cycled("<50%", ">50%")),
    ("labels", "smoker", cycled(0, 1, "yes", "No")),
]


@pytest.mark.parametrize(
    ("rule", "name", "values"), COLUMNS, ids=[f"{rule}-{name}" for rule, name, _ in COLUMNS]
)
def test_the_rule_that_takes_a_column(rule, name, values):
    for decision in decisions(name, values):
        assert decision.rule == rule
        assert decision.field or decision.left_out or decision.questions


@pytest.mark.parametrize(
    ("name", "values"),
    [("time", DAYS), ("site", cycled("A", "B")), ("v1", 22_000 + DAYS), ("n", np.arange(ROWS))],
)
def test_no_guess_overrules_the_user(name, values):
    [decision] = decisions(name, values, is_input=True)
    assert (bool(decision.field), decision.left_out, decision.questions) == (True, "", [])


def test_grades_come_in_rising_order_however_rare():
    [decision] = decisions("protein", [*cycled("2+", "trace", "-", "1+", "")[1:], "4+"])
    assert decision.field.labels == ("-", "trace", "1+", "2+", "4+")


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (among(PRESSURE, 999), [999]),
        (among(cycled(1, 2), 7, 9), [7, 9]),
        (among(cycled(*range(31)), 77, 88, 99), [77, 88, 99]),
        (among(PRESSURE, 7777, 9999), [7777, 9999]),
        (among(100 * DAYS, -9, -8, -1), [-9, -8, -1]),
        (among(PRESSURE, -1), [-1]),
        (among(LAB, 99.9), [99.9]),
        (among(cycled(1, 2, 3), "Refused", "Don't know"), ["don't know", "refused"]),
        (cycled(*range(90, 100)), []),
        (cycled(*range(1, 10)), []),
        (cycled(3, 6, 7), []),
        (cycled(-2, -1, 0, 1, 2), []),
        (drawn("normal", 0, 3).round(), []),
    ],
    ids=range(13),
)
def test_codes_for_no_answer_are_told_from_values(values, codes):
    [decision] = decisions("answer", values)
    assert list(decision.field.missing) == codes
    assert all(str(code) in " ".join(decision.remarks) for code in codes)


def test_codes_that_may_be_values_are_kept_and_named():
    [decision] = decisions("health", among(cycled(1, 2, 3, 4, 5), 7, 9, every=21))
    assert (decision.field.missing, "refusal: 7, 9" in decision.remarks[0]) == ((), True)


@pytest.mark.parametrize(
    ("values", "apart"),
    [
        (among(PRESSURE, 0), True),
        (among(PRESSURE, 0, every=2), True),
        (among(drawn("integers", 1, 40), 0, every=3), False),
        (among(LAB - LAB.min(), 0, every=3), False),
    ],
    ids=range(4),
)
def test_far_zeros_are_named_and_set_apart(values, apart):
    [decision] = decisions("x", values)
    field = decision.field
    assert (field.zero_apart, field.missing, field.range) == (apart, (), None)
    assert ("Zeros" in " ".join(decision.remarks)) == apart


@pytest.mark.parametrize(
    "values",
    [
        *(among(LAB, word) for word in ("ND", "n.d.", "not detected", "neg", "<LOD", "high")),
        among(cycled("1:40", "1:80"), "negative"),
        among(cycled(*range(30, 70)), "50-55"),
        among([f"{x:.0f} kg" for x in PRESSURE / 2], "160 lb", "175 lb", every=3),
        among(LAB / 10, "55%", "60%"),
    ],
    ids=range(10),
)
def test_a_text_that_may_hold_a_value_is_asked_about(values):
    [decision] = decisions("x", values)
    assert ["read_as" in question for question in decision.questions] == [True]

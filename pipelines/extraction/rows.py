"""Turns one shard's patients into rows of the table. This is the workers' task."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import pyarrow as pa

from pipelines.extraction.patients import PatientRows
from pipelines.extraction.plan import Plan
from pipelines.extraction.source import CAUSE_OF_DEATH, UNREAD_OBSERVATION, Account
from schemas.definition import SUBJECT
from schemas.errors import RefusedError
from schemas.fields import DOUBT, Value
from scoring.charts.chart import Chart
from scoring.charts.follow_up import Removal, end_follow_up, removal_of
from scoring.charts.record import chart_of, charted_fields, read_record, unread_codes
from scoring.charts.terminology import Terminology
from scoring.charts.topics import OBSERVATION
from scoring.statistics.outcome import DAYS_IN_A_YEAR

FOLLOW_UP = ("status", "status_date", "years")
NO_PATIENT = "referred to, but not among the patients"
NOT_YET_KNOWN = "nothing recorded by then"
NOT_OBSERVED = "not under observation then"
INVALID = "chart not valid, so outcome unknown"


@dataclass
class Tally:
    """Counts of patients, but for `repeats`, which counts resources."""

    removed: Counter[str] = field(default_factory=Counter)
    # By what was wrong with the chart.
    invalid: Counter[str] = field(default_factory=Counter)
    # By kind, system and code.
    unread: Counter[tuple[str, str, str]] = field(default_factory=Counter)
    # By the year of the last contact.
    last_seen: Counter[int] = field(default_factory=Counter)
    repeats: int = 0

    def add(self, other: "Tally") -> None:
        self.removed += other.removed
        self.invalid += other.invalid
        self.unread += other.unread
        self.last_seen += other.last_seen
        self.repeats += other.repeats


@dataclass(frozen=True)
class RowReader:
    plan: Plan
    terminology: Terminology
    account: Account

    def read(self, shard: pa.RecordBatch) -> tuple[pa.Table, Tally]:
        """The rows as text, with null for an empty cell."""
        patients, tally, rows = defaultdict(list), Tally(), []
        for patient, json in zip(*(column.to_pylist() for column in shard.columns), strict=True):
            patients[patient].append(json)
        for patient, its in patients.items():
            found = self._read_patient(PatientRows(its), tally)
            if isinstance(found, str):
                tally.removed[str(found)] += 1
            else:
                rows.append(found | {SUBJECT: f"Patient/{patient}"})
        names = [SUBJECT, *charted_fields(), *(FOLLOW_UP if self.plan.event else ()), "notes"]
        return pa.Table.from_pylist(rows, pa.schema((name, pa.string()) for name in names)), tally

    def _read_patient(self, patient: PatientRows, tally: Tally) -> dict[str, str] | str:
        """The cells, or the rule that removes the patient."""
        tally.repeats += patient.repeats
        if not patient.has_patient:
            return NO_PATIENT
        try:
            chart = chart_of(patient.resources, self.terminology, self.plan.day, self.account.gaps)
            return self._read_chart(chart, patient, tally)
        except RefusedError as error:
            # A resource's place among the patient's would mean nothing to the reader.
            reason = re.sub(r"In resource number \d+, ", "", str(error))
            tally.invalid[reason] += 1
            doubts = dict.fromkeys(charted_fields(), DOUBT)
            return INVALID if self.plan.event else doubts | {"notes": f"Not read: {reason}"}

    def _read_chart(self, chart: Chart, patient: PatientRows, tally: Tally) -> dict[str, str] | str:
        has_periods, day, spans = self.account.has_observation_periods, self.plan.day, patient.spans
        last = max((end for _, end in spans), default=None)
        if last:
            tally.last_seen[last.year] += 1
        if removal := removal_of(chart):
            return removal
        if self.plan.is_past and not (spans and spans[0][0] <= day):
            return NOT_OBSERVED if has_periods else NOT_YET_KNOWN
        cells = {}
        if self.plan.event:
            until = self.plan.until
            if has_periods:
                if (observed := patient.observed_until(day)) is None:
                    return NOT_OBSERVED
                until = min(until, observed)
            # A recorded death is the last contact, and ends follow-up by itself.
            elif self.plan.ends_at_last_contact and last and not chart.death:
                until = min(until, last)
            end = end_follow_up(chart, self.plan.event, until, patient.concepts(CAUSE_OF_DEATH))
            if isinstance(end, Removal):
                return end
            years = (end.day - day).days / DAYS_IN_A_YEAR
            cells = dict(zip(FOLLOW_UP, (end.status, str(end.day), f"{years:.4f}"), strict=True))
        cells |= _cells_of(chart)
        codes = {code for each in patient.concepts(UNREAD_OBSERVATION) for code in each.codes}
        tally.unread.update(unread_codes(chart) | {(OBSERVATION, *code) for code in codes})
        return cells


def _cells_of(chart: Chart) -> dict[str, str]:
    values, doubts, notes = read_record(chart)
    doubted = defaultdict(list)
    for name, reason in doubts.items():
        doubted[reason].append(name)
    notes = [*(f"{', '.join(names)}: {reason}" for reason, names in doubted.items()), *notes]
    cells = {name: _as_text(value) for name, value in values.items() if value is not None}
    return cells | dict.fromkeys(doubts, DOUBT) | ({"notes": " ".join(notes)} if notes else {})


def _as_text(value: Value) -> str:
    """Twelve digits hide the rounding of a change of unit, and keep all that was measured."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:.12g}" if isinstance(value, float) else str(value)

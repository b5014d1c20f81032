"""From the audit log to a `Monitoring` result."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from sqlalchemy import Connection, Engine

from schemas.arrays import Floats
from schemas.errors import UserError
from scoring.statistics.curves import risk_groups
from scoring.storage.compatibility import changes_of_meaning
from service.monitoring.absence import Gaps, with_absences
from service.monitoring.compared_versions import ComparedVersions
from service.monitoring.early import check_early
from service.monitoring.findings import findings
from service.monitoring.history import ANSWER, History, latest_rows
from service.monitoring.inputs import Baseline, measure_inputs, worse_of
from service.monitoring.outcomes import (
    MOST_JUDGED,
    as_answered,
    brought_up_to_date,
    count_known,
    due_by,
    observed_to_expected,
    outcome_of,
    performance,
)
from service.monitoring.period import MonitoredPeriod, divide, moment
from service.monitoring.queries import champion_changes, count_feedback, read_history, read_posted
from service.monitoring.replay import (
    Replayed,
    Replayer,
    compare_answers,
    compare_outcomes,
    shown_mean,
)
from service.monitoring.result import (
    FeedbackCounts,
    InputDrift,
    Monitoring,
    Outcomes,
    Replay,
    TrendPoint,
    VersionRecord,
)
from service.monitoring.spool import Rows

# A share among this many patients is within a point and a half of the share among any more.
# The steps of the trend share as many.
MOST_EXAMINED = 5_000
# For the latest patients, the first patients, and each step of the trend.
FEW_PATIENTS = 500
MOST_REPLAYED = 50_000


def monitor(database: Engine, compared: ComparedVersions, period: MonitoredPeriod) -> Monitoring:
    """How the monitored version has done in the period. It blocks while it reads."""
    feedback = count_feedback(database, compared.monitored.name, period)
    with database.connect() as connection:
        result = _Assessment(connection, compared, period).result(feedback)
    return result.model_copy(update={"findings": tuple(findings(result, compared.monitored.card))})


class _Assessment:
    """A patient's inputs are their latest, and their outcome is set against their earliest."""

    def __init__(
        self, connection: Connection, compared: ComparedVersions, period: MonitoredPeriod
    ) -> None:
        self.connection, self.compared, self.period = connection, compared, period
        self.model = model = compared.monitored
        self.replay = Replayer(connection, model)
        self.horizon = model.card.definition.outcome.horizon_years
        self.history = read_history(connection, model.name, period)
        self.posted = read_posted(connection, model.name, period)
        self.compatible = alike = compared.compatible(self.history.versions())
        self.comparable = sorted({*alike.same_fields} & {*alike.same_outcome})
        if self.horizon:
            self.posted = self.posted.changed_by_patient(
                lambda rows: brought_up_to_date(rows, alike.same_outcome)
            )
        self.due = due_by(self.posted.of_versions(alike.same_outcome), self.horizon, period.now)
        # A row for each patient who is due, and on whom the monitored version can be judged.
        self.judged = self.due.of_versions(self.comparable).first_of_each_patient()
        self.baseline, self.first_patients = Baseline.of_training(model.card), np.empty(0, ANSWER)
        if not self.baseline:
            self.first_patients, inputs = self._first_patients()
            self.baseline = Baseline.of_first(model.card, inputs)

    def result(self, feedback: FeedbackCounts) -> Monitoring:
        period, start, card = self.period, self.period.window_start, self.model.card
        window = self.history.between(start)
        latest = window.latest_of_each_patient()
        readable = latest.of_versions(self.compatible.same_fields)
        examined = readable.sample(MOST_EXAMINED)
        answers = self.replay.answers(examined)
        accepted, inputs = answers.accepted, answers.accepted_inputs
        gaps = np.isnan(inputs[:, [name not in card.definition.optional for name in card.features]])
        step, trend = self._trend() if len(self.history) else (None, [])
        challenger, challenger_changes = self._challenger(examined, answers)
        return Monitoring(
            model=self.model.name,
            version=self.model.version,
            in_service=self.compared.in_service,
            since=moment(start),
            until=period.until,
            predictions=len(window),
            by_other_versions=len(window) - len(window.of_versions([self.model.version])),
            patients=len(latest),
            examined=len(inputs),
            refused=(~accepted).sum(),
            unreadable=len(latest) - len(readable),
            mean_risk=shown_mean(answers.probability[accepted]),
            flagged=shown_mean(answers.predicted[accepted]),
            imputed=gaps.any(axis=1).mean() if len(gaps) else None,
            baseline=self.baseline.kind if self.baseline else None,
            baseline_patients=self.baseline.patients if self.baseline else 0,
            inputs=self._inputs(readable, inputs),
            feedback=feedback,
            outcomes=self._outcomes(),
            versions=map(self._own_record, self.compatible.cards),
            step=step,
            trend=trend,
            champion_changes=champion_changes(self.connection, self.model.name, period),
            challenger=challenger,
            challenger_changes=challenger_changes,
            refusal=self.compared.refusal,
        )

    def _first_patients(self) -> tuple[Rows, Floats]:
        """The baseline of a version without training patients, whenever the period starts."""
        history, compatible = self.history, self.compatible
        if self.period.since:
            ever = replace(self.period, since=None)
            history = read_history(self.connection, self.model.name, ever)
            compatible = self.compared.compatible(history.versions())
        patients = history.of_versions(compatible.same_fields).first_of_each_patient()
        earlier_half = patients[: len(patients) // 2]
        return self.replay.first_accepted(earlier_half[:MOST_REPLAYED].read(), FEW_PATIENTS)

    def _inputs(self, readable: History, inputs: Floats) -> tuple[InputDrift, ...]:
        """`inputs` are those of the window's patients. The latest are examined alone too."""
        card, baseline = self.model.card, self.baseline
        drifts = measure_inputs(card, baseline, inputs)
        candidates = readable[-MOST_REPLAYED:].read()[::-1]
        newest, of_newest = self.replay.first_accepted(candidates, FEW_PATIENTS)
        # Those who make up the baseline would hide a shift from it.
        of_newest = of_newest[is_later := ~np.isin(newest["id"], self.first_patients["id"])]
        newest = newest[is_later]
        if not (drifts and len(newest)):
            return drifts
        if len(newest) < len(inputs):
            drifts = tuple(map(worse_of, drifts, measure_inputs(card, baseline, of_newest)))
        # In a short log, the later half is set against the earlier.
        count = min(len(newest), len(self.history) // 2 + 1)
        latest = Gaps.of("latest", of_newest[:count])
        pairs = [(latest, Gaps.of("earlier", self._inputs_before(newest["id"][count - 1])))]
        if baseline:
            usual = Gaps.of_baseline(baseline, list(card.features))
            pairs += [(Gaps.of("window", inputs), usual), (latest, usual)]
        return tuple(with_absences(drifts, pairs))

    def _inputs_before(self, prediction: bytes) -> Floats:
        """Of a sample of the patients who were first scored before this prediction."""
        before = self.history[: self.history.mask(lambda rows: rows["id"] == prediction).argmax()]
        patients = before.of_versions(self.compatible.same_fields).first_of_each_patient()
        return self.replay.answers(patients.sample(FEW_PATIENTS)).accepted_inputs

    def _trend(self) -> tuple[str, list[TrendPoint]]:
        """The name of the step, and the steps from the first prediction to the period's end."""
        history, period = self.history, self.period
        last = max(history.time_of(-1), min(period.end - 1, period.now))
        name, edges = divide(history.time_of(0), last)
        spans = {span: history.between(*span) for span in pairwise(edges.tolist())}
        most = min(MOST_EXAMINED // sum(map(bool, spans.values())), FEW_PATIENTS)
        return name, [self._step(*span, rows, most) for span, rows in spans.items()]

    def _step(self, start: float, end: float, rows: History, most_examined: int) -> TrendPoint:
        drawn = rows.of_versions(self.compatible.same_fields).sample(most_examined)
        inputs = self.replay.answers(latest_rows(drawn)).accepted_inputs
        drifts = measure_inputs(self.model.card, self.baseline, inputs)
        judged = self.due.between(start, end).first_of_each_patient()
        return TrendPoint(
            start=moment(start),
            end=moment(end),
            predictions=len(rows),
            mean_risk=rows.mean_risk(),
            drift=max((each.index for each in drifts if each.index is not None), default=None),
            shifts=[each for each in drifts if each.has_shifted],
            known=count_known(judged, self.horizon),
            observed_to_expected=observed_to_expected(*as_answered(judged, self.horizon)),
        )

    def _outcomes(self) -> Outcomes:
        history = self.history.of_versions(self.comparable)
        posted = self.posted.of_versions(self.comparable)
        is_all_own = self.judged.versions() == [self.model.version]
        drawn = self.judged.sample(MOST_JUDGED if is_all_own else MOST_REPLAYED)
        risks = self.replay.risks(drawn)
        refused = np.isnan(risks)
        rows, risks = drawn[~refused], risks[~refused]
        outcome, of_drawn = outcome_of(rows, self.horizon), outcome_of(drawn, self.horizon)
        # Every count leaves out the patients whom this version refuses. A sample gives their share.
        known = count_known(self.judged, self.horizon)
        all_events = self.judged.mask(lambda rows: outcome_of(rows, self.horizon).y == 1).sum()
        known = round(known * outcome.known.sum() / max(of_drawn.known.sum(), 1))
        events = all_events * outcome.y.sum() / max(of_drawn.y.sum(), 1)
        left_out = round(len(self.judged) * refused.sum() / max(len(drawn), 1))
        due = max(self._count_due(history) - left_out, known)
        figures, (y, weight) = performance(outcome, risks), outcome.labels()
        with_outcome = len(posted.first_of_each_patient())
        return Outcomes(
            horizon_years=self.horizon,
            due=due,
            known=known,
            share_known=known / due if due else None,
            awaiting=with_outcome - len(self.judged),
            versions=np.unique(rows["version"]).tolist(),
            replayed=(rows["version"] != self.model.version).sum(),
            left_out=len(self.posted.first_of_each_patient()) - with_outcome + left_out,
            performance=figures,
            observed_to_expected=observed_to_expected(outcome, risks),
            observed_at_least=events / due if figures else None,
            calibration=risk_groups(y, risks, weight) if figures else (),
            early=check_early(self.replay, history, posted, self.period.now),
        )

    def _count_due(self, history: History) -> int:
        """The patients, less those without an outcome whose record this version would refuse."""
        due, own = due_by(history, self.horizon, self.period.now), self.model.version
        if due.versions() == [own]:
            return len(due.first_of_each_patient())
        # In this order, a patient keeps another version's row only for want of any other.
        parts, names = (self.judged, due.of_versions([own]), due), [name for name, _ in ANSWER]
        pages = (page[names].astype(ANSWER) for part in parts for page in part.pages())
        patients = History.of(pages, ANSWER).first_of_each_patient()
        others = patients[len(self.judged) :].where(lambda rows: rows["version"] != own)
        refused = np.isnan(self.replay.risks(others.sample(MOST_EXAMINED)))
        return len(patients) - (round(len(others) * refused.mean()) if len(others) else 0)

    def _own_record(self, version: int) -> VersionRecord:
        horizon = self.compatible.cards[version].definition.outcome.horizon_years
        own, posted = self.history.of_versions([version]), self.posted.of_versions([version])
        judged = due_by(posted, horizon, self.period.now).first_of_each_patient()
        return VersionRecord(
            version=version,
            is_verified=version not in self.compatible.unverified,
            first=moment(own.time_of(0)),
            last=moment(own.time_of(-1)),
            predictions=len(own),
            mean_risk=own.mean_risk(),
            known=count_known(judged, horizon),
            awaiting=len(posted.first_of_each_patient()) - len(judged),
            performance=performance(*as_answered(judged, horizon)),
        )

    def _challenger(self, examined: Rows, answers: Replayed) -> tuple[Replay | None, list[str]]:
        """Its replay, or else what rules one out."""
        challenger = self.compared.challenger
        if isinstance(challenger, UserError):
            return None, ["it cannot be loaded"]
        if challenger is None or challenger.version == self.model.version:
            return None, []
        if changes := changes_of_meaning(self.model.card, challenger.card):
            return None, changes
        judged, theirs = self.judged.sample(MOST_REPLAYED), Replayer(self.connection, challenger)
        outcome = outcome_of(judged, self.horizon)
        both = compare_outcomes(outcome, self.replay.answers(judged), theirs.answers(judged))
        return compare_answers(challenger.version, answers, theirs.answers(examined), both), []

"""From the audit log to a `Monitoring` result."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from sqlalchemy import Connection, Engine

from schemas.arrays import Floats
from schemas.errors import UserError
from scoring.statistics.curves import risk_groups
from scoring.storage.compatibility import changes_of_meaning
from service.monitoring.absence import Gaps, with_absences
from service.monitoring.champions import champion_changes
from service.monitoring.compared_versions import ComparedVersions
from service.monitoring.early import check_early
from service.monitoring.feedback import count_feedback
from service.monitoring.findings import findings
from service.monitoring.history import ANSWER, History, latest_rows
from service.monitoring.inputs import Baseline, measure_inputs, worse_of
from service.monitoring.outcomes import (
    MOST_JUDGED,
    brought_up_to_date,
    count_outcomes,
    due_by,
    observed_to_expected,
    outcome_of,
    performance,
)
from service.monitoring.period import MonitoredPeriod, moment
from service.monitoring.queries import read_history, read_posted
from service.monitoring.replay import (
    Replayed,
    compare_answers,
    compare_outcomes,
    first_accepted,
    replay,
    risks_of,
    shown_mean,
)
from service.monitoring.result import InputDrift, Monitoring, Outcomes, Replay, VersionRecord
from service.monitoring.spool import Rows
from service.monitoring.trend import measure_trend

# A share among this many patients is within a point and a half of the share among any more.
MOST_EXAMINED = 5_000
# For the latest patients, the first patients, and each step of the trend.
FEW_PATIENTS = 500
MOST_REPLAYED = 50_000


def monitor(database: Engine, compared: ComparedVersions, period: MonitoredPeriod) -> Monitoring:
    """How the monitored version has done in the period. It blocks while it reads."""
    with database.connect() as connection:
        result = _Assessment(connection, compared, period).result()
    return result.model_copy(update={"findings": tuple(findings(result, compared.monitored.card))})


class _Assessment:
    """A patient's inputs are their latest, and their outcome is set against their earliest."""

    def __init__(
        self, connection: Connection, compared: ComparedVersions, period: MonitoredPeriod
    ) -> None:
        self.connection, self.compared, self.period = connection, compared, period
        self.model = model = compared.monitored
        self.horizon = model.card.definition.outcome.horizon_years
        self.history = read_history(connection, model.name, period)
        self.posted = read_posted(connection, model.name, period)
        self.compatible = compatible = compared.compatible(self.history.versions())
        self.comparable = [
            version for version in compatible.same_fields if version in compatible.same_outcome
        ]
        if self.horizon:
            update = partial(brought_up_to_date, versions=compatible.same_outcome)
            self.posted = self.posted.changed_by_patient(update)
        self.due = partial(due_by, horizon=self.horizon, now=period.now)
        # A row for each patient who is due, and on whom the monitored version can be judged.
        self.judged = self.due(self.posted.of_versions(self.comparable)).first_of_each_patient()
        self.replay = partial(replay, connection, model)
        self.first_accepted = partial(first_accepted, connection, model, most=FEW_PATIENTS)
        self.risks_of = partial(risks_of, connection, model)

    def result(self) -> Monitoring:
        period, start = self.period, self.period.window_start
        window = self.history.between(start)
        latest = window.latest_of_each_patient()
        readable = latest.of_versions(self.compatible.same_fields)
        examined = readable.sample(MOST_EXAMINED)
        answers = self.replay(examined)
        accepted, inputs = answers.accepted, answers.accepted_inputs
        due = self.due(self.posted.of_versions(self.compatible.same_outcome))
        step, trend = measure_trend(self.history, due, self.horizon, period, self._drift)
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
            imputed=self._share_imputed(answers),
            baseline=self.baseline.kind if self.baseline else None,
            baseline_patients=self.baseline.patients if self.baseline else 0,
            inputs=self._inputs(readable, inputs),
            feedback=count_feedback(self.connection, self.model.name, start, period.end),
            outcomes=self._outcomes(),
            versions=map(self._own_record, self.compatible.cards),
            step=step,
            trend=trend,
            champion_changes=champion_changes(self.connection, self.model.name, period),
            challenger=challenger,
            challenger_changes=challenger_changes,
            refusal=self.compared.refusal,
        )

    @cached_property
    def baseline(self) -> Baseline | None:
        card, (_, inputs) = self.model.card, self.first_patients
        return Baseline.of_training(card) or Baseline.of_first(card, inputs)

    @cached_property
    def first_patients(self) -> tuple[Rows, Floats]:
        """The baseline of a version without training patients, whenever the period starts."""
        history, compatible = self.history, self.compatible
        if Baseline.of_training(self.model.card):
            return self.first_accepted(history[:0].read())
        if self.period.since:
            ever = replace(self.period, since=None)
            history = read_history(self.connection, self.model.name, ever)
            compatible = self.compared.compatible(history.versions())
        patients = history.of_versions(compatible.same_fields).first_of_each_patient()
        return self.first_accepted(patients[: min(len(patients) // 2, MOST_REPLAYED)].read())

    def _inputs(self, readable: History, inputs: Floats) -> tuple[InputDrift, ...]:
        """`inputs` are those of the window's patients. The latest are examined alone too."""
        card, baseline = self.model.card, self.baseline
        drifts = measure_inputs(card, baseline, inputs)
        newest, of_newest = self.first_accepted(readable[-MOST_REPLAYED:].read()[::-1])
        # Those who make up the baseline would hide a shift from it.
        of_newest = of_newest[is_later := ~np.isin(newest["id"], self.first_patients[0]["id"])]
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
        before = self.history.before(prediction).of_versions(self.compatible.same_fields)
        return self.replay(before.first_of_each_patient().sample(FEW_PATIENTS)).accepted_inputs

    def _drift(self, rows: History, most: int) -> tuple[InputDrift, ...]:
        drawn = rows.of_versions(self.compatible.same_fields).sample(min(most, FEW_PATIENTS))
        answers = self.replay(latest_rows(drawn))
        return measure_inputs(self.model.card, self.baseline, answers.accepted_inputs)

    def _share_imputed(self, answers: Replayed) -> float | None:
        card, gaps = self.model.card, np.isnan(answers.accepted_inputs)
        is_imputed = [name not in card.definition.optional for name in card.features]
        return float(gaps[:, is_imputed].any(axis=1).mean()) if len(gaps) else None

    def _outcomes(self) -> Outcomes:
        history, posted = (
            each.of_versions(self.comparable) for each in (self.history, self.posted)
        )
        is_all_own = self.judged.versions() == [self.model.version]
        drawn = self.judged.sample(MOST_JUDGED if is_all_own else MOST_REPLAYED)
        risks = self.risks_of(drawn)
        refused = np.isnan(risks)
        rows, risks = drawn[~refused], risks[~refused]
        outcome, of_drawn = outcome_of(rows, self.horizon), outcome_of(drawn, self.horizon)
        # Every count leaves out the patients whom this version refuses. A sample gives their share.
        known, all_events = count_outcomes(self.judged, self.horizon)
        known = round(known * outcome.known.sum() / max(of_drawn.known.sum(), 1))
        events = all_events * outcome.y.sum() / max(of_drawn.y.sum(), 1)
        left_out = round(len(self.judged) * refused.sum() / max(len(drawn), 1))
        due = max(self._count_due(self.due(history)) - left_out, known)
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
            early=check_early(self.model.card, history, posted, self.risks_of, self.period.now),
        )

    def _count_due(self, due: History) -> int:
        """The patients, less those without an outcome whose record this version would refuse."""
        own = self.model.version
        if due.versions() == [own]:
            return len(due.first_of_each_patient())
        # In this order, a patient keeps another version's row only for want of any other.
        parts, names = (self.judged, due.of_versions([own]), due), [name for name, _ in ANSWER]
        pages = (page[names].astype(ANSWER) for part in parts for page in part.pages())
        patients = History.of(pages, ANSWER).first_of_each_patient()
        others = patients[len(self.judged) :].where(lambda rows: rows["version"] != own)
        refused = np.isnan(self.risks_of(others.sample(MOST_EXAMINED)))
        return len(patients) - (round(len(others) * refused.mean()) if len(others) else 0)

    def _own_record(self, version: int) -> VersionRecord:
        horizon = self.compatible.cards[version].definition.outcome.horizon_years
        own, posted = self.history.of_versions([version]), self.posted.of_versions([version])
        judged = due_by(posted, horizon, self.period.now).first_of_each_patient()
        drawn = judged.sample(MOST_JUDGED)
        return VersionRecord(
            version=version,
            is_verified=version not in self.compatible.unverified,
            first=moment(own.time_of(0)),
            last=moment(own.time_of(-1)),
            predictions=len(own),
            mean_risk=own.mean_risk(),
            known=count_outcomes(judged, horizon)[0],
            awaiting=len(posted.first_of_each_patient()) - len(judged),
            performance=performance(outcome_of(drawn, horizon), drawn["risk"]),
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
        judged = self.judged.sample(MOST_REPLAYED)
        theirs = partial(replay, self.connection, challenger)
        both = compare_outcomes(
            outcome_of(judged, self.horizon), self.replay(judged), theirs(judged)
        )
        return compare_answers(challenger.version, answers, theirs(examined), both), []

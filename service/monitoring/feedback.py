"""Counts what clinicians did with a model's CDS Hooks cards."""

from collections import Counter

from sqlalchemy import Connection, Engine, func, literal_column, select

from service.monitoring.period import MonitoredPeriod
from service.monitoring.queries import pages_of
from service.monitoring.result import FeedbackCounts
from service.store.database.tables import card_feedback, predictions


def pathway_feedback(engine: Engine, name: str, period: MonitoredPeriod) -> FeedbackCounts:
    """All that is monitored of a pathway, whose risks count with their equations."""
    with engine.connect() as connection:
        return count_feedback(connection, name, period.window_start, period.end)


def count_feedback(connection: Connection, model: str, start: float, end: float) -> FeedbackCounts:
    """For the cards that were shown between two times. Each counts by its latest report."""
    shown = (
        # A partial index is used only when its condition is spelled out.
        predictions.c.channel == literal_column("'cds'"),
        predictions.c.model == model,
        predictions.c.created_at >= start,
        predictions.c.created_at < end,
    )
    reports = (
        select(card_feedback.c.prediction_id, card_feedback.c.outcome, card_feedback.c.reason)
        .join_from(card_feedback, predictions)
        .where(*shown)
        .order_by(card_feedback.c.occurred_at, card_feedback.c.created_at)
    )
    answered, reasons = 0, Counter[str]()
    for page in pages_of(connection, card_feedback.c.prediction_id):
        latest = {card: rest for card, *rest in connection.execute(reports.where(page))}
        answered += len(latest)
        reasons.update(why or "none" for outcome, why in latest.values() if outcome == "overridden")
    return FeedbackCounts(
        cards=connection.scalar(select(func.count()).select_from(predictions).where(*shown)),
        accepted=answered - reasons.total(),
        overridden=reasons.total(),
        reasons=dict(reasons.most_common()),
    )

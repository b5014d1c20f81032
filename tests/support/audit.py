"""Fills an audit log through the real predictor, without a server."""

import asyncio
import json

from service.audit import AuditWriter, Origin, set_outcome
from service.database import open_database
from service.database.tables import predictions
from service.models import LoadedModel
from service.prediction.predictor import Predictor

CALLER = "key:test"


def predict(settings, stored, records, outcomes=(), version=1, purpose="care", days_ago=0):
    """Returns the replies. `outcomes` are posted for the first so many."""
    with open_database(settings) as engine:
        writer = AuditWriter(engine)
        origin = Origin(CALLER, "request", purpose=purpose)
        batch = Predictor(writer).predict_batch(LoadedModel(version, stored), records, origin)
        replies = [json.loads(reply) for reply in asyncio.run(batch)]
        writer.close()
        for reply, outcome in zip(replies, outcomes, strict=False):
            set_outcome(engine, reply["id"], CALLER, bool(outcome))
        if days_ago:
            earlier = predictions.c.created_at - days_ago * 24 * 3600
            these = predictions.update().where(predictions.c.id >= replies[0]["id"])
            with engine.begin() as connection:
                connection.execute(these.values(created_at=earlier))
    return replies

"""The one way from a record to an answer: check it, score it, store it."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Awaitable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple, TypeAlias

from msgspec.json import encode

from schemas.errors import RefusedError
from schemas.records import Record
from schemas.replies import Prediction
from service.audit import AuditWriter, Origin, new_ids
from service.audit.writer import Row
from service.models import LoadedModel
from service.observability import metrics
from service.prediction.batching import MicroBatcher

# A batch lets other requests run after this long, or after this many records.
TURN_SECONDS = 0.004
TURN_RECORDS = 250
EXPLAINING_THREADS = 2
# A caller has one of those threads for about this long at a time.
EXPLAINING_TURN_SECONDS = 0.05

# A checked record, the record as it was sent, and who sent it.
_Question: TypeAlias = tuple[Record, object, Origin]
_Asked: TypeAlias = tuple[LoadedModel, bool, _Question]


class _Answers(NamedTuple):
    model: LoadedModel
    replies: list[bytes]
    rows: list[Row]


class Predictor:
    """Answers are JSON, exactly as the audit log holds them."""

    def __init__(self, audit: AuditWriter) -> None:
        self._audit = audit
        self._singles: MicroBatcher[_Asked, bytes] = MicroBatcher(self._answer_together)
        # Slow requests are grouped by caller, so that nobody waits for another's.
        self._slow_singles: dict[str, MicroBatcher[_Asked, bytes]] = defaultdict(
            lambda: MicroBatcher(self._answer_together)
        )
        self._explainers = ThreadPoolExecutor(EXPLAINING_THREADS, "explain")
        # A caller has one turn under way at a time, however much it has asked for.
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def predict(
        self, model: LoadedModel, record: object, origin: Origin, explain: bool = True
    ) -> Awaitable[bytes]:
        """Raises `RefusedError` for a bad record, and `UnavailableError` if it cannot be stored."""
        is_quick = model.scorer.is_quick(explain=explain)
        group = self._singles if is_quick else self._slow_singles[origin.caller]
        return group.submit((model, explain, _check(model, record, origin)))

    async def predict_batch(
        self, model: LoadedModel, records: Sequence[object], origin: Origin, explain: bool = True
    ) -> list[bytes | RefusedError]:
        """Each record's answer or refusal. All the answers are stored, or none."""
        results: list[bytes | RefusedError] = []
        parts: list[_Answers] = []
        while (done := len(results)) < len(records):
            questions, refusals = _check_some(model, records[done : done + TURN_RECORDS], origin)
            if questions:
                parts.append(await self._answer(model, questions, explain))
                results += parts[-1].replies
            for place, refusal in refusals.items():
                results.insert(done + place, refusal)
            await asyncio.sleep(0)
        await self._store(parts)
        return results

    def close(self) -> None:
        self._explainers.shutdown()

    async def _answer_together(self, asked: list[_Asked]) -> list[bytes]:
        """Concurrent requests share one pass through each graph, and one commit."""
        questions: dict[tuple[LoadedModel, bool], list[_Question]] = defaultdict(list)
        for model, explain, question in asked:
            questions[model, explain].append(question)
        parts = {key: await self._answer(key[0], own, key[1]) for key, own in questions.items()}
        await self._store(list(parts.values()))
        replies = {key: iter(part.replies) for key, part in parts.items()}
        return [next(replies[model, explain]) for model, explain, _ in asked]

    async def _answer(
        self, model: LoadedModel, questions: list[_Question], explain: bool
    ) -> _Answers:
        records = [record for record, _, _ in questions]
        assess = partial(model.scorer.answer, explain=explain, version=model.version)
        if model.scorer.is_quick(explain=explain):
            return _write_up(model, questions, assess(records))
        predictions: list[Prediction] = []
        loop, caller = asyncio.get_running_loop(), questions[0][2].caller
        size = 1
        while len(part := records[len(predictions) :][:size]):
            async with self._turns[caller]:
                started = time.perf_counter()
                predictions += await loop.run_in_executor(self._explainers, assess, part)
            size = math.ceil(size * EXPLAINING_TURN_SECONDS / (time.perf_counter() - started))
        return _write_up(model, questions, predictions)

    async def _store(self, parts: list[_Answers]) -> None:
        if parts:
            await self._audit.store([row for part in parts for row in part.rows])
        for model, replies, _ in parts:
            metrics.count_predictions(model.name, model.version, len(replies))


def _check(model: LoadedModel, record: object, origin: Origin) -> _Question:
    try:
        return model.scorer.schema.check(record), record, origin
    except RefusedError:
        metrics.refusals.labels(model.name).inc()
        raise


def _check_some(
    model: LoadedModel, records: Sequence[object], origin: Origin
) -> tuple[list[_Question], dict[int, RefusedError]]:
    """As many as one turn allows. A refusal can take a hundred times as long as a valid record."""
    questions, refusals = [], {}
    deadline = time.monotonic() + TURN_SECONDS
    for place, record in enumerate(records):
        try:
            questions.append(_check(model, record, origin))
        except RefusedError as refusal:
            refusals[place] = RefusedError(refusal.problems)  # without its frames
            if time.monotonic() > deadline:
                break
    return questions, refusals


def _write_up(
    model: LoadedModel, questions: list[_Question], predictions: list[Prediction]
) -> _Answers:
    replies: list[bytes] = []
    rows: list[Row] = []
    now, example = time.time(), model.scorer.example
    name, version, sha256 = model.name, model.version, model.sha256
    for identifier, ((values, subject, _, _), sent, origin), prediction in zip(
        new_ids(len(questions)), questions, predictions, strict=True
    ):
        caller, request_id, channel, purpose = origin
        prediction.id = identifier
        if subject is None and values == example:
            purpose = "example"
        replies.append(reply := encode(prediction))
        rows.append(
            (
                identifier, now, caller, request_id, channel, purpose, subject,
                name, version, sha256, prediction.probability,
                encode(sent), reply,
            )
        )  # fmt: skip
    return _Answers(model, replies, rows)

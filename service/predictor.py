"""The one way from a record to an answer: check it, score it, store it."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import orjson
from pydantic_core import to_json

from schemas.errors import RefusedError
from schemas.records import Record
from schemas.replies import Assessment, Prediction
from service import metrics
from service.grouping import Grouper
from service.models import LoadedModel
from service.trail import Origin, TrailWriter, new_ids
from service.trail.writer import Row

# A batch lets other requests run after this long, or after this many records.
TURN_SECONDS = 0.002
TURN_RECORDS = 125
EXPLAINING_THREADS = 2


class Answer(NamedTuple):
    prediction: Prediction
    json: bytes


class _Question(NamedTuple):
    record: Record
    sent: object
    origin: Origin


class Predictor:
    def __init__(self, trail: TrailWriter) -> None:
        self._trail = trail
        self._singles = Grouper(self._answer_together)
        self._explainers = ThreadPoolExecutor(EXPLAINING_THREADS, "explain")
        # A caller has one slow explanation under way at a time, so callers take turns.
        self._turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def predict(
        self, model: LoadedModel, record: object, origin: Origin, explain: bool = True
    ) -> Answer:
        """Raises `RefusedError` for a bad record, and `UnavailableError` if it cannot be stored."""
        question = _check(model, record, origin)
        if model.scorer.is_quick(explain=explain):
            return await self._singles.submit((model, explain, question))
        [answer], rows = await self._answer(model, [question], explain)
        await self._store(rows, {model: 1})
        return answer

    async def predict_batch(
        self, model: LoadedModel, records: Sequence[object], origin: Origin, explain: bool = True
    ) -> list[bytes | RefusedError]:
        """Each record's answer as JSON, or its refusal. All the answers are stored, or none."""
        results: list[bytes | RefusedError] = []
        rows: list[Row] = []
        while len(results) < len(records):
            checked = _check_some(model, records[len(results) :][:TURN_RECORDS], origin)
            questions = [each for each in checked if isinstance(each, _Question)]
            answers, new_rows = await self._answer(model, questions, explain)
            replies = (answer.json for answer in answers)
            results += [next(replies) if isinstance(c, _Question) else c for c in checked]
            rows += new_rows
            await asyncio.sleep(0)
        await self._store(rows, {model: len(rows)})
        return results

    def close(self) -> None:
        self._explainers.shutdown()

    async def _answer_together(self, asked: list[tuple[LoadedModel, bool, _Question]]) -> Any:
        """Concurrent requests share one pass through each graph, and one commit."""
        places: dict[tuple[LoadedModel, bool], list[int]] = defaultdict(list)
        for place, (model, explain, _) in enumerate(asked):
            places[model, explain].append(place)
        answers: dict[int, Answer] = {}
        rows: list[Row] = []
        counts: dict[LoadedModel, int] = defaultdict(int)
        for (model, explain), own in places.items():
            given, new_rows = await self._answer(model, [asked[i][2] for i in own], explain)
            answers.update(zip(own, given, strict=True))
            rows += new_rows
            counts[model] += len(own)
        await self._store(rows, counts)
        return [answers[place] for place in range(len(asked))]

    async def _answer(
        self, model: LoadedModel, questions: list[_Question], explain: bool
    ) -> tuple[list[Answer], list[Row]]:
        if not questions:
            return [], []
        inputs = np.array([question.record.inputs for question in questions])
        assess = partial(model.scorer.assess, explain=explain)
        if model.scorer.is_quick(explain=explain):
            return _write_up(model, questions, assess(inputs))
        assessments: list[Assessment] = []
        loop = asyncio.get_running_loop()
        for part in inputs[:, None] if explain else [inputs]:
            async with self._turns[questions[0].origin.caller]:
                assessments += await loop.run_in_executor(self._explainers, assess, part)
        return _write_up(model, questions, assessments)

    async def _store(self, rows: list[Row], counts: dict[LoadedModel, int]) -> None:
        if rows:
            await self._trail.store(rows)
        for model, count in counts.items():
            metrics.predictions.labels(model.name, model.version).inc(count)


def _check(model: LoadedModel, record: object, origin: Origin) -> _Question:
    try:
        return _Question(model.scorer.schema.check(record), record, origin)
    except RefusedError:
        metrics.refusals.labels(model.name).inc()
        raise


def _check_some(
    model: LoadedModel, records: Sequence[object], origin: Origin
) -> list[_Question | RefusedError]:
    """As many as one turn allows. A refusal can take a hundred times as long as a valid record."""
    checked: list[_Question | RefusedError] = []
    deadline = time.monotonic() + TURN_SECONDS
    for record in records:
        try:
            checked.append(_check(model, record, origin))
        except RefusedError as refusal:
            checked.append(refusal.with_traceback(None))
            if time.monotonic() > deadline:
                break
    return checked


def _write_up(
    model: LoadedModel, questions: list[_Question], assessments: list[Assessment]
) -> tuple[list[Answer], list[Row]]:
    """The replies, and their rows for the trail."""
    answers: list[Answer] = []
    rows: list[Row] = []
    now, name, version = time.time(), model.name, model.version
    for identifier, ((values, subject), sent, origin), assessment in zip(
        new_ids(len(questions)), questions, assessments, strict=True
    ):
        prediction: Prediction = {"id": identifier, "model": name, "version": version, **assessment}
        caller, request_id, channel, purpose = origin
        if subject is not None:
            prediction["subject"] = subject
        elif values == model.scorer.example:
            purpose = "example"
        reply = orjson.dumps(prediction)
        answers.append(Answer(prediction, reply))
        rows.append(
            (
                *(identifier, now, caller, request_id, channel, purpose, subject),
                *(name, version, model.sha256, assessment["probability"], assessment["prediction"]),
                *(to_json(sent).decode(), reply.decode()),
            )
        )
    return answers, rows

"""A model's replies for a table's rows, as columns."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.tables.batch_scoring.columns import BAR, Answerer, joined_texts
from pipelines.tables.batches import CheckedBatch
from schemas.arrays import Floats
from schemas.text import wording
from scoring.inference.scorer import Scorer

COLUMNS = pa.schema(
    [
        ("probability", pa.float64()),
        ("prediction", pa.bool_()),
        ("reasons", pa.string()),
        ("imputed", pa.string()),
        ("warnings", pa.string()),
        ("error", pa.string()),
        ("interval_low", pa.float64()),
        ("interval_high", pa.float64()),
        ("band", pa.string()),
        ("band_source", pa.string()),
        ("unmeasured", pa.string()),
        ("unused", pa.string()),
        ("unchecked", pa.string()),
    ]
)
MAIN_REASONS = 3
_THOUSANDTHS = pa.array([f"{count / 1000:.3f}" for count in range(1001)])


def model_answerer(scorer: Scorer, *, explain: bool) -> Answerer:
    """Without `explain`, there are no reasons."""
    return Answerer(scorer.schema, scorer.card, COLUMNS, partial(_answer, scorer, explain=explain))


def explainer(scorer: Scorer) -> Answerer:
    """A column for each input, with its contribution in log-odds."""

    def find(batch: CheckedBatch) -> dict[str, Floats]:
        parts = scorer.score(batch.inputs(scorer.features)).contributions
        assert parts is not None
        return dict(zip(scorer.features, parts.T, strict=True))

    columns = pa.schema(dict.fromkeys(scorer.features, pa.float64()))
    return Answerer(scorer.schema, scorer.card, columns, find, has_errors=False)


def _answer(scorer: Scorer, batch: CheckedBatch, *, explain: bool) -> dict[str, Any]:
    inputs = batch.inputs(scorer.features)
    probability, prediction, interval, parts, band = scorer.score(inputs, explain=explain)
    found = {"probability": probability, "prediction": prediction}
    if interval is not None:
        found["interval_low"], found["interval_high"] = interval.T
    if parts is not None:
        found["reasons"] = _reasons(scorer.features, parts)
    if band is not None and (bands := scorer.card.definition.bands):
        found["band"] = pa.array(bands.labels).take(band)
        found["band_source"] = pa.repeat(bands.source, len(band))
    return found | _remarks(scorer, batch, inputs)


def _reasons(features: Sequence[str], contributions: Floats) -> pa.Array:
    """Such as `age +0.72 | glucose -0.10`: the largest contributions, in log-odds."""
    largest = (-np.abs(contributions)).argsort(axis=1, kind="stable")[:, :MAIN_REASONS]
    hundredths = np.rint(100 * np.take_along_axis(contributions, largest, axis=1)).astype(np.int64)
    # Few pairs of feature and size differ, so each is put into words once.
    which, pairs = pd.factorize((hundredths * len(features) + largest).ravel())
    split = (divmod(pair, len(features)) for pair in pairs.tolist())
    words = pa.array([f"{features[feature]} {size / 100:+.2f}" for size, feature in split])
    return pc.binary_join_element_wise(*map(words.take, which.reshape(largest.shape).T), BAR)


def _remarks(scorer: Scorer, batch: CheckedBatch, inputs: Floats) -> dict[str, pa.Array]:
    """What a reply says of the values that were not scored as they stand."""
    definition, count, accepted = scorer.card.definition, len(inputs), batch.accepted
    imputed, findings = scorer.unusual.by_kind(inputs)
    findings |= {finding: rows[accepted] for finding, rows in batch.warnings.items()}
    warnings = {wording.warning(definition, finding): rows for finding, rows in findings.items()}
    unused = {n: np.ones(count, dtype=bool) for n in scorer.schema.spare if n in batch.fields}
    for finding, rows in findings.items():
        for source in finding.names if finding.kind == "derived" else ():
            if source in unused:
                unused[source] &= ~rows
    exclusions = definition.population.exclusions
    unchecked = {name: np.isnan(batch.columns[name][accepted]) for name in exclusions}
    return {
        "imputed": joined_texts(imputed, count, BAR),
        "warnings": joined_texts(warnings, count, " "),
        "unused": joined_texts(unused, count, BAR),
        "unchecked": joined_texts(unchecked, count, BAR),
        "unmeasured": _unmeasured(scorer, inputs),
    }


def _unmeasured(scorer: Scorer, inputs: Floats) -> pa.Array:
    """Such as `systolic_bp 0.270 to 0.450`: the risks at a low and a high ordinary value."""
    texts = pa.nulls(len(inputs), pa.string())
    for name, rows, risks in scorer.unusual.unmeasured(inputs):
        low, high = map(_THOUSANDTHS.take, np.rint(1000 * risks).astype(np.intp).T)
        own = pc.binary_join_element_wise(name, low, "to", high, " ")
        both = pc.binary_join_element_wise(texts.take(rows), own, BAR, null_handling="skip")
        lacking = np.zeros(len(inputs), dtype=bool)
        lacking[rows] = True
        texts = pc.replace_with_mask(texts, pa.array(lacking), both)
    return texts

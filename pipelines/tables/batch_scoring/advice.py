"""A pathway's replies for a table's rows, as columns."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa

from pipelines.tables.batch_scoring.columns import BAR, Answerer, joined_texts
from pipelines.tables.batches import CheckedBatch
from schemas.arrays import Ints
from schemas.text import wording
from scoring.pathways.assessor import Assessor, chosen

COLUMNS = pa.schema(
    [
        ("category", pa.string()),
        ("advice", pa.string()),
        ("advice_label", pa.string()),
        ("urgency", pa.int64()),
        ("needs", pa.string()),
        ("equation", pa.string()),
        ("probability", pa.float64()),
        ("ldl_goal", pa.float64()),
        ("because", pa.string()),
        ("unchecked", pa.string()),
        ("warnings", pa.string()),
        ("error", pa.string()),
    ]
)


def pathway_answerer(assessor: Assessor) -> Answerer:
    """Gives each row the guideline's category and advice."""
    return Answerer(assessor.schema, assessor.card, COLUMNS, partial(_answer, assessor))


def _answer(assessor: Assessor, batch: CheckedBatch) -> dict[str, pa.Array]:
    accepted, inputs = batch.accepted, batch.inputs(assessor.features)
    doubts = np.zeros(inputs.shape, dtype=bool, order="F")
    for place, name in enumerate(assessor.features):
        if name in batch.doubts:
            doubts[:, place] = batch.doubts[name][accepted]
    definition = assessor.card.definition
    warnings = {
        wording.warning(definition, x): rows[accepted] for x, rows in batch.warnings.items()
    }
    decided, pathway = assessor.decide(inputs, doubts), assessor.pathway
    columns = np.flatnonzero(doubts.any(axis=0))
    doubted = doubts[:, columns] @ (1 << columns)
    # A place of -1 is each list's last entry.
    advice = [assessor.advice(place, 0) for place in (*range(len(pathway.cases)), -1)]
    by_place: dict[str, tuple[Ints, list[object]]] = {
        "category": (decided.category, [*(each.label for each in pathway.categories), None]),
        "ldl_goal": (decided.category, [*(each.ldl_goal for each in pathway.categories), None]),
        "equation": (decided.equation, [*(each.model for each in pathway.equations), None]),
        "advice": (decided.advice, [each.code for each in advice]),
        "advice_label": (decided.advice, [each.label for each in advice]),
        "urgency": (decided.advice, [each.urgency for each in advice]),
    }

    def names(bits: int) -> str:
        return BAR.join(chosen(bits, assessor.features))

    def because(rules: int, tried: int) -> str:
        return " ".join(assessor.because(rules, tried))

    return {
        name: pa.array(entries, COLUMNS.field(name).type).take(places % len(entries))
        for name, (places, entries) in by_place.items()
    } | {
        "probability": pa.array(decided.probability, from_pandas=True),
        "needs": _worded(names, decided.needs),
        "unchecked": _worded(names, decided.unchecked | (doubted & ~decided.needs)),
        "because": _worded(because, decided.rules, decided.tried),
        "warnings": joined_texts(warnings, len(inputs), " "),
    }


def _worded(word: Callable[..., str], *sets: Ints) -> pa.Array:
    """Few combinations of the sets occur, so each is put into words once."""
    which = np.zeros(len(sets[0]), dtype=np.intp)
    for each in sets:
        which, _ = pd.factorize(which * len(each) + pd.factorize(each)[0])
    # A row that has each combination.
    rows = np.empty(which.max() + 1, dtype=np.intp)
    rows[which] = np.arange(len(which))
    combinations = zip(*(each[rows].tolist() for each in sets), strict=True)
    return pa.array([word(*each) or None for each in combinations], pa.string()).take(which)

"""Scores a whole table: a file in batches, or a DataFrame."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.tables.cells import Cells, Table, Texts
from pipelines.tables.decoding import Decoder, expected_of
from pipelines.tables.formats import open_table
from pipelines.tables.formats.parquet import as_texts
from pipelines.tables.patients import check_rows
from pipelines.tables.writing import write_rows
from schemas.arrays import Floats
from schemas.errors import UserError
from schemas.fields import normalise
from scoring.inference.scorer import Scorer

ADDED_COLUMNS = ("probability", "prediction", "reasons", "imputed", "warnings", "error")
MAIN_REASONS = 3


class Tally(NamedTuple):
    rows: int
    refused: int


def score_file(
    scorer: Scorer, path: Path, output: IO[bytes], encoding: str = "utf-8", *, explain: bool = True
) -> Tally:
    """The last row can still refuse the whole file, and then `output` must be thrown away."""
    rows = refused = 0
    with open_table(path, expected_of(scorer.card.definition, encoding)) as table:
        batches = table.batches()
        first = next(batches)
        decoder = Decoder(scorer.schema, table, first)
        write_rows([pa.array([name]) for name in _output_header(table.header)], output)
        for cells in chain([first], batches):
            fields, refusals = check_rows(decoder, cells)
            decoder.compare_with_training(fields, scorer.card)
            accepted = refusals == ""
            answers = _answers(scorer, _inputs(scorer, fields)[accepted], explain=explain)
            places = pa.array(np.cumsum(accepted) - 1, mask=~accepted)
            spread = [answer.take(places).fill_null("") for answer in answers]
            write_rows([*cells.columns, *spread, pa.array(refusals, pa.string())], output)
            rows += len(cells)
            refused += int((~accepted).sum())
    decoder.refuse_if_misread(rows)
    return Tally(rows, refused)


def score_frame(scorer: Scorer, frame: pd.DataFrame) -> Floats:
    """Each row's probability. One refused row refuses them all."""
    columns = [_texts_of(column) for _, column in frame.items()]
    cells = Cells(columns, np.arange(len(frame)) + 1, np.zeros(len(frame), dtype=bool))
    table = Table([str(name) for name in frame.columns], [cells], len(cells))
    fields, refusals = check_rows(Decoder(scorer.schema, table, cells), cells)
    if (refused := np.flatnonzero(refusals != "")).size:
        others = f", and {refused.size - 1:,} more" if refused.size > 1 else ""
        raise UserError(
            f"Row {refused[0] + 1} (counting from 1) is refused{others}. {refusals[refused[0]]}"
        )
    if not len(frame):
        return np.empty(0)
    return scorer.score(_inputs(scorer, fields), explain=False).probability


def _texts_of(column: pd.Series) -> Texts:
    typed = column if pd.api.types.is_numeric_dtype(column) else column.astype("string")
    return as_texts(pa.chunked_array(pa.array(typed)).combine_chunks())


def _inputs(scorer: Scorer, fields: dict[str, Floats]) -> Floats:
    return np.column_stack([fields[name] for name in scorer.features])


def _output_header(header: Sequence[str]) -> list[str]:
    """A column of the input gives way to an added one, so that old scores never pass for new."""
    taken = {*ADDED_COLUMNS, *map(normalise, header)}
    names = []
    for name in header:
        if normalise(name) in ADDED_COLUMNS:
            while normalise(name) in taken:
                name = f"input_{name.strip()}"
            taken.add(normalise(name))
        names.append(name)
    return [*names, *ADDED_COLUMNS]


def _answers(scorer: Scorer, inputs: Floats, *, explain: bool) -> list[Texts]:
    blank = pa.repeat("", len(inputs))
    if not len(inputs):
        return [blank] * (len(ADDED_COLUMNS) - 1)
    scores = scorer.score(inputs, explain=explain)
    parts = scores.contributions
    return [
        as_texts(pa.array(scores.probability)),
        as_texts(pa.array(scores.prediction)),
        blank if parts is None else _reasons(scorer.features, parts),
        *_remarks(scorer, inputs),
    ]


def _reasons(features: Sequence[str], contributions: Floats) -> Texts:
    """Such as `age +0.72 | glucose -0.10`: the largest contributions, in log-odds."""
    largest = (-np.abs(contributions)).argsort(axis=1, kind="stable")[:, :MAIN_REASONS]
    hundredths = np.rint(100 * np.take_along_axis(contributions, largest, axis=1)).astype(np.int64)
    # Few pairs of feature and size differ, so each is put into words once.
    which, pairs = pd.factorize((hundredths * len(features) + largest).ravel())
    split = (divmod(pair, len(features)) for pair in pairs.tolist())
    words = pa.array([f"{features[feature]} {size / 100:+.2f}" for size, feature in split])
    return pc.binary_join_element_wise(*map(words.take, which.reshape(largest.shape).T), " | ")


def _remarks(scorer: Scorer, inputs: Floats) -> tuple[Texts, Texts]:
    """The service's `imputed` and `warnings`, asked once for each kind of row."""
    held = [profile.clip_range or (-np.inf, np.inf) for profile in scorer.card.inputs.values()]
    lowest, highest = np.array(held).T
    states = np.isnan(inputs) + np.uint8(2) * (inputs < lowest) + np.uint8(3) * (inputs > highest)
    kinds = np.ascontiguousarray(states).view(f"V{len(held)}").ravel()
    unusual = np.flatnonzero(states.any(axis=1))
    _, first, which = np.unique(kinds[unusual], return_index=True, return_inverse=True)
    replies = scorer.assess(inputs[unusual[first]], explain=False) if unusual.size else []
    kind_of_row = np.zeros(len(inputs), dtype=np.intp)
    kind_of_row[unusual] = which + 1
    imputed = pa.array(["", *(" | ".join(reply.imputed) for reply in replies)])
    warnings = pa.array(["", *(" ".join(reply.warnings) for reply in replies)])
    return imputed.take(kind_of_row), warnings.take(kind_of_row)

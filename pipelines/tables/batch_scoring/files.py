"""Scores a table of any length into CSV, a batch at a time."""

from collections.abc import Sequence
from contextlib import ExitStack
from tempfile import TemporaryFile
from typing import IO, NamedTuple

import pyarrow as pa

from pipelines.tables import CheckedTable, TableSource
from pipelines.tables.batch_scoring.columns import Answerer
from pipelines.tables.batch_scoring.worklist import Worklist
from pipelines.tables.csv_output import as_lines, write_lines, write_rows
from pipelines.tables.formats.typed import as_texts
from schemas.fields import normalise


class Scored(NamedTuple):
    """How many rows were read and refused, and what the reader has to tell the user."""

    rows: int
    refused: int
    notes: list[str]
    # The rows with each label of a pathway's advice, the most urgent first. A model has none.
    advice: dict[str, int]


def score_to_csv(answerer: Answerer, source: TableSource, output: IO[bytes]) -> Scored:
    """Writes every row with its answer: in the table's order, or for a pathway as a worklist.

    The last row can still refuse the whole table, and then `output` must be thrown away.
    """
    rows = refused = 0
    added, pathway = answerer.columns.names, answerer.card.pathway
    table = CheckedTable(answerer.schema, source, answerer.card)
    with ExitStack() as stack:
        worklist = Worklist(pathway, stack.enter_context(TemporaryFile())) if pathway else None
        write_rows([pa.array([name]) for name in _output_header(table.index.header, added)], output)
        for batch in table:
            answers = answerer.answer(batch)
            lines = as_lines([*batch.cells.columns, *map(as_texts, answers.columns)])
            if worklist:
                worklist.add(lines, answers)
            else:
                write_lines(lines, output)
            rows += len(answers)
            refused += len(answers) - answers["error"].null_count
        advice = worklist.copy_to(output) if worklist else {}
    return Scored(rows, refused, table.notes, advice)


def _output_header(header: Sequence[str], added: Sequence[str]) -> list[str]:
    """A column of the input gives way to an added one, so that old scores never pass for new."""
    taken = {*added, *map(normalise, header)}
    names = []
    for name in header:
        if normalise(name) in added:
            while normalise(name) in taken:
                name = f"input_{name.strip()}"
            taken.add(normalise(name))
        names.append(name)
    return [*names, *added]

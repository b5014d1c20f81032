"""Puts a pathway's rows in the order in which to work through them."""

import os
from collections import Counter, defaultdict
from itertools import repeat
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.tables.cells import Texts
from pipelines.tables.csv_output import write_lines
from schemas.arrays import Floats
from schemas.pathway import Pathway

_LINES_AT_ONCE = 10_000


class Worklist:
    """Orders rows by urgency, advice, category and risk. The lines themselves wait in `spool`."""

    def __init__(self, pathway: Pathway, spool: IO[bytes]) -> None:
        self._spool = spool
        self._categories = pa.array([each.label for each in pathway.categories], pa.string())
        # By urgency, advice and category: the risk, place and size of each line, a batch at a time.
        self._kinds: dict[tuple[int, str, int], list[Floats]] = defaultdict(list)

    def add(self, lines: Texts, answers: pa.RecordBatch) -> None:
        sizes = pc.binary_length(lines).to_numpy() + 1
        places = self._spool.tell() + sizes.cumsum() - sizes
        write_lines(lines, self._spool)
        # A patient without a risk got the category by a rule, such as having the disease already.
        rows = np.column_stack([answers["probability"].fill_null(np.inf), places, sizes])
        keys = {
            # A refused row has no advice, and comes last.
            "urgency": answers["urgency"].fill_null(-1),
            "label": answers["advice_label"].fill_null(""),
            "category": pc.index_in(answers["category"], self._categories).fill_null(
                len(self._categories)
            ),
        }
        numbered = pa.table(keys | {"row": np.arange(len(rows))})
        kinds = numbered.group_by(list(keys), use_threads=False).aggregate([("row", "list")])
        for urgency, label, category, own in zip(*kinds.columns, strict=True):
            key = -urgency.as_py(), label.as_py(), category.as_py()
            self._kinds[key].append(rows[own.values.to_numpy()])

    def copy_to(self, output: IO[bytes]) -> dict[str, int]:
        """Returns how many rows have each advice, the most urgent first."""
        self._spool.flush()
        counts, spool = Counter[str](), repeat(self._spool.fileno())
        for (_, label, _), batches in sorted(self._kinds.items()):
            rows = np.concatenate(batches)
            counts[label] += len(rows)
            order = np.argsort(-rows[:, 0], kind="stable")
            for start in range(0, len(order), _LINES_AT_ONCE):
                places, sizes = rows[order[start : start + _LINES_AT_ONCE], 1:].T.astype(int)
                output.write(b"".join(map(os.pread, spool, sizes.tolist(), places.tolist())))
        return {label: count for label, count in counts.items() if label}

"""A model's predictions, oldest first, in bounded memory however many they are."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import Self

import numpy as np

from schemas.figures import SMALLEST_CELL
from service.monitoring import spool
from service.monitoring.spool import Rows

# A 64-bit hash stands for the patient, so that a row costs the same however long the subject is.
ANSWER = [("id", "S36"), ("time", "f8"), ("patient", "i8"), ("version", "i4"), ("risk", "f8")]
# A prediction with its outcome. `date` is NaN for one that was posted without a date.
POSTED = [*ANSWER, ("status", "i8"), ("date", "f8"), ("posted", "f8")]


class History(spool.Spool):
    """Its rows have the columns of `ANSWER` or of `POSTED`."""

    def time_of(self, row: int) -> float:
        return float(self[row:][:1].read()["time"][0])

    def between(self, start: float, end: float = np.inf) -> Self:
        """From one time until before another."""
        first, last = (bisect_left(range(len(self)), at, key=self.time_of) for at in (start, end))
        return self[first:last]

    def before(self, prediction: bytes) -> Self:
        for start, page in zip(self.page_starts, self.pages(), strict=True):
            if (found := page["id"] == prediction).any():
                return self[: start + found.argmax()]
        return self

    def versions(self) -> list[int]:
        return sorted({int(each) for page in self.pages() for each in np.unique(page["version"])})

    def of_versions(self, versions: list[int]) -> Self:
        return self.where(lambda page: np.isin(page["version"], versions, kind="sort"))

    def mean_risk(self) -> float | None:
        """None if it would describe a few individuals."""
        total = sum(float(page["risk"].sum()) for page in self.pages())
        return total / len(self) if len(self) >= SMALLEST_CELL else None

    def first_of_each_patient(self) -> Self:
        return self._chosen_by(first_rows)

    def latest_of_each_patient(self) -> Self:
        return self._chosen_by(latest_rows)

    def changed_by_patient(self, change: Callable[[Rows], Rows]) -> Self:
        """With the rows as `change` returns them, which gets all of a patient's at once."""
        names = list(self.dtype.names or ())
        pages = self._by_patient(names, change)
        return self.of((page[names].astype(self.dtype) for page in pages), self.dtype)

    def _chosen_by(self, choose: Callable[[Rows], Rows]) -> Self:
        # Chosen in each page first, or a patient with very many rows would make a very large group.
        pages = zip(self.pages(), self._by_patient(["patient"], choose, choose), strict=True)
        return self.of((page.take(own["row"] % spool.PAGE_ROWS) for page, own in pages), self.dtype)

    def _by_patient(
        self,
        names: list[str],
        in_each_group: Callable[[Rows], Rows],
        in_each_page: Callable[[Rows], Rows] = lambda rows: rows,
    ) -> Iterator[Rows]:
        """Deals the patients into groups of about a page, and then each row back to its page.

        Rows have the named columns, and their position as `row`.
        """
        size, count = spool.PAGE_ROWS, len(self.page_starts)
        columns = [*((name, self.dtype[name]) for name in names), ("row", np.dtype("i8"))]

        def numbered() -> Iterator[Rows]:
            for start, page in zip(self.page_starts, self.pages(), strict=True):
                own = np.empty(len(page), columns)
                own[names], own["row"] = page[names], start + np.arange(len(page))
                yield in_each_page(own)

        groups = spool.regrouped(numbered(), columns, lambda rows: rows["patient"] % count, count)
        changed = map(in_each_group, groups)
        for own in spool.regrouped(changed, columns, lambda rows: rows["row"] // size, count):
            yield own.take(np.argsort(own["row"]))


def first_rows(rows: Rows) -> Rows:
    """Each patient's first."""
    # Most patients come once, and sorting shows that far sooner than `unique` does.
    if np.diff(np.sort(rows["patient"])).all():
        return rows
    return rows.take(np.sort(np.unique(rows["patient"], return_index=True)[1]))


def latest_rows(rows: Rows) -> Rows:
    """Each patient's last."""
    return first_rows(rows[::-1])[::-1]

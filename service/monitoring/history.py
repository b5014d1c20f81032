"""A model's predictions, oldest first, in bounded memory however many they are."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from schemas.figures import SMALLEST_CELL
from service.monitoring.spool import Rows, Spool, regrouped

# A 64-bit hash stands for the patient, so that a row costs the same however long the subject is.
ANSWER = [("id", "S36"), ("time", "f8"), ("patient", "i8"), ("version", "i4"), ("risk", "f8")]
# A prediction with its outcome. `date` is NaN for one that was posted without a date.
POSTED = [*ANSWER, ("status", "i8"), ("date", "f8"), ("posted", "f8")]
_PLACE = [("patient", "i8"), ("row", "i8")]


class History(Spool):
    """Its rows have the columns of `ANSWER` or of `POSTED`."""

    @classmethod
    def in_order(cls, parts: Iterable[Rows], columns: DTypeLike) -> Self:
        """Of rows that come in any order."""
        rows = cls.of(parts, columns)
        # Times drawn at random cut the rows into spans of about a page, which are sorted in memory.
        edges = np.sort(rows.sample(len(rows.page_starts))["time"])
        spans = regrouped(
            rows.pages(), columns, lambda own: edges.searchsorted(own["time"]), len(edges) + 1
        )
        return cls.of(map(oldest_first, spans), columns)

    def time_of(self, row: int) -> float:
        return float(self[row:][:1].read()["time"][0])

    def between(self, start: float, end: float = np.inf) -> Self:
        """From one time until before another."""
        first, last = (bisect_left(range(len(self)), at, key=self.time_of) for at in (start, end))
        return self[first:last]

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
        return self.in_order(map(change, self._by_patient(self.pages(), self.dtype)), self.dtype)

    def _chosen_by(self, choose: Callable[[Rows], Rows]) -> Self:
        # Chosen in each page first, or a patient with very many rows would make a very large group.
        places = (
            choose(np.rec.fromarrays([page["patient"], start + np.arange(len(page))], _PLACE))
            for start, page in zip(self.page_starts, self.pages(), strict=True)
        )
        is_chosen = np.zeros(len(self), bool)
        for group in self._by_patient(places, _PLACE):
            is_chosen[choose(group)["row"]] = True
        return self.kept(is_chosen)

    def _by_patient(self, parts: Iterable[Rows], columns: DTypeLike) -> Iterator[Rows]:
        """Deals the patients into groups of about a page."""
        count = len(self.page_starts)
        return regrouped(parts, columns, lambda rows: rows["patient"] % count, count)


def first_rows(rows: Rows) -> Rows:
    """Each patient's first."""
    # Most patients come once, and sorting shows that far sooner than `unique` does.
    if np.diff(np.sort(rows["patient"])).all():
        return rows
    return rows.take(np.sort(np.unique(rows["patient"], return_index=True)[1]))


def latest_rows(rows: Rows) -> Rows:
    """Each patient's last."""
    return first_rows(rows[::-1])[::-1]


def oldest_first(rows: Rows) -> Rows:
    """Ids sort by time, and so order the predictions of one second."""
    ids, times = rows["id"], rows["time"]
    if (ids[1:] > ids[:-1]).all() and (times[1:] >= times[:-1]).all():
        return rows
    by_id = np.argsort(ids, kind="stable")
    return rows.take(by_id[np.argsort(times[by_id], kind="stable")])

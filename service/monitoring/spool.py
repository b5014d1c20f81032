"""Rows in a temporary file, of which only a page is in memory at a time."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from tempfile import SpooledTemporaryFile
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from schemas.arrays import Ints, Mask

PAGE_ROWS = 32_768
_BYTES_IN_MEMORY = 2**20

Rows: TypeAlias = NDArray[np.void]


class _File(SpooledTemporaryFile[bytes]):
    """It has no name on disk, and is gone once no spool refers to it."""

    def __del__(self) -> None:
        self.close()


@dataclass(frozen=True)
class Spool:
    """A slice shares its spool's file."""

    _file: _File
    dtype: np.dtype[np.void]
    _rows: range

    @classmethod
    def of(cls, parts: Iterable[Rows], columns: DTypeLike) -> Self:
        file, count = _File(_BYTES_IN_MEMORY), 0
        for part in parts:
            file.write(np.ascontiguousarray(part).data)
            count += len(part)
        return cls(file, np.dtype(columns), range(count))

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, rows: slice) -> Self:
        return replace(self, _rows=self._rows[rows])

    @property
    def page_starts(self) -> range:
        return range(0, len(self), PAGE_ROWS)

    def read(self) -> Rows:
        """All the rows, so it is for a short slice."""
        self._file.seek(self._rows.start * self.dtype.itemsize)
        return np.frombuffer(self._file.read(len(self) * self.dtype.itemsize), self.dtype)

    def pages(self) -> Iterator[Rows]:
        return (self[start : start + PAGE_ROWS].read() for start in self.page_starts)

    def mask(self, test: Callable[[Rows], Mask]) -> Mask:
        return np.concatenate([np.zeros(0, bool), *map(test, self.pages())])

    def kept(self, mask: Mask) -> Self:
        if mask.all():
            return self
        pages = zip(self.page_starts, self.pages(), strict=True)
        return self.of((page.compress(mask[at : at + PAGE_ROWS]) for at, page in pages), self.dtype)

    def where(self, is_kept: Callable[[Rows], Mask]) -> Self:
        return self.kept(self.mask(is_kept))

    def sample(self, most: int) -> Rows:
        """At most so many rows in their order, chosen at random, and the same ones each time."""
        if len(self) <= most:
            return self.read()
        # Drawn page by page, since NumPy would list every row to draw from them all.
        rng, sizes = np.random.default_rng(0), np.diff([*self.page_starts, len(self)])
        shares = zip(self.pages(), rng.multivariate_hypergeometric(sizes, most), strict=True)
        return np.concatenate(
            [page.take(np.sort(rng.choice(len(page), n, replace=False))) for page, n in shares]
        )


def regrouped(
    parts: Iterable[Rows], columns: DTypeLike, group_of: Callable[[Rows], Ints], groups: int
) -> Iterator[Rows]:
    """The rows of each group in turn, from group 0, and in the order in which they came."""
    edges: list[Ints] = []

    def each_by_group() -> Iterator[Rows]:
        for part in parts:
            # NumPy sorts the smallest integers much the fastest.
            group = group_of(part).astype(np.min_scalar_type(groups))
            start = edges[-1][-1] if edges else 0
            edges.append(np.cumsum(np.append(start, np.bincount(group, minlength=groups))))
            yield part.take(np.argsort(group, kind="stable"))

    spool = Spool.of(each_by_group(), columns)
    for group in range(groups):
        pieces = (spool[own[group] : own[group + 1]].read().tobytes() for own in edges)
        yield np.frombuffer(b"".join(pieces), columns)

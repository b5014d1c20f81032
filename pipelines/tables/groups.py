"""Which rows are one patient's, and which must stay in one fold."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipelines.tables.cells import Cells, Distinct, Texts, as_mask
from schemas.arrays import Ints, Mask
from schemas.fields import UNMEASURED_TOKENS

# Folds cannot be even with fewer groups, or with one that holds more of the rows.
FEWEST_GROUPS = 100
LARGEST_SHARE = 0.1
# The share of a table's repeats that must survive a shuffle of each column to count as chance.
BY_CHANCE = 0.9
# Without a key, whole rows are copies only if they repeat this many times more than by chance.
BEYOND_CHANCE = 20


def is_filled(column: Texts) -> Mask:
    """Which cells hold anything but a word for "not measured"."""
    distinct = Distinct.of(column)
    is_blank = pc.is_in(pc.utf8_lower(distinct.texts), pa.array(list(UNMEASURED_TOKENS)))
    return ~as_mask(is_blank)[distinct.of_row]


def read_keys(column: Texts, *, fill_down: bool = False) -> NDArray[np.object_]:
    """Each row's patient key, normalised. A blank is "", or with `fill_down` the key above it."""
    distinct = Distinct.of(column)
    tokens = ["" if token in UNMEASURED_TOKENS else token for token in distinct.tokens()]
    keys = np.array(tokens, dtype=object)[distinct.of_row]
    if fill_down:
        keys = keys[np.maximum.accumulate(np.where(keys == "", 0, np.arange(len(keys))))]
    return keys


def number_patients(keys: NDArray[np.object_]) -> Ints:
    """The same number for the same key, and a number of its own for each row without one."""
    numbers = pd.factorize(keys)[0]
    return np.asarray(pd.factorize(np.where(keys == "", -1 - np.arange(len(keys)), numbers))[0])


def find_copies(cells: Cells, patients: Ints | None) -> Mask:
    """The rows that repeat an earlier row of the same patient in every cell."""
    if patients is not None and np.bincount(patients).max() == 1:
        return np.zeros(len(cells), dtype=bool)
    codes = pd.DataFrame(cells.codes())
    copies = np.asarray(codes.assign(patient=0 if patients is None else patients).duplicated())
    if patients is None and copies.any():
        by_chance = _shuffled(codes).duplicated().sum()
        copies = copies & (copies.sum() >= BEYOND_CHANCE * (by_chance + 1))
    return np.asarray(copies & ~cells.ragged)


def group_rows(fields: pd.DataFrame, patients: Ints | None = None) -> Ints:
    """Joins rows identical in every field, and rows of one patient, transitively.

    In a table of a few coarse fields, patients are alike by chance, and joining them can leave no
    folds to make. Only there do identical rows stay apart.

    >>> group_rows(pd.DataFrame({"age": [50, 60, 60, 70]}), np.array([0, 0, 1, 2])).tolist()
    [0, 0, 0, 1]
    """
    if fields.empty:
        return np.arange(len(fields))
    patterns = _patterns(fields)
    groups = _joined(patterns, patients)
    sizes = np.bincount(groups)
    is_lumpy = len(groups) > FEWEST_GROUPS and (
        len(sizes) < FEWEST_GROUPS or sizes.max() > LARGEST_SHARE * len(groups)
    )
    if is_lumpy and _repeats(_patterns(_shuffled(fields))) >= BY_CHANCE * _repeats(patterns):
        return _joined(np.arange(len(fields)), patients)
    return groups


def _shuffled(columns: pd.DataFrame) -> pd.DataFrame:
    """Each column on its own, so that rows repeat only by chance."""
    return pd.DataFrame(np.random.default_rng(0).permuted(columns.to_numpy(), axis=0))


def _patterns(fields: pd.DataFrame) -> Ints:
    # Adding zero turns -0.0 into 0.0, which hashes differently.
    return np.asarray(pd.factorize(pd.util.hash_pandas_object(fields + 0.0, index=False))[0])


def _repeats(patterns: Ints) -> int:
    return len(patterns) - int(patterns.max()) - 1


def _joined(groups: Ints, patients: Ints | None) -> Ints:
    if patients is not None and np.bincount(patients).max() > 1:
        # Importing these takes longer than scoring a small file does.
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        offset = groups.max() + 1
        size = offset + patients.max() + 1
        links = (np.ones(len(groups)), (groups, patients + offset))
        _, components = connected_components(coo_array(links, shape=(size, size)), directed=False)
        groups = pd.factorize(components[groups])[0]
    return np.asarray(groups, dtype=np.intp)

"""Folds and bootstrap draws that keep each group of rows together."""

import numpy as np

from schemas.arrays import Ints


def assign_folds(y: Ints, groups: Ints, n_folds: int, seed: int) -> Ints:
    """Each row's fold, balanced on the outcome. `groups` are numbered from 0.

    Groups are shuffled, sorted by event rate and size, and dealt in turn, which stays fast on
    tables where `StratifiedGroupKFold` takes minutes.
    """
    sizes = np.bincount(groups)
    present = np.flatnonzero(sizes)
    rates = np.bincount(groups, weights=y)[present] / sizes[present]
    shuffle = np.random.default_rng(seed).permutation(len(present))
    order = np.lexsort((shuffle, sizes[present], rates))
    fold_of_group = np.zeros(len(sizes), dtype=np.intp)
    fold_of_group[present[order]] = np.arange(len(present)) % n_folds
    return fold_of_group[groups]


def bootstrap_counts(groups: Ints, rng: np.random.Generator) -> Ints:
    """How often each row appears in one bootstrap sample of whole groups, numbered from 0."""
    n_groups = int(groups.max()) + 1
    return np.bincount(rng.integers(n_groups, size=n_groups), minlength=n_groups)[groups]


def bootstrap_rows(groups: Ints, rng: np.random.Generator) -> Ints:
    return np.repeat(np.arange(len(groups)), bootstrap_counts(groups, rng))

"""Which rows must stay in one fold."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from schemas.arrays import Ints


def group_rows(fields: pd.DataFrame, patients: Ints | None = None) -> Ints:
    """Joins rows identical in every field, and rows of one patient (-1 is unknown), transitively.

    >>> group_rows(pd.DataFrame({"age": [50, 60, 60, 70]}), np.array([0, 0, 1, -1])).tolist()
    [0, 0, 0, 1]
    """
    # Adding zero turns -0.0 into 0.0, which hashes differently.
    groups = pd.factorize(pd.util.hash_pandas_object(fields + 0.0, index=False))[0]
    if patients is not None and (known := patients >= 0).any():
        offset = groups.max() + 1
        size = offset + patients.max() + 1
        links = (np.ones(known.sum()), (groups[known], patients[known] + offset))
        _, components = connected_components(coo_array(links, shape=(size, size)), directed=False)
        groups = pd.factorize(components[groups])[0]
    return np.asarray(groups, dtype=np.intp)

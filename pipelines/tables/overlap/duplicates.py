"""Tells rows that are alike in a model's few fields from copies of one patient's row."""

from dataclasses import replace

import numpy as np

from pipelines.cohort import Cohort
from pipelines.tables.cells import Cells
from pipelines.tables.groups import group_rows, number_patients
from pipelines.tables.overlap.digests import columns_of
from pipelines.tables.overlap.matching import Patients


def split_chance_duplicates(cohort: Cohort, cells: Cells) -> Cohort:
    """The cohort that was read from `cells`, with its patients numbered again.

    Rows that could well be alike by chance stay one patient only if they share a key, or agree in
    the table's other columns too.
    """
    X = cohort.X
    if not X.duplicated().any():
        return cohort
    is_common = Patients(columns_of(cohort.definition, X), None, bytes(32)).common
    _, whole_row = np.unique(cells.codes()[cohort.position], axis=0, return_inverse=True)
    compared = X.copy()
    compared[len(X.columns)] = np.where(is_common, whole_row, -1)
    by_key = None if cohort.key is None else number_patients(cohort.key)
    return replace(cohort, patient=group_rows(compared, by_key))

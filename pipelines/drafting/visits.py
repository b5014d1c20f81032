"""Questions about how the rows of one patient belong together."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pipelines.tables.cells import Cells, Distinct, as_mask
from pipelines.tables.phrases import counted, quoted
from schemas.arrays import Floats, Ints
from schemas.fields import UNMEASURED_TOKENS
from schemas.usage import option

# Among keys that never repeat, this share of blanks is taken for slips.
MOST_BLANK = 0.05
# A column lies on the rows without an outcome when it is this much fuller there.
FULLER = 0.6


def on_blank_keys(name: str, keys: NDArray[np.object_]) -> list[str]:
    """The question, if rows without a key may belong to a patient who has other rows."""
    given = keys[keys != ""]
    blank = len(keys) - len(given)
    if not blank or (len(set(given)) == len(given) and blank <= MOST_BLANK * len(keys)):
        return []
    return [
        f"Whose are the {counted(blank, 'row')} with no identifier in {name!r}? If each continues "
        f"the patient above, say {option('blank_group', 'above')}. If each is another patient, "
        f"say {option('blank_group', 'alone')}."
    ]


def on_split_rows(
    header: Sequence[str], cells: Cells, patients: Ints, status: Floats, key: str
) -> list[str]:
    """The question, if most patients have their inputs on another row than their outcome."""
    known = ~np.isnan(status)
    with_outcome = np.unique(patients[known])
    elsewhere = ~known & np.isin(patients, with_outcome)
    if len(np.unique(patients[elsewhere])) <= len(with_outcome) / 2:
        return []
    first = np.unique(patients, return_index=True)[1]
    first = first[np.isin(patients[first], with_outcome)]
    apart = []
    for name, column in zip(header, cells.columns, strict=True):
        distinct = Distinct.of(column)
        is_blank = pc.is_in(pc.utf8_lower(distinct.texts), pa.array(list(UNMEASURED_TOKENS)))
        filled = ~as_mask(is_blank)[distinct.of_row]
        if (
            np.isin(with_outcome, patients[filled & elsewhere]).mean() - filled[known].mean()
            > FULLER
        ):
            apart.append(name.strip())
    if not apart and known[first].mean() > 0.5:
        return []
    examples = f", such as {quoted(apart)}," if apart else ""
    return [
        f"Are the rows of each {key!r} to be joined? The inputs{examples} are on other rows than "
        "the outcome, and the outcome's own row may hold what was measured at follow-up. To take "
        f"the inputs from each patient's first row without an outcome, "
        f"say {option('join_rows', True)}. "
        f"To use only the rows that have an outcome, as they are, say {option('join_rows', False)}."
    ]

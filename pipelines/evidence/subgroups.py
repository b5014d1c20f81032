"""The figures by sex, age band, named column, period of entry, testing and site."""

import math
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipelines.cohort import Cohort
from pipelines.evidence.measuring import can_measure, measure_cohort
from pipelines.tables.subgroups import NOT_RECORDED, RARER
from schemas.arrays import Floats, Mask
from schemas.evidence import TESTING, Subgroup
from schemas.fields import ClinicalField
from schemas.figures import SMALLEST_CELL

AGE_CUTS = (50, 60, 70)
# Of the fields by whose gaps the patients are divided, since each costs a bootstrap.
MOST_TESTED = 8


class Members(NamedTuple):
    """The rows of one subgroup."""

    by: str
    label: str
    rows: Mask


def measure_subgroups(
    members: Iterable[Members], cohort: Cohort, probability: Floats, predicted: Mask, seed: int
) -> tuple[Subgroup, ...]:
    """Each subgroup learns its own censoring weights, as its follow-up may differ from others'."""

    def measure(by: str, label: str, rows: Mask) -> Subgroup:
        part = cohort.take(rows)
        figures = None
        if can_measure(part):
            figures = measure_cohort(part, probability[rows], predicted[rows], seed)
        return Subgroup(by=by, label=label, performance=figures)

    return tuple(measure(*each) for each in members if each.rows.any())


def divide_by_fields(cohort: Cohort) -> Iterator[Members]:
    """By sex, age, each column that the definition names, period of entry, and testing."""
    definition = cohort.definition
    roles = {role: definition.standard.get(role) for role in ("sex", "age")}
    named = {name: name for name in definition.subgroups if name not in roles.values()}
    for by, name in (roles | named).items():
        if name and name in cohort.subgroups:
            yield from (Members(by, *each) for each in _of_column(cohort.subgroups[name]))
        elif name and name in cohort.X and cohort.X[name].notna().any():
            groups = _of_field(definition.fields[name], cohort.X[name].to_numpy(), by == "age")
            yield from (Members(by, *each) for each in groups)
    if cohort.date is not None:
        yield from (Members("date", *each) for each in _periods(cohort.date))
    yield from _divide_by_testing(cohort)


def divide_by_site(cohort: Cohort) -> list[Members]:
    names = [] if cohort.site is None else sorted(set(cohort.site))
    return [Members("site", str(name), np.asarray(cohort.site == name)) for name in names]


def _divide_by_testing(cohort: Cohort) -> Iterator[Members]:
    """Measured or not, for the fields that part the patients most evenly. Like gaps count once."""
    gaps = cohort.X.isna()
    fewer = np.minimum(gaps.sum(), (~gaps).sum()).sort_values(ascending=False, kind="stable")
    patterns: dict[bytes, str] = {}
    for name in fewer.index[fewer >= 2 * SMALLEST_CELL]:
        patterns.setdefault(gaps[name].to_numpy().tobytes(), name)
    for name in list(patterns.values())[:MOST_TESTED]:
        yield Members(TESTING + name, "measured", ~gaps[name].to_numpy())
        yield Members(TESTING + name, "not measured", gaps[name].to_numpy())


def _periods(dates: NDArray[np.datetime64]) -> list[tuple[str, Mask]]:
    """About thirds of the patients, cut between years, or between months if the years are few."""
    known = ~np.isnat(dates)
    if not known.any():
        return []
    entered = dates.astype("datetime64[Y]")
    if len(np.unique(entered[known])) < 3:
        entered = dates.astype("datetime64[M]")
    ordered = np.sort(entered[known])
    cuts = np.unique(ordered[[len(ordered) // 3, 2 * len(ordered) // 3]])
    periods = []
    for number in range(len(cuts) + 1):
        rows = known & (np.searchsorted(cuts, entered, side="right") == number)
        if rows.any():
            first, last = entered[rows].min(), entered[rows].max()
            periods.append((str(first) if first == last else f"{first} to {last}", rows))
    return periods


def _of_column(values: NDArray[Any]) -> list[tuple[str, Mask]]:
    if values.dtype != object:
        return _of_field(ClinicalField(type="number", label=""), values, is_age=False)

    def order(label: str) -> tuple[bool, int, str]:
        return label in (RARER, NOT_RECORDED), len(label) if label.isdecimal() else 99, label

    return [(label, values == label) for label in sorted(set(values), key=order)]


def _of_field(field: ClinicalField, values: Floats, is_age: bool) -> list[tuple[str, Mask]]:
    levels = [(label, values == position) for position, label in enumerate(field.labels)]
    return [*(levels or _bands(field, values, is_age)), (NOT_RECORDED, np.isnan(values))]


def _bands(field: ClinicalField, values: Floats, is_age: bool) -> list[tuple[str, Mask]]:
    known = values[~np.isnan(values)]
    if not known.size:
        return []
    cuts = [cut for cut in map(float, AGE_CUTS) if known.min() < cut <= known.max()]
    if not is_age or field.unit not in (None, "years") or not cuts:
        # Also for ages in days, in coded bands or of children: thirds, at round numbers.
        thirds = np.quantile(known, [1 / 3, 2 / 3], method="higher")
        step = np.ptp(thirds) or known.std() or 1
        cuts = sorted(set(thirds.round(-math.floor(math.log10(step / 3))).tolist()))
        if cuts[0] <= known.min() < known.max():
            # Many share the lowest value, as with a score of 0, and are a band of their own.
            # The next value is some patient's, so the cut is the roundest number up to it.
            above = known[known > known.min()].min()
            digits = -math.floor(round(math.log10(above - known.min()), 9))
            cut = round(math.floor(round(above * 10.0**digits, 6)) / 10.0**digits, digits)
            cuts = sorted({cut, *cuts[1:]})
    return [
        (f"under {field.quantity(cuts[0])}", values < cuts[0]),
        *(
            (f"{low:.10g} to under {field.quantity(high)}", (low <= values) & (values < high))
            for low, high in pairwise(cuts)
        ),
        (f"{field.quantity(cuts[-1])} and over", values >= cuts[-1]),
    ]

"""The columns that are no fields, were known at entry, and so may explain censoring.

A column from after entry biases the weights, while one that is wrongly left out only leaves them
as they were. So a column is left out at the first doubt.
"""

import math
import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from pipelines.cohort import Cohort
from pipelines.tables.cells import Cells
from pipelines.tables.decoding import Decoder, names_in
from pipelines.tables.later import later_columns
from pipelines.tables.numbers import AmbiguousNumberError
from pipelines.tables.subgroups import NOT_RECORDED, read_labels
from schemas.arrays import Floats, Ints, Mask
from scoring.statistics.censoring import CENSORED_IN_A_STEP, MOST_CATEGORIES, Covariate
from scoring.statistics.outcome import CENSORED, COMPETING, EVENT, TimeToEventOutcome

# With fewer events, nothing shows whether a column came after them.
FEWEST_EVENTS = 30
# No risk factor protects so well that a group has under this share of the events expected of it.
LEAST_OF_EXPECTED = 0.2
# The most that a column may correlate with the times of the events, given the fields.
MOST_CORRELATION = 0.6
# The most that its link with the events may change over time, as a correlation.
MOST_DRIFT = 0.1
_BY_CHANCE = 0.01
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_LATER = re.compile(
    r"follow|censor|cnsr|ltfu|withdr|drop.?out|death|died|deceas|surviv|vital|outcome|event|visits"
    r"|(?<![a-z])(lost|dead|alive|cause|reason|last|end|exit|stop|fu|after|post)(?![a-z])"
)


def read_others(decoder: Decoder, cells: Cells, cohort: Cohort) -> list[Covariate]:
    """The usable ones, for the cohort's rows.

    A definition's own table gives none unless it records which columns the user `excluded`.
    """
    definition, outcome, excluded = cohort.definition, cohort.outcome, cohort.definition.excluded
    if not isinstance(outcome, TimeToEventOutcome) or (excluded is None and definition.source.path):
        return []
    ended = outcome.status != CENSORED
    if (~outcome.known).sum() < CENSORED_IN_A_STEP or ended.sum() < FEWEST_EVENTS:
        return []
    parts = (definition.group, definition.site, definition.date, *definition.outcome.time_columns)
    taken = decoder.index.places_of([*names_in(definition), *parts, *(excluded or ())])
    places = [
        place
        for place, name in enumerate(decoder.index.header)
        if place not in taken and name.strip() and not _LATER.search(_HUMP.sub(" ", name).lower())
    ]
    if not places:
        return []
    years, fields = np.full(len(cells), np.nan), cohort.X.to_numpy()
    years[cohort.position] = outcome.years
    later = later_columns(decoder.index.header, cells, years, definition)
    # A column that was mapped to a field has another name, but parts the rows as the field does.
    seen = {_pattern(values) for values in fields.T}
    basis, groups = _basis(fields[ended]), list(_events_and_expected(outcome))
    columns = (_read(decoder, cells, p, cohort.position) for p in places if p not in later)
    return [
        column
        for column in columns
        if column
        and _pattern(column.values) not in seen
        and not _spares_a_group(_levels(column), groups)
        and not _builds_up(column, outcome)
        and not _tells_the_time(column, ended, outcome.years[ended], basis)
    ]


def _read(decoder: Decoder, cells: Cells, place: int, rows: Ints) -> Covariate | None:
    """Numbers or a few labels. None for a constant, an identifier, dates or free text."""
    name, missing = decoder.index.header[place].strip(), decoder.definition.missing
    try:
        numbers, _, is_word = decoder.values.by_row(cells, place, missing)
    except AmbiguousNumberError:
        return None
    if not is_word[rows].any():
        values = np.where(np.isfinite(numbers), numbers, np.nan)[rows]
        known = values[~np.isnan(values)]
        variety = len(np.unique(known))
        is_serial = variety > 0.9 * len(known) and bool((known % 1 == 0).all())
        is_constant = variety + (len(known) < len(values)) < 2
        return None if is_serial or is_constant else Covariate(name, values)
    distinct = cells.distinct(place)
    if not 1 < len(np.unique(distinct.of_row[rows])) <= MOST_CATEGORIES:
        return None
    labels = read_labels(distinct, decoder.definition)
    codes = np.where(labels == NOT_RECORDED, np.nan, pd.factorize(labels)[0])
    return Covariate(name, codes[rows], "category")


def _pattern(values: Floats) -> bytes:
    return np.asarray(pd.factorize(values)[0]).tobytes()


def _levels(column: Covariate) -> Ints:
    """Each row's category, or its fifth of the numbers. Gaps are a level of their own."""
    values, known = column.values, ~np.isnan(column.values)
    if column.kind == "number":
        cuts = np.quantile(values[known], [0.2, 0.4, 0.6, 0.8])
        # Both sides, so that a value which many share is a level by itself.
        values = np.add(*(np.searchsorted(cuts, values, side) for side in ("left", "right")))
    return np.where(known, values + 1, 0).astype(np.intp)


def _events_and_expected(outcome: TimeToEventOutcome) -> Iterator[tuple[Mask, Floats]]:
    """For each kind of event, and the first third of all: who had one, and each row's due."""
    years, ended = outcome.years, outcome.status != CENSORED
    early = ended & (years <= np.quantile(years[ended], 1 / 3))
    _, place, leaving = np.unique(years, return_inverse=True, return_counts=True)
    at_risk = np.cumsum(leaving[::-1])[::-1]
    for events in (outcome.status == EVENT, outcome.status == COMPETING, early):
        yield events, np.cumsum(np.bincount(place, events) / at_risk)[place]


def _spares_a_group(level: Ints, groups: list[tuple[Mask, Floats]]) -> bool:
    """Whether some level has next to no events, as with "lost", a blank cause or many visits."""
    from scipy.special import pdtr  # Slow to import, and few tables get this far.

    observed = np.array([np.bincount(level, events) for events, _ in groups])
    expected = np.array([np.bincount(level, due) for _, due in groups])
    is_clear = pdtr(observed, expected) < _BY_CHANCE / np.count_nonzero(np.bincount(level))
    return bool((is_clear & (observed < LEAST_OF_EXPECTED * expected)).any())


def _builds_up(column: Covariate, outcome: TimeToEventOutcome) -> bool:
    """Whether early events differ more from those still at risk than late ones do.

    This is Schoenfeld's test. It finds what takes time to happen, such as a treatment begun later.
    """
    order = np.argsort(-outcome.years, kind="stable")
    ended, level = outcome.status[order] != CENSORED, _levels(column)[order]
    at_risk = np.searchsorted(-outcome.years[order], -outcome.years[order][ended], "right")
    time = np.linspace(-1, 1, ended.sum())
    parts = [level == kind for kind in np.unique(level)] if column.kind == "category" else [level]
    for values in parts:
        excess = values[ended] - values.cumsum()[at_risk - 1] / at_risk
        excess -= excess.mean()
        drift = abs(excess @ time)
        is_large = drift > MOST_DRIFT * np.linalg.norm(excess) * np.linalg.norm(time)
        spread = math.sqrt(2) * np.linalg.norm(excess * time)
        if is_large and math.erfc(drift / spread) < _BY_CHANCE / len(parts):
            return True
    return False


def _basis(fields: Floats) -> Floats:
    """Orthonormal columns that span the fields and a constant."""
    filled = pd.DataFrame(fields).fillna(pd.DataFrame(fields).mean()).fillna(0).to_numpy()
    design = np.column_stack([np.ones(len(filled)), filled[:, : len(filled) // 3]])
    return np.linalg.qr(design)[0]


def _tells_the_time(column: Covariate, ended: Mask, years: Floats, basis: Floats) -> bool:
    """Whether it says when the events came, as a count of visits or an age at exit does.

    Censored patients are no evidence, since a true cause of censoring tells their time too.
    """
    values = pd.Series(column.values[ended])
    if column.kind == "category":
        values = pd.Series(years).groupby(values, dropna=False).transform("mean")
    pair = np.column_stack([values.fillna(values.mean()).fillna(0), years])
    own, time = (pair - basis @ (basis.T @ pair)).T
    return bool(abs(own @ time) > MOST_CORRELATION * np.linalg.norm(own) * np.linalg.norm(time))

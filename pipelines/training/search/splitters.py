"""Ways to part a cohort's rows into those that are learned from and those that are predicted.

Whichever is used, no patient has rows on both sides of a split, and a seed gives the same folds.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from pipelines.cohort import Cohort
from schemas.arrays import Ints, Mask
from schemas.errors import UserError
from schemas.text.messages import for_shell
from scoring.statistics.outcome import TimeToEventOutcome
from scoring.statistics.resampling import assign_folds

N_FOLDS = 5
INNER_FOLDS = N_FOLDS - 1
MOST_SITE_FOLDS = 8
# On either side of a split by site or date, so many patients have the outcome and so many do not.
FEWEST_OF_EACH = 10
# The shares of the rows that may count as the latest. The first that can be judged is used.
LATEST_SHARES = (0.25, 0.33, 0.4, 0.5, 0.6, 0.7)
# With follow-up, at least this share of the latest patients must have reached the horizon.
LEAST_SHARE_REACHED = 0.05


class Split(NamedTuple):
    """Row numbers, in rising order."""

    train: Ints
    test: Ints
    # For an outer fold, the splits of its `train` rows on which every choice for it is made.
    inner: Sequence["Split"] = ()


# The outer folds, which test no row twice, and the method in sentences for the report.
Folds: TypeAlias = tuple[list[Split], str]


class Design(NamedTuple):
    """Every split that one training is fitted on."""

    # The final model's winner, calibration and threshold are chosen on these.
    final: list[Split]
    # The headline figures come from these.
    outer: list[Split]
    # For a cohort with dates, one fold that holds out the latest patients.
    latest: list[Split]
    protocol: str
    notes: list[str]


def design_of(cohort: Cohort, seed: int, sample: int | None = None) -> Design:
    """Sites are held out if there are any. `sample` is the size of a large cohort's subsample."""
    outer, method = by_patient(cohort, seed)
    final, latest, notes = [Split(train, test) for train, test, _ in outer], list[Split](), []
    if cohort.site is not None:
        outer, method = by_site(cohort, seed)
    elif sample:
        del outer[1:]
        method = (
            "One holdout of a fifth of the patients. Selection, calibration and the choice of "
            f"the winner used {INNER_FOLDS} inner folds of the others."
        )
    if sample:
        method += f" Candidates were compared on a subsample of about {round(sample, -3):,} rows."
    if cohort.date is not None:
        try:
            latest, also = by_date(cohort, seed)
            method += f" {also}"
        except UserError as error:
            notes.append(for_shell(error))
    return Design(final, outer, latest, method, notes)


def by_patient(cohort: Cohort, seed: int) -> Folds:
    """Random folds, each of which has the others as its inner folds.

    So the fit without folds i and j is an inner fit for both, and nesting costs 15 fits, not 30.
    """
    folds = patient_folds(cohort, N_FOLDS, seed)
    outer = []
    for test in (folds == fold for fold in range(N_FOLDS)):
        train = np.flatnonzero(~test)
        outer.append(Split(train, np.flatnonzero(test), _inner(train, folds[train])))
    return outer, (
        f"Nested cross-validation with {N_FOLDS} outer and {INNER_FOLDS} inner folds. Selection, "
        "calibration, the threshold and the choice of the winner were repeated in each."
    )


def by_site(cohort: Cohort, seed: int) -> Folds:
    """Holds out each site in turn, or groups of whole sites where there are many."""
    assert cohort.site is not None
    _, site, sizes = np.unique(cohort.site, return_inverse=True, return_counts=True)
    fold_of_site, filled = np.zeros_like(sizes), np.zeros(min(len(sizes), MOST_SITE_FOLDS))
    for largest in np.argsort(-sizes, kind="stable"):
        fold_of_site[largest] = filled.argmin()
        filled[fold_of_site[largest]] += sizes[largest]
    outer, tested = [], np.zeros(len(cohort), dtype=bool)
    for test in (fold_of_site[site] == fold for fold in range(len(filled))):
        if fold := _holding_out(cohort, seed, test, ~test):
            outer.append(fold)
            tested |= test
    if not _has_enough(cohort, tested):
        raise UserError(
            f"No site can be held out: that takes {FEWEST_OF_EACH} patients with the outcome "
            "and as many without, both at the held-out sites and at the others. Add another "
            "site's patients, or remove `site` from the definition."
        )
    method = f"Each of the {len(sizes)} sites was held out in turn"
    if len(sizes) > MOST_SITE_FOLDS:
        method = f"The {len(sizes)} sites were held out in {MOST_SITE_FOLDS} groups of whole sites"
    method += (
        ". Selection, calibration, the threshold and the choice of the winner were repeated on "
        f"{INNER_FOLDS} random inner folds of the other sites' patients."
    )
    if not tested.all():
        method += (
            f" The exception is {', '.join(np.unique(cohort.site[~tested]))}, without which too "
            f"few patients remain to learn from; its {(~tested).sum():,} rows are in no figure."
        )
    if any(len(fold.train) + len(fold.test) < len(cohort) for fold in outer):
        method += (
            " Rows at several sites that are one patient's, or alike in every field, were not "
            "learned from when one of them was held out."
        )
    return outer, method


def by_date(cohort: Cohort, seed: int) -> Folds:
    """Holds out the latest patients, and learns from those who entered before them."""
    assert cohort.date is not None
    dates, undated = cohort.date, np.isnat(cohort.date)
    method = "The search was also repeated on the earlier patients, and tried on the latest."
    if undated.any():
        method += f" The {undated.sum():,} rows with no date were on neither side."
    dated = np.sort(dates[~undated])
    for share in LATEST_SHARES if len(dated) else ():
        first = dated[int((1 - share) * len(dated))]
        # Many may share one date, as when only the year is known.
        for latest in filter(partial(_can_be_judged, cohort), (dates >= first, dates > first)):
            if fold := _holding_out(cohort, seed, latest, ~latest & ~undated):
                return [fold], method
    raise UserError(
        f"The latest patients could not be held out: no date has {FEWEST_OF_EACH} patients "
        "with the outcome and as many without on each side of it, followed for long enough."
    )


def patient_folds(cohort: Cohort, n_folds: int, seed: int) -> Ints:
    """Each row's fold, at random by patient, and balanced on events and on censoring."""
    return assign_folds(2 * cohort.y + ~cohort.outcome.known, cohort.patient, n_folds, seed)


def _holding_out(cohort: Cohort, seed: int, test: Mask, allowed: Mask) -> Split | None:
    """Learns from the allowed rows of patients with no row in `test`, if those are enough."""
    train = np.flatnonzero(allowed & ~np.isin(cohort.patient, cohort.patient[test]))
    if not _has_enough(cohort, train):
        return None
    folds = patient_folds(cohort.take(train), INNER_FOLDS, seed)
    return Split(train, np.flatnonzero(test), _inner(train, folds))


def _inner(train: Ints, folds: Ints) -> list[Split]:
    return [Split(train[folds != fold], train[folds == fold]) for fold in np.unique(folds)]


def _can_be_judged(cohort: Cohort, latest: Mask) -> bool:
    outcome = cohort.outcome.take(latest)
    fewest = max(LEAST_SHARE_REACHED * len(outcome), FEWEST_OF_EACH)
    if isinstance(outcome, TimeToEventOutcome) and outcome.reached.sum() < fewest:
        return False
    return _has_enough(cohort, latest)


def _has_enough(cohort: Cohort, rows: Ints | Mask) -> bool:
    return min(cohort.take(rows).patients_by_outcome()) >= FEWEST_OF_EACH

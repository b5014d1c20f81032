from dataclasses import replace

import numpy as np
import pytest

from pipelines.training.search.splitters import MOST_SITE_FOLDS, by_date, by_patient, by_site
from schemas.errors import UserError
from tests.support.follow_up import followed, followed_cohort

ROWS = 1500


def cohort(censoring="none", sites=None, patient=None):
    table = followed(ROWS, censoring)[0]
    if sites:
        table["hospital"] = np.repeat([f"site {i}" for i in range(len(sites))], sites)
    return followed_cohort(table, site=True, date=True, patient=patient)


@pytest.mark.parametrize("splitter", [by_patient, by_site, by_date])
def test_no_patient_is_on_both_sides_of_any_split(splitter):
    patient = np.unique(np.random.default_rng(0).integers(1200, size=ROWS), return_inverse=True)[1]
    folds = splitter(cohort(patient=patient), 0)[0]
    tested = np.concatenate([fold.test for fold in folds])
    assert len(set(tested)) == len(tested)
    for fold in folds:
        assert sorted(np.concatenate([split.test for split in fold.inner])) == list(fold.train)
        for train, test, *_ in (fold, *fold.inner):
            assert not set(patient[train]) & set(patient[test])
            assert set(train) <= set(fold.train)


@pytest.mark.parametrize("sizes", [[750, 750], [800, 696, 3, 1], [50] * 30])
def test_every_row_is_predicted_without_its_site(sizes):
    patients = cohort(sites=sizes)
    folds = by_site(patients, 0)[0]
    assert len(folds) == min(len(sizes), MOST_SITE_FOLDS)
    assert sum(len(fold.test) for fold in folds) == ROWS
    assert not any(set(patients.site[f.train]) & set(patients.site[f.test]) for f in folds)


def test_a_site_that_the_others_cannot_do_without_is_named():
    patients = cohort()
    small = np.isin(np.arange(ROWS), [*np.flatnonzero(patients.y)[:12], *range(0, ROWS, 50)])
    # The small site's patients are all known at the large one too.
    twins = patients.take(np.r_[:ROWS, np.flatnonzero(small)])
    twins = replace(twins, site=np.repeat(["Large", "Small"], [ROWS, small.sum()]).astype(object))
    folds, method = by_site(twins, 0)
    assert [set(twins.site[fold.test]) for fold in folds] == [{"Small"}]
    assert "The exception is Large" in method
    assert "several sites" in method


@pytest.mark.parametrize("sizes", [[ROWS], [ROWS - 8, 8]])
def test_sites_that_cannot_be_held_out_are_refused(sizes):
    with pytest.raises(UserError, match="remove `site`"):
        by_site(cohort(sites=sizes), 0)


def test_the_latest_quarter_is_predicted_from_earlier_dated_patients():
    patients = cohort()
    patients.date[:30] = np.datetime64("NaT")
    [fold] = by_date(patients, 0)[0]
    assert patients.date[fold.train].max() < patients.date[fold.test].min()
    assert len(fold.train) + len(fold.test) == ROWS - 30
    assert len(fold.test) == pytest.approx(ROWS / 4, abs=15)


def test_the_latest_patients_go_back_far_enough_for_some_to_reach_the_horizon():
    patients = cohort("entry")
    [fold] = by_date(patients, 0)[0]
    assert patients.outcome.reached[fold.test].mean() >= 0.05
    assert len(fold.test) > 0.4 * ROWS


def test_one_date_for_everyone_cannot_be_split():
    patients = cohort()
    patients.date[:] = patients.date[0]
    with pytest.raises(UserError, match="no date"):
        by_date(patients, 0)

"""Patients who are, or may be, outside a population stay out of training and of comparisons."""

import numpy as np
import pytest

import corisk
from pipelines.evidence.gather import gather_evidence
from pipelines.graphs.equations import load_equation
from pipelines.synthetic import MAP, generate, write
from pipelines.tables import TableSource, WholeTable, load_cohort
from pipelines.validation.comparators import score_comparator
from schemas.definition import Definition

DIABETES, REGIONS = ["yes", "unsure", *["no"] * 8], ["low", "moderate", "high"]


@pytest.fixture
def local(settings):
    """A table with all of SCORE2's inputs and diabetes, and a way to draft its definition."""
    table, options = write(generate(300), "durations")
    table = table.assign(age=table.age.clip(40, 69), diabetes=np.resize(DIABETES, 300))
    table = table.drop(columns=["hospital", "entered"]).assign(region=np.resize(REGIONS, 300))
    mapping = MAP | {"region": "region"}

    def draft(**more):
        return corisk.init("own", table, map=mapping, **options, **more).definition

    return table, draft


def test_training_leaves_out_those_whose_exclusion_is_in_doubt(local, settings):
    table, draft = local
    population = load_equation("score2").card.definition.population
    keys = draft(exclude="diabetes").model_dump() | {"population": population.model_dump()}
    definition = Definition.model_validate(keys)
    left_out = load_cohort(definition, settings, TableSource(table)).left_out
    assert left_out == {"outside the population": 30, "whose eligibility is in doubt": 30}


@pytest.mark.parametrize("given", ["input", "column", "mapped"])
def test_a_comparator_is_not_given_patients_whom_it_may_exclude(local, settings, given):
    table, draft = local
    definition = draft(exclude=None if given == "input" else "diabetes")
    cohort, source = load_cohort(definition, settings, TableSource(table)), TableSource(table)
    if given == "mapped":
        source = TableSource(table.rename(columns={"diabetes": "DM"}), mapping={"diabetes": "DM"})
    applied = score_comparator(
        load_equation("score2"), cohort, ["age"], WholeTable.read(source, []), {}
    )
    risk = np.linspace(0.01, 0.3, 300)
    evidence = gather_evidence(cohort, risk, risk > 0.1, 0, comparators={"score2": applied})
    [compared] = evidence.comparisons
    assert (compared.rows, compared.left_out["eligibility in doubt"]) == (240, 30)

import numpy as np
import pandas as pd

from pipelines.graphs.equations import load_equation
from pipelines.tables import TableSource, WholeTable
from pipelines.tables.overlap.duplicates import split_chance_duplicates
from pipelines.tables.patients import read_patients
from pipelines.validation.definition import definition_for
from pipelines.validation.options import ValidationOptions
from schemas.records import RecordSchema

ROWS = 300
RNG = np.random.default_rng(0)
# Many of these agree in all of SCORE2's fields, but none in weight.
COARSE = pd.DataFrame(
    {
        "age": RNG.integers(40, 70, ROWS),
        "sex": RNG.choice(["female", "male"], ROWS),
        "current_smoker": RNG.integers(2, size=ROWS),
        "systolic_bp": RNG.choice([120, 130, 140, 150], ROWS),
        "total_cholesterol": 200,
        "hdl": 50,
        "region": "low",
        "event": RNG.integers(2, size=ROWS),
        "weight": RNG.normal(80, 10, ROWS),
    }
)


def counts(table, **options):
    """How many patients the model's fields show, and how many the whole table does."""
    card, whole = load_equation("score2").card, WholeTable.read(TableSource(table), [])
    definition = definition_for(
        whole, card.definition, ValidationOptions(target="event", **options)
    )
    cohort = read_patients(RecordSchema(definition, card.features), whole).patients
    return len(set(cohort.patient)), len(set(split_chance_duplicates(cohort, whole.cells).patient))


def test_rows_alike_in_a_few_fields_are_different_patients():
    by_fields, told = counts(COARSE)
    assert by_fields < told == ROWS


def test_copies_of_whole_rows_stay_one_patient():
    assert counts(pd.concat([COARSE] * 3))[1] == ROWS


def test_a_key_still_joins_a_patients_rows():
    keyed = COARSE.assign(mrn=range(ROWS))
    assert counts(pd.concat([keyed, keyed.assign(weight=0)]), group="mrn")[1] == ROWS


def test_rows_that_no_two_patients_would_share_stay_one_patient_whatever_else_differs():
    fine = COARSE.assign(
        total_cholesterol=np.linspace(180, 260, ROWS), hdl=np.linspace(40, 70, ROWS)
    ).eval("systolic_bp = systolic_bp + weight / 10")
    assert counts(pd.concat([fine, fine[:20].assign(weight=0)])) == (ROWS, ROWS)

"""The rules around an equation's arithmetic: edges, bounds, units and who is outside."""

from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest

import corisk
from pipelines.graphs.equations import load_equation
from pipelines.graphs.equations.probes import made_up_patients
from pipelines.graphs.importing import import_model
from pipelines.tables import CheckedTable, TableSource
from pipelines.training.options import TrainingOptions
from pipelines.training.search.choice import choose
from schemas.bands import Bands
from schemas.catalogue import load_definition
from schemas.equation import EQUATIONS_DIR, GUIDELINE_EQUATIONS
from schemas.errors import RefusedError, UserError
from schemas.standard import standard_fields
from scoring.inference.scorer import Scorer
from scoring.storage.files import StoredModel
from tests.pipelines.graphs.equations.test_published_values import answer, problems, scorer

FLAGS = "typical_chest_pain", "atypical_chest_pain", "nonanginal_chest_pain", "dyspnoea"
# The lowest and the highest ordinary value, in two units that lie far enough apart to be told.
ORDINARY = {
    "hba1c": {"%": (4, 16), "mmol/mol": (20, 150)},
    "total_cholesterol": {"mg/dL": (90, 450), "mmol/L": (2.3, 12)},
    "hdl": {"mg/dL": (15, 120), "mmol/L": (0.4, 3.1)},
    "ldl": {"mg/dL": (25, 350), "mmol/L": (0.6, 9)},
    "triglycerides": {"mg/dL": (46, 1000), "mmol/L": (0.5, 12)},
    "glucose": {"mg/dL": (60, 500), "mmol/L": (3.3, 28)},
    "fasting_glucose": {"mg/dL": (60, 500), "mmol/L": (3.3, 28)},
    "creatinine": {"mg/dL": (0.4, 8), "µmol/L": (35, 700)},
    "systolic_bp": {"mmHg": (80, 240), "kPa": (10, 32)},
    "diastolic_bp": {"mmHg": (40, 140), "kPa": (5, 19)},
    "height": {"cm": (135, 210), "m": (1.35, 2.1), "in": (53, 83)},
}
# Their units share ordinary values, so no range could tell them apart.
OVERLAPPING = {"age", "weight", "uacr"}


def in_a_table(name, tmp_path, field, *texts, **options):
    """What the equation sees for a field in a file, or None where the row is refused."""
    rows = pd.DataFrame([scorer(name).card.example | {field: text} for text in texts])
    rows.to_csv(tmp_path / "rows.csv", index=False)
    source = TableSource(tmp_path / "rows.csv", **options)
    table = CheckedTable(scorer(name).schema, source)
    [batch] = table
    refused = batch.refusals.astype(bool)
    return [None if no else x for no, x in zip(refused, batch.columns[field], strict=True)]


@pytest.mark.parametrize("name", GUIDELINE_EQUATIONS)
def test_a_band_lies_wholly_on_one_side_of_the_threshold(name):
    card = scorer(name).card
    scores = scorer(name).score(made_up_patients(card.definition, card.features), explain=False)
    first = card.definition.bands.edges.index(card.threshold.value) + 1
    assert 0 < scores.prediction.mean() < 1
    assert (scores.prediction == (scores.band >= first)).all()


@pytest.mark.parametrize("includes", [None, "lower", "upper"])
def test_every_tabulated_risk_is_exactly_at_a_threshold_of_its_own_size(includes):
    stored = load_equation("esc-2019")
    rows = np.array(list(product(range(35, 85, 10), (0, 1), range(4))), dtype=float)
    percents = (100 * scorer("esc-2019").score(rows).probability).round()
    for percent in set(percents) - {0}:
        edge = percent / 100
        bands = includes and Bands(source="A", labels=("a", "b"), edges=(edge,), includes=includes)
        changes = {
            "threshold": stored.card.threshold.model_copy(update={"value": edge}),
            "definition": stored.card.definition.model_copy(update={"bands": bands}),
        }
        card = stored.card.model_copy(update=changes)
        scores = Scorer(StoredModel.of(stored.graph, card)).score(rows, explain=False)
        expected = percents > percent if includes == "upper" else percents >= percent
        assert (scores.probability[percents == percent] == edge).all()
        assert (scores.prediction == expected).all()
        assert not bands or (scores.band == expected).all()


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("threshold = 0.10", "threshold = 0.05", "choose from 0.02, 0.1, 0.2"),
        ("0.20]", "0.20]\nby_age = [{ from_age = 50, edges = [0.05, 0.15, 0.2] }]", "from 0.2,"),
        ("0.20]", "0.20]\nby_age = [{ from_age = 50, edges = [0.05, 0.15, 0.3] }]", "every age"),
    ],
)
def test_an_equation_whose_threshold_is_no_edge_is_refused(settings, tmp_path, old, new, said):
    text = (EQUATIONS_DIR / "score2.toml").read_text().replace(old, new)
    (tmp_path / "own.toml").write_text(text)
    with pytest.raises(UserError, match=said):
        corisk.register("own", tmp_path / "own.toml")


def test_training_and_importing_take_only_an_edge(tmp_path):
    definition = load_definition("cleveland", tmp_path)
    assert TrainingOptions(threshold=0.15).applied_to(definition).bands
    for attempt in (
        lambda: TrainingOptions(threshold=0.2).applied_to(definition),
        lambda: TrainingOptions().applied_to(definition.model_copy(update={"threshold": 0.2})),
        lambda: import_model(tmp_path / "model.onnx", definition, threshold=0.2),
    ):
        with pytest.raises(UserError, match="is no edge of the bands"):
            attempt()


def test_a_statistical_threshold_is_lowered_to_an_edge():
    rng = np.random.default_rng(0)
    log_odds = rng.normal(size=2000)
    rows = (rng.logistic(size=2000) < log_odds).astype(int), np.ones(2000), np.arange(2000)
    assert 0.15 < choose(*rows, [log_odds], None).threshold < 0.5
    found = [choose(*rows, [log_odds], None, edges=e).threshold for e in [(0.05, 0.15, 0.5), [0.6]]]
    assert found == [0.15, 0.6]


def test_no_range_admits_the_ordinary_values_of_another_unit():
    fields = standard_fields()
    assert {name for name, x in fields.items() if x.other_units} == {*ORDINARY, *OVERLAPPING}
    for name, ordinary in ORDINARY.items():
        for meant, chosen in permutations(ordinary, 2):
            (least, most), (low, high) = ordinary[meant], fields[name].written_in(chosen).range
            assert most < low or least > high, (name, meant, chosen)
            assert low <= ordinary[chosen][0] < ordinary[chosen][1] <= high


def test_hba1c_in_the_wrong_unit_is_refused(tmp_path):
    assert "would fit as mmol/mol" in problems("score2-diabetes", hba1c=22)[0].message
    mapping = {"hba1c": "hba1c:mmol/mol"}
    read = in_a_table("score2-diabetes", tmp_path, "hba1c", 9.5, 53, mapping=mapping)
    assert read == [None, pytest.approx(7, abs=0.01)]


@pytest.mark.parametrize(
    ("text", "like"),
    [("<100", 99), ("<10", 9), ("<1", 0), ("<400", 399), (">400", 401), (">0", 1), ("≥100", 100)],
)
def test_a_bound_is_read_on_its_side_of_a_step(tmp_path, text, like):
    example = scorer("cacs-cl").card.example
    read = in_a_table("cacs-cl", tmp_path, "calcium_score", text)[0]
    risks = {answer("cacs-cl", **example | {"calcium_score": x}).probability for x in (text, read)}
    assert risks == {answer("cacs-cl", **example | {"calcium_score": like}).probability}


@pytest.mark.parametrize(
    ("name", "field", "outside", "inside"),
    [
        ("score2-diabetes", "egfr", "<45", ">45"),
        ("score2-op", "age", ">89", "<90"),
        ("pooled-cohort", "total_cholesterol", ">320", "<320"),
        ("score2-diabetes", "diabetes_type", "type 1", "type 2"),
        ("score2-diabetes", "diabetes_type", "other", None),
        ("score2-diabetes", "severe_kidney_disease", True, False),
        ("score2-diabetes", "dialysis", True, False),
        ("framingham-2008", "heart_failure", True, False),
        ("framingham-2008-lipids", "heart_failure", True, None),
    ],
)
def test_who_is_outside_is_refused_in_a_record_and_a_table(tmp_path, name, field, outside, inside):
    [problem] = problems(name, **{field: outside})
    assert (problem.field, problem.rule) == (field, "population")
    record = scorer(name).schema.check(scorer(name).card.example | {field: inside})
    assert (field in record.unchecked) == (inside is None)
    read = in_a_table(name, tmp_path, field, outside, inside)
    assert [x is None for x in read] == [True, False]


def test_a_point_that_could_set_off_thousands_is_not_guessed_at(tmp_path):
    for text in ("1.200", ">1.000", "1.200 Agatston units"):
        assert problems("cacs-cl", calcium_score=text)[0].rule == "type"
        with pytest.raises(UserError, match="decimals or thousands"):
            in_a_table("cacs-cl", tmp_path, "calcium_score", text, "40")
    frame = pd.DataFrame([scorer("cacs-cl").card.example | {"calcium_score": "1.200"}])
    with pytest.raises(UserError, match="decimals or thousands"):
        list(CheckedTable(scorer("cacs-cl").schema, TableSource(frame)))
    assert in_a_table("cacs-cl", tmp_path, "calcium_score", "1.200", "40.5") == [1.2, 40.5]
    assert in_a_table("cacs-cl", tmp_path, "calcium_score", "1.200", "40,5") == [1200, 40.5]
    assert in_a_table("score2", tmp_path, "hdl", "1.200", mapping={"hdl": "hdl:mmol/L"})[0] > 46


@pytest.mark.parametrize("name", ["rf-cl", "cacs-cl"])
@pytest.mark.parametrize("age", [30, 80])
def test_a_further_symptom_never_lowers_the_likelihood(name, age):
    patient = scorer(name).card.example | {"age": age, "main_symptom": None}
    risk = {
        has: answer(name, **patient, **dict(zip(FLAGS, has, strict=True))).probability
        for has in product((0, 1), repeat=4)
    }
    for fewer, more in permutations(risk, 2):
        assert risk[fewer] <= risk[more] or not np.less_equal(fewer, more).all()


def test_a_bound_at_the_end_of_what_is_possible_is_accepted():
    schema, example = scorer("score2").schema, scorer("score2").card.example
    assert schema.values_of(example | {"hdl": "<5"})["hdl"] == 5
    with pytest.raises(RefusedError):
        schema.check(example | {"hdl": "<4"})

"""A version on another definition's patients: applied to them, and extended with local terms."""

import hashlib
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

import corisk
from benchmarks.testbed.versions import stored_model
from pipelines.graphs.card_parts import typical_value
from pipelines.graphs.equations import apply_version, compose, extend, load_equation
from pipelines.graphs.equations.table_fields import without_chest_pain
from pipelines.graphs.writer import GraphWriter
from pipelines.synthetic import MAP, generate, write
from pipelines.tables import TableSource, load_cohort
from schemas.card import Card, InputProfile, Threshold
from schemas.catalogue import load_definition
from schemas.definition import Definition
from schemas.errors import RefusedError, UserError
from scoring.inference.scorer import Scorer
from scoring.storage.files import StoredModel
from scoring.storage.settings import Settings

MODERATE = {"region": "moderate"}
BARE = {"type": "number", "label": "No unit"}
# Other names, units and orders of labels than SCORE2's.
FIELDS = {
    "years": {"type": "number", "label": "Age", "role": "age", "unit": "years"},
    "gender": {"type": "category", "label": "Sex", "role": "sex", "categories": {"M": [], "F": []}},
    "smokes": {"standard": "current_smoker"},
    "sbp": {"standard": "systolic_bp"},
    "chol": {"standard": "total_cholesterol", "unit": "mmol/L"},
    "hdl": {"standard": "hdl", "unit": "mmol/L"},
    "diabetes": {"type": "flag", "label": "Diabetes"},
    "crp": {"type": "number", "label": "CRP", "range": [0, 100]},
}
# The first two are the paper's man and woman, whose risks are 8.1% and 5.2%.
X = pd.DataFrame(
    [
        [50, 0, 1, 140, 6.3, 1.4, 0, 2],
        [50, 1, 1, 140, 6.3, 1.4, 0, np.nan],
        [75, 0, 1, 140, 6.3, 1.4, 0, 2],
        [60, 0, 0, 120, 5.0, 1.0, 1, 9],
        [50, 0, 1, np.nan, 6.3, 1.4, 0, 2],
    ],
    columns=list(FIELDS),
    dtype=float,
)


def clinic(**fields):
    kept = {name: field for name, field in (FIELDS | fields).items() if field}
    return Definition(name="clinic", title="Clinic", outcome={"label": "An event"}, fields=kept)


def built_in(name):
    return load_definition(name, Settings().datasets_dir)


def test_names_units_and_labels_are_converted_and_each_row_left_out_has_its_reason():
    applied = apply_version(load_equation("score2"), clinic(), X, MODERATE)
    assert applied.probability == pytest.approx(
        [0.081, 0.052, *[np.nan] * 3], abs=5e-4, nan_ok=True
    )
    assert applied.left_out == {
        "age outside 40 to 69.99 years": 1,
        "excluded by diabetes": 1,
        "no usable systolic_bp": 1,
    }
    assert "this site's setting" in applied.notes[0]
    assert "No column was read as known_cardiovascular_disease" in applied.notes[1]


def test_a_constant_column_that_init_left_out_is_not_called_absent(tmp_path, monkeypatch):
    monkeypatch.setenv("CORISK_HOME", str(tmp_path))
    table, options = write(generate(600))
    table = table.assign(known_cardiovascular_disease="no", diabetes="no")
    definition = corisk.init("clinic", table, map=MAP, site="hospital", **options).definition
    assert "known_cardiovascular_disease" not in definition.fields
    cohort = load_cohort(definition, Settings(), TableSource(table))
    notes = apply_version(load_equation("score2"), definition, cohort.X, MODERATE).notes
    [note] = [each for each in notes if "known_cardiovascular_disease" in each]
    assert note.startswith("No column was read as ")


@pytest.mark.parametrize(
    ("fields", "site_values", "obstacle"),
    [
        ({}, {}, "no column was read as region .*CORISK_REGION"),
        ({"hdl": None}, MODERATE, "no column was read as hdl$"),
        ({"hdl": BARE | {"unit": "mg/L"}}, MODERATE, "in the definition is mg/dL or mmol/L"),
        ({"gender": FIELDS["gender"] | {"categories": {"1": [], "2": []}}}, MODERATE, "labels"),
        ({"years": FIELDS["years"] | {"unit": "months"}}, MODERATE, "none of these patients"),
    ],
)
def test_what_cannot_be_applied_says_why(fields, site_values, obstacle):
    definition = clinic(**fields)
    table = X[list(definition.fields)]
    assert np.isnan(
        apply_version(load_equation("score2"), definition, table, site_values).log_odds
    ).all()
    with pytest.raises(
        UserError, match=f"cannot start from score2, since .*{obstacle.rstrip('$')}"
    ):
        extend(load_equation("score2"), definition, table, site_values)


def test_a_unit_that_is_not_stated_is_taken_only_when_no_other_fits():
    definition, table = clinic(years=None, age=BARE, hdl=BARE), X.rename(columns={"years": "age"})
    applied = apply_version(load_equation("score2"), definition, table, MODERATE)
    assert applied.probability[0] == pytest.approx(0.081, abs=5e-4)
    assert applied.notes[-1].endswith("age in years, hdl in mmol/L.")
    scorer, _ = extended(load_equation("score2"), definition, table)
    assert scorer.card.definition.fields["hdl"].unit == "mmol/L"

    # 18 is possible both as a percentage and in mmol/mol.
    either = apply_version(load_equation("score2-diabetes"), clinic(hba1c=BARE), X.assign(hba1c=18))
    assert "hba1c needs to be a number whose `unit`" in either.obstacle


def test_the_main_symptom_is_read_from_flags_or_from_a_category():
    flags = built_in("z-alizadeh-sani")
    rows = pd.DataFrame(0.0, range(3), list(flags.fields)).assign(
        age=75.0, sex=1.0, typical_chest_pain=[1.0, 0, 0], dyspnoea=[1.0, 1, 0]
    )
    assert apply_version(load_equation("esc-2019"), flags, rows).probability == pytest.approx(
        [0.52, 0.32, 0.24]
    )
    assert without_chest_pain(flags, rows).tolist() == [False, True, True]
    applied = apply_version(load_equation("esc-2019"), flags, rows.drop(columns="dyspnoea"))
    assert applied.probability == pytest.approx([0.52, 0.24, 0.24])
    assert "No column was read as dyspnoea" in applied.notes[-1]
    rows = pd.DataFrame({"age": 75.0, "sex": 1.0, "chest_pain": [1.0, 3, np.nan]})
    applied = apply_version(load_equation("esc-2019"), built_in("cleveland"), rows)
    assert applied.probability == pytest.approx([0.34, 0.24, np.nan], nan_ok=True)
    assert "Having no chest pain counts as non-anginal." in applied.notes
    assert without_chest_pain(built_in("cleveland"), rows).tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("dataset", "name", "rows", "auroc", "mean_risk"),
    [
        ("framingham", "framingham-2008", 4168, 0.719, 0.124),
        ("z-alizadeh-sani", "diamond-forrester", 303, 0.838, 0.655),
        ("z-alizadeh-sani", "cad-consortium-basic", 303, 0.848, 0.489),
        ("z-alizadeh-sani", "cad-consortium-clinical", 303, 0.879, 0.479),
        ("z-alizadeh-sani", "esc-2019", 303, 0.806, 0.227),
        ("z-alizadeh-sani", "rf-cl", 298, 0.862, 0.151),
        ("cleveland", "diamond-forrester", 303, 0.557, 0.275),
        ("cleveland", "cad-consortium-basic", 303, 0.628, 0.259),
        ("cleveland", "esc-2019", 303, 0.626, 0.112),
    ],
)
def test_figures_on_the_public_tables(shared_data, dataset, name, rows, auroc, mean_risk):
    cohort = load_cohort(built_in(dataset), Settings(data_dir=shared_data))
    risk = apply_version(load_equation(name), cohort.definition, cohort.X).probability
    scored = ~np.isnan(risk)
    assert scored.sum() == rows
    assert roc_auc_score(cohort.y[scored], risk[scored]) == pytest.approx(auroc, abs=1e-3)
    assert risk[scored].mean() == pytest.approx(mean_risk, abs=1e-3)


def local_graph(*, is_additive):
    """0.3 + 0.8 * anchor + 0.05 * crp, with the anchor in the first column."""
    writer = GraphWriter()
    terms = writer("Mul", writer.filled("inputs", [-3.0, 4.0]), [0.8, 0.05])
    outputs = {"log_odds": writer("Add", writer("ReduceSum", terms, [1], keepdims=0), 0.3)}
    return writer.serialise(2, outputs | ({"contributions": terms} if is_additive else {}))


def extended(start, definition, table, *, is_additive=True):
    """The extended model, and what it should answer for the rows that it keeps."""
    extension = extend(start, definition, table, MODERATE)
    kept = ~np.isnan(extension.log_odds)
    definition, table = extension.definition, extension.X[kept]
    typical = partial(typical_value, SimpleNamespace(definition=definition, X=table))
    local = local_graph(is_additive=is_additive)
    graph, features, reference, patient = compose(
        start, definition, table, local, ["start", "crp"], "start", typical
    )
    card = Card(
        definition=definition,
        inputs=dict.fromkeys(features, InputProfile()),
        graph_sha256=hashlib.sha256(graph).hexdigest(),
        threshold=Threshold(value=0.1, origin="option", note=""),
        reference=reference,
        reference_patient=patient,
        example={name: typical(name) for name in definition.needed(features)},
    )
    scorer = Scorer(StoredModel.of(graph, card))
    scores = scorer.score(table[features].to_numpy())
    expected = 0.3 + 0.8 * extension.log_odds[kept] + 0.05 * table["crp"].fillna(4).to_numpy()
    assert scores.probability == pytest.approx(expit(expected))
    assert logit(scorer.baseline) + scores.contributions.sum(axis=1) == pytest.approx(expected)
    return scorer, scores


def test_an_extended_equation_has_its_population_and_its_scaled_contributions():
    start = load_equation("score2")
    scorer, scores = extended(start, clinic(), X)
    assert scorer.features == ["years", "gender", "smokes", "sbp", "chol", "hdl", "crp", "region"]
    assert scorer.card.reference_patient["gender"] == "F"
    theirs = Scorer(start).score(np.array([[50, 1, 1, 140, 6.3 * 38.67, 1.4 * 38.67, 1]]))
    ours = np.delete(scores.contributions[0], 6)
    assert ours == pytest.approx(0.8 * theirs.contributions[0])

    for change, rule in [
        ({"years": 75}, "population"),
        ({"pregnant": True}, "population"),
        ({"sbp": None}, "not_null"),
        ({"region": None}, "not_null"),
        ({"hdl": 6.4}, "contradiction"),
    ]:
        with pytest.raises(RefusedError) as refusal:
            scorer.schema.check(scorer.card.example | change)
        assert [problem.rule for problem in refusal.value.problems] == [rule]


def test_an_exclusion_that_is_a_local_field_becomes_a_local_term():
    extension = extend(load_equation("score2"), clinic(), X, MODERATE)
    assert not np.isnan(extension.log_odds[3])
    assert (extension.definition.always, extension.definition.never) == (("diabetes",), ("region",))
    assert any("not meant for patients with diabetes" in note for note in extension.notes)


@pytest.mark.parametrize(("years", "is_noted"), [(5, True), (10, False)])
def test_a_start_with_another_horizon_is_said_to_have_one(years, is_noted):
    outcome = clinic().outcome.model_copy(update={"horizon_years": years})
    definition = clinic().model_copy(update={"outcome": outcome})
    notes = extend(load_equation("score2"), definition, X, MODERATE).notes
    assert any("10 years, and this model has a horizon of" in note for note in notes) == is_noted


def test_a_label_that_the_start_has_no_answer_for_is_refused():
    gender = FIELDS["gender"] | {"categories": {"M": [], "F": [], "unknown": []}}
    with pytest.raises(UserError, match="gender needs the labels female, male"):
        extend(load_equation("score2"), clinic(gender=gender), X, MODERATE)


def test_a_local_model_that_is_not_additive_is_explained_against_reference_rows():
    scorer, _ = extended(load_equation("score2"), clinic(), X, is_additive=False)
    assert scorer.card.reference
    assert scorer.card.reference_patient is None


@pytest.mark.parametrize("model", ["additive", "tree"])
def test_a_trained_version_can_be_the_start(model):
    scorer, _ = extended(stored_model(model=model), clinic(), X[X["sbp"].notna()])
    assert scorer.graph.explains_itself == (model == "additive")


def test_derived_inputs_of_the_start_are_derived_when_it_is_served():
    names = "age", "sex", "typical_chest_pain", "atypical_chest_pain", "nonanginal_chest_pain"
    fields = {name: {"standard": name} for name in (*names, "dyspnoea")} | {"crp": FIELDS["crp"]}
    definition = clinic(**dict.fromkeys(FIELDS) | fields)
    table = pd.DataFrame([[60.0, 1, 0, 1, 0, 0, 3]], columns=list(fields))
    scorer, scores = extended(load_equation("cad-consortium-basic"), definition, table)
    record = scorer.schema.check(table.iloc[0].to_dict() | {"sex": "male"})
    assert scorer.answer([record])[0].probability == pytest.approx(scores.probability[0])

import json
from itertools import product

import pytest

from benchmarks.testbed.pathways import assess, assessor, compiled, equations_of
from pipelines.graphs.pathways.compiler import compile_pathway
from schemas.errors import RefusedError, UserError
from schemas.pathway import PATHWAYS_DIR, pathway_names


def example(name, **changes):
    return assess(name, **dict(assessor(name).card.example) | changes)


@pytest.mark.parametrize("name", pathway_names())
def test_a_built_in_pathway_gives_its_examples_and_always_the_same_bytes(name):
    stored = compiled(name).stored
    compiled(name).check(equations_of(stored))
    assert compile_pathway(PATHWAYS_DIR / f"{name}.toml", name).stored == stored


@pytest.mark.parametrize("name", pathway_names())
def test_not_covered_never_reads_as_no_treatment(name):
    texts = [case.text for code, case in assessor(name).pathway.cases if code == "not-covered"]
    assert texts
    assert all("not rule out" in text or "advises a lipid-lowering drug" in text for text in texts)
    with pytest.raises(RefusedError, match="age"):
        assess(name, age=12)


def test_patients_who_were_labelled_from_the_guidelines(shared_data):
    if not (file := shared_data.parent / "reference" / "pathways.json").is_file():
        pytest.skip("needs reference/pathways.json beside the public tables")
    cases = json.loads(file.read_text())
    for name in ("esc-lipids", "uspstf-statins"):
        for case in cases[name]:
            reply = assess(name, **case["patient"])
            found = reply.advice.code, reply.category, reply.ldl_goal
            assert found == (case["advice"], case["category"], case.get("ldl_goal")), case["id"]
            risk = reply.risk and (reply.risk.model, round(reply.risk.probability, 4))
            assert risk == (case["equation"] and (case["equation"], case["risk"])), case["id"]


@pytest.mark.parametrize(
    ("changes", "category", "row"),
    [
        ({"age": 40, "current_smoker": False, "systolic_bp": 105}, "low", "nnnnc"),
        ({"current_smoker": False}, "moderate", "nnncc"),
        ({}, "high", "nnctt"),
        ({"calcium_score": 301}, "very high", "ccttt"),
        ({"known_cardiovascular_disease": True}, "very high", "ttttt"),
    ],
)
def test_the_drug_goes_by_category_and_ldl(changes, category, row):
    in_mg = [(20, 54), (55, 69), (70, 99), (100, 115), (116, 189)]
    in_mmol = [(0.6, 1.39), (1.4, 1.79), (1.8, 2.58), (2.6, 2.99), (3.0, 4.89)]
    for letter, mg, mmol in zip(row, in_mg, in_mmol, strict=True):
        for ldl in (*mg, *(38.67 * each for each in mmol)):
            reply = example("esc-lipids", **changes, ldl=ldl)
            assert (reply.category, reply.advice.code[0]) == (category, letter), ldl


def test_a_treated_patient_gets_no_equation_and_a_warning_only_above_the_goal():
    treated = {"lipid_medication": True, "known_cardiovascular_disease": True}
    replies = [example("esc-lipids", **treated, ldl=ldl) for ldl in (54, 55, None)]
    assert {reply.advice.code for reply in replies} == {"already-treated"}
    assert [reply.advice.urgency for reply in replies] == [0, 2, 1]
    assert example("esc-lipids", lipid_medication=True).risk is None


WELL = {"age": 38, "current_smoker": False, "hypertension": False, "systolic_bp": 120}
DIABETIC = {"diabetes": True, "diabetes_type": "type-1", "diabetes_onset_age": 30, "uacr": 5}


@pytest.mark.parametrize(
    ("others", "field", "short", "reached", "category"),
    [
        ({}, "total_cholesterol", 310, 311, "high"),
        ({}, "systolic_bp", 179, 180, "high"),
        ({}, "diastolic_bp", 109, 110, "high"),
        ({}, "egfr", 60, 59, "high"),
        ({}, "egfr", 30, 29, "very high"),
        ({}, "calcium_score", 300, 301, "very high"),
        ({"familial_hypercholesterolaemia": True}, "bmi", 29, 30, "very high"),
        (DIABETIC, "age", 35, 34, "moderate"),
        (DIABETIC, "diabetes_onset_age", 29, 28, "high"),
        (DIABETIC, "diabetes_onset_age", 18, 17, "very high"),
        (DIABETIC, "current_smoker", False, True, "high"),
        (DIABETIC, "uacr", 2.9 * 8.84, 3.0 * 8.84, "very high"),
        (DIABETIC | {"bmi": 31, "hypertension": True}, "dyslipidaemia", False, True, "very high"),
    ],
)
def test_each_override_begins_at_its_edge(others, field, short, reached, category):
    replies = [example("esc-lipids", **WELL | others | {field: x}) for x in (short, reached)]
    assert [each.category == category for each in replies] == [False, True]


def test_albuminuria_without_diabetes_is_noted_from_its_edge_in_mmol():
    notes = [" ".join(example("esc-lipids", uacr=8.84 * x).notes) for x in (2.9, 3.0)]
    assert ["albuminuria" in each for each in notes] == [False, True]


@pytest.mark.parametrize(("field", "short", "reached"), [("hdl", 40, 39), ("ldl", 130, 131)])
def test_lipids_alone_are_a_risk_factor_for_the_task_force(field, short, reached):
    well = WELL | {"age": 72, "bp_medication": False, "ldl": 110}
    replies = [example("uspstf-statins", **well | {field: x}) for x in (short, reached)]
    assert [each.advice.code for each in replies] == ["no-drug", "treat"]


def test_the_test_for_chest_pain_follows_the_likelihood():
    tests, found = {0.05: "defer", 0.15: "ct-or-calcium", 0.5: "ct-or-imaging", 1: "imaging"}, set()
    factors = ["family_history", "ever_smoker", "dyslipidaemia", "hypertension", "diabetes"]
    for age, symptom, has in product(
        range(30, 81), ("non-anginal", "typical-angina"), (False, True)
    ):
        patient = dict.fromkeys(factors, has) | {"age": age, "main_symptom": symptom}
        reply = example("esc-chest-pain", **patient)
        assert reply.advice.code == tests[min(x for x in tests if reply.risk.probability <= x)]
        found.add(reply.advice.code)
    assert len(found) == 4


def test_an_ldl_at_an_edge_in_mmol_has_reached_it():
    assert example("esc-lipids", current_smoker=False, ldl=4.9 * 38.67).category == "high"
    treated = {"lipid_medication": True, "known_cardiovascular_disease": True}
    assert example("esc-lipids", **treated, ldl=1.4 * 38.67).advice.label == "Treated, above goal"


@pytest.mark.parametrize("name", ["esc-lipids", "uspstf-statins"])
def test_a_lipid_drug_in_pregnancy_is_urgent(name):
    replies = [assess(name, pregnant=True, lipid_medication=x) for x in (True, False)]
    assert [(it.advice.code, it.advice.urgency) for it in replies] == [
        ("not-covered", 3),
        ("not-covered", 0),
    ]


def test_a_mild_answer_names_what_speaks_against_it():
    diabetes = {"diabetes": True, "diabetes_type": "type-2", "diabetes_onset_age": 55, "uacr": 5}
    reply = example("esc-lipids", **diabetes, egfr=40)
    assert (reply.category, "2023 diabetes" in " ".join(reply.notes)) == ("high", True)
    young = {"age": 35, "sex": "female", "main_symptom": "non-anginal"}
    reply = example("esc-chest-pain", **young, calcium_score=900)
    assert (reply.advice.code, "plaque" in " ".join(reply.notes)) == ("defer", True)


def test_severe_kidney_disease_outranks_an_old_egfr():
    kidney = {"chronic_kidney_disease": True, "egfr": 80}
    assert example("esc-lipids", **kidney, severe_kidney_disease=True).category == "very high"
    assert "severe_kidney_disease" in example("esc-lipids", **kidney).unchecked


def test_ldl_is_derived_where_it_was_not_measured_and_the_reply_says_so():
    lipids = {"total_cholesterol": 200, "hdl": 50, "ldl": None}
    reply = example("esc-lipids", **lipids, triglycerides=150)
    assert "ldl was derived" in " ".join(reply.warnings)
    assert reply.benefit[1].hazard_ratio == pytest.approx(0.78 ** (123.4 / 38.67 / 2), abs=1e-4)
    assert example("esc-lipids", **lipids, triglycerides=900).needs == ["ldl"]


def test_benefit_acts_on_the_hazard():
    reply = example("esc-lipids", ldl=4 * 38.67, systolic_bp=150)
    at_one_in_five = {each.treatment: 100 * (1 - 0.8**each.hazard_ratio) for each in reply.benefit}
    expected = {"moderate-statin": 15.26, "high-statin": 12.69, "high-statin-ezetimibe": 11.57}
    expected |= {"lower-pressure": 13.31, "stop-smoking": 12.53, "all": 5.08}
    assert at_one_in_five == pytest.approx(expected, abs=0.01)
    for each in reply.benefit:
        assert 1 - each.probability == pytest.approx(
            (1 - reply.risk.probability) ** each.hazard_ratio
        )
        gain = reply.risk.probability - each.probability
        assert each.number_needed_to_treat * gain == pytest.approx(1)
    assert example("esc-lipids", heart_failure=True).benefit == []
    assert not any(b.probability for b in example("esc-lipids", calcium_score=900).benefit)


@pytest.mark.parametrize(
    ("calcium", "advice", "equation"),
    [(None, "ct-or-calcium", "rf-cl"), (0, "defer", "cacs-cl"), (500, "ct-or-calcium", "cacs-cl")],
)
def test_a_calcium_score_reclassifies_only_a_low_likelihood(calcium, advice, equation):
    reply = example("esc-chest-pain", age=50, main_symptom="atypical-angina", calcium_score=calcium)
    assert (reply.advice.code, reply.risk.model) == (advice, equation)
    assert reply.unchecked == ["calcium_score"] * (calcium is None)
    assert example("esc-chest-pain", calcium_score=calcium).advice.code == "ct-or-imaging"


def test_a_patient_whom_the_equation_refuses_is_not_covered():
    reply = example("uspstf-statins", total_cholesterol=340)
    assert (reply.advice.code, reply.risk) == ("not-covered", None)


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("risk >= 0.10", "risk >= 0.90", "example 1 has the advice 'consider', not 'treat'"),
        ("risk >= 0.10", "rsk >= 0.10", "'rsk' is no input"),
        ("risk >= 0.10", "__import__('os')", "the only functions are"),
        ('"race",', '"race", "shoe_size",', "no standard field"),
        ("optional = { ", "optional = { bmi = 25, ", "not among the `inputs`"),
        ("optional = { ", "optional = { hdl = 0, ", "`optional` is refused"),
        ('"race",', "", "pooled-cohort needs race"),
        ('code = "treat"', 'code = "incomplete"', "is given by corisk"),
        (
            'label = "Not covered: no',
            'when = "diabetes"\nlabel = "Not covered: no',
            "everyone else",
        ),
    ],
)
def test_a_fault_in_a_sites_copy_is_named(tmp_path, old, new, fault):
    file = tmp_path / "own.toml"
    file.write_text((PATHWAYS_DIR / "uspstf-statins.toml").read_text().replace(old, new, 1))
    with pytest.raises(UserError, match=fault):
        compile_pathway(file, "own").check(equations_of(compiled("uspstf-statins").stored))

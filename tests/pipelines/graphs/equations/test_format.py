"""Equations that a site writes, and the Shapley values of any equation."""

from itertools import combinations
from math import comb, log

import numpy as np
import pytest
from scipy.special import expit, logit

from pipelines.evidence.description.equation import write_out
from pipelines.graphs.equations import compile_equation, load_equation
from pipelines.graphs.equations.probes import made_up_patients
from pipelines.graphs.exporters.calibration import append_calibration
from schemas.equation import EQUATIONS_DIR, equation_names
from schemas.errors import UserError
from scoring.inference.graph import Graph
from scoring.inference.scorer import Scorer

HEAD = 'title = "Made up"\nthreshold = 0.1\noutcome.label = "An event"\n'
# Every kind of term that PREVENT has. The coefficients are made up.
LIKE_PREVENT = """
inputs = ["age", "sex", "total_cholesterol", "hdl", "systolic_bp", "bp_medication", "egfr", "statin", "uacr", "deprivation"]
optional = ["uacr", "deprivation"]
population.ranges = { age = [30, 79], uacr = [0.1, 25000] }
fields.statin = { type = "flag", label = "Takes a statin" }
fields.deprivation = { type = "number", label = "Decile of deprivation", range = [1, 10], whole = true }
reference_patient = { age = 55, sex = "female", total_cholesterol = 190, hdl = 50, systolic_bp = 120, bp_medication = false, egfr = 90, statin = false, uacr = 5, deprivation = 1 }

[equation]
by = ["sex"]
columns = ["male", "female"]
risk = "logistic(lp)"

[equation.variables]
c_age = "(age - 55) / 10"
non_hdl = "(total_cholesterol - hdl) * 0.02586 - 3.5"
high_sbp = "(max(systolic_bp, 110) - 130) / 20"

[equation.terms]
"1" = [-3, -3.5]
"c_age" = [0.7, 0.8]
"c_age ^ 2" = -0.05
"non_hdl" = [0.07, 0.03]
"(min(systolic_bp, 110) - 110) / 20" = [-0.4, -0.2]
"high_sbp" = [0.3, 0.4]
"(max(egfr, 60) - 90) / -15" = [0.02, 0.04]
"bp_medication * high_sbp" = [-0.05, -0.07]
"statin * non_hdl" = [0.15, 0.12]
"c_age * non_hdl" = [-0.05, -0.08]
"ln(uacr) if measured(uacr) else 0" = [0.18, 0.17]
"not measured(uacr)" = [0.11, 0.02]
"4 <= deprivation <= 6" = [0.08, 0.14]
"not measured(deprivation)" = [0.14, 0.18]
"""  # noqa: E501
PATIENT = {"age": 65, "sex": "male", "total_cholesterol": 240, "hdl": 40, "systolic_bp": 150}
PATIENT |= {"bp_medication": True, "egfr": 75, "statin": True}


@pytest.fixture
def compiled(tmp_path):
    def compile_text(text):
        (tmp_path / "own.toml").write_text(HEAD + text)
        return compile_equation(tmp_path / "own.toml", "own")

    return compile_text


def small(risk, more=""):
    return f"""inputs = ["age", "sex"]
reference_patient = {{ age = 50, sex = "female" }}
population.ranges.age = [20, 90]
equation.risk = "{risk}"
{more}"""


def shapley_by_definition(log_odds, row, reference):
    n, values = len(row), []
    for field in range(n):
        others = [i for i in range(n) if i != field]
        subsets = [list(some) for size in range(n) for some in combinations(others, size)]
        before = np.array([np.where(np.isin(range(n), some), row, reference) for some in subsets])
        after = np.where(np.arange(n) == field, row, before)
        weights = np.array([1 / (n * comb(n - 1, len(some))) for some in subsets])
        values.append(weights @ (log_odds(after) - log_odds(before)))
    return values


def assert_exact(stored, rows):
    scorer = Scorer(stored)
    reference = scorer.schema.check(stored.card.reference_patient).inputs
    scores = scorer.score(rows)
    for row, parts in zip(rows, scores.contributions, strict=True):
        expected = shapley_by_definition(scorer.graph.log_odds, row, reference)
        assert parts == pytest.approx(expected, abs=1e-9)
    total = logit(scorer.baseline) + scores.contributions.sum(axis=1)
    assert expit(total) == pytest.approx(scores.probability)


@pytest.mark.parametrize("name", equation_names())
def test_contributions_are_exact_shapley_values(name):
    card = load_equation(name).card
    assert card.reference is None
    assert_exact(load_equation(name), made_up_patients(card.definition, card.features)[:2])


def test_the_format_expresses_prevent(compiled):
    stored = compiled(LIKE_PREVENT)
    scorer, non_hdl = Scorer(stored), 200 * 0.02586 - 3.5
    shared = -3 + 0.7 - 0.05 + 0.3 + 0.02 - 0.05 + (0.07 + 0.15 - 0.05) * non_hdl
    records = [scorer.schema.check(PATIENT | more) for more in ({}, {"uacr": 40, "deprivation": 5})]
    without, complete = scorer.answer(records)
    assert without.probability == pytest.approx(expit(shared + 0.11 + 0.14))
    assert complete.probability == pytest.approx(expit(shared + 0.18 * log(40) + 0.08))
    assert (without.imputed, len(without.warnings)) == ([], 2)
    assert_exact(stored, np.array([record.inputs for record in records]))


def many_flags(count, risk):
    names = [f"flag{i}" for i in range(count)]
    lines = [f"inputs = {names}", f'equation.risk = "{risk}"']
    for i, name in enumerate(names):
        lines += [f'fields.{name} = {{ type = "flag", label = "A flag" }}']
        lines += [f"reference_patient.{name} = false", f"equation.terms.{name} = {i / 100}"]
    return "\n".join(lines)


def test_a_logistic_equation_is_explained_exactly_however_many_inputs_it_has(compiled):
    scorer = Scorer(compiled(many_flags(40, "logistic(lp - 4)")))
    assert scorer.score(np.ones((1, 40))).contributions[0] == pytest.approx(np.arange(40) / 100)


def test_a_survival_equation_of_many_inputs_gets_estimates_that_add_up(compiled):
    scorer = Scorer(compiled(many_flags(20, "cox(0.95, lp)")))
    scores = scorer.score(np.ones((1, 20)))
    assert not scorer.graph.explains_itself
    assert scores.probability[0] == pytest.approx(1 - 0.95 ** np.exp(1.9))
    assert logit(0.05) + scores.contributions.sum() == pytest.approx(logit(scores.probability[0]))


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("-2 ^ 2 / age", -4 / 64),
        ("sqrt(age) / abs(-16)", 0.5),
        ("exp(-age / 64)", np.exp(-1)),
        ("age > 60 and age != 65", 1),
        ("age and 2", 1),
        ("age < 60 or age == 65", 0),
        ("(age >= 64) + (sex not in ('female',)) + (sex != 'male')", 2),
        ("logistic(age - 64) + cox(0.5, 0)", 1),
        ("rescale(age / 128, ln(2), 1)", 0.75),
    ],
)
def test_each_operation(compiled, term, expected):
    stored = compiled(small(f"logistic(({term}) + (sex == 'female'))"))
    assert Graph(stored.graph).log_odds(np.array([[64.0, 1.0]]))[0] == pytest.approx(expected)


def test_a_sum_that_is_used_again_and_again_is_compiled_once(compiled):
    chain = [f'equation.variables.v{i + 1} = "v{i} + v{i} - v{i}"' for i in range(199)]
    first = """equation.variables.v0 = "age / 100 + (sex == 'male')"\n"""
    assert_exact(compiled(small("logistic(v199)", first + "\n".join(chain))), np.array([[70.0, 1]]))


BY_SEX = 'equation.by = ["sex"]\nequation.columns = ["female", "male"]\n'
FINE = "logistic(age / 50 + (sex == 'male'))"


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        (small("__import__('os').getcwd()"), "the only functions are ln, exp"),
        (small("age.real"), "'age.real' is not among the operations"),
        (small("[x for x in age]"), "is not among the operations"),
        (small("lambda: 1"), "is not among the operations"),
        (small("1e999"), "is not among the operations"),
        (small("age +"), "is not an expression"),
        (small("-" * 40 + "age"), "nested more than 30 deep"),
        (small("(" * 199 + "1" + ")" * 199), "'age' has no part in the `risk`"),
        (small("age + " * 100 + "1"), "at most 400 characters"),
        (small("ln(age, 10)"), "ln takes 1 argument"),
        (small("agee"), "'agee' is no input.*nearest is 'age'"),
        (small("sex * age"), "sex is a category"),
        (small("age * (sex == 'mail')"), "sex has no label 'mail'"),
        (small("age * (sex == 'male')"), "must be a proportion"),
        (small("logistic(ln(age - 20) + (sex == 'male'))"), "not a number for some possible"),
        (small("logistic(age / 50)"), "'sex' has no part in the `risk`"),
        (small(FINE, "equation.constants.s0 = 0.9"), "'s0' has no part in the `risk`"),
        (small(FINE, 'equation.variables.age = "1"'), "the name 'age' is taken"),
        (small(FINE, 'equation.variables.a = "a + 1"'), "not defined before it is used"),
        (small("logistic(lp)", BY_SEX + "equation.terms.age = [1, 2, 3]"), "each of the 2"),
        (small(FINE, BY_SEX.replace("female", "male")), "each combination of the labels"),
        (small(FINE, 'equation.tables.t = { by = "sex", rows.male = 1 }'), "row for each label"),
        (small(FINE, 'equation.tables.t = { by = "age", rows = { 5 = 1, 2 = 1 } }'), "rising"),
        (
            small(FINE, 'examples = [{ risk = 0.5, patient = { age = 50, sex = "male" } }]'),
            "example 1 has the risk 0.88080, not 0.5",
        ),
        (small(FINE).replace("age = 50", "age = 5"), "the `reference_patient` is refused"),
        (small(FINE).replace('"sex"]', '"sex", "shoe_size"]'), "'shoe_size' is no standard field"),
        (LIKE_PREVENT.replace(" if measured(uacr) else 0", ""), "uacr is optional, so say"),
        (small(FINE) + "#" * 200_000, "at most 200,000 bytes"),
        (small(FINE) + "a = " + "[" * 5000, "not UTF-8 TOML"),
        ("", r"no `\[equation\]`"),
    ],
    ids=lambda value: value[:30],
)
def test_a_faulty_file_is_refused_with_its_fault(compiled, text, fault):
    with pytest.raises(UserError, match=f"Correct .*own.toml: .*{fault}"):
        compiled(text)


def test_recalibration_keeps_the_contributions_and_the_switch_that_skips_them():
    stored = load_equation("score2")
    rows = made_up_patients(stored.card.definition, stored.card.features)
    before, after = Graph(stored.graph), Graph(append_calibration(stored.graph, 0.5, 1.0))
    assert after.log_odds(rows) == pytest.approx(before.log_odds(rows) / 2 + 1)
    assert after.run(rows).contributions == pytest.approx(before.run(rows).contributions / 2)
    skipped = after._session.run(["contributions"], {"inputs": rows, "explain": np.array(False)})
    assert not skipped[0].size


def test_an_equation_is_written_out_with_every_number():
    passages = {p.title.split(":")[0]: p for p in write_out(load_equation("score2").card.equation)}
    assert passages["Coefficients"].header == ("Term", "sex female", "sex male")
    assert ("c_age * c_hdl", "0.0613", "0.0426") in passages["Coefficients"].rows
    assert ("very-high", "0.8329", "0.8294") in passages["The table scale2"].rows
    assert passages["Constants"].rows == (("s0", "0.9776", "0.9605"),)
    steps = [name for name, _ in passages["Risk"].rows]
    assert steps == ["risk", "cox(s, x)", "rescale(r, a, b)"]


def test_the_manuals_example_gives_its_worked_example(tmp_path):
    page = (EQUATIONS_DIR.parents[1] / "docs" / "equations.md").read_text(encoding="utf-8")
    (tmp_path / "own.toml").write_text(page.split("```toml")[1].split("```")[0])
    scorer = Scorer(compile_equation(tmp_path / "own.toml", "own"))
    risk = scorer.score(np.array([scorer.example])).probability[0]
    assert risk == pytest.approx(expit(-3 + 0.7 + 0.05 * (200 * 0.02586 - 3.5) + 0.11))

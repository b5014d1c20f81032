import io

import mlflow
import pandas as pd
import pytest

import corisk
from benchmarks.file_scoring import clinic_list, with_blanks
from benchmarks.testbed.commands import corisk as run
from benchmarks.testbed.pathways import compiled
from benchmarks.testbed.patients import generate
from benchmarks.testbed.versions import new_home
from schemas.equation import EQUATIONS_DIR
from scoring.storage.registry import Registry

MAN = compiled("esc-lipids").examples[0].patient


@pytest.fixture(scope="module")
def _registered(tmp_path_factory):
    settings = new_home(tmp_path_factory.mktemp("pathways") / "home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CORISK_HOME", str(settings.home))
        corisk.register("esc-lipids")
        yield settings


@pytest.fixture
def home(_registered, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return _registered


def score(table, *options):
    table.to_csv("in.csv", index=False)
    result = run("score", "esc-lipids", "in.csv", *options)
    return result, pd.read_csv(io.StringIO(result.out))


def test_a_table_gets_the_answers_that_its_records_get(home):
    pathway, table = corisk.load("esc-lipids"), with_blanks(clinic_list(300))
    table.index += 1000
    answers = pathway.assess(table).astype(object)
    answers = answers.where(answers.notna(), None)
    assert answers.advice.nunique() == 6
    for key, row in table.iterrows():
        reply = pathway.assess_one(row.dropna().to_dict())
        risk = reply["risk"] or {}
        assert answers.loc[key].to_dict() == {
            "category": reply["category"],
            "advice": reply["advice"]["code"],
            "advice_label": reply["advice"]["label"],
            "urgency": reply["advice"]["urgency"],
            "needs": " | ".join(reply["needs"]) or None,
            "equation": risk.get("model"),
            "probability": pytest.approx(risk["probability"]) if risk else None,
            "ldl_goal": reply["ldl_goal"],
            "because": " ".join(reply["because"]) or None,
            "unchecked": " | ".join(reply["unchecked"]) or None,
            "warnings": " ".join(reply["warnings"]) or None,
            "error": None,
        }
    assert list(pathway.assess(table[:0])) == list(answers)


def test_the_command_counts_the_advice_and_keeps_a_refused_row(home):
    changes = [{}, {}, {"systolic_bp": 14800}, {"lipid_medication": True}]
    result, rows = score(pd.DataFrame([MAN | each for each in changes]).assign(advice="old"))
    assert list(rows.advice.fillna("")) == ["treat", "treat", "already-treated", ""]
    assert (result.status, list(rows.error.notna())) == (1, [False, False, False, True])
    assert set(rows.input_advice) == {"old"}
    assert "2  Offer treatment" in result.err
    assert "file.scored" in run("audit", "events").out
    assert score(pd.DataFrame([MAN | changes[2]]))[1].error.notna().all()


def test_an_absent_column_is_missing_until_it_is_mapped_or_set(home):
    table = pd.DataFrame([MAN]).rename(columns={"lipid_medication": "on_tablets"})
    result, rows = score(table)
    assert (result.status, rows.advice[0], rows.needs[0]) == (0, "incomplete", "lipid_medication")
    assert "not read: 'on_tablets'" in result.err
    result, rows = score(table, "--map", "lipid_medication=on_tablets")
    assert (rows.advice[0], "not read" in result.err) == ("treat", False)
    assert score(table, "--set", "lipid_medication=yes")[1].advice[0] == "already-treated"


def test_describe_writes_out_every_rule(home):
    rules, text = compiled("esc-lipids").stored.card.pathway, run("describe", "esc-lipids").out
    parts = [*rules.equations, *rules.notes, *rules.treatments, *(c for _, c in rules.cases[:-1])]
    parts += [rule for category in rules.categories for rule in category.rules]
    assert all(part.when in " ".join(text.split()) for part in parts)
    assert run("describe", "uspstf-statins", "--json").json["version"] is None


@pytest.mark.parametrize(
    "command",
    [
        "validate esc-lipids in.csv",
        "validate score2 in.csv --scores esc-lipids",
        "train framingham --data in.csv --start-from esc-lipids",
    ],
)
def test_a_command_for_models_names_the_pathways_equations(home, command):
    generate(rows=400).to_csv("in.csv", index=False)
    result = run(*command.split())
    assert result.status == 2
    assert "is a pathway" in result.err
    assert "score2, score2-op, score2-diabetes" in result.err


def test_pyfunc_names_the_pathways_equations(home):
    version = Registry(home).client.get_model_version("esc-lipids", "1")
    with pytest.raises(corisk.UserError, match=r"is a pathway.*score2-op"):
        mlflow.pyfunc.load_model(version.source)


def test_a_site_changes_a_copy_and_promotes_it(home, tmp_path):
    path, equation = tmp_path / "ours.toml", EQUATIONS_DIR / "score2.toml"
    assert run("export", "esc-lipids", path).status == 0
    corisk.register("ours", path)
    corisk.register("our-score", equation)
    text = path.read_text().replace('model = "score2"', 'model = "our-score"')
    path.write_text(text.replace("ldl_goal = 70", "ldl_goal = 65"))
    assert "may hold your changes" in run("export", "esc-lipids", path).err
    assert run("register", "ours", "--file", path, "--json").json["threshold"] is None

    client = Registry(home).client
    client.delete_registered_model_alias("our-score", "champion")
    assert "needs our-score in service" in run("promote", "ours", 2, "--force").err
    corisk.promote("our-score", 1)
    promoted = run("promote", "ours", 2)
    assert ("our-score" in promoted.out, "Threshold" in promoted.out) == (True, False)
    reply = corisk.load("ours").assess_one(MAN | {"bmi": float("nan")})
    assert (reply["version"], reply["ldl_goal"], reply["risk"]["model"]) == (2, 65, "our-score")
    corisk.rollback("ours")
    assert corisk.load("ours").assess_one(MAN)["ldl_goal"] == 70

    kinds = corisk.models().groupby("model").kind.first()
    assert (kinds["ours"], kinds["our-score"]) == ("pathway", "model")
    assert "already names a model" in run("register", "our-score", "--file", path).err
    assert "already names a pathway" in run("register", "ours", "--file", equation).err
    assert "is a pathway" in run("export", "ours", "ours.corisk").err


def test_the_worklist_is_in_order_of_urgency_and_then_of_risk_and_loses_no_row(home):
    table = with_blanks(clinic_list(300)).assign(subject=range(300), notes="a, é\nb")
    result, rows = score(table)
    expected = table.join(corisk.load("esc-lipids").assess(table))
    ranks = {"very high": 0, "high": 1, "moderate": 2, "low": 3}
    expected = expected.assign(
        rank=expected.category.map(ranks), risk=expected.probability.fillna(2)
    ).sort_values(["urgency", "advice_label", "rank", "risk"], ascending=[False, True, True, False])
    assert rows.urgency.nunique() == 4
    assert (list(rows.subject), set(rows.notes)) == (list(expected.subject), {"a, é\nb"})
    for label, count in expected.advice_label.value_counts().items():
        assert f" {count}  {label}\n" in result.err


def test_a_doubt_is_always_named(home):
    names = ["lipid_medication", "known_cardiovascular_disease", "previous_stroke", "dialysis"]
    table = pd.DataFrame([MAN | {name: "unsure"} for name in names])
    answers = corisk.load("esc-lipids").assess(table).fillna({"needs": "", "unchecked": ""})
    for name, row in zip(names, answers.itertuples(), strict=True):
        assert name in f"{row.needs} | {row.unchecked}".split(" | ")
    assert answers.advice[0] == "incomplete"


def test_nothing_is_assumed_of_an_optional_field_in_doubt(home):
    table = pd.DataFrame([MAN | each for each in ({}, {"dialysis": "unsure"}, {"bmi": "unsure"})])
    answers = corisk.load("esc-lipids").assess(table)
    assert list(answers.advice) == ["treat", "incomplete", "treat"]
    assert answers.needs[1] == "dialysis"


def test_monitoring_a_pathway_names_its_equations(home):
    result = run("monitor", "esc-lipids")
    assert result.status == 0
    assert "score2, score2-op, score2-diabetes" in result.out

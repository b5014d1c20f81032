"""`corisk init` as a command, from an export to a model, and on the public tables with traps."""

import io
import re
import shlex

import numpy as np
import pandas as pd
import pytest

from benchmarks.testbed.commands import corisk
from benchmarks.testbed.machine import eventually
from benchmarks.testbed.server import serving
from pipelines.tables import TableSource, load_cohort
from schemas.catalogue import load_definition
from scoring.storage.settings import Settings
from tests.support.exports import ROWS, among, clinic, followed, visits

TRAIN = "train", "own", "--preset", "quick", "--model", "logistic", "--selector", "none"


@pytest.fixture
def init(settings, tmp_path):
    def run(table, *options):
        table.to_csv(path := tmp_path / "export.csv", index=False)
        return corisk("init", "own", "--data", path, "--target", "event", *options)

    return run


def test_it_says_what_it_did_and_replaces_a_draft_only_by_force(init):
    table = clinic().assign(mrn=range(ROWS), billed=np.resize([0, 1], ROWS))
    printed = init(table, "--exclude", "billed").out
    for said in ("told apart by 'mrn'", "You excluded it", "--map age=age:years", "moment of pred"):
        assert said in printed
    assert "--force" in init(table).err
    assert list(init(table, "--force", "--json").json["fields"]) == ["age", "pressure", "billed"]


def test_remarks_are_worded_for_a_shell_in_print_json_and_the_definition(init, settings):
    table = clinic().assign(
        pulse=among(60 + np.arange(ROWS) % 37, 999), v1=44_000 + np.arange(ROWS) * 7 % 201
    )
    printed, as_json = init(table).out, init(table, "--force", "--json").out
    for text in (printed, as_json, (settings.datasets_dir / "own.toml").read_text()):
        assert ("--read-as" in text, "--keep" in text) == (True, True)
        assert not re.search("`(read_as|keep|force)=", text)


@pytest.mark.parametrize(
    "table",
    [
        clinic().assign(centre=np.resize([1, 2, 3], ROWS)),
        clinic().assign(troponin=among(np.arange(ROWS) % 50 / 10, "not detected")),
        clinic().assign(troponin=among(np.arange(ROWS) % 50 / 10, "<=LOD")),
        visits().assign(mrn=np.where(np.arange(480) % 6, "", np.arange(480))),
        visits(),
        pd.concat([clinic().assign(event=None), clinic().assign(age=None)])
        .rename_axis("mrn")
        .reset_index(),
    ],
    ids=range(6),
)
def test_every_option_that_a_question_offers_answers_it(init, table):
    asked = init(table)
    offered = [option for option in re.findall("`(--.*?)`", asked.err) if "COLUMN" not in option]
    assert (asked.status, bool(offered)) == (2, True)
    for option in offered:
        answered = init(table, "--force", *shlex.split(option))
        assert answered.status == 0, answered.err


def test_an_offered_list_may_hold_a_name_with_a_comma(init):
    sites = ["centre", "hospital, name"]
    table = clinic().assign(**dict.fromkeys(sites, np.resize([1, 2, 3], ROWS)))
    [offered] = re.findall("`(--exclude.*?)`", init(table).err)
    assert list(init(table, "--json", *shlex.split(offered)).json["left_out"]) == sites


def test_follow_up_sites_and_dates_reach_the_definition(init, settings):
    table = followed().rename(columns={"status": "event"})
    table = table.assign(
        ward=np.resize([*"AB"], ROWS),
        year=2000 + np.arange(ROWS) % 9,
        sex=np.resize([*"FMM"], ROWS),
    )
    options = "--time days --time-unit days --horizon 5 --competing 2"
    options += " --site ward --date year --subgroups sex"
    assert "competing event: 2" in init(table, *options.split()).out
    definition = load_definition("own", settings.datasets_dir)
    assert (definition.site, definition.date, definition.subgroups) == ("ward", "year", ("sex",))
    assert (definition.outcome.time, definition.outcome.horizon_years) == ("days", 5)


def test_a_file_is_scored_as_it_was_read_and_never_in_another_unit(init, tmp_path):
    rng, y = np.random.default_rng(1), clinic()["event"]
    table = clinic().assign(
        gravity=[
            f"{1.005 + 0.01 * (x + noise > 1):.3f}"
            for x, noise in zip(y, rng.normal(size=ROWS), strict=True)
        ],
        protein=np.where(rng.random(ROWS) < 0.7 - 0.5 * y, "-", rng.choice(["1+", "2+"], ROWS)),
        troponin=among(rng.lognormal(y, 1).round(2), "<0.05"),
        pulse=np.where(rng.random(ROWS) < 0.01 + 0.2 * y, 0, rng.normal(80, 10, ROWS).round()),
    )
    init(table)
    corisk(*TRAIN)

    def scored(file):
        file.to_csv(tmp_path / "new.csv", index=False)
        return corisk("score", "own", tmp_path / "new.csv")

    def risks(file):
        result = scored(file)
        assert result.status == 0
        return pd.read_csv(io.StringIO(result.out))["probability"]

    assert risks(table.assign(vessels=["1,2", *"1" * (ROWS - 1)])).equals(risks(table))
    assert (risks(table.assign(protein="-")) < risks(table.assign(protein="1+"))).all()
    assert (risks(table.assign(pulse=0)) > risks(table.assign(pulse=60))).all()
    refused = scored(table.assign(pressure=table["pressure"] / 7.5))
    assert (refused.status, "'pressure' fails in 300" in refused.err) == (2, True)


def test_train_names_a_suspect_input_and_the_rows_that_it_would_refuse(init):
    rng = np.random.default_rng(2)
    labs = {name: np.where(rng.random(ROWS) < 0.7, np.nan, rng.random(ROWS)) for name in "abcd"}
    init(clinic().assign(marker=rng.normal(10 + 3 * clinic()["event"], 1).round(2), **labs))
    trained = corisk(*TRAIN)
    assert "known at the moment of prediction: marker." in trained.err
    assert re.search(r"would refuse \d+% of these rows", trained.err)


def test_names_in_any_script_reach_a_running_service(init, settings):
    names = {"age": "年齢 (years)", "pressure": "RR sys/mmHg [é]"}
    table = clinic().rename(columns=names).assign(model_config=np.resize(["да/1", "нет %"], ROWS))
    with serving(settings) as server:
        assert server.get("/health/ready").status_code == 503
        init(table)
        assert corisk("train", "own", "--preset", "quick").status == 0
        eventually(server.versions)
        reply = server.predict(table.iloc[0].drop("event").to_dict(), "own").json()
        schema = server.get("/openapi.json").json()["components"]["schemas"]["own-record"]
    explained = {part["feature"] for part in reply["explanation"]["contributions"]}
    assert set(names.values()) <= explained <= schema["properties"].keys()
    assert "年齢 (years)" in next(settings.mlruns_dir.rglob("report.html")).read_text()


class TestPublicTablesWithTraps:
    @pytest.fixture
    def drafted(self, settings, shared_data):
        def run(file, target, *options):
            if not (shared_data / file).exists():
                pytest.skip(f"needs {file}")
            command = "init", "own", "--data", shared_data / file, "--target", target, "--json"
            draft = corisk(*command, *options).json
            return draft, load_cohort(load_definition("own", settings.datasets_dir), settings)

        return run

    def auroc(self):
        trained = corisk("train", "own", "--preset", "quick", "--model", "additive", "--json")
        return trained.json["metrics"]["auroc"]

    def test_repeated_cleveland_patients(self, drafted, shared_data):
        _, cohort = drafted(file := "heart_1025_johnsmith88.csv", "target")
        assert (len(cohort), len(set(cohort.patient))) == (1025, 302)
        assert 0.86 < self.auroc() < 0.93
        assert "'thal' fails" in corisk("train", "cleveland", "--data", shared_data / file).err

    def test_vessels_that_are_the_outcome(self, drafted, shared_data):
        draft, _ = drafted(
            file := "extention_ZAlizadeh_sani_dataset.xlsx", "Cath", "--positive", "CAD"
        )
        assert {"LAD", "LCX", "RCA"} <= draft["left_out"].keys()
        settings = Settings(data_dir=shared_data)
        definition = load_definition("z-alizadeh-sani", settings.datasets_dir)
        base, extended = (
            load_cohort(definition, settings, p) for p in (None, TableSource(shared_data / file))
        )
        pd.testing.assert_frame_equal(base.X, extended.X)
        np.testing.assert_array_equal(base.y, extended.y)

    def test_zeros_that_are_no_low_cholesterol(self, drafted):
        _, cohort = drafted("heart_918_fedesoriano.csv", "HeartDisease")
        fields = cohort.definition.fields
        assert (len(cohort), (cohort.X["Cholesterol"] == 0).sum()) == (918, 172)
        assert (fields["Cholesterol"].zero_apart, fields["Oldpeak"].zero_apart) == (True, False)

    def test_repeated_visits_and_follow_up(self, drafted):
        draft, cohort = drafted("frmgham2.csv", "ANYCHD")
        assert (draft["group"], len(set(cohort.patient))) == ("RANDID", 4434)
        assert {"DEATH", "ANGINA", "HOSPMI", "MI_FCHD", "STROKE", "CVD", "HYPERTEN"} <= draft[
            "review"
        ].keys()
        assert not [name for name in draft["fields"] if name.startswith("TIME")]

    def test_stray_characters_and_a_sorted_id(self, drafted):
        draft, cohort = drafted("kidney_disease.csv", "classification")
        assert (len(cohort), draft["events"], list(draft["left_out"])) == (400, 250, ["id"])
        assert {draft["fields"][name] for name in ("hemo", "sg", "al", "sc", "pcv", "wc")} == {
            "number"
        }

    def test_impossible_pressures(self, drafted):
        _, cohort = drafted("cardio_train.csv", "cardio")
        pressures = cohort.X[["ap_hi", "ap_lo"]].to_numpy()
        assert (len(cohort), np.nanmin(pressures)) == (70_000, 0)
        assert np.nanmax(pressures) < 500

    def test_a_large_zipped_survey(self, drafted):
        draft, cohort = drafted(
            "heart_disease_health_indicators_BRFSS2015.csv.zip", "HeartDiseaseorAttack"
        )
        assert (cohort.X.shape, draft["fields"]["HighBP"]) == ((253_680, 21), "flag")

    @pytest.mark.parametrize(
        ("file", "options", "rows", "left_out"),
        [
            (
                "framingham_chd.csv",
                "STATUS --time YEARS --horizon 10 --competing 2",
                4240,
                {"RANDID"},
            ),
            ("olmsted_mi.csv", "status --time days --horizon 10 --competing 2", 16_858, {"id"}),
            ("whas500.csv", "fstat --time lenfol --time-unit days --horizon 3", 500, {"los"}),
            (
                "nhanes_1999_2018_adults.csv.gz",
                "status --time months --horizon 10 --competing 2",
                52_287,
                {"seqn", "cycle", "cause"},
            ),
        ],
    )
    def test_cohorts_with_follow_up(self, drafted, file, options, rows, left_out):
        draft, cohort = drafted(f"follow-up/{file}", *options.split())
        assert (len(cohort), draft["left_out"].keys()) == (
            rows,
            left_out | {draft["outcome"]["time"]},
        )

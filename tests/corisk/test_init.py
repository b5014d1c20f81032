import io

import numpy as np
import pandas as pd
import pytest

from pipelines.tables import load_cohort
from schemas.catalogue import load_definition
from scoring.storage.settings import Settings
from tests.support.commands import corisk
from tests.support.machine import eventually
from tests.support.server import serving

RNG = np.random.default_rng(0)
ROWS = 300
FLAGS = RNG.random((ROWS, 3)) < 0.15
Y = FLAGS.any(axis=1)
PLAIN = pd.DataFrame(
    {
        "age": RNG.normal(55 + 6 * Y, 8).round(),
        "pressure": RNG.normal(130 + 10 * Y, 15).round(),
        "outcome": np.where(Y, "yes", "no"),
    }
)


@pytest.fixture
def init(settings, tmp_path):
    def run(table, *options):
        table.to_csv(tmp_path / "export.csv", index=False)
        return corisk(
            "init", "own", "--data", tmp_path / "export.csv", "--target", "outcome", *options
        )

    return run


def test_traps_are_left_out_or_marked(init):
    table = PLAIN.assign(
        patient_id=[f"P{i // 2:04}" for i in range(ROWS)],
        note=[f"seen on ward {i} and sent home" for i in range(ROWS)],
        site="north",
        discharge_code=np.where(Y, "I25", "Z00"),
        **{name: FLAGS[:, i].astype(int) for i, name in enumerate(["lad", "lcx", "rca"])},
        troponin=RNG.normal(10 + 2 * Y, 1).round(2),
        followup_days=RNG.integers(300, 900, ROWS),
        billed=RNG.integers(0, 2, ROWS),
    )
    draft = init(table, "--exclude", "billed", "--json").json
    assert list(draft["fields"]) == ["age", "pressure", "troponin", "followup_days"]
    assert (draft["group"], list(draft["review"])) == ("patient_id", ["troponin", "followup_days"])
    assert "lad, lcx, rca together" in draft["left_out"]["lcx"]


def test_wild_values_and_far_zeros_become_missing_and_nothing_is_guessed(init, settings):
    table = PLAIN.assign(sex=RNG.integers(1, 3, ROWS), st=np.where(Y, RNG.random(ROWS).round(1), 0))
    table.loc[:9, "age"], table.loc[20, "pressure"] = 0, 16020
    assert "moment of prediction" in init(table).out
    definition = load_definition("own", settings.datasets_dir)
    missing = load_cohort(definition, settings).X.isna()
    assert (len(missing), missing.sum().to_dict()) == (
        ROWS,
        {"age": 10, "pressure": 1, "sex": 0, "st": 0},
    )
    assert not any(field.unit or field.role for field in definition.fields.values())
    assert definition.fields["sex"].labels == ("1", "2")
    assert definition.fields["age"].range is None
    assert definition.fields["pressure"].range[1] > 2 * PLAIN["pressure"].max()


def test_an_unclear_outcome_is_asked_about(init):
    table = PLAIN.assign(outcome=np.where(Y, "B", "A"))
    assert "--positive" in init(table).err
    assert init(table, "--positive", "b", "--json").json["events"] == Y.sum()
    assert "--force" in init(table, "--positive", "b").err


@pytest.mark.parametrize(("no", "yes", "unknown"), [("No", "Yes", "Pending"), (0, 1, 999)])
def test_an_unknown_outcome_is_not_its_absence(init, no, yes, unknown):
    table = PLAIN.assign(outcome=np.where(np.arange(ROWS) < 100, unknown, np.where(Y, yes, no)))
    draft = init(table, "--json").json
    assert (draft["rows"], draft["events"]) == (200, Y[100:].sum())
    assert draft["outcome"]["negative"] == [no]


def test_a_grade_that_the_user_names_counts_however_rare(init):
    table = PLAIN.assign(outcome=np.where(np.arange(ROWS) == Y.argmax(), 2, Y))
    assert init(table, "--positive", "1,2", "--json").json["events"] == Y.sum()


@pytest.mark.parametrize(
    ("name", "keys"),
    [("Med Rec #", RNG.permutation(100) + 200), ("ident", RNG.integers(10**5, 10**6, 100))],
)
def test_a_patient_number_is_found_by_its_name_or_its_values(init, name, keys):
    table = PLAIN.assign(**{"Encounter ID": range(ROWS), name: np.tile(keys, 3)})
    assert init(table, "--json").json["group"] == name


@pytest.mark.parametrize(
    "keys", [[f"C{i % 50}" for i in range(ROWS)], np.tile(np.arange(150) * 37 % 901, 2)]
)
def test_a_name_that_ends_in_id_is_enough_where_no_scale_fits(init, keys):
    table = PLAIN.assign(caseid=keys, weight=np.linspace(50, 120, ROWS))
    table["outcome"] = pd.factorize(table["caseid"])[0] % 2
    assert init(table, "--json").json["group"] == "caseid"


def test_a_ninth_grade_is_real_and_a_pending_one_is_still_unknown(init):
    table = PLAIN.assign(outcome=np.resize([*map(str, range(10)), "Pending"], ROWS))
    outcome = init(table, "--positive", "0,1,2,3", "--json").json["outcome"]
    assert (outcome["negative"], outcome["unknown"]) == ([4, 5, 6, 7, 8, 9], ["Pending"])


def test_a_measurement_is_no_identifier_whatever_its_name_ends_in(init):
    pressures = [f"{120 + i % 60}/{60 + i % 37}" for i in range(ROWS)]
    draft = init(PLAIN.assign(LVID=RNG.normal(50, 7, ROWS).round(), BP=pressures), "--json").json
    assert (draft["group"], draft["fields"]["LVID"]) == (None, "number")
    assert "one plain number" in draft["left_out"]["BP"]


def test_one_patients_words_reach_no_definition_however_many_visits(init, settings):
    table = PLAIN.assign(mrn=np.arange(ROWS) // 3, remark=RNG.choice(["routine", "urgent"], ROWS))
    table.loc[:2, "remark"] = table.loc[3:5, "outcome"] = "MARKER"
    assert "remark" in init(table, "--json").json["fields"]
    assert "MARKER" not in (settings.datasets_dir / "own.toml").read_text()


def test_a_long_tail_is_real_and_a_recurring_code_is_not(init, settings):
    troponin, glucose = RNG.lognormal(2, 0.6, ROWS).round(), RNG.integers(70, 500, ROWS)
    troponin[:8], glucose[:20] = RNG.integers(2_000, 20_000, 8), 999
    init(PLAIN.assign(troponin=troponin, glucose=glucose))
    missing = load_cohort(load_definition("own", settings.datasets_dir), settings).X.isna().sum()
    assert (missing["troponin"], missing["glucose"]) == (0, 20)


def test_strangers_alike_by_chance_are_not_one_patient(init, settings):
    coarse = pd.DataFrame(RNG.integers(0, 2, (ROWS, 4)), columns=[*"abcd"])
    assert init(coarse.assign(mrn=np.arange(ROWS) // 2, outcome=Y)).status == 0
    assert (
        load_cohort(load_definition("own", settings.datasets_dir), settings).X.index.nunique()
        == ROWS // 2
    )
    copies = pd.concat([PLAIN[:30]] * 10)
    assert "Too few events" in init(copies, "--force").err


def test_a_file_is_never_scored_in_another_unit_or_by_a_stray_comma(init, tmp_path):
    table = PLAIN.assign(gravity=[f"{1.005 + 0.01 * y:.3f}" for y in Y ^ FLAGS[:, 0]])
    init(table)
    corisk("train", "own", "--preset", "quick", "--model", "logistic", "--selector", "none")

    def scored(file, command="score"):
        file.to_csv(tmp_path / "new.csv", index=False)
        return corisk(command, "own", tmp_path / "new.csv")

    def risks(file):
        return list(pd.read_csv(io.StringIO(scored(file).out))["probability"])

    assert risks(table.assign(vessels=["1,2", *"1" * (ROWS - 1)])) == risks(table)
    for command in ("score", "validate"):
        refused = scored(table.assign(pressure=table["pressure"] / 7.5), command)
        assert (refused.status, "'pressure' fails in 300" in refused.err) == (2, True)


def test_train_says_when_its_model_would_refuse_the_table(init):
    labs = {name: np.where(RNG.random(ROWS) < 0.7, np.nan, RNG.random(ROWS)) for name in "abc"}
    init(PLAIN.assign(**labs))
    trained = corisk(
        "train", "own", "--preset", "quick", "--model", "logistic", "--selector", "none"
    )
    assert "of these rows, which lack more than 1 of its inputs" in trained.err


def test_too_few_events_are_refused_and_nothing_is_written(init, settings):
    assert "Too few events" in init(PLAIN[:30]).err
    assert not settings.datasets_dir.exists()


def test_train_points_at_the_columns_behind_a_near_perfect_model(init):
    init(PLAIN.assign(marker=RNG.normal(10 + 3 * Y, 1).round(2)))
    trained = corisk("train", "own", "--preset", "quick", "--model", "logistic")
    assert "known at the moment of prediction: marker." in trained.err


def test_names_in_any_script_reach_a_running_service(init, settings):
    names = {"age": "年齢 (years)", "pressure": "RR sys/mmHg [é]"}
    table = PLAIN.rename(columns=names).assign(
        **{"model_config": np.where(RNG.random(ROWS) < 0.5, "да/1", "нет %")}
    )
    with serving(settings) as server:
        assert server.get("/health/ready").status_code == 503
        init(table)
        assert corisk("train", "own", "--preset", "quick").status == 0
        eventually(server.versions)
        reply = server.predict(table.iloc[0].drop("outcome").to_dict(), "own").json()
        schema = server.get("/openapi.json").json()["components"]["schemas"]["own-record"]
    explained = {part["feature"] for part in reply["explanation"]["contributions"]}
    assert set(names.values()) <= explained <= schema["properties"].keys()
    assert "年齢 (years)" in next(settings.mlruns_dir.rglob("report.html")).read_text()


class TestPublicTablesWithTraps:
    @pytest.fixture
    def drafted(self, settings, shared_data):
        def run(file, target):
            if not (shared_data / file).exists():
                pytest.skip(f"needs {file}")
            command = "init", "own", "--data", shared_data / file, "--target", target, "--json"
            draft = corisk(*command, *(["--positive", "CAD"] if target == "Cath" else [])).json
            return draft, load_cohort(load_definition("own", settings.datasets_dir), settings).X

        return run

    def auroc(self):
        trained = corisk("train", "own", "--preset", "quick", "--model", "additive", "--json")
        return trained.json["metrics"]["auroc"]

    def test_repeated_cleveland_patients(self, drafted, shared_data):
        _, X = drafted(file := "heart_1025_johnsmith88.csv", "target")
        assert (len(X), X.index.nunique()) == (1025, 302)
        assert 0.86 < self.auroc() < 0.93
        assert "'thal' fails" in corisk("train", "cleveland", "--data", shared_data / file).err

    def test_vessels_that_are_the_outcome(self, drafted, shared_data):
        draft, _ = drafted(file := "extention_ZAlizadeh_sani_dataset.xlsx", "Cath")
        assert {"LAD", "LCX", "RCA"} <= draft["left_out"].keys()
        settings = Settings(data_dir=shared_data)
        definition = load_definition("z-alizadeh-sani", settings.datasets_dir)
        base, extended = (load_cohort(definition, settings, p) for p in (None, shared_data / file))
        pd.testing.assert_frame_equal(base.X, extended.X)
        np.testing.assert_array_equal(base.y, extended.y)

    def test_zeros_for_missing(self, drafted):
        _, X = drafted("heart_918_fedesoriano.csv", "HeartDisease")
        assert (len(X), X["Cholesterol"].isna().sum(), X["Oldpeak"].isna().sum()) == (918, 172, 0)

    def test_repeated_visits_and_follow_up(self, drafted):
        draft, X = drafted("frmgham2.csv", "ANYCHD")
        assert (draft["group"], X.index.nunique()) == ("RANDID", 4434)
        events = {"DEATH", "ANGINA", "HOSPMI", "MI_FCHD", "STROKE", "CVD", "HYPERTEN"}
        assert events | {name for name in X if name.startswith("TIME")} <= draft["review"].keys()

    def test_stray_characters_and_a_sorted_id(self, drafted):
        draft, X = drafted("kidney_disease.csv", "classification")
        assert (len(X), draft["events"], list(draft["left_out"])) == (400, 250, ["id"])
        assert {draft["fields"][name] for name in ("hemo", "sg", "al", "sc", "pcv", "wc")} == {
            "number"
        }

    def test_wild_pressures(self, drafted):
        _, X = drafted("cardio_train.csv", "cardio")
        assert len(X) == 70_000
        assert 0 < X[["ap_hi", "ap_lo"]].min().min() < X[["ap_hi", "ap_lo"]].max().max() < 500

    def test_a_large_zipped_survey(self, drafted):
        draft, X = drafted(
            "heart_disease_health_indicators_BRFSS2015.csv.zip", "HeartDiseaseorAttack"
        )
        assert (X.shape, draft["fields"]["HighBP"]) == ((253_680, 21), "flag")

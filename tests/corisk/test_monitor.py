import pytest
from sklearn.metrics import roc_auc_score

from tests.support.audit import predict
from tests.support.commands import corisk
from tests.support.patients import generate, records
from tests.support.versions import probability, register, stored_model, with_another_unit

ELEVEN_YEARS = 4020


@pytest.fixture
def champion(settings):
    register(settings, stored_model())
    return stored_model()


def monitored():
    assert corisk("monitor", "framingham").status == 0
    return corisk("monitor", "framingham", "--json").json


def test_an_empty_trail_is_said_to_be_so(champion):
    assert "No patient has been scored" in monitored()["findings"][0]["text"]


def test_only_the_input_that_moved_has_drifted(settings, champion):
    patients = [record | {"sysBP": record["sysBP"] + 30} for record in records(rows=400)]
    patients[:100] = [record | {"totChol": None} for record in patients[:100]]
    predict(settings, champion, patients)
    inputs = {each["name"]: each for each in monitored()["inputs"]}
    assert [name for name in inputs if inputs[name]["verdict"] != "steady"] == ["systolic_bp"]
    assert inputs["total_cholesterol"]["imputed"] == 0.25


def test_a_subject_counts_once_and_trials_not_at_all(settings, champion):
    predict(settings, champion, [record | {"subject": "same"} for record in records(rows=30)])
    predict(settings, champion, [*records(rows=4), champion.card.example])
    predict(settings, champion, records(rows=9), purpose="what-if")
    assert (monitored()["predictions"], monitored()["patients"]) == (34, 5)


def test_only_predictions_past_the_horizon_are_judged_and_replayed(settings, champion):
    register(settings, challenger := stored_model(seed=1))
    patients, y = records(rows=300), generate(rows=300, seed=1)["TenYearCHD"][:240]
    old = predict(settings, champion, patients, y, days_ago=ELEVEN_YEARS)
    predict(settings, champion, records(rows=40, seed=2), [True] * 40, days_ago=3000)
    found = monitored()

    outcomes = found["outcomes"]
    assert (outcomes["due"], outcomes["known"], outcomes["share_known"]) == (300, 240, 0.8)
    live = roc_auc_score(y, [reply["probability"] for reply in old[:240]])
    low, high = outcomes["performance"]["intervals"]["auroc"]
    assert low < outcomes["performance"]["metrics"]["auroc"] == pytest.approx(live)
    assert live < high
    replayed = roc_auc_score(y, [probability(challenger, record) for record in patients[:240]])
    rival = found["challenger"]["outcomes"]["challenger"]
    assert rival["metrics"]["auroc"] == pytest.approx(replayed)


def test_records_are_never_read_in_another_unit(settings, champion):
    register(settings, with_another_unit(champion))
    predict(settings, champion, records(rows=50))
    found = monitored()
    assert (found["challenger"], found["examined"]) == (None, 50)
    assert "the unit of systolic_bp changes" in found["findings"][-1]["text"]
    corisk("promote", "framingham", 2, "--force")
    assert (monitored()["unreadable"], monitored()["examined"]) == (50, 0)

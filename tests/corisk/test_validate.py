import numpy as np
import pytest
from sklearn.metrics import brier_score_loss, roc_auc_score

from pipelines.validation.memory import remember_patients
from scoring.inference.scorer import Scorer
from scoring.storage.registry import Registry
from tests.support.commands import corisk
from tests.support.patients import generate
from tests.support.versions import MARKUP, cohort_of, probability, redefined, register, stored_model


@pytest.fixture
def site(settings, tmp_path):
    """Three in five of its cases are missing, so the model overstates risk there."""
    register(settings, stored_model())
    patients = generate(rows=1200, seed=5)
    patients = patients[(patients["TenYearCHD"] == 0) | (patients.index % 5 < 2)]
    patients.to_csv(tmp_path / "site.csv", index=False)
    return patients, tmp_path / "site.csv"


def test_the_figures_are_those_of_the_accepted_rows(site, tmp_path):
    patients, path = site
    patients.iloc[:20, patients.columns.get_loc("age")] = 90
    patients.to_csv(path, index=False)
    found = corisk("validate", "framingham", path, "--json", "--report", tmp_path / "r.html").json
    y, accepted = patients.pop("TenYearCHD"), patients[20:].to_dict("records")
    risks = [probability(stored_model(), record) for record in accepted]
    assert found["metrics"]["auroc"] == pytest.approx(roc_auc_score(y[20:], risks))
    assert found["metrics"]["brier"] == pytest.approx(brier_score_loss(y[20:], risks))
    assert (found["refused"]["rows"], found["refused"]["event_rate"]) == (20, y[:20].mean())
    assert {group["by"] for group in found["subgroups"]} == {"sex", "age"}
    assert [score["name"] for score in found["published_scores"]] == ["framingham-2008"]
    assert "Risk is overstated" in (tmp_path / "r.html").read_text()


def test_recalibration_registers_a_challenger_that_fits_the_site(settings, site):
    patients, path = site
    assert (
        "corisk promote framingham 2" in corisk("validate", "framingham", path, "--recalibrate").out
    )
    registry = Registry(settings)
    assert registry.aliases()["framingham"] == {"champion": 1, "challenger": 2}
    stored, y = registry.fetch("framingham", 2), patients.pop("TenYearCHD")
    risks = [probability(stored, record) for record in patients.to_dict("records")]
    assert np.mean(risks) == pytest.approx(y.mean(), abs=1e-3)
    # Fitted on these very patients, the line would look better than its card says.
    assert stored.card.evidence.metrics["brier"].value > brier_score_loss(y, risks)
    assert Scorer(stored).baseline < Scorer(stored_model()).baseline
    assert (
        "learned from that very file" in corisk("validate", "framingham", path, "--version", 2).err
    )


def test_the_training_table_is_not_new_patients(settings, site):
    remember_patients(settings, stored_model().card, cohort_of(generate()))
    generate().to_csv(site[1], index=False)
    assert corisk("validate", "framingham", site[1]).status == 2


def test_a_site_with_one_outcome_gets_figures_but_no_recalibration(site):
    patients, path = site
    patients.assign(TenYearCHD=0).to_csv(path, index=False)
    assert "ranking cannot be judged" in corisk("validate", "framingham", path).out
    assert "Too few" in corisk("validate", "framingham", path, "--recalibrate").err


def test_a_report_that_cannot_be_saved_stops_it_before_any_change(settings, site, tmp_path):
    path, before = site[1], site[1].read_bytes()
    for report in (path, tmp_path / "absent" / "r.html"):
        stopped = corisk("validate", "framingham", path, "--recalibrate", "--report", report)
        assert stopped.status == 2
    assert path.read_bytes() == before
    assert Registry(settings).aliases()["framingham"] == {"champion": 1}


def test_a_report_stands_alone_and_keeps_labels_as_text(settings, site, tmp_path):
    label = f"収縮期 $x^$ {MARKUP}"
    register(settings, redefined(stored_model(), {"systolic_bp": {"label": label}}, title=MARKUP))
    corisk("validate", "framingham", site[1], "--version", 2, "--report", tmp_path / "r.html")
    report = (tmp_path / "r.html").read_text()
    assert "収縮期 $x^$ &lt;img" in report
    assert not any(part in report for part in ("<img src=x", "<script", 'src="http', 'href="http'))

from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks.testbed.patients import generate
from benchmarks.testbed.versions import MARKUP, fitted, plain_cohort, redefined, stored_model
from pipelines.evidence.approaches import compare_approaches
from pipelines.evidence.description import describe_version
from pipelines.evidence.gather import measure_latest
from pipelines.evidence.report import render_report
from pipelines.graphs.equations import load_equation
from scoring.inference.scorer import Scorer
from scoring.storage.files import StoredModel
from tests.support.browser import chromium
from tests.support.cohorts import evidence_of, followed_cohort, scored_cohort, text_of

RELEASED = Path(__file__).parents[3] / "formats" / "0.1.0"


def with_evidence(evidence, stored=None):
    stored = stored or stored_model()
    return StoredModel.of(stored.graph, stored.card.model_copy(update={"evidence": evidence}))


@pytest.fixture(scope="module")
def fullest():
    """The report of a version that has every section."""
    cohort, risk = followed_cohort(1200)
    cohort.site[cohort.site == "West"] = MARKUP
    approaches = dict.fromkeys(("published", "recalibrated", "extended", "from_nothing"), risk)
    further = {
        "by_date": measure_latest(cohort, risk, risk > 0.1, 900, 0),
        "started_from": compare_approaches(cohort, "score2", approaches, 0),
    }
    evidence = evidence_of(cohort, risk, 0.1).model_copy(update=further)
    stored = redefined(stored_model(), {"systolic_bp": {"label": f"収縮期 {MARKUP}"}}, title=MARKUP)
    return render_report(with_evidence(evidence, stored), 7).decode()


def test_follow_up_sites_dates_and_the_starting_model_each_have_a_section(fullest):
    text = text_of(fullest)
    for part in (
        "Cumulative incidence by risk group",
        "Numbers at risk",
        "How censoring was handled",
        "Each site was held out",
        "entered from 2000-01",
        "score2 recalibrated",
        "Negative likelihood ratio",
    ):
        assert part in text


def test_a_horizon_of_one_year_is_in_the_singular():
    cohort, risk = followed_cohort(1200)
    outcome = replace(cohort.outcome, years=cohort.outcome.years / 10, horizon=1.0)
    evidence = evidence_of(replace(cohort, outcome=outcome), risk, 0.1)
    text = text_of(render_report(with_evidence(evidence)))
    for part in ("By 1 year,", "At 1 year ", "censored before 1 year."):
        assert part in text
    assert " 1 years" not in text


def test_a_report_says_that_weights_are_handed_on_and_not_inverted(fullest):
    assert "hand their weight on" in text_of(fullest)
    assert "inverse probability" not in text_of(fullest)


def test_a_report_stands_alone_and_keeps_labels_as_text(fullest):
    assert "収縮期 &lt;img" in fullest
    assert not any(part in fullest for part in ("<img src=x", "<script", 'src="http', 'href="http'))


def test_it_fits_a_phone_and_prints_the_points_chart_on_a_page_of_its_own(fullest):
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 320, "height": 600})
        page.set_content(fullest)
        assert page.evaluate("document.documentElement.scrollWidth") == 320
        # A4 less its margins, in CSS pixels.
        page.set_viewport_size({"width": 718, "height": 1047})
        page.emulate_media(media="print")
        chart = page.locator("#points")
        assert chart.evaluate("chart => getComputedStyle(chart).breakBefore") == "page"
        assert chart.bounding_box()["height"] < 1047
        assert "framingham version 7" in chart.inner_text()
        assert page.evaluate("document.documentElement.scrollWidth") == 718


def test_the_report_prints_the_same_model_as_describe():
    stored = stored_model()
    text, formula = text_of(render_report(stored, 2)), describe_version(Scorer(stored), 2).formula
    assert "Model report · framingham version 2" in text
    assert formula.instructions in text
    for table in formula.inputs:
        rows = (*table.rows, *table.special)
        assert " ".join(f"{r.label} {r.log_odds:z.3f} {r.odds_ratio_text}" for r in rows) in text
        assert " ".join(f"{row.label} {row.points}" for row in rows) in text


def test_who_was_left_out_and_which_score_was_not_compared_open_the_report():
    cohort, risk = scored_cohort(scores=["framingham-2008"])
    cohort = replace(cohort, left_out={"with no known outcome": 2443})
    summary = text_of(render_report(with_evidence(evidence_of(cohort, risk)), 1))
    summary = summary.partition("Population and data")[0]
    assert "leave out 2,443 of the table's 3,043 rows: 2,443 with no known outcome" in summary
    assert "There is no comparison with Framingham 2008" in summary
    assert "no column was read as" in summary


@pytest.mark.parametrize(("column", "is_known"), [("age", True), ("Age at entry", False)])
def test_an_age_that_is_not_marked_as_one_is_not_said_to_be_absent(column, is_known):
    table = generate()[["age", "sysBP", "TenYearCHD"]].set_axis([column, "bp", "y"], axis=1)
    cohort = plain_cohort(table[[column, "bp"]].astype(float), table["y"].to_numpy())
    text = text_of(render_report(fitted(cohort).stored, 1))
    assert "record no" not in text
    assert ("50 to under 60" in text) == is_known
    assert ("does not say which field is the age" in text) != is_known


@pytest.mark.parametrize("family", ["additive", "tree"])
def test_a_version_of_the_first_format_still_gets_a_report(family):
    text = text_of(render_report(StoredModel.read(RELEASED / family), 1))
    assert "no formula or points chart" in text
    assert "same interval" in text


def test_an_equation_has_a_report_before_it_has_evidence():
    text = text_of(render_report(load_equation("score2"), 1))
    assert "This report has no figures from patients" in text
    assert "0.4648" in text


def test_on_a_phone_no_meaning_is_cut_off(fullest):
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 320, "height": 600})
        page.set_content(fullest)
        table = page.locator("#performance .scroll").first
        assert table.evaluate("table => table.scrollWidth <= table.clientWidth")


def test_it_names_what_a_record_needs_beside_the_inputs():
    assert "also needs" not in text_of(render_report(stored_model()))
    without_age = stored_model("cleveland", features=["sex", "systolic_bp"])
    assert "also needs Age ( age ), from 18" in text_of(render_report(without_age))


def test_the_office_model_is_compared_with_a_published_score():
    stored = stored_model("framingham-office")
    assert "bp_medication" not in stored.card.features
    assert [each.name for each in stored.card.evidence.comparisons] == ["framingham-2008"]
    text = text_of(render_report(stored))
    for part in ("Reclassification at", "with the scores", "Observed over expected"):
        assert part in text

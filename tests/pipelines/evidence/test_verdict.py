"""A small version of the benchmark of verdicts, and the gate before service."""

import pytest

from benchmarks.testbed.commands import corisk
from benchmarks.testbed.versions import register, stored_model
from benchmarks.verdicts import CASES, judge
from pipelines.evidence.verdict import decide
from schemas.verdict import SiteRisk
from scoring.storage.files import StoredModel
from scoring.storage.registry import Registry

SITES = "Censoring and sites"


@pytest.mark.parametrize("name", CASES)
def test_the_verdict_is_the_known_one(name):
    case = CASES[name]
    evidence, said = judge(case, SITES, 0)
    assert evidence.verdict.code == case.right
    assert any(each.is_concern for each in said) == (case.right != "use")
    assert (evidence.verdict.events_needed is not None) == (case.right == "unclear")
    if case.at_one_site != 1:
        found = {each.kind: each for each in said}
        assert found["sites_differ"].facts["highest_at"] == "South"
        assert evidence.verdict.next.startswith("Follow the sites that are off to the horizon")


def test_a_large_site_is_off_only_beyond_the_margin():
    def kinds(observed):
        site = SiteRisk(site="North", predicted=0.1, observed=observed, error=0.01)
        evidence = stored_model().card.evidence.model_copy(update={"site_risks": (site,)})
        return {each.kind for each in decide(evidence, "own").reasons}

    assert ["sites_off" in kinds(x) for x in (0.07, 0.085, 0.12, 0.13)] == [1, 0, 0, 1]


def test_a_version_not_to_be_used_is_served_only_by_force(settings):
    stored, registry = stored_model(), Registry(settings)
    evidence, _ = judge(CASES["AUROC 0.57"], SITES, 0)
    unfit = stored.card.evidence.model_copy(update={"verdict": evidence.verdict})
    card = stored.card.model_copy(update={"evidence": unfit})
    register(settings, StoredModel.of(stored.graph, card))
    assert registry.aliases()["framingham"] == {"challenger": 1}
    refused = corisk("promote", "framingham", 1)
    assert (refused.status, "--force" in refused.err) == (2, True)
    registry.client.set_registered_model_alias("framingham", "champion", "1")
    assert "do-not-use" in registry.champion(registry.entry("framingham")).refusal
    assert corisk("promote", "framingham", 1, "--force").status == 0
    assert registry.in_service("framingham") == 1

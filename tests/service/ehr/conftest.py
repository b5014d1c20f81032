import json
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from benchmarks.testbed.charts import value_set
from benchmarks.testbed.pathways import compiled
from benchmarks.testbed.server import LONG_LIVED_POLL, serving
from benchmarks.testbed.versions import new_home, stored_model
from pipelines.graphs.equations import load_equation
from tests.support.fhir_server import fhir_server

EQUATIONS = ("score2", "score2-diabetes", "pooled-cohort", "rf-cl")


@pytest.fixture(scope="session")
def _fhir_servers():
    with fhir_server() as listed, fhir_server() as unlisted:
        yield SimpleNamespace(listed=listed, unlisted=unlisted)


@pytest.fixture
def records(_fhir_servers):
    """A listed FHIR server, and an unlisted one, which no test may cause to be called."""
    _fhir_servers.listed.reset()
    _fhir_servers.unlisted.reset()
    yield _fhir_servers
    assert _fhir_servers.unlisted.requests == []


@pytest.fixture(scope="session")
def site(tmp_path_factory, _fhir_servers):
    """A service with equations, a region, codes of its own and a FHIR server.

    Its environment names the unlisted server as a proxy.
    """
    value_sets = tmp_path_factory.mktemp("value-sets")
    own = value_set("https://clinic.example/codes", "IHD")
    (value_sets / "coronary_disease.json").write_text(json.dumps(own))
    versions = stored_model("framingham-office"), *map(load_equation, EQUATIONS)
    versions += load_equation("score2-op"), compiled("esc-lipids").stored
    proxy = _fhir_servers.unlisted.url.removesuffix("/fhir")
    variables = {"http_proxy": proxy, "HTTP_PROXY": proxy, "no_proxy": "", "NO_PROXY": ""}
    with (
        pytest.MonkeyPatch.context() as environment,
        ExitStack() as stack,
    ):
        settings = new_home(tmp_path_factory.mktemp("site"), *versions)
        for name, value in variables.items():
            environment.setenv(name, value)
        started = stack.enter_context(
            serving(
                settings,
                poll_seconds=LONG_LIVED_POLL,
                region="moderate",
                value_sets=value_sets,
                cds_models=",".join(("framingham-office", *EQUATIONS, "esc-lipids")),
                cds_fhir_servers=_fhir_servers.listed.url,
                smart_servers=json.dumps({"https://record.example/fhir/": {"client_id": "corisk"}}),
                cds_fetch_seconds=2,
                cds_fetch_pages=5,
                max_bundle_bytes=3_000_000,
            )
        )
        environment.undo()
        started.wait_until_ready()
        yield started

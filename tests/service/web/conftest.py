import pytest

from pipelines.equations import load_equation
from tests.support.server import serving
from tests.support.versions import MARKUP, new_home, redefined, stored_model

EQUATIONS = ("score2", "score2-op", "score2-diabetes", "pooled-cohort", "rf-cl", "cacs-cl")


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Trained models beside equations, at a site whose region is set. One may be withdrawn."""
    office = stored_model("framingham-office")
    marked_up = redefined(
        office,
        {"bmi": {"label": f"Mass {MARKUP}"}},
        name="marked-up",
        title=f"Title {MARKUP}",
        question=f"Question {MARKUP}",
        outcome=office.card.definition.outcome.model_dump() | {"label": f"Outcome {MARKUP} " * 4},
    )
    trained = stored_model(), office, marked_up, redefined(office, name="short-lived", title="Gone")
    home = new_home(tmp_path_factory.mktemp("pages"), *trained, *map(load_equation, EQUATIONS))
    with serving(home, region="moderate") as started:
        yield started

import pytest

import corisk
from schemas.catalogue import load_definition
from scoring.storage.settings import Settings


@pytest.fixture
def settings(tmp_path, monkeypatch):
    """Drafting needs no MLflow store, which takes seconds to create."""
    monkeypatch.setenv("CORISK_HOME", str(tmp_path / "home"))
    return Settings()


@pytest.fixture
def draft(settings, tmp_path):
    """Drafts from a table saved as CSV, and checks that the written definition is the same."""

    def run(table, target="event", **options):
        table.to_csv(tmp_path / "export.csv", index=False)
        found = corisk.init("own", tmp_path / "export.csv", target=target, force=True, **options)
        assert load_definition("own", settings.datasets_dir) == found.definition
        return found

    return run


@pytest.fixture
def questions(draft):
    """The questions that a table raises."""

    def run(table, **options):
        with pytest.raises(corisk.QuestionsError) as asked:
            draft(table, **options)
        return asked.value.questions

    return run

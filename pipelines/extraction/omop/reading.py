"""Stages an OMOP source in a private folder, and gives its rows as FHIR resources."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import duckdb
import pyarrow as pa
from duckdb import DuckDBPyConnection

from pipelines.extraction.omop.scratch import scratch_folder
from pipelines.extraction.omop.staging import stage
from pipelines.extraction.omop.tables import Tables
from pipelines.extraction.omop.vocabulary import define_terms
from pipelines.extraction.source import ROWS, Account
from pipelines.training.search.progress import Progress
from schemas.errors import UserError
from scoring.charts.record import observation_codes
from scoring.charts.terminology import Terminology

# Each table of entries, with the type of resource that is incomplete without it.
_ENTRIES = {
    "measurement": "Observation",
    "observation": "Observation",
    "condition_occurrence": "Condition",
    "procedure_occurrence": "Procedure",
    "drug_exposure": "MedicationRequest",
}
_VIEWS = (
    *("patients", "periods", "causes", "observations", "unread", "smoking", "histories"),
    *("relatives", "conditions", "procedures", "medicines"),
)
_UNMAPPED = "coalesce(concept, 0) NOT IN (SELECT id FROM concept WHERE id <> 0)"
_ENGINE: dict[str, str | bool | int | float | list[str]] = {
    "memory_limit": "600MB",
    "threads": 2,
    "autoinstall_known_extensions": False,
}


@contextmanager
def open_omop(
    opened: AbstractContextManager[Tables], terminology: Terminology, progress: Progress
) -> Iterator["OmopSource"]:
    with (
        opened as tables,
        scratch_folder() as folder,
        duckdb.connect(folder / "staged.duckdb", config=_ENGINE) as db,
    ):
        db.execute("SET enable_progress_bar = false")
        yield OmopSource(tables, db, terminology, progress)


class OmopSource:
    def __init__(
        self, tables: Tables, db: DuckDBPyConnection, terminology: Terminology, progress: Progress
    ) -> None:
        self._tables, self._db, self._terminology = tables, db, terminology
        self._track = progress.track
        for table in ("person", "concept", "death", "observation_period"):
            if table not in tables:
                raise UserError(
                    f"The source has no table {table}: add its file, or end the URL with "
                    "?schema=NAME&vocabulary_schema=NAME."
                )
        absent = (table for table in _ENTRIES if table not in tables)
        gaps = {_ENTRIES[table]: f"The source has no table {table}." for table in absent}
        self.account = Account(gaps, has_observation_periods=True, has_causes_of_death=True)

    def rows(self) -> Iterator[pa.RecordBatch]:
        self._stage_entries()
        self._stage_terms()
        self._db.execute(Path(__file__).with_name("resources.sql").read_text("utf-8"))
        self._take_account()
        for view in self._track("Joining tables", _VIEWS, len(_VIEWS)):
            query = f"""SELECT person::TEXT AS patient, encode(json::TEXT) AS json
                FROM {view} AS made(person, json) SEMI JOIN person USING (person)"""
            for batch in self._db.sql(query).to_arrow_reader(10_000):
                yield batch.cast(ROWS)

    def _stage_entries(self) -> None:
        db, tables = self._db, self._tables
        first = ("concept", "person", "observation_period")
        for table in self._track("Copying people", first, len(first)):
            if not stage(db, tables, table):
                raise UserError(f"The table {table} is empty: export it whole.")
        if not stage(db, tables, "death"):
            self.account.notes.append("The table death has no rows, so nobody is known to be dead.")
        if self._count("(SELECT person FROM person GROUP BY 1 HAVING count(*) > 1)"):
            raise UserError("The table person repeats a person_id: is it in the source twice?")
        db.execute(
            """CREATE TABLE asked AS SELECT id FROM concept WHERE code IN (SELECT unnest(?))
                AND vocabulary NOT IN ('RxNorm', 'RxNorm Extension')""",
            [sorted(observation_codes(self._terminology))],
        )
        needed = f"concept IN (FROM asked) OR source IN (FROM asked) OR {_UNMAPPED}"
        for table, kind in self._track("Copying entries", _ENTRIES.items(), len(_ENTRIES)):
            if not stage(db, tables, table, needed if table == "measurement" else "true"):
                if table in ("observation", "procedure_occurrence"):
                    self.account.notes.append(f"The table {table} has no rows.")
                else:
                    self.account.gaps.setdefault(kind, f"The table {table} is empty.")

    def _stage_terms(self) -> None:
        uses = [f"SELECT unnest([concept, source]) AS id FROM {t}" for t in (*_ENTRIES, "death")]
        uses += ["SELECT answer FROM measurement", "SELECT answer FROM observation"]
        self._db.execute(f"CREATE TABLE used AS FROM ({' UNION '.join(uses)}) WHERE id <> 0")
        wanted = ("descendant_concept_id", [row[0] for row in self._db.sql("FROM used").fetchall()])
        if not stage(self._db, self._tables, "concept_ancestor", "id IN (FROM used)", wanted):
            self.account.notes.append(
                "concept_ancestor is absent or empty, so a narrower diagnosis or a drug's "
                "ingredient is known only by its name."
            )
        define_terms(self._db, self._terminology)

    def _take_account(self) -> None:
        causeless = "death WHERE coalesce(concept, 0) = 0 AND coalesce(source, 0) = 0"
        counted = {
            "Deaths with no coded cause, which compete unless the event was recorded": causeless,
            "Results with no value": """results WHERE is_asked AND number IS NULL
                AND answers IS NULL AND coalesce(string, said) IS NULL""",
        }
        for table in _ENTRIES:
            counted[f"Rows of {table} with no standard concept"] = f"{table} WHERE {_UNMAPPED}"
            strays = f"{table} ANTI JOIN person USING (person)"
            counted[f"Rows of {table} left out, as their person_id is not in person"] = strays
        for what, rows in counted.items():
            if count := self._count(rows):
                self.account.notes.append(f"{what}: {count:,}.")

    def _count(self, rows: str) -> int:
        return int(self._db.execute(f"SELECT count(*) FROM {rows}").fetchall()[0][0])

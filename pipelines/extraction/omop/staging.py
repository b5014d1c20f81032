"""Copies the columns that are read into DuckDB, checked and under the same names for all tables."""

from duckdb import DuckDBPyConnection

from pipelines.extraction.omop.tables import Tables, Wanted
from schemas.errors import UserError

# For each type: how text becomes it, and what the text must be.
_TYPES = {
    "id": ("try_cast(regexp_extract({0}, '^(-?\\d+)(\\.0*)?$', 1) AS BIGINT)", "a whole number"),
    "number": ("try_cast({0} AS DOUBLE)", "a number"),
    "date": (
        "try_cast(regexp_replace(regexp_extract({0}, '^(\\d{{4}}-\\d\\d-\\d\\d|\\d{{8}})\\b', 1),"
        " '^(\\d{{4}})(\\d\\d)', '\\1-\\2-') AS DATE)",
        "a date such as 2020-01-31",
    ),
    "time": ("try_cast({0} AS TIMESTAMP)", "a time such as 2020-01-31 09:30:00"),
    "text": ("{0}", "text"),
}


def _entry(prefix: str, day: str) -> str:
    return f"""person person_id id!, concept {prefix}_concept_id id, day {day} date!,
        source {prefix}_source_concept_id id?, text {prefix}_source_value text?"""


_RESULT = """number value_as_number number?, answer value_as_concept_id id?,
    unit unit_concept_id id?, unit_text unit_source_value text?, said value_source_value text?"""
# Our name, OMOP's, and the type. With `!` every row needs a value. With `?` the column may lack.
_COLUMNS = {
    "concept": """id concept_id id!, name concept_name text, vocabulary vocabulary_id text,
        code concept_code text, class concept_class_id text?""",
    "concept_ancestor": "ancestor ancestor_concept_id id!, id descendant_concept_id id!",
    "person": """person person_id id!, sex gender_concept_id id, y year_of_birth id,
        m month_of_birth id?, d day_of_birth id?, race race_concept_id id?""",
    "observation_period": """person person_id id!, day observation_period_start_date date!,
        until observation_period_end_date date!""",
    "death": _entry("cause", "death_date").replace("date!", "date"),
    "measurement": f"""{_entry("measurement", "measurement_date")}, {_RESULT.replace("?", "", 1)},
        moment measurement_datetime time?, operator operator_concept_id id?""",
    "observation": f"""{_entry("observation", "observation_date")}, {_RESULT},
        moment observation_datetime time?, string value_as_string text?""",
    "condition_occurrence": f"""{_entry("condition", "condition_start_date")},
        until condition_end_date date?, status condition_status_concept_id id?,
        status_text condition_status_source_value text?""",
    "procedure_occurrence": _entry("procedure", "procedure_date"),
    "drug_exposure": f"""{_entry("drug", "drug_exposure_start_date")},
        until drug_exposure_end_date date, supply days_supply number?""",
}


def stage(
    db: DuckDBPyConnection, tables: Tables, table: str, keep: str = "true", wanted: Wanted = None
) -> int:
    """Returns how many rows were read. An absent table is staged as an empty one."""
    columns = [each.split() for each in _COLUMNS[table].split(",")]
    names = [name for _, name, _ in columns]
    values = {name: _TYPES[kind.rstrip("!?")][0].format(name) for _, name, kind in columns}
    typed = ", ".join(f'{values[name]} AS "{ours}"' for ours, name, _ in columns)
    blanks = ", ".join(f"NULL::TEXT AS {name}" for name in names)
    db.execute(f"CREATE TABLE {table} AS SELECT {typed} FROM (SELECT {blanks}) LIMIT 0")
    faults = ", ".join(
        f"min(n) FILTER ({values[name]} IS NULL AND ({'!' in kind} OR {name} IS NOT NULL))"
        for _, name, kind in columns
    )
    count = 0
    for batch in tables[table](names, wanted) if table in tables else ():
        for _, name, kind in columns:
            if name not in batch.column_names and "?" not in kind:
                raise UserError(f"The table {table} has no column {name}: export it whole.")
        cells = ", ".join(
            f"nullif(nullif(nullif(trim({name}), ''), 'NULL'), 'NA') AS {name}"
            if name in batch.column_names
            else f"NULL::TEXT AS {name}"
            for name in names
        )
        db.register("batch", batch)
        text = f"(SELECT row_number() OVER () AS n, {cells} FROM batch)"
        [firsts] = db.execute(f"SELECT {faults} FROM {text}").fetchall()
        for (_, name, kind), row in zip(columns, firsts, strict=True):
            if row:
                rule = _TYPES[kind.rstrip("!?")][1]
                raise UserError(f"In row {count + row:,} of {table}, {name} must be {rule}.")
        db.execute(f"INSERT INTO {table} FROM (SELECT {typed} FROM {text}) WHERE {keep}")
        count += len(batch)
    return count

"""The settings of the health record adapters, read from the environment."""

from pathlib import Path

from pydantic import PositiveFloat, PositiveInt

from scoring.storage.settings import Settings
from service.settings import CommaSeparated


class HealthRecordSettings(Settings):
    """Where a site keeps its own codes, and which FHIR servers may be asked for a chart."""

    # A folder of FHIR ValueSet files, each named for the code list that it adds to.
    value_sets: Path | None = None
    # The base URLs of the only servers that are ever called.
    cds_fhir_servers: CommaSeparated = ()
    # For all that one call fetches.
    cds_fetch_seconds: PositiveFloat = 3.0
    # For each search.
    cds_fetch_pages: PositiveInt = 20

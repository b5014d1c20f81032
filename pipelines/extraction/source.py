"""Where a population's records come from. Every source gives them as FHIR resources."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Protocol

import pyarrow as pa

# One resource, and the id of the Patient whose chart it belongs to. A Medication comes once for
# each patient whose orders refer to it.
ROWS = pa.schema([("patient", pa.string()), ("json", pa.binary())])

# What FHIR has no resource for comes in rows of these types, which never reach the chart.
# With the dates `start` and `end`: an observation period, in which the source would have recorded
# any event, or for a source that has none, the patient's first and last dated entries.
SPAN = "Span"
# With `code`, a CodeableConcept.
CAUSE_OF_DEATH = "CauseOfDeath"
# With `code`: all that is kept of an Observation whose code is of no known system.
UNREAD_OBSERVATION = "UnreadObservation"


@dataclass
class Account:
    """What a source says of itself, with no patient's value. It grows as the rows are read."""

    # For each resource type that is absent or may be incomplete, why. The run stops on any,
    # unless the user lets it go on, and then what rests on that type is in doubt.
    gaps: dict[str, str] = field(default_factory=dict)
    # What it cannot tell, and what was left out of it.
    notes: list[str] = field(default_factory=list)
    has_observation_periods: bool = False
    has_causes_of_death: bool = False


class Source(Protocol):
    account: Account

    def rows(self) -> Iterator[pa.RecordBatch]:
        """Batches of `ROWS`, of a few megabytes each, in any order. Raises `UserError`."""

"""`corisk.outcomes`"""

from typing import TYPE_CHECKING

from corisk.api.arguments import function_of
from corisk.database import service_database
from pipelines.tables import TableSource
from pipelines.tables.statuses import read_statuses
from schemas.options import Outcomes

if TYPE_CHECKING:
    from service.store.audit import TakenOutcomes


@function_of(Outcomes)
def outcomes(options: Outcomes) -> "TakenOutcomes":
    """Takes a table of `subject`, `status` and `status_date` into monitoring, whole or not at all.

    Returns how many subjects were `matched` and `unmatched`, and how many of their predictions
    were `changed`, `unchanged` and `skipped`.
    """
    statuses = read_statuses(TableSource.of(options.data, options), options.date_order)
    with service_database() as database:
        from service.store.audit import Reported, take_outcomes

        reported = {
            subject: Reported.on(day, status == "event", status == "competing")
            for subject, (status, day) in statuses.items()
        }
        return take_outcomes(database, options.name, reported, options.caller)

"""The monitoring pages of a model and of a pathway."""

from datetime import UTC, date, datetime, time, timedelta
from functools import partial

from starlette.responses import Response

from schemas.errors import UserError
from service.monitoring import ComparedVersions, MonitoredPeriod, monitor
from service.monitoring.period import RECENT_DAYS
from service.monitoring.queries import count_feedback
from service.monitoring.tables import feedback_table, tables_of
from service.web.plots import plots_of
from service.web.visit import Visit

_PRESETS = {"Last 7 days": 7, "Last 90 days": 90, "Last 12 months": 365}


async def page(visit: Visit) -> Response:
    """`version`, `since` and `until` in the query are the options of `corisk monitor`."""
    service, champion = visit.service, await visit.model()
    given = {key: visit.query_params.get(key, "") for key in ("version", "since", "until")}
    registered, today = service.models.registered.get(champion.name), datetime.now(UTC).date()
    show = partial(
        visit.render,
        "monitoring.html",
        given=given,
        serving=champion.version,
        presets={label: today - timedelta(days) for label, days in _PRESETS.items()},
    )
    versions = {champion.version, *(registered.versions if registered else ())}
    try:
        version, period = _chosen(given)
    except UserError as error:
        return show(422, model=champion, versions=versions, error=str(error))
    compared = await ComparedVersions.served(service.models, champion.name, version)
    compared = await compared.with_challenger(service.models)
    result = await service.report(monitor, compared, period)
    return show(
        model=compared.monitored,
        versions=versions | {result.version},
        result=result,
        charts=plots_of(result),
        tables=tables_of(result, compared.monitored.card),
    )


async def pathway_page(visit: Visit) -> Response:
    """The feedback on its recent cards, and links to its equations' figures."""
    pathway = await visit.pathway()
    feedback = await visit.service.query(count_feedback, pathway.name, MonitoredPeriod())
    table = feedback_table(feedback)
    return visit.render("pathway_monitoring.html", model=pathway, table=table, days=RECENT_DAYS)


def _chosen(given: dict[str, str]) -> tuple[int | None, MonitoredPeriod]:
    try:
        version = int(given["version"]) if given["version"] else None
        since, until = (
            datetime.combine(date.fromisoformat(day), time(), UTC) if day else None
            for day in (given["since"], given["until"])
        )
    except ValueError:
        raise UserError("Give the version as a number, and dates as 2026-01-31.") from None
    return version, MonitoredPeriod(since, until)

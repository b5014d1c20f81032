"""The pages about models: the list, and each one's report."""

import re
from contextlib import suppress

from starlette.responses import Response

from schemas.errors import NotFoundError, UnavailableError
from service.http.reports import report_response
from service.models import LoadedModel
from service.web.templating import PROVENANCES, TEMPLATES
from service.web.visit import Visit

_BODY = re.compile(rb"<body[^>]*>")
# Where each built-in equation was made for.
_REGIONS = {
    name: region
    for region, names in {
        "Europe": "score2 score2-op score2-diabetes rf-cl cacs-cl esc-2019",
        "North America": "framingham-2008 framingham-2008-lipids",
        "United States": "pooled-cohort diamond-forrester",
        "Europe and United States": "cad-consortium-basic cad-consortium-clinical",
    }.items()
    for name in names.split()
}


async def home(visit: Visit) -> Response:
    """The pathways, and then the models by question. Equations that a pathway calls lead."""
    await visit.signed_in()
    groups: dict[str | None, list[LoadedModel]] = {}
    called = {name for each in visit.pathways for name in each.equations}

    def place(model: LoadedModel) -> tuple[object, ...]:
        question, title = model.card.definition.question, model.card.definition.title
        provenance = list(PROVENANCES).index(model.card.provenance)
        return question is None, question or "", model.name not in called, provenance, title

    for model in sorted(visit.service.models.champions.values(), key=place):
        groups.setdefault(model.card.definition.question, []).append(model)
    return visit.render("home.html", pathways=visit.pathways, groups=groups, regions=_REGIONS)


async def report(visit: Visit) -> Response:
    """The report as a page of its own, which prints whole, under a bar that leads back.

    A version that has no figures of its own shows those of its latest validation.
    """
    model, models = await visit.model(), visit.service.models
    kept = models.validations(model)
    context = {"model": model, "validations": kept, "published_c": model.card.cited_c}
    document, file = model.stored.report, "report.html"
    if kept and not model.card.evidence:
        with suppress(NotFoundError, UnavailableError):
            document = await models.validation_report(model.name, kept[0].id)
            file = f"validations/{kept[0].id}"
    if not document:
        return visit.render("no_report.html", 200, **context)
    bar = TEMPLATES.get_template("report_bar.html").render(context, file=file).encode()
    start = body.end() if (body := _BODY.search(document)) else 0
    return report_response(document[:start] + bar + document[start:])


async def validation(visit: Visit) -> Response:
    model, run = await visit.model(), visit.path_params["id"]
    document = await visit.service.models.validation_report(model.name, run)
    return _as_file(visit, document, f"{model.name}-validation-{run[:8]}")


async def report_alone(visit: Visit) -> Response:
    """The report's file. With `?save`, it is downloaded under its model's name and version."""
    model = await visit.model()
    if not model.stored.report:
        raise NotFoundError("This version was registered without a report.")
    return _as_file(visit, model.stored.report, f"{model.name}-v{model.version}")


def _as_file(visit: Visit, document: bytes, stem: str) -> Response:
    manner = "attachment" if "save" in visit.query_params else "inline"
    return report_response(document, f'{manner}; filename="{stem}.html"')


async def not_found(_: Visit) -> Response:
    raise NotFoundError("There is no page at this address.")

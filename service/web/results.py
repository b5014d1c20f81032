"""A result with its what-if comparison, and the list of a user's results."""

from contextlib import suppress

from starlette.responses import Response

from schemas.assessment import Assessment
from schemas.definition import SUBJECT
from schemas.errors import NotFoundError, UserError
from schemas.replies import Prediction
from service import wording
from service.http.requests import origin_of
from service.models import LoadedModel, LoadedPathway
from service.store import audit
from service.store.audit import AuditRecord, history
from service.web.assessing import Attempt
from service.web.carrying import offers
from service.web.form import PatientForm
from service.web.reading import read_grounds, read_result
from service.web.sources import entered_for, own_result, query_of, with_earlier
from service.web.visit import Visit, redirect

PAGE_SIZE = 50


async def result(visit: Visit) -> Response:
    """A result is read from the audit log, so its address holds nothing about the patient.

    `?from=` names the results that filled its form, whose values go on to the next model too.
    """
    shown = await own_result(visit, visit.path_params["id"])
    if shown is None:
        raise NotFoundError("You have no result at this address.")
    if isinstance(shown.result, Assessment):
        return await _assessment(visit, shown, shown.result)
    if not (model := await _model_behind(visit, shown)):
        return visit.render("bare_result.html", audited=shown)

    models, what_if = visit.service.models, shown if shown.purpose == "what-if" else None
    real = await own_result(visit, shown.based_on or "") if what_if else shown
    units, values = await visit.units_for(model), entered_for(model, shown).values
    sources = await with_earlier(visit, entered_for(model, real)) if real else []
    earlier, attempt = query_of(sources[1:]), None
    if real and model.name in models.champions:
        attempt = Attempt(PatientForm.blank(model.schema, units).filled(values), visit.interruption)
        if visit.method == "POST":
            attempt.form = attempt.form.submitted(visit.posted | {SUBJECT: shown.subject or ""})
            origin = origin_of(visit, "web", "what-if", real.id)
            if stored := await attempt.send(visit, model, units, origin):
                return redirect(f"{visit.results_at}/{stored}{earlier}")
    real_values = sources[0].values if sources else {}
    return visit.render(
        "result.html",
        attempt.status if attempt else 200,
        model=model,
        in_service=models.champions.get(model.name),
        real=real and read_result(real, model, units),
        what_if=what_if and read_result(what_if, model, units),
        changes=wording.list_changes(real_values, values, model.card.definition, units.describe),
        limits=wording.limits_in_a_line(model.card),
        offers=offers(sources, models.champions) if sources else [],
        pathways=_guiding(model, visit.pathways) if sources else [],
        replaced_by=await _replacement_of(visit, real or shown),
        onward=query_of(sources),
        earlier=earlier,
        attempt=attempt,
    )


async def _assessment(visit: Visit, audited: AuditRecord, reply: Assessment) -> Response:
    """What a version that can no longer be loaded would have added is left out, and said to be."""
    models, pathway, grounds, equation, reading = visit.service.models, None, None, None, None
    with suppress(UserError):
        pathway = await models.pathway_that_answered(audited.model, audited.version, audited.sha256)
        grounds = read_grounds(audited, reply, pathway, await visit.units_for(pathway))
    own = await own_result(visit, reply.risk.id) if reply.risk else None
    if own and (equation := await _model_behind(visit, own)):
        reading = read_result(own, equation, await visit.units_for(equation))
    return visit.render(
        "assessment.html",
        audited=audited,
        reply=reply,
        pathway=pathway,
        grounds=grounds,
        equation=equation,
        reading=reading,
        in_service=models.pathways.get(audited.model),
        replaced_by=await _replacement_of(visit, audited),
    )


async def recent(visit: Visit) -> Response:
    """A page of the user's results. A search is posted, to keep references out of addresses."""
    user, before = await visit.signed_in(), visit.query_params.get("before")
    reference = visit.posted.get("reference", "").strip()
    service = visit.service
    if reference:
        found = await service.query(history.with_reference, user, PAGE_SIZE + 1, before, reference)
    else:
        found = await service.query(audit.recent, user, PAGE_SIZE + 1, before)
    banded = {r.sha256: r for r in found if isinstance(r.result, Prediction) and r.result.band}
    behind = [await _model_behind(visit, each) for each in banded.values()]
    return visit.render(
        "recent.html",
        results=found[:PAGE_SIZE],
        cards={model.sha256: model.card for model in behind if model},
        replaced=await service.query(history.replacements, user, [each.id for each in found]),
        has_older=len(found) > PAGE_SIZE,
        is_first=not before,
        reference=reference,
        titles={each.name: each.card.definition.title for each in service.models.answering},
    )


async def _model_behind(visit: Visit, found: AuditRecord) -> LoadedModel | None:
    with suppress(UserError):
        return await visit.service.models.that_answered(found.model, found.version, found.sha256)
    return None


async def _replacement_of(visit: Visit, found: AuditRecord) -> str | None:
    replaced = await visit.service.query(history.replacements, await visit.signed_in(), [found.id])
    return replaced.get(found.id)


def _guiding(model: LoadedModel, pathways: list[LoadedPathway]) -> list[LoadedPathway]:
    """The pathways that call this model, or else those whose equations answer its question."""
    question = model.card.definition.question
    return [each for each in pathways if model.name in each.equations] or [
        each
        for each in pathways
        if question and question in (e.card.definition.question for e in each.equations.values())
    ]

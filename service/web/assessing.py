"""From a patient's form to the result, and to what-if comparisons with it."""

from dataclasses import replace

from msgspec.json import decode
from starlette.requests import Request
from starlette.responses import Response

from schemas.errors import NotFoundError, RefusedError
from schemas.fields import Value
from schemas.replies import Prediction
from service import audit
from service.audit import AuditRecord, Origin, Purpose
from service.http.requests import request_id, service_of
from service.models import LoadedModel
from service.web.browsing import model_in_path
from service.web.form import PatientForm
from service.web.pages import posted_texts, redirect, render, signed_in
from service.web.units import Units
from service.wording import list_changes, list_reasons, list_warnings

MOST_RECENT = 50


async def assess(request: Request) -> Response:
    return await _assess(request, "care")


async def assess_example(request: Request) -> Response:
    return await _assess(request, "example")


async def result(request: Request) -> Response:
    """A result is read from the audit log, so its address holds nothing about the patient."""
    await signed_in(request)
    found, units = await _own_result(request, request.path_params["id"]), Units(request.session)
    model = await service_of(request).models.get(found.model, found.version)
    if model.sha256 != found.sha256:
        raise NotFoundError("The version that gave this result is no longer in the registry.")
    form = PatientForm.blank(model.scorer.schema, units).filled(_values(model, found))
    if request.method == "POST":
        form = replace(form.submitted(await posted_texts(request)), subject=found.subject or "")
        try:
            new = await _predict(request, model, form, "what-if")
            return redirect(f"/results/{new}?from={found.id}")
        except RefusedError as refusal:
            form = form.refused(refusal.problems)

    definition, earlier, changes = model.card.definition, None, []
    if "from" in request.query_params:
        first = await _own_result(request, request.query_params["from"])
        if first.sha256 == found.sha256:
            earlier = first
            changes = list_changes(
                _values(model, first), _values(model, found), definition, units.describe
            )
    return render(
        request,
        "result.html",
        422 if form.has_errors else 200,
        model=model,
        audited=found,
        earlier=earlier,
        changes=changes,
        form=form,
        reasons=list_reasons(found.result, definition, units.describe),
        warnings=list_warnings(found.result, definition),
    )


async def recent(request: Request) -> Response:
    found = await service_of(request).query(audit.recent, await signed_in(request), MOST_RECENT)
    return render(request, "recent.html", results=found, most=MOST_RECENT)


async def _assess(request: Request, purpose: Purpose) -> Response:
    model = await model_in_path(request)
    form = PatientForm.blank(model.scorer.schema, Units(request.session))
    if request.method == "POST":
        form = form.submitted(await posted_texts(request))
        try:
            return redirect(f"/results/{await _predict(request, model, form, purpose)}")
        except RefusedError as refusal:
            form = form.refused(refusal.problems)
    elif purpose == "example":
        form = form.filled(model.card.example)
    status = 422 if form.has_errors else 200
    return render(
        request, "assess.html", status, model=model, form=form, is_example=purpose == "example"
    )


async def _predict(
    request: Request, model: LoadedModel, form: PatientForm, purpose: Purpose
) -> str:
    origin = Origin(request.scope["corisk.caller"], request_id(request), "web", purpose)
    answer = await service_of(request).predict(model, form.record, origin)
    Units(request.session).remember((entry.field, entry.unit) for entry in form.entries)
    return decode(answer, type=Prediction).id


async def _own_result(request: Request, prediction_id: str) -> AuditRecord:
    caller = request.scope["corisk.caller"]
    if found := await service_of(request).query(audit.find, prediction_id, caller):
        return found
    raise NotFoundError("You have no result at this address.")


def _values(model: LoadedModel, found: AuditRecord) -> dict[str, Value]:
    return model.scorer.schema.values_of(found.record)

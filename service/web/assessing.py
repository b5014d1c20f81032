"""From a patient's form to a stored prediction."""

from dataclasses import dataclass, field

from msgspec.json import decode
from starlette.requests import Request
from starlette.responses import Response

from schemas.errors import NotFoundError, RefusedError, UnavailableError
from schemas.fields import Value
from schemas.replies import Prediction
from service import audit
from service.access import accounts
from service.audit import AuditRecord, Origin, Purpose
from service.http.requests import origin_of, service_of
from service.models import LoadedModel
from service.web.advice import Advice, advise
from service.web.carrying import carry, offers
from service.web.form import PatientForm
from service.web.pages import (
    Interruption,
    kept_texts,
    own_address,
    posted_texts,
    redirect,
    render,
    served_model,
    signed_in,
    units_for,
)
from service.web.units import Units


@dataclass
class Attempt:
    """A form, and what came of sending it."""

    form: PatientForm
    interruption: Interruption | None = None
    advice: Advice = field(default_factory=Advice)
    prediction_id: str | None = None

    @property
    def status(self) -> int:
        return self.interruption.status if self.interruption else 422 if self.advice else 200


async def assess(request: Request, interruption: Interruption | None) -> Response:
    """A real patient's form. `?from=` names one of the user's results, whose values fill it."""
    return await _form_page(request, interruption, "care")


async def example(request: Request, interruption: Interruption | None) -> Response:
    """The form for a made-up patient, whom monitoring leaves out."""
    return await _form_page(request, interruption, "example")


async def submit(
    request: Request, model: LoadedModel, form: PatientForm, units: Units, origin: Origin
) -> Attempt:
    """Asks for the prediction, and remembers the units in which the values were typed."""
    service, before = service_of(request), dict(units.chosen)
    for entry in form.entries:
        if entry.text:
            units.choose(entry.field, entry.unit)
    try:
        if units.chosen != before:
            await service.query(accounts.set_units, origin.caller.name, units.chosen)
        reply = await service.predict(model, form.record, origin)
    except RefusedError as refusal:
        return Attempt(form, advice=advise(form, model.card.definition, refusal.problems))
    except UnavailableError as error:
        return Attempt(form, Interruption(503, f"{error} Your values are kept."))
    return Attempt(form, prediction_id=decode(reply, type=Prediction).id)


async def own_result(request: Request, prediction_id: str) -> AuditRecord | None:
    """One of the user's own results."""
    return await service_of(request).query(audit.find, prediction_id, await signed_in(request))


def entered_values(model: LoadedModel, found: AuditRecord) -> dict[str, Value]:
    """The values of a result as they were given, without those that were derived from them."""
    schema = model.scorer.schema
    derived = {each.field for each in schema.check(found.record).findings if each.kind == "derived"}
    return {name: x for name, x in schema.values_of(found.record).items() if name not in derived}


async def _form_page(
    request: Request, interruption: Interruption | None, purpose: Purpose
) -> Response:
    model = await served_model(request)
    units = await units_for(request, model.card.definition)
    posted = await posted_texts(request)
    form, source = PatientForm.blank(model.scorer.schema, units), None
    if carried := await _carried(request, posted):
        source, values, subject = carried
        form = form.filled(carry(values, source.card.definition, model.card.definition), subject)
    elif purpose == "example":
        population = model.card.definition.population
        fitting = {
            e.name: population.only_label(e.name) for e in form.entries if e.kind == "screening"
        }
        form = form.filled(fitting | model.card.example)

    attempt = Attempt(form)
    if request.method == "POST" and "source" not in posted:
        attempt = Attempt(form.submitted(posted), interruption)
        if not interruption:
            origin = origin_of(request, "web", purpose)
            attempt = await submit(request, model, attempt.form, units, origin)
    if attempt.prediction_id:
        return redirect(f"/results/{attempt.prediction_id}")
    served = service_of(request).models.champions
    siblings = {name: served[name] for name in attempt.advice.alternatives if name in served}
    return render(
        request,
        "assess.html",
        attempt.status,
        model=model,
        attempt=attempt,
        action=own_address(request),
        is_example=purpose == "example",
        source=source,
        alternatives=offers(attempt.form.values, model.card.definition, siblings),
        kept=await kept_texts(request),
    )


async def _carried(
    request: Request, posted: dict[str, str]
) -> tuple[LoadedModel, dict[str, Value], str | None] | None:
    """The model, values and reference that come from a result or from another model's form."""
    if "source" in posted:
        source = await served_model(request, posted["source"])
        blank = PatientForm.blank(source.scorer.schema, Units(source.card.definition, {}))
        form = blank.submitted(posted)
        return source, form.values, form.subject
    if "from" not in request.query_params:
        return None
    found = await own_result(request, request.query_params["from"])
    if found is None or found.purpose == "what-if":
        raise NotFoundError("You have no patient's result to take values from at this address.")
    models = service_of(request).models
    source = await models.that_answered(found.model, found.version, found.sha256)
    return source, entered_values(source, found), found.subject

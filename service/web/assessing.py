"""From a patient's form to a stored prediction or assessment."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from starlette.responses import Response

from schemas.errors import RefusedError, UnavailableError
from service.access import accounts
from service.http.requests import origin_of
from service.models import Loaded, LoadedPathway
from service.store.audit import Origin, Purpose
from service.store.launches import Launch
from service.web.advice import Advice, advise
from service.web.carrying import Entered, carry, carry_all, offers
from service.web.form import FormInput, PatientForm
from service.web.pathway_form import parts_of
from service.web.sources import query_of, sources_of_form
from service.web.units import Units
from service.web.visit import UNAVAILABLE, Interruption, Visit, redirect


@dataclass
class Attempt:
    """A form, and what stands in the way of its answer."""

    form: PatientForm
    interruption: Interruption | None = None
    advice: Advice = field(default_factory=Advice)

    @property
    def status(self) -> int:
        return self.interruption.status if self.interruption else 422 if self.advice else 200

    async def send(self, visit: Visit, model: Loaded, units: Units, origin: Origin) -> str | None:
        """The stored answer's id, if there is one. The units that were typed in are remembered."""
        if self.interruption or self.advice:
            return None
        service, before, record = visit.service, dict(units.chosen), self.form.record
        for entry in self.form.entries:
            if entry.text:
                units.choose(entry.field, entry.unit)
        try:
            if units.chosen != before:
                await service.query(accounts.set_units, origin.caller.name, units.chosen)
            if isinstance(model, LoadedPathway):
                return (await service.predictor.assess(model, record, origin, _doubts(visit))).id
            return (await service.predictor.predict(model, record, origin)).id
        except RefusedError as refusal:
            self.advice = advise(self.form, model.card.definition, refusal.problems)
        except UnavailableError:
            self.interruption = Interruption(503, f"{UNAVAILABLE} Your values are kept.")
        return None


async def with_model(purpose: Purpose, visit: Visit) -> Response:
    return await form_page(visit, await visit.model(), purpose)


async def with_pathway(purpose: Purpose, visit: Visit) -> Response:
    return await form_page(visit, await visit.pathway(), purpose)


async def form_page(visit: Visit, model: Loaded, purpose: Purpose) -> Response:
    """A patient's form, which posts to its own address. `?from=` names results that fill it."""
    definition, posted, units = model.card.definition, visit.posted, await visit.units_for(model)
    form = blank = PatientForm.blank(model.schema, units)
    sources = await sources_of_form(visit)
    if visit.launch:
        form = _from_chart(blank, model, visit.launch, sources := sources[:1])
    elif sources:
        form = _from_sources(blank, model, sources)
    elif purpose == "example":
        fitting = {e.name: definition.population.only_label(e.name) for e in blank.screening}
        form = blank.filled(fitting | model.card.example)
    is_sent = visit.method == "POST" and "source" not in posted
    attempt = Attempt(form.submitted(posted), visit.interruption) if is_sent else Attempt(form)
    form, earlier, parts = attempt.form, query_of(sources), None
    if isinstance(model, LoadedPathway):
        is_empty, earlier = form.values == blank.values and not visit.launch, ""
        needed = posted.get("needed", "").split()
        parts, attempt.advice = await parts_of(form, model, _doubts(visit), needed, is_empty)
    if is_sent and not (parts and parts.needed):
        origin = origin_of(visit, "web", purpose, _corrected(sources, model, form))
        if stored := await attempt.send(visit, model, units, origin):
            return redirect(f"{visit.results_at}/{stored}{earlier}")
    served = visit.service.models.champions
    siblings = {name: served[name] for name in attempt.advice.alternatives if name in served}
    return visit.render(
        "pathway_form.html" if parts else "assess.html",
        attempt.status,
        model=model,
        attempt=attempt,
        parts=parts,
        is_example=purpose == "example",
        sources=sources,
        earlier=earlier,
        alternatives=offers([Entered(definition, form.values)], siblings),
    )


def _from_sources(blank: PatientForm, model: Loaded, sources: list[Entered]) -> PatientForm:
    """A value that is not the newest source's says whose it is."""
    target = model.card.definition
    origins = {
        name: "" if source is sources[0] else f"From {source.definition.title}."
        for source in reversed(sources)
        for name in carry(source.values, source.definition, target)
    }
    return blank.filled(carry_all(sources, target), sources[0].subject, origins)


def _from_chart(
    blank: PatientForm, model: Loaded, launch: Launch, corrected: list[Entered]
) -> PatientForm:
    """With the chart's values, or else with those of a result that is to be corrected."""

    def asked(entry: FormInput) -> FormInput:
        # A model's optional input can be left out, but not in silence if the chart is unclear.
        if entry.kind == "optional" and entry.name in launch.reasons and not model.card.pathway:
            entry = replace(entry, kind="input", may_be_unmeasured=True)
        return replace(entry, hint=launch.reasons.get(entry.name, entry.hint))

    values = carry_all(corrected, model.card.definition) if corrected else launch.values
    charted = {name: launch.origins[name] for name, _ in values.items() & launch.values.items()}
    origins = dict.fromkeys(values, "Not from the chart.") | charted
    return PatientForm(tuple(map(asked, blank.entries))).filled(values, launch.subject, origins)


def _doubts(visit: Visit) -> Sequence[str]:
    return visit.launch.doubts if visit.launch else ()


def _corrected(sources: list[Entered], model: Loaded, form: PatientForm) -> str | None:
    """The result that this form replaces. Under a new reference, it may hold another patient."""
    earlier = sources[0].audited if sources else None
    if earlier and earlier.model == model.name and earlier.subject in (None, form.subject):
        return earlier.id
    return None

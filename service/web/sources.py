"""The results and forms that a patient's values are taken from."""

from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import urlencode

from schemas.assessment import Assessment
from schemas.errors import NotFoundError, UserError
from service.models import Loaded
from service.store import audit
from service.store.audit import AuditRecord
from service.web.carrying import Entered, of_one_patient
from service.web.form import PatientForm
from service.web.units import split_bound
from service.web.visit import Visit

# Few enough that their ids fit in the address to which signing in returns.
MOST_SOURCES = 5


async def own_result(visit: Visit, prediction_id: str) -> AuditRecord | None:
    """One of the user's own results. In a launch, it must be of that patient too."""
    found = await visit.service.query(audit.find, prediction_id, await visit.signed_in())
    return None if found and visit.launch and found.subject != visit.launch.subject else found


def entered_for(model: Loaded, found: AuditRecord) -> Entered:
    """The values of a result as they were given, without those that were derived from them."""
    schema = model.schema
    derived = {each.field for each in schema.check(found.record).findings if each.kind == "derived"}
    values = {name: x for name, x in schema.values_of(found.record).items() if name not in derived}
    values |= {name: x for name, x in found.record.items() if name in values and split_bound(x)[0]}
    return Entered(model.card.definition, values, found.subject, found)


async def sources_of_form(visit: Visit) -> list[Entered]:
    """What fills a form, newest first: another model's posted form, and the results in `?from=`."""
    if "source" in visit.posted and not visit.launch:
        source = await visit.model(visit.posted["source"])
        form = PatientForm.blank(source.schema).submitted(visit.posted)
        return await with_earlier(visit, Entered(source.card.definition, form.values, form.subject))
    ids = visit.query_params.getlist("from")
    return await with_earlier(visit, await _read(visit, ids[0]), skip=1) if ids else []


async def with_earlier(visit: Visit, newest: Entered, skip: int = 0) -> list[Entered]:
    """`newest`, then the results in `?from=` that can still be read and are of the same patient."""
    sources = [newest]
    for prediction_id in visit.query_params.getlist("from")[skip:MOST_SOURCES]:
        with suppress(UserError):
            sources.append(await _read(visit, prediction_id))
    return of_one_patient(sources)


def query_of(sources: Sequence[Entered]) -> str:
    """The end of an address that names these results, and so holds nothing about the patient."""
    ids = [source.audited.id for source in sources if source.audited][:MOST_SOURCES]
    return f"?{urlencode({'from': ids}, doseq=True)}" if ids else ""


async def _read(visit: Visit, prediction_id: str) -> Entered:
    found = await own_result(visit, prediction_id)
    if found is None or found.purpose == "what-if":
        raise NotFoundError("You have no patient's result to take values from at this address.")
    models = visit.service.models
    is_advice = isinstance(found.result, Assessment)
    that_answered = models.pathway_that_answered if is_advice else models.that_answered
    return entered_for(await that_answered(found.model, found.version, found.sha256), found)

"""What both adapters need: their codes and servers, and the step from a record to a reply."""

from datetime import date
from typing import Annotated, NamedTuple

from fastapi import Path, Request
from msgspec import Raw
from msgspec.structs import replace

from schemas.assessment import Assessment
from schemas.errors import Problem, RefusedError
from schemas.records import RecordSchema
from schemas.replies import Prediction
from scoring.charts.chart import Chart
from scoring.charts.documents import Json, parse_small
from scoring.charts.filling import Filled, fill_record
from scoring.charts.terminology import Terminology, read_value_sets
from service.ehr.examples import MODEL_OF_EXAMPLES, SUBJECT_OF_EXAMPLES
from service.ehr.servers import ListedServers
from service.http.requests import service_of
from service.models import Loaded, LoadedModel, LoadedPathway
from service.settings import ServiceSettings
from service.store.audit import Origin

ModelName = Annotated[str, Path(openapi_examples={"chart": {"value": MODEL_OF_EXAMPLES}})]
PathwayName = Annotated[str, Path(openapi_examples={"chart": {"value": "esc-lipids"}})]


class HealthRecords:
    """Made once, as the service starts. Raises `UserError` if a setting cannot be used."""

    def __init__(self, settings: ServiceSettings) -> None:
        self.terminology = Terminology(read_value_sets(settings.value_sets))
        self.servers = ListedServers(settings.cds_fhir_servers)


def health_records_of(request: Request) -> HealthRecords:
    found: HealthRecords = request.app.state.health_records
    return found


def base_url_of(request: Request) -> str:
    """The address at which the service is reached, without a final slash."""
    return (service_of(request).settings.public_url or str(request.base_url)).rstrip("/")


class Task(NamedTuple):
    """What reading a body takes beside the body, in a form that can go to another process."""

    schema: RecordSchema
    terminology: Terminology
    day: date
    max_record_bytes: int
    is_pathway: bool = False

    def fill(self, chart: Chart, passed: Json) -> Filled:
        return fill_record(self.schema, chart, passed, takes_gaps=self.is_pathway)

    def passed_values(self, json: Raw | None, place: str) -> Json:
        """The values that a caller sent beside the chart. Raises `RefusedError`."""
        passed = parse_small(json) if json and len(json) <= self.max_record_bytes else None
        if json and not isinstance(passed, dict):
            remedy = f"Send one object of fields and values, of at most {self.max_record_bytes:,}"
            raise RefusedError([Problem(place, "type", f"{remedy} bytes.")])
        return passed or {}


def task_of(request: Request, model: Loaded, day: date) -> Task:
    """The task of reading a chart for a model or a pathway, as the chart stood on `day`."""
    terminology, settings = health_records_of(request).terminology, service_of(request).settings
    is_pathway = isinstance(model, LoadedPathway)
    return Task(model.schema, terminology, day, settings.max_record_bytes, is_pathway)


async def predict(
    request: Request, model: LoadedModel, filled: Filled, origin: Origin
) -> Prediction:
    """Scores and audits a record that has no gaps."""
    predictor = service_of(request).predictor
    return await predictor.predict(model, filled.record, _origin_for(filled, origin))


async def assess(
    request: Request, pathway: LoadedPathway, filled: Filled, origin: Origin
) -> Assessment:
    """Assesses and audits a record, whose gaps are missing values."""
    predictor = service_of(request).predictor
    doubts = [gap.field for gap in filled.gaps if gap.is_doubt and gap.was_retrieved]
    return await predictor.assess(pathway, filled.record, _origin_for(filled, origin), doubts)


def _origin_for(filled: Filled, origin: Origin) -> Origin:
    return replace(origin, purpose="example") if filled.subject == SUBJECT_OF_EXAMPLES else origin

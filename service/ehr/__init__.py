"""Adapters for health records: FHIR R4 and CDS Hooks 2.0, over the one predictor."""

from service.ehr import fhir
from service.ehr.adapters import HealthRecords
from service.ehr.hooks import routes
from service.ehr.hooks.routes import with_cors

ROUTERS = (fhir.router, routes.router)

__all__ = ["ROUTERS", "HealthRecords", "with_cors"]

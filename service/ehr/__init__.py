"""Adapters for health records: FHIR R4 and CDS Hooks 2.0, over the one predictor."""

from service.ehr import cds_hooks, fhir
from service.ehr.adapters import HealthRecords
from service.ehr.cds_hooks import with_cors

ROUTERS = (fhir.router, cds_hooks.router)

__all__ = ["ROUTERS", "HealthRecords", "with_cors"]

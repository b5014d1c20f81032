"""How a served model is doing, from the audit log."""

from service.monitoring.assessment import monitor
from service.monitoring.result import Monitoring

__all__ = ["Monitoring", "monitor"]

"""The audit log: every answered prediction, and what later happened to the patient."""

from service.audit import events
from service.audit.queries import AuditRecord, find, models_in, recent, search, set_outcome
from service.audit.retention import erase, prune
from service.audit.rows import AuditRow, Channel, Origin, Purpose, new_ids
from service.audit.writer import AuditWriter, RejectedRowError

__all__ = [
    "AuditRecord",
    "AuditRow",
    "AuditWriter",
    "Channel",
    "Origin",
    "Purpose",
    "RejectedRowError",
    "erase",
    "events",
    "find",
    "models_in",
    "new_ids",
    "prune",
    "recent",
    "search",
    "set_outcome",
]

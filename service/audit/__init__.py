"""The audit log: every answered prediction, and what later happened to the patient."""

from service.audit.queries import AuditRecord, find, models_in, prune, recent, search, set_outcome
from service.audit.writer import AuditWriter, Origin, Purpose, new_ids

__all__ = [
    "AuditRecord",
    "AuditWriter",
    "Origin",
    "Purpose",
    "find",
    "models_in",
    "new_ids",
    "prune",
    "recent",
    "search",
    "set_outcome",
]

"""The audit trail: every answered prediction, and what later happened to the patient."""

from service.trail.queries import AuditRecord, find, models_in, prune, recent, search, set_outcome
from service.trail.writer import Origin, Purpose, TrailWriter, new_ids

__all__ = [
    "AuditRecord",
    "Origin",
    "Purpose",
    "TrailWriter",
    "find",
    "models_in",
    "new_ids",
    "prune",
    "recent",
    "search",
    "set_outcome",
]

"""The service's database: keys, accounts and the audit log, in SQLite or PostgreSQL."""

from service.store.database.connection import (
    connect,
    database_errors,
    needs_migrating,
    open_database,
    sqlite_file,
    unavailable,
)

__all__ = [
    "connect",
    "database_errors",
    "needs_migrating",
    "open_database",
    "sqlite_file",
    "unavailable",
]

"""The service's database: keys, accounts and the audit log, in SQLite or PostgreSQL."""

from service.database.connection import connect, database_errors, open_database

__all__ = ["connect", "database_errors", "open_database"]

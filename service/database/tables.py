"""The tables. Times are seconds since the epoch. A change here needs a migration."""

from sqlalchemy import (
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    String,
    Table,
    Text,
    text,
)

metadata = MetaData()

predictions = Table(
    "predictions",
    metadata,
    # A version 7 UUID: ids sort by time, so the index only ever grows at its end.
    Column("id", String(36), primary_key=True),
    Column("created_at", Double, nullable=False),
    Column("caller", Text, nullable=False),
    Column("request_id", Text, nullable=False),
    Column("channel", Text, nullable=False),
    Column("purpose", Text, nullable=False),
    Column("subject", Text),
    Column("model", Text, nullable=False),
    Column("version", Integer, nullable=False),
    Column("sha256", String(64), nullable=False),
    Column("probability", Double, nullable=False),
    # Every field that was sent, and the reply, as JSON.
    Column("record", Text, nullable=False),
    Column("reply", Text, nullable=False),
    # Only the page lists a caller's predictions, so the API's writes do not pay for this.
    Index(
        "predictions_on_the_web",
        "caller",
        "id",
        sqlite_where=text("channel = 'web'"),
        postgresql_where=text("channel = 'web'"),
    ),
)

outcomes = Table(
    "outcomes",
    metadata,
    Column(
        "prediction_id",
        String(36),
        ForeignKey("predictions.id", ondelete="CASCADE"),
        primary_key=True,
    ),
    Column("outcome", Boolean, nullable=False),
    Column("created_at", Double, nullable=False),
)

events = Table(
    "events",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("created_at", Double, nullable=False),
    Column("actor", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("target", Text, nullable=False),
    Column("detail", Text, nullable=False),
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("sha256", String(64), primary_key=True),
    Column("name", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("revoked_at", Double),
    Index(
        "api_keys_in_use",
        "name",
        unique=True,
        sqlite_where=text("revoked_at IS NULL"),
        postgresql_where=text("revoked_at IS NULL"),
    ),
)

users = Table(
    "users",
    metadata,
    Column("name", String(100), primary_key=True),
    Column("password_hash", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("disabled_at", Double),
)

invitations = Table(
    "invitations",
    metadata,
    Column("token_sha256", String(64), primary_key=True),
    Column("user_name", String(100)),
    Column("expires_at", Double, nullable=False),
)

sessions = Table(
    "sessions",
    metadata,
    Column("token_sha256", String(64), primary_key=True),
    Column("user_name", String(100), nullable=False, index=True),
    Column("created_at", Double, nullable=False),
    Column("seen_at", Double, nullable=False),
)

# Health records' signed tokens, each of which works once.
spent_tokens = Table(
    "spent_tokens",
    metadata,
    Column("sha256", String(64), primary_key=True),
    Column("expires_at", Double, nullable=False, index=True),
)

secrets = Table(
    "secrets",
    metadata,
    Column("name", String(50), primary_key=True),
    Column("value", Text, nullable=False),
)

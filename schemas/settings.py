"""Where corisk keeps things, read from the environment."""

from pathlib import Path

from pydantic import Field, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="CORISK_", env_ignore_empty=True, validate_by_name=True, frozen=True
    )

    home: Path = Field(default_factory=Path.cwd)
    data_dir: Path | None = None
    uci_url: str = "https://archive.ics.uci.edu/static/public"
    database_url: str | None = Field(default=None, repr=False)
    tracking_uri: str | None = Field(
        default=None, validation_alias="MLFLOW_TRACKING_URI", repr=False
    )

    @field_validator("home", "data_dir")
    @classmethod
    def _absolute(cls, folder: Path | None) -> Path | None:
        return folder and folder.expanduser().resolve()

    @property
    def mlruns_dir(self) -> Path:
        return self.home / "mlruns"

    @property
    def datasets_dir(self) -> Path:
        return self.home / "datasets"

    @property
    def tables_dir(self) -> Path:
        return self.home / "tables"

    @property
    def state_dir(self) -> Path:
        """The service's own files: its database, secrets and copies of the served versions."""
        return self.home / "state"

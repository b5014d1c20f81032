"""The service's settings, read from the environment."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, PositiveFloat, PositiveInt

from schemas.settings import Settings


class ServiceSettings(Settings):
    # Requests a second, for each caller in each worker.
    rate_limit: PositiveFloat = 20_000
    max_record_bytes: PositiveInt = 256 * 1024
    max_batch_bytes: PositiveInt = 8 * 1024 * 1024
    max_batch_records: PositiveInt = 5_000
    # How often the registry's aliases and the API keys are read.
    poll_seconds: PositiveFloat = 1.0
    log_level: Annotated[Literal["info", "warning", "error"], BeforeValidator(str.lower)] = "info"

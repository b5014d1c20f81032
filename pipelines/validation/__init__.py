"""A registered version on another site's patients."""

from pipelines.validation.site import Validation, validate_version

__all__ = ["Validation", "validate_version"]

"""The versions that are served, and how they follow the registry."""

from service.models.loaded import LoadedModel
from service.models.served import Models

__all__ = ["LoadedModel", "Models"]

"""A version written out in full, so that a reader with a calculator can check its answers."""

from pipelines.description.document import Description
from pipelines.description.writing import describe_version

__all__ = ["Description", "describe_version"]

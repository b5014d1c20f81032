"""A published equation, as its file declares it."""

from schemas.base import Document


class Equation(Document):
    """What turns a definition's fields into a risk."""

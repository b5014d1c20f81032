"""Recognises a table that `extract` wrote, whose columns need no explaining."""

from collections.abc import Sequence

from schemas.standard import standard_fields


def extracted_fields(header: Sequence[str]) -> dict[str, int]:
    """The place of each standard field, which is in its standard unit. Empty for another table."""
    found = {name: place for place, name in enumerate(header) if name in standard_fields()}
    is_extracted = {"subject", "notes"} <= set(header) and 2 * len(found) > len(standard_fields())
    return found if is_extracted else {}

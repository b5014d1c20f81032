"""How large a table may be."""

from schemas.errors import UserError

MAX_BYTES = 4 * 2**30
MAX_ROWS = 20_000_000
MAX_COLUMNS = 10_000
# For tables that are held in memory whole: workbooks, and everything that is not just scored.
MAX_CELLS = 200_000_000


def require_within(limit: int, count: int, things: str) -> None:
    """Refuses a table whose `count` of `things`, such as rows, is over the limit."""
    if count > limit:
        raise UserError(
            f"The table has more than {limit:,} {things}, which is the limit: "
            "split it, or export less."
        )

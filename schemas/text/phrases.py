"""Lists and counts, as messages put them."""

from collections.abc import Iterable

MAX_LISTED = 8


def listed(names: Iterable[object], *, in_full: bool = False) -> str:
    """The first few names and how many more there are, or all of them as a sentence has them.

    >>> listed("abc"), listed(range(10)), listed("abc", in_full=True)
    ('a, b, c', '0, 1, 2, 3, 4, 5, 6, 7 and 2 more', 'a, b and c')
    """
    words = list(map(str, names))
    if in_full:
        first, last = words[:-1], words[-1:]
    else:
        first, more = words[:MAX_LISTED], len(words) - MAX_LISTED
        last = [f"{more} more"] if more > 0 else []
    return " and ".join(filter(None, [", ".join(first), *last]))


def quoted(names: Iterable[str]) -> str:
    """As `listed`, with each name in quotation marks."""
    return listed(map(repr, names))


def counted(count: int, thing: str) -> str:
    """A count with its noun.

    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def in_years(years: float) -> str:
    """A length of time.

    >>> in_years(1.0), in_years(0.5), in_years(10.0)
    ('1 year', '0.5 years', '10 years')
    """
    return f"{years:g} year{'' if years == 1 else 's'}"

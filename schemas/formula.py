"""An additive model written out, so that a reader with a calculator can check its answers."""

from schemas.base import Document


class Term(Document):
    """One input's part of the served log-odds, which is 0 at `reference`.

    `values` are as the model sees them: every position of a flag or category, or rising numbers
    between which the term is read off a straight line. Beyond the first and last it stays level.
    """

    field: str
    reference: float
    values: tuple[float, ...]
    log_odds: tuple[float, ...]
    # Of each entry of `log_odds`. Empty for a model that gives none.
    standard_errors: tuple[float, ...] = ()
    unmeasured: float
    # For a number whose zero has an effect of its own.
    zero: float | None = None


class StartingTerm(Document):
    """The log-odds of the model that this one extends, times `coefficient`."""

    model: str
    coefficient: float


class Formula(Document):
    """The served log-odds are `intercept`, plus each term, plus the starting term if any."""

    intercept: float
    terms: tuple[Term, ...]
    start: StartingTerm | None = None

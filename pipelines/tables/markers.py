"""Words that stand in a cell in place of a measurement."""

import re

from schemas.fields import UNMEASURED_TOKENS

# These mean "not measured" often enough to draft them so, though not in every table.
_UNMEASURED_WORDS = re.compile(
    r"unknown|unk|n/?k|dk|refused|declined( to answer)?|prefer not to (say|answer)|no (answer|data)"
    r"|(don['\u2019]?t|do not) know(.{1,3}not sure)?|not sure"
    r"|not (done|known|measured|recorded|tested|assessed|performed|available|asked|answered|stated)"
    # The numbers by which SPSS and Stata store a missing value, which some exports let through.
    r"|-?[\d.,]+e\+?30[78]"
)


def means_unmeasured(token: str) -> bool:
    """Whether a normalised text says that there is no value.

    >>> means_unmeasured("don't know"), means_unmeasured("not detected"), means_unmeasured("-")
    (True, False, False)
    """
    # As a label, a dash is a negative test.
    is_usual = token in UNMEASURED_TOKENS and token != "-"
    return is_usual or bool(_UNMEASURED_WORDS.fullmatch(token))

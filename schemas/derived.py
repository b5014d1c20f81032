"""Standard fields that can be worked out from others, for one patient or for many."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Derivation(NamedTuple):
    """`compute` takes the standard fields `sources` as models see them, and passes NaN on."""

    sources: tuple[str, ...]
    compute: Callable[..., Any]
    method: str


def _bmi(weight: Any, height: Any) -> Any:
    return weight / (height / 100) ** 2


def _egfr(creatinine: Any, age: Any, male: Any) -> Any:
    """Inker et al., New England Journal of Medicine 2021;385:1737.

    >>> round(_egfr(1.2, 55, 1))
    71
    """
    ratio = creatinine / (0.7 + 0.2 * male)
    below = np.minimum(ratio, 1) ** (-0.241 - 0.061 * male)
    return 142 * below * np.maximum(ratio, 1) ** -1.2 * 0.9938**age * (1.012 - 0.012 * male)


DERIVATIONS = {
    "bmi": Derivation(("weight", "height"), _bmi, "weight over height squared"),
    "egfr": Derivation(("creatinine", "age", "sex"), _egfr, "CKD-EPI 2021"),
}

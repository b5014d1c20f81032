"""Errors that a user can put right.

UserError
├── NotFoundError       no such dataset, model or version
├── DamagedModelError   a stored version that cannot be trusted
├── UnavailableError    the database or MLflow does not answer
└── RefusedError        a patient's record that breaks the dataset's rules
"""

from collections.abc import Sequence
from typing import NamedTuple


class UserError(Exception):
    """One sentence that names the cause and the remedy, and no patient's value."""


class NotFoundError(UserError):
    pass


class DamagedModelError(UserError):
    pass


class UnavailableError(UserError):
    pass


class Problem(NamedTuple):
    """One broken rule. `field` is empty when the record as a whole is at fault."""

    field: str
    rule: str
    message: str

    def __str__(self) -> str:
        return f"{self.field}: {self.message}" if self.field else self.message


class RefusedError(UserError):
    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__(" ".join(map(str, problems)))
        self.problems = list(problems)

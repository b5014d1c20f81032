"""What the table of models says about each one, and how an entry becomes a classifier."""

import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any, Literal, TypeAlias

from sklearn.base import clone

from pipelines.columns import Constraints, Estimator, Levels
from pipelines.models.encoded import MonotoneSettings, OnRanks, OnScaled
from pipelines.models.voting import Vote

Hyperparameters: TypeAlias = Mapping[str, Any]
Space: TypeAlias = Mapping[str, Sequence[float]]  # the values worth trying, in rising order

EXTRA_OF_LIBRARY = {"xgboost": "boosters", "catboost": "boosters", "torch": "deep"}


@dataclass(frozen=True)
class Model:
    """One classifier: its class, the columns that it takes, its settings and what a tuner may try.

    `path` and `writer` are written "module:name" and imported on first use, as some libraries take
    seconds. The writer stores the fitted classifier as ONNX: see `scaled` and `trees` in
    `pipelines.graphs.exporters` for the form that each encoding asks of it.
    """

    path: str
    encoding: Literal["none", "scaled", "ranks"]
    defaults: Hyperparameters = field(default_factory=dict)
    space: Space = field(default_factory=dict)
    library: str | None = None  # one that only an extra installs
    keeps_patient_rows: bool = False
    writer: str | None = None
    # Whether it obeys directions. For trees, the function that gives its settings for them.
    monotone: bool | MonotoneSettings = False
    comparison_only = False

    @property
    def core(self) -> bool:
        return self.library is None

    @property
    def extra(self) -> str | None:
        return EXTRA_OF_LIBRARY[self.library] if self.library else None

    @property
    def installed(self) -> bool:
        return self.library is None or find_spec(self.library) is not None

    def build(
        self,
        settings: Hyperparameters,
        levels: Levels,
        scaler: str,
        seed: int,
        constraints: Constraints | None,
    ) -> Estimator:
        """An unfitted classifier that takes the fields as `pipelines.columns` describes them."""
        estimator = clone(pkgutil.resolve_name(self.path)(**self.defaults))
        if "random_state" in estimator.get_params():
            estimator.set_params(random_state=seed)
        estimator.set_params(**settings)
        if self.encoding == "scaled":
            return OnScaled(estimator, levels, scaler, constraints, self.writer)
        if self.encoding == "ranks":
            monotone = self.monotone if callable(self.monotone) else None
            return OnRanks(estimator, levels, seed, constraints, self.writer, monotone)
        return estimator.set_params(levels=levels, constraints=constraints)


class Ensemble:
    """A vote. Its settings are its members', each written as `member__setting`."""

    core = False
    encoding = "each member's own"

    def __init__(self, rule: str, members: Mapping[str, Model]) -> None:
        self.rule, self.members, models = rule, members, members.values()
        self.comparison_only = rule == "hard-vote"
        self.extra = ",".join(sorted({each.extra for each in models if each.extra})) or None
        self.keeps_patient_rows = any(each.keeps_patient_rows for each in models)
        self.monotone = all(each.monotone for each in models)
        self.space: Space = {
            f"{name}__{setting}": values
            for name, member in members.items()
            for setting, values in member.space.items()
        }

    @property
    def installed(self) -> bool:
        return all(member.installed for member in self.members.values())

    def build(
        self,
        settings: Hyperparameters,
        levels: Levels,
        scaler: str,
        seed: int,
        constraints: Constraints | None,
    ) -> Estimator:
        shares: dict[str, dict[str, Any]] = {name: {} for name in self.members}
        for key, value in settings.items():
            name, _, setting = key.partition("__")
            if name not in shares:
                raise ValueError(f"{key!r} must start with {' or '.join(f'{n}__' for n in shares)}")
            shares[name][setting] = value
        members = [
            member.build(shares[name], levels, scaler, seed, constraints)
            for name, member in self.members.items()
        ]
        return Vote(members, self.rule)

"""What a user asks of one training, and what follows from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

from pipelines.candidate import Candidate
from pipelines.presets import PRESETS
from pipelines.recipes import load_recipe
from schemas.definition import Definition
from schemas.errors import UserError
from schemas.fields import index_tokens, normalise

THOROUGH_SECONDS = 1800.0
QUICK_REFITS = 30
REFITS = 200


@dataclass(frozen=True)
class TrainingOptions:
    """`parts` name one candidate's parts, which replace those of the recipe or the default."""

    name: str
    data: Path | None = None
    encoding: str = "utf-8"
    preset: str = "standard"
    recipe: str | None = None
    parts: Mapping[str, str | int] = field(default_factory=dict)
    features: Sequence[str] = ()
    max_features: int | None = None
    threshold: float | None = None
    seed: int = 0
    time_budget: float | None = None
    allow_patient_rows: bool = False
    dask_scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.preset not in PRESETS:
            raise UserError(f"There is no preset {self.preset!r}; choose {', '.join(PRESETS)}.")
        if self.threshold is not None and not 0 < self.threshold < 1:
            raise UserError("A threshold is a probability; give one between 0 and 1, like 0.15.")
        if self.time_budget is not None and not 0 < self.time_budget < float("inf"):
            raise UserError("A time budget is a number of seconds; give one above 0.")

    @property
    def names_one_candidate(self) -> bool:
        return bool(self.recipe or self.parts)

    @property
    def title(self) -> str:
        if self.recipe:
            return f"recipe {self.recipe}"
        return "single candidate" if self.parts else self.preset

    @property
    def seconds(self) -> float | None:
        return self.time_budget or (THOROUGH_SECONDS if self.title == "thorough" else None)

    @property
    def refits(self) -> int:
        return QUICK_REFITS if self.preset == "quick" else REFITS

    def candidates(self) -> list[Candidate]:
        if not self.names_one_candidate:
            return PRESETS[self.preset]()
        base = dict(load_recipe(self.recipe).candidate) if self.recipe else {}
        # A recipe's settings belong to its own selector and model.
        for part, settings in (
            ("selector", ("selector_params", "fitness")),
            ("model", ("model_params",)),
        ):
            if self.parts.get(part, base.get(part)) != base.get(part):
                base = {key: value for key, value in base.items() if key not in settings}
        return [Candidate.model_validate(base | dict(self.parts))]

    def input_limit(self, definition: Definition) -> int:
        by_recipe = load_recipe(self.recipe).max_features if self.recipe else None
        return self.max_features or by_recipe or definition.max_features

    def fields(self, definition: Definition) -> list[str]:
        """The fields to select from, in the definition's order."""
        known = index_tokens({name: f.columns for name, f in definition.fields.items()})
        chosen = set()
        for entry in self.features:
            # A field's own name may hold a comma.
            for name in (
                [entry] if normalise(entry) in known else filter(str.strip, entry.split(","))
            ):
                if normalise(name) not in known:
                    [nearest] = get_close_matches(normalise(name), known, n=1, cutoff=0)
                    raise UserError(
                        f"{definition.name} has no field {name.strip()!r}; "
                        f"the nearest is {known[nearest]!r}."
                    )
                chosen.add(known[normalise(name)])
        return [name for name in definition.fields if name in chosen or not chosen]

"""What a user asks of one training, and what follows from it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import chain

from pipelines.candidate import Candidate
from pipelines.recipes import load_recipe
from pipelines.training.presets import PRESETS
from schemas.definition import Definition
from schemas.errors import UserError
from schemas.fields import index_tokens, normalise
from schemas.options import Fields, Training
from schemas.text.messages import Option

THOROUGH_SECONDS = 1800.0
QUICK_REFITS = 30
REFITS = 200
LARGEST_SEED = 2**31 - 2


@dataclass(frozen=True)
class TrainingOptions(Training):
    """The options of `corisk train` that shape the model.

    `parts` name one candidate's parts, which replace those of the recipe or the default.
    """

    parts: Mapping[str, str | int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.preset not in PRESETS:
            raise UserError(f"There is no preset {self.preset!r}; choose {', '.join(PRESETS)}.")
        if self.threshold is not None and not 0 < self.threshold < 1:
            raise UserError("A threshold is a probability; give one between 0 and 1, like 0.15.")
        if self.time_budget is not None and not 0 < self.time_budget < float("inf"):
            raise UserError("A time budget is a number of seconds; give one above 0.")
        if self.max_features is not None and (self.max_features < 1 or self.max_features % 1):
            raise UserError(Option("max_features"), " takes a whole number, 1 or more.")
        if not 0 <= self.seed <= LARGEST_SEED or self.seed % 1:
            raise UserError(Option("seed"), f" takes a whole number from 0 to {LARGEST_SEED}.")
        self.candidates()  # a misspelt part should fail before a table is fetched

    @property
    def names_one_candidate(self) -> bool:
        return bool(self.recipe or self.parts)

    @property
    def title(self) -> str:
        """What is tried, for the card and the run's name."""
        if self.recipe:
            return f"recipe {self.recipe}"
        return "single candidate" if self.parts else self.preset

    @property
    def seconds(self) -> float | None:
        """The time budget, if there is one."""
        return self.time_budget or (THOROUGH_SECONDS if self.title == "thorough" else None)

    @property
    def refits(self) -> int:
        return QUICK_REFITS if self.preset == "quick" else REFITS

    def candidates(self) -> list[Candidate]:
        """Those to try, the default first."""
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

    def fields(self, definition: Definition) -> list[str]:
        """The fields to select from, in the definition's order."""
        if not self.features:
            return list(definition.fields)
        return _named(definition, self.features, self.always)

    def applied_to(self, definition: Definition) -> Definition:
        """The definition as this training uses it, and as the card will hold it."""
        definition.require_edge(self.threshold or definition.threshold)
        rising, falling = (_named(definition, each) for each in (self.increasing, self.decreasing))
        if both := set(rising) & set(falling):
            raise UserError(f"{min(both)!r} cannot be both increasing and decreasing.")
        directions = dict.fromkeys(rising, "increasing") | dict.fromkeys(falling, "decreasing")
        always = {*definition.always, *_named(definition, self.always)}
        if definition.bands and definition.bands.by_age:
            always.add(definition.with_role("age") or "")
        named = always | set(_named(definition, self.features))
        by_recipe = load_recipe(self.recipe).max_features if self.recipe else None
        changes = {
            "always": [name for name in self.fields(definition) if name in always],
            "never": [name for name in definition.never if name not in named],
            "max_features": self.max_features or by_recipe or definition.max_features,
            "start_from": self.start_from or definition.start_from,
            "fields": {
                name: each.model_copy(update={"direction": directions.get(name, each.direction)})
                for name, each in definition.fields.items()
            },
        }
        kept = {key: getattr(definition, key) for key in Definition.model_fields}
        return Definition.model_validate(kept | changes)

    def notes_on(self, definition: Definition) -> Iterator[str]:
        """Says which of the fields that the definition always keeps are left out by `features`."""
        fields = self.fields(definition)
        if dropped := [name for name in definition.always if name not in fields]:
            yield f"Not among the chosen features, so not kept this time: {', '.join(dropped)}."


def _named(definition: Definition, *lists: Fields) -> list[str]:
    """The fields that these lists name, by their own or a column's name, with or without commas."""
    known = index_tokens({name: each.columns for name, each in definition.fields.items()})
    chosen = set()
    for entry in chain(*([each] if isinstance(each, str) else each or () for each in lists)):
        # A field's own name may hold a comma.
        for name in [entry] if normalise(entry) in known else filter(str.strip, entry.split(",")):
            if normalise(name) not in known:
                [nearest] = get_close_matches(normalise(name), known, n=1, cutoff=0)
                raise UserError(
                    f"{definition.name} has no field {name.strip()!r}; "
                    f"the nearest is {known[nearest]!r}."
                )
            chosen.add(known[normalise(name)])
    return [name for name in definition.fields if name in chosen]

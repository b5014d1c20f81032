"""Changes a model's champion, unless its callers would be refused or misread."""

from contextlib import suppress

from corisk.console import print_table, remark
from schemas.card import Card
from schemas.errors import DamagedModelError, NotFoundError, UserError
from schemas.evidence import METRIC_LABELS
from scoring.inference.scorer import Scorer
from scoring.storage.changes import changes_of_meaning, new_demands
from scoring.storage.registry import CHAMPION, Registry
from scoring.storage.settings import Settings
from service.audit import events
from service.database import open_database


class Promotion:
    """A version that has been loaded and checked, beside those that callers may be using."""

    def __init__(self, settings: Settings, name: str, version: int | None = None) -> None:
        """With no version, it is a rollback."""
        self._settings, self._registry = settings, Registry(settings)
        entry = self._registry.entry(name)
        self.name = name
        self.previous = self._registry.in_service(name) if CHAMPION in entry.aliases else None
        self.is_rollback = version is None
        self.version = self._registry.previous_champion(name) if version is None else version
        self.card = Scorer(self._registry.fetch(name, self.version)).card
        self.incumbents: dict[int, Card] = {}
        # Callers were written for the approved version, even if the alias has moved in the UI.
        in_use = () if entry.approved == self.version else (entry.approved, self.previous)
        for number in set(filter(None, in_use)) - {self.version}:
            with suppress(DamagedModelError, NotFoundError):
                self.incumbents[number] = self._registry.fetch(name, number).card

    @property
    def breaks(self) -> list[str]:
        """A rollback must not wait, so it takes callers to send what they used to."""
        found = []
        for old in self.incumbents.values():
            found += changes_of_meaning(old, self.card)
            if not self.is_rollback:
                found += new_demands(old, self.card)
        return list(dict.fromkeys(found))

    def show(self) -> None:
        cards = dict(sorted(self.incumbents.items())) | {self.version: self.card}
        rows = [
            ["Candidate", *(card.training.candidate["name"] for card in cards.values())],
            ["Inputs", *(", ".join(card.features) for card in cards.values())],
            ["Tested on", *(f"{card.evidence.rows:,} rows" for card in cards.values())],
            ["Threshold", *(f"{card.threshold.value:g}" for card in cards.values())],
            *(
                [label, *(str(card.evidence.metrics.get(name, "")) for card in cards.values())]
                for name, label in METRIC_LABELS.items()
            ),
        ]
        print_table(["", *(f"Version {number}" for number in cards)], rows)

    def carry_out(self, *, force: bool) -> None:
        if self.breaks and not force:
            raise UserError(
                f"With version {self.version}, callers would get a 422 or a wrong answer, because "
                f"{'; '.join(self.breaks)}: add --force once they are ready."
            )
        action = "model.rolled_back" if self.is_rollback else "model.promoted"
        detail = f"version {self.version}, after {self.previous or 'none'}"
        # Opened first, so that a change that cannot be recorded is not made.
        with open_database(self._settings) as database:
            if self.is_rollback:
                self._registry.rollback(self.name)
            else:
                self._registry.promote(self.name, self.version)
            with database.begin() as connection:
                events.record(
                    connection, action, self.name, detail + ", forced" * bool(self.breaks)
                )
        remark(f"{self.name} version {self.version} is the champion.")

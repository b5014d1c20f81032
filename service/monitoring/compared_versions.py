"""The versions that monitoring looks at, and whose records and outcomes they share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, Self

from schemas.card import Card
from schemas.errors import UserError
from scoring.storage.compatibility import changes_of_fields, has_same_outcome, is_reworded
from scoring.storage.entries import CHALLENGER
from scoring.storage.registry import Registry
from scoring.storage.settings import Settings
from service.models import LoadedModel, Models


class CompatibleVersions(NamedTuple):
    """The versions that have answered, sorted by what the monitored one can take from them."""

    cards: dict[int, Card]
    # Those whose cards cannot be read, and are taken to be like the monitored one's.
    unverified: set[int]
    same_fields: list[int]
    same_outcome: list[int]


@dataclass(frozen=True)
class ComparedVersions:
    """What the registry says about one model. `monitored` is the version to judge."""

    monitored: LoadedModel
    in_service: int
    card_of: Callable[[int], Card]
    # The versions that have been in service, each of which a person or a check has approved.
    approved: Sequence[int] = ()
    # The error stands for a challenger that cannot be loaded.
    challenger: LoadedModel | UserError | None = None
    # Why the champion alias does not name the version in service.
    refusal: str | None = None

    @classmethod
    def registered(cls, settings: Settings, name: str, version: int | None = None) -> Self:
        """As the registry has it. `version` is by default the one in service."""
        registry = Registry(settings)
        in_service, entry = registry.in_service(name), registry.entry(name)

        def load(version: int) -> LoadedModel:
            return LoadedModel(version, registry.fetch(name, version), settings.site_values)

        challenger: LoadedModel | UserError | None
        try:
            challenger = load(entry.aliases[CHALLENGER]) if CHALLENGER in entry.aliases else None
        except UserError as error:
            challenger = error
        return cls(
            load(version or in_service),
            in_service,
            lambda version: registry.fetch(name, version).card,
            entry.champion_history,
            challenger,
            registry.champion(registry.entry(name)).refusal,
        )

    @classmethod
    async def served(cls, models: Models, name: str, version: int | None = None) -> Self:
        """As a running service sees it, without the challenger. The champion needs no registry."""
        champion, registered = await models.get(name), models.registered.get(name)
        return cls(
            await models.get(name, version),
            champion.version,
            partial(models.card_of, name),
            registered.champion_history if registered else (),
            refusal=models.refusals.get(name),
        )

    async def with_challenger(self, models: Models) -> Self:
        try:
            return replace(self, challenger=await models.challenger(self.monitored.name))
        except UserError as error:
            return replace(self, challenger=error)

    def compatible(self, versions: list[int]) -> CompatibleVersions:
        """Compares each of these versions with the monitored one."""
        own = self.monitored.card
        cards, unverified = dict.fromkeys(versions, own), set()
        for version in set(versions) - {self.monitored.version}:
            try:
                cards[version] = self.card_of(version)
            except UserError:
                unverified.add(version)
        return CompatibleVersions(
            cards,
            unverified,
            [version for version, card in cards.items() if not changes_of_fields(card, own)],
            [version for version, card in cards.items() if self._shares_outcome(version, card)],
        )

    def _shares_outcome(self, version: int, card: Card) -> bool:
        """A reworded label takes `--force` to promote, by which a person agrees to it."""
        own = self.monitored
        earlier, later = (card, own.card) if version < own.version else (own.card, card)
        is_agreed = max(version, own.version) in (*self.approved, self.in_service)
        return has_same_outcome(earlier, later) or (is_agreed and is_reworded(earlier, later))

"""Model versions and their aliases, kept in MLflow's registry, and which version is in service."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from schemas.card import Card
from schemas.equation import equation_names
from schemas.errors import DamagedModelError, NotFoundError, UnavailableError, UserError
from schemas.pathway import pathway_names
from schemas.text.messages import Command, Message, Option, for_shell
from scoring.storage.compatibility import UNFIT, breaks
from scoring.storage.embedded import EmbeddedStore
from scoring.storage.entries import (
    CHALLENGER,
    CHAMPION,
    FORCE_TAG,
    RegisteredModel,
    followed_by,
)
from scoring.storage.files import StoredModel
from scoring.storage.settings import Settings
from scoring.storage.withdrawals import withdrawal_notice, withdrawn_names

if TYPE_CHECKING:
    from scoring.pathways.risks import InService
    from scoring.storage.remote import RemoteStore
    from scoring.storage.updates import RegistryWriter

__all__ = ["CHALLENGER", "CHAMPION", "Champion", "Registry"]


class Champion(NamedTuple):
    """The version in service, if any can be, and why it is not the one that the alias names."""

    version: int | None
    refusal: str | None = None


class Registry:
    """MLflow takes seconds to import, so it is imported only to write, or to reach a server."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @cached_property
    def client(self) -> Any:
        """MLflow's own client. Asking for it creates the embedded store."""
        from scoring.mlflow_store import connect, mlflow_errors

        with mlflow_errors():
            return connect(self._settings)

    def entries(self) -> dict[str, RegisteredModel]:
        """Every registered model, as it stands now."""
        return self._reader.models()

    def entry(self, name: str) -> RegisteredModel:
        if entry := self.entries().get(name):
            return entry
        if name in pathway_names():
            raise NotFoundError(f"{name} is not registered: use ", Command("register", name), ".")
        remedy = Message("see ", Command("models"), ", or use ", Command("train"))
        raise NotFoundError(f"There is no model {name!r}: ", remedy, ".")

    def has_held(self, names: Iterable[str]) -> bool:
        """Tells a store whose models were deleted from a missing or new one: their runs remain."""
        return any(map(self._reader.has_experiment, names))

    def withdrawn(self) -> set[str]:
        """The names that `corisk withdraw` has stopped, whatever their aliases say."""
        return withdrawn_names(self._settings)

    def require_not_withdrawn(self, name: str) -> None:
        if name in self.withdrawn():
            raise NotFoundError(withdrawal_notice(name))

    def aliases(self) -> dict[str, dict[str, int]]:
        return {name: entry.aliases for name, entry in self.entries().items()}

    def fetch(self, name: str, version: int) -> StoredModel:
        """A version's files, or `DamagedModelError` if they are not the registered ones."""
        return self.fetch_from(self.entry(name), version)

    def fetch_from(self, model: RegisteredModel, version: int) -> StoredModel:
        """As `fetch`, for a model that was just read."""
        sha256 = model.sha256(version)
        try:
            stored = self._reader.read(model.name, version)
            if stored.card.definition.name != model.name:
                raise DamagedModelError("It was trained for another dataset.")
            if stored.sha256 != sha256:
                raise DamagedModelError("Its card is not the registered one: restore it.")
        except DamagedModelError as error:
            raise DamagedModelError(f"{model.name} version {version} is refused. {error}") from None
        return stored

    def run_report(self, run_id: str) -> bytes:
        """The report of the validation that a run holds."""
        if (report := self._reader.run_report(run_id)) is None:
            raise NotFoundError("This validation's report has been deleted from MLflow.")
        return report

    def in_service(self, name: str) -> int:
        """The version that answers for a name, in the service and everywhere else."""
        self.require_not_withdrawn(name)
        version, refusal = self.champion(model := self.entry(name))
        # On a tracking server that is left to the service, which can wait its turn.
        if not self._settings.tracking_uri:
            self.record(model, version)
        if version is None:
            remedy = Message("use ", Command("promote"), ", or see ", Command("models"))
            raise NotFoundError(refusal or Message(f"{name!r} has no champion: ", remedy, "."))
        return version

    def equations_of(self, card: Card) -> dict[str, "InService"]:
        """The version in service of each equation that a pathway calls."""
        from scoring.inference.scorer import Scorer
        from scoring.pathways.risks import InService
        from scoring.pathways.rules import pathway_of

        found = {}
        for name in pathway_of(card).models:
            try:
                version = self.in_service(name)
            except NotFoundError as error:
                needs = f"The pathway {card.definition.name} needs {name} in service. "
                raise NotFoundError(needs, error) from None
            scorer = Scorer(self.fetch(name, version), self._settings.site_values)
            found[name] = InService(version, scorer)
        return found

    def champion(self, model: RegisteredModel) -> Champion:
        """The rule behind `in_service`: an alias moved in MLflow gets the checks of a promotion."""
        if CHAMPION not in model.aliases:
            return Champion(None)
        history, moved_to = model.champion_history, model.moved_to
        last = history[-1] if history else None
        if moved_to is None:
            return Champion(last)
        kept = last if last in model.versions else None
        try:
            card = self.checked_card(model, moved_to)
            if card.pathway and kept:
                self.require_equations(model, moved_to)
        except UnavailableError:
            raise
        except UserError as error:
            return Champion(kept, for_shell(error))
        if last is None or model.is_forced(moved_to):
            faults = []
        elif before := self.readable_card(model, last):
            faults = breaks(before, card)
        else:  # or deleting the old version would let a refused one in
            faults = [f"it cannot be compared with version {last}, which is deleted or damaged"]
        if card.is_unfit and not model.is_forced(moved_to):
            faults = [UNFIT, *faults]
        if faults:
            refusal = Message(
                f"{model.name} version {moved_to} is refused, because {'; '.join(faults)}. To "
                f"serve it all the same, give that version the tag {FORCE_TAG} = true in MLflow, "
                "or use ",
                Command("promote", model.name, moved_to),
                " with ",
                Option("force", True),
                ".",
            )
            return Champion(kept, for_shell(refusal))
        return Champion(moved_to)

    def record(self, model: RegisteredModel, version: int | None) -> None:
        """Adds a move that has passed to the champion history, so a rollback can return to it."""
        if model.is_recorded or version != model.aliases.get(CHAMPION) or version is None:
            return
        # A reader that may not write still gets the same answer.
        with suppress(UnavailableError, OSError):
            if self.entries().get(model.name) != model:
                return  # it was read in the middle of a promotion, so MLflow need not be imported
            history = followed_by(model.champion_history, version)
            with self.changing():
                if self.entries().get(model.name) == model:  # or a promotion would be undone
                    self._writer.set_history(model.name, history)

    def require_equations(self, model: RegisteredModel, version: int) -> None:
        """Proves that a pathway's equations are in service, and that it can give them inputs."""
        from scoring.pathways.assessor import Assessor

        stored = self.fetch_from(model, version)
        Assessor(stored, self.equations_of(stored.card))

    def checked_card(self, model: RegisteredModel, version: int) -> Card:
        """The card of a version that has been shown to load and to answer its own example."""
        from scoring.inference.scorer import Scorer
        from scoring.pathways.rules import checked_graph

        stored = self.fetch_from(model, version)
        try:
            (checked_graph if stored.card.pathway else Scorer)(stored)
        except DamagedModelError as error:
            raise DamagedModelError(f"{model.name} version {version} is refused. {error}") from None
        return stored.card

    def readable_card(self, model: RegisteredModel, version: int) -> Card | None:
        """None if the version has been deleted or damaged."""
        with suppress(DamagedModelError, NotFoundError):
            return self.fetch_from(model, version).card
        return None

    def changing(self) -> AbstractContextManager[None]:
        """What is read within this block is fresh, and no other process changes it meanwhile.

        MLflow has no conditional write, so on a tracking server the second half also takes the
        turn that the service's database gives.
        """
        return self._writer.turn()  # the writer takes seconds to import, so it precedes any read

    def require_fitting_name(self, card: Card) -> None:
        """A pathway's replies are not a model's, so neither can be a version of the other."""
        name = card.definition.name
        known = self.entries().get(name)
        if known and known.versions and known.is_pathway != bool(card.pathway):
            taken, new = ("model", "pathway") if card.pathway else ("pathway", "model")
            raise UserError(
                f"{name!r} already names a {taken}, whose callers could not read the replies "
                f"of a {new}: choose another name."
            )
        self.require_own_name(name, published=card.provenance == "published")

    def require_own_name(self, name: str, *, published: bool = False) -> None:
        """A published name always gives the published result, so no other version may share it."""
        known = self.entries().get(name)
        if known and known.versions:
            is_published = any(x.get("provenance") == "published" for x in known.versions.values())
        else:
            is_published = published or name in (*equation_names(), *pathway_names())
        if is_published != published:
            taken = "a published equation" if is_published else "a model of this site's own"
            if name in pathway_names() or (known and known.is_pathway):
                taken = "a pathway"
            raise UserError(f"{name!r} already names {taken}: choose another name.")

    @cached_property
    def _reader(self) -> "EmbeddedStore | RemoteStore":
        if self._settings.tracking_uri is None:
            return EmbeddedStore(self._settings)
        from scoring.storage.remote import RemoteStore

        return RemoteStore(self.client, self._settings.tracking_uri)

    @cached_property
    def _writer(self) -> "RegistryWriter":
        from scoring.storage.updates import RegistryWriter

        settings = self._settings
        return RegistryWriter(self.client, None if settings.tracking_uri else settings.mlruns_dir)

"""What the registry holds about each model."""

from typing import NamedTuple

from schemas.errors import NotFoundError, UnavailableError
from schemas.text.messages import Command

CHAMPION = "champion"
CHALLENGER = "challenger"
# Where a version's files lie within its MLflow model.
FILES_FOLDER = "corisk"
# Tags of a version.
SHA256_TAG = "sha256"
FORCE_TAG = "force"
# Only a pathway has it. It holds the guideline.
PATHWAY_TAG = "pathway"
# A tag of a model: the versions that have been in service, oldest first.
HISTORY_TAG = "champions"
# Before corisk moves the alias, it adds this to the tag with the history that is to follow, as in
# `1 2 next:1,2,3`. That history counts only while the alias names its last version.
NEXT = "next:"


class TurnError(UnavailableError):
    def __init__(self, *message: str) -> None:
        usual = "Another process is changing a champion: try again once it has ended."
        super().__init__(*message or [usual])


class UnconfirmedError(UnavailableError):
    """The write that decides a change was sent, and whether it arrived cannot be found out."""


class RegisteredModel(NamedTuple):
    """One model at one moment. `versions` holds the tags of each that corisk registered."""

    name: str
    aliases: dict[str, int]
    tags: dict[str, str]
    versions: dict[int, dict[str, str]]

    @property
    def champion_history(self) -> list[int]:
        past, _, planned = self.tags.get(HISTORY_TAG, "").partition(NEXT)
        following = _numbers(planned.split(","))
        return (
            following if following[-1:] == [self.aliases.get(CHAMPION)] else _numbers(past.split())
        )

    @property
    def is_pathway(self) -> bool:
        return any(PATHWAY_TAG in tags for tags in self.versions.values())

    @property
    def has_had_a_champion(self) -> bool:
        return CHAMPION in self.aliases or bool(self.champion_history)

    @property
    def moved_to(self) -> int | None:
        """The version that someone has moved the champion alias to, if it is not yet checked."""
        alias = self.aliases.get(CHAMPION)
        return None if [alias] == self.champion_history[-1:] else alias

    @property
    def is_recorded(self) -> bool:
        """Whether the history is up to date, with nothing left in it of a change cut short."""
        return not self.moved_to and NEXT not in self.tags.get(HISTORY_TAG, "")

    def sha256(self, version: int) -> str:
        """The hash noted at registration. A restored registry can reuse a version's number."""
        if version not in self.versions:
            raise NotFoundError(
                f"{self.name!r} has no version {version} that corisk registered: see ",
                Command("models"),
                ".",
            )
        return self.versions[version][SHA256_TAG]

    def is_forced(self, version: int) -> bool:
        tag = self.versions.get(version, {}).get(FORCE_TAG, "")
        return tag.strip().casefold() in ("true", "yes", "1")


def followed_by(history: list[int], version: int) -> list[int]:
    return history if history[-1:] == [version] else [*history, version]


def _numbers(words: list[str]) -> list[int]:
    return [int(word) for word in words if word.isdecimal()]

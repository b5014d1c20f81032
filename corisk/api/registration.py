"""`corisk.register`"""

import re
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from corisk.api.arguments import function_of
from corisk.api.description import fetch_version
from pipelines.graphs.equations import compile_equation, load_equation
from pipelines.graphs.pathways.compiler import compile_pathway, is_pathway
from schemas.card import Card
from schemas.catalogue import definition_paths, load_definition
from schemas.definition import NAME_PATTERN
from schemas.equation import equation_names
from schemas.errors import NotFoundError, UserError
from schemas.fields import normalise
from schemas.options import Register
from schemas.pathway import PATHWAYS_DIR, pathway_names
from schemas.text.messages import Command, Message, Option
from scoring.inference.scorer import Scorer
from scoring.pathways.risks import InService
from scoring.pathways.rules import pathway_of
from scoring.storage.changes import RegistryEditor
from scoring.storage.files import StoredModel
from scoring.storage.registry import CHAMPION, Registry
from scoring.storage.settings import Settings


@dataclass(frozen=True)
class Registration:
    """A version that was not trained here. Registering the same thing again adds none."""

    model: str
    version: int
    # "champion" or "challenger", or None for an earlier version that is now neither.
    alias: str | None
    is_new: bool
    # What to check or to know about it.
    notes: list[str] = field(repr=False)
    card: Card = field(repr=False)

    @property
    def features(self) -> list[str]:
        """The inputs."""
        return self.card.features

    def __str__(self) -> str:
        return str(self.message)

    @property
    def message(self) -> str:
        """What was done, and what to do next."""
        name, version = self.model, self.version
        said = (
            f"Registered {name} version {version} as {self.alias}."
            if self.is_new
            else f"This is already registered, as {name} version {version}."
        )
        if self.alias == CHAMPION:
            return said
        return Message(f"{said} To serve it, use ", Command("promote", name, version), ".")

    def summary(self) -> dict[str, Any]:
        """What `corisk register --json` prints."""
        return {
            "model": self.model,
            "version": self.version,
            "alias": self.alias,
            "is_new": self.is_new,
            "provenance": self.card.provenance,
            "features": self.features,
            "threshold": None if self.card.pathway else self.card.threshold.model_dump(),
            "graph_sha256": self.card.graph_sha256,
            "notes": self.notes,
        }


@function_of(Register)
def register(options: Register) -> Registration:
    """Register an equation or a pathway, built in or your own, or an ONNX model built elsewhere.

    With no `file`, `name` is a built-in one. A `.toml` file is one of your own, which gets that
    name. An `.onnx` file is a model for the dataset `name`, and only it takes the keywords.
    Any other file is one that `export` wrote, and gets that name.

    A name's first version becomes champion, and a later one challenger. Raises `UserError` for
    anything that the caller can put right.
    """
    settings, name = Settings(), options.name
    path = None if options.file is None else Path(options.file)
    if not re.fullmatch(NAME_PATTERN, name):
        raise UserError("A name has up to 64 lower-case letters, digits, - and _.")
    if path and path.suffix.casefold() == ".onnx":
        stored, notes = _imported(options, path, settings)
    elif options.features or options.threshold is not None or options.data is not None:
        keywords = Message(Option("features"), ", ", Option("threshold"), " and ", Option("data"))
        why = "Any other file gives its own inputs and threshold."
        raise UserError(keywords, " are for an ONNX model. ", why)
    elif path and path.suffix.casefold() != ".toml":
        stored, notes = _exported(name, path, settings)
    elif (path.is_file() and is_pathway(path)) if path else name in pathway_names():
        stored, notes = _pathway(name, path, settings)
    else:
        stored, notes = _equation(name, path, settings), []
    return _register_version(stored, settings, notes)


def _register_version(stored: StoredModel, settings: Settings, notes: list[str]) -> Registration:
    """Registers a version under its definition's name, unless the very same one is there."""
    card, registry = stored.card, RegistryEditor(settings)
    name = card.definition.name
    registry.require_fitting_name(card)
    if known := registry.entries().get(name):
        for version in reversed(known.versions):
            if known.sha256(version) == stored.sha256:
                aliases = [alias for alias, number in known.aliases.items() if number == version]
                alias = CHAMPION if CHAMPION in aliases else next(iter(aliases), None)
                return Registration(name, version, alias, False, notes, card)

    from pipelines.evidence.report import render_report
    from pipelines.training.tracking import start_run, uninterrupted

    report, params = None, dict[str, object](inputs=",".join(card.features))
    if not card.pathway:
        Scorer(stored)  # proves that it answers its example, and that the explanation adds up
        report, params["threshold"] = partial(render_report, stored), card.threshold.value
    with uninterrupted(), start_run(registry, settings, name, "register") as run:
        run.log(params=params, tags={"provenance": card.provenance})
        version, alias = registry.register(stored, run.id, report)
    return Registration(name, version, alias, True, notes, card)


def _equation(name: str, path: Path | None, settings: Settings) -> StoredModel:
    if path is None:
        try:
            return load_equation(name)
        except NotFoundError as error:
            raise NotFoundError(error, " Anything else needs ", Option("file"), ".") from None
    _require_free_name(name, settings)
    stored = compile_equation(_existing(path), name)
    stored.card.definition.require_edge(stored.card.threshold.value)
    return stored


def _pathway(name: str, path: Path | None, settings: Settings) -> tuple[StoredModel, list[str]]:
    """Also registers the built-in equations that it calls, once its examples have held."""
    if path:
        _require_free_name(name, settings)
    compiled = compile_pathway(path or PATHWAYS_DIR / f"{name}.toml", name)
    models = pathway_of(compiled.stored.card).models
    called = {each: fetch_version(settings, each, None) for each in models}
    compiled.check({each: InService(n or 0, Scorer(own)) for each, (own, n) in called.items()})
    new = [own for own, version in called.values() if version is None]
    return compiled.stored, [_register_version(own, settings, []).message for own in new]


def _require_free_name(name: str, settings: Settings) -> None:
    if name in (*equation_names(), *pathway_names()):
        kind = "equation" if name in equation_names() else "pathway"
        raise UserError(f"{name!r} always means the built-in {kind}: choose another name.")
    _require_no_dataset(name, settings)


def _exported(name: str, path: Path, settings: Settings) -> tuple[StoredModel, list[str]]:
    from pipelines.graphs.importing.exported import read_exported

    stored = read_exported(_existing(path), name)
    notes: list[str] = []
    if stored.card.is_unfit:
        notes.append("At the site that exported it, its verdict was do-not-use.")
    if stored.card.provenance == "published":
        _require_no_dataset(name, settings)
    else:
        advice = "It was made at another site. To see how it holds for your patients, use "
        notes.append(Message(advice, Command("validate"), "."))
    return stored, notes


def _require_no_dataset(name: str, settings: Settings) -> None:
    if name in definition_paths(settings.datasets_dir):
        raise UserError(f"{name!r} already names a dataset: choose another name.")


def _imported(options: Register, path: Path, settings: Settings) -> tuple[StoredModel, list[str]]:
    name, threshold, data = options.name, options.threshold, options.data
    if threshold is not None and not 0 < threshold < 1:
        raise UserError("Give a threshold between 0 and 1, such as ", Option("threshold", 0.1), ".")
    Registry(settings).require_own_name(name)
    definition, path = load_definition(name, settings.datasets_dir), _existing(path)

    from pipelines.drafting.options import split_lists
    from pipelines.graphs.importing import import_model
    from pipelines.tables import TableSource, load_cohort

    features = split_lists(options.features, set(map(normalise, definition.aliases)))
    fields = [definition.aliases[key] for key in features if key in definition.aliases]
    cohort, notes = None, []
    try:
        source = None if data is None else TableSource(data)
        cohort = load_cohort(definition, settings, source, fields)
    except UserError as error:
        if data is not None:
            raise
        notes.append(Message("The dataset's table was not used. ", error))
    imported = import_model(path, definition, cohort, features, threshold)
    return imported.stored, [*notes, *imported.notes]


def _existing(path: Path) -> Path:
    if not path.is_file():
        raise UserError(f"There is no file {path}.")
    return path

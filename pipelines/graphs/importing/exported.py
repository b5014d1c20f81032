"""A whole version as one file, for another site: a ZIP archive of its graph and its card.

The report stays behind. The other site writes its own from the card, and so shows no foreign HTML.
"""

import zipfile
from pathlib import Path
from typing import BinaryIO

import numpy as np
from scipy.special import expit

from pipelines.graphs.card_parts import without_location
from pipelines.graphs.equations import load_equation
from pipelines.graphs.equations.assembly import assemble_risk
from pipelines.graphs.equations.graph import write_graph
from pipelines.graphs.equations.operations import log_odds
from pipelines.graphs.equations.probes import made_up_patients
from pipelines.graphs.importing.file import MAX_BYTES, checked_model, registering
from pipelines.graphs.importing.version import check_each_alone, tried
from pipelines.graphs.writer import nodes_of
from schemas.arrays import Floats
from schemas.card import Calibration, Card, Transfer
from schemas.equation import equation_names
from schemas.errors import UserError
from scoring.inference.graph import Graph
from scoring.inference.scorer import Scorer
from scoring.storage.files import CARD_FILE, GRAPH_FILE, StoredModel

# What each member may come to when it is unpacked.
_MOST_BYTES = {CARD_FILE: 10_000_000, GRAPH_FILE: MAX_BYTES}


def write_exported(stored: StoredModel, file: BinaryIO, *, is_unfit: bool) -> None:
    """`is_unfit` says that its latest validation here ended in do-not-use."""
    card, name = stored.card, stored.card.definition.name
    try:
        _check_may_travel(stored)
    except ValueError as error:
        raise UserError(f"{name} cannot be exported, since {error}.") from None
    sent = _leaving(card, is_unfit=is_unfit)
    with zipfile.ZipFile(file, "w") as archive:
        for member, content in StoredModel.of(stored.graph, sent).files().items():
            # A bare ZipInfo has a fixed date, so one version always gives the same bytes.
            archive.writestr(zipfile.ZipInfo(member), content, zipfile.ZIP_DEFLATED)


def read_exported(path: Path, name: str) -> StoredModel:
    """The version in a file from another site, checked, as a version called `name`."""
    with registering(path):
        members = _unpacked(path)
        stored = StoredModel.parse(members[GRAPH_FILE], members[CARD_FILE])
        _check_may_travel(stored)
        stored = StoredModel.of(stored.graph, _arriving(stored.card, name))
        card, runner = stored.card, Scorer(stored).graph
        rows = made_up_patients(card.definition, card.features)
        tried(stored.graph, rows)
        check_each_alone(runner, rows)
        if card.provenance == "published":
            _check_is_its_equation(card, runner, rows)
        return _as_built_in(stored, rows) if name in equation_names() else stored


def _leaving(card: Card, *, is_unfit: bool) -> Card:
    """Without where its table lay, or the notes on reading it, which can name files."""
    training, evidence = card.training, card.evidence
    if evidence and evidence.validated:
        validated = evidence.validated.model_copy(update={"notes": (), "table": None})
        evidence = evidence.model_copy(update={"validated": validated})
    changes = {
        "definition": without_location(card.definition),
        "training": training and training.model_copy(update={"notes": (), "recalibrated": None}),
        "evidence": evidence,
        "published_c": card.cited_c,
        "transfer": _transfer(card, is_unfit=is_unfit),
    }
    return card.model_copy(update=changes)


def _arriving(card: Card, name: str) -> Card:
    """Whatever the file says, nothing in it was learned here."""
    changes = {
        "provenance": "published" if card.provenance == "published" else "imported",
        "definition": without_location(card.definition).model_copy(update={"name": name}),
        "transfer": _transfer(card, is_unfit=False),
    }
    return card.model_copy(update=changes)


def _transfer(card: Card, *, is_unfit: bool) -> Transfer:
    return Transfer(
        name=card.definition.name,
        recalibrations=len(card.training.recalibrated_on) if card.training else 0,
        is_unfit=is_unfit or card.is_unfit,
    )


def _unpacked(path: Path) -> dict[str, bytes]:
    if path.stat().st_size > sum(_MOST_BYTES.values()):
        raise ValueError(f"it is larger than {sum(_MOST_BYTES.values()) // 10**6} MB")
    foreign = "it is neither an equation (.toml) nor an ONNX model (.onnx), nor an exported version"
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            raise ValueError(foreign)
        members = {}
        try:
            with zipfile.ZipFile(file) as archive:
                listed = archive.infolist()
                # Python unpacks the other methods whole, however little is asked for.
                is_ours = sorted(each.filename for each in listed) == sorted(_MOST_BYTES) and all(
                    each.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
                    for each in listed
                )
                for name, most in _MOST_BYTES.items() if is_ours else ():
                    with archive.open(name) as member:
                        members[name] = member.read(most + 1)
        except Exception:  # noqa: BLE001 (zipfile and zlib raise many kinds)
            raise ValueError("it is damaged or cut short: copy or export it again") from None
    if not members:
        raise ValueError(foreign)
    for name, most in _MOST_BYTES.items():
        if len(members[name]) > most:
            raise ValueError(f"its {name} is larger than {most // 10**6} MB")
    return members


def _check_may_travel(stored: StoredModel) -> None:
    # A model that was built elsewhere does not say that it holds rows, so its operators have to.
    nodes = nodes_of(checked_model(stored.graph).graph)
    if stored.card.keeps_patient_rows or any(
        node.op_type == "TopK"
        or any(each.name == "support_vectors" and each.floats for each in node.attribute)
        for node in nodes
    ):
        raise ValueError("it holds patients' rows, as nearest neighbours and kernel SVMs do")


def _check_is_its_equation(card: Card, runner: Graph, rows: Floats) -> None:
    if card.equation and not card.training and card.calibration == Calibration():
        risk = assemble_risk(card.equation, card.definition, card.features)
        written = Graph(write_graph(log_odds(risk), rows[0].tolist(), ()))
        if _agree(written, runner, rows):
            return
    raise ValueError("it is marked as published, and its graph does not give its equation's result")


def _as_built_in(stored: StoredModel, rows: Floats) -> StoredModel:
    """This site's own copy answers, so that a published name gives only the published result."""
    card, name = stored.card, stored.card.definition.name
    own = load_equation(name)
    if not (
        card.provenance == "published"
        and (card.definition, card.threshold) == (own.card.definition, own.card.threshold)
        and card.features == own.card.features
        and _agree(Graph(own.graph), Graph(stored.graph), rows)
    ):
        raise ValueError(f"{name!r} always means the built-in equation: choose another name")
    if not card.is_unfit:
        return own
    return StoredModel.of(own.graph, own.card.model_copy(update={"transfer": card.transfer}))


def _agree(one: Graph, other: Graph, rows: Floats) -> bool:
    return np.allclose(expit(one.log_odds(rows)), expit(other.log_odds(rows)), rtol=0, atol=1e-9)

"""Remembers whom each version learned from, privately in the home and never in MLflow.

A version's folder is named by its graph's hash. It has a file of digests for each table that the
version, or one that it was built on, learned from.
"""

import io
import json
import secrets
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from filelock import FileLock
from numpy.typing import NDArray

from pipelines.cohort import Cohort
from pipelines.tables.overlap.digests import View, columns_of, digest_keys, meaning_of, views_of
from pipelines.tables.overlap.matching import Patients, are_among, match_content, match_keys
from schemas.arrays import Mask
from schemas.card import Card
from schemas.definition import Definition
from scoring.storage.atomic import write_private
from scoring.storage.settings import Settings

# The fields that are kept with each key, to tell apart two patients who have the same one.
MOST_TRAITS = 12
# Marks a version that was built on one whose patients are not known.
_INCOMPLETE = "incomplete"


class Overlap(NamedTuple):
    """What a search for a version's own patients among a table's rows found."""

    # The rows that the version learned from, as far as can be told.
    rows: Mask
    # What found them, or how far the search could go if it found none.
    result: Literal["content", "key", "none found", "not trained here", "no record", "too coarse"]
    # Further rows that share a key with its patients, and may or may not be them.
    in_doubt: Mask
    # Every row that could be its patient's, even if chance explains it. None if any could be.
    possible: Mask | None = None


def remember_patients(
    settings: Settings, card: Card, cohort: Cohort, parent: Card | None = None
) -> None:
    """Notes that the card's version learned from `cohort`, and from all that `parent` did."""
    folder = _folder(settings, card)
    if parent:
        for record in _records(settings, parent):
            write_private(folder / record.name, record.read_bytes())
        if not _is_complete(settings, parent):
            write_private(folder / _INCOMPLETE, b"")
    patients = Patients(columns_of(cohort.definition, cohort.X), cohort.key, _secret(settings))
    columns = patients.columns
    named = (meaning_of(card.definition, name) for name in card.features)
    inputs = [name for name in named if name in columns]
    views = list(views_of(columns, inputs))
    traits = list(dict.fromkeys([*inputs, *columns]))[:MOST_TRAITS]
    medians = {name: float(f"{np.nanmedian(columns[name].values):.2g}") for name in traits}
    contents = {"views": views, "medians": medians, "secret": _name_of(patients.secret)}
    # Sorted, so that nothing links one patient's digests to each other.
    np.savez(
        file := io.BytesIO(),
        contents=json.dumps(contents),
        rows=np.sort([patients.digests(view)[patients.originals] for view in views]),
        keys=np.sort(patients.key_digests),
        traits=np.sort(patients.traits(medians, patients.key_digests, patients.keyed[1]), None),
    )
    write_private(folder / f"{card.graph_sha256}.npz", file.getvalue())


def find_overlap(
    settings: Settings,
    card: Card,
    definition: Definition,
    X: pd.DataFrame,
    key: NDArray[np.object_] | None,
) -> Overlap:
    """Looks for the patients of the card's version among `X`, whose fields are `definition`'s."""
    nobody = np.zeros(len(X), dtype=bool)
    if card.provenance == "published":
        return Overlap(nobody, "not trained here", nobody, nobody)
    columns, records, found = columns_of(definition, X), _records(settings, card), list[Overlap]()
    if columns and records:
        patients = Patients(columns, key, _secret(settings))
        found = [_compare(patients, record) for record in records]
    if not (found and _is_complete(settings, card)):
        found.append(Overlap(nobody, "no record", nobody))
    gravest = ["content", "key", "no record", "too coarse", "none found"]
    possible = [each.possible for each in found if each.possible is not None]
    return Overlap(
        np.any([each.rows for each in found], axis=0),
        min((each.result for each in found), key=gravest.index),
        np.any([each.in_doubt for each in found], axis=0),
        np.any(possible, axis=0) if len(possible) == len(found) else None,
    )


def _compare(patients: Patients, record: Path) -> Overlap:
    nobody = np.zeros_like(patients.originals)
    with np.load(record) as stored:
        contents = json.loads(str(stored["contents"]))
        if contents["secret"] != _name_of(patients.secret):
            return Overlap(nobody, "no record", nobody)
        by_key = match_keys(patients, stored["keys"], stored["traits"], contents["medians"])
        views = [
            (View(fields, precision), earlier)
            for (fields, precision), earlier in zip(contents["views"], stored["rows"], strict=True)
            if set(fields) <= patients.columns.keys()
        ]
    by_content = [match_content(patients, *each) for each in views]
    most_fields = max((len(view.fields) for view, _ in views), default=0)
    possible = by_key.rows.copy()
    for view, earlier in views:
        if len(view.fields) == most_fields and view.precision != "2 digits":
            possible |= are_among(patients.digests(view), earlier)
    same = by_key.rows & (by_key.verdict == "same")
    in_doubt = by_key.rows & (by_key.verdict == "unclear")
    if alike := [(each.excess, each.rows) for each in by_content if each.rows is not None]:
        # Of the views that find about as many, the finest has the fewest false matches.
        most = max(excess for excess, _ in alike)
        rows = min((rows for excess, rows in alike if excess >= 0.9 * most), key=np.count_nonzero)
        sure = [each.distinctive for each in by_content if each.distinctive is not None]
        rows = np.any([rows, same, *sure], axis=0)
        return Overlap(rows, "content", in_doubt & ~rows, possible | rows)
    if same.any():
        return Overlap(same, "key", nobody, possible)
    if any(each.is_telling for each in by_content):
        return Overlap(nobody, "none found", in_doubt, possible)
    return Overlap(nobody, "too coarse", in_doubt)


def _folder(settings: Settings, card: Card) -> Path:
    return settings.state_dir / "patients" / card.graph_sha256


def _records(settings: Settings, card: Card) -> list[Path]:
    return sorted(_folder(settings, card).glob("*.npz"))


def _is_complete(settings: Settings, card: Card) -> bool:
    if card.provenance == "published":
        return True
    return bool(_records(settings, card)) and not (_folder(settings, card) / _INCOMPLETE).exists()


def _secret(settings: Settings) -> bytes:
    """The home's key for digests, made on first use."""
    path = settings.state_dir / "patients" / "secret"
    if not path.exists():
        for folder in (settings.state_dir, path.parent):
            folder.mkdir(0o700, parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                write_private(path, secrets.token_bytes(32))
    return path.read_bytes()


def _name_of(secret: bytes) -> int:
    """Shows whether digests were made with this secret, or with one that has since been lost."""
    return int(digest_keys(secret, [""])[0])

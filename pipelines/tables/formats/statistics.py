"""SPSS, Stata and SAS files. A declared missing code is read as an empty cell."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from pipelines.tables import limits
from pipelines.tables.cells import Table
from pipelines.tables.formats.grid import Expected
from pipelines.tables.formats.typed import table_of
from pipelines.tables.markers import means_unmeasured
from schemas.errors import QuestionsError
from schemas.fields import normalise
from schemas.text.messages import Option, Question

# The function of pyreadstat that reads each ending.
READERS = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
    ".xport": "read_xport",
}
_CATALOGUE = ".sas7bcat"


class UnreadableFileError(Exception):
    """The library could not read the file."""


def read(path: Path, expected: Expected) -> Table:
    """A column whose values all have labels is given as those labels, and any other as it is."""
    _, about = _read(path, expected, metadataonly=True)
    limits.require_within(
        limits.MAX_CELLS, (about.number_rows or 0) * about.number_columns, "cells"
    )
    frame, about = _read(path, expected)
    # As a double, a Stata float of 5.2 would be written 5.199999809.
    singles = [name for name, kind in about.readstat_variable_types.items() if kind == "float"]
    frame = frame.astype({name: "float32" for name in singles if frame[name].dtype.kind == "f"})
    codes, labels_by_name = {}, about.variable_value_labels or _sas_labels(path, expected, about)
    for place, name in enumerate(frame.columns):
        if labels := labels_by_name.get(name):
            frame[name], codes[place] = _labelled(frame[name], labels)
    return replace(table_of(frame), codes=codes, keeps_empty_rows=False)


def _read(path: Path, expected: Expected, **options: Any) -> tuple[pd.DataFrame, Any]:
    import pyreadstat  # Few tables need it.

    reader = getattr(pyreadstat, READERS.get(path.suffix.lower(), "read_sas7bcat"))
    # Most files state their own encoding, which only the user may overrule.
    is_silent = _is_old_stata(path)
    options |= {"encoding": expected.encoding} if is_silent or expected.encoding != "utf-8" else {}
    try:
        frame, about = reader(path, **options)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError) as error:
        if is_silent and "encoding" in str(error):
            question = Question(
                "encoding",
                (),
                f"In which encoding is the text of {path.name}? Stata did not record it before "
                f"version 14, and it is not {expected.encoding.upper()}. Name it, as in ",
                Option("encoding", "cp1252"),
                ".",
            )
            raise QuestionsError([question]) from None
        raise UnreadableFileError from error
    return frame, about


def _is_old_stata(path: Path) -> bool:
    """Formats up to 115 begin with their number, and later ones with a tag."""
    if path.suffix.lower() != ".dta":
        return False
    with path.open("rb") as file:
        start = file.read(40)
    return not start.startswith(b"<") or b"<release>117" in start


def _sas_labels(path: Path, expected: Expected, about: Any) -> dict[str, Mapping[Any, str]]:
    """SAS keeps value labels in a catalogue beside the data set."""
    beside = (path.with_suffix(_CATALOGUE), path.with_name(f"formats{_CATALOGUE}"))
    catalogue = next(filter(Path.is_file, beside), None)
    if not catalogue or path.suffix.lower() != ".sas7bdat":
        return {}
    formats = _read(catalogue, expected)[1].value_labels
    return {name: formats.get(form, {}) for name, form in about.variable_to_label.items()}


def _labelled(column: pd.Series, labels: Mapping[Any, str]) -> tuple[pd.Series, dict[str, str]]:
    """The column, and the code of each label in it."""
    unmeasured = [code for code, label in labels.items() if means_unmeasured(normalise(label))]
    column = column.mask(column.isin([*unmeasured, *({""} - labels.keys())]))
    named = {code: label.strip() for code, label in labels.items() if code not in unmeasured}
    is_one_to_one = len(set(map(normalise, named.values()))) == len(named)
    if not (is_one_to_one and column.dropna().isin(named).all()):
        return column, {}
    return column.map(named), {label: normalise(code) for code, label in named.items()}

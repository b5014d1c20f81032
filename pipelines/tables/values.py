"""From a column's distinct texts to the numbers or codes that a request would carry."""

import math
import re
from collections.abc import Container, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.tables.cells import Cells
from pipelines.tables.numbers import NumberReader
from schemas.arrays import Floats, Mask
from schemas.fields import UNMEASURED_TOKENS, ClinicalField, Code, normalise


class Numbers(NamedTuple):
    """For each distinct text of a column, or for each row."""

    # NaN where it was not measured, or is unreadable.
    values: Floats
    is_bound: Mask
    is_unreadable: Mask


class ValueReader(NumberReader):
    """Reads the columns of one table."""

    def by_row(
        self, cells: Cells, place: int, missing: Sequence[Code], unit: str | None = None
    ) -> Numbers:
        """The numbers of a column that is no field."""
        notation = ClinicalField(type="number", label="number", unit=unit)
        of_row = cells.distinct(place).of_row
        values, is_bound, is_unreadable = self.numbers(notation, cells, place, missing)
        return Numbers(values[of_row], is_bound[of_row], is_unreadable[of_row])

    def numbers(
        self, field: ClinicalField, cells: Cells, place: int, missing: Sequence[Code]
    ) -> Numbers:
        """Reads plain numbers, bounds, and whatever other notation `field` has."""
        distinct = cells.distinct(place)
        if codes := self._table.codes.get(place):
            texts = [codes.get(text, text) for text in distinct.texts.to_pylist()]
            distinct = distinct._replace(texts=pa.array(texts, pa.string()))
        values = self.read(distinct, place, cells, field)
        is_bound, is_unreadable = np.zeros((2, len(values)), dtype=bool)
        is_word = np.isnan(values)
        markers = UNMEASURED_TOKENS | set(map(normalise, missing))
        tokens = [normalise(text) for text in distinct.texts.filter(is_word).to_pylist()]
        if not markers.issuperset(tokens):
            digits, signs = zip(*map(field.without_notation, tokens), strict=True)
            bare = pc.replace_with_mask(distinct.texts, is_word, pa.array(digits, pa.string()))
            values = self.read(distinct._replace(texts=bare), place, cells, field)
            values[np.flatnonzero(is_word)[[token in markers for token in tokens]]] = np.nan
            is_bound[is_word] = list(map(bool, signs))
            values[is_word] = list(map(field.within_bound, values[is_word].tolist(), signs))
            is_unreadable[is_word] = [token not in markers for token in tokens]
        as_typed = np.where(is_word, np.nan, values)
        if missing:
            values[np.isin(as_typed, _as_floats(missing))] = np.nan
        if field.part == 2 and self._holds_pairs(field, place, tokens):
            # A lone number among pressures is the first of the two.
            values[~is_word] = np.nan
        is_bound &= ~np.isnan(values)
        for token, number in field.numbers_by_token.items():
            found = as_typed == _as_floats([token])[0]
            found[is_word] = [each == token for each in tokens]
            values[found] = number
        return Numbers(values, is_bound, is_unreadable & np.isnan(values))

    def codes(
        self, known: Container[str], cells: Cells, place: int, missing: Sequence[Code]
    ) -> list[str | None]:
        """Each text as a token, which is None if it means "not measured" and is not `known`."""
        markers = {token for token in UNMEASURED_TOKENS if token not in known}
        markers |= set(map(normalise, missing))
        distinct = cells.distinct(place)
        tokens = distinct.tokens()
        strange = [token for token in tokens if token not in known and token not in markers]
        codes = {normalise(label): code for label, code in self._table.codes.get(place, {}).items()}
        if strange and codes and not any(label in known for label in codes):
            tokens = [codes.get(token, token) for token in tokens]
        elif strange:
            # A spreadsheet writes the code 1 as 1,0 or 01.
            numbers = self.read(distinct, place, cells).tolist()
            tokens = [
                token if token in known or math.isnan(number) else normalise(number)
                for token, number in zip(tokens, numbers, strict=True)
            ]
        return [None if token in markers else token for token in tokens]

    def _holds_pairs(self, field: ClinicalField, place: int, tokens: Sequence[str]) -> bool:
        is_named = normalise(self._table.header[place]) in map(normalise, field.pair_columns)
        return is_named or any(re.search(r"\d ?/ ?\d", token) for token in tokens)


def _as_floats(codes: Sequence[Code]) -> Floats:
    return np.asarray(pd.to_numeric(list(map(normalise, codes)), errors="coerce"), dtype=float)

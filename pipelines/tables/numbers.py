"""Numbers as people write them: 1234.5, 1234,5, 1,234.5, 1.234,5 and 1 234,5.

Only a form such as 1,234 or 1.234 can be read in two ways. The other numbers in its column decide,
then those in the other columns of numbers. If they cannot, the file is refused. Where
1.200 could well be a field's 1200, only its own column can show that the point sets off decimals.
"""

from collections.abc import Iterable
from functools import cached_property
from itertools import starmap
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipelines.tables.cells import Cells, Distinct, Table, Texts, as_mask
from schemas.arrays import Floats, Mask
from schemas.errors import UserError
from schemas.fields import ASCII_FORMS, ClinicalField

Mark: TypeAlias = Literal[".", ","]
MARKS: tuple[Mark, Mark] = (".", ",")

_SPACERS = " '\u2019\u00a0\u202f\u2009"
_SEPARATORS = {".": f"[,{_SPACERS}]", ",": f"[.{_SPACERS}]"}
_PATTERNS = {
    mark: rf"^[+-]?((\d+|[1-9]\d{{0,2}}({separator}\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)"
    r"([eE][+-]?\d{1,3})?$"
    for mark, separator in _SEPARATORS.items()
}
_PLAIN = r"^-?\d+(\.(\d{1,2}|\d{4,}))?$"
# Some readers of SAS transport files turn 0 into 5.4e-79, and their exports keep that.
_SAS_ZERO = 1e-78


class AmbiguousNumberError(UserError):
    """A number such as 1,234 whose mark nothing in the table explains."""


class NumberReader:
    """Reads the numbers of one table, from whose first rows it learns the decimal mark.

    `witnesses` are the places of the columns to learn from. By default, all are.
    """

    def __init__(self, table: Table, first: Cells, witnesses: Iterable[int] | None = None) -> None:
        self._table = table
        places = range(len(first.columns)) if witnesses is None else witnesses
        self._witnesses = [first.columns[place] for place in places]
        self._marks: dict[int, Mark] = {}

    def read(
        self, distinct: Distinct, place: int, cells: Cells, field: ClinicalField | None = None
    ) -> Floats:
        """The number behind each of a column's distinct texts, and NaN where there is none."""
        texts = distinct.texts
        is_plain = pc.match_substring_regex(texts, _PLAIN)
        numbers = _floats(pc.if_else(is_plain, texts, None))
        others = np.flatnonzero(~as_mask(is_plain))
        if not others.size:
            return np.where(np.abs(numbers) < _SAS_ZERO, 0.0, numbers)
        unusual = _in_ascii(texts.take(others))
        point, comma = (_read_with(unusual, mark) for mark in MARKS)
        two_ways = (point < comma) | (point > comma)
        numbers[others] = np.where(np.isnan(point), comma, point)
        if two_ways.any():
            unsure = others[two_ways]
            mark = self._marks.get(place) or self._mark_for(texts, unusual.filter(two_ways), field)
            if mark is None:
                row = cells.rows[np.isin(distinct.of_row, unsure)][0]
                raise AmbiguousNumberError(
                    f"Row {row}, column {self._table.header[place]!r}: a mark before three digits "
                    "could set off decimals or thousands, so write the column without thousands "
                    "separators and with more than three decimals, or as numbers in a workbook."
                )
            self._marks[place] = mark
            numbers[unsure] = (point if mark == "." else comma)[two_ways]
        numbers[np.abs(numbers) < _SAS_ZERO] = 0.0
        return numbers

    def _mark_for(self, column: Texts, unsure: Texts, field: ClinicalField | None) -> Mark | None:
        only_points = not pc.any(pc.match_substring(unsure, ",")).as_py()
        doubtful = list(filter(field.could_be_thousands, unsure.to_pylist())) if field else []
        # A format that stores numbers writes none with a last decimal of 0, so that one was typed.
        is_typed = any(text.endswith("0") for text in doubtful)
        if only_points and self._table.decimal_point == "always" and not is_typed:
            return "."
        own = _marks_shown(*_fits_of(column))
        shown = own or self._marks_in_file
        if doubtful and not own and shown != {","}:
            return None
        if only_points and self._table.decimal_point == "usually" and own != {","}:
            # Another column's "1,2" may be a list, and must not make 1.005 a thousand.
            return None if shown == {","} else "."
        return next(iter(shown)) if len(shown) == 1 else None

    @cached_property
    def _marks_in_file(self) -> set[Mark]:
        fits = (_fits_of(Distinct.of(column).texts) for column in self._witnesses)
        of_numbers = ((point, comma) for point, comma in fits if np.mean(point | comma) >= 0.5)
        return set().union(*starmap(_marks_shown, of_numbers))


def _marks_shown(point: Mask, comma: Mask) -> set[Mark]:
    """The decimal marks of those texts that can be read in one way only."""
    alone = {MARKS[0]: point & ~comma, MARKS[1]: comma & ~point}
    return {mark for mark, found in alone.items() if found.any()}


def _fits_of(texts: Texts) -> tuple[Mask, Mask]:
    """Which texts are numbers with a decimal point, and which with a decimal comma."""
    texts = _in_ascii(texts)
    return _fits(texts, "."), _fits(texts, ",")


def _fits(texts: Texts, mark: Mark) -> Mask:
    return as_mask(pc.match_substring_regex(texts, _PATTERNS[mark]))


def _in_ascii(texts: Texts) -> Texts:
    foreign = pc.invert(pc.ascii_is_printable(texts))
    plain = [text.translate(ASCII_FORMS).strip() for text in texts.filter(foreign).to_pylist()]
    return pc.replace_with_mask(texts, foreign, pa.array(plain, pa.string()))


def _read_with(texts: Texts, mark: Mark) -> Floats:
    fitting = pc.if_else(pa.array(_fits(texts, mark)), texts, None)
    bare = pc.replace_substring_regex(fitting, _SEPARATORS[mark], "")
    return _floats(pc.replace_substring(bare, mark, "."))


def _floats(texts: Texts) -> Floats:
    return np.array(texts.cast(pa.float64()).to_numpy(zero_copy_only=False))

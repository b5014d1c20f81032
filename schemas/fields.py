"""One clinical field: what it means, and the ways in which its values are written."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cached_property
from string import ascii_lowercase
from typing import Any, Literal, NamedTuple, Self, TypeAlias, TypeVar

from pydantic import PositiveFloat, model_validator

from schemas.arrays import Floats
from schemas.base import Document
from schemas.chart import ChartSource
from schemas.shared import standard_documents

Code: TypeAlias = bool | int | float | str
Value: TypeAlias = bool | float | str | None
Numbers = TypeVar("Numbers", float, Floats)

FLAG_CODES: dict[str, tuple[Code, ...]] = {
    "no": (False, 0, "n", "f"),
    "yes": (True, 1, "y", "t"),
}
# A cell about which the record is in doubt. Like a blank it has no value, but it is never a "no".
DOUBT = "unsure"
# What files write for "not measured", unless a field has it as a label.
UNMEASURED_TOKENS = frozenset(
    {"", "?", "-", "--", ".", "na", "n/a", "n.a", "<na>", "nan", "nat", "null", "\\n", "missing"}
    | {DOUBT}
    # Spreadsheets' errors, one of which SPSS writes for a missing value.
    | {"#n/a", "#null!", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#nv", "#leer!"}
    # The missing values of SPSS, Stata and SAS, and empty text from SAS as pandas writes it.
    | {"sysmis", "$sysmis", "._", *(f".{letter}" for letter in ascii_lowercase), "b''"}
)
# Other keyboards' forms of ASCII characters. NFKC would also turn 10² into 102.
ASCII_FORMS = str.maketrans(
    {0xFF00 + i: 0x20 + i for i in range(1, 95)}
    | {zero + digit: ord("0") + digit for zero in (0x660, 0x6F0, 0x966) for digit in range(10)}
    | {0x66B: ord("."), 0x2212: ord("-")}
    # NUL, a zero-width space, direction marks and a byte-order mark cannot be seen.
    | dict.fromkeys((0, 0x200B, 0x200E, 0x200F, 0xFEFF))
)
_NEEDLESS_ENDING = re.compile(r"(-?\d+)\.0+|(.*[^\W\d])\.")
_BOUND = re.compile(r"([<>≤≥]=?|=[<>]) ?(.+)|(.*\d) ?\+")
_SIDES = {"<": -1, ">": 1}
# Of a bound's size: too little to move a smooth risk, and enough to survive a change of unit.
_WITHIN_A_BOUND = 1e-12
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}\.\d{3}", re.ASCII)
_TITRE = re.compile(r"1 ?[:/] ?(\d+)")
# On a normalised text: the result, and a mark such as H, (L) or *.
MARKED_RESULT = re.compile(r"(.*\d) ?[(\[]?(hh?|ll?|high|low|\*{1,2}|!|↑|↓)[)\]]?")
_PAIR = re.compile(r"([\d.,]+) ?/ ?([\d.,]+)")
_PLAIN_NUMBER = re.compile(r"-?(\d+(\.\d+)?|\.\d+)", re.ASCII)
_PARTS_OF_A_PRESSURE = {"systolic_bp": 1, "diastolic_bp": 2}
MAX_NUMBER_LENGTH = 80


def normalise(code: object) -> str:
    """What is compared when names or codes are matched: case, spacing and `.0` do not count.

    >>> normalise("  Typical   Angina"), normalise(3.0), normalise(True), normalise("Neg.")
    ('typical angina', '3', 'true', 'neg')
    """
    if (text := str(code)).isascii() and text.replace("-", "").isalnum():  # as most keys are
        return text.lower()
    text = unicodedata.normalize("NFC", text.translate(ASCII_FORMS))
    text = " ".join(text.casefold().split())
    ended = _NEEDLESS_ENDING.fullmatch(text)
    return ended[1] or ended[2] if ended else text


def index_tokens(codes: Mapping[str, Iterable[Code]]) -> dict[str, str]:
    """The name that each token stands for. A name also stands for itself."""
    names: dict[str, str] = {}
    for name, others in codes.items():
        for code in (name, *others):
            if names.setdefault(normalise(code), name) != name:
                raise ValueError(
                    f"{code!r} stands for both {names[normalise(code)]!r} and {name!r}"
                )
    return names


class Reading(NamedTuple):
    """The number that a text stands for, and whether the text gave it only as a bound."""

    number: float
    is_bound: bool


class ClinicalField(Document):
    """Models see a number as itself, a flag as 0 or 1, and a category as its position."""

    type: Literal["number", "flag", "category"]
    label: str
    # The standard field that this one is. It supplies every key that is not given here.
    standard: str | None = None
    columns: tuple[str, ...] = ()
    role: Literal["age", "sex"] | None = None
    # Codes that files use for "not measured".
    missing: tuple[Code, ...] = ()
    chart: ChartSource | None = None
    # How risk moves as a number rises, from no to yes, or along a category's labels.
    direction: Literal["increasing", "decreasing", "none"] = "none"

    unit: str | None = None
    range: tuple[float, float] | None = None
    decimals: int = 0
    whole: bool = False
    # What to multiply by to get `unit`.
    other_units: dict[str, PositiveFloat] = {}
    # What to add after that, for a unit whose zero lies elsewhere.
    unit_offsets: dict[str, float] = {}
    # A zero lies apart from the other values: it is accepted, and has an effect of its own.
    zero_apart: bool = False
    # Texts that stand for a number, as "not detected" may stand for 0.
    readings: dict[str, float] = {}
    # It is written as a dilution: 1:80 is read as 80.
    titre: bool = False
    # A laboratory's mark on an abnormal result may follow the number: 5.9 H is read as 5.9.
    marked: bool = False
    # A column that holds two numbers, such as 120/80, and which of the two this field is.
    pair: tuple[str, Literal[1, 2]] | None = None

    # Each label with its published codes. A flag may add codes for "no" and "yes".
    categories: dict[str, tuple[Code, ...]] = {}

    @model_validator(mode="before")
    @classmethod
    def _with_standard_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict) or given.get("standard") is None:
            return given
        standards, name = standard_documents(), str(given["standard"])
        if name not in standards:
            raise ValueError(f"{name!r} is no standard field: choose from {', '.join(standards)}")
        keys, unit = standards[name], given.get("unit")
        if unit and unit != keys.get("unit"):
            keys = keys | cls.model_validate(keys)._keys_in(unit)
        # A card stores the units that its standard field had then, and gains those added since.
        units, stored = keys.get("other_units", {}), given.get("other_units")
        if stored and isinstance(stored, dict) and stored.items() <= units.items():
            return keys | given | {"other_units": units}
        return keys | given

    def _keys_in(self, unit: str) -> dict[str, Any]:
        """The keys that change when the same field is recorded in another of its units."""
        if unit not in self.other_units:
            raise ValueError(f"the `unit` of {self.label} is one of: {', '.join(self.units)}")
        others = [other for other in self.units if other != unit]
        zeros = {other: self.in_unit(self.from_unit(0.0, other), unit) for other in others}
        size = self.other_units[unit]
        return {
            "range": self.range and [float(f"{self.in_unit(x, unit):.3g}") for x in self.range],
            "other_units": {other: self.other_units.get(other, 1) / size for other in others},
            "unit_offsets": {other: zero for other, zero in zeros.items() if zero},
            "decimals": max(self.decimals + round(math.log10(size)), 0),
        }

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if self.type == "category" and len(self.categories) < 2:
            raise ValueError("a category needs at least two `categories`")
        if self.type == "number" and self.categories:
            raise ValueError("a number has no `categories`")
        if self.type == "flag" and not self.categories.keys() <= FLAG_CODES.keys():
            raise ValueError("a flag's `categories` are `no` and `yes`")
        for key in ("range", "readings", "titre", "marked", "pair"):
            if self.type != "number" and getattr(self, key):
                raise ValueError(f"only a number has `{key}`")
        if self.range and self.range[0] >= self.range[1]:
            raise ValueError("`range` is [lowest, highest]")
        index_tokens(self.codes)
        if self.chart:
            self.chart.check_fills(self.type, self.unit, self.labels)
        return self

    @cached_property
    def codes(self) -> dict[str, tuple[Code, ...]]:
        """Every label in order, with all the codes that stand for it."""
        if self.type != "flag":
            return self.categories
        # A table that writes 1 for no takes the 1 from its usual meaning, if it has its own yes.
        own = {label: self.categories.get(label, ()) for label in FLAG_CODES}
        taken = {normalise(code) for codes in own.values() for code in codes if all(own.values())}
        return {
            label: (*(code for code in usual if normalise(code) not in taken), *own[label])
            for label, usual in FLAG_CODES.items()
        }

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """The labels of a flag or a category, in order. A number has none."""
        return tuple(self.codes)

    @cached_property
    def positions(self) -> dict[str, float]:
        """What a model sees for each accepted token."""
        place = {label: float(position) for position, label in enumerate(self.labels)}
        return {code: place[label] for code, label in index_tokens(self.codes).items()}

    def position_of_label(self, label: str) -> float:
        """What a model sees for another definition's label: NaN if it is unknown or a bare code."""
        token = normalise(label)
        is_word = token in map(normalise, self.labels) or not token.isdecimal()
        return self.positions.get(token, math.nan) if is_word else math.nan

    def read_text(self, text: str) -> Reading | None:
        """The number behind a text such as <0.01, 55% or 1:80. None for any other, even "55".

        >>> ClinicalField(type="number", label="EF", unit="%").read_text("≥ 55 %")
        Reading(number=55.0, is_bound=True)
        """
        if len(text) > MAX_NUMBER_LENGTH:
            return None
        token = normalise(text)
        if token in self.numbers_by_token:
            return Reading(self.numbers_by_token[token], is_bound=False)
        digits, sign = self.without_notation(token)
        if digits == token or not _PLAIN_NUMBER.fullmatch(digits):
            return None
        if self.could_be_thousands(digits):
            return None
        return Reading(self.within_bound(float(digits), sign), bool(sign))

    def within_bound(self, number: float, sign: str) -> float:
        """The nearest value that a bound allows, so that it falls on the stated side of a step.

        >>> calcium = ClinicalField(standard="calcium_score")
        >>> [calcium.within_bound(*each) for each in [(100, "<"), (100, "≤"), (0, ">")]]
        [99.9999999999, 100, 1.0]
        """
        side = _SIDES.get(sign)
        if not side or not math.isfinite(number):
            return number
        # A range often ends at the laboratory's own limit, which a result may lie beyond.
        if self.range and number == self.range[side > 0]:
            return number
        if (self.whole or self.role == "age") and number % 1 == 0:
            return number + side
        if number == 0:
            return side * (10.0**-self.decimals if self.standard else _WITHIN_A_BOUND)
        if self.whole:
            return float(math.ceil(number) if side > 0 else math.floor(number))
        return float(f"{number + side * abs(number) * _WITHIN_A_BOUND:.15g}")

    def could_be_thousands(self, digits: str) -> bool:
        """Whether the point may set off thousands, in a field that seldom has three decimals.

        >>> ClinicalField(standard="calcium_score").could_be_thousands("1.200")
        True
        """
        if self.decimals > 1 or not _THOUSANDS.fullmatch(digits):
            return False
        if not self.range:
            return self.whole
        return self.range[0] <= float(digits.replace(".", "")) <= self.range[1]

    def written_in(self, unit: str | None) -> Self:
        """The field for reading texts that are in one of its `units`."""
        if unit is None or unit == self.unit:
            return self
        limits = self.range and tuple(self.in_unit(x, unit) for x in self.range)
        return self.model_copy(update={"unit": unit, "range": limits, "whole": False})

    def without_notation(self, token: str) -> tuple[str, str]:
        """A normalised text without its unit, sign or other half, and the sign of its bound."""
        sign = ""
        if self.unit:
            token = token.removesuffix(normalise(self.unit)).rstrip() or token
        if self.marked and (marked := MARKED_RESULT.fullmatch(token)):
            token = marked[1]
        if bound := _BOUND.fullmatch(token):
            sign, token = bound[1] or "+", bound[2] or bound[3]
        if self.part and (pair := _PAIR.fullmatch(token)):
            token = pair[self.part]
        elif self.titre and (titre := _TITRE.fullmatch(token)):
            token = titre[1]
        return token, sign

    @property
    def part(self) -> int | None:
        """Which number it is in a text such as 120/80, if it can be read from one."""
        return self.pair[1] if self.pair else _PARTS_OF_A_PRESSURE.get(self.standard or "")

    @property
    def pair_columns(self) -> tuple[str, ...]:
        return self.pair[:1] if self.pair else ()

    @cached_property
    def numbers_by_token(self) -> dict[str, float]:
        return {normalise(text): number for text, number in self.readings.items()}

    @property
    def units(self) -> list[str]:
        """The field's own unit, then the others that can be converted to it."""
        return [self.unit, *self.other_units] if self.unit else []

    def from_unit(self, value: Numbers, unit: str | None) -> Numbers:
        """A value in one of `units`, converted to the field's own."""
        if unit is None or unit == self.unit:
            return value
        return value * self.other_units[unit] + self.unit_offsets.get(unit, 0.0)

    def in_unit(self, value: Numbers, unit: str | None) -> Numbers:
        """A value in the field's own unit, converted to one of `units`."""
        if unit is None or unit == self.unit:
            return value
        return (value - self.unit_offsets.get(unit, 0.0)) / self.other_units[unit]

    def value_of(self, encoded: float) -> Value:
        """The readable value behind what a model sees."""
        return None if math.isnan(encoded) else next(iter(self.values_of([encoded])))

    def values_of(self, encoded: Iterable[float]) -> Iterable[Value]:
        """As `value_of`, except that an unmeasured number stays NaN, which JSON writes as null."""
        return map(self._readable.get, encoded) if self.labels else encoded

    @cached_property
    def _readable(self) -> dict[float, Value]:
        return dict(enumerate((False, True) if self.type == "flag" else self.labels))

    def in_words(self, value: Value) -> str:
        """A readable value as a sentence would give it."""
        if value is None:
            return "not measured"
        if isinstance(value, bool):
            return "yes" if value else "no"
        return value if isinstance(value, str) else self.quantity(float(f"{value:.5g}"))

    def quantity(self, number: float) -> str:
        """A number with the field's unit."""
        return f"{number:.10g} {self.unit}" if self.unit else f"{number:.10g}"

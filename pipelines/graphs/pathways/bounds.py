"""Rewrites an expression so that it gives the lowest and highest value that it could have.

Beside those it gives the missing fields that keep the two apart, as the bits of an integer.
"""

import math
from collections import defaultdict
from typing import NamedTuple

from pipelines.graphs.equations.operations import Input, Operation, Quantity, folded
from schemas.definition import LARGEST_NUMBER

_MIRRORED = {"Greater": "Less", "GreaterOrEqual": "LessOrEqual"}


class Bounds(NamedTuple):
    low: Quantity
    high: Quantity
    # None where nothing can be missing.
    missing: "Quantity | None" = None
    # Whether it is always 0 or 1.
    is_truth: bool = False


def open_between(low: Quantity, high: Quantity, bits: Quantity, *, is_truth: bool) -> Bounds:
    """Bounds that put their gap down to the fields in `bits`, wherever there is a gap."""
    gap = Operation("Xor" if is_truth else "Less", low, high)
    return Bounds(low, high, Operation("Mul", bits, Operation("integer", gap)), is_truth)


class Bounder:
    """`known` holds the bounds of the inputs, and `measured` whether each of them has a value.

    `steps` gathers, for each input, the lowest values at which a comparison changes.
    """

    def __init__(self) -> None:
        self.known: dict[Quantity, Bounds] = {}
        self.measured: dict[Quantity, Bounds] = {}
        self.steps: defaultdict[int, set[float]] = defaultdict(set)
        self._opposites: dict[Bounds, Bounds] = {}

    def of(self, quantity: Quantity) -> Bounds:
        if isinstance(quantity, float):
            return Bounds(quantity, quantity, None, quantity in (0, 1))
        if quantity not in self.known:
            assert isinstance(quantity, Operation)
            self.known[quantity] = self._rewritten(quantity)
        return self.known[quantity]

    def truth(self, quantity: Quantity) -> Bounds:
        """Its `low` is 1 where it surely holds, and its `high` where it may."""
        found = self.of(quantity)
        return found if found.is_truth else self._negated(_equal(found, self.of(0.0)))

    def _negated(self, truth: Bounds) -> Bounds:
        if truth not in self._opposites:
            low, high = (Operation("Not", end) for end in (truth.high, truth.low))
            opposite = Bounds(low, high, truth.missing, is_truth=True)
            self._opposites |= {truth: opposite, opposite: truth}
        return self._opposites[truth]

    def _rewritten(self, operation: Operation) -> Bounds:
        operator, operands = operation.operator, operation.operands
        if operator in _MIRRORED:
            operator, operands = _MIRRORED[operator], operands[::-1]
        if operator == "IsNaN":
            if operands[0] not in self.measured:
                raise ValueError("`measured` takes a field or an equation's name")
            return self._negated(self.measured[operands[0]])
        if operator == "Where":
            return _either(self.truth(operands[0]), *map(self.of, operands[1:]))
        parts = list(map(self.of, operands))
        match operator, parts:
            case "Equal", [a, Bounds(0.0, 0.0)] if a.is_truth:
                return self._negated(a)
            case "Equal", [a, b]:
                return _equal(a, b)
            case "Less" | "LessOrEqual", [a, b]:
                self._note_step(operands, is_strict=operator == "Less")
                low, high = Operation(operator, a.high, b.low), Operation(operator, a.low, b.high)
                return _from(low, high, parts, is_truth=True)
            case "Min" | "Max" | "Mul", [a, b] if operator != "Mul" or (a.is_truth and b.is_truth):
                low, high = Operation(operator, a.low, b.low), Operation(operator, a.high, b.high)
                return _from(low, high, parts, is_truth=a.is_truth and b.is_truth)
            case "Add" | "Sub", [a, b]:
                # The least difference takes away the most.
                x, y = (b.low, b.high) if operator == "Add" else (b.high, b.low)
                return _from(Operation(operator, a.low, x), Operation(operator, a.high, y), parts)
        # Any other operation could give anything, until all that it reads is known.
        value = Operation(operator, *(part.low for part in parts))
        if (missing := _missing(parts)) is None:
            return Bounds(value, value)
        low, high = (
            Operation("Where", missing, x, value) for x in (-LARGEST_NUMBER, LARGEST_NUMBER)
        )
        return Bounds(low, high, missing)

    def _note_step(self, operands: tuple[Quantity, ...], *, is_strict: bool) -> None:
        match operands:
            case Input(position=place), float(x):
                self.steps[place].add(x if is_strict else math.nextafter(x, math.inf))
            case float(x), Input(position=place):
                self.steps[place].add(math.nextafter(x, math.inf) if is_strict else x)


def _equal(a: Bounds, b: Bounds) -> Bounds:
    def both(*pairs: tuple[Quantity, Quantity]) -> Quantity:
        return Operation("Min", *(Operation("LessOrEqual", *pair) for pair in pairs))

    surely, maybe = both((a.high, b.low), (b.high, a.low)), both((a.low, b.high), (b.low, a.high))
    return _from(surely, maybe, [a, b], is_truth=True)


def _either(test: Bounds, yes: Bounds, no: Bounds) -> Bounds:
    def end(widest: str, a: Quantity, b: Quantity) -> Quantity:
        return Operation(
            "Where", test.low, a, Operation("Where", test.high, Operation(widest, a, b), b)
        )

    # What a branch lacks counts only where that branch can be taken.
    parts = [test]
    for branch, can in ((yes, test.high), (no, Operation("Not", test.low))):
        if branch.missing is not None:
            bits = Operation("Mul", branch.missing, Operation("integer", can))
            parts.append(branch._replace(missing=bits))
    low, high = end("Min", yes.low, no.low), end("Max", yes.high, no.high)
    return _from(low, high, parts, is_truth=yes.is_truth and no.is_truth)


def _from(low: Quantity, high: Quantity, parts: list[Bounds], *, is_truth: bool = False) -> Bounds:
    if (missing := _missing(parts)) is None:
        return Bounds(low, high, None, is_truth)
    return open_between(low, high, missing, is_truth=is_truth)


def _missing(parts: list[Bounds]) -> "Quantity | None":
    sets = [part.missing for part in parts if part.missing is not None]
    return folded("BitwiseOr", sets) if sets else None

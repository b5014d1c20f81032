"""Turns an expression's text into operations on numbers.

Python's parser reads the text, and nothing ever runs it: each piece of syntax is looked up among a
fixed set of operations, and anything else is refused.
"""

import ast
import math
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from itertools import pairwise

from pipelines.graphs.equations.operations import (
    Input,
    Operation,
    Quantity,
    cox,
    folded,
    negated,
    rescale,
    total,
)
from schemas.fields import ClinicalField, normalise
from schemas.text.phrases import counted

MAX_DEPTH = 30

_ARITHMETIC = {ast.Add: "Add", ast.Sub: "Sub", ast.Mult: "Mul", ast.Div: "Div", ast.Pow: "Pow"}
_COMPARISONS = {
    ast.Lt: "Less",
    ast.LtE: "LessOrEqual",
    ast.Gt: "Greater",
    ast.GtE: "GreaterOrEqual",
    ast.Eq: "Equal",
}
# Each function's number of arguments, and what it makes of them.
FUNCTIONS: dict[str, tuple[int, Callable[..., Quantity]]] = {
    "ln": (1, lambda x: Operation("Log", x)),
    "exp": (1, lambda x: Operation("Exp", x)),
    "sqrt": (1, lambda x: Operation("Sqrt", x)),
    "abs": (1, lambda x: Operation("Abs", x)),
    "min": (2, lambda x, y: Operation("Min", x, y)),
    "max": (2, lambda x, y: Operation("Max", x, y)),
    "measured": (1, lambda x: negated(Operation("IsNaN", x))),
    "logistic": (1, lambda x: Operation("logistic", x)),
    "cox": (2, cox),
    "rescale": (3, rescale),
}


class Parser:
    """Reads expressions over the input `fields`, and whatever a caller defines as it goes."""

    def __init__(self, fields: Mapping[str, ClinicalField]) -> None:
        self._fields = fields
        self.names: dict[str, Quantity] = {name: Input(i) for i, name in enumerate(fields)}
        self.used: set[str] = set()

    def parse(self, text: str) -> Quantity:
        """The quantity that `text` stands for. A fault in it is a `ValueError` that quotes it."""
        try:
            # Papers write a power as ^, which in Python would bind more loosely than a sum.
            tree = ast.parse(" ".join(text.replace("^", "**").split()), mode="eval")
            return self._read(tree.body, 0)
        except SyntaxError:
            raise ValueError(f"{text!r} is not an expression") from None
        except (ValueError, OverflowError) as error:
            raise ValueError(f"in {text!r}, {error}") from None

    def define(self, name: str, quantity: Quantity) -> None:
        if name in self.names or name in FUNCTIONS:
            raise ValueError(f"the name {name!r} is taken: give it another")
        self.names[name] = quantity

    def named(self, name: str) -> Quantity:
        """An input, or something that has been defined so far."""
        if name not in self.names:
            nearest = "".join(
                f" (the nearest is {n!r})" for n in get_close_matches(name, self.names, 1)
            )
            raise ValueError(f"{name!r} is no input, and is not defined before it is used{nearest}")
        self.used.add(name)
        return self.names[name]

    def position(self, name: str, label: str) -> int:
        """Where a label stands among those of an input."""
        field = self._fields.get(name)
        if not field or not field.labels:
            raise ValueError(f"{name!r} is no flag or category among the inputs")
        if normalise(label) not in field.positions:
            raise ValueError(f"{name} has no label {label!r}: use {', '.join(field.labels)}")
        return int(field.positions[normalise(label)])

    def _read(self, node: ast.expr, depth: int) -> Quantity:
        if depth > MAX_DEPTH:
            raise ValueError(f"operations are nested more than {MAX_DEPTH} deep")

        def read(part: ast.expr) -> Quantity:
            return self._read(part, depth + 1)

        match node:
            case ast.Constant(int() | float() as number) if math.isfinite(number):
                return float(number)
            case ast.Name(name):
                if name in self._fields and self._fields[name].type == "category":
                    label = self._fields[name].labels[0]
                    raise ValueError(f"{name} is a category: compare it, as in {name} == {label!r}")
                return self.named(name)
            case ast.UnaryOp(ast.USub(), operand):
                return Operation("Neg", read(operand))
            case ast.UnaryOp(ast.UAdd(), operand):
                return read(operand)
            case ast.UnaryOp(ast.Not(), operand):
                return negated(read(operand))
            case ast.BinOp(left, operator, right) if type(operator) in _ARITHMETIC:
                return Operation(_ARITHMETIC[type(operator)], read(left), read(right))
            case ast.BoolOp(operator, values):
                joined = "Min" if isinstance(operator, ast.And) else "Max"
                return folded(joined, [negated(negated(read(value))) for value in values])
            case ast.IfExp(test, body, otherwise):
                return Operation("Where", read(test), read(body), read(otherwise))
            case ast.Compare(ast.Name(name), [test], [labels]) if _labels(labels):
                return self._has_label(name, test, _labels(labels))
            case ast.Compare(first, tests, others):
                pairs = pairwise(map(read, (first, *others)))
                results = [_compare(test, *pair) for test, pair in zip(tests, pairs, strict=True)]
                return folded("Mul", results)
            case ast.Call(ast.Name(name), arguments, []) if name in FUNCTIONS:
                count, function = FUNCTIONS[name]
                if len(arguments) != count:
                    raise ValueError(f"{name} takes {counted(count, 'argument')}")
                return function(*map(read, arguments))
            case ast.Call():
                raise ValueError(f"the only functions are {', '.join(FUNCTIONS)}")
        raise ValueError(f"{ast.unparse(node)!r} is not among the operations of an equation")

    def _has_label(self, name: str, test: ast.cmpop, labels: list[str]) -> Quantity:
        if not isinstance(test, ast.Eq | ast.In | ast.NotEq | ast.NotIn):
            raise ValueError("labels are compared with ==, !=, `in` or `not in`")
        value, positions = self.named(name), {self.position(name, label) for label in labels}
        found = total([Operation("Equal", value, float(place)) for place in sorted(positions)])
        return found if isinstance(test, ast.Eq | ast.In) else negated(found)


def _labels(node: ast.expr) -> list[str]:
    """The texts in `'a'` or `('a', 'b')`, and none for any other expression."""
    parts = node.elts if isinstance(node, ast.Tuple | ast.List) else [node]
    texts = [p.value for p in parts if isinstance(p, ast.Constant) and isinstance(p.value, str)]
    return texts if len(texts) == len(parts) else []


def _compare(test: ast.cmpop, left: Quantity, right: Quantity) -> Quantity:
    if isinstance(test, ast.NotEq):
        return negated(Operation("Equal", left, right))
    if type(test) not in _COMPARISONS:
        raise ValueError("numbers are compared with <, <=, >, >=, == or !=")
    return Operation(_COMPARISONS[type(test)], left, right)

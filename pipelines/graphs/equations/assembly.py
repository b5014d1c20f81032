"""Puts an equation's columns, constants, variables, tables and terms together into its risk."""

import math
from collections.abc import Sequence
from itertools import pairwise, product

from pipelines.graphs.equations.expressions import Parser
from pipelines.graphs.equations.operations import Operation, Quantity, inputs_of, total
from schemas.definition import Definition
from schemas.equation import LINEAR_PREDICTOR, Coefficient, Equation, Lookup


def assemble_risk(equation: Equation, definition: Definition, inputs: Sequence[str]) -> Quantity:
    """The risk as operations on `inputs`, in their order. A fault is a `ValueError`."""
    return _Assembly(equation, definition, inputs).risk


class _Assembly:
    def __init__(self, equation: Equation, definition: Definition, inputs: Sequence[str]) -> None:
        self._inputs = {name: definition.fields[name] for name in inputs}
        self._optional = definition.optional
        self._parser = parser = Parser(self._inputs)
        self._column, self._order = self._columns(equation)
        for name, numbers in equation.constants.items():
            parser.define(name, self._coefficient(numbers))
        for name, text in equation.variables.items():
            parser.define(name, parser.parse(text))
        for name, table in equation.tables.items():
            parser.define(name, self._look_up(name, table))
        if equation.terms:
            terms = [(self._coefficient(c), parser.parse(t)) for t, c in equation.terms.items()]
            parser.define(LINEAR_PREDICTOR, total(Operation("Mul", *term) for term in terms))
        self.risk = parser.parse(equation.risk)
        # Either is a slip in copying from the paper, which would change the risk in silence.
        unused = [name for i, name in enumerate(inputs) if i not in inputs_of(self.risk)]
        if unused := [name for name in parser.names if name not in parser.used] or unused:
            raise ValueError(f"{unused[0]!r} has no part in the `risk`: use it, or remove it")

    def _columns(self, equation: Equation) -> tuple[Quantity, list[int]]:
        """Which combination of labels a patient has, and the column of each combination."""
        given = [
            tuple(map(self._parser.position, equation.by, labels))
            for labels in equation.column_labels
        ] or [()]
        sizes = [len(self._inputs[name].labels) for name in equation.by]
        if len(set(given)) != len(given) or len(given) != math.prod(sizes):
            raise ValueError("`columns` lists each combination of the labels of `by` once")
        combination: Quantity = 0.0
        for name, size in zip(equation.by, sizes, strict=True):
            earlier = Operation("Mul", combination, float(size))
            combination = Operation("Add", earlier, self._row(name, range(1, size)))
        return combination, [given.index(labels) for labels in product(*map(range, sizes))]

    def _coefficient(self, numbers: Coefficient) -> Quantity:
        if isinstance(numbers, tuple):
            return Operation("pick", self._column, numbers=self._spread(numbers))
        return float(numbers)

    def _spread(self, numbers: Coefficient) -> list[float]:
        """The number for each combination of labels."""
        return [float(numbers[i] if isinstance(numbers, tuple) else numbers) for i in self._order]

    def _look_up(self, name: str, table: Lookup) -> Quantity:
        field = self._inputs.get(table.by)
        if field and field.labels:
            keys = [float(self._parser.position(table.by, label)) for label in table.rows]
            if sorted(keys) != list(range(len(field.labels))):
                raise ValueError(f"the table {name!r} needs one row for each label of {table.by}")
        else:
            keys = [_number(key) for key in table.rows]
            if not all(low < high for low, high in pairwise([-math.inf, *keys])):
                raise ValueError(f"the rows of the table {name!r} are keyed by rising numbers")
        rows = [row for _, row in sorted(zip(keys, table.rows.values(), strict=True))]
        place = self._row(table.by, sorted(keys)[1:])
        if not any(isinstance(row, tuple) for row in rows):
            return Operation("pick", place, numbers=[self._spread(row)[0] for row in rows])
        place = Operation("Add", Operation("Mul", place, float(len(self._order))), self._column)
        return Operation("pick", place, numbers=[x for row in rows for x in self._spread(row)])

    def _row(self, name: str, edges: Sequence[float]) -> Quantity:
        if name in self._optional:
            raise ValueError(f"{name} is optional, so it cannot choose a column or a row")
        return Operation("count", self._parser.named(name), numbers=list(map(float, edges)))


def _number(key: str) -> float:
    try:
        return float(key)
    except ValueError:
        return math.nan

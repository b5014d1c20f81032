"""Writes a pathway's rules as one ONNX graph, whose input `scoring.pathways.rules` lays out.

The input has a column for each patient, since transposing it would take as long as all the rules.
Its rows are each field's lowest value, then each one's highest, then whether each was measured.
Each equation adds its lowest and highest risk, whether it gave one, and the fields that it lacks.
"""

from collections.abc import Iterable, Mapping, Sequence

from pipelines.graphs.equations.expressions import Parser
from pipelines.graphs.equations.operations import Input, Operation, Quantity, folded, negated, total
from pipelines.graphs.pathways.bounds import Bounder, open_between
from pipelines.graphs.pathways.truths import TensorsWithTruths
from pipelines.graphs.writer import GraphWriter
from schemas.fields import ClinicalField
from schemas.pathway import Pathway
from scoring.pathways.rules import OUTPUTS


def write_pathway(
    pathway: Pathway, inputs: Mapping[str, ClinicalField]
) -> tuple[bytes, dict[str, tuple[float, ...]]]:
    """The graph, and the pathway's `steps`. A fault in an expression is a `ValueError`."""
    rules = _Rules(pathway, inputs)
    graph = GraphWriter()
    tensors = TensorsWithTruths(graph, lambda position: graph("Gather", "inputs", position))
    # Adding zeros gives a constant one entry for each patient.
    zeros = Operation("Mul", Input(2 * len(inputs)), 0.0)
    names = [*OUTPUTS, *(f"hazard_ratio_{n}" for n in range(len(pathway.treatments)))]
    outputs = {
        name: tensors.of(Operation("Add", quantity, zeros))
        for name, quantity in zip(names, rules.outputs(), strict=True)
    }
    steps = {list(inputs)[place]: tuple(sorted(x)) for place, x in rules.bounder.steps.items()}
    n_rows = 3 * len(inputs) + 4 * len(pathway.equations)
    return graph.serialise(n_rows, outputs, by_field=True), steps


class _Rules:
    def __init__(self, pathway: Pathway, inputs: Mapping[str, ClinicalField]) -> None:
        self._pathway, size = pathway, len(inputs)
        self._parser = parser = Parser(inputs)
        self.bounder = bounder = Bounder()
        for place, (name, field) in enumerate(inputs.items()):
            rows = range(place, 3 * size, size)
            self._take(parser.names[name], rows, 2.0**place, is_truth=field.type == "flag")
        for name, text in pathway.variables.items():
            parser.define(name, parser.parse(text))
        applies = self._test(pathway.applies)

        self._used: list[Quantity] = []
        for number, equation in enumerate(pathway.equations):
            risk, first = Operation("risk"), 3 * size + 4 * number
            self._take(risk, range(first, first + 3), Input(first + 3), is_truth=False)
            is_scored = negated(Operation("IsNaN", risk))
            used = _all(applies, self._test(equation.when), is_scored)
            parser.define(equation.name, value := Operation("Where", used, risk, 0.0))
            bounder.measured[value] = bounder.truth(used)
            self._used.append(used)

        self._rules: list[list[Quantity]] = []
        self._reached: list[Quantity] = []
        for category in pathway.categories:
            self._rules.append(rules := [self._test(rule.when) for rule in category.rules])
            any_rule = folded("Max", [*self._reached[-1:], *rules])
            self._reached.append(_all(applies, any_rule))
            parser.define(category.name, self._reached[-1])

    def outputs(self) -> list[Quantity]:
        """In the order of `OUTPUTS`, and then each treatment's hazard ratio."""
        pathway, bounds = self._pathway, self.bounder.of
        tests = [self._test(each.when) for each in pathway.advice]
        codes = [each.code for each in pathway.advice]
        # Rows with one code share a number, so the bounds meet when all that can be taken agree.
        code = bounds(_first(tests[:-1], list(map(codes.index, codes)))).missing
        level = bounds(_first(self._reached, [*range(len(self._reached)), -1])).missing
        needs, others = (Operation("integer", 0.0) if x is None else x for x in (code, level))
        cases = [
            case
            for test, each in zip(tests, pathway.advice, strict=True)
            for case in (*(_all(test, self._test(own.when)) for own in each.cases), test)
        ]
        category = self._first_sure(self._reached)
        rules = [
            _all(self._surely(rule), Operation("Equal", category, float(place)))
            for place, own in enumerate(self._rules)
            for rule in own
        ]
        last_used = _first(
            [self._surely(each) for each in reversed(self._used)],
            range(len(self._used) - 1, -2, -1),
        )
        return [
            self._first_sure(cases),
            Operation("number", needs),
            Operation("number", Operation("BitwiseOr", needs, others)),
            category,
            _bits(rules),
            last_used,
            _bits(self._surely(self._test(note.when)) for note in pathway.notes),
            *(self._ratio(each.when, each.hazard_ratio) for each in pathway.treatments),
        ]

    def _take(
        self, quantity: Quantity, rows: Iterable[int], bits: Quantity, *, is_truth: bool
    ) -> None:
        """`measured` is 0, 1, or a half where it could be either."""
        *values, measured = map(Input, rows)
        missing = Operation("integer", bits)
        low, high = (Operation("Greater", x, 0.0) if is_truth else x for x in values)
        ends = Operation("GreaterOrEqual", measured, 1.0), Operation("Greater", measured, 0.0)
        self.bounder.known[quantity] = open_between(low, high, missing, is_truth=is_truth)
        self.bounder.measured[quantity] = open_between(*ends, missing, is_truth=True)

    def _test(self, text: str) -> Quantity:
        return negated(negated(self._parser.parse(text)))

    def _surely(self, test: Quantity) -> Quantity:
        return self.bounder.truth(test).low

    def _first_sure(self, tests: Sequence[Quantity]) -> Quantity:
        return _first(list(map(self._surely, tests)), [*range(len(tests)), -1])

    def _ratio(self, when: str, text: str) -> Quantity:
        ratio = self.bounder.of(self._parser.parse(text))
        applies = _all(self._surely(self._test(when)), Operation("Equal", ratio.low, ratio.high))
        return Operation("Where", applies, ratio.low, 0.0)


def _all(*truths: Quantity) -> Quantity:
    return folded("Min", truths)


def _first(tests: Sequence[Quantity], values: Sequence[int]) -> Quantity:
    """The value of the first test that holds. One more value follows, for when none does."""
    found: Quantity = float(values[-1])
    for test, value in reversed(list(zip(tests, values[:-1], strict=True))):
        found = Operation("Where", test, float(value), found)
    return found


def _bits(truths: Iterable[Quantity]) -> Quantity:
    return total([0.0, *(Operation("Mul", x, 2.0**place) for place, x in enumerate(truths))])

"""An equation written out as tables, from which a reader with a calculator gets its answers."""

from collections.abc import Iterable, Mapping

from pipelines.evidence.description.parts import Step
from schemas.equation import LINEAR_PREDICTOR, Coefficient, Equation

_VARIABLES = "Variables, in which yes and true count as 1, and no and false as 0"
_COEFFICIENTS = f"Coefficients: {LINEAR_PREDICTOR} is the sum of each times its term"
_MEANINGS = {
    "logistic": ("logistic(x)", "1 / (1 + exp(-x))"),
    "cox": ("cox(s, x)", "1 - s ^ exp(x)"),
    "rescale": ("rescale(r, a, b)", "1 - exp(-exp(a + b * ln(-ln(1 - r))))"),
    "measured": ("measured(x)", "1 if x was measured, else 0"),
}


def write_out(equation: Equation) -> list[Step]:
    """The steps from a patient's inputs to their risk, in the order in which they are taken."""
    columns = [
        ", ".join(f"{name} {label}" for name, label in zip(equation.by, labels, strict=True))
        for labels in equation.column_labels
    ] or ["Value"]

    def numbers(title: str, key: str, rows: Mapping[str, Coefficient]) -> Step:
        spread = {n: c if isinstance(c, tuple) else (c,) * len(columns) for n, c in rows.items()}
        texts = tuple((name, *(f"{x:.12g}" for x in row)) for name, row in spread.items())
        return Step(title=title, header=(key, *columns), rows=texts)

    texts = " ".join([equation.risk, *equation.variables.values(), *equation.terms])
    meanings = dict(meaning for name, meaning in _MEANINGS.items() if f"{name}(" in texts)
    steps = [
        numbers("Constants", "Name", equation.constants),
        definitions(_VARIABLES, equation.variables),
        *(
            numbers(f"The table {name}", _row_key(table.by, table.rows), table.rows)
            for name, table in equation.tables.items()
        ),
        numbers(_COEFFICIENTS, "Term", equation.terms),
        definitions("Risk", {"risk": equation.risk} | meanings),
    ]
    return [step for step in steps if step.rows]


def definitions(title: str, meanings: Mapping[str, str]) -> Step:
    """A step that says what each name is."""
    return Step(title=title, header=("Name", "Is"), rows=tuple(meanings.items()))


def _row_key(by: str, keys: Iterable[str]) -> str:
    are_numbers = all(key.lstrip("-").replace(".", "", 1).isdecimal() for key in keys)
    return f"{by} from" if are_numbers else by

"""Runs a pathway's graph, and settles what missing values leave open.

The graph takes the lowest and the highest that each value could be, and gives advice only where
all between them agree. That is safe but can be too cautious, as when a low eGFR and a high score
both lead to treatment. So a few missing values are then tried case by case.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from schemas.arrays import Floats, Ints, Mask
from schemas.card import Card
from schemas.definition import LARGEST_NUMBER
from schemas.errors import DamagedModelError, NotFoundError
from schemas.fields import normalise
from schemas.pathway import Pathway
from scoring.inference.graph import Graph
from scoring.pathways.risks import BoundEquation, InService
from scoring.storage.files import StoredModel

# The graph's outputs, before a hazard ratio for each treatment.
OUTPUTS = ("advice", "needs", "open", "category", "rules", "equation", "notes")
MOST_CASES = 48
# Cases are tried for many patients together, but the graph is quickest on few.
ROWS_AT_ONCE, ROWS_IN_GRAPH = 65_536, 2048
_MAYBE = 0.5


class Decisions(NamedTuple):
    """An entry for each patient. Sets are bits, in the order of the features, rules or notes."""

    # Places among the pathway's `cases`, `categories` and `equations`, or -1 for none.
    advice: Ints
    category: Ints
    equation: Ints
    # The risk by that equation, or NaN.
    probability: Floats
    rules: Ints
    notes: Ints
    # The fields that would settle an advice of -1.
    needs: Ints
    unchecked: Ints
    # The missing fields that were tried case by case, and made no difference to the advice.
    tried: Ints
    # A column for each treatment, and 0 where it does not apply.
    hazard_ratios: Floats


class _Known(NamedTuple):
    """A row for each feature and a column for each patient. `exact` is NaN unless it is known."""

    exact: Floats
    low: Floats
    high: Floats
    measured: Floats

    def only(self, patients: Ints) -> Self:
        return type(self)(*(part[:, patients] for part in self))


def pathway_of(card: Card) -> Pathway:
    if not card.pathway:
        raise NotFoundError(f"{card.definition.name} is a model, and no pathway.")
    return card.pathway


def checked_graph(stored: StoredModel) -> Graph:
    """A pathway's graph, shown to run. That needs none of its equations."""
    pathway, graph = pathway_of(stored.card), Graph(stored.graph)
    n_rows = 3 * len(stored.card.inputs) + 4 * len(pathway.equations)
    try:
        _ = graph.outputs(np.zeros((n_rows, 1)))[len(OUTPUTS) + len(pathway.treatments) - 1]
    except Exception as error:
        raise DamagedModelError("Its graph does not run: restore it.") from error
    return graph


class Rules:
    """`equations` holds a version for each of the pathway's `models`."""

    def __init__(self, stored: StoredModel, equations: Mapping[str, InService]) -> None:
        self._graph, pathway = checked_graph(stored), pathway_of(stored.card)
        definition, features = stored.card.definition, stored.card.features
        if absent := [name for name in pathway.models if name not in equations]:
            raise NotFoundError(
                f"The pathway {definition.name} needs {', '.join(absent)} in service."
            )
        self.equations = [
            BoundEquation(equations[e.model], definition, features) for e in pathway.equations
        ]
        self._codes = np.unique([code for code, _ in pathway.cases], return_inverse=True)[1]
        self._cases: list[list[tuple[float, float]]] = []
        assumed = np.full((len(features), 1), np.nan)
        for place, name in enumerate(features):
            field, (low, high) = definition.fields[name], definition.bounds(name)
            steps = [x for x in pathway.steps.get(name, ()) if low < x <= high]
            edges = pairwise([low, *steps, math.nextafter(min(high, LARGEST_NUMBER), math.inf)])
            cases = [(start, math.nextafter(end, -math.inf)) for start, end in edges]
            self._cases.append([(x, x) for x in range(len(field.labels))] or cases)
            if (code := pathway.optional.get(name)) is not None:
                assumed[place] = field.positions[normalise(code)] if field.labels else code
        self._assumed, self._is_optional = assumed, ~np.isnan(assumed)
        self._lowest = np.array([[cases[0][0]] for cases in self._cases])
        self._highest = np.array([[cases[-1][1]] for cases in self._cases])
        self._counts = np.array([[len(cases)] for cases in self._cases])
        self._starts = np.cumsum(self._counts) - self._counts[:, 0]
        self._ends = np.concatenate(self._cases, dtype=float).T

    def decide(self, inputs: Floats, doubts: Mask | None = None) -> Decisions:
        """`inputs` has a row for each patient, with NaN for what is missing.

        Nothing is assumed of an optional value that `doubts`, of the same shape, marks.
        """
        doubts = np.zeros(inputs.shape, dtype=bool) if doubts is None else doubts
        parts = (slice(at, at + ROWS_AT_ONCE) for at in range(0, max(len(inputs), 1), ROWS_AT_ONCE))
        found = [self._decide(inputs[rows].T.copy(), doubts[rows].T) for rows in parts]
        if len(found) == 1:
            return found[0]
        return Decisions(*map(np.concatenate, zip(*found, strict=True)))

    def _decide(self, exact: Floats, doubts: Mask) -> Decisions:
        missing = np.isnan(exact)
        optional, measured = missing & self._is_optional & ~doubts, 1.0 - missing
        low, high = np.where(missing, self._lowest, exact), np.where(missing, self._highest, exact)
        low_assumed, high_assumed = (np.where(optional, self._assumed, x) for x in (low, high))
        known = _Known(exact, low_assumed, high_assumed, measured)
        risks, called = self._call(exact)
        # The second half assumes nothing, and so shows which optional values matter.
        halves = [*known[1:], called], [low, high, measured + _MAYBE * optional, called]
        (found, unassumed), size = self._run(*halves), exact.shape[1]
        advice, needs, _, category, rules, equation, notes = found[: len(OUTPUTS)].astype(np.intp)
        decided, tried = np.array([advice, category, rules, equation]), np.zeros(size, np.intp)
        if needs.any():
            for patients, settled in self._try_cases(known, needs):
                decided[:, patients], tried[patients] = settled, needs[patients]
            needs = np.where(tried > 0, 0, needs)
        advice, category, rules, equation = decided
        # A risk that rests on a tried value is not the patient's own.
        probability = np.vstack([*risks, np.full(size, np.nan)])[equation, np.arange(size)]
        return Decisions(
            np.where(needs > 0, -1, advice),
            category,
            np.where(np.isnan(probability), -1, equation),
            probability,
            rules,
            notes,
            needs,
            unassumed[OUTPUTS.index("open")].astype(np.intp) & ~needs,
            tried,
            (found[len(OUTPUTS) :] * (needs == 0)).T,
        )

    def _try_cases(self, known: _Known, needs: Ints) -> Iterator[tuple[Ints, Ints]]:
        """The patients with one advice in every case, and their decisions in the mildest case.

        Each round tries every patient's next case, whichever values they lack.
        """
        patients = np.flatnonzero(needs)
        wanted = needs[patients] >> np.arange(len(self._cases))[:, None] & 1
        counts = np.where(wanted, self._counts, 1)
        totals = counts.prod(axis=0, dtype=float)
        left = np.flatnonzero((totals > 1) & (totals <= MOST_CASES))
        kept = np.empty((4, 0), np.intp)
        for number in range(MOST_CASES):
            if not len(left):
                return
            own, sizes = known.only(patients[left]), counts[:, left]
            # The two ends come first, since they are the likeliest to disagree.
            rest = (number - 1) % totals[left].astype(np.intp)
            for place in np.flatnonzero(wanted[:, left].any(axis=1))[::-1]:
                rest, case = np.divmod(rest, sizes[place])
                who = np.flatnonzero(wanted[place, left])
                low, high = self._ends[:, self._starts[place] + case[who]]
                own.low[place, who], own.high[place, who] = low, high
                own.exact[place, who] = np.where(low == high, low, np.nan)
            [found] = self._run([*own[1:], self._call(own.exact)[1]])
            advice, lacks, _, category, rules, equation, _ = found[: len(OUTPUTS)].astype(np.intp)
            decided = np.array([advice, category, rules, equation])
            kept = kept if number else decided
            agree = (lacks == 0) & (self._codes[advice] == self._codes[kept[0]])
            kept = np.where(_severity(decided) < _severity(kept), decided, kept)
            is_last = totals[left] == number + 1
            yield patients[left[agree & is_last]], kept[:, agree & is_last]
            left, kept = left[agree & ~is_last], kept[:, agree & ~is_last]

    def _call(self, exact: Floats) -> tuple[list[Floats], Floats]:
        """Each equation's risks, and its four rows of the graph's input."""
        risks: list[Floats] = []
        rows: list[Floats] = []
        for equation in self.equations:
            risk, lacking = equation.risks(exact)
            is_scored, is_open = ~np.isnan(risk), lacking > 0
            low = np.where(is_scored, risk, 0.0)
            risks.append(risk)
            rows += [low, low + is_open, is_scored + _MAYBE * is_open, lacking.astype(float)]
        return risks, np.reshape(rows, (len(rows), exact.shape[1]))

    def _run(self, *inputs: Sequence[Floats]) -> Floats:
        """By input, output and patient. An input is blocks of rows, a column for each patient."""
        found, step = [], ROWS_IN_GRAPH // len(inputs)
        for at in range(0, max(inputs[0][0].shape[1], 1), step):
            parts = [np.concatenate([rows[:, at : at + step] for rows in each]) for each in inputs]
            outputs = np.array(self._graph.outputs(np.concatenate(parts, axis=1)))
            found.append(outputs.reshape(len(outputs), len(inputs), -1))
        return np.concatenate(found, axis=2).swapaxes(0, 1)


def _severity(decided: Ints) -> Ints:
    """Least with no category. Then a later category is milder, and so are fewer rules."""
    _, category, rules, _ = decided
    return np.where(category < 0, 0, (64 - category) * 64 + np.bitwise_count(rules))

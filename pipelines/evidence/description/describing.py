"""Describes a version from its card."""

from collections.abc import Iterable

from pipelines.evidence.description.document import Description
from pipelines.evidence.description.equation import definitions, write_out
from pipelines.evidence.description.formula import print_formula
from pipelines.evidence.description.parts import Step
from schemas.bands import Bands
from schemas.card import Calibration, Card
from schemas.equation import equation_names
from scoring.inference.scorer import Scorer

_INTERVALS = {
    "own": "A reply's interval is the patient's own. It is the 95% range of their risk that the "
    "training data leave open, and it widens for unusual or unmeasured values.",
    "refits": "A reply's interval is not the patient's own. It is where 95% of refits on bootstrap "
    "samples put patients with that predicted risk, so all patients at one risk get the same "
    "interval, however unusual their values.",
    None: "A reply has no interval, since this version came with no measure of its uncertainty.",
}


def describe_version(scorer: Scorer, version: int | None) -> Description:
    """The whole model. `version` is None for one that is not registered."""
    card, definition = scorer.card, scorer.card.definition
    formula = card.formula and print_formula(card.formula, definition, card.threshold.value)
    equation = _steps(card)
    interval = _INTERVALS[scorer.interval_kind]
    if scorer.interval_kind and card.training and card.training.recalibrated_on:
        interval += " It does not allow for the uncertainty of the recalibration."
    return Description(
        model=definition.name,
        version=version,
        title=definition.title,
        origin=_origin(card),
        interval=interval,
        outcome=definition.outcome.label,
        population=definition.population.label,
        inputs=meanings(card, definition.needed(card.features)),
        threshold=card.threshold,
        bands=definition.bands and _bands(definition.bands),
        auroc=card.evidence.metrics.get("auroc") if card.evidence else None,
        published_c=card.cited_c,
        formula=formula,
        equation=equation,
        no_formula=None if formula or equation else _why_no_formula(card),
        limits=card.limits,
    )


def meanings(card: Card, names: Iterable[str]) -> dict[str, str]:
    """Each field's label, with its unit or its values."""
    found = {}
    for name in names:
        field = card.definition.fields[name]
        values = ", ".join(field.labels) or field.unit
        found[name] = f"{field.label} ({values})" if values else field.label
    return found


def _origin(card: Card) -> str:
    if card.transfer and card.provenance != "published":
        here = ", and recalibrated here" if card.is_recalibrated_here else ""
        figures = "" if here or not card.evidence else " Its figures are from that site's patients."
        return f"Made at another site, which exported it as {card.transfer.name}{here}.{figures}"
    made = {
        "published": "A published equation, served as published",
        "imported": "A model that was built elsewhere",
        "trained": "Trained here",
    }[card.provenance]
    if not (training := card.training):
        return f"{made}."
    if training.recalibrated:
        return training.recalibrated
    if training.data_sha256 in training.recalibrated_on:
        return f"{training.candidate['name']} here on {training.rows:,} rows."
    since = ", and recalibrated since" if training.recalibrated_on else ""
    start = f", starting from {card.definition.start_from}" if card.definition.start_from else ""
    return f"{made} on {training.rows:,} rows ({training.candidate['name']}){start}{since}."


def _steps(card: Card) -> tuple[Step, ...]:
    """The equation that the version is, or the built-in one that its formula extends."""
    start = card.definition.start_from
    if not card.equation or (start and not (card.formula and start in equation_names())):
        return ()
    steps, line = write_out(card.equation), card.calibration
    if start:
        # This imports onnx, which is of no use to other versions.
        from pipelines.graphs.equations import load_equation

        # The version's own fields may have other names and units.
        theirs = load_equation(start).card
        steps.insert(0, definitions("Its inputs and units", meanings(theirs, theirs.features)))
    elif line != Calibration():
        x = f"{line.intercept:.5f} + {line.slope:.5f} * ln(risk / (1 - risk))"
        rows = {"x": x, "probability": "1 / (1 + exp(-x))"}
        steps.append(definitions("Local recalibration", rows))
    return tuple(steps)


def _why_no_formula(card: Card) -> str:
    if card.provenance == "imported" and not (card.transfer and card.training):
        return "This version has no formula or points chart: it came as a graph, which has none."
    cause = (
        "In its family of models the inputs act together, not each by a table of its own."
        if card.reference
        else "None was stored with it, as with every version that release 0.1.0 trained."
    )
    return (
        f"This version has no formula or points chart. {cause} "
        "Training with the default model, additive, gives both."
    )


def _bands(bands: Bands) -> str:
    def listed(edges: tuple[float, ...]) -> str:
        word = "from" if bands.includes == "lower" else "above"
        pairs = zip(bands.labels[1:], edges, strict=True)
        higher = (f"{label} {word} {100 * edge:g}%" for label, edge in pairs)
        return ", ".join([bands.labels[0], *higher])

    older = (f" From age {each.from_age:g}: {listed(each.edges)}." for each in bands.by_age)
    return f"{bands.source}: {listed(bands.edges)}.{''.join(older)}"

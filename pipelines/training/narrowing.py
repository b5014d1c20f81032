"""A version that is built on another answers only for the values that it was fitted at."""

from pipelines.cohort import Cohort
from pipelines.graphs.card_parts import typical_value
from schemas.card import Background, Card
from schemas.definition import Definition
from schemas.errors import RefusedError
from schemas.fields import Value
from schemas.records import RecordSchema


def narrowed_to(cohort: Cohort, card: Card) -> Card:
    """The card with each input that has one value in the cohort held to that value."""
    # A number that few have measured does not count.
    fixed = {
        name: float(column.max())
        for name in card.features
        if (column := cohort.X[name]).nunique() == 1
        and (name in card.definition.levels or column.notna().all())
    }
    definition = _narrowed(card.definition, fixed, cohort)
    schema = RecordSchema(definition, card.features)
    values = {name: definition.fields[name].value_of(x) for name, x in fixed.items()}

    def moved(patient: dict[str, Value]) -> dict[str, Value]:
        """A made-up patient, changed into one whom the version answers for."""
        try:
            schema.check(patient | values)
        except RefusedError:  # its other values contradict these
            patient = {name: typical_value(cohort, name) for name in schema.needed}
        return patient | values

    changes = {"definition": definition, "example": moved(card.example)}
    if (old := card.reference_patient) and (new := moved(old)) != old:
        # The graph's own contributions are taken against the old patient.
        reference = Background(rows=[schema.check(new).inputs], weights=[1])
        changes |= {"reference_patient": new, "reference": reference}
    return card.model_copy(update=changes)


def _narrowed(definition: Definition, fixed: dict[str, float], cohort: Cohort) -> Definition:
    population, fields = definition.population, definition.fields
    only = {n: fields[n].labels[int(x)] for n, x in fixed.items() if fields[n].labels}
    ranges = {name: (x, x) for name, x in fixed.items() if name not in only}
    words: dict[str, Value] = {**only, **{n: fields[n].quantity(fixed[n]) for n in ranges}}
    parts = [population.label, *(f"only where {name} is {word}" for name, word in words.items())]
    changes = {
        "label": "; ".join(dict.fromkeys("; ".join(parts).split("; "))),
        "only": population.only | only,
        "ranges": population.ranges | ranges,
    }
    # Left unmeasured, it would be filled in with a value that the version was not fitted at.
    given = [name for name in fixed if cohort.X[name].notna().all()]
    return definition.model_copy(
        update={
            "population": population.model_copy(update=changes),
            "essential": tuple(dict.fromkeys([*definition.essential, *given])),
            "optional": tuple(name for name in definition.optional if name not in given),
        }
    )

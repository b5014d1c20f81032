"""Works out which of the target's values mean the outcome."""

import re
from collections.abc import Container, Iterable, Sequence

from pipelines.drafting.column import Contents
from pipelines.drafting.kinds import FEWEST_OWNERS, FEWEST_OWNERS_OF_A_NOTE, FLAG_LABELS
from pipelines.tables.phrases import listed
from schemas.definition import OutcomeDefinition
from schemas.errors import UserError
from schemas.fields import Code, normalise

MAX_VALUES = 20
_OPPOSITES = {"positive": "negative", "pos": "neg", "present": "absent", "presence": "absence"}
_UNSETTLED = re.compile(
    r"-1|-?9+|pending|awaited|tbd|inconclusive|indeterminate|undetermined|equivocal|uncertain"
    r"|unsure|unclear|don'?t know|refused|declined|lost.*"
    r"|not (yet )?(assessed|tested|available|applicable)"
)


def split_lists(given: Iterable[str], whole: Container[str]) -> list[str]:
    """The items of options such as `A,B`. A text in `whole` keeps its commas."""
    items = (
        item for text in given for item in ([text] if normalise(text) in whole else text.split(","))
    )
    return [item.strip() for item in items if item.strip()]


def draft_outcome(target: Contents, positive: Sequence[str]) -> OutcomeDefinition:
    if target.variety > MAX_VALUES:
        raise UserError(
            f"Column {target.name!r} has {target.variety:,} different values: choose a target "
            "that says whether each patient had the outcome."
        )
    counts = target.labels()
    asked = [normalise(code) for code in split_lists(positive, set(map(normalise, counts)))]
    # A rare value is a slip or a footnote, and rare words may be one patient's own.
    labels = [
        label
        for label, count in counts.items()
        if count >= (FEWEST_OWNERS_OF_A_NOTE if label in target.words else FEWEST_OWNERS)
        or normalise(label) in (*FLAG_LABELS, *asked)
    ]
    # Beside an 8, a 9 is the next grade.
    real = (*asked, "9") if "8" in labels else asked
    unknown = [x for x in labels if _UNSETTLED.fullmatch(normalise(x)) and normalise(x) not in real]
    if len(labels) - len(unknown) < 2:  # as in a column of -1 and 1
        unknown = []
    labels = [label for label in labels if label not in unknown]
    is_flag = all(normalise(label) in FLAG_LABELS for label in labels)
    meaning = {x: FLAG_LABELS[normalise(x)] if is_flag else normalise(x) for x in labels}
    if len(set(meaning.values())) < 2:
        raise UserError(
            f"Too few events to train on: column {target.name!r} does not hold both outcomes, "
            "so check `--target` or collect more patients."
        )
    choices = listed([repr(label) for label in labels])
    chosen = {FLAG_LABELS.get(code, code) if is_flag else code for code in asked}
    chosen = chosen or _evident(set(meaning.values()))
    if not chosen:
        raise UserError(
            f"It is unclear which value of {target.name!r} is the outcome: "
            f"name one or more of {choices} with `--positive`."
        )
    if not chosen < set(meaning.values()):
        raise UserError(f"`--positive` takes some, but not all, of {choices}: choose among them.")
    events = [label for label in labels if meaning[label] in chosen]
    return OutcomeDefinition(
        label=f"{target.name} is {' or '.join(events)}",
        columns=(target.name,),
        positive=tuple(map(_code, events)),
        negative=tuple(_code(label) for label in labels if label not in events),
        unknown=tuple(map(_code, unknown)),
    )


def _evident(meanings: set[str]) -> set[str]:
    """Of two values, the one that the other denies."""
    for one in meanings if len(meanings) == 2 else ():
        (other,) = meanings - {one}
        denies = re.fullmatch(rf"(no|not|non)[ _-]?{re.escape(one)}", other)
        if denies or (one, other) == ("yes", "no") or _OPPOSITES.get(one) == other:
            return {one}
    return set()


def _code(label: str) -> Code:
    return int(label) if re.fullmatch(r"-?[0-9]{1,9}", label) else label

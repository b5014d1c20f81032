"""`corisk init`"""

from typing import TYPE_CHECKING, Any

import corisk
from corisk.cli.options import AsJson, NoGroup, with_group, with_options
from corisk.console import print_json, print_table
from schemas.options import Init
from schemas.text.messages import Message, Option, for_shell, joined

if TYPE_CHECKING:
    from pipelines.drafting.draft import Draft


@with_options(Init, arguments=["name"])
def init(keywords: dict[str, Any], no_group: NoGroup = False, as_json: AsJson = False) -> None:
    draft = corisk.init(**with_group(keywords, no_group=no_group))
    if as_json:
        print_json(draft.summary())
    else:
        _print(draft)


def _print(draft: "Draft") -> None:
    from pipelines.drafting.document import timing_advice

    print(*_overview(draft), *map(for_shell, draft.cohort.notes), sep="\n")
    inputs = [
        (name, kind, joined(" ", draft.remarks.get(name, ())))
        for name, kind in draft.fields.items()
    ]
    print_table(("Column", "Read as", "Remarks"), inputs, "Inputs")
    if draft.left_out:
        print_table(("Column", "Why"), draft.left_out.items(), "Left out")
    if doubtful := [(name, " ".join(doubts)) for name, doubts in draft.review.items()]:
        print_table(("Column", "Why"), doubtful, "Kept, but review")
    if draft.suggested_map:
        text = (
            "Some columns may be standard fields, which have a range, a role and a chart source. "
            "If these are right, draft again with "
        )
        mapping = Option("map", draft.suggested_map)
        print(for_shell(Message(text, mapping, " and ", Option("force", True), ".")))
    print(for_shell(timing_advice()))
    print(f"Read {draft.path}, then run: corisk train {draft.definition.name}")


def _overview(draft: "Draft") -> list[str]:
    definition, outcome, y = draft.definition, draft.definition.outcome, draft.cohort.y
    others = "Values that mean censored" if outcome.time else "Values that mean no outcome"
    lines = [
        f"{len(y):,} rows, {y.sum():,} with the outcome: {outcome.label}.",
        f"{others}: {', '.join(map(str, outcome.negative)) or 'no value'}.",
    ]
    if outcome.competing:
        lines.append(f"Values for a competing event: {', '.join(map(str, outcome.competing))}.")
    if outcome.time_unit:
        lines.append(
            f"Follow-up is {' to '.join(map(repr, outcome.time_columns))}, in {outcome.time_unit}."
        )
    if definition.group:
        lines.append(f"Patients are told apart by {definition.group!r}.")
    if not definition.group or len(set(draft.cohort.patient)) == len(y):
        lines.append(
            "If a patient can have several rows, name the column that says so with `--group`."
        )
    return lines

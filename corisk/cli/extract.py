"""`corisk extract`"""

import sys
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Any

from corisk.cli.options import Output, with_options
from corisk.console import print_table
from schemas.options import Extract
from schemas.text.messages import for_shell

if TYPE_CHECKING:
    from pipelines.extraction.summary import Summary


@with_options(Extract, arguments=["source"], without=["output"])
def extract(keywords: dict[str, Any], output: Output = None) -> None:
    from corisk.api.extraction import extract_and_save
    from scoring.storage.paths import expanded

    options = Extract(**keywords, output=output and expanded(output))
    _, summary = extract_and_save(options, always=True)
    with redirect_stdout(sys.stdout if output else sys.stderr):
        _print_summary(summary)


def _print_summary(summary: "Summary") -> None:
    rows = summary.rows
    patients = {
        "In the source": rows + sum(summary.removed.values()),
        **{f"Removed: {rule}": count for rule, count in summary.removed.items()},
        "In the table": rows,
        **{f"Status: {status}": count for status, count in summary.statuses.items()},
    }
    print_table(["", "Patients"], ([label, f"{count:,}"] for label, count in patients.items()))
    found = {name: counts for name, counts in summary.fields.items() if any(counts)}
    if rows:
        print_table(
            ["Field", "Has a value", "In doubt"],
            ([name, *(f"{n:,} ({n / rows:.0%})" for n in found[name])] for name in found),
        )
        if empty := [name for name in summary.fields if name not in found]:
            print(f"Recorded for nobody: {', '.join(empty)}.")
    if summary.unread:
        print_table(["Could not be read", "System or field", "Code", "Patients"], summary.unread)
    for note in summary.notes:
        print(for_shell(note))

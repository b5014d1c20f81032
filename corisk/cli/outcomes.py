"""`corisk outcomes`"""

from typing import Any

import corisk
from corisk.cli.options import with_options
from schemas.options import Outcomes


@with_options(Outcomes, arguments=["name", "data"])
def outcomes(keywords: dict[str, Any]) -> None:
    taken = corisk.outcomes(**keywords)
    print(f"Subjects: {taken.matched:,} with a prediction, {taken.unmatched:,} without.")
    print(f"Predictions: {taken.changed:,} changed, {taken.unchanged:,} already up to date.")
    for reason, count in taken.skipped.items():
        print(f"Skipped {count:,}: {reason}.")
    if not taken.matched:
        print("A subject must be written as the service got it. A chart's is Patient/ID.")

"""`corisk validate`"""

from typing import TYPE_CHECKING, Any

import corisk
from corisk.cli.options import AsJson, NoGroup, with_group, with_options
from corisk.cli.verdict import print_how_to_serve, print_verdict
from corisk.console import print_json, print_table, remark
from schemas.options import Validate

if TYPE_CHECKING:
    from pipelines.validation.validating import Validation
    from schemas.figures import Performance


@with_options(Validate, arguments=["name", "data"])
def validate(keywords: dict[str, Any], no_group: NoGroup = False, as_json: AsJson = False) -> None:
    found = corisk.validate(**with_group(keywords, no_group=no_group))
    if as_json:
        print_json(found.summary())
        return
    print_verdict(found.evidence, found.conclusions)
    for note in found.notes:
        remark(note)
    _print_figures(found)
    print(f"The report is in MLflow: experiment {keywords['name']}, run {found.run_id}.")
    if local := found.recalibrated:
        print(f"Registered {local.model} version {local.version} as {local.alias}.")
        print(f"The recalibrated version: {local.evidence.verdict}")
        print_how_to_serve(local.model, local.version, local.alias, local.evidence)


def _print_figures(found: "Validation") -> None:
    from schemas.figures import METRIC_LABELS

    evidence = found.evidence
    columns = {f"Version {found.version}" if found.version else "As published": evidence}
    if found.recalibrated:
        if found.recalibrated.evidence is evidence:  # another horizon has no figures from before
            columns.clear()
        columns["Recalibrated, cross-validated"] = found.recalibrated.evidence
    if found.on_card:
        columns["On its card"] = found.on_card
    shown = columns.values()
    rows: list[list[object]] = [
        ["Observed rate", *map(_observed, shown)],
        ["Mean predicted risk", *(f"{each.mean_risk:.1%}" for each in shown)],
        ["Observed over expected", *(each.observed_over_expected or "" for each in shown)],
    ]
    for name, label in METRIC_LABELS.items():
        rows.append([label, *(each.metrics.get(name, "") for each in shown)])
    title = f"{evidence.rows:,} rows, {evidence.events:,} with the outcome"
    print_table(["Figure (95% interval)", *columns], rows, title)
    for reason, count in (evidence.validated.refused.reasons if evidence.validated else {}).items():
        print(f"  Refused {count:,}: {reason}")


def _observed(figures: "Performance") -> str:
    rate = figures.observed
    interval = f" ({rate.low:.1%} to {rate.high:.1%})" if rate else ""
    return f"{figures.observed_rate:.1%}{interval}"

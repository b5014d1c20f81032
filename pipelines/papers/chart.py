"""A dot chart of claims and measurements: a line for each experiment, a panel for each measure."""

import numpy as np
from markupsafe import Markup

from pipelines.papers.results import LEAK_FREE, DatasetResults, Reproduction
from schemas.text.phrases import counted
from scoring.plots import Axis, Plot, stylesheet

PANELS = {"accuracy": "Accuracy", "auroc": "AUROC"}
_PAGE = Markup(
    '<!doctype html><html lang="en-GB"><meta charset="utf-8"><title>{title}</title><style>{styles}'
    "body {{ max-width: 50rem; margin: 1rem auto; font: 15px system-ui, sans-serif; }}</style>"
    "<h2>{title}</h2>{panels}</html>"
)


def draw_chart(found: Reproduction) -> str:
    """The chart of one paper, as a page that needs no other file."""
    panels = (_panel(table, each, found.columns) for table in found.tables for each in PANELS)
    title = f"{found.title}: mean and range over {counted(found.budget.seeds, 'seed')}"
    return _PAGE.format(title=title, styles=stylesheet(), panels=Markup().join(panels))


def _panel(table: DatasetResults, measure: str, protocols: list[str]) -> Markup:
    claims = [dict[str, float](row.claimed.items()).get(measure) for row in table.rows]
    spreads = [[row.spread(each, measure) for each in protocols] for row in table.rows]
    guide = table.majority_accuracy if measure == "accuracy" else 0.5
    lowest = min([guide, *filter(None, claims), *(s.lowest for row in spreads for s in row if s)])
    names = {float(place): row.label for place, row in enumerate(table.rows)}
    down = Axis(len(names) - 0.5, -0.5, names=names)
    plot = Plot(Axis(lowest - 0.02, 1), down, (800, 40 + 36 * len(names)))
    chance = "Giving every patient the commoner answer" if measure == "accuracy" else "Chance"
    plot.upright(guide, "guide", chance)
    offsets = np.linspace(-0.22, 0.22, len(protocols))
    for place, claim, row in zip(names, claims, spreads, strict=True):
        if claim is not None:
            plot.line([claim, claim], [place - 0.4, place + 0.4], "ink thick", "The paper's figure")
        for number, (protocol, spread) in enumerate(zip(protocols, row, strict=True)):
            if spread:
                y = place + offsets[number]
                style = "model" if protocol == LEAK_FREE else f"series-{number}"
                plot.line([spread.lowest, spread.highest], [y, y], style)
                plot.dots([spread.mean], [y], style, protocol, tip=f"{protocol}: {spread}")
    title = f"{PANELS[measure]}, {table.dataset}"
    return Markup("<h3>{}</h3>{}").format(title, plot.html(title))

"""Works out a probability from the text of `corisk describe`, as its instructions say."""

import math
import re

import numpy as np


def by_formula(text, card, inputs):
    """`card` only names the patient's values; every figure is read from `text`."""
    part = text.partition("The formula\n")[2].partition("Points chart\n")[0]
    total = float(re.search(r"intercept, (\S+),", part)[1])
    for lines, value in _tables(part, card, inputs):
        total += _look_up({cells[0]: float(cells[1]) for cells in lines[1:]}, value)
    return 1 / (1 + math.exp(-total))


def by_points(text, card, inputs):
    part = text.partition("Points chart\n")[2].replace("\n\n  ", "\n  ")
    total = sum(round(_look_up(_across(lines), x)) for lines, x in _tables(part, card, inputs))
    return _look_up(_across(_lines(part, "Probability")), total) / 100


def _tables(part, card, inputs):
    for name, value in zip(card.features, inputs, strict=True):
        field = card.definition.fields[name]
        if math.isnan(value):
            value = "not measured"
        elif field.labels:
            value = field.labels[int(value)]
        yield _lines(part, field.label + (f" ({field.unit})" if field.unit else "")), value


def _lines(part, title):
    block = part.partition(f"\n\n{title}\n")[2].partition("\n\n")[0]
    return [re.split(r"\s{2,}", line.strip()) for line in block.splitlines()]


def _across(lines):
    keys, figures = ([cell for line in lines[side::2] for cell in line[1:]] for side in (0, 1))
    return {key: float(figure.rstrip("%")) for key, figure in zip(keys, figures, strict=True)}


def _look_up(table, value):
    if value == 0 and "exactly 0" in table:
        return table["exactly 0"]
    if isinstance(value, str):
        return table[value]
    rows = {float(key): figure for key, figure in table.items() if not key[0].isalpha()}
    return float(np.interp(value, list(rows), list(rows.values())))

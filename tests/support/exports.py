"""Made-up tables as a clinic would export them. Each call draws from a generator of its own."""

import numpy as np
import pandas as pd

ROWS = 300


def clinic(rows=ROWS, seed=0):
    """One row for each patient, with two inputs that predict `event`."""
    rng = np.random.default_rng(seed)
    event = (rng.random(rows) < 0.35).astype(int)
    age, pressure = rng.normal(55 + 6 * event, 9), rng.normal(130 + 10 * event, 16)
    return pd.DataFrame({"age": age.round(), "pressure": pressure.round(), "event": event})


def visits(patients=80, each=6, seed=0):
    """Several rows for each patient, with no key. `event` is noise, but the same on all of them."""
    rng = np.random.default_rng(seed)
    people = pd.DataFrame(
        {
            "age": rng.normal(60, 10, patients).round(),
            "height": rng.normal(170, 9, patients).round(),
            "weight": rng.normal(78, 12, patients).round(1),
            "event": np.arange(patients) % 2,
        }
    )
    table = people.loc[people.index.repeat(each)].reset_index(drop=True)
    return table.assign(pulse=rng.normal(80, 14, len(table)).round())


def followed(rows=ROWS, seed=0):
    """`clinic` with `days` of follow-up and a `status`: 0 censored, 1 the event, 2 death."""
    rng = np.random.default_rng(seed)
    times = np.stack(
        [rng.uniform(400, 4000, rows), rng.exponential(4000, rows), rng.exponential(9000, rows)]
    )
    table = clinic(rows, seed).drop(columns="event")
    return table.assign(days=times.min(axis=0).round(), status=times.argmin(axis=0))


def among(values, *others, every=20):
    """`values` as text, with one of `others` in place of every so many."""
    cells = np.array([f"{x:g}" if isinstance(x, float) else str(x) for x in values], dtype=object)
    cells[::every] = np.resize(np.array(others, dtype=object), len(cells[::every]))
    return cells

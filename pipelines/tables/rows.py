"""Everything that a table says about its rows beside the inputs, and the cohort that they make."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pipelines.cohort import Cohort
from pipelines.tables.cells import Cells
from pipelines.tables.dates import Dates, read_dates
from pipelines.tables.decoding import Decoder
from pipelines.tables.extracted import extracted_fields
from pipelines.tables.groups import group_rows
from pipelines.tables.layout import LaidOut, Layout, lay_out
from pipelines.tables.other_columns import read_others
from pipelines.tables.outcomes import OutcomeReader, require_follow_up
from pipelines.tables.subgroups import read_labels, read_subgroups
from pipelines.tables.whole import WholeTable
from schemas.arrays import Floats, Mask
from schemas.errors import QuestionsError, UserError
from schemas.fields import DOUBT
from schemas.text.messages import Option
from schemas.text.phrases import counted

_HIGHEST_SCORE = {"probability": 1.0, "percent": 100.0}


def patients_rows(decoder: Decoder, cells: Cells) -> LaidOut:
    """The rows that stand for a patient. Raises `QuestionsError` if it is unclear which do."""
    definition, outcome = decoder.definition, decoder.definition.outcome
    if not outcome.columns:
        raise UserError(
            f"{definition.name} does not say how a table records its outcome: name the column "
            "with ",
            Option("target"),
            ".",
        )
    if decoder.index.find(outcome.columns) is None:
        # Renaming the column would not help a file that is recoded as well.
        decoder.decode(cells)
        decoder.misreads.refuse_if_many(len(cells))
    reader = OutcomeReader(
        outcome, decoder.index, decoder.values, definition.date_order, definition.missing
    )
    laid = lay_out(cells, Layout.of(definition), reader)
    if laid.questions:
        raise QuestionsError(laid.questions)
    decoder.notes += reader.notes
    return laid


def gather_cohort(
    decoder: Decoder,
    table: WholeTable,
    laid: LaidOut,
    columns: Mapping[str, Floats],
    doubts: Mapping[str, Mask],
    reasons: Mapping[str, Mask],
    copy: str | None = None,
) -> Cohort:
    """The rows with a known outcome that none of `reasons` leaves out. Each counts under its first.

    The table may lack the site, date and score columns. `copy` is as `require_follow_up` takes it.
    """
    definition, cells = decoder.definition, laid.cells
    site, date = read_sites(decoder, cells), _read_dates(decoder, cells)
    scores = dict(_read_scores(decoder, cells))
    decoder.misreads.refuse_if_many(len(cells))
    require_follow_up(definition.outcome, laid.outcomes, copy)

    kept, lost = np.ones(len(cells), dtype=bool), dict(laid.left_out)
    for reason, rows in {**laid.outcomes.unknown, **reasons}.items():
        if (rows & kept).any():
            lost[reason] = cells.rows[rows & kept]
        kept &= ~rows
    notes = [
        f"Left out {counted(len(numbers), 'row')} {reason} (the first is row {numbers[0]})."
        for reason, numbers in lost.items()
    ]
    # Another model may ask about a standard field that this definition lacks.
    extracted = {n: cells.holding(p, DOUBT) for n, p in extracted_fields(table.header).items()}
    X = pd.DataFrame({name: columns[name][kept] for name in definition.fields})
    cohort = Cohort(
        definition,
        X,
        laid.outcomes.of(kept, definition.outcome.horizon_years),
        group_rows(X, None if laid.key is None else laid.patients[kept]),
        laid.position[kept],
        table.source.sha256(),
        doubts={name: rows[kept] for name, rows in {**extracted, **doubts}.items() if rows.any()},
        key=None if laid.key is None else laid.key[kept],
        site=None if site is None else site[kept],
        date=None if date is None else date[kept],
        scores={column: values[kept] for column, values in scores.items()},
        left_out={reason: len(numbers) for reason, numbers in lost.items()},
        set_aside=sum(map(len, laid.left_out.values())),
        notes=decoder.notes + notes,
    )
    others = read_others(decoder, table.cells, cohort)
    return replace(cohort, others=others, subgroups=read_subgroups(decoder, cells, kept, cohort))


def read_sites(decoder: Decoder, cells: Cells) -> NDArray[np.object_] | None:
    name = decoder.definition.site
    if not name or (place := decoder.index.find([name])) is None:
        return None
    return read_labels(cells.distinct(place), decoder.definition)


def _read_dates(decoder: Decoder, cells: Cells) -> Dates | None:
    name = decoder.definition.date
    if not name or (place := decoder.index.find([name])) is None:
        return None
    [dates] = read_dates([cells.columns[place]], name, decoder.definition.date_order)
    decoder.misreads.add(place, "Every row needs a date such as 2024-01-31.", np.isnat(dates))
    return dates


def _read_scores(decoder: Decoder, cells: Cells) -> Iterator[tuple[str, Floats]]:
    for score in decoder.definition.scores:
        if isinstance(score, str) or (place := decoder.index.find([score.column])) is None:
            continue
        unit, wanted = "%" if score.scale == "percent" else None, "a number"
        values, _, wrong = decoder.values.by_row(cells, place, decoder.definition.missing, unit)
        if highest := _HIGHEST_SCORE.get(score.scale):
            wrong, wanted = wrong | (values < 0) | (values > highest), f"from 0 to {highest:g}"
        decoder.misreads.add(place, f"A score whose `scale` is {score.scale} is {wanted}.", wrong)
        yield score.column, np.where(wrong, np.nan, values)

"""A table that has been read, with the part that the user gave each of its columns."""

from collections import defaultdict

from pipelines.drafting.names import words_of
from pipelines.drafting.options import OutcomeOptions, Several, answers_by_column, column_names
from pipelines.drafting.profile import Profile
from pipelines.tables.cells import Cells
from pipelines.tables.extracted import extracted_fields
from pipelines.tables.layout import selected
from pipelines.tables.mapping import MappedColumn, map_column, require_standard
from pipelines.tables.whole import WholeTable
from schemas.errors import UserError
from schemas.fields import UNMEASURED_TOKENS
from schemas.options import Init
from schemas.standard import standard_fields
from schemas.text.messages import Option
from schemas.text.phrases import quoted

EXCLUDED = "You excluded it."


class RawTable:
    """Columns are known by their places. Options that do not fit the table raise `UserError`.

    `settled` says why a column is no input, `kept` are inputs whatever they look like, and
    `mapped` has the standard fields that each column holds. `cells` are the rows that `where`
    selects.
    """

    def __init__(self, table: WholeTable, options: Init, outcome: OutcomeOptions) -> None:
        self.table, self.index, self.options = table, table.index, options
        self.where = {self.index.own_name(k): value for k, value in (options.where or {}).items()}
        self.cells = selected(table, self.where)
        self.target = self.index.require([outcome.target])
        self._answers = answers_by_column(options.read_as, self.index)
        self.outcome = outcome.completed(table.header, self.cells)
        self.kept = set(self._places(options.keep))
        self.mapped: defaultdict[int, dict[str, MappedColumn]] = defaultdict(dict)
        for standard, text in table.source.mapping.items():
            require_standard(standard)
            column = map_column(standard, standard_fields()[standard], text, self.index)
            self.mapped[column.place][standard] = column
        parts = (
            (options.exclude, EXCLUDED),
            (options.group or None, "It identifies the patient."),
            (self._times(), "It gives the follow-up time."),
            (list(self.where), "It selects the rows."),
            (options.site, "It names the site."),
            (options.date, "It gives the date of entry."),
        )
        self.settled = {place: why for given, why in parts for place in self._places(given)}
        if extracted := extracted_fields(table.header):
            self._settle_extracted(extracted)
        self._require_one_part_each()
        self._require_answers_to_fit()

    @property
    def standards(self) -> set[str]:
        return {standard for columns in self.mapped.values() for standard in columns}

    def profiles(self, cells: Cells | None = None) -> list[Profile]:
        """Each column's profile over these cells, or over all that are selected."""
        cells = self.cells if cells is None else cells
        return [
            Profile(self.table, place, cells, answers, is_input=place in self.kept)
            for place, answers in self._answers.items()
        ]

    def _settle_extracted(self, places: dict[str, int]) -> None:
        """Each standard field that varies is itself, unless an option gives it another part."""
        for name, place in places.items():
            if place in (self.target, *self.settled, *self.mapped) or name in self.standards:
                continue
            tokens = set(self.cells.distinct(place).tokens())
            if len(values := tokens - UNMEASURED_TOKENS) > 1:
                self.mapped[place][name] = MappedColumn(place, standard_fields()[name].unit)
            elif values and place not in self.kept and standard_fields()[name].type != "category":
                self.settled[place] = "It has only one value."
        self.settled.setdefault(self.table.header.index("notes"), "It says how the chart was read.")

    def _times(self) -> list[str]:
        """The columns of follow-up that are no inputs. Its start may be one, as the only age is."""
        outcome = self.outcome
        times = column_names(outcome.time, self.index)
        if len(times) == 2:
            start, end = (self.index.require([name]) for name in times)
            ages = {i for i, name in enumerate(self.table.header) if "age" in words_of(name)}
            if start in self.kept or start in self.mapped or ages - {end} == {start}:
                del times[0]
        if outcome.event_date and self.index.require([outcome.event_date]) != self.target:
            times.append(outcome.event_date)
        return times

    def _places(self, given: Several) -> list[int]:
        """A name that several columns have stands for them all."""
        places = []
        for name in column_names(given, self.index):
            places += self.index.find_all([name]) or [self.index.require([name])]
        return places

    def _require_one_part_each(self) -> None:
        inputs = self.kept | self.mapped.keys()
        if self.target in self.settled.keys() | inputs:
            raise UserError("The target can have no other part: leave it off the other options.")
        if both := sorted(inputs & self.settled.keys()):
            names = quoted(self.table.header[place] for place in both)
            raise UserError(f"{names} cannot be an input and have another part: choose one.")

    def _require_answers_to_fit(self) -> None:
        unused = {token for answers in self._answers.values() for token in answers}
        for place, answers in self._answers.items():
            if unused & answers.keys():
                unused -= answers.keys() & set(self.cells.distinct(place).tokens())
        if unused:
            raise UserError(
                f"No cell holds {quoted(sorted(unused))}: correct ", Option("read_as"), "."
            )

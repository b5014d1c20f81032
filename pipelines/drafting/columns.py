"""Judges all the columns of a table together, and finds which rows are whose."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from pipelines.drafting import rules, standards
from pipelines.drafting.dates import holds_dates
from pipelines.drafting.identifiers import is_identifier
from pipelines.drafting.keys import choose_key, on_shared_patients
from pipelines.drafting.notation import halves_of
from pipelines.drafting.options import DraftOptions, Several, answers_by_column, column_names
from pipelines.drafting.outcome import draft_outcome
from pipelines.drafting.profile import Profile
from pipelines.drafting.verdict import Verdict
from pipelines.drafting.visits import on_blank_keys, on_split_rows
from pipelines.tables.cells import Cells, Distinct, Table
from pipelines.tables.dates import read_dates
from pipelines.tables.groups import number_patients, read_keys
from pipelines.tables.header import HeaderIndex
from pipelines.tables.mapping import MappedColumn, map_column, require_standard
from pipelines.tables.numbers import AmbiguousNumberError
from pipelines.tables.phrases import quoted
from pipelines.tables.source import TableSource
from pipelines.tables.values import ValueReader
from pipelines.tables.visits import join_visits
from schemas.arrays import Floats, Mask
from schemas.definition import SUBJECT, OutcomeDefinition
from schemas.errors import QuestionsError, UserError
from schemas.standard import standard_fields
from schemas.usage import option

# A table with more follow-up times has one for each of several events, and none is asked about.
MAX_ASKED_TIMES = 3


@dataclass(frozen=True)
class Judgement:
    """What was made of a table. `group`, `site` and `date` are names of its columns."""

    outcome: OutcomeDefinition
    group: str | None
    site: str | None
    date: str | None
    # Every column but the outcome's, in order.
    verdicts: list[Verdict]
    suggested_map: dict[str, str]


def judge_table(
    table: Table, cells: Cells, source: TableSource, options: DraftOptions
) -> Judgement:
    """Judges every column, or raises `QuestionsError` with all that the user has to say first."""
    return _Judge(table, cells, source, options).judgement()


class _Judge:
    def __init__(
        self, table: Table, cells: Cells, source: TableSource, options: DraftOptions
    ) -> None:
        self.table, self.cells, self.options = table, cells, options
        self.index, self.reader = HeaderIndex(table.header, cells), ValueReader(table, cells)
        self.target = self.index.require([options.outcome.target])
        self.answers = answers_by_column(options.read_as, self.index)
        self.kept = set(self._places(options.keep))
        self.mapped: defaultdict[int, dict[str, MappedColumn]] = defaultdict(dict)
        for standard, text in source.mapping.items():
            require_standard(standard)
            column = map_column(standard, standard_fields()[standard], text, self.index)
            self.mapped[column.place][standard] = column
        self.settled = self._settled()
        self.questions: list[str] = []

    def judgement(self) -> Judgement:
        options = self.options
        self._require_answers_to_fit()
        whole = Profile(self.table, self.target, self.cells, self.reader, self.answers[self.target])
        outcome, self.questions = draft_outcome(whole, options.outcome, self.index)
        status = np.array([outcome.positions.get(t, np.nan) for t in whole.tokens])[
            whole.distinct.of_row
        ]
        # A row of totals or units has no outcome, and must not decide what a column is.
        rows = ~np.isnan(status)
        profiles = self._profiles(rows)
        key, is_clear = self._key(profiles)
        patients = np.arange(rows.sum())
        if key is not None:
            keys = read_keys(self.cells.columns[key], fill_down=options.blank_group == "above")
            if options.blank_group is None and (
                asked := on_blank_keys(profiles[key].name, keys[rows])
            ):
                self.questions, is_clear = self.questions + asked, False
            first = self._first_rows(number_patients(keys), status, profiles[key].name)
            if first is not None:
                rows, profiles, is_clear = first, self._profiles(first), False
            patients = number_patients(keys[rows])
            self.settled.setdefault(key, "It is an identifier.")
        elif options.join_rows or options.blank_group:
            raise UserError(f"Name the column that identifies a patient with {option('group')}.")
        for profile in profiles.values():
            profile.patients = patients

        judged = [
            (p, v) for place, p in profiles.items() if place != self.target for v in self._judge(p)
        ]
        self._ask([verdict for _, verdict in judged], outcome)
        inputs = [(profile, verdict) for profile, verdict in judged if not verdict.left_out]
        if is_clear and options.group is None and options.blank_group is None:
            compared = list(dict.fromkeys(profile for profile, _ in inputs))
            self.questions += on_shared_patients(compared, profiles[self.target], patients)
        if self.questions:
            raise QuestionsError(list(dict.fromkeys(self.questions)))
        site, date = (
            profiles[self.index.require([c])].name if c else None
            for c in (options.site, options.date)
        )
        taken = [standard for columns in self.mapped.values() for standard in columns]
        group = None if key is None else profiles[key].name
        return Judgement(
            outcome, group, site, date, [v for _, v in judged], standards.suggestions(inputs, taken)
        )

    def _require_answers_to_fit(self) -> None:
        unused = {token for answers in self.answers.values() for token in answers}
        for place, answers in self.answers.items():
            if unused & answers.keys():
                unused -= answers.keys() & set(Distinct.of(self.cells.columns[place]).tokens())
        if unused:
            raise UserError(f"No cell holds {quoted(sorted(unused))}: correct {option('read_as')}.")

    def _places(self, given: Several) -> list[int]:
        """A name that several columns have stands for them all."""
        names = column_names(given, self.index)
        return [
            p for name in names for p in self.index.find_all([name]) or [self.index.require([name])]
        ]

    def _settled(self) -> dict[int, str]:
        """Why each column that the user gave another part is no input."""
        options = self.options
        parts = (
            (options.exclude, "You excluded it."),
            ([options.group] if options.group else None, "It identifies the patient."),
            (options.outcome.time, "It gives the follow-up time."),
            ([options.site] if options.site else None, "It names the site."),
            ([options.date] if options.date else None, "It gives the date of entry."),
        )
        settled = {place: why for given, why in parts for place in self._places(given)}
        inputs = self.kept | self.mapped.keys()
        if self.target in settled.keys() | inputs:
            raise UserError("The target can have no other part: leave it off the other options.")
        if both := sorted(inputs & settled.keys()):
            names = quoted(self.table.header[place] for place in both)
            raise UserError(
                f"{names} cannot be an input and have another part: give it one option."
            )
        return settled

    def _profiles(self, rows: Mask) -> dict[int, Profile]:
        cells = self.cells.only(rows)
        return {
            place: Profile(
                self.table, place, cells, self.reader, self.answers[place], place in self.kept
            )
            for place in range(len(self.table.header))
        }

    def _key(self, profiles: dict[int, Profile]) -> tuple[int | None, bool]:
        """The place of the patient's key, and whether it raised no question."""
        if self.options.group is not None:
            return self.index.require([self.options.group]) if self.options.group else None, True
        taken = {self.target, *self.kept, *self.mapped}
        taken |= {
            *self._places(self.options.outcome.time),
            *self._places(self.options.site),
            *self._places(self.options.date),
        }
        identifiers, others = [], []
        # Excluding an identifier must not scatter a patient's rows over the folds.
        for place, profile in profiles.items():
            try:
                if (
                    place not in taken
                    and self.index.find_all([profile.name]) == [place]
                    and profile.name
                ):
                    if is_identifier(profile) and not (holds_dates(profile) or halves_of(profile)):
                        identifiers.append(profile)
                    elif not holds_dates(profile):
                        others.append(profile)
            except AmbiguousNumberError:
                if place not in self.settled:
                    raise
        key, questions = choose_key(identifiers, others, profiles[self.target])
        self.questions += questions
        return key.place if key else None, not questions

    def _first_rows(self, patients: np.ndarray, status: Floats, key: str) -> Mask | None:
        """The rows that hold the inputs, where those are not the rows that hold the outcome."""
        if self.options.join_rows is None:
            asked = on_split_rows(self.table.header, self.cells, patients, status, key)
            self.questions += asked
        if not (self.options.join_rows or (self.options.join_rows is None and asked)):
            return None
        _, joined, is_first = join_visits(self.cells, patients, status, ())
        if not (rows := is_first & ~np.isnan(joined)).any():
            raise UserError(
                f"No patient has a row without the outcome, so leave out {option('join_rows')}."
            )
        return rows

    def _judge(self, profile: Profile) -> list[Verdict]:
        place, name = profile.place, profile.name
        if not name:
            is_blank = profile.distinct.texts.to_pylist() == [""]
            return [] if is_blank else [Verdict(f"column {place + 1}", left_out="It has no name.")]
        alike = self.index.find_all([name])
        if place not in alike:  # It repeats another column, name and cells.
            return []
        if place in self.settled:
            return [Verdict(name, left_out=self.settled[place])]
        if len(alike) > 1:
            why = "Another column has this name, in some letter case: rename one to use them."
            return [Verdict(name, left_out=why)]
        verdicts = [standards.mapped(profile, *item) for item in self.mapped.get(place, {}).items()]
        if not verdicts or halves_of(profile):
            others = [
                v for v in rules.judge(profile) if v.name not in {each.name for each in verdicts}
            ]
            verdicts += others
        if len({verdict.name for verdict in verdicts}) < len(verdicts):
            raise UserError(f"{name!r} can be only one standard field: correct {option('map')}.")
        # Requests reserve one name, but a table's names match in any letter case.
        return [replace(v, name=SUBJECT.title()) if v.name == SUBJECT else v for v in verdicts]

    def _ask(self, verdicts: list[Verdict], outcome: OutcomeDefinition) -> None:
        """Gathers the columns' questions, and those that dates raise."""
        times = [verdict for verdict in verdicts if verdict.rule == rules.follow_up.__name__]
        if outcome.time or len(times) > MAX_ASKED_TIMES:
            verdicts = [verdict for verdict in verdicts if verdict not in times]
        self.questions += [question for verdict in verdicts for question in verdict.questions]
        dated = [outcome.time_columns] if len(outcome.time_columns) == 2 else []
        for columns in (*dated, *([(self.options.date,)] if self.options.date else [])):
            try:
                texts = [self.cells.columns[self.index.require([name])] for name in columns]
                read_dates(texts, columns[0], self.options.date_order)
            except QuestionsError as error:
                self.questions += error.questions

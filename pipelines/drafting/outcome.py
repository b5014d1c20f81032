"""Works out which of the target's values mean the outcome, and how follow-up is recorded."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from pydantic import ValidationError

from pipelines.drafting import names
from pipelines.drafting.choices import FLAG_LABELS, denied_by_the_other
from pipelines.drafting.options import MISSING, OutcomeOptions, Several, column_names, split_lists
from pipelines.drafting.profile import FEWEST_OWNERS, FEWEST_OWNERS_OF_A_NOTE, Profile
from pipelines.drafting.verdict import as_code
from pipelines.tables.header import HeaderIndex
from pipelines.tables.phrases import quoted
from pipelines.tables.source import TableSource
from pipelines.tables.values import ValueReader
from schemas.base import first_fault
from schemas.definition import OutcomeDefinition
from schemas.errors import QuestionsError, UserError
from schemas.fields import Code, normalise
from schemas.usage import option

MAX_VALUES = 20
# How an option names the empty cell.
BLANK = "blank"
CENSORED = re.compile(r"(.*\W)?(censored|censor|cens|ltfu|lost to f.*)(\W.*)?")
_LEFT = re.compile(
    rf"{CENSORED.pattern}|lost.*|withdr[ae]w.*|dropped out|drop-?out|emigrated|moved.*"
)
_WITHOUT_EVENT = re.compile(
    r"0|no|n|false|alive.*|living|none|no event|event[ -]free|well|end of study"
)
_UNSETTLED = re.compile(
    r"-1|-?9+|pending|awaited|tbd|inconclusive|indeterminate|undetermined|equivocal|uncertain"
    r"|unsure|unclear|not yet .*|not applicable|n/?d"
)


def describe_outcome(source: TableSource, options: OutcomeOptions) -> OutcomeDefinition:
    """How the table in `source` records the outcome. Raises `QuestionsError` if unclear."""
    with source.open([options.target]) as table:
        cells = table.whole()
    index = HeaderIndex(table.header, cells)
    target = Profile(table, index.require([options.target]), cells, ValueReader(table, cells))
    outcome, questions = draft_outcome(target, options, index)
    if questions:
        raise QuestionsError(questions)
    return outcome


def draft_outcome(
    target: Profile, options: OutcomeOptions, index: HeaderIndex
) -> tuple[OutcomeDefinition, list[str]]:
    """The outcome, and the questions that it raises. While there are any, it is only a stand-in."""
    follow_up, questions = _follow_up(options, index)
    values = _Values(target, options, has_time=bool(follow_up.get("time")))
    events = values.positive or values.evident()
    others = [x for x in values.open if x not in events]
    if not events:
        questions.append(values.which_is_the_outcome())
        events, others = values.open[:1], values.open[1:]
    else:
        questions += values.on_the_others(others)
    negative = [*values.negative, *others]
    if not events or not (negative or values.competing):
        raise UserError(
            f"{option('positive')} takes some, but not all, of {quoted(values.labels)}: "
            "choose among them."
        )
    within = f" within {options.horizon:g} years" if options.horizon else ""
    try:
        outcome = OutcomeDefinition(
            label=f"{target.name} is {' or '.join(events)}{within}",
            columns=(target.name,),
            positive=values.codes(events),
            negative=values.codes(negative),
            competing=values.codes(values.competing),
            unknown=values.codes(values.unknown),
            **follow_up,
        )
    except ValidationError as error:
        raise UserError(
            f"The outcome's options do not fit together: {first_fault(error)}."
        ) from None
    return outcome, questions


def follow_up_options(column: str) -> str:
    """The options that describe follow-up, as a question offers them."""
    unit = names.unit_of_time(column) or "days|months|years"
    return f"{option('time', column)}, {option('time_unit', unit)} and {option('horizon', 'YEARS')}"


def _follow_up(options: OutcomeOptions, index: HeaderIndex) -> tuple[dict[str, Any], list[str]]:
    columns = [
        index.header[index.require([name])].strip() for name in column_names(options.time, index)
    ]
    if not columns:
        if options.time_unit or split_lists(options.competing):
            raise UserError(f"Follow-up needs its time: give {follow_up_options('COLUMN')}.")
        return {"horizon_years": options.horizon}, []
    if len(columns) > 2:
        raise UserError(f"{option('time')} takes one column, or the first and the last date.")
    questions = []
    keys: dict[str, Any] = {"time": tuple(columns), "horizon_years": options.horizon or 1}
    if len(columns) == 1:
        unit = options.time_unit or names.unit_of_time(columns[0])
        keys |= {"time": columns[0], "time_unit": unit or "days"}
        if not unit:
            questions.append(
                f"Is {columns[0]!r} in days, months or years? "
                f"Say so, as in {option('time_unit', 'days')}."
            )
    if options.horizon is None:
        questions.append(
            f"Within how many years is the event to be predicted? "
            f"Say so, as in {option('horizon', 10)}."
        )
    return keys, questions


class _Values:
    """The target's values, sorted by what the user said of them. `open` are those that remain."""

    def __init__(self, target: Profile, options: OutcomeOptions, *, has_time: bool) -> None:
        if target.variety > MAX_VALUES:
            raise UserError(
                f"Column {target.name!r} has {target.variety:,} different values: choose a target "
                "that says whether each patient had the outcome."
            )
        self._target, self._has_time, self._counts = target, has_time, target.labels()
        if target.unmeasured["-"] and any("+" in word for word in target.words):
            self._counts["-"] = target.unmeasured["-"]
        if BLANK in split_lists(options.negative):
            self._counts[BLANK] = target.unmeasured[""]
        elif target.variety == 1 and target.unmeasured[""]:
            answer = option("negative", BLANK)
            question = f"Does a blank in {target.name!r} mean no outcome? If so, say {answer}."
            raise QuestionsError([f"{question} If not, add the patients without the outcome."])
        self.labels = list(self._counts)
        told = [
            self._named(given) for given in (options.positive, options.competing, options.negative)
        ]
        self.positive, self.competing, self.negative = told
        rest = [
            x for x in self.labels if self._is_common(x) and not any(x in each for each in told)
        ]
        self.unknown = [x for x in rest if normalise(x) in target.markers]
        unsettled = [x for x in rest if x not in self.unknown and self._is_unsettled(x)]
        # In a column of -1 and 1, neither is unknown.
        if len(rest) + sum(map(len, told)) - len(self.unknown) - len(unsettled) >= 2:
            self.unknown += unsettled
        self.open = [x for x in rest if x not in self.unknown]
        self.labels = [x for x in self.labels if x in self.open or any(x in each for each in told)]
        self.unknown += [
            marker for marker in target.markers if marker not in map(normalise, self.unknown)
        ]
        if len(set(map(self._meaning, self.labels))) < 2:
            raise UserError(
                f"Too few events to train on: column {target.name!r} does not hold both outcomes, "
                f"so check {option('target')} or collect more patients."
            )

    def evident(self) -> list[str]:
        """The labels that plainly mean the outcome, if any do."""
        if names.suggests_censoring(self._target.name):
            return []
        stayed = [x for x in self.open if not _LEFT.fullmatch(normalise(x))]
        meanings = {self._meaning(x) for x in (*stayed, *self.negative)}
        codes = {self._target.file_codes.get(meaning, ""): meaning for meaning in meanings}
        found = denied_by_the_other(meanings) or (
            codes["1"] if codes.keys() == {"0", "1"} else None
        )
        if not found and (self._has_time or self.negative or len(stayed) < len(self.open)):
            events = {self._meaning(x) for x in stayed if not self._is_no_event(x)}
            found = events.pop() if len(events) == 1 else None
        return [x for x in stayed if self._meaning(x) == found]

    def which_is_the_outcome(self) -> str:
        """The question for a target whose outcome is not evident."""
        competing = f", and any event that rules it out with {option('competing')}"
        left = [x for x in self.open if _LEFT.fullmatch(normalise(x)) and not self._has_time]
        return (
            f"Which value of {self._target.name!r} is the outcome? Name one or more of "
            f"{quoted(self.open)} with {option('positive')}{competing if self._has_time else ''}."
            f"{f' {self._on_leaving(left)}' if left else ''}"
        )

    def on_the_others(self, others: Sequence[str]) -> list[str]:
        """The questions about values that may not simply mean "no outcome"."""
        if not self._has_time:
            left = [x for x in others if _LEFT.fullmatch(normalise(x))]
            return [self._on_leaving(left)] if left else []
        unclear = [x for x in others if not self._is_no_event(x)]
        if not unclear or len(others) + len(self.negative) == 1:
            return []
        return [
            f"What does {quoted(unclear)} mean in {self._target.name!r}? For an event that rules "
            f"the outcome out, such as another cause of death, say {option('competing', unclear)}. "
            f"If the patient was last seen without an event, say {option('negative', unclear)}."
        ]

    def codes(self, labels: Collection[str]) -> tuple[Code, ...]:
        """The labels, and the codes that they have in the file."""
        coded = filter(None, (self._target.file_codes.get(normalise(label)) for label in labels))
        return tuple("" if label == BLANK else as_code(label) for label in (*labels, *coded))

    def _on_leaving(self, left: Sequence[str]) -> str:
        name = self._target.name
        return (
            f"Were the patients whose {name!r} is {quoted(left)} followed for less time than the "
            f"others? Then give {follow_up_options('COLUMN')}. To count them as without the "
            f"outcome, say {option('negative', left)}, or leave them out with "
            f"{option('read_as', {f'{name}:{label}': MISSING for label in left})}."
        )

    def _named(self, given: Several) -> list[str]:
        tokens = set(map(normalise, self.labels))
        found = []
        for token in map(normalise, split_lists(given, tokens)):
            by_code = {label for label, code in self._target.file_codes.items() if code == token}
            meanings = {
                self._meaning(x) for x in (by_code if by_code and token not in tokens else [token])
            }
            named = [x for x in self.labels if self._meaning(x) in meanings]
            # A grade that no one in this table has may still come in another.
            if not named and token.isdecimal() and self._target.is_numeric:
                named = [token]
            if not named:
                shown = quoted(filter(self._is_common, self.labels))
                raise UserError(
                    f"{self._target.name!r} has no value {token!r}: choose from {shown}."
                )
            found += named
        return list(dict.fromkeys(found))

    def _meaning(self, label: str) -> str:
        """1, "Y" and "yes" are one value. T and F may be more, beside other letters."""
        token = normalise(label)
        has_other_letters = any(
            len(x) == 1 and x.isalpha() and normalise(x) not in FLAG_LABELS for x in self.labels
        )
        return token if has_other_letters else FLAG_LABELS.get(token, token)

    def _is_common(self, label: str) -> bool:
        """A rare value is a slip or a footnote, and rare words may be one patient's own."""
        token = normalise(label)
        fewest = FEWEST_OWNERS_OF_A_NOTE if label in self._target.words else FEWEST_OWNERS
        return (
            self._counts[label] >= fewest
            or token in FLAG_LABELS
            or token in self._target.file_codes
        )

    def _is_unsettled(self, label: str) -> bool:
        # Beside an 8, a 9 is the next grade.
        return bool(_UNSETTLED.fullmatch(normalise(label))) and not (
            label == "9" and "8" in self._counts
        )

    def _is_no_event(self, label: str) -> bool:
        token = normalise(label)
        return bool(_WITHOUT_EVENT.fullmatch(token) or _LEFT.fullmatch(token))

"""Messages that hold the options and commands they name, so that each interface can word them."""

import shlex
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple, Self, TypeAlias

_FUNCTIONS = (
    "describe",
    "export",
    "extract",
    "init",
    "models",
    "promote",
    "register",
    "rollback",
    "train",
    "validate",
    "withdraw",
)

QuestionKind: TypeAlias = Literal[
    "sheet",  # which sheet of a workbook is meant
    "encoding",  # which encoding a file's text is in
    "outcome",  # which of the target's values is the outcome
    "blank_outcome",  # whether a blank in the target means no outcome
    "left_early",  # whether patients with a status such as "lost" were followed for less time
    "competing",  # whether a third status is a competing event
    "follow_up",  # whether columns describe follow-up
    "time_unit",
    "horizon",
    "date_order",
    "site",  # whether a column names the hospital
    "key",  # which of several columns identifies a patient
    "repeated_patients",  # whether rows without a key share patients
    "blank_key",  # whose the rows with a blank key are
    "join_rows",  # whether a patient's inputs and outcome are on different rows
    "rows",  # what a patient's several rows are
    "event_date",  # whether a date that only patients with the event have is the event's
    "at_entry",  # whether events at time 0 were there at entry
    "eligibility",  # whether columns that nothing reads record a model's exclusions
    "own_keys",  # whether keys that were seen in training are the same patients'
    "same_outcome",  # whether a table's outcome is the one that a model predicts
    "word",  # what a word among numbers means
    "unread_numbers",  # how ranges or a second unit are to be read
    "standard_field",  # whether a mapped column really is that field
    "codes",  # what the codes of a mapped column mean
    "incomplete",  # whether to go on with a source that lacks something
    "follow_until",  # until when a source would have recorded every event
]


class Option(NamedTuple):
    """`name` is the Python keyword, and `value` an example of what to give it."""

    name: str
    value: object = None

    def for_python(self) -> str:
        return f"`{self.name}=`" if self.value is None else f"`{self.name}={self.value!r}`"

    def for_shell(self) -> str:
        # `as` is a word of Python's own, so its keyword is `as_`.
        flag, value = "--" + self.name.rstrip("_").replace("_", "-"), self.value
        if value is False:
            return f"`--no-{flag[2:]}`"
        if value is None or value is True:
            return f"`{flag}`"
        if isinstance(value, dict):
            texts = [f"{key}={each}" for key, each in value.items()]
        else:
            texts = list(map(str, value if isinstance(value, list | tuple) else [value]))
            if not any("," in text for text in texts):  # or each needs an option of its own
                texts = [",".join(texts)]
        return f"`{' '.join(f'{flag} {shlex.quote(text)}' for text in texts)}`"


class Command:
    """A command with its arguments. One that Python does not offer is always shown for a shell."""

    def __init__(self, name: str, *arguments: object) -> None:
        self.name, self.arguments = name, arguments

    def for_python(self) -> str:
        call = f"`corisk.{self.name}({', '.join(map(repr, self.arguments))})`"
        return call if self.name in _FUNCTIONS else self.for_shell()

    def for_shell(self) -> str:
        return f"`{shlex.join(['corisk', *self.name.split(), *map(str, self.arguments)])}`"


class Message(str):
    """Text, options and commands in a row. As a string, it is worded for Python.

    A part may be another message, or an error that holds one. Join messages in this way, since an
    f-string keeps only Python's wording.

    >>> advice = Message("Use ", Command("promote", "clinic", 2), " with ", Option("force", True))
    >>> print(advice)
    Use `corisk.promote('clinic', 2)` with `force=True`
    >>> print(for_shell(advice))
    Use `corisk promote clinic 2` with `--force`
    """

    parts: tuple[str | Option | Command, ...]

    def __new__(cls, *parts: object) -> Self:
        flat = tuple(_flattened(parts))
        text = "".join(p if isinstance(p, str) else p.for_python() for p in flat)
        self = super().__new__(cls, text)
        self.parts = flat
        return self

    @property
    def options(self) -> list[Option]:
        return [part for part in self.parts if isinstance(part, Option)]


class Question(Message):
    """What only a table's owner can say about `columns`. Its `options` answer it."""

    kind: QuestionKind
    columns: tuple[str, ...]

    def __new__(cls, kind: QuestionKind, columns: Iterable[str], *parts: object) -> Self:
        self = super().__new__(cls, *parts)
        self.kind, self.columns = kind, tuple(columns)
        return self

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.kind, self.columns, *self.parts)


def say(case: str, name: str, value: object = None) -> Message:
    """One answer to a question, as a further sentence.

    >>> for_shell(Message("Whose are they?", say("If each is another's", "group", False)))
    "Whose are they? If each is another's, say `--no-group`."
    """
    return Message(f" {case}, say ", Option(name, value), ".")


def joined(separator: str, messages: Iterable[object]) -> Message:
    """As `str.join`, but the options and commands stay data."""
    return Message(*[part for message in messages for part in (separator, message)][1:])


def for_shell(message: object) -> str:
    """A message, an error or plain text, worded for the shell, the service and stored reports."""
    return "".join(p if isinstance(p, str) else p.for_shell() for p in _flattened([message]))


def _flattened(parts: Iterable[object]) -> Iterator[str | Option | Command]:
    for part in parts:
        match part:
            case Message(parts=inner) | Exception(args=[Message(parts=inner)]):
                yield from inner
            case Option() | Command():
                yield part
            case _:
                yield str(part)

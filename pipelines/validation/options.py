"""What the user says about a table that a version is validated on."""

import re
import shlex
from collections.abc import Iterator, Set
from dataclasses import dataclass

from pipelines.drafting.options import split_lists
from pipelines.evidence.verdict import Rerun
from pipelines.tables import TableSource
from schemas.card import Card, Threshold
from schemas.catalogue import built_in_names
from schemas.definition import NAME_PATTERN, Definition, OutcomeDefinition, ScoreColumn
from schemas.errors import QuestionsError, UserError
from schemas.options import Validating, values_of
from schemas.text.messages import Message, Option, Question
from schemas.text.phrases import in_years


@dataclass(frozen=True)
class ValidationOptions(Validating):
    @property
    def comparators(self) -> list[str]:
        """The equations and registered versions among `scores`."""
        return [score for score in self.named_scores() if isinstance(score, str)]

    def changes_horizon(self, own: OutcomeDefinition) -> bool:
        """Whether the model's risks are for another time than the table's outcomes."""
        return bool(own.horizon_years) and self.horizon not in (None, own.horizon_years)

    def label_for(self, own: OutcomeDefinition) -> str | None:
        """What the table's outcome is, if the options say."""
        if self.outcome_label is not None:
            return self.outcome_label.strip() or None
        if not self.same_outcome and (self.target or split_lists(self.positive) or self.event_date):
            return None
        if not self.changes_horizon(own):
            return own.label
        return self._at_this_horizon(own)

    def _at_this_horizon(self, own: OutcomeDefinition) -> str | None:
        """The label with this horizon in place of its own, or None if it does not name its own."""
        assert self.horizon is not None
        within = re.escape(f"within {own.horizon_years:g} year") + "s?"
        label, found = re.subn(within, f"within {in_years(self.horizon)}", own.label)
        return label if found else None

    def changes_outcome(self, own: OutcomeDefinition) -> bool:
        """Whether a recalibration would predict something else than the model does."""
        return self.label_for(own) != own.label or self.horizon not in (None, own.horizon_years)

    def check(self, card: Card) -> None:
        """Refuses options that do not fit each other or the version, before the table is read."""
        name, own = card.definition.name, card.definition.outcome
        years = own.horizon_years
        another = Option("as_", f"{name}-local")
        if self.threshold is not None and not 0 < self.threshold < 1:
            raise UserError(Option("threshold"), " is a probability above 0 and below 1.")
        if self.as_ is not None:
            self._check_name(self.as_, name)
        is_renamed = self.as_ not in (None, name)
        needs_name = Message(" a name of its own: add ", another, ".")
        if self.recalibrate and card.provenance == "published" and not is_renamed:
            fault = f"{name} always gives the published result, so its recalibration needs"
            raise UserError(fault, needs_name)
        if years and self.changes_horizon(own) and not is_renamed:
            raise UserError(
                f"{name} predicts the risk within {in_years(years)}, so its probabilities cannot "
                f"be judged at {self.horizon:g}: leave out ",
                Option("horizon"),
                ", or make a model for that horizon with ",
                Option("recalibrate", True),
                " and ",
                another,
                ".",
            )
        if self.same_outcome and self.outcome_label is not None:
            raise UserError(
                "Give ",
                Option("same_outcome", True),
                " or ",
                Option("outcome_label"),
                ", not both.",
            )
        if self.recalibrate and self.label_for(own) is None:
            raise QuestionsError([self._on_the_outcome(card.definition)])
        if self.recalibrate and self.changes_outcome(own) and not is_renamed:
            fault = f"The copy would predict another outcome than {name} does, so it needs"
            raise UserError(fault, needs_name)

    def threshold_of(self, card: Card) -> Threshold:
        """The threshold that was given, or else the version's own."""
        if self.threshold is None:
            return card.threshold
        note = "The threshold was chosen at validation."
        return Threshold(value=self.threshold, origin="option", note=note)

    def rerun(self, card: Card, version: int | None, source: TableSource, table: str) -> Rerun:
        """This validation for a shell, on the file `table`, ready to recalibrate."""
        given = values_of(self, Validating) | {"recalibrate": None, "as_": None, "version": version}
        given |= {"map": dict(source.mapping), "set": dict(source.constants), "sheet": source.sheet}
        given["all_eligible"] = source.all_eligible
        given["encoding"] = None if source.encoding == "utf-8" else source.encoding
        options = [
            Option(key, list(value) if isinstance(value, Set) else value).for_shell()[1:-1]
            for key, value in given.items()
            if value not in (None, {}, [], ()) and (value is not False or key == "group")
        ]
        own = card.definition
        command = " ".join([shlex.join(["corisk", "validate", own.name, table]), *options])
        copy = (self.as_ or own.name) if self.recalibrate else None
        return Rerun(command, self.site or own.site, self.label_for(own.outcome) is None, copy)

    def _on_the_outcome(self, definition: Definition) -> Question:
        own, label = definition.outcome, Option("outcome_label", "TEXT")
        answers = Message(
            "Is this table's outcome the same? If so, add ",
            Option("same_outcome", True),
            ". If it is narrower, wider or another, say what it is with ",
            label,
        )
        if self.horizon and self.changes_horizon(own) and not self._at_this_horizon(own):
            answers = Message(f"What is it at {in_years(self.horizon)}? Say so with ", label)
        columns = [self.target] if self.target else own.columns
        predicts = f"{definition.name} predicts: {own.label}. "
        return Question("same_outcome", columns, predicts, answers, ".")

    def _check_name(self, new: str, old: str) -> None:
        if not self.recalibrate:
            raise UserError(
                Option("as_"), " names a recalibration: add ", Option("recalibrate", True), "."
            )
        if not re.fullmatch(NAME_PATTERN, new):
            raise UserError(
                Option("as_"), " takes a name of at most 64 lower-case letters, digits, - and _."
            )
        if new != old and new in built_in_names():
            raise UserError(f"{new!r} names a built-in dataset: choose another name.")

    def named_scores(self) -> Iterator[str | ScoreColumn]:
        for text in split_lists(self.scores):
            column, _, scale = text.rpartition(":")
            if column and scale in ("probability", "percent", "points"):
                yield ScoreColumn.model_validate({"column": column, "scale": scale})
            else:
                yield text

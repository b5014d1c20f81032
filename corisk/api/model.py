"""`corisk.load`, and the model or pathway that it returns."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from corisk.api.arguments import checked, method_of
from corisk.database import record_event
from corisk.output import require_another_file, require_csv, whole_output
from pipelines.tables import TableSource
from pipelines.tables.batch_scoring.advice import pathway_answerer
from pipelines.tables.batch_scoring.answers import explainer, model_answerer
from pipelines.tables.batch_scoring.columns import Answerer
from pipelines.tables.batch_scoring.files import Scored, score_to_csv
from pipelines.tables.batch_scoring.frames import score_to_frame
from schemas.fields import Value
from schemas.options import Predict, Score
from scoring.inference.scorer import Scorer
from scoring.pathways.assessor import Assessor
from scoring.storage.files import StoredModel
from scoring.storage.registry import Registry
from scoring.storage.settings import Settings


@checked
def load(name: str, version: int | None = None) -> "Model | Pathway":
    """A registered model or pathway: the version in service, unless `version` names another.

    Raises `NotFoundError` if there is none, and `DamagedModelError` if it cannot be trusted.
    """
    settings = Settings()
    registry = Registry(settings)
    if version is None:
        version = registry.in_service(name)
    else:
        registry.require_not_withdrawn(name)
    stored = registry.fetch(name, version)
    return (Pathway if stored.card.pathway else Model)(stored, version, settings)


class _Version(ABC):
    """What a model and a pathway both do with a table."""

    def __init__(self, stored: StoredModel, version: int, settings: Settings) -> None:
        self.name, self.version, self.card = stored.card.definition.name, version, stored.card
        self.features, self._settings = stored.card.features, settings

    @method_of(Score)
    def score(self, options: Score) -> Scored:
        """Write every row with its answer as CSV, in little memory however long the table is.

        The file appears whole or not at all, and only its owner can read it. With no `output`, it
        goes to standard output. Returns the counts of rows, of refused rows and of each advice.
        """
        source = TableSource.of(options.data, options)
        path = None if options.output is None else Path(options.output)
        if source.path:
            require_another_file(path, source.path)
        require_csv(path)
        with whole_output(path, private=True) as file:
            scored = score_to_csv(self._answerer(explain=options.explain), source, file)
            self._record(scored.rows)
        return scored

    @abstractmethod
    def _answerer(self, *, explain: bool) -> Answerer: ...

    def _frame(self, answerer: Answerer, options: Predict) -> pd.DataFrame:
        source = TableSource.of(options.data, options)
        answers, notes = score_to_frame(answerer, source)
        for note in notes:
            warnings.warn(note, stacklevel=4)
        if source.path:
            self._record(len(answers))
        return answers

    def _record(self, rows: int) -> None:
        record_event(
            self._settings, "file.scored", self.name, f"version {self.version}", count=rows
        )


class Model(_Version):
    """One version, which gives a table the answers that the service would.

    `features` are its inputs, and `card` holds its definition and evidence. `baseline` is the
    probability from which contributions are counted.

    Each method takes a DataFrame or a file's path. `map` names the column that holds a field, as
    in `{"total_cholesterol": "Chol:mmol/L"}`, and `set` gives every row a value, as in
    `{"region": "moderate"}`. A bad row spoils no other, but a column that is missing, or in another
    unit or coding, raises `UserError`. A yes/no column that nothing reads may record an exclusion
    of the model: it raises `QuestionsError` until it is mapped, or `all_eligible` is true.
    """

    def __init__(self, stored: StoredModel, version: int, settings: Settings) -> None:
        super().__init__(stored, version, settings)
        self._scorer = Scorer(stored, settings.site_values)
        self.baseline = self._scorer.baseline

    @method_of(Predict)
    def predict(self, options: Predict) -> pd.DataFrame:
        """A frame on the same index, with `probability`, `prediction` and the rest of a reply.

        A refused row has only its `error`, which is missing for the others.
        """
        answers = self._frame(self._answerer(explain=False), options)
        return answers[[*answers.columns.drop(["reasons", "error"]), "error"]]

    @method_of(Predict)
    def explain(self, options: Predict) -> pd.DataFrame:
        """A frame on the same index, with each input's Shapley value in log-odds.

        A row adds up to `logit(probability) - logit(baseline)`. A refused row is all NaN.
        """
        return self._frame(explainer(self._scorer), options)

    def __repr__(self) -> str:
        return f"<corisk.Model {self.name} version {self.version}: {', '.join(self.features)}>"

    def _answerer(self, *, explain: bool) -> Answerer:
        return model_answerer(self._scorer, explain=explain)


class Pathway(_Version):
    """One version of a guideline's rules, which gives the advice that the service would.

    `features` are the fields that its rules read. `equations` gives the version of each equation
    that it calls: the one in service when the pathway was loaded.

    Tables are read as a `Model` reads them, but no column is required: an absent one is missing in
    every row, and never "no".
    """

    def __init__(self, stored: StoredModel, version: int, settings: Settings) -> None:
        super().__init__(stored, version, settings)
        called = Registry(settings).equations_of(stored.card)
        self._assessor = Assessor(stored, called, settings.site_values)
        self.equations = {name: each.version for name, each in called.items()}

    @method_of(Predict)
    def assess(self, options: Predict) -> pd.DataFrame:
        """A frame on the same index, with `category`, `advice`, `needs` and the rest.

        A refused row has only its `error`, which is missing for the others.
        """
        return self._frame(self._answerer(explain=False), options)

    @checked
    def assess_one(self, record: Mapping[str, Value]) -> dict[str, Any]:
        """The service's whole reply for one record of standard fields, benefits and notes included.

        None and NaN are missing. Nothing is recorded, so the reply has no `id`. Raises
        `RefusedError` for a record that breaks a rule.
        """
        given = {name: None if pd.isna(value) else value for name, value in record.items()}
        [found] = self._assessor.answer([self._assessor.schema.check(given)], version=self.version)
        reply: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(found.reply))
        for part in filter(None, (reply, reply["risk"])):
            del part["id"]
        return reply

    def __repr__(self) -> str:
        return f"<corisk.Pathway {self.name} version {self.version}: {self.card.definition.title}>"

    def _answerer(self, *, explain: bool) -> Answerer:
        return pathway_answerer(self._assessor)

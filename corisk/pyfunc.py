"""The loader behind `mlflow.pyfunc.load_model`, which gives the service's own probabilities."""

from pathlib import Path

import numpy as np
import pandas as pd

from pipelines.tables import TableSource
from pipelines.tables.batch_scoring.answers import model_answerer
from pipelines.tables.batch_scoring.frames import score_to_frame
from schemas.arrays import Floats
from schemas.errors import QuestionsError, UserError
from scoring.inference.scorer import Scorer
from scoring.storage.files import StoredModel
from scoring.storage.settings import Settings


class RiskModel:
    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer

    def predict(self, frame: pd.DataFrame, params: object = None) -> Floats:
        """One probability for each row, from the dataset's own columns or its readable names.

        The result has no place for a reason, so one refused row raises `UserError`.
        """
        source = TableSource(pd.DataFrame(frame), all_eligible=False)
        try:
            answers, _ = score_to_frame(model_answerer(self._scorer, explain=False), source)
        except QuestionsError as error:
            if (question := error.questions[0]).kind != "eligibility":
                raise
            exclusions = self._scorer.card.definition.population.exclusions
            raise UserError(
                f"Does any of {', '.join(map(repr, question.columns))} record who is outside this "
                f"model's population? Rename each that does to one of {', '.join(exclusions)}, and "
                "drop the others."
            ) from None
        if (refused := np.flatnonzero(answers["error"].notna())).size:
            others = f", and {refused.size - 1:,} more" if refused.size > 1 else ""
            raise UserError(
                f"Row {refused[0] + 1} (counting from 1) is refused{others}. "
                f"{answers['error'].iloc[refused[0]]} To get the other rows' answers, use "
                "`corisk.load(NAME).predict(frame)`."
            )
        return np.array(answers["probability"], dtype=np.float64)


def _load_pyfunc(data_path: str) -> RiskModel:
    return RiskModel(Scorer(StoredModel.read(Path(data_path)), Settings().site_values))

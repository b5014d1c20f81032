"""The loader behind `mlflow.pyfunc.load_model`, which gives the service's own probabilities."""

from pathlib import Path

import pandas as pd

from pipelines.batch_scoring.tables import score_frame
from schemas.arrays import Floats
from scoring.inference.scorer import Scorer
from scoring.storage.stored import StoredModel


class RiskModel:
    def __init__(self, scorer: Scorer) -> None:
        self._scorer = scorer

    def predict(self, frame: pd.DataFrame, params: object = None) -> Floats:
        """One probability for each row, from the dataset's own columns or its readable names."""
        return score_frame(self._scorer, pd.DataFrame(frame))


def _load_pyfunc(data_path: str) -> RiskModel:
    return RiskModel(Scorer(StoredModel.read(Path(data_path))))

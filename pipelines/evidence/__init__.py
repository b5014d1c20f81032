"""From predictions and outcomes to the evidence that a card carries."""

from pipelines.evidence.approaches import compare_approaches
from pipelines.evidence.gather import gather_evidence, measure_latest

__all__ = ["compare_approaches", "gather_evidence", "measure_latest"]

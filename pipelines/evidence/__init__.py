"""From predictions and outcomes to the evidence that a card carries."""

from pipelines.evidence.gather import gather_evidence

__all__ = ["gather_evidence"]

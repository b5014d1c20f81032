"""Drafts a dataset's definition from its table, wary of all that flatters a model."""

from pipelines.drafting.document import TIMING_ADVICE
from pipelines.drafting.draft import Draft, DraftOptions, draft_dataset
from pipelines.drafting.leaks import suspect_columns

__all__ = ["TIMING_ADVICE", "Draft", "DraftOptions", "draft_dataset", "suspect_columns"]

"""A version's evidence as one HTML file, which needs no script and no network."""

from pipelines.report.page import with_report

__all__ = ["with_report"]

"""A version's evidence as one HTML file, which needs no script and no network."""

from pipelines.report.page import render_report, with_report

__all__ = ["render_report", "with_report"]

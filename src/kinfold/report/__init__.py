"""Plots and HTML from results."""

from kinfold.report._page import render_report

__all__ = [
    "render_report",
]

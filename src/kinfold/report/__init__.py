"""Plots and HTML from results."""

from kinfold.report._page import render_check, render_report

__all__ = [
    "render_check",
    "render_report",
]

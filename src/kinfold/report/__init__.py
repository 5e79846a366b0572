"""Plots and HTML from results."""

"""Evaluation protocols, intervals, comparisons and warnings."""

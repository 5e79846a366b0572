"""Strategies that propose candidates, and cross-validation built on them."""

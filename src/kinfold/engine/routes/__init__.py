"""The ways to get a candidate's predictions."""

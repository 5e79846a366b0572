"""Candidates × splits to scores: the planner and its three routes."""

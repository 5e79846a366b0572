"""Files to typed columns, the default pipeline and grid, and tuning a table."""

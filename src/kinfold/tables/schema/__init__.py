"""From a table's cells to typed columns and a target, in training and for new rows."""

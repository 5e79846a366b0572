"""Points to ordered neighbour lists. Knows no labels or folds."""

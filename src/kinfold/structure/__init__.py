"""Whether a table's rows are independent, and if they are not, how to split them.

`_copies` counts the rows that were entered twice. `_candidates` picks the columns that may name a
subject or the time, and `_quick_model` measures how much shuffled folds would hide by each of
them. `_choice` settles the split.
"""

from kinfold.structure._candidates import ReadColumn, plural_of
from kinfold.structure._choice import Finding, Structure, find_structure, more_cautious

__all__ = ["Finding", "ReadColumn", "Structure", "find_structure", "more_cautious", "plural_of"]

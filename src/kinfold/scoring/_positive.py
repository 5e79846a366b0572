"""Which of two classes is the one to be found, when the user does not say."""

from collections.abc import Sequence
from typing import Any

_NO_AND_YES = [("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"), ("n", "y")]


def default_positive(classes: Sequence[Any], counts: Sequence[float]) -> int:
    """Its place in `classes`: 1, true or yes if they are such a pair, and otherwise the rarer.

    Of two that are equally common, it is the later.
    """
    words = [str(label).casefold().removesuffix(".0") for label in classes]
    for no, yes in _NO_AND_YES:
        if set(words) == {no, yes}:
            return words.index(yes)
    return int(counts[1] <= counts[0])

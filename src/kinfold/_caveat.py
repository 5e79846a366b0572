"""A reason to doubt a result."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Caveat:
    """A warning that travels with a result.

    Attributes
    ----------
    code : str
        A name that stays the same from release to release, for programs to test.
    message : str
        The reason to doubt the result, in plain words.

    Examples
    --------
    >>> from kinfold import Caveat
    >>> print(Caveat("one_sided_folds", "A fold holds one class."))
    A fold holds one class. [one_sided_folds]
    """

    code: str
    message: str

    def __str__(self) -> str:
        return f"{self.message} [{self.code}]"

"""A reason to doubt a result."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Caveat:
    """A warning that travels with a result."""

    code: str
    message: str

    def __str__(self) -> str:
        return f"{self.message} [{self.code}]"

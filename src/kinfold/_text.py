"""Users' text stays text."""

import re

# Control characters, and those that reorder or hide the text around them.
_ACTIVE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def printable(text: str) -> str:
    """With anything that a terminal would act on written out as an escape."""
    return _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], text)

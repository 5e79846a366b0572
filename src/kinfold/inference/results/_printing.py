"""Results as text, as a notebook's table and as JSON."""

import json
from html import escape
from typing import Any

import numpy as np

_NOISE = 1e-9  # of the last digit printed: anything smaller is what arithmetic left of a zero


def to_plain(value: Any) -> Any:
    """Convert to JSON's types. Anything else, such as an estimator, becomes its `repr`."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): to_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [to_plain(item) for item in value]
    if isinstance(value, float) and not np.isfinite(value):
        return None if np.isnan(value) else str(value)
    return value if isinstance(value, str | int | float | None) else repr(value)


def decimals_for(*values: float) -> int:
    """Enough for two significant digits of the values' range."""
    span = max(values) - min(values) or abs(values[0]) / 10 or 1.0
    decimals = 1 - int(np.floor(np.log10(span)))
    return max(decimals, 3) if max(map(abs, values)) <= 1 else decimals


def figures(*values: float, decimals: int | None = None) -> list[str]:
    """Numbers with equal decimals, by default those of `decimals_for`.

    One that they would leave with fewer than two significant digits gets more.
    """
    decimals = decimals_for(*values) if decimals is None else decimals
    if decimals > 8:
        return [f"{value:.3e}" for value in values]
    return [_figure(value, decimals) for value in values]


def _figure(value: float, decimals: int) -> str:
    if np.isfinite(value) and abs(value) > _NOISE * 10.0**-decimals:
        decimals = max(decimals, 1 - int(np.floor(np.log10(abs(value)))))
    if decimals > 8:
        return f"{value:.1e}"
    return f"{round(value, decimals) + 0.0:,.{max(decimals, 0)}f}"


def percent(fraction: float) -> str:
    """Whole, unless that would show some as none, or nearly all as all."""
    nearest = 100 * min(fraction, 1 - fraction)
    return f"{fraction:.{1 - int(np.floor(np.log10(nearest))) if 1e-6 < nearest < 1 else 0}%}"


def listed(items: list[str]) -> str:
    """As in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


class Printable:
    """Prints its `_lines` in a terminal and in a notebook, and converts to JSON."""

    def _lines(self) -> list[tuple[str, str]]:
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        raise NotImplementedError

    def to_json(self, indent: int | None = 2) -> str:
        return json.dumps(self.to_dict(), indent=indent, allow_nan=False)

    def __repr__(self) -> str:
        lines = self._lines()
        width = max(len(heading) for heading, _ in lines)
        return "\n".join(f"{heading:<{width}}  {text}" for heading, text in lines)

    def _repr_html_(self) -> str:
        style = 'style="text-align:left"'
        rows = "".join(
            f"<tr><th {style}>{escape(heading)}</th><td {style}>{escape(text)}</td></tr>"
            for heading, text in self._lines()
        )
        return f"<table>{rows}</table>"

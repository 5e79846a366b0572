"""Numbers with a unit, such as 1.37kg. They are held in the column's commonest unit."""

import re
from collections import Counter
from datetime import timedelta
from typing import Any, NamedTuple, Self
from unicodedata import normalize

import numpy as np

from kinfold._caveat import Caveat
from kinfold._errors import InputError
from kinfold._types import Array, Bools, Floats, Ints, Params
from kinfold.columns._kind import Learned
from kinfold.columns._number import DecimalMark, Number
from kinfold.columns._numerals import WITH_UNIT, Readings, read_numbers
from kinfold.columns._raw_column import MANY_VALUES, RawColumn, once

# Each unit's size, and then its spellings. Those such as ton, gallon and pound are left out, since
# they have several sizes or meanings.
_SIZES = {
    "mass": "1e-6 μg ug mcg; 1e-3 mg; 1 g gram; 1e3 kg kilo kilogram; 1e6 tonne; "
    "28.349523125 oz ounce; 453.59237 lb",
    "length": "1e-9 nm; 1e-6 μm um; 1e-3 mm; 1e-2 cm; 1 m metre meter; 1e3 km; "
    '0.0254 in inch inches "; 0.3048 ft foot feet; 0.9144 yd yard; 1609.344 mi mile',
    "area": "1e-4 cm2; 1 m2 sqm; 1e4 ha; 1e6 km2; 0.09290304 ft2 sqft; 4046.8564224 acre",
    "volume": "1e-3 ml cc cm3; 1e-2 cl; 0.1 dl; 1 l L litre liter; 1e3 m3",
    "time": "1e-3 ms; 1 s sec second; 60 min minute; 3600 h hr hour; 86400 d day; 604800 wk week; "
    "2629800 mo month; 31557600 y yr year",
    "data": "1 byte; 1e3 kB; 1e6 MB; 1e9 GB; 1e12 TB; 1024 KiB; 1048576 MiB; 1073741824 GiB; "
    "1099511627776 TiB",
    "frequency": "1 Hz; 1e3 kHz; 1e6 MHz; 1e9 GHz",
    "power": "1e-3 mW; 1 W watt; 1e3 kW; 1e6 MW",
    "energy": "1 J; 1e3 kJ; 4184 kcal; 3600 Wh; 3.6e6 kWh",
    "pressure": "1 Pa; 100 hPa mbar; 1e3 kPa; 1e5 bar; 133.322387415 mmHg; 6894.757293168 psi",
    "speed": "1 km/h kmh kph; 3.6 m/s; 1.609344 mph; 1.852 knot",
}


class Unit(NamedTuple):
    measures: str  # such as mass. A unit that is not known measures something of its own
    size: float = 1.0
    zero: float = 0.0  # where that of the first unit is, on this one's scale


_UNITS = {
    spelling: Unit(measures, float(size))
    for measures, listed in _SIZES.items()
    for size, *spellings in map(str.split, listed.split(";"))
    for spelling in spellings
} | {"°C": Unit("temperature"), "°F": Unit("temperature", 5 / 9, 32)}
# Letter case may differ, but not where it tells mW from MW, or 5g from 5G.
_CASES = Counter(map(str.lower, _UNITS))
_UNITS |= {name.lower(): u for name, u in _UNITS.items() if len(name) > 1 == _CASES[name.lower()]}
_KNOWN = {unit.measures for unit in _UNITS.values()}


def _unit(written: str) -> Unit:
    name = re.sub(r"[ .]", "", normalize("NFKC", written))
    if len(name) > 1 and name not in _UNITS:
        name = name.lower() if _CASES[name.lower()] < 2 else name
        name = name.removesuffix("s") if len(name) > 2 and name not in _UNITS else name
    return _UNITS.get(name, Unit(f"in {name}"))


class _Parts(NamedTuple):
    """Of each distinct cell."""

    numbers: Readings
    units: Array  # as written; empty where there is none


@once
def _parts(cells: RawColumn) -> _Parts:
    def split(cell: Any) -> tuple[Any, str]:
        match = WITH_UNIT.fullmatch(cell) if isinstance(cell, str) else None
        return (match[1], match[2]) if match else (cell, "s" if isinstance(cell, timedelta) else "")

    numbers, units = zip(*map(split, cells.contents), strict=True)
    return _Parts(read_numbers(numbers), np.array(units, object))


def _units_used(cells: RawColumn) -> list[str]:
    """The commonest first."""
    counts = Counter[str]()
    for unit, count in zip(_parts(cells).units, cells.counts * ~cells.blank, strict=True):
        counts[unit] += count
    return [unit for unit in sorted(counts, key=lambda u: (-counts[u], u)) if unit and counts[unit]]


class _MarkBeforeUnit(DecimalMark):
    def readings(self, cells: RawColumn) -> Readings:
        return _parts(cells).numbers


class Measure(Number):
    """`is_sole` says that training had no other unit, so that a bare number can only be in it."""

    kind = "measure"
    convention = _MarkBeforeUnit()
    unit, is_sole = "", True

    @classmethod
    def detect(cls, cells: RawColumn) -> bool:
        if not cells.some(lambda text: WITH_UNIT.fullmatch(text) is not None):
            return False
        (numbers, units), used = _parts(cells), _units_used(cells)
        measured = {_unit(unit).measures for unit in used}
        values = np.fmax(*numbers)
        values[(units == "") & (values != 0)] = np.nan
        if len(cells.evidence) <= MANY_VALUES:  # these would serve as categories too
            return (
                len(measured) == 1 <= len(measured & _KNOWN)
                and not np.isnan(values[~cells.blank]).any()
            )
        return len(measured) == 1 and cells.mostly(values)

    @classmethod
    def read(cls, cells: RawColumn) -> Floats:
        return _values(cells)

    @classmethod
    def learn(cls, cells: RawColumn, rows: Ints | slice, *, asked: bool) -> Learned:
        column, values, _ = super().learn(cells, rows, asked=True)
        assert isinstance(column, Measure)
        column.unit, *others = _units_used(cells) or [""]
        converted = [other for other in others if _unit(other) != _unit(column.unit)]
        column.is_sole = not converted
        remark = f"in {column.unit}" + f", converted from {', '.join(converted)}" * bool(converted)
        return Learned(column, values, remark if column.unit else "")

    def read_new(self, cells: RawColumn) -> Floats:
        takes_bare = self.is_sole and _unit(self.unit).measures in _KNOWN
        return _in_unit(cells, self.unit, takes_bare=takes_bare or not self.unit)

    def show(self, value: Any) -> str:
        return f"{super().show(value)} {self.unit}".strip()

    def to_state(self) -> Params:
        return super().to_state() | {"unit": self.unit, "is_sole": self.is_sole}

    @classmethod
    def from_state(cls, state: Params) -> Self:
        column = super().from_state(state)
        column.unit, column.is_sole = state["unit"], state["is_sole"]
        return column


@once
def _values(cells: RawColumn) -> Floats:
    [unit, *_] = _units_used(cells) or [""]
    return _in_unit(cells, unit, takes_bare=not unit)


def _in_unit(cells: RawColumn, name: str, *, takes_bare: bool) -> Floats:
    written, wanted = _parts(cells).units, _unit(name)
    values = np.where(cells.blank, np.nan, Measure.convention.read(cells))
    for other in dict.fromkeys(written[~np.isnan(values)]):
        own, unit = (written == other) & ~np.isnan(values), _unit(other)
        if not other and name:
            _check_bare(cells, own & (values != 0), name, takes_bare)
        elif unit.measures != wanted.measures:
            cell = cells.quote(cells.first_row(own))
            raise InputError(
                f"{cell} is in {other}, which cannot be converted to the column's "
                f"{name or 'bare numbers'}. Give the column one unit."
            )
        elif unit != wanted:
            exact = (values[own] - unit.zero) * unit.size / wanted.size + wanted.zero
            values[own] = [float(f"{value:.14g}") for value in exact]  # so that 1370 g is 1.37 kg
    return cells.by_row(values, f"number of {name}" if name else "number")


def _check_bare(cells: RawColumn, bare: Bools, unit: str, is_allowed: bool) -> None:
    if not bare.any():
        return
    cell = cells.quote(cells.first_row(bare))
    if not is_allowed:
        raise InputError(f"{cell} has no unit. If it is in {unit}, write that after it.")
    cells.caveats.append(
        Caveat("unit_assumed", f"{cell} has no unit, and is taken to be in {unit}.")
    )

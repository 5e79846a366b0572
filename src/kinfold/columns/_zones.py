"""Time zones. Moments are days since 1970, and offsets are hours ahead of UTC."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from typing import TypeAlias
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from kinfold._types import Floats

Zone: TypeAlias = str | float  # a place such as Europe/Paris, or an offset

# Hours ahead of UTC. A name that several places use has its commonest meaning.
_ZONE_NAMES = (
    "-10 HST; -9 AKST; -8 PST AKDT; -7 MST PDT; -6 CST MDT; -5 EST CDT; -4 AST EDT; -3.5 NST; "
    "-3 ADT BRT; -2.5 NDT; 0 Z UT UTC GMT WET; 1 CET MEZ BST WEST WAT; 2 EET CEST MESZ SAST; "
    "3 EEST MSK EAT; 5 PKT; 5.5 IST; 7 WIB; 8 SGT HKT AWST; 9 JST KST; 9.5 ACST; 10 AEST; "
    "10.5 ACDT; 11 AEDT; 12 NZST; 13 NZDT"
)
_ZONES = {name: float(h) for h, *names in map(str.split, _ZONE_NAMES.split(";")) for name in names}
_OFFSET = re.compile(
    r"(UTC|GMT)? ?(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?( ?[\[(A-Z].*)?"
)
_PLACE = re.compile(r"[\[(]?([A-Z][A-Za-z]+(/[A-Z][A-Za-z_-]+){1,2})[\])]?")

# Many places share their offsets for years. These are tried before the others.
_LARGE_PLACES = [
    *(f"America/{city}" for city in ("New_York", "Chicago", "Denver", "Los_Angeles", "Sao_Paulo")),
    *(f"Europe/{city}" for city in ("London", "Berlin", "Athens")),
    "Australia/Sydney",
    "Pacific/Auckland",
]
_KNOWN_DAYS = (-25_000, 80_000)  # 1901 to 2189, for which any version of pandas has offsets
_PROBED = 20


def read_zone(name: str, local_days: float) -> float:
    """Hours ahead of UTC, or NaN if `name` is no time zone."""
    if (hours := _ZONES.get(name.strip("()").upper())) is not None:
        return hours
    if offset := _OFFSET.fullmatch(name):
        hours = int(offset["hours"]) + int(offset["minutes"] or 0) / 60
        return -hours if offset["sign"] == "-" else hours
    if (place := _PLACE.fullmatch(name)) is None:
        return np.nan
    try:
        ahead = ZoneInfo(place[1]).utcoffset(datetime(1970, 1, 1) + timedelta(days=local_days))
    except (KeyError, ValueError, OverflowError, OSError):  # no such place, or no such day
        return np.nan
    return (ahead or timedelta()) / timedelta(hours=1)


def find_zone(days: Floats, offsets: Floats, declared: tzinfo | None) -> Zone | None:
    """The zone that has these offsets at these moments. None if the rows are from several."""
    if np.isnan(offsets).any() or not len(offsets):
        return None
    if (name := getattr(declared, "key", None) or getattr(declared, "zone", None)) is not None:
        return str(name)
    if np.ptp(offsets) == 0:
        return float(offsets[0])
    step = len(days) // _PROBED + 1
    moments = [datetime(1970, 1, 1, tzinfo=UTC) + timedelta(d) for d in _known(days[::step])]
    probes = list(zip(moments, (timedelta(hours=h) for h in offsets[::step]), strict=True))
    places = available_timezones() - {"localtime"}
    for name in sorted(places, key=lambda name: (name not in _LARGE_PLACES, name)):
        place = ZoneInfo(name)
        likely = all(moment.astimezone(place).utcoffset() == ahead for moment, ahead in probes)
        if likely and np.allclose(_offsets(name, days), offsets):
            return name
    return None


def in_zone(zone: Zone, days: Floats, written: Floats) -> tuple[Floats, Floats]:
    """The moments, and the zone's offsets at them. A time `written` with none is the zone's own."""
    bare = np.isnan(written)
    if bare.any():
        days = np.where(bare, days - _offsets(zone, days - _offsets(zone, days) / 24) / 24, days)
    if isinstance(zone, str):
        return days, _offsets(zone, days)
    # All that is known is the offset of one season. An hour from it is the other season's.
    other_season = (np.abs(written - zone) == 1) & (written != 0) & (zone != 0)
    return days, np.where(other_season, written, zone)


def by_the_clock(zone: Zone | None, days: Floats) -> Floats:
    """Moments as the zone's clock shows them."""
    return days if zone is None else days + _offsets(zone, days) / 24


def _offsets(zone: Zone, days: Floats) -> Floats:
    if not isinstance(zone, str):
        return np.full(len(days), zone)
    moments = np.round(_known(days) * 86400).astype(np.int64).astype("datetime64[s]")
    local = pd.DatetimeIndex(moments, tz="UTC").tz_convert(ZoneInfo(zone)).tz_localize(None)
    return (local.to_numpy() - moments) / np.timedelta64(1, "h")


def _known(days: Floats) -> Floats:
    return np.nan_to_num(days).clip(*_KNOWN_DAYS)

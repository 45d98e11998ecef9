"""Lengths of time, as users write them, and counts of steps."""

import re
from datetime import timedelta
from numbers import Integral

_SECONDS = {"w": 604_800, "d": 86_400, "h": 3_600, "m": 60, "s": 1}


def duration(length: str | timedelta) -> timedelta:
    """Read a positive length of time such as "30m", "6h", "28d" or "2w".

    >>> duration("90m")
    datetime.timedelta(seconds=5400)
    """
    parsed = length
    if isinstance(length, str) and (match := re.fullmatch(r"(\d{1,8})([wdhms])", length.strip())):
        parsed = timedelta(seconds=int(match[1]) * _SECONDS[match[2]])
    if not isinstance(parsed, timedelta) or parsed <= timedelta(0):
        raise ValueError(
            f"A duration is a positive whole number and a unit (s, m, h, d or w), got {length!r}. "
            "Write it as '30m', '6h', '28d' or '2w'."
        )
    return parsed


def spell(length: timedelta) -> str:
    for unit, seconds in _SECONDS.items():
        if not length % timedelta(seconds=seconds):
            return f"{length // timedelta(seconds=seconds)}{unit}"
    return f"{length.total_seconds()}s"


def check_steps(**counts: int) -> None:
    """Refuse any of the named options that is not a whole number from 1."""
    for name, count in counts.items():
        if not isinstance(count, Integral) or count < 1:
            raise ValueError(f"{name} must be a whole number, got {count!r}. Give 1 or more.")

"""Numbers and users' text, as a person reads them."""

import math
from collections.abc import Iterable
from datetime import datetime, time

NO_FIGURE = "\N{EN DASH}"
_SUFFIXES = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))
_MAX_DIGITS = 15  # What a float holds.


def number(value: float, digits: int = 3) -> str:
    """Write a number with thousands separators, and at least ``digits`` significant digits.

    Examples
    --------
    >>> number(1234567.8), number(0.012345), number(float("nan")) == NO_FIGURE
    ('1,234,568', '0.0123', True)
    """
    if not math.isfinite(value):
        return NO_FIGURE
    if 10 ** (digits - 1) <= abs(value) < 10**_MAX_DIGITS:
        return f"{value:,.0f}"
    return f"{value + 0:,.{digits}g}"


def short_numbers(values: Iterable[float]) -> list[str]:
    """Write numbers as briefly as still tells them apart.

    Examples
    --------
    >>> short_numbers([0, 2500, 1_250_000]), short_numbers([500_000_001, 500_000_002])
    (['0', '2.5k', '1.25M'], ['500,000,001', '500,000,002'])
    """
    values = list(values)
    for digits in range(3, _MAX_DIGITS + 1):
        labels = [_short(value, digits) for value in values]
        if len(set(labels)) == len(set(values)):
            break
    return labels


def percent(share: float, decimals: int = 1, *, signed: bool = False) -> str:
    """Write 0.123 as 12.3%."""
    if not math.isfinite(share):
        return NO_FIGURE
    return f"{share:{'+' if signed else ''}z,.{decimals}%}"


def level_name(level: float) -> str:
    """Write 0.9 as 90%, and 0.999 as 99.9%."""
    return f"{100 * level:g}%"


def counted(count: int, noun: str) -> str:
    """Write a count with its noun, as in "1 row" and "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 or noun.endswith('s') else 's'}"


def label(value: object, width: int = 40) -> str:
    """Write any cell of the user's on one line of at most ``width`` characters."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "missing"
    if isinstance(value, float):
        return number(value, digits=4)
    if isinstance(value, datetime):
        value = value.date() if value.time() == time() else f"{value:%Y-%m-%d %H:%M}"
    text = "".join(char if char.isprintable() else " " for char in str(value)[: width + 1])
    return text if len(text) <= width else text[: width - 1] + "\N{HORIZONTAL ELLIPSIS}"


def _short(value: float, digits: int) -> str:
    rounded = float(f"{value:.{digits}g}")
    for size, suffix in _SUFFIXES:
        if digits == 3 and size <= abs(rounded) < 1000 * size:
            return number(rounded / size, digits) + suffix
    return number(value, digits)

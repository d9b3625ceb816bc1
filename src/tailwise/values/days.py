"""One calendar day, month, quarter or week, in any usual spelling."""

import re
from contextlib import suppress
from datetime import date
from functools import lru_cache
from itertools import pairwise

ORDERS = ("day", "month", "year")
# Years that span two, such as 2025-26. Each is read as 1 January of its first.
FISCAL = "fiscal"
FORMATS = (*ORDERS, FISCAL)
# Two-digit years below this are in the 2000s.
CENTURY_PIVOT = 40
# Outside these, "1234-05" is a code and not a month.
PLAUSIBLE_YEARS = range(1800, 2201)

# The numbers that a spreadsheet shows for the days from 1954 to 2119, when their format is lost.
SERIAL_DAYS = range(20_000, 80_000)
_USUAL_GAPS = ({1}, {1, 3}, {7}, {28, 29, 30, 31}, {90, 91, 92}, {365, 366})

# English, German, French, Spanish, Italian, Portuguese and Dutch. Any start of three letters
# or more that fits one month only stands for it.
_MONTH_NAMES = (
    "january januar jänner janvier enero gennaio janeiro januari",
    "february februar février fevrier febrero febbraio fevereiro februari",
    "march märz maerz mrz mars marzo março maart mrt",
    "april avril abril aprile",
    "may mai mayo maggio maio mei",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre decembre diciembre dicembre dezembro",
)
MONTHS = {
    name[:length]: month
    for month, names in enumerate(_MONTH_NAMES, start=1)
    for name in names.split()
    for length in range(3, len(name) + 1)
    if name[:length] != "jui"
}
_FILLER = re.compile(
    r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\b\.?,?|(?<=[0-9])(?:st|nd|rd|th|er)\b|\b(?:of|de)\b"
)
_TOKEN = re.compile(r"[0-9]+|[^\W0-9_年月日]+")
_SEPARATORS = re.compile(r"[-/., _'年月日]*")
_NUMERIC = re.compile(
    r"[0-9]{1,4}([-/])[0-9]{1,2}\1[0-9]{1,4}"
    r"|[0-9]{2}\.[0-9]{2}\.[0-9]{2}"
    r"|[0-9]{1,2}\. ?[0-9]{1,2}\. ?[0-9]{4}\.?"
    r"|[0-9]{4}[._年] ?[0-9]{1,2}[._月] ?[0-9]{1,2}[.日]?"
)
_TWO_YEARS = re.compile(r"(?i:FY ?)?([0-9]{4})[-/\u2013]([0-9]{2}|[0-9]{4})")
_LONGEST = 48


@lru_cache(maxsize=2**16)
def parse_day(text: str, order: str) -> date | None:
    """Return the first day of the period that ``text`` names, or None if it names none.

    ``order`` says what comes first where all three parts are small numbers, or is ``FISCAL``.

    Examples
    --------
    >>> [str(parse_day(text, "day")) for text in ("02/01/2026", "Jul-91", "2021 Q3", "12/31/20")]
    ['2026-01-02', '1991-07-01', '2021-07-01', 'None']
    """
    if len(text) > _LONGEST:
        return None
    if order == FISCAL:
        return _from_two_years(text)
    if _NUMERIC.fullmatch(text):  # The usual case, without the work that names need.
        with suppress(ValueError):
            return _from_digits(text, re.findall("[0-9]+", text), order)
        return None
    text = _FILLER.sub("", text.lower()).strip()
    if not _SEPARATORS.fullmatch(_TOKEN.sub("", text)):
        return None
    tokens = _TOKEN.findall(text)
    digits = [token for token in tokens if token.isascii() and token.isdigit()]
    words = [token for token in tokens if token not in digits]
    try:
        if not words:
            return _from_digits(text, digits, order)
        if len(words) == 1 and words[0] in MONTHS:
            return _from_month_name(MONTHS[words[0]], digits)
        if len(words) == 1 and len(digits) == 2:
            return _from_period(words[0], tokens, digits)
    except (ValueError, OverflowError):  # No such day.
        pass
    return None


def are_serial_days(names: list[str]) -> bool:
    """Say whether whole numbers are a spreadsheet's days, in daily to yearly steps."""
    serials = [int(name) for name in names]
    gaps = {later - earlier for earlier, later in pairwise(serials)}
    is_regular = len(serials) >= 4 and any(gaps <= usual for usual in _USUAL_GAPS)
    return is_regular and all(serial in SERIAL_DAYS for serial in serials)


def _from_two_years(text: str) -> date | None:
    if (years := _TWO_YEARS.fullmatch(text)) and (first := int(years[1])) in PLAUSIBLE_YEARS:
        return date(first, 1, 1) if str(first + 1).endswith(years[2]) else None
    return None


def _from_digits(text: str, digits: list[str], order: str) -> date | None:
    if re.fullmatch("[0-9]{8}", text):
        return date(_full_year(text[:4]), int(text[4:6]), int(text[6:]))
    if len(digits) == 2:
        month, year = sorted(digits, key=len)
        return date(_full_year(year), int(month), 1) if len(month) <= 2 else None
    if not _NUMERIC.fullmatch(text):
        return None
    first, second, third = digits
    if len(first) == 4 or (order == "year" and len(third) <= 2):
        return date(_year(first), int(second), int(third))
    if order == "year" or len(first) > 2:
        return None
    day, month = (first, second) if order == "day" else (second, first)
    return date(_year(third), int(month), int(day))


def _from_month_name(month: int, digits: list[str]) -> date | None:
    if len(digits) == 1:
        return date(_year(digits[0]), month, 1)
    if len(digits) == 2:
        day, year = reversed(digits) if len(digits[0]) == 4 else digits
        return date(_year(year), month, int(day))
    return None


def _from_period(letter: str, tokens: list[str], digits: list[str]) -> date | None:
    number, year = sorted(digits, key=len)
    if letter in ("q", "qtr", "quarter"):
        return date(_full_year(year), 3 * int(number) - 2, 1)
    if letter in ("w", "wk", "week", "kw"):
        return date.fromisocalendar(_full_year(year), int(number), 1)
    if letter == "m" and tokens[0] == year:
        return date(_full_year(year), int(number), 1)
    return None


def _year(digits: str) -> int:
    if len(digits) == 2:
        return int(digits) + (2000 if int(digits) < CENTURY_PIVOT else 1900)
    if len(digits) != 4:
        raise ValueError(digits)
    return int(digits)


def _full_year(digits: str) -> int:
    if int(digits) not in PLAUSIBLE_YEARS:
        raise ValueError(digits)
    return int(digits)

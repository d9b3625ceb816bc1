"""Which spellings of a label are slips, and which are labels of their own."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Mapping

# A spelling with fewer rows than this is too rare to learn anything of its own from.
_RARE = 5
# Above this share of the usual spelling's rows, a code is no slip.
_SLIP_SHARE = 0.05
_LETTERS = re.compile(r"[^\W\d_]{3}")


def loosely(spelling: str) -> str:
    """Return what is left of a label without its case, width, spacing and full stop."""
    return " ".join(unicodedata.normalize("NFKC", spelling).lower().split()).removesuffix(".")


def stray_spellings(
    counts: Mapping[str, int], fold: Callable[[str], str] = loosely
) -> dict[str, str]:
    """Return the usual spelling for each stray one. ``counts`` holds each spelling's rows.

    Of the spellings that ``fold`` makes alike, the commonest is the usual one. People type a word
    in lower case, in capitals or capitalised, so such a spelling is stray unless it is about as
    common. In a code or a unit the case may be the meaning, so there it must be rare.

    Examples
    --------
    >>> stray_spellings({"Paris": 70, "PARIS": 30, "MW": 70, "mW": 30, "kW": 70, "KW": 1})
    {'PARIS': 'Paris', 'KW': 'kW'}
    """
    alike: dict[str, list[str]] = defaultdict(list)
    for spelling in counts:
        alike[fold(spelling)].append(spelling)
    strays: dict[str, str] = {}
    for spellings in (group for group in alike.values() if len(group) > 1):
        usual, *others = sorted(spellings, key=lambda spelling: (-counts[spelling], spelling))
        slips = [o for o in others if _is_stray(counts[o], counts[usual], _are_words(o, usual))]
        # Beside two labels, nobody can say which one a slip was meant to be.
        if len(slips) == len(others):
            strays |= dict.fromkeys(slips, usual)
    return strays


def is_common(count: int, usual: int) -> bool:
    """Say whether a spelling with ``count`` rows is no slip beside one with ``usual`` rows."""
    return count >= max(_RARE, _SLIP_SHARE * usual)


def describe_strays(name: str, strays: Mapping[str, str]) -> str:
    """Return the note that tells the user of the merging in column ``name``."""
    stray, usual = next(iter(strays.items()))
    return (
        f"In {name!r}, stray spellings are read as the usual one: {stray!r} as {usual!r}. To keep "
        "them apart, name the column as categorical."
    )


def _is_stray(count: int, usual: int, is_word: bool) -> bool:
    is_outnumbered = 2 * count <= usual
    if is_word:
        return is_outnumbered or count < _RARE
    return is_outnumbered and not is_common(count, usual)


def _are_words(*spellings: str) -> bool:
    return all(
        _LETTERS.search(text)
        and text in (text.lower(), text.upper(), text.title(), text.capitalize())
        for text in spellings
    )

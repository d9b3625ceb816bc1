"""The one unit of a column of numbers, which must be the one that a model was fitted in."""

from typing import NoReturn

import polars as pl

from tailwise.data.reading import ColumnType
from tailwise.errors import DataError
from tailwise.values import numbers
from tailwise.values.names import quoted

PLAIN = ""
# 12% and 12k are not on the scale of a plain 12.
_SCALES = ("%", *numbers.MULTIPLES)
_SAME_CURRENCY = {"€": "EUR", "£": "GBP", "$": "USD", "US$": "USD"}


def unit_of(text: pl.Series, values: pl.Series, rows: pl.Series) -> str:
    """Return the currency, measure or "%" that the cells carry, or ``PLAIN``. Refuse a mix."""

    def refuse(one: str, other: str, odd: pl.Series) -> NoReturn:
        raise DataError(
            f"Column {text.name!r} mixes {one} and {other}: row {rows.filter(odd)[0]} holds "
            f"{text.filter(odd)[0]!r}. Put it in one unit, or pass --drop {quoted(text.name)} or "
            f"--categorical {quoted(text.name)}"
        )

    is_sized = values != 0  # Zero is the same in any unit.
    is_marked = is_sized & text.str.contains(r"[^-+.,0-9eE ]")
    # With their digits gone, the cells have few forms.
    forms = text.filter(is_marked).str.replace_all("[0-9]+", "1").unique(maintain_order=True)
    units = [*numbers.currencies(forms), *numbers.measures(forms)]
    if len(units) > 1:
        refuse(units[0], units[1], text.str.contains(units[1], literal=True))
    if forms.str.contains("%", literal=True).any():
        units.insert(0, "%")
    for scale in (unit for unit in units if unit in _SCALES):
        is_scaled = text.str.contains(scale, literal=True)
        if (n_scaled := (is_scaled & is_sized).sum()) < (n_sized := is_sized.sum()):
            refuse(
                repr(scale), "plain numbers", (is_scaled == (2 * n_scaled <= n_sized)) & is_sized
            )
    return units[0] if units else PLAIN


def refuse_new_unit(name: str, now: ColumnType, before: ColumnType, are_both_text: bool) -> None:
    """Refuse a column whose unit is not the one ``before``. A measure may be left off, a scale not.

    A workbook or a Parquet file holds 2% as 0.02, and says nothing of it. So there a percentage and
    a plain number agree if their sizes do, within the factor of ten that is halfway to being wrong.
    """
    if now.unit is None or before.unit is None:
        return
    units = {_SAME_CURRENCY.get(unit, unit) for unit in (now.unit, before.unit)}
    if len(units) == 1 or (PLAIN in units and not units & set(_SCALES)):
        return
    if units == {PLAIN, "%"} and not are_both_text and now.largest and before.largest:
        sizes = {now.unit: now.largest, before.unit: before.largest}
        if sizes[PLAIN] <= 10 * sizes["%"]:
            return
    raise DataError(
        f"Column {name!r} is in {now.unit or 'plain numbers'}, but was in "
        f"{before.unit or 'plain numbers'} when the model was fitted. Write it as it was then."
    )

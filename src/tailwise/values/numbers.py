"""Numbers as people write them: ``$1,200.50``, ``1.200,50 €``, ``(35)``, ``12%``."""

import polars as pl

from tailwise.values.slicing import in_slices

_CURRENCY = (
    r"(?:[A-Z]{0,3}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|AUD|CAD|NZD|BRL|MXN|ZAR|SEK|NOK|DKK|PLN"
    r"|CZK|HUF|SGD|HKD|AED|[Kk]r\.?|Fr\.|Rs\.?|zł|Kč|Ft)"
)
MULTIPLES = ("k", "K", "M", "bn", "mn")
# Most single letters need a space before them: 5G and 12t may be names.
_MEASURE = (
    r"(?:\s*(?:kg|mg|lbs?|oz|km|cm|mm|mi|miles|ft|sq\.? ?(?:ft|m)|m[²³]|ml|[kMG]Wh?|[KkMGT]i?B"
    rf"|[kMG]bps|min|ms|hrs|hours|days|months|years|yrs|°[CF]|km/h|mph|cc|b?hp|{'|'.join(MULTIPLES)})"
    r"|\s+(?:m[23]|[gtmlWVhs]))"
)
_MINUS = "[-\u2212\u2013]"
_GAP = "[ \u00a0\u202f\u2009'\u2019]"
_EXPONENT = "(?:[eE][-+]?[0-9]{1,3})?"
# A spreadsheet's accounting formats show zero as a dash: after a currency sign, or padded.
ACCOUNTING_ZERO = rf"^(?:\s*{_CURRENCY}\s*-\s*|\s*-\s*{_CURRENCY}\s*| +- {{2,}})$"


def _pattern(decimal: str) -> str:
    group = r"\." if decimal == "," else ","
    whole = "|".join(
        [
            "[0-9]+",
            f"[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+",
            f"[1-9][0-9]{{0,2}}(?:{_GAP}[0-9]{{3}})+",
            "[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if decimal == "." else "0",  # Lakhs and crores.
        ]
    )
    size = f"(?:(?:{whole})(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+){_EXPONENT}"
    before, after = rf"(?:{_CURRENCY}\s*)?", rf"(?:\s*(?:{_CURRENCY}|%)|{_MEASURE})?"
    forms = [
        rf"(?:(?:{_MINUS}|\+)\s*)?{before}{size}{after}",
        rf"{_CURRENCY}\s*(?:{_MINUS}|\+)\s*{size}",
        rf"{before}{size}{_MINUS}{after}",
        rf"{before}\(\s*{before}{size}{after}\s*\){after}",
    ]
    return rf"^\s*(?:{'|'.join(forms)})\s*$"


_PATTERNS = {mark: _pattern(mark) for mark in ".,"}


def is_number(text: pl.Series, decimal: str | None = None) -> pl.Series:
    """Say which cells are numbers with this decimal mark, or with either if it is None."""
    patterns = [_PATTERNS[mark] for mark in decimal or ".,"]
    return text.str.contains("|".join([*patterns, ACCOUNTING_ZERO])).fill_null(False)


@in_slices
def parse(text: pl.Series, decimal: str = ".") -> pl.Series:
    """Return the cells as Int64 if all are written as whole numbers, else as Float64.

    A cell that is no number with this decimal mark gives null.

    Examples
    --------
    >>> parse(pl.Series(["$1,200.50", "(35)", "12%", "soon"])).to_list()
    [1200.5, -35.0, 0.12, None]
    """
    plain = text.str.strip_chars()
    if decimal == ",":
        # Swapping the marks leaves a comma in any cell that needs more care.
        plain = plain.str.replace_many([".", ","], [",", "."])
    simple = plain.cast(pl.Float64, strict=False).is_finite().fill_null(False)
    if not simple.all():
        others = (~simple).arg_true()
        plain = plain.scatter(others, _spelled_plainly(text.gather(others), decimal))
    whole = plain.cast(pl.Int64, strict=False)
    if whole.null_count() == plain.null_count():
        return whole
    values = plain.cast(pl.Float64, strict=False)
    return values.set(values.is_infinite().fill_null(False), None)


def parse_either(text: pl.Series) -> pl.Series:
    """Return Float64, with a decimal comma for the cells that are no number with a point."""
    return parse(text, ".").cast(pl.Float64).fill_null(parse(text, ",").cast(pl.Float64))


def shown_decimal(text: pl.Series) -> str | None:
    """Return the decimal mark that most cells prove, or None if none does: 1.234 proves nothing.

    Examples
    --------
    >>> shown_decimal(pl.Series(["1.334", "2.410,50"])), shown_decimal(pl.Series(["1.334", "7"]))
    (',', None)
    """
    for cells in (text.head(1000), text):
        cells = cells.filter(cells.str.contains("[.,]"))
        point, comma = is_number(cells, "."), is_number(cells, ",")
        n_points, n_commas = (point & ~comma).sum(), (comma & ~point).sum()
        if n_points or n_commas:
            return "." if n_points >= n_commas else ","
    return None


def open_cells(text: pl.Series) -> pl.Series:
    """Return the cells, such as 1,234, that are one number or another by the decimal mark."""
    marked = text.filter(text.str.contains("[0-9][.,][0-9]"))
    return marked.filter(is_number(marked, ".") & is_number(marked, ","))


def currencies(text: pl.Series) -> list[str]:
    """Return the currency signs and codes that the cells carry."""
    return text.str.extract(f"({_CURRENCY})").drop_nulls().unique(maintain_order=True).to_list()


def measures(text: pl.Series) -> list[str]:
    """Return the units of measure, such as kg, that the cells end in."""
    found = text.str.extract(rf"[0-9.,]({_MEASURE})[\s)]*$").drop_nulls().str.strip_chars()
    return found.unique(maintain_order=True).to_list()


def is_unit(text: pl.Series) -> pl.Series:
    """Say which cells are a currency or a measure alone, or anything in brackets."""
    unit = rf"^(?:\s*(?:{_CURRENCY}|%|\(.*\)|\[.*\])|{_MEASURE})\s*$"
    return (" " + text).str.contains(unit).fill_null(False)


def _spelled_plainly(text: pl.Series, decimal: str) -> pl.Series:
    cell = pl.col("cell")
    # Units go first: "EUR" holds an exponent's letter, "Rs." a point, and "m2" a digit.
    bare = cell.str.replace_all(rf"{_CURRENCY}|{_MEASURE}[\s)]*$", "")
    digits = bare.str.replace_all(f"^[^0-9{decimal}]+|[^0-9{decimal}]+$|[^-0-9eE{decimal}]", "")
    negative = cell.str.contains(rf"(?:^|[^eE]){_MINUS}|\(")
    plain = pl.concat_str(
        pl.when(negative).then(pl.lit("-")).otherwise(pl.lit("")),
        digits.str.replace(",", ".", literal=True),
        # Moving the point in the text is exact, where dividing by 100 is not.
        pl.when(cell.str.contains("%", literal=True)).then(pl.lit("e-2")).otherwise(pl.lit("")),
    )
    zero = pl.when(cell.str.contains(ACCOUNTING_ZERO)).then(pl.lit("0"))
    spelled = zero.when(cell.str.contains(_PATTERNS[decimal])).then(plain)
    return pl.DataFrame({"cell": text}).select(spelled).to_series()

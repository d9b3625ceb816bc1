"""The words for a total, and finding the series that are the total of the others."""

from typing import Any

import polars as pl

_WORDS = (
    *("total", "totals", "totale", "totaal", "totalt", "sum", "summe", "suma", "gesamt", "razem"),
    *("insgesamt", "toplam", "celkem", "итого", "Итого", "合計", "合计", "総計", "总计", "總計"),
    *("小計", "小计", "합계"),
)
#: A cell that mentions a total holds one of these, in upper or lower case.
TOTAL_STEMS = ["tota", *(word for word in _WORDS if not word.startswith("tota"))]
_TOTAL = rf"(?:(?:grand|sub|overall|zwischen)[ -]?)?(?:{'|'.join(_WORDS)}|gesamt\w+)"
TOTAL_LABEL = rf"(?i)^\W*(?:{_TOTAL}|total g[eé]n[eé]ral)\W*$"
MENTIONS_TOTAL = rf"(?i)^\W*{_TOTAL}\b|\b{_TOTAL}\W*$"
STATISTIC_LABEL = r"(?i)^\W*(?:average|avg|mean|median|count|min|max|minimum|maximum)\W*$"

# Each rule: the fewest other series, and the range of the ratio to their sum. A total may also
# count small parts that have no series, but among few series one large part looks the same.
_RULES = ((2, 0.995, 1.005), (10, 0.995, 1.25))
_USUALLY = 0.9
_FEWEST_TIMES = 3


def find_totals(frame: pl.DataFrame, id_col: str, time_col: str, target_col: str) -> list[Any]:
    """Return the ids of the series that are called a total, or that the others add up to.

    Examples
    --------
    >>> ids, y = ["north", "south", "land"] * 3, [1, 5, 6, 2, 7, 9, 4, 4, 8]
    >>> frame = pl.DataFrame({"id": ids, "t": sorted([1, 2, 3] * 3), "y": y})
    >>> find_totals(frame, "id", "t", "y")
    ['land']
    """
    rows = frame.select(id=frame[id_col], time=frame[time_col], y=frame[target_col]).drop_nulls()
    sizes = rows.group_by("id", maintain_order=True).agg(pl.col("y").abs().sum())
    parts = sizes["id"].cast(pl.String).str.split(" / ")
    labelled = parts.list.eval(pl.element().str.contains(TOTAL_LABEL)).list.any()
    totals, sizes = sizes["id"].filter(labelled).to_list(), sizes.filter(~labelled)
    if sizes.height < 3:
        return totals if sizes.height else []
    largest = sizes["id"][sizes["y"].arg_max() or 0]
    own = pl.col("id") == largest
    sums = rows.filter(~pl.col("id").is_in(totals)) if totals else rows
    sums = sums.group_by("time").agg(
        own=pl.col("y").filter(own).sum(), rest=pl.col("y").filter(~own).sum()
    )
    ratios = sums.filter(pl.col("own") != 0).select(pl.col("own") / pl.col("rest")).to_series()
    is_total = len(ratios) >= _FEWEST_TIMES and any(
        sizes.height > n_others and ratios.is_between(low, high).sum() >= _USUALLY * len(ratios)
        for n_others, low, high in _RULES
    )
    return [*totals, largest] if is_total else totals

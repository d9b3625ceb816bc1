"""Totals and subtotals. A label makes a row a candidate, and the proof is that it adds up."""

import numpy as np
import polars as pl

from tailwise.arrays import Bools, Floats, Ints
from tailwise.data.rows.verdicts import verdicts

# The most, as a share, by which rounding may part a total or an average from its rows.
_SUM_ROUNDING, _MEAN_ROUNDING = 1e-3, 1e-2
# A row this near the sum, or above it, may be a total of more rows than the file has.
_NEARLY = 0.95


def find_totals(condensed: pl.DataFrame) -> pl.DataFrame:
    """Return the verdicts on the candidates of a whole table that ``condense`` has shortened."""
    with np.errstate(all="ignore"):  # A sum that overflows equals nothing.
        audit = _TotalsAudit(condensed)
        audit.find_grand_totals(among=audit.is_data)
        families = condensed.with_row_index().filter(pl.col("label").is_in(["total", "mention"]))
        for members in families.group_by("family", maintain_order=True).agg("index")["index"]:
            audit.find_subtotals(members.to_numpy().astype(np.int64))
        # Candidates that proved to be no totals are data, and count in a grand total.
        audit.find_grand_totals(among=~audit.is_total & (audit.labels != "statistic"))
        audit.find_summaries()
    is_proved, rows = audit.is_total | audit.is_summary, condensed["row"].to_list()
    reasons = np.where(audit.is_summary & ~audit.is_total, "footer", "total")
    found = np.flatnonzero(is_proved | audit.is_doubtful)
    return verdicts((rows[i], str(reasons[i]), bool(is_proved[i])) for i in found)


class _TotalsAudit:
    """A condensed table, and what has been found so far of each of its rows."""

    def __init__(self, condensed: pl.DataFrame) -> None:
        self.values: Floats = condensed["sums"].to_numpy()  # (rows, columns)
        self.counts: Floats = condensed["counts"].to_numpy()
        self.sizes: Ints = condensed["n"].to_numpy()
        self.labels = condensed["label"].fill_null("").to_numpy()
        flags = condensed.select(pl.col("is_bare", "is_misfit", "is_at_end").fill_null(False))
        self.is_bare, self.is_misfit, self.is_at_end = flags.to_numpy().T
        self.is_data: Bools = np.isin(self.labels, ["", "ordinary"])
        self.n_stated: Ints = (self.values != 0).sum(axis=1)
        self.is_total, self.is_summary, self.is_doubtful = np.zeros((3, len(condensed)), bool)

    def find_grand_totals(self, among: Bools) -> None:
        """Find the candidates that are the sum of all the other rows ``among``.

        One column may add up by chance, so the less that a label says, the more else must agree.
        """
        others = self.values[among].sum(axis=0) - self.values * among[:, None]
        n_others = self.counts[among].sum(axis=0) - self.counts * among[:, None]
        is_equal = _equal(self.values, others, n_others) & (n_others >= 2)
        n_equal, most = is_equal.sum(axis=1), self._in_most(is_equal)
        every = most & ((is_equal & (n_others >= 3)).sum(axis=1) == self.n_stated)
        self.is_total |= (self.labels == "total") & (most | (self.is_bare & (n_equal > 0)))
        self.is_total |= (self.labels == "mention") & most & (self.is_bare | (n_equal >= 2))
        self.is_total |= (self.labels == "unnamed") & (every | (most & self.is_misfit))
        self.is_doubtful |= (self.labels == "mention") & most
        self.is_doubtful |= (self.labels == "ordinary") & every

    def find_subtotals(self, family: Ints) -> None:
        """Judge the rows of one family, which stand or fall together."""
        members = family[~self.is_total[family]]
        if not len(members):
            return
        unrelated = ~self.is_total
        unrelated[family] = False
        # The candidates of other families may be totals too, or they may be data.
        for among in (self.is_data, unrelated):
            if (adds_up := self._add_up(members, among)).any():
                self.is_total[members[adds_up]] = self.is_doubtful[members] = True
                return
        if len(members) == 1 and self.labels[row := members[0]] == "total":
            # A single such row, at either end, is too like a total to pass for a category.
            sums = self.values[self.is_data].sum(axis=0)
            is_large = self._in_most(abs(self.values) >= _NEARLY * abs(sums))[row]
            is_outer = (self.is_at_end[row] or row == 0) and self.sizes[self.is_data].sum() >= 2
            self.is_doubtful[row] |= is_outer and (self.is_bare[row] or is_large)

    def find_summaries(self) -> None:
        """Find the rows at the end that hold an average, a count or the like."""
        n_rows = self.sizes[self.is_data].sum()
        means = self.values[self.is_data].sum(axis=0) / max(float(n_rows), 1)
        is_mean = np.isclose(self.values, means, rtol=_MEAN_ROUNDING, atol=0)
        is_right = self._in_most(is_mean | (self.values == n_rows))
        is_statistic = self.labels == "statistic"
        above = np.maximum.accumulate(np.where(is_statistic, 0, np.arange(len(is_statistic))))
        self.is_summary |= is_statistic & ((self.is_bare & is_right) | self.is_total[above])
        # Such a word, where the row's own number or date belongs, cannot be data.
        is_named = is_statistic | (self.labels == "total")
        self.is_summary |= is_named & self.is_misfit & self.is_bare & self.is_at_end
        self.is_doubtful |= is_statistic & (self.is_bare | is_right)

    def _add_up(self, members: Ints, among: Bools) -> Bools:
        """Say which ``members`` are the sum of the rows ``among`` that lie between them.

        In some column most must be, all of the rows above them or all of the rows below. A member
        that is alone must also be bare, and be called a total and nothing else.
        """
        edges, stated = np.r_[members, len(among) - 1], self.values[members]
        sums, counts = (
            np.diff(np.cumsum(part * among[:, None], axis=0)[edges], axis=0, prepend=0)
            for part in (self.values, self.counts)
        )
        is_plain = (self.is_bare & (self.labels == "total"))[members].all()
        for side in (slice(None, -1), slice(1, None)):
            is_equal = _equal(stated, sums[side], counts[side])
            # The sum of one row proves nothing: a year, or a count of 1, repeats anyway.
            n_for = (is_equal & (counts[side] >= 2)).sum(axis=0)
            n_equal = is_equal.sum(axis=0)
            if (holds := (n_for > len(members) - n_equal) & ((n_equal >= 2) | is_plain)).any():
                return (is_equal | (stated == sums[side]))[:, holds].any(axis=1)
        return np.zeros(len(members), bool)

    def _in_most(self, holds: Bools) -> Bools:
        """Say in which rows something holds of at least half the numbers that are not zero."""
        return 2 * (holds & (self.values != 0)).sum(axis=1) >= np.maximum(self.n_stated, 1)


def _equal(stated: Floats, sums: Floats, counts: Floats) -> Bools:
    """Allow each of the figures, and the total, half a unit in the total's last decimal place."""
    unit = np.zeros_like(stated)
    for n_decimals in reversed(range(10)):
        unit[np.isclose(stated.round(n_decimals), stated, rtol=1e-12, atol=0)] = 10.0**-n_decimals
    rounding = np.clip(unit * (counts + 1) / 2, 1e-9 * abs(stated), _SUM_ROUNDING * abs(stated))
    return (abs(sums - stated) <= rounding) & (stated != 0)

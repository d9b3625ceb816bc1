"""What a forecast says about the steps ahead: fan charts, and who may pass a cap."""

from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from tailwise.arrays import Floats, Ints
from tailwise.checks import as_row_values
from tailwise.evaluation.report import Band, Chart, Dots, Line, Rule, Section, Text
from tailwise.evaluation.report.charts import ACTUAL, MODEL, PALETTE, Scale
from tailwise.verdicts.formats import label, number, percent
from tailwise.verdicts.text import TextTable

if TYPE_CHECKING:
    from tailwise.forecasting import Forecast

_MOST_FANS = 6
_MOST_TAKEN_APART = 2
_PARTS = dict(zip(("cycles", "calendar", "covariates"), PALETTE[2:], strict=False))
_MOST_LISTED = 10
_MOST_POINTS = 300
_LEAST_HISTORY = 36
# Each band's coverage and opacity.
_BANDS = {0.98: 0.11, 0.9: 0.17, 0.5: 0.27}
_SHADES = "The shades are the 50%, 90% and 98% bands."


def series_section(forecast: "Forecast", target: str, cap: ArrayLike | None) -> Section:
    """Show the series most likely to pass ``cap`` or, without one, those of each size."""
    n_series = forecast.n_series
    if cap is None:
        places = np.unique(np.linspace(0, n_series - 1, _MOST_FANS).round().astype(int))
        fans = _fans(forecast, _by_size(forecast)[places], target)
        which = (
            f"Here are {len(fans)} of the {n_series:,} series, from the largest to the smallest. "
        )
        return Section("What lies ahead?", [_intro(which * (n_series > len(fans))), *fans], "Ahead")
    caps, chances = as_row_values(cap, n_series), np.asarray(forecast.prob_any_above(cap))
    riskiest = np.argsort(-chances, kind="stable")[:_MOST_LISTED]
    fans = _fans(forecast, riskiest[:_MOST_FANS], target, caps)
    which = f"Of {n_series:,} series, these {len(fans)} are the most likely to pass their cap. "
    table = _cap_table(forecast, riskiest, caps, chances)
    return Section(
        "What lies ahead?", [_intro(which * (n_series > len(fans))), *fans, table], "Ahead"
    )


def components_section(forecast: "Forecast", target: str, cap: ArrayLike | None) -> Section:
    """Take apart the series that ``series_section`` shows first."""
    order = (
        _by_size(forecast)
        if cap is None
        else np.argsort(-forecast.prob_any_above(cap), kind="stable")
    )
    blocks: list[Text | Chart] = [
        Text(
            "The trend is the level without cycles, special days or covariates. Each other part is "
            "what it adds to those before it. Past parts are as they were known at the time."
        )
    ]
    for place in order[:_MOST_TAKEN_APART]:
        shown = forecast.n_steps + min(max(3 * forecast.n_steps, _LEAST_HISTORY), _MOST_POINTS)
        rows = forecast.components([place]).tail(shown)
        times, is_ahead = rows[forecast.times.name], rows["ahead"].to_numpy()
        x, parts = _positions(times), {name: rows[name].to_numpy() for name in _PARTS}
        whole = sum(parts.values(), rows["trend"].to_numpy() + rows["remainder"].to_numpy())
        levels = [
            Line(x[~is_ahead], whole[~is_ahead], name="Past", color=ACTUAL),
            Line(
                x[is_ahead], whole[is_ahead], marked=forecast.n_steps == 1, name="Mean", color=MODEL
            ),
            Line(x, rows["trend"].to_numpy(), dashed=True, name="Trend", color=PALETTE[-1]),
        ]
        added = [
            Line(x, part, name=name.capitalize(), color=_PARTS[name])
            for name, part in parts.items()
            if np.nan_to_num(part).any()
        ]
        name = _name(forecast, place, target)
        scale: Scale = "time" if times.dtype.is_temporal() else "count"
        blocks.append(Chart(f"{name}: trend", "", target, levels, x_scale=scale))
        if added:
            blocks.append(Chart(f"{name}: added to the trend", "", target, added, x_scale=scale))
    return Section("Why does it move?", blocks, "Parts")


def groups_section(sums: "Forecast", target: str) -> Section:
    """Show the sums of the largest groups."""
    order = _by_size(sums)
    intro = f"{_SHADES} They allow for series that rise and fall together."
    if len(order) > _MOST_FANS:
        intro += f" These are the largest {_MOST_FANS} of {len(order):,} groups."
    fans = _fans(sums, order[:_MOST_FANS], target)
    return Section("What do the groups add up to?", [Text(intro), *fans], "Sums")


def _intro(which: str) -> Text:
    return Text(
        f"{which}{_SHADES} Where spikes come at random times, a flat median is right: the risk of "
        "one shows in the outer bands."
    )


def _by_size(forecast: "Forecast") -> Ints:
    """Return the series' places, from the highest first step to the lowest."""
    return np.argsort(-forecast.distribution[:: forecast.n_steps].median(), kind="stable")


def _steps_of(forecast: "Forecast", place: int) -> Ints:
    return place * forecast.n_steps + np.arange(forecast.n_steps)


def _name(forecast: "Forecast", place: int, target: str = "The series") -> str:
    return label(target if forecast.ids is None else forecast.ids[int(place)])


def _fans(
    forecast: "Forecast", places: Ints, target: str, caps: Floats | None = None
) -> list[Chart]:
    history = forecast.history
    if forecast.ids is not None:
        history = history.filter(pl.col("series").is_in(forecast.ids.gather(places).implode()))
    small, fans = len(places) not in (1, 2, 4), []
    for place in places:
        past = history
        if forecast.ids is not None:
            past = history.filter(pl.col("series") == forecast.ids[int(place)])
        layers = _fan(forecast, _steps_of(forecast, place), past)
        if caps is not None and np.isfinite(caps[place]):
            layers.append(Rule(y=caps[place], name="Cap"))
        scale: Scale = "time" if past["time"].dtype.is_temporal() else "count"
        labels = _name(forecast, place, target), "", "" if small else target
        fans.append(Chart(*labels, layers, x_scale=scale, small=small, wide=len(places) == 1))
    return fans


def _fan(forecast: "Forecast", steps: Ints, past: pl.DataFrame) -> list[Line | Band | Dots | Rule]:
    past = past.tail(min(max(3 * len(steps), _LEAST_HISTORY), _MOST_POINTS))
    steps = steps[:: 1 + len(steps) // _MOST_POINTS]
    predicted, x = forecast.distribution[steps], _positions(forecast.rows["time"].gather(steps))
    before, actual = _positions(past["time"]), past["actual"].to_numpy()
    median, ends = predicted.median(), {band: predicted.interval(band) for band in _BANDS}
    if len(steps) == 1 and len(before):
        # One step has no width of its own.
        x, median = np.r_[x - (x - before[-1]) / 2, x], median.repeat(2)
        ends = {band: (low.repeat(2), high.repeat(2)) for band, (low, high) in ends.items()}
    return [
        Line(before, actual, marked=len(past) < 4, name="Past", color=ACTUAL),
        Line(x, median, name="Median", color=MODEL),
        *(Band(x, *ends[band], opacity, color=MODEL) for band, opacity in _BANDS.items()),
    ]


def _positions(times: pl.Series) -> np.ndarray:
    """Return times as the user's own clock shows them."""
    if isinstance(times.dtype, pl.Datetime):
        times = times.dt.replace_time_zone(None)
    return (times.cast(pl.Datetime) if times.dtype.is_temporal() else times).to_numpy()


def _cap_table(forecast: "Forecast", places: Ints, caps: Floats, chances: Floats) -> TextTable:
    lines = []
    for place in places:
        steps = forecast.distribution[_steps_of(forecast, place)]
        highest = steps.quantile([0.5, 0.95]).max(axis=0)
        figures = map(number, [caps[place], *highest])
        lines.append([_name(forecast, place), *figures, percent(chances[place], 0)])
    caption = "The chance is that of passing the cap at one step or more."
    if len(chances) > 1:
        caption += f" Of all {len(chances):,} series, about {chances.sum():,.0f} are expected to."
    header = ["Series", "Cap", "Highest median", "Highest q0.95", "Chance"]
    return TextTable(
        header, lines, "Most likely to pass the cap", caption, bars=list(chances[places])
    )

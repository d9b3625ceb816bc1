"""Times at offsets from UTC, in a named zone, since polars has no others."""

from datetime import timedelta

import polars as pl

_WHOLE_HOURS = [f"Etc/GMT{-hours:+d}" for hours in range(-12, 15)]
# One zone for each common set of offsets that is no fixed whole hour.
_ZONES = (
    *("Europe/Berlin", "Europe/London", "Europe/Athens", "Atlantic/Azores", "Africa/Cairo"),
    *("America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles"),
    *("America/Anchorage", "America/Halifax", "America/St_Johns", "America/Mexico_City"),
    *("America/Santiago", "America/Sao_Paulo", "Asia/Jerusalem", "Asia/Tehran", "Asia/Kolkata"),
    *("Asia/Kathmandu", "Asia/Kabul", "Asia/Yangon", "Australia/Sydney", "Australia/Adelaide"),
    *("Australia/Darwin", "Pacific/Auckland"),
)


def in_zone(instants: pl.Series, offsets: pl.Series | timedelta) -> pl.Series:
    """Return ``instants`` in a zone whose clocks are ahead of UTC by ``offsets``.

    If no zone's are, times at one offset keep their clock and lose the zone. Others stay in UTC.

    Examples
    --------
    >>> noon = pl.Series(["2026-01-31T12:00Z"]).str.to_datetime("%Y-%m-%dT%H:%M%#z")
    >>> str(in_zone(noon, timedelta(hours=5.5))[0])
    '2026-01-31 17:30:00+05:30'
    """
    instants = instants.dt.convert_time_zone("UTC")
    wall = (instants.dt.replace_time_zone(None) + offsets).alias(instants.name)
    sample = pl.DataFrame({"wall": wall, "instant": instants}).with_columns(offset=offsets)
    week = pl.col("wall").dt.truncate("1w").alias("week")
    sample = sample.drop_nulls().group_by(week, "offset").first()
    for zone in ("UTC", *_WHOLE_HOURS, *_ZONES):
        shown = sample["instant"].dt.convert_time_zone(zone).dt.replace_time_zone(None)
        if (shown == sample["wall"]).all():
            return instants.dt.convert_time_zone(zone)
    return wall if sample["offset"].n_unique() == 1 else instants

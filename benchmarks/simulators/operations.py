"""Simulated flows, counts and waits: river peaks, shop demand and delivery times."""

import numpy as np
import pandas as pd
from scipy import special, stats

from benchmarks.simulators.columns import category, effects, with_gaps
from benchmarks.simulators.truth import Draw


def river_peaks(n: int, rng: np.random.Generator) -> Draw:
    """Generalised extreme values, driven by rain on wet soil and by melting snow."""
    day = np.datetime64("2012-01-01") + rng.integers(3653, size=n).astype("m8[D]")
    winter = np.cos(2 * np.pi * (pd.DatetimeIndex(day).day_of_year.to_numpy() - 20) / 365.25)
    rain = rng.gamma(1.3, 14, n).round(1)
    soil = with_gaps(rng, rng.beta(3 + 1.5 * winter, 3).round(2), 0.15)
    temperature = (10 - 9 * winter + rng.normal(0, 4, n)).round(1)
    snow = (np.maximum(winter, 0) * rng.exponential(25, n)).round()
    gauge, gauge_code = category(rng, n, "gauge", 12, skew=0.2)
    x = pd.DataFrame(
        {
            "day": day.astype("datetime64[ms]"),
            "rain": rain,
            "soil": soil,
            "temperature": temperature,
            "snow": snow,
            "gauge": gauge,
            "wind": rng.weibull(2, n).round(2),
            "pressure": (1015 - 0.2 * rain + rng.normal(0, 7, n)).round(),
        }
    )
    catchment = np.exp(effects(7, 12, 0.4))[gauge_code]
    runoff = rain * special.expit(7 * (np.nan_to_num(soil, nan=0.5) - 0.5) + rain / 50)
    melt = np.minimum(snow, 3 * np.maximum(temperature, 0))
    flow = catchment * (30 + 9 * winter + 2.2 * runoff + 1.2 * melt)
    peak = stats.genextreme(-0.2, loc=flow, scale=catchment * (3 + 0.5 * runoff + 0.15 * melt))
    return Draw(x, peak.rvs(n, rng), peak.cdf)


def shop_demand(n: int, rng: np.random.Generator) -> Draw:
    """Negative binomial counts of 120 products, which are more erratic under a promotion."""
    product, code = category(rng, n, "product", 120, skew=0.6)
    shop, shop_code = category(rng, n, "shop", 10, skew=0.3)
    weekday = rng.integers(7, size=n)
    promotion = rng.random(n) < 0.2
    discount = promotion * rng.choice([0.1, 0.2, 0.3, 0.5], n)
    list_price = np.exp(1.5 + effects(8, 120, 0.6))[code].round(2)
    temperature = rng.normal(14, 8, n).round()
    department = code % 6
    x = pd.DataFrame(
        {
            "product": product,
            "department": np.char.add("department_", department.astype(str)),
            "shop": shop,
            "weekday": np.array(["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"])[weekday],
            "promotion": promotion,
            "discount": discount,
            "list_price": list_price,
            "temperature": temperature,
        }
    )
    week = np.array([-0.15, -0.2, -0.1, 0, 0.25, 0.45, 0.05])[weekday]
    weather = effects(9, 6, 0.025)[department] * (temperature - 14)
    log_mean = 3.2 - 0.7 * np.log(list_price) - 1.6 * np.log1p(-discount) + week + weather
    mean = np.exp(log_mean + effects(10, 120, 0.4)[code] + effects(11, 10, 0.3)[shop_code])
    steadiness = np.where(promotion, 2.0, 6.0)
    sold = stats.nbinom(steadiness, steadiness / (steadiness + mean))
    return Draw(x, sold.rvs(n, rng).astype(float), sold.cdf)


def delivery_times(n: int, rng: np.random.Generator) -> Draw:
    """Hours set by rules with sharp edges, plus a Weibull delay, written off at 240 hours."""
    distance = rng.lognormal(5.3, 0.9, n).round()
    weight = rng.lognormal(1, 1.2, n).round(1)
    hour, weekday = rng.integers(24, size=n), rng.integers(7, size=n)
    carrier, carrier_code = category(rng, n, "carrier", 5, skew=0.5)
    express, abroad = rng.random(n) < 0.25, rng.random(n) < special.expit(distance / 200 - 3)
    backlog = rng.beta(4, 3, n).round(2)
    x = pd.DataFrame(
        {
            "distance": distance,
            "weight": weight,
            "hour": hour,
            "weekday": weekday,
            "carrier": carrier,
            "express": express,
            "abroad": abroad,
            "backlog": backlog,
            "value": rng.lognormal(4, 1, n).round(2),
            "items": rng.geometric(0.5, n),
        }
    )
    missed_cutoff = hour >= np.where(express, 18, 14)
    over_weekend = ~express & ((weekday == 5) | ((weekday == 4) & missed_cutoff))
    haul = np.array([6, 14, 26, 44])[np.digitize(distance, [100, 400, 1000])]
    planned = haul * np.where(express, 0.6, 1) + 14 * missed_cutoff + 36 * over_weekend
    planned = planned + 18 * (weight > 20)
    delay = 6 * np.exp(effects(12, 5, 0.3))[carrier_code] * (1 + 1.5 * (backlog > 0.8))
    shape = np.where(abroad, 0.8, 1.4)
    hours = stats.weibull_min(shape, loc=planned, scale=delay * (1 + 1.5 * abroad))
    cap = 240
    return Draw(x, np.minimum(hours.rvs(n, rng), cap), lambda t: np.where(t < cap, hours.cdf(t), 1))

"""Simulated amounts of money: bills, wages, trading profits, rents and claims."""

import numpy as np
import pandas as pd
from scipy import special, stats

from benchmarks.simulators.columns import category, correlated, effects, with_gaps
from benchmarks.simulators.truth import Draw


def hospital_bills(n: int, rng: np.random.Generator) -> Draw:
    """Two gamma modes: a routine stay, or one with complications at four times the cost."""
    age = rng.integers(18, 90, n)
    bmi = rng.gamma(25, 1.15, n).round(1)
    smoker, emergency = rng.random(n) < 0.2, rng.random(n) < 0.3
    conditions = rng.poisson(0.3 + age / 60)
    ward, ward_code = category(rng, n, "ward", 6, skew=0.5)
    x = pd.DataFrame(
        {
            "age": age,
            "bmi": bmi,
            "smoker": smoker,
            "emergency": emergency,
            "conditions": conditions,
            "ward": ward,
            "sex": rng.choice(["female", "male"], n),
            "children": rng.poisson(1.1, n),
        }
    )
    base = 1500 + 0.9 * age**2 + 900 * conditions + 5000 * smoker * (bmi > 30)
    base = base * np.exp(effects(1, 6, 0.25)[ward_code])
    risk = special.expit(-3.2 + 0.025 * (age - 50) + 0.4 * conditions + 1.1 * emergency)
    routine, complicated = stats.gamma(12, scale=base / 12), stats.gamma(4, scale=base)
    y = np.where(rng.random(n) < risk, complicated.rvs(n, rng), routine.rvs(n, rng))
    return Draw(x, y, lambda t: (1 - risk) * routine.cdf(t) + risk * complicated.cdf(t))


def wages(n: int, rng: np.random.Generator) -> Draw:
    """Dagum incomes from a survey of 30 columns, of which 21 have no effect."""
    schooling = rng.choice(5, n, p=[0.1, 0.3, 0.25, 0.25, 0.1])
    experience = rng.uniform(0, 42, n).round()
    hours = np.where(rng.random(n) < 0.6, 40, rng.triangular(10, 42, 70, n).round())
    occupation, job = category(rng, n, "job", 40, skew=0.7)
    self_employed, city = rng.random(n) < 0.15, rng.random(n) < 0.55
    answers = correlated(rng, n, 24, rho=0.35)
    x = pd.DataFrame(
        {
            "schooling": np.array(["none", "school", "college", "bachelor", "master"])[schooling],
            "experience": experience,
            "hours": hours,
            "occupation": occupation,
            "self_employed": self_employed,
            "city": city,
        }
        | {f"answer_{i}": answer.round(2) for i, answer in enumerate(answers)}
    )
    career = (0.04 + 0.004 * schooling) * experience - 0.0008 * experience**2
    skill = 0.12 * answers[0] + 0.08 * answers[1] - 0.05 * answers[2]
    log_rate = 2.3 + 0.14 * schooling + career + skill + effects(2, 40, 0.2)[job] + 0.12 * city
    power = 5.5 - 2.0 * self_employed - 0.2 * schooling
    income = stats.burr(power, 0.7, scale=50 * hours * np.exp(log_rate))
    return Draw(x, income.rvs(n, rng), income.cdf)


def trading_profits(n: int, rng: np.random.Generator) -> Draw:
    """Signed profits with two heavy tails (a skewed t). Most of the signal is in the spread."""
    factors = correlated(rng, n, 10, rho=0.2)
    volatility = rng.lognormal(0, 0.4, n).round(3)
    position = (rng.lognormal(3, 0.6, n) * rng.choice([-1, 1], n)).round(1)
    desk, desk_code = category(rng, n, "desk", 8, skew=0.3)
    news_day = rng.random(n) < 0.12
    x = pd.DataFrame(
        {"volatility": volatility, "position": position, "desk": desk, "news_day": news_day}
        | {f"factor_{i}": factor.round(3) for i, factor in enumerate(factors)}
    )
    drift = position * (0.3 * np.tanh(factors[0]) + 0.15 * factors[1] * factors[2])
    spread = np.abs(position) ** 0.8 * volatility * (1 + 0.8 * news_day)
    spread = spread * np.exp(effects(3, 8, 0.2)[desk_code])
    lean = 0.5 * np.tanh(factors[3])
    profit = stats.jf_skew_t(2.5 + lean, 2.5 - lean, loc=drift, scale=spread)
    return Draw(x, profit.rvs(n, rng), profit.cdf)


def rents(n: int, rng: np.random.Generator) -> Draw:
    """Double Pareto rents over a map with several dear districts, let by 300 agents."""
    east, north = rng.normal(0, 6, (2, n)).round(2)
    area = rng.lognormal(4.1, 0.45, n).round()
    built = with_gaps(rng, rng.triangular(1880, 1985, 2024, n).round(), 0.2)
    floor = rng.geometric(0.3, n) - 1
    lift, furnished = rng.random(n) < special.expit(floor - 3), rng.random(n) < 0.25
    agent, agent_code = category(rng, n, "agent", 300)
    x = pd.DataFrame(
        {
            "east": east,
            "north": north,
            "area": area,
            "rooms": np.maximum(area / 28 + rng.normal(0, 0.6, n), 1).round(),
            "built": built,
            "floor": floor,
            "lift": lift,
            "furnished": furnished,
            "agent": agent,
            "heating": rng.choice(["gas", "district", "electric", "oil"], n),
        }
    )
    districts = [(0, 0, 5, 0.6), (5, 4, 2, 0.45), (-6, 2, 1.5, 0.5), (2, -7, 3, -0.3)]
    location = sum(
        height * np.exp(-((east - e) ** 2 + (north - m) ** 2) / (2 * width**2))
        for e, m, width, height in districts
    )
    charm = np.nan_to_num(((built - 1965) / 60) ** 2, nan=0.1)
    storey = np.minimum(floor, 8) * np.where(lift, 0.02, -0.025)
    log_rent = 3 + 0.85 * np.log(area) + location + 0.12 * charm + storey + 0.15 * furnished
    log_rent = log_rent + effects(4, 300, 0.08)[agent_code]
    spread = 0.07 + 0.08 * np.maximum(location, 0) + 0.04 * furnished
    law = stats.laplace_asymmetric(0.75, loc=log_rent, scale=spread)
    # The chance of a rent below 1 is negligible, so the floor only keeps the logarithm finite.
    return Draw(x, np.exp(law.rvs(n, rng)), lambda t: law.cdf(np.log(np.maximum(t, 1))))


def property_claims(n: int, rng: np.random.Generator) -> Draw:
    """Five in six are zero. The rest are Lomax, with a heavier tail without a sprinkler."""
    insured = (rng.lognormal(6, 0.8, n).round()) * 1000
    trade, trade_code = category(rng, n, "trade", 25, skew=0.8)
    building_age = rng.gamma(2.5, 14, n).round()
    sprinkler = rng.random(n) < 0.35
    flood_zone = rng.choice(4, n, p=[0.55, 0.25, 0.15, 0.05])
    past_claims = rng.negative_binomial(1, 0.65, n)
    years = np.minimum(rng.uniform(0.1, 2, n), 1).round(2)
    x = pd.DataFrame(
        {
            "insured": insured,
            "trade": trade,
            "building_age": building_age,
            "sprinkler": sprinkler,
            "flood_zone": flood_zone,
            "past_claims": past_claims,
            "years": years,
            "broker": category(rng, n, "broker", 60)[0],
            "payment": rng.choice(["monthly", "yearly"], n),
        }
    )
    size = insured / 400_000
    log_rate = -2.1 + 0.3 * np.log(size) + effects(5, 25, 0.35)[trade_code]
    log_rate = log_rate + 0.5 * np.log1p(past_claims) + 0.1 * flood_zone**2
    chance = -np.expm1(-years * np.exp(log_rate + 0.008 * building_age))
    scale = 9000 * size**0.55 * np.exp(effects(6, 25, 0.25)[trade_code])
    cost = stats.lomax(np.where(sprinkler, 3.5, 2.2), scale=scale)
    y = np.where(rng.random(n) < chance, cost.rvs(n, rng), 0)
    return Draw(x, y, lambda t: (t >= 0) * (1 - chance * cost.sf(t)))

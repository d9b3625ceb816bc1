"""``tailwise demo``."""

import shlex
from pathlib import Path

from tailwise import cli


def demo(*, out: Path = Path("demo")) -> int:
    """Run both jobs on simulated data: fit house prices, and forecast data usage.

    Parameters
    ----------
    out
        The folder for the simulated files, and for each job's model, metrics and report.
    """
    from tailwise.data import write_table
    from tailwise.datasets import make_prices, make_usage

    houses, usage = out / "simulated_houses.csv", out / "simulated_usage.csv"
    sales = make_prices(10_000, random_state=0)
    write_table(sales.X.with_columns(price=sales.y.round()), houses)
    accounts = make_usage(300, random_state=0)
    write_table(accounts.rename({"unique_id": "account", "ds": "month", "y": "gigabytes"}), usage)
    jobs = {
        "prices": ["fit", str(houses), "--target", "price", "--group", "district"],
        "usage": [
            *("forecast", str(usage), "--id", "account", "--time", "month"),
            *("--target", "gigabytes", "--horizon", "6", "--group", "region", "--cap", "allowance"),
        ],
    }
    for name, words in jobs.items():
        command = [*words, "--out", str(out / name)]
        print(f"$ tailwise {shlex.join(command)}", flush=True)
        if status := cli.run(command):
            return status
        print()
    return 0

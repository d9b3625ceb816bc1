"""``tailwise check``."""

from pathlib import Path

FAILED = 1


def check(run: Path, /, *, accept: Path) -> int:
    """Hold a run against accepted ranges. The exit status is 0 if all hold, and 1 if one fails.

    Parameters
    ----------
    run
        The --out folder of fit, forecast or audit, or its metrics.json.
    accept
        A TOML file whose accept table has lines like: coverage_90 = { min = 0.87, max = 0.93 }
    """
    from tailwise import evaluation

    result = evaluation.check(run, accept)
    print(result)
    return 0 if result.passed else FAILED

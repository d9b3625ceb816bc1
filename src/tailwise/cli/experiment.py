"""``tailwise experiment``."""

from pathlib import Path

from tailwise.cli.options import NO_FLAGS, ReadFlags, progress
from tailwise.cli.run_options import Cores, Ray, Retry, Track


def experiment(
    plan: Path,
    /,
    *,
    out: Path | None = None,
    n_jobs: Cores = None,
    ray: Ray = None,
    track: Track = (),
    retry: Retry = False,
    flags: ReadFlags = NO_FLAGS,
) -> int:
    """Run a grid or a search from a TOML plan.

    Each trial is stored as it finishes, and a rerun does only what is missing. The exit status is
    1 if the best trial is outside the plan's accepted ranges.

    Parameters
    ----------
    plan
        A TOML file. The paths inside it are relative to it.
    out
        The folder for the results and the report, in place of the plan's own.
    """
    from tailwise import experiments

    results = experiments.experiment(
        plan,
        out=out,
        read=flags.options(),
        n_jobs=n_jobs,
        ray=ray,
        track=track,
        retry=retry,
        progress=progress,
    )
    print(results.summary())
    return int(results.checked is not None and not results.checked.passed)

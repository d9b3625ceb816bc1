"""Run the trials that have no stored result, and record each one as it finishes."""

import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from tailwise.atomic import recover
from tailwise.errors import DataError
from tailwise.experiments.fitting import run_trial
from tailwise.experiments.store import Store
from tailwise.experiments.tracking import Tracker, as_names
from tailwise.experiments.trials import Entry, Result, Study, Trial
from tailwise.runners import Failure, Runner, open_runner
from tailwise.verdicts import formats

Progress = Callable[[str], None]
TRIALS_FOLDER = "trials"


def say_nothing(message: str) -> None:
    """Stand in where the caller wants no progress."""


@dataclass(frozen=True)
class RunOptions:
    """Where trials run, and who hears of them. None of this is part of a trial's key."""

    out: Path | None
    n_jobs: int | None
    ray: str | None
    track: Sequence[str]
    retry: bool
    progress: Progress


class Session(ExitStack):
    """A context in which trials run. Workers start with the first missing trial, and stay."""

    def __init__(self, study: Study, options: RunOptions, n_at_once: int = 1) -> None:
        super().__init__()
        if options.track and options.out is None:
            raise DataError("track writes into a folder. Name one with out.")
        self._study, self._options, self._n_at_once = study, options, n_at_once
        self._store = Store(options.out and options.out / TRIALS_FOLDER)
        self._trackers = [Tracker(name, options.out or "") for name in as_names(options.track)]
        if options.out and options.out.is_file():
            raise DataError(f"{options.out} is a file. Name a folder to write into.")
        if options.out:
            recover(options.out)
        if options.out and any(options.out.glob("*.tailwise")):
            raise DataError(
                f"{options.out} holds a model, with its own report. Choose another out."
            )
        self._runner: Runner | None = None
        self._asked: dict[str, Trial] = {}
        self._seen: dict[str, Entry] = {}

    def run(self, trials: Sequence[Trial]) -> list[Result]:
        """Return each trial's result."""
        keys = [self._study.key(trial) for trial in trials]
        missing = []
        for key, trial in zip(keys, trials, strict=True):
            if key in self._asked:
                continue
            self._asked[key] = trial
            stored = self._store.get(key)
            if stored is None or (stored.error and self._options.retry):
                missing.append(trial)
            else:
                self._track(key, trial, stored)
        if missing:
            self._run_missing(missing)
        return [self._seen[key].result for key in keys]

    def entries(self) -> list[Entry]:
        """Return each distinct trial so far, in the order asked. At least one has worked."""
        entries = [self._seen[key] for key in self._asked]
        if all(entry.result.error for entry in entries):
            # The fault then lies in the data or the set-up, and a rerun should try again.
            for key in self._asked:
                self._store.discard(key)
            raise DataError(f"Every trial failed. {entries[0].name}: {entries[0].result.error}")
        return entries

    def _run_missing(self, trials: list[Trial]) -> None:
        study, options = self._study, self._options
        if self._runner is None:
            stored = f", after {len(self._seen):,} stored" if self._seen else ""
            options.progress(f"Starting {formats.counted(len(trials), 'trial')}{stored}")
            gpu = any(str(trial.settings.get("device")).startswith("cuda") for trial in trials)
            n_tasks = max(len(trials), self._n_at_once)
            runner = open_runner(n_tasks=n_tasks, n_jobs=options.n_jobs, ray=options.ray, gpu=gpu)
            self._runner = self.enter_context(runner)
        for trial, result in self._runner.map(run_trial, (study, self._runner.n_threads), trials):
            if isinstance(result, Failure):
                result = Result(
                    settings=trial.settings, fingerprint=study.fingerprint, error=result.message
                )
            key = study.key(trial)
            self._store.put(key, result)
            outcome = self._outcome(result)
            self._track(key, trial, result)
            options.progress(f"{len(self._seen):>4}  {formats.label(trial.name, 80)}: {outcome}")

    def _track(self, key: str, trial: Trial, result: Result) -> None:
        """Give a result to the trackers that lack it, whenever it was run."""
        # The name becomes a folder's, and may hold any text of the user's.
        name = "-".join([*re.findall(r"[\w.]+", trial.name[:80], re.ASCII), key[:8]])
        for tracker in self._trackers:
            if not result.error and tracker.names[0] not in result.tracked:
                tracker.log(name, trial.settings, result.curves, result.metrics)
                result = result.model_copy(update={"tracked": result.tracked + tracker.names})
                self._store.put(key, result)
        self._seen[key] = Entry(trial.name, result)

    def _outcome(self, result: Result) -> str:
        if result.error is None:
            return f"CRPS {formats.number(result.metrics['crps'], 4)}, in {result.seconds:.1f} s"
        if any(entry.result.error == result.error for entry in self._seen.values()):
            return "failed, as an earlier one did."
        return f"failed. {result.error}"

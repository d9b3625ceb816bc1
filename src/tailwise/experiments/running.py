"""Carry out a plan."""

from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path

from tailwise.atomic import PathLike
from tailwise.data import ReadOptions
from tailwise.errors import DataError
from tailwise.experiments.arguments import OF_THE_TASK, applicable
from tailwise.experiments.inputs import Inputs, read_inputs
from tailwise.experiments.leaderboard import Leaderboard, as_text
from tailwise.experiments.plan import ExperimentPlan
from tailwise.experiments.results import Results
from tailwise.experiments.search import search
from tailwise.experiments.session import Progress, RunOptions, Session, say_nothing
from tailwise.experiments.tracking import as_names
from tailwise.experiments.trials import Entry, Study, Trial, TrialSettings
from tailwise.verdicts.formats import label

_UNTUNED = "untuned"


def experiment(
    plan: PathLike,
    *,
    out: PathLike | None = None,
    read: ReadOptions | None = None,
    n_jobs: int | None = None,
    ray: str | None = None,
    track: Sequence[str] = (),
    retry: bool = False,
    progress: Progress = say_nothing,
) -> Results:
    """Run the trials of a TOML plan that have no stored result, and write the files of the run.

    Parameters
    ----------
    plan : path
        The paths inside it are relative to it.
    out : path, optional
        In place of the plan's own.
    read, track
        Added to the plan's own.
    n_jobs, ray, retry, progress
        As for :func:`compare`.
    """
    path = Path(plan)
    given = ExperimentPlan.from_file(path)
    file = _beside(path, given.data)
    folder = Path(out) if out else _beside(path, given.out or f"runs/{path.stem}")
    options = RunOptions(folder, n_jobs, ray, [*given.track, *as_names(track)], retry, progress)
    targets = given.targets()
    reading = _merged(given.read_options(), read or ReadOptions())
    is_panel = "horizon" in {*given.fixed(), *given.varied()}
    inputs = read_inputs(
        file, reading, given.fixed(), progress, is_panel=is_panel, other_targets=targets
    )
    study = Study(inputs.frame, inputs.targets, given.held_out, given.n_origins, given.seed)
    final = None
    with Session(study, options, given.n_at_once if given.search else 1) as session:
        if given.grid:
            session.run([_trial(given, inputs, choice) for choice in given.combinations()])
            board = Leaderboard.of(session.entries(), given.score)
        else:
            board = _search(given, inputs, session)
            progress(f"The winner is {board.best.name}. It is now scored on the test rows.")
            final = _test_the_winner(given, inputs, session, board)
    subtitle = f"Experiment {label(path.name, 60)}, on {label(file.name, 60)}"
    results = Results(
        board, subtitle, folder, inputs.notes, list(given.varied()), given.accept, final
    )
    results.write(folder, inputs=[path, file])
    return results


def _beside(plan: Path, path: str) -> Path:
    joined = plan.parent / Path(path).expanduser()
    return joined.resolve() if ".." in joined.parts else joined


def _trial(
    plan: ExperimentPlan, inputs: Inputs, choice: TrialSettings, *, tuning: bool = False
) -> Trial:
    settings = applicable(inputs.settle(choice))
    used = {
        key: settings.get(key, False) for key in choice if key in applicable(inputs.fixed | choice)
    }
    shown = [key for key in used if plan.varied()[key] != [choice[key]]] or used
    name = ", ".join(f"{key}={as_text(used[key])}" for key in shown)
    return Trial(name, settings, tuning)


def _search(plan: ExperimentPlan, inputs: Inputs, session: Session) -> Leaderboard:
    def score_round(choices: list[TrialSettings]) -> list[float | None]:
        results = session.run([_trial(plan, inputs, choice, tuning=True) for choice in choices])
        if OF_THE_TASK & set(plan.search):
            return [None if r.error else -r.metrics[f"gain_{plan.score}"] for r in results]
        return [result.metrics.get(plan.score) for result in results]

    search(plan.search, score_round, plan.n_trials, plan.n_at_once, plan.seed)
    return Leaderboard.of(session.entries(), plan.score)


def _test_the_winner(
    plan: ExperimentPlan, inputs: Inputs, session: Session, board: Leaderboard
) -> Leaderboard:
    """Fit the winner on all the training rows, and beside it the same task without tuning."""
    chosen = board.best.result.settings
    task = {name: chosen.get(name, False) for name in OF_THE_TASK if name in plan.search}
    trials = [Trial(board.best.name, chosen), Trial(_UNTUNED, applicable(inputs.settle(task)))]
    results = session.run(trials)
    if results[0].error:
        raise DataError(f"The winner, {board.best.name}, failed its final fit: {results[0].error}")
    entries = [Entry(trial.name, result) for trial, result in zip(trials, results, strict=True)]
    return Leaderboard.of(entries, plan.score)


def _merged(own: ReadOptions, extra: ReadOptions) -> ReadOptions:
    """Add lists together, and let any other option that is given replace the plan's."""
    given = {f.name: v for f in fields(extra) if (v := getattr(extra, f.name)) is not None}
    lists = {name: getattr(own, name) + v for name, v in given.items() if isinstance(v, tuple)}
    return replace(own, **(given | lists))

"""The ``tailwise`` command. Each subcommand parses, calls and prints."""

import io
import os
import signal
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from tailwise.errors import DataError

# Each is the function of that name in the module of that name, imported on use.
COMMANDS = {
    "demo": "Run both jobs on simulated data.",
    "inspect": "Show how a file is read, and what looks wrong in it.",
    "fit": "Fit a table, and write the model, its metrics and a report.",
    "predict": "Predict new rows, or forecast from newer history, with a saved model.",
    "forecast": "Forecast one series or many, with bands, peaks and groups.",
    "audit": "Report on any other model's predictions.",
    "check": "Hold a run against accepted ranges.",
    "compare": "Try losses and models side by side, on the same splits.",
    "experiment": "Run a grid or a search from a TOML plan.",
}
BAD_INPUT = 2
INTERRUPTED = 130
PIPE_CLOSED = 141

app = App(
    name="tailwise",
    help="Regression and forecasting where the extremes matter.",
    default_parameter=Parameter(negative=()),
    result_action="return_int_as_exit_code_else_zero",
    exit_on_error=False,
    suppress_keyboard_interrupt=False,
)
for place, (name, summary) in enumerate(COMMANDS.items()):
    app.command(f"tailwise.cli.{name}:{name}", name=name, help=summary, sort_key=place)


def run(arguments: Sequence[str]) -> int:
    """Run one command and return its exit status: 0 done, 1 a check failed, 2 bad input."""
    try:
        return app(list(arguments))
    except CycloptsError:
        return BAD_INPUT  # Cyclopts has printed it.
    except BrokenPipeError:  # As with `| head`. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except (DataError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        print("Stopped.", file=sys.stderr)
        return INTERRUPTED


def main() -> None:
    """Run the command line."""
    # A polite kill unwinds as Ctrl-C does, so that unfinished files are removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):  # Not every terminal can show every name.
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.exit(run(sys.argv[1:]))

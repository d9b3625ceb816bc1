"""Flags that set up a forecaster."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from tailwise.cli.model_options import ModelFlags
from tailwise.cli.options import Values, parse_numbers


@Parameter(name="*", group="The model")
@dataclass(frozen=True)
class ForecasterFlags(ModelFlags):
    """Arguments of ``TailForecaster``.

    Parameters
    ----------
    model
        A baseline (last_value, past_mean, seasonal_naive) or a classic recipe (lstm, transformer,
        xgboost, hybrid, regimes).
    freq
        The step, such as 15min, h, d, b (business days), w, mo, q or y. By default, inferred.
    season
        The steps in one cycle, or 1 for none. By default, inferred.
    windows
        The lengths of the rolling windows, in steps.
    per_col
        Learn the target's ratio to this column. Answers stay in the target's units.
    duplicates
        What to do with rows that share a series and a time.
    weight_col
        A column of temporal weights for stretched_mse.
    pretrained
        A Chronos-2 model to add to the blend: amazon/chronos-2, or a folder.
    """

    preset: Annotated[str, Parameter(parse=False)] = "default"
    model: str | None = None
    freq: str | None = None
    season: int | None = None
    windows: Values = ()
    per_col: Annotated[str | None, Parameter(name="--per", alias="--per-col")] = None
    duplicates: Literal["error", "sum", "mean"] = "error"
    weight_col: Annotated[str | None, Parameter(name="--weight", alias="--weight-col")] = None
    pretrained: str | None = None

    def arguments(self) -> dict[str, Any]:
        given = super().arguments()
        del given["preset"]
        lengths = [
            int(n) if n.is_integer() else n for n in parse_numbers(self.windows, "--windows")
        ]
        return given | {"windows": lengths or None}


DEFAULT_FORECASTER = ForecasterFlags()

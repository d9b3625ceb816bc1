"""The arguments of ``TailForecaster``, for ``forecast``, ``compare`` and plans.

The horizon and the target are not here: each command asks for those itself.
"""

from typing import Literal

from tailwise.registry.options import Option, shared_options

FORECASTER_OPTIONS = {
    "id_col": Option(
        list[str],
        'The columns that name a series, or "none". By default, inferred.',
        ("--id",),
        decides="rows",
    ),
    "time_col": Option(
        list[str],
        "The columns that hold the time. By default, inferred.",
        ("--time",),
        decides="rows",
    ),
    "freq": Option(
        str,
        "The step, such as 15min, h, d, b (business days), w, mo, q or y. By default, inferred.",
        decides="rows",
    ),
    "season": Option(int, "The steps in one cycle, or 1 for none. By default, inferred."),
    "windows": Option(list[int], "The lengths of the rolling windows, in steps."),
    "known_cols": Option(list[str], "Covariates whose coming values are known.", ("--known",)),
    "per_col": Option(
        str,
        "Learn the target's ratio to this column. Answers stay in the target's units.",
        ("--per",),
        decides="values",
    ),
    "duplicates": Option(
        Literal["error", "sum", "mean"],
        "What to do with rows that share a series and a time. By default, an error.",
        decides="values",
    ),
    "weight_col": Option(
        str, "A column of temporal weights for stretched_mse.", ("--weight",), loss="stretched_mse"
    ),
    "pretrained": Option(
        str,
        "A Chronos-2 model to add to the blend: amazon/chronos-2, or a folder.",
        model="default",
    ),
    **shared_options("panel"),
}

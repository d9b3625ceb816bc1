"""The arguments of ``TailRegressor``, for ``fit``, ``compare`` and plans."""

from tailwise.registry.options import Option, shared_options

REGRESSOR_OPTIONS = {
    "exposure_col": Option(
        str, "A column that the target is proportional to, such as years insured.", ("--exposure",)
    ),
    # The estimator takes this column's values, as the sample_weight of fit.
    "weight_col": Option(
        str, "A column of row weights.", ("--weight", "--sample-weight"), decides="values"
    ),
    "time_col": Option(
        str,
        "A column of times. The latest rows are held out, as the future will be.",
        ("--time",),
        decides="rows",
    ),
    "split_col": Option(
        str,
        "A column, such as a customer, whose rows stay on one side of each split.",
        ("--split",),
        decides="rows",
    ),
    "categorical": Option(None, "The commands take it among the flags for reading the file."),
    "preset": Option(str, '"best" takes more time for more accuracy.'),
    **shared_options("table"),
}

"""Two rows of a panel that share a series and a time."""

from tailwise.errors import DataError


def repeat_error(first: int, second: int, series: object | None, time: object) -> DataError:
    """Return the refusal of rows ``first`` and ``second``. ``series`` is None without an id."""
    where = f"at {time}" if series is None else f"in {series!r} at {time}"
    return DataError(
        f"Rows {first} and {second} are both {where}. To combine such rows, pass "
        "duplicates='sum' or 'mean' (--duplicates sum or mean). If they are of different series, "
        "name the column that tells them apart with id_col= (--id)."
    )

"""The largest inputs that Tailwise accepts. ``docs/files.md`` lists them for users."""

from tailwise.errors import DataError

MAX_COLUMNS = 20_000
MAX_CELL_LENGTH = 100_000  # Characters. A spreadsheet's own limit is 32,767.
MAX_LINE_BYTES = 16 * 2**20
MAX_SHEET_CELLS = 100_000_000  # In the rectangle that a sheet uses.
FREE_SHEET_CELLS = 5_000_000  # Above this, the rectangle must be in proportion to the sheet's XML.
XML_BYTES_PER_CELL = 25  # A cell with a value takes at least this many.
FREE_TABLE_BYTES = 384 * 2**20  # Of memory. Above this, it must be in proportion to the file.
TABLE_BYTES_PER_BYTE = 2.5
MAX_PARQUET_CELLS = 2_000_000_000  # In a file that is read whole.
MAX_CATEGORIES = 2_000_000  # In one feature.
MAX_GROUPS = 10_000  # That each get figures of their own in metrics.json.
MAX_HORIZON = 10_000
MAX_FORECAST_ROWS = 20_000_000  # Series times horizon.
MAX_GRID_CELLS = 200_000_000  # Series times steps, once a panel's gaps are filled.
MAX_DRAWS = 500_000_000  # Values returned by one call: rows times draws.
MAX_BALANCED_BATCH = 8192  # Rows that BalancedMSELoss compares pair by pair.
MAX_UNPACKED_BYTES = 16 * 2**30  # Of a gzipped file or a workbook.
MAX_UNPACK_RATIO = 300  # Tables pack 3 to 50 times. Applies above FREE_UNPACKED_BYTES.
FREE_UNPACKED_BYTES = 64 * 2**20


def require_within(count: int, limit: int, what: str, remedy: str) -> None:
    """Raise a ``DataError`` if ``count``, a number of ``what``, is past ``limit``.

    Examples
    --------
    >>> require_within(12, 10, "steps in the horizon", "Use a coarser frequency.")
    Traceback (most recent call last):
    tailwise.errors.DataError: Too many steps in the horizon: 12, and the limit is 10. Use a coarser frequency.
    """  # noqa: E501
    if count > limit:
        raise DataError(f"Too many {what}: {count:,}, and the limit is {limit:,}. {remedy}")

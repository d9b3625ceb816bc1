"""Tables that read well in a terminal and can be pasted into the docs."""

from collections.abc import Sequence


def table(rows: Sequence[dict[str, object]]) -> str:
    """Format rows under their keys. A key that a row lacks leaves its cell empty."""
    if not rows:
        return ""
    header = list(dict.fromkeys(key for row in rows for key in row))
    cells = [header, *([str(row.get(key, "")) for key in header] for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    lines = (" | ".join(map(str.ljust, line, widths)) for line in cells)
    return "\n".join(f"| {line} |" for line in lines)


def number(value: float) -> str:
    """Give three significant digits, without an exponent."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}"

"""Markdown tables that also read well as plain text."""

from collections.abc import Iterable, Sequence


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table with its columns padded to one width."""
    cells = [[cell.replace("|", r"\|") for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def number(value: float) -> str:
    """Three significant figures, or all the whole digits of a large number."""
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"

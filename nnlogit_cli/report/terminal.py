"""Tables for a terminal. They are laid out here, since Rich takes seconds over a long one."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import IO

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style

from nnlogit_cli.report.table import Row, Table, wrapped

_TITLE_STYLE = Style(bold=True)
_MARKED_STYLE = Style(bold=True, color="green")

Line = tuple[str, Style | None]


def print_tables(tables: Iterable[Table], file: IO[str], styled: bool = True) -> None:
    """Print tables to a file. Unless `styled`, use no escape codes, whatever the environment."""
    # In a notebook Rich would display the tables itself, and write nothing to the file.
    console = Console(file=file, force_jupyter=False, color_system="auto" if styled else None)
    ascii_only = console.options.ascii_only
    lines: list[Line] = []
    for table in tables:
        lines += _table_lines(table.printable(), console.width, ascii_only)
    segments = []
    for text, style in lines[1:]:  # the first table needs no blank line above it
        segments += [Segment(text, style), Segment.line()]
    console.print(Segments(segments), crop=False)


def _table_lines(table: Table, width: int, ascii_only: bool) -> Iterator[Line]:
    """Yield a blank line, the title, the body and the notes, for each part of a table."""
    gap = next((gap for gap in (3, 2, 1) if table.fits(width, gap)), 2)
    parts = [(table, [])] if table.drawing else table.split_to_width(width, gap)
    for part, widths in parts:
        yield "", None
        yield from ((line, _TITLE_STYLE) for line in wrapped(part.title, width))
        if part.drawing:
            yield from ((line, None) for line in part.drawing(width, ascii_only))
        elif part.header:
            yield from _grid_lines(part, widths, gap, "-" if ascii_only else "─")
        for note in part.notes:
            yield from ((line, None) for line in wrapped(note, width))


def _grid_lines(table: Table, widths: Sequence[int], gap: int, dash: str) -> Iterator[Line]:
    """Yield the header and the rows, with names aligned to the left and numbers to the right."""

    def row_lines(row: Row, align_bottom: bool) -> list[str]:
        # To align at the bottom, turn the cells upside down, pad them, and turn the lines back.
        step = -1 if align_bottom else 1
        cells = [wrapped(cell, width)[::step] for cell, width in zip(row, widths, strict=True)]
        return [join_cells(line) for line in zip_longest(*cells, fillvalue="")][::step]

    def join_cells(cells: Row) -> str:
        padded = []
        for index, (cell, width) in enumerate(zip(cells, widths, strict=True)):
            padding = " " * (width - cell_len(cell))
            padded.append(cell + padding if index < table.keys else padding + cell)
        return (" " * gap).join(padded).rstrip()

    rule = dash * (sum(widths) + gap * (len(widths) - 1))
    for line in row_lines(table.header, align_bottom=True):
        yield line, _TITLE_STYLE
    for index, row in enumerate(table.rows):
        if index == 0 or index in table.rules:
            yield rule, None
        style = _MARKED_STYLE if index == table.marked else None
        for line in row_lines(row, align_bottom=table.continues_below(index)):
            yield line, style

"""Tables for a terminal. They are laid out here, since Rich takes seconds over a long one."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import IO

from rich.cells import cell_len
from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style

from nnlogit_cli.report.table import Row, Table, wrapped

_TITLE, _MARKED = Style(bold=True), Style(bold=True, color="green")

Line = tuple[str, Style | None]


def print_tables(tables: Iterable[Table], file: IO[str], styled: bool = True) -> None:
    """Unless `styled`, there are no escape codes, whatever the environment asks for. In a notebook
    Rich would display the tables itself and write nothing, so it is told that there is none."""
    console = Console(file=file, force_jupyter=False, color_system="auto" if styled else None)
    plain = console.options.ascii_only
    lines = [line for table in tables for line in _lines(table.printable(), console.width, plain)]
    segments = (
        part for text, style in lines[1:] for part in (Segment(text, style), Segment.line())
    )
    console.print(Segments(segments), crop=False)


def _lines(table: Table, width: int, plain: bool) -> Iterator[Line]:
    gap = next((gap for gap in (3, 2, 1) if table.fits(width, gap)), 2)
    for part, widths in [(table, [])] if table.drawing else table.within(width, gap):
        yield "", None
        yield from ((line, _TITLE) for line in wrapped(part.title, width))
        if part.drawing:
            yield from ((line, None) for line in part.drawing(width, plain))
        elif part.header:
            yield from _grid(part, widths, gap, "-" if plain else "─")
        yield from ((line, None) for note in part.notes for line in wrapped(note, width))


def _grid(table: Table, widths: Sequence[int], gap: int, dash: str) -> Iterator[Line]:
    def lines(row: Row, upward: bool = False) -> list[str]:
        step = -1 if upward else 1
        cells = [wrapped(cell, width)[::step] for cell, width in zip(row, widths, strict=True)]
        return [joined(line) for line in zip_longest(*cells, fillvalue="")][::step]

    def joined(line: Row) -> str:
        pads = [" " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True)]
        cells = (line[c] + pad if c < table.keys else pad + line[c] for c, pad in enumerate(pads))
        return (" " * gap).join(cells).rstrip()

    rule = dash * (sum(widths) + gap * (len(widths) - 1))
    yield from ((line, _TITLE) for line in lines(table.header, upward=True))
    for r, row in enumerate(table.rows):
        if r == 0 or r in table.rules:
            yield rule, None
        made = lines(row, upward=table.runs_on(r))
        yield from ((line, _MARKED if r == table.marked else None) for line in made)

"""Tables for a terminal."""

from collections.abc import Iterable
from typing import IO

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from nnlogit_cli.report.table import Table
from nnlogit_cli.text import printable


def print_tables(tables: Iterable[Table], file: IO[str]) -> None:
    console = Console(file=file, highlight=False, markup=False, emoji=False)
    for index, table in enumerate(tables):
        roomy = sum(table.widths()) + 3 * (len(table.header) - 1) <= console.width
        gap = 3 if roomy else 2 if len(list(table.within(console.width, 2))) == 1 else 1
        for number, part in enumerate(table.within(console.width, gap)):
            if index or number:
                console.print()
            console.print(Text(printable(part.title), style="bold"))
            if part.header:
                console.print(_grid(part, gap, console.width))
            for note in part.notes:
                console.print(Text(printable(note)))


def _grid(table: Table, gap: int, width: int) -> RichTable:
    grid = RichTable(
        box=box.HORIZONTALS, show_edge=False, pad_edge=False, padding=(0, gap - 1, 0, 0)
    )
    widths = table.widths()
    spare = width - sum(widths) - gap * (len(widths) - 1)
    for c, title in enumerate(table.header):
        grown = min(max(len(title) - widths[c], 0), max(spare, 0))
        if grown == len(title) - widths[c]:  # a header stays on one line where there is room
            widths[c], spare = len(title), spare - grown
        is_key = c < table.keys
        grid.add_column(
            Text(printable(title)),
            justify="left" if is_key else "right",
            overflow="fold",
            width=None if is_key else widths[c],
        )
    for r, row in enumerate(table.rows):
        style = "bold green" if r == table.marked else None
        grid.add_row(
            *(Text(printable(cell)) for cell in row), style=style, end_section=r + 1 in table.rules
        )
    return grid

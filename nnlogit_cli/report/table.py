"""The table type that every format renders: how to build one, and how to fit it to a width."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from rich.cells import cell_len

from nnlogit_cli.report.number_formats import BLANK
from nnlogit_cli.text import printable

T = TypeVar("T")
Row = Sequence[str]
Column = tuple[str, Callable[[T], str]]  # a heading, and a function from a record to its cell
Measure = Callable[[str], int]  # gives the width of a text, in widths of a digit

# A longer word in a column's heading is broken where the table has no room for it.
_MAX_HEADING_WORD_WIDTH = 16
# Names wrap down to this width to keep a table in one piece. Any narrower, they are hard to read.
_READABLE_KEY_WIDTH = 16
# Key columns are never narrowed below this width each, even if the table then overflows.
_MIN_KEY_WIDTH = 4
# The pieces of a long name such as in_vehicle_time[rail]: each ends after _ or before [.
_NAME_PIECES = re.compile(r"[^ _\[]+[ _]*|\[[^ _\[]*[ _]*|[ _]+")


def wrapped(text: str, width: int, measure: Measure = cell_len) -> list[str]:
    """Break a text into lines at spaces. A word that is too long breaks at _ or [, or anywhere."""
    if measure(text) <= width:
        return [text]

    def split_long(pieces: list[str], split: Callable[[str], list[str]]) -> Iterator[str]:
        for piece in pieces:
            if measure(piece.rstrip()) > width:
                yield from split(piece)
            else:
                yield piece

    words = re.findall(r"[^ ]+ *", text)
    pieces = list(split_long(words, _NAME_PIECES.findall))
    lines = [""]
    for piece in split_long(pieces, list):
        if lines[-1] and measure((lines[-1] + piece).rstrip()) > width and piece != " ":
            lines.append("")
        lines[-1] += piece
    return [line.rstrip() for line in lines]


def shortened(text: str, width: int) -> str:
    """Fit a text to a width by cutting out its middle, since names often differ at the end."""
    kept = min(width, len(text))
    short = text
    while cell_len(short) > width:
        kept -= 1
        start = text[: (kept + 1) // 2]
        end = text[len(text) - kept // 2 :]
        short = f"{start}…{end}"
    return short


@dataclass(frozen=True)
class Table:
    """A table of plain text, which each format escapes. With no header, only its notes show."""

    name: str  # what --table selects it by
    title: str
    header: Row = ()
    rows: Sequence[Row] = ()
    notes: Sequence[str] = ()
    keys: int = 1  # the number of leading columns that hold names; the rest hold numbers
    marked: int | None = None  # the index of a row to highlight
    rules: Sequence[int] = ()  # the indices of the rows that have a line above them
    # Gives the lines that a terminal shows instead of the rows, from its width and whether it has
    # only ASCII.
    drawing: Callable[[int, bool], Iterable[str]] | None = None

    def printable(self) -> "Table":
        """Return a copy in which no text has control characters."""
        return replace(
            self,
            title=printable(self.title),
            header=[*map(printable, self.header)],
            rows=[[*map(printable, row)] for row in self.rows],
            notes=[*map(printable, self.notes)],
        )

    def widths(self, measure: Measure = cell_len) -> list[int]:
        """Return the least column widths that keep every cell on one line.

        Headings may wrap, to about three lines.
        """
        widths = []
        for index, heading in enumerate(self.header):
            heading_width = max([measure(heading) // 3, *map(measure, heading.split())])
            cells = {row[index] for row in self.rows}
            widths.append(max([min(heading_width, _MAX_HEADING_WORD_WIDTH), *map(measure, cells)]))
        return widths

    def continues_below(self, row_index: int) -> bool:
        """Return whether the next row has no name, and so belongs to this one.

        That is how a standard error stands under its estimate.
        """
        return row_index + 1 < len(self.rows) and not self.rows[row_index + 1][0]

    def fits(self, width: int, gap: int) -> bool:
        """Return whether no cell need wrap in this width, with `gap` between the columns."""
        return sum(self.widths()) + gap * (len(self.header) - 1) <= width

    def split_to_width(
        self, width: int, gap: int, measure: Measure = cell_len
    ) -> Iterator[tuple["Table", list[int]]]:
        """Split the columns into tables that fit the width, and yield each with its column widths.

        Every part repeats the key columns, and the last has the notes. Long names wrap, but no
        number is cut.
        """
        widths = _narrow_keys(self.widths(measure), self.keys, width, gap)
        groups = _group_columns(widths, self.keys, width, gap)
        for group in groups:
            part = replace(
                self,
                title=self.title if group is groups[0] else f"{self.title} (continued)",
                header=[self.header[index] for index in group],
                rows=[[row[index] for index in group] for row in self.rows],
                notes=self.notes if group is groups[-1] else (),
            )
            part_widths = [widths[index] for index in group]
            heading_widths = [measure(heading) for heading in part.header]
            room = width - gap * (len(group) - 1)
            yield part, _widen_for_headings(part_widths, heading_widths, room)


def _narrow_keys(widths: list[int], keys: int, width: int, gap: int) -> list[int]:
    """Return the column widths, with the widest key columns narrowed to make room for numbers."""
    key_widths = widths[:keys]
    number_widths = widths[keys:]
    readable = sum(min(key_width, _READABLE_KEY_WIDTH) for key_width in key_widths)
    room = width - sum(number_widths) - gap * (len(widths) - 1)
    if room < readable:
        # The table must be split. Give the names a third of each part, if any number fits beside.
        room_beside_one_number = width - max(number_widths, default=0) - gap * len(key_widths)
        room = min(max(width // 3, readable), room_beside_one_number)
    while sum(key_widths) > max(room, _MIN_KEY_WIDTH * len(key_widths)):
        widest = key_widths.index(max(key_widths))
        key_widths[widest] -= 1
    return key_widths + number_widths


def _group_columns(widths: list[int], keys: int, width: int, gap: int) -> list[list[int]]:
    """Return the indices of each part's columns: the key columns, and as many others as fit."""
    indices = list(range(len(widths)))
    groups = [indices[:keys]]
    for index in indices[keys:]:
        group = groups[-1]
        needed = sum(widths[other] + gap for other in group) + widths[index]
        if needed > width and len(group) > keys:
            groups.append(indices[:keys])
        groups[-1].append(index)
    return groups


def _widen_for_headings(widths: list[int], heading_widths: list[int], room: int) -> list[int]:
    """Widen columns from the left so that their headings stay on one line, while there is room."""
    for index, heading_width in enumerate(heading_widths):
        if 0 < heading_width - widths[index] <= room - sum(widths):
            widths[index] = heading_width
    return widths


def column(
    heading: str,
    value_of: Callable[[T], object],
    formatter: Callable[..., str] = str,
    *arguments: int,
) -> Column[T]:
    """Return a column whose cells are `formatter(value_of(record), *arguments)`, or blank for None.

    Annotate a list of columns as `list[Column[TheRecord]]`, so that mypy checks what each reads.
    """

    def cell(record: T) -> str:
        value = value_of(record)
        return BLANK if value is None else formatter(value, *arguments)

    return heading, cell


def tabulate(
    name: str,
    title: str,
    records: Sequence[T],
    columns: Sequence[Column[T]],
    *,
    keys: int = 1,
    notes: Sequence[str] = (),
    marked: int | None = None,
) -> Table:
    """Return a table with a row for each record, less any column of numbers that is all blank."""
    header = []
    cells_by_column = []
    for index, (heading, cell_of) in enumerate(columns):
        cells = [cell_of(record) for record in records]
        if index < keys or any(cell not in (BLANK, "") for cell in cells):
            header.append(heading)
            cells_by_column.append(cells)
    rows = list(zip(*cells_by_column, strict=True))
    return Table(name, title, tuple(header), rows, notes, keys, marked)


def pivot(
    records: Sequence[T],
    row_keys: Callable[[T], Row],
    heading: Callable[[T], str],
    cell: Callable[[T], str],
) -> tuple[list[str], list[list[str]]]:
    """Arrange records in a grid, one to a cell, in the order in which they first appear.

    Return the headings of the value columns, and the rows, each of which begins with its keys.
    """
    headings = list(dict.fromkeys(map(heading, records)))
    grid: dict[tuple[str, ...], dict[str, str]] = {}
    for record in records:
        cells = grid.setdefault(tuple(row_keys(record)), {})
        cells[heading(record)] = cell(record)
    rows = []
    for keys, cells in grid.items():
        rows.append([*keys, *(cells.get(name, BLANK) for name in headings)])
    return headings, rows


def as_one_note(sentences: Iterable[str]) -> list[str]:
    """Return a table's notes as a single paragraph, or as none if there is nothing to say."""
    paragraph = " ".join(sentences)
    return [paragraph] if paragraph else []

"""The one table type, and how its figures are written."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeGuard, TypeVar

from rich.cells import cell_len

from nnlogit_cli.text import printable

T = TypeVar("T")
BLANK = "-"
Row = Sequence[str]
Measure = Callable[[str], int]  # the width of a text, in digits

_LONGEST_HEAD = 16  # a header's longer words are broken, where the table does not fit
_SHORTEST_KEY = 16
_PIECES = re.compile(r"[^ _\[]+[ _]*|\[[^ _\[]*[ _]*|[ _]+")


def wrapped(text: str, width: int, measure: Measure = cell_len) -> list[str]:
    """Lines broken at spaces; a word that is too long is broken at _ or [, or else anywhere."""
    if measure(text) <= width:
        return [text]
    pieces = re.findall(r"[^ ]+ *", text)
    for split in (_PIECES.findall, list):
        pieces = [p for w in pieces for p in (split(w) if measure(w.rstrip()) > width else [w])]
    lines = [""]
    for piece in pieces:
        if lines[-1] and measure((lines[-1] + piece).rstrip()) > width and piece != " ":
            lines.append("")
        lines[-1] += piece
    return [line.rstrip() for line in lines]


def shortened(text: str, width: int) -> str:
    """Without its middle, since names often differ at the end."""
    kept = min(width, len(text))
    short = text
    while cell_len(short) > width:
        kept -= 1
        short = f"{text[: (kept + 1) // 2]}…{text[len(text) - kept // 2 :]}"
    return short


@dataclass(frozen=True)
class Table:
    """Cells are plain text, which each format escapes. With no header it is a paragraph."""

    name: str  # what --table selects it by
    title: str
    header: Row = ()
    rows: Sequence[Row] = ()
    notes: Sequence[str] = ()
    keys: int = 1  # leading columns of names; the rest hold figures
    marked: int | None = None  # a row to stress
    rules: Sequence[int] = ()  # the rows that have a line above them
    # What a terminal shows in place of the rows, given its width and whether it has only ASCII.
    drawing: Callable[[int, bool], Iterable[str]] | None = None

    def printable(self) -> "Table":
        return replace(
            self,
            title=printable(self.title),
            header=[*map(printable, self.header)],
            rows=[[*map(printable, row)] for row in self.rows],
            notes=[*map(printable, self.notes)],
        )

    def widths(self, measure: Measure = cell_len) -> list[int]:
        """The least that holds every cell on one line. Headers may wrap, to about three."""
        heads = [max([measure(h) // 3, *map(measure, h.split())]) for h in self.header]
        return [
            max([min(head, _LONGEST_HEAD), *map(measure, {row[c] for row in self.rows})])
            for c, head in enumerate(heads)
        ]

    def runs_on(self, r: int) -> bool:
        """The next row has no name, and belongs to this one, as an error to its estimate."""
        return r + 1 < len(self.rows) and not self.rows[r + 1][0]

    def fits(self, width: int, gap: int) -> bool:
        return sum(self.widths()) + gap * (len(self.header) - 1) <= width

    def within(
        self, width: int, gap: int, measure: Measure = cell_len
    ) -> Iterator[tuple["Table", list[int]]]:
        """Parts that each fit the width, with the key columns repeated, and their columns' widths.

        Long names wrap. No figure is cut.
        """
        widths = self.widths(measure)
        keys, figures = list(range(len(widths)))[: self.keys], widths[self.keys :]
        left = width + gap - sum(figures) - gap * len(widths)
        least = sum(min(widths[c], _SHORTEST_KEY) for c in keys)
        widest = width - max(figures, default=0) - gap * len(keys)
        for_keys = left if left >= least else min(max(width // 3, least), widest)
        while sum(widths[: self.keys]) > max(for_keys, 4 * len(keys)):
            widths[max(keys, key=widths.__getitem__)] -= 1
        parts: list[list[int]] = [[]]
        for c in range(self.keys, len(widths)):
            if parts[-1] and sum(widths[k] + gap for k in (*keys, *parts[-1], c)) > width + gap:
                parts.append([])
            parts[-1].append(c)
        for index, part in enumerate(parts):
            table = replace(
                self,
                title=f"{self.title} (continued)" if index else self.title,
                header=[self.header[c] for c in keys + part],
                rows=[[row[c] for c in keys + part] for row in self.rows],
                notes=self.notes if part is parts[-1] else (),
            )
            own = [widths[c] for c in keys + part]
            yield table, _grown(own, [*map(measure, table.header)], width - gap * (len(own) - 1))


def _grown(widths: list[int], heads: list[int], room: int) -> list[int]:
    """A header stays on one line where there is room."""
    for c, head in enumerate(heads):
        if 0 < head - widths[c] <= room - sum(widths):
            widths[c] = head
    return widths


Column = tuple[str, Callable[[T], str]]  # a head, and the cell of a record


def tabulate(
    name: str, title: str, records: Sequence[T], columns: Sequence[Column[T]], **more: Any
) -> Table:
    """A row a record. A column of figures that is blank all the way down is left out."""
    cells = [(head, [cell(record) for record in records]) for head, cell in columns]
    keys = more.get("keys", 1)
    cells = cells[:keys] + [
        (head, column) for head, column in cells[keys:] if {*column} - {BLANK, ""}
    ]
    header, kept = zip(*cells, strict=True)
    return Table(name, title, header, list(zip(*kept, strict=True)), **more)


def column(
    head: str,
    value: Callable[[T], object],
    style: Callable[..., str] = str,
    *arguments: int,
) -> Column[T]:
    """List columns as `list[Column[TheRecord]]`, so that mypy checks what each one reads."""

    def cell(record: T) -> str:
        found = value(record)
        return BLANK if found is None else style(found, *arguments)

    return head, cell


def is_finite(value: float | None) -> TypeGuard[float]:
    """Any other figure is blank in a table, as it is null in JSON."""
    return value is not None and math.isfinite(value)


def fixed(value: float | None, decimals: int = 0) -> str:
    if not is_finite(value):
        return BLANK
    return f"{value:z.{decimals}f}" if abs(value) < 1e12 else f"{value:.3e}"


def signed(value: float | None, decimals: int = 0) -> str:
    return f"{value:+z.{decimals}f}" if is_finite(value) else BLANK


def p_value(value: float | None) -> str:
    return "<0.0001" if is_finite(value) and value < 1e-4 else fixed(value, 4)


def whole(value: float) -> str:
    return f"{value:,.0f}"


def percent(value: float | None, decimals: int = 1) -> str:
    return f"{100 * value:z.{decimals}f}%" if is_finite(value) else BLANK


def points(value: float | None, decimals: int = 1) -> str:
    """A difference of shares, in percentage points."""
    return BLANK if value is None else signed(100 * value, decimals)


def figure(value: float | None, digits: int = 4) -> str:
    """To so many significant digits, whatever the units."""
    if not is_finite(value):
        return BLANK
    if not value:
        return "0"
    size = math.floor(math.log10(abs(value)))
    return fixed(value, max(digits - 1 - size, 0)) if -5 < size < 8 else f"{value:.{digits - 1}e}"


def interval(
    low: float | None, high: float | None, style: Callable[..., str], *arguments: int
) -> str:
    if not (is_finite(low) and is_finite(high)):
        return BLANK
    return f"{style(low, *arguments)} to {style(high, *arguments)}"


def pivot(
    records: Sequence[T],
    row: Callable[[T], Row],
    across: Callable[[T], str],
    cell: Callable[[T], str],
) -> tuple[list[str], list[list[str]]]:
    """The headers of the figures, and the rows with their keys first."""
    heads = list(dict.fromkeys(map(across, records)))
    rows: dict[tuple[str, ...], dict[str, str]] = {}
    for record in records:
        rows.setdefault(tuple(row(record)), {})[across(record)] = cell(record)
    return heads, [
        [*keys, *(cells.get(head, BLANK) for head in heads)] for keys, cells in rows.items()
    ]

"""The one table type, and how its figures are written."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from nnlogit_cli.analysis import Record

BLANK = "-"
Row = Sequence[str]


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

    def widths(self) -> list[int]:
        """Headers may wrap at spaces."""
        heads = [max(map(len, title.split()), default=0) for title in self.header]
        return [max([head, *(len(row[c]) for row in self.rows)]) for c, head in enumerate(heads)]

    def within(self, width: int, gap: int) -> Iterator["Table"]:
        """Parts that each fit the width, with the key columns repeated. No figure is cut."""
        widths = self.widths()
        keys = list(range(len(widths)))[: self.keys]
        room = width - min(sum(widths[c] + gap for c in keys), width // 2) + gap
        parts: list[list[int]] = [[]]
        for c in range(self.keys, len(widths)):
            if parts[-1] and sum(widths[k] + gap for k in (*parts[-1], c)) > room:
                parts.append([])
            parts[-1].append(c)
        for index, part in enumerate(parts):
            yield replace(
                self,
                title=f"{self.title} (continued)" if index else self.title,
                header=[self.header[c] for c in keys + part],
                rows=[[row[c] for c in keys + part] for row in self.rows],
                notes=self.notes if part is parts[-1] else (),
            )


Column = tuple[str, Callable[[Record], str]]


def tabulate(
    name: str, title: str, records: Sequence[Record], columns: Sequence[Column], **more: Any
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
    head: str, path: str, style: Callable[..., str] | None = None, *arguments: int
) -> Column:
    """The value at a path such as `held_out/log_loss`."""

    def cell(record: Any) -> str:
        for step in path.split("/"):
            record = (record or {}).get(step)
        return BLANK if record is None else style(record, *arguments) if style else str(record)

    return head, cell


def fixed(value: float | None, decimals: int = 0) -> str:
    return (
        BLANK
        if value is None
        else f"{value:z.{decimals}f}"
        if abs(value) < 1e12
        else f"{value:.3e}"
    )


def signed(value: float | None, decimals: int = 0) -> str:
    return BLANK if value is None else f"{value:+z.{decimals}f}"


def whole(value: float) -> str:
    return f"{value:,.0f}"


def percent(value: float | None, decimals: int = 1) -> str:
    return BLANK if value is None else f"{100 * value:z.{decimals}f}%"


def points(value: float | None, decimals: int = 1) -> str:
    """A difference of shares, in percentage points."""
    return BLANK if value is None else signed(100 * value, decimals)


def figure(value: float | None, digits: int = 4) -> str:
    """To so many significant digits, whatever the units."""
    if not value:
        return BLANK if value is None else "0"
    size = math.floor(math.log10(abs(value)))
    return fixed(value, max(digits - 1 - size, 0)) if -5 < size < 8 else f"{value:.{digits - 1}e}"


def interval(
    low: float | None, high: float | None, style: Callable[..., str], *arguments: int
) -> str:
    return (
        BLANK
        if low is None or high is None
        else f"{style(low, *arguments)} to {style(high, *arguments)}"
    )


def pivot(
    records: Sequence[Record],
    row: Callable[[Record], Row],
    across: Callable[[Record], str],
    cell: Callable[[Record], str],
) -> tuple[list[str], list[list[str]]]:
    """The headers of the figures, and the rows with their keys first."""
    heads = list(dict.fromkeys(map(across, records)))
    rows: dict[tuple[str, ...], dict[str, str]] = {}
    for record in records:
        rows.setdefault(tuple(row(record)), {})[across(record)] = cell(record)
    return heads, [
        [*keys, *(cells.get(head, BLANK) for head in heads)] for keys, cells in rows.items()
    ]


def label(record: Record, key: str = "name") -> str:
    """A model's name, with its segment if it has one."""
    return " ".join(filter(None, [record[key], record.get("segment")]))

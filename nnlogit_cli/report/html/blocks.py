"""What a document is made of, and how a command's tables are cut down to stand in one."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from nnlogit_cli.report.figures.canvas import Chart
from nnlogit_cli.report.table import Table

_LONGEST_OPEN = 30  # named rows


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Part:
    """A section, or within one a fold that the reader opens."""

    id: str
    title: str
    blocks: list["Block"]
    look: str = ""  # a class of the style sheet


Block = str | Heading | Code | Table | Chart | Part  # a text is a paragraph


def part(id: str, title: str, blocks: Iterable[Block], look: str = "") -> Part:
    return Part(id, title, list(filter(_has_content, blocks)), look)


def _has_content(block: Block) -> bool:
    if isinstance(block, Table):
        return bool(block.rows if block.header else block.notes)
    return bool(block.blocks if isinstance(block, Part) else block)


def folded_if_long(tables: Iterable[Table]) -> Iterator[Block]:
    for table in tables:
        count = sum(bool(row[0]) for row in table.rows)
        is_long = count > _LONGEST_OPEN
        yield Part("", f"{table.title}, in {count:,} rows", [table]) if is_long else table


def without_zeros(table: Table) -> Table:
    """Less the rows of effects whose figures all show as 0."""
    rows = [row for row in table.rows if re.search("[1-9]", "".join(row[table.keys :]))]
    return replace(table, rows=rows)


def without_model(table: Table, name: str) -> Table:
    """Less a column that names this model in every row."""
    for c, head in enumerate(table.header[: table.keys]):
        if head == "model" and all(row[c] == name for row in table.rows):
            header, *rows = ([*row[:c], *row[c + 1 :]] for row in (table.header, *table.rows))
            return replace(table, header=header, rows=rows, keys=max(table.keys - 1, 1))
    return table


def under(heading: str, table: Table) -> Table:
    """Less the start of its title, which the heading has said."""
    title = table.title.removeprefix(heading).removeprefix(": ") or "shares"
    if table.name == "totals" != title:  # the user's name for one
        title = f"total {title}"
    return replace(table, title=title[0].upper() + title[1:])

"""The blocks that the report is made of, and ways to trim a command's tables for it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from nnlogit_cli.report.figures.canvas import Chart
from nnlogit_cli.report.table import Table

_MAX_UNFOLDED_ROWS = 30  # about a screenful. Rows of standard errors do not count


@dataclass(frozen=True)
class Heading:
    """A heading within a section."""

    text: str


@dataclass(frozen=True)
class Code:
    """Text to show as it is, in a fixed-width font."""

    text: str


@dataclass(frozen=True)
class Section:
    """A titled group of blocks. Inside another section, it is folded until the reader opens it."""

    id: str  # its anchor in the page, or "" for none
    title: str
    blocks: list["Block"]
    css_class: str = ""


# A str is a paragraph. page.html tells the others apart by the names of their classes.
Block = str | Heading | Code | Table | Chart | Section


def section(id: str, title: str, blocks: Iterable[Block], css_class: str = "") -> Section:
    """Return a section of those blocks that are not empty."""
    return Section(id, title, list(filter(_has_content, blocks)), css_class)


def _has_content(block: Block) -> bool:
    if isinstance(block, Table):
        return bool(block.rows if block.header else block.notes)
    if isinstance(block, Section):
        return bool(block.blocks)
    return bool(block)


def folded_if_long(tables: Iterable[Table]) -> Iterator[Block]:
    """Yield the tables, with each long one inside a folded section."""
    for table in tables:
        named_rows = sum(1 for row in table.rows if row[0])
        if named_rows > _MAX_UNFOLDED_ROWS:
            yield Section("", f"{table.title}, in {named_rows:,} rows", [table])
        else:
            yield table


def without_zero_rows(table: Table) -> Table:
    """Return a table without the rows whose numbers all show as 0."""
    rows = [row for row in table.rows if re.search("[1-9]", "".join(row[table.keys :]))]
    return replace(table, rows=rows)


def without_model_column(table: Table, model: str) -> Table:
    """Return a table without its column of models, if that names this model in every row."""
    for index, heading in enumerate(table.header[: table.keys]):
        if heading == "model" and all(row[index] == model for row in table.rows):
            header = [*table.header[:index], *table.header[index + 1 :]]
            rows = [[*row[:index], *row[index + 1 :]] for row in table.rows]
            return replace(table, header=header, rows=rows, keys=max(table.keys - 1, 1))
    return table


def retitled_under(heading: str, table: Table) -> Table:
    """Return a scenario's table without the start of its title, which repeats the heading above."""
    title = table.title.removeprefix(heading).removeprefix(": ") or "shares"
    if table.name == "totals" and title != "totals":  # then it is the user's name for one total
        title = f"total {title}"
    return replace(table, title=title[0].upper() + title[1:])

"""Reads a workbook's sheet as a person sees it: errors as errors, merged cells as filled."""

import re
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from nnlogit_cli.errors import InputError
from nnlogit_cli.reading.header import HEADER_ROWS, extra_header_rows, find_header
from nnlogit_cli.reading.numerals import as_shown
from nnlogit_cli.reading.table import Table, Wanted, damaged, from_rows
from nnlogit_cli.reading.typed import cell_text
from nnlogit_cli.text import fold, listing, suggest

Range = tuple[tuple[int, int], tuple[int, int]]  # the row and column of two corners

_ODS_SPAN = re.compile(rb'number-rows-spanned="(?!1")')


def read_workbook(path: Path, wanted: Wanted, sheet: str | None) -> Table:
    page, top = _data_sheet(path, wanted, sheet)
    rows = _cells(page)
    is_ods = path.suffix.lower() == ".ods"
    for corners in [] if is_ods else page.merged_cell_ranges:
        if corners[0][0] > top:
            _fill(rows, corners)
    first = top + 1 + extra_header_rows(rows[top + 1 : top + HEADER_ROWS])
    header = [as_shown(title) for title in rows[top]]
    table = from_rows(path.name, header, enumerate(rows[first:], first + 1), wanted)
    if is_ods:
        _refuse_merged_blanks(path, table)
    return replace(table, unit="row", is_workbook=True)


def _data_sheet(path: Path, wanted: Wanted, sheet: str | None) -> tuple[Any, int]:
    """The sheet that names the most wanted columns, and the row that does."""
    pages, unread = _load_sheets(path, sheet)
    headers = {
        title: find_header(_cells(page, HEADER_ROWS), wanted or ())
        for title, page in pages.items()
        if page.height
    }
    best = max((found for found, _, _ in headers.values()), default=0)
    if unread and not (best if wanted else headers):
        raise InputError(*unread)
    if not headers:
        raise InputError(f"{path.name} is empty. Give a sheet with a header and rows of data.")
    [title, *others] = [title for title, header in headers.items() if header[0] == best]
    if others:
        raise InputError(
            f"{path.name}: the data may be on sheet {listing([title, *others])}. "
            "Name one with data.sheet, or with --sheet in `init`."
        )
    return pages[title], headers[title][2]


def _load_sheets(path: Path, sheet: str | None) -> tuple[dict[str, Any], list[str]]:
    """The sheets by title, and a message for each that has a cell too far out to be read."""
    from python_calamine import CalamineError, CalamineWorkbook

    pages, unread, merged = {}, [], path.suffix.lower() != ".ods"
    try:
        with CalamineWorkbook.from_path(path) as book:
            for title in _sheet_titles(path, book.sheet_names, sheet):
                try:
                    pages[title] = book.get_sheet_by_name(title, load_merged_cells=merged)
                except CalamineError as error:
                    if "limit" not in str(error):
                        raise
                    unread.append(
                        f"{path.name}: sheet {title} is too large to read ({error}). Delete any "
                        "cell that stands far from the table; Ctrl+End finds it."
                    )
    except CalamineError as error:
        raise damaged(path.name, "a workbook", error) from error
    return pages, unread


def _sheet_titles(path: Path, titles: list[str], sheet: str | None) -> list[str]:
    if sheet is None:
        return titles
    named = [title for title in titles if fold(title) == fold(sheet)]
    numbered = [title for number, title in enumerate(titles, 1) if str(number) == sheet]
    if not named + numbered:
        raise InputError(f"data.sheet: {path.name} has no sheet {sheet}. {suggest(sheet, titles)}")
    return (named + numbered)[:1]


def _cells(page: Any, most: int | None = None) -> list[list[str]]:
    """The texts of the first rows, from A1."""
    from python_calamine import CellError

    top, left = page.start
    rows = [[] for _ in range(top)] + page.to_python(nrows=most, preserve_errors=True)
    return [
        [""] * left + [cell.value if type(cell) is CellError else cell_text(cell) for cell in row]
        for row in rows[:most]
    ]


def _fill(rows: list[list[str]], corners: Range) -> None:
    """Give each cell of a merged range its value, unless it is a note on a row of its own."""
    (top, left), (bottom, right) = corners
    if top < len(rows) and left < len(rows[top]) and sum(map(bool, rows[top])) > 1:
        for row in rows[top : bottom + 1]:
            row[left : right + 1] = [rows[top][left]] * len(row[left : right + 1])


def _refuse_merged_blanks(path: Path, table: Table) -> None:
    """calamine does not say which cells of an OpenDocument sheet are merged."""
    filled = ~table.blank_rows()
    gapped = [name for name, cells in table.cells.items() if cells.filter(filled).null_count]
    with zipfile.ZipFile(path) as book:
        if gapped and _ODS_SPAN.search(book.read("content.xml")):
            raise InputError(
                f"{path.name} has merged cells, which may be the blanks in {listing(gapped)}. "
                "Save it as .xlsx."
            )

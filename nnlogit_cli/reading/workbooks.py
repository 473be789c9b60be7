"""Reads a workbook's sheet as a person sees it: errors as errors, merged cells as filled."""

import re
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from nnlogit_cli.errors import InputError
from nnlogit_cli.reading.header import HEADER_ROWS, extra_header_rows, find_header
from nnlogit_cli.reading.numerals import restore_mark
from nnlogit_cli.reading.table import Table, Wanted, damaged_file_error, from_rows
from nnlogit_cli.reading.typed import cell_text
from nnlogit_cli.text import fold, listing, suggest

CellRange = tuple[tuple[int, int], tuple[int, int]]  # the row and column of two corners

_ODS_MERGED_ROWS = re.compile(rb'number-rows-spanned="(?!1")')


def read_workbook(path: Path, wanted: Wanted, sheet: str | None) -> Table:
    """Read the wanted columns from the named sheet, or else from the one that has most of them."""
    worksheet, header_row = _find_data_sheet(path, wanted, sheet)
    rows = _cell_texts(worksheet)
    if not _is_ods(path):
        for merged in worksheet.merged_cell_ranges:
            (top_row, _), _ = merged
            if top_row > header_row:
                _fill_merged_range(rows, merged)
    below_header = rows[header_row + 1 : header_row + HEADER_ROWS]
    first_data_row = header_row + 1 + extra_header_rows(below_header)
    # `cell_text` writes 2.5 as 25e-1, with no decimal mark, but a title must read as it is shown.
    header = [restore_mark(title) for title in rows[header_row]]
    numbered_rows = enumerate(rows[first_data_row:], first_data_row + 1)
    table = from_rows(path.name, header, numbered_rows, wanted)
    if _is_ods(path):
        _refuse_merged_blanks(path, table)
    return replace(table, unit="row", is_workbook=True)


def _is_ods(path: Path) -> bool:
    return path.suffix.lower() == ".ods"


def _find_data_sheet(path: Path, wanted: Wanted, sheet: str | None) -> tuple[Any, int]:
    """Return the sheet that names the most wanted columns, and the index of its header's row."""
    worksheets, load_problems = _load_sheets(path, sheet)
    headers = {
        title: find_header(_cell_texts(worksheet, HEADER_ROWS), wanted or ())
        for title, worksheet in worksheets.items()
        if worksheet.height
    }
    best_count = max((header.wanted_count for header in headers.values()), default=0)
    has_data = best_count > 0 if wanted else bool(headers)
    if load_problems and not has_data:
        raise InputError(*load_problems)
    if not headers:
        raise InputError(f"{path.name} is empty. Give a sheet with a header and rows of data.")
    best_titles = [title for title, header in headers.items() if header.wanted_count == best_count]
    if len(best_titles) > 1:
        raise InputError(
            f"{path.name}: the data may be on sheet {listing(best_titles)}. "
            "Name one with data.sheet, or with --sheet in `init`."
        )
    [title] = best_titles
    return worksheets[title], headers[title].row


def _load_sheets(path: Path, sheet: str | None) -> tuple[dict[str, Any], list[str]]:
    """Return the sheets by title, and a message for each that has a cell too far out to be read."""
    from python_calamine import CalamineError, CalamineWorkbook

    worksheets = {}
    problems = []
    try:
        with CalamineWorkbook.from_path(path) as book:
            for title in _titles_to_load(path, book.sheet_names, sheet):
                try:
                    worksheets[title] = book.get_sheet_by_name(
                        title, load_merged_cells=not _is_ods(path)
                    )
                except CalamineError as error:
                    if "limit" not in str(error):
                        raise
                    problems.append(
                        f"{path.name}: sheet {title} is too large to read ({error}). Delete any "
                        "cell that stands far from the table; Ctrl+End finds it."
                    )
    except CalamineError as error:
        raise damaged_file_error(path.name, "a workbook", error) from error
    return worksheets, problems


def _titles_to_load(path: Path, titles: list[str], sheet: str | None) -> list[str]:
    """Return the one title that `sheet` gives by name or by number, or all if it is None."""
    if sheet is None:
        return titles
    by_name = [title for title in titles if fold(title) == fold(sheet)]
    by_number = [title for number, title in enumerate(titles, 1) if str(number) == sheet]
    matches = by_name + by_number
    if not matches:
        raise InputError(f"data.sheet: {path.name} has no sheet {sheet}. {suggest(sheet, titles)}")
    return matches[:1]


def _cell_texts(worksheet: Any, max_rows: int | None = None) -> list[list[str]]:
    """Return a sheet's rows as text, starting from cell A1."""
    from python_calamine import CellError

    top, left = worksheet.start  # calamine omits the empty rows and columns before this cell
    rows = [[] for _ in range(top)] + worksheet.to_python(nrows=max_rows, preserve_errors=True)
    return [
        [""] * left + [cell.value if type(cell) is CellError else cell_text(cell) for cell in row]
        for row in rows[:max_rows]
    ]


def _fill_merged_range(rows: list[list[str]], merged: CellRange) -> None:
    """Copy a merged range's value into all its cells, unless it is a note on a row of its own."""
    (top, left), (bottom, right) = merged
    if top >= len(rows) or left >= len(rows[top]):
        return
    is_in_row_of_data = sum(map(bool, rows[top])) > 1
    if is_in_row_of_data:
        value = rows[top][left]
        for row in rows[top : bottom + 1]:
            row[left : right + 1] = [value] * len(row[left : right + 1])


def _refuse_merged_blanks(path: Path, table: Table) -> None:
    """Refuse an OpenDocument file that has both merged rows and blanks in the wanted columns.

    calamine does not say which of its cells are merged, so they cannot be filled.
    """
    has_data = ~table.blank_rows()
    with_gaps = [name for name, cells in table.cells.items() if cells.filter(has_data).null_count]
    with zipfile.ZipFile(path) as book:
        if with_gaps and _ODS_MERGED_ROWS.search(book.read("content.xml")):
            raise InputError(
                f"{path.name} has merged cells, which may be the blanks in {listing(with_gaps)}. "
                "Save it as .xlsx."
            )

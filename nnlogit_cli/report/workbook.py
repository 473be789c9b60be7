"""Writes the result of `export` as a workbook with live formulas, or as a folder of CSV files."""

import io
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
from xlsxwriter import Workbook
from xlsxwriter.utility import xl_rowcol_to_cell

from nnlogit_cli import __version__
from nnlogit_cli.analysis.export.tables import Source
from nnlogit_cli.analysis.export.worked_case import (
    INPUTS,
    PROBABILITY,
    RESULTS,
    UNAVAILABLE_UTILITY,
    VARIABLES,
    WorkedCase,
)
from nnlogit_cli.errors import InputError
from nnlogit_cli.files import check_target, make_folder, write_all, write_atomically
from nnlogit_cli.reading.column import Column
from nnlogit_cli.report.cell_formulas import DATE_OFFSET, Translator, exceeded_limit
from nnlogit_cli.report.frames import csv_chunks, frames
from nnlogit_cli.report.heading import heading
from nnlogit_cli.study.commands.export import ExportResult
from nnlogit_cli.text import printable

_MAX_CELL_LENGTH = 32_767  # Excel's limit, in characters
_MAX_SHEET_NAME_LENGTH = 27  # Excel allows 31, and a number may be added to make a name unique
_MAX_COLUMN_WIDTH = 48  # in characters, so that one long name cannot fill the screen
# The exported tables in their order, each with its description on the About sheet.
_TABLE_DESCRIPTIONS = {
    "utilities": "An alternative's utility is the sum of coefficient times expression over its "
    "rows, or 0 with none. Expressions are on the data's columns, and a comparison is 1 or 0.",
    "membership": "Likewise for each latent class. The classes' shares are a logit of these.",
    "nests": "Each alternative or nest, with the nest that it is in, if any. Under rum, the "
    "utilities in a nest are divided by its lambda. An alpha multiplies exp(utility).",
    "cuts": "The probability of at most a level is 1 / (1 + exp(utility - its upper cut)).",
    "availability": "An alternative is on offer where its expression is 1.",
    "coefficients": "The estimates, with 95% intervals. No formula reads this sheet.",
    "covariance": "Of the coefficients that have an error.",
}
# How the CSV files begin, for the tables that only some models have.
_OPTIONAL_TABLE_HEADERS = (
    b"model,latent_class,",
    b"model,nest,member,",
    b"model,name,cut",
    b"model,coefficient,",
)
_CASE_DESCRIPTION = (
    "One case's probabilities. Change the shaded cells, or the numbers in the utilities, nests and "
    "cuts, and they follow."
)
_STYLES: dict[str, dict[str, Any]] = {
    "title": {"bold": True, "font_size": 14},
    "head": {"bold": True, "bottom": 1, "bg_color": "#E8ECF0", "indent": 1},
    "number head": {"bold": True, "bottom": 1, "bg_color": "#E8ECF0", "align": "right"},
    "text": {"num_format": "@", "indent": 1},
    "prose": {"text_wrap": True, "valign": "top"},
    "plain": {},
    "number": {"num_format": "0.0000"},
    "estimate": {"num_format": "0.00000"},
    "small estimate": {"num_format": "0.000E+00"},
    "boolean": {"num_format": '"yes";"yes";"no"'},
    "absent": {"num_format": '"none";"none"'},
    "share": {"num_format": "0.00%", "bold": True},
    "input": {"bg_color": "#FFF4CC", "align": "right"},
    "date": {"bg_color": "#FFF4CC", "num_format": "yyyy-mm-dd"},
}


def check_export(path: Path, inputs: Sequence[Path]) -> None:
    """Refuse a path that the export could not be written to. Call this before any fit."""
    if _is_workbook(path):
        check_target(path, inputs)
    elif not (path.is_dir() or _can_be_new_folder(path)):
        raise InputError(
            f"{path}: give a name that ends in .xlsx, or a folder for the tables as CSV files."
        )


def write_export(result: ExportResult, path: Path, inputs: Sequence[Path]) -> None:
    """Write a workbook if the name ends in .xlsx, and otherwise a folder of CSV files."""
    if _is_workbook(path):
        write_atomically(path, _WorkbookWriter(result).content())
        return
    make_folder(path)
    tables = _exported_tables(result)
    files = {path / f"{name}.csv": csv_chunks(table) for name, table in tables.items()}
    not_written = {path / f"{name}.csv" for name in _TABLE_DESCRIPTIONS} - files.keys()
    stale = [file for file in not_written if _is_exported_table(file)]
    for file in stale:
        check_target(file, inputs)
    write_all(files, inputs)
    for file in stale:  # an earlier model's nests or cuts would pass for this one's
        file.unlink()


def _is_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


def _can_be_new_folder(path: Path) -> bool:
    return path.parent.is_dir() and not path.suffix and not path.exists()


def _is_exported_table(path: Path) -> bool:
    """Return whether an earlier export wrote this file, as its header shows."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.readline().startswith(_OPTIONAL_TABLE_HEADERS)


def _exported_tables(result: ExportResult) -> dict[str, pa.Table]:
    """Return the tables that have any rows, by name."""
    builders = frames(result)
    tables = {name: builders[name]() for name in _TABLE_DESCRIPTIONS}
    return {name: table for name, table in tables.items() if len(table)}


def _number_style(value: float) -> str:
    if isinstance(value, bool):
        return "boolean"
    return "small estimate" if 0 < abs(value) < 1e-3 else "estimate"


def _formula_style(section: str, label: str) -> str:
    if section == RESULTS and label == PROBABILITY:
        return "share"
    return "plain" if section == VARIABLES else "number"


class _WorkbookWriter:
    """Builds a workbook: an About sheet, a worked case for each model, and a sheet for each table.

    The formulas of the worked cases refer to the estimates in the tables' sheets.
    """

    def __init__(self, result: ExportResult) -> None:
        self.result = result
        self.file = io.BytesIO()
        self.book = Workbook(self.file, {"in_memory": True})
        self.styles = {name: self.book.add_format(style) for name, style in _STYLES.items()}
        self.estimate_addresses: dict[Source, str] = {}

    def content(self) -> bytes:
        """Write every sheet, and return the bytes of the .xlsx file."""
        # These sheets come first, but are filled last, since they refer to the tables.
        about_sheet = self._add_sheet("About")
        case_sheets = {model: self._add_sheet(f"Case, {model}") for model in self.result.workings}
        tables = _exported_tables(self.result)
        for name, table in tables.items():
            self._write_table(name, table)
        for model, sheet in case_sheets.items():
            self._write_case(sheet, model, self.result.workings[model])
        guide = [(sheet.name, _CASE_DESCRIPTION) for sheet in case_sheets.values()]
        guide += [(name.title(), _TABLE_DESCRIPTIONS[name]) for name in tables]
        self._write_about(about_sheet, guide)
        self.book.close()
        return self.file.getvalue()

    def _add_sheet(self, wanted_name: str) -> Any:
        """Add a sheet, with its name changed as far as is needed to make it legal and unique."""
        name = re.sub(r"[][:*?/\\']", "_", printable(wanted_name))[:_MAX_SHEET_NAME_LENGTH]
        taken = [sheet.name.lower() for sheet in self.book.worksheets()]
        if name.lower() in taken:
            name = f"{name} {len(taken)}"
        sheet = self.book.add_worksheet(name)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
        return sheet

    def _write_text(
        self, sheet: Any, row: int, column: int, text: str, style: str = "text"
    ) -> None:
        if len(text) > _MAX_CELL_LENGTH:
            raise InputError(f"{sheet.name}: a text is too long for a cell. Export it as CSV.")
        sheet.write_string(row, column, text, self.styles[style])

    def _write_about(self, sheet: Any, guide: list[tuple[str, str]]) -> None:
        """Write the heading, the guide (each other sheet's name and description) and any notes."""
        header = self.result.header
        top = heading(header)
        rows = [("", note) for note in (f"Written by nnlogit {__version__}.", *top.notes)]
        if self.result.is_long:
            rows.append(("", "Each alternative's expressions read its own row of the data."))
        rows += [("", ""), *guide, ("", "")]
        rows += [("Note", note) for note in (*header.notes, *header.problems)]
        text_width = 100
        sheet.hide_gridlines(2)
        sheet.set_column(0, 0, 28)
        sheet.set_column(1, 1, text_width)
        self._write_text(sheet, 0, 0, top.title, "title")
        for row, (label, text) in enumerate(rows, 1):
            lines = len(text) // text_width + 1
            sheet.set_row(row, 15 * lines)
            self._write_text(sheet, row, 0, label, "prose")
            self._write_text(sheet, row, 1, text, "prose")

    def _write_table(self, name: str, table: pa.Table) -> None:
        sheet = self._add_sheet(name.title())
        sheet.freeze_panes(1, 2 if name == "covariance" else 0)
        for column, values in enumerate(table.columns):
            column_name = table.column_names[column]
            cells = values.to_pylist()
            is_text = pa.types.is_string(values.type)
            self._write_text(sheet, 0, column, column_name, "head" if is_text else "number head")
            lengths = [len(cell or "") for cell in cells] if is_text else [12]
            width = min(max(len(column_name), *lengths), _MAX_COLUMN_WIDTH)
            sheet.set_column(column, column, width + 3)
            for row, cell in enumerate(cells, 1):
                if isinstance(cell, str):
                    self._write_text(sheet, row, column, cell)
                elif cell is not None:
                    sheet.write(row, column, cell, self.styles[_number_style(cell)])
        if name in ("utilities", "membership", "nests", "cuts"):
            self._record_addresses(sheet, name, table.column_names)

    def _record_addresses(self, sheet: Any, table_name: str, column_names: list[str]) -> None:
        """Record the cell of the estimate in each row of a table, for formulas to refer to."""
        for row, record in enumerate(getattr(self.result, table_name), 1):
            if table_name == "nests":
                estimate_name = "lambda" if record.scale else "alpha"
            else:
                estimate_name = "cut" if table_name == "cuts" else "coefficient"
            column = column_names.index(estimate_name)
            cell = xl_rowcol_to_cell(row, column, row_abs=True, col_abs=True)
            self.estimate_addresses[record.source] = f"{sheet.name}!{cell}"

    def _write_case(self, sheet: Any, model: str, case: WorkedCase) -> None:
        """Write one case's inputs, and the formulas that lead from them to its probabilities.

        The first column has the labels, the second what has one value for the whole case, and
        the rest an alternative each.
        """
        rows = self._write_labels(sheet, case)
        self._format_case_sheet(sheet, case, rows)
        cells = {}
        for (section, label, alternative), name in case.cells.items():
            column = 1 if alternative is None else alternative + 2
            cells[name] = (rows[section, label], column)
        addresses = {
            key: address
            for (owner, key), address in self.estimate_addresses.items()
            if owner == model
        }
        addresses |= {name: xl_rowcol_to_cell(*cell) for name, cell in cells.items()}
        translator = Translator(addresses, case.values, case.dates)
        self._write_text(sheet, 0, 0, f"{model}: case {self.result.case}", "title")
        for (section, label, _), name in case.cells.items():
            value = case.values[name]
            if name not in case.trees:
                self._write_input(sheet, cells[name], value, name in case.dates)
                continue
            formula = f"={translator.value(case.trees[name])}"
            if fault := exceeded_limit(formula):
                raise InputError(
                    f"{model}: the formula of {label} {fault}, which a spreadsheet cannot hold. "
                    "Export the tables as CSV, or choose other models with --models."
                )
            style = self.styles[_formula_style(section, label)]
            number = value.numbers.item()
            cached_value = number if math.isfinite(number) else "#N/A"  # shown until it recomputes
            sheet.write_formula(*cells[name], formula, style, cached_value)

    def _write_labels(self, sheet: Any, case: WorkedCase) -> dict[tuple[str, str], int]:
        """Write each section's headings and labels, and return the row of each (section, label)."""
        # For each section and label, the alternatives that have a value; None is the whole case.
        sections: dict[str, dict[str, set[int | None]]] = {RESULTS: {}, INPUTS: {}, VARIABLES: {}}
        for section, label, alternative in case.cells:
            sections.setdefault(section, {}).setdefault(label, set()).add(alternative)
        rows = {}
        row = 0
        for section, labels in sections.items():
            if not labels:
                continue
            row += 2
            owners = set().union(*labels.values())
            headings = ["the case" if None in owners else ""]
            headings += case.alternatives if owners - {None} else [""] * len(case.alternatives)
            self._write_text(sheet, row, 0, section, "head")
            for column, text in enumerate(headings, 1):
                self._write_text(sheet, row, column, text, "number head")
            for label in labels:
                row += 1
                rows[section, label] = row
                self._write_text(sheet, row, 0, label.rstrip())
        return rows

    def _format_case_sheet(
        self, sheet: Any, case: WorkedCase, rows: dict[tuple[str, str], int]
    ) -> None:
        """Set the columns' widths, and show the utility of an unavailable alternative as "none"."""
        last_column = len(case.alternatives) + 1
        longest_label = max(max(len(section), len(label)) for section, label in rows)
        sheet.set_column(0, 0, min(longest_label, _MAX_COLUMN_WIDTH) + 2)
        longest_name = min(max(map(len, case.alternatives)), _MAX_COLUMN_WIDTH // 2)
        sheet.set_column(1, last_column, max(longest_name + 2, 13))
        sheet.freeze_panes(4, 1)
        sheet.set_portrait()
        # The rule applies only below the data, which may hold large negative numbers of their own.
        data_rows = [row for (section, _), row in rows.items() if section in (INPUTS, VARIABLES)]
        first_row = max(data_rows, default=3) + 1
        rule = {
            "type": "cell",
            "criteria": "<",
            "value": UNAVAILABLE_UTILITY / 1000,
            "format": self.styles["absent"],
        }
        sheet.conditional_format(first_row, 1, max(rows.values()), last_column, rule)

    def _write_input(self, sheet: Any, cell: tuple[int, int], value: Column, is_date: bool) -> None:
        number = value.days.item() + DATE_OFFSET if is_date else value.numbers.item()
        style = self.styles["date" if is_date else "input"]
        if value.missing.item():
            sheet.write_blank(*cell, None, style)
        elif math.isfinite(number):
            sheet.write_number(*cell, number, style)
        else:
            self._write_text(sheet, *cell, value.text(0), "input")

"""`export` as a workbook, or as a folder of CSV files."""

import io
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
from xlsxwriter import Workbook
from xlsxwriter.utility import xl_rowcol_to_cell

from nnlogit_cli import __version__
from nnlogit_cli.analysis.export.tables import Source
from nnlogit_cli.analysis.export.worked_case import (
    ABSENT,
    INPUTS,
    PROBABILITY,
    RESULTS,
    VARIABLES,
    WorkedCase,
)
from nnlogit_cli.errors import InputError
from nnlogit_cli.files import check_target, make_folder, write_all, write_atomically
from nnlogit_cli.reading.column import Column
from nnlogit_cli.report.cell_formulas import EPOCH, Translator, past_a_limit
from nnlogit_cli.report.frames import csv_chunks, frames
from nnlogit_cli.report.heading import heading
from nnlogit_cli.study.commands.export import ExportResult
from nnlogit_cli.text import printable

_LONGEST_TEXT, _WIDEST = 32_767, 48
_ABOUT = {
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
_HEADERS = (  # how the tables that only some models have begin
    b"model,latent_class,",
    b"model,nest,member,",
    b"model,name,cut",
    b"model,coefficient,",
)
_LIVE = (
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
    "figure": {"num_format": "0.00000"},
    "small figure": {"num_format": "0.000E+00"},
    "truth": {"num_format": '"yes";"yes";"no"'},
    "absent": {"num_format": '"none";"none"'},
    "share": {"num_format": "0.00%", "bold": True},
    "input": {"bg_color": "#FFF4CC", "align": "right"},
    "date": {"bg_color": "#FFF4CC", "num_format": "yyyy-mm-dd"},
}


def write_export(result: ExportResult, path: Path, inputs: Sequence[Path]) -> None:
    """A workbook where the name ends in .xlsx, and otherwise a folder of CSV files."""
    if is_workbook(path):
        write_atomically(path, _Book(result).content())
        return
    make_folder(path)
    files = {path / f"{name}.csv": csv_chunks(table) for name, table in _tables(result)}
    others = {path / f"{name}.csv" for name in _ABOUT} - files.keys()
    stale = [file for file in others if _is_exported_table(file)]
    for file in stale:
        check_target(file, inputs)
    write_all(files, inputs)
    for file in stale:  # an earlier model's nests or cuts would pass for this one's
        file.unlink()


def _is_exported_table(path: Path) -> bool:
    """Whether an earlier export wrote this file, as its header shows."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.readline().startswith(_HEADERS)


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


def check_export(path: Path, inputs: Sequence[Path]) -> None:
    """Before any fit."""
    if is_workbook(path):
        check_target(path, inputs)
    elif not (path.is_dir() or (path.parent.is_dir() and not path.suffix and not path.exists())):
        raise InputError(
            f"{path}: give a name that ends in .xlsx, or a folder for the tables as CSV files."
        )


def _tables(result: ExportResult) -> Iterator[tuple[str, pa.Table]]:
    made = frames(result)
    return ((name, table) for name in _ABOUT if len(table := made[name]()))


def _style_of(cell: float) -> str:
    if isinstance(cell, bool):
        return "truth"
    return "small figure" if 0 < abs(cell) < 1e-3 else "figure"


class _Book:
    def __init__(self, result: ExportResult) -> None:
        self.result, self.file = result, io.BytesIO()
        self.book = Workbook(self.file, {"in_memory": True})
        self.styles = {name: self.book.add_format(style) for name, style in _STYLES.items()}
        self.sources: dict[Source, str] = {}

    def content(self) -> bytes:
        about = self._sheet("About")
        live = {model: self._sheet(f"Case, {model}") for model in self.result.workings}
        tables = dict(_tables(self.result))
        for name, table in tables.items():
            self._table(name, table)
        for model, sheet in live.items():
            self._live(sheet, model, self.result.workings[model])
        guide = [(sheet.name, _LIVE) for sheet in live.values()]
        self._about(about, guide + [(name.title(), _ABOUT[name]) for name in tables])
        self.book.close()
        return self.file.getvalue()

    def _sheet(self, wanted: str) -> Any:
        name = stem = re.sub(r"[][:*?/\\']", "_", printable(wanted))[:27]
        taken = [sheet.name.lower() for sheet in self.book.worksheets()]
        if name.lower() in taken:
            name = f"{stem} {len(taken)}"
        sheet = self.book.add_worksheet(name)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
        return sheet

    def _text(self, sheet: Any, row: int, column: int, text: str, style: str = "text") -> None:
        if len(text) > _LONGEST_TEXT:
            raise InputError(f"{sheet.name}: a text is too long for a cell. Export it as CSV.")
        sheet.write_string(row, column, text, self.styles[style])

    def _about(self, sheet: Any, guide: list[tuple[str, str]]) -> None:
        top = heading(self.result.header)
        rows = [("", note) for note in (f"Written by nnlogit {__version__}.", *top.notes)]
        if self.result.is_long:
            rows.append(("", "Each alternative's expressions read its own row of the data."))
        rows += [("", ""), *guide, ("", "")]
        rows += [
            ("Note", note) for note in (*self.result.header.notes, *self.result.header.problems)
        ]
        sheet.hide_gridlines(2)
        sheet.set_column(0, 0, 28)
        sheet.set_column(1, 1, 100)
        self._text(sheet, 0, 0, top.title, "title")
        for row, cells in enumerate(rows, 1):
            sheet.set_row(row, 15 * (len(cells[1]) // 100 + 1))
            for column, text in enumerate(cells):
                self._text(sheet, row, column, text, "prose")

    def _table(self, name: str, table: pa.Table) -> None:
        sheet = self._sheet(name.title())
        sheet.freeze_panes(1, 2 * (name == "covariance"))
        for column, (head, values) in enumerate(
            zip(table.column_names, table.columns, strict=True)
        ):
            cells, is_text = values.to_pylist(), pa.types.is_string(values.type)
            self._text(sheet, 0, column, head, "head" if is_text else "number head")
            lengths = [len(cell or "") for cell in cells] if is_text else [12]
            sheet.set_column(column, column, min(max(len(head), *lengths), _WIDEST) + 3)
            for row, cell in enumerate(cells, 1):
                if isinstance(cell, str):
                    self._text(sheet, row, column, cell)
                elif cell is not None:
                    sheet.write(row, column, cell, self.styles[_style_of(cell)])
        if name in ("utilities", "membership", "nests", "cuts"):
            for row, entry in enumerate(getattr(self.result, name), 1):
                heads = ("coefficient", "cut", "lambda" if getattr(entry, "scale", 0) else "alpha")
                [column] = [k for k, head in enumerate(table.column_names) if head in heads]
                self.sources[entry.source] = (
                    f"{sheet.name}!{xl_rowcol_to_cell(row, column, True, True)}"
                )

    def _live(self, sheet: Any, model: str, steps: WorkedCase) -> None:
        """Labels, then what has one value a case, then a column for each alternative."""
        rows = self._labels(sheet, steps)
        cells = {
            name: (rows[section, label], 1 if j is None else j + 2)
            for (section, label, j), name in steps.places.items()
        }
        addresses = {key: address for (own, key), address in self.sources.items() if own == model}
        addresses |= {name: xl_rowcol_to_cell(*cell) for name, cell in cells.items()}
        translator = Translator(addresses, steps.values, steps.dates)
        self._text(sheet, 0, 0, f"{model}: case {self.result.case}", "title")
        for (section, label, _), name in steps.places.items():
            value = steps.values[name]
            if name not in steps.trees:
                self._input(sheet, cells[name], value, name in steps.dates)
                continue
            formula = f"={translator.value(steps.trees[name])}"
            if fault := past_a_limit(formula):
                raise InputError(
                    f"{model}: the formula of {label} {fault}, which a spreadsheet cannot hold. "
                    "Export the tables as CSV, or choose other models with --models."
                )
            is_share = (section, label) == (RESULTS, PROBABILITY)
            style = "share" if is_share else "plain" if section == VARIABLES else "number"
            number = value.numbers.item()
            known = number if math.isfinite(number) else "#N/A"
            sheet.write_formula(*cells[name], formula, self.styles[style], known)

    def _labels(self, sheet: Any, steps: WorkedCase) -> dict[tuple[str, str], int]:
        """Writes the heads and labels, and gives each label's row."""
        sections: dict[str, dict[str, set[int | None]]] = {RESULTS: {}, INPUTS: {}, VARIABLES: {}}
        for section, label, j in steps.places:
            sections.setdefault(section, {}).setdefault(label, set()).add(j)
        rows, row = {}, 0
        for section, labels in sections.items():
            row += 2 * bool(labels)
            owners = set().union(*labels.values())
            heads = ["the case" * (None in owners)]
            heads += [name * bool(owners - {None}) for name in steps.alternatives]
            for column, head in enumerate([section, *heads]) if labels else ():
                self._text(sheet, row, column, head, "number head" if column else "head")
            for label in labels:
                rows[section, label] = row = row + 1
                self._text(sheet, row, 0, label.rstrip())
        sheet.set_column(0, 0, min(max(len(text) for key in rows for text in key), _WIDEST) + 2)
        widest = min(max(map(len, steps.alternatives)), _WIDEST // 2)
        sheet.set_column(1, len(steps.alternatives) + 1, max(widest + 2, 13))
        sheet.freeze_panes(4, 1)
        sheet.set_portrait()
        rule = {"type": "cell", "criteria": "<", "value": ABSENT / 1000}
        first = max((at for (s, _), at in rows.items() if s in (INPUTS, VARIABLES)), default=3) + 1
        cells = first, 1, row, len(steps.alternatives) + 1
        sheet.conditional_format(*cells, rule | {"format": self.styles["absent"]})
        return rows

    def _input(self, sheet: Any, cell: tuple[int, int], value: Column, is_date: bool) -> None:
        number = value.days.item() + EPOCH if is_date else value.numbers.item()
        if value.missing.item():
            sheet.write_blank(*cell, None, self.styles["date" if is_date else "input"])
        elif math.isfinite(number):
            sheet.write_number(*cell, number, self.styles["date" if is_date else "input"])
        else:
            self._text(sheet, *cell, value.text(0), "input")

"""The file's columns arranged by case, and the wording that points at cases in a message."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from nnlogit_cli.arrays import Bools, Ints
from nnlogit_cli.expressions.expression import Lookup
from nnlogit_cli.expressions.variables import Formula
from nnlogit_cli.reading.column import Column
from nnlogit_cli.text import listing, plural

CASES_SHOWN = 6  # the cases that a message names: enough to find the fault, and still one line


@dataclass(frozen=True)
class JoinedLines:
    """The lines of a joined file that supply each line of the data.

    The data's lines have K distinct keys, and lines with the same key read the same joined rows.
    """

    source: str
    unit: str
    lines: Ints  # (K, J or 1); 0 where the joined file has no row
    key_index: Ints  # for each line number of the data, which of the K keys it has

    @property
    def by_alternative(self) -> bool:
        return self.lines.shape[1] > 1


@dataclass(frozen=True)
class Cases:
    """The columns of N cases, with the line of the file that each value came from.

    Arrays are (N,) for wide data, and (J, N) for long data, which have a row per alternative.
    """

    source: str  # the file's name
    unit: str  # what a message calls one of its lines, such as "line" or "row"
    columns: dict[str, Column]
    lines: Ints  # 0 where the file has no row
    ids: tuple[pa.Array, Ints] | None  # the distinct ids, and each case's index into them
    header_line: int = 0
    is_sorted: bool = False  # each case's rows were sorted by their values, as unlabelled rows are
    joined: dict[str, JoinedLines] = field(default_factory=dict)  # for each joined column

    def __len__(self) -> int:
        return self.lines.shape[-1]

    def __getitem__(self, cases: Any) -> "Cases":
        ids = None
        if self.ids:
            texts, index = self.ids
            ids = texts, index[cases]
        columns = {name: column[..., cases] for name, column in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[..., cases], ids=ids)

    @property
    def is_long(self) -> bool:
        return self.lines.ndim == 2

    @cached_property
    def present(self) -> Bools:
        """True where the file has a row, in the shape of `lines`."""
        return self.lines > 0

    @cached_property
    def _first_rows(self) -> tuple[Ints, Ints]:
        return self.present.argmax(axis=0), np.arange(len(self))

    @cached_property
    def text_columns(self) -> set[str]:
        """The names of the columns with a cell that is neither a number nor missing."""
        return {
            name
            for name, column in self.columns.items()
            if column.labels and (np.isnan(column.labels.numbers) & ~column.labels.missing).any()
        }

    def with_columns(self, columns: dict[str, Column]) -> "Cases":
        """Return the same cases with these columns added or replaced."""
        return replace(self, columns=self.columns | columns)

    def rows_of(self, alternative: int | None) -> Bools:
        """Return a mask (J, 1) of one alternative's rows of long data, or True for None."""
        if alternative is None:
            return np.True_
        return (np.arange(len(self.lines)) == alternative)[:, None]

    def cells_read_by(self, formula: Formula) -> Any:
        """Return the index, into a column, of the cells that the formula reads."""
        if self.is_long and formula.alternative is not None:
            return formula.alternative
        return ...

    def lookup(self, alternative: int | None) -> Lookup:
        """Return a function from a column's name to its cells, for one alternative or for all."""
        if self.is_long and alternative is not None:
            return lambda name: self.columns[name][alternative]
        return self.columns.__getitem__

    def by_row(self, formula: Formula, steps: "Cases | None" = None) -> Column:
        """Evaluate the formula on its alternative's rows, or on every row if it has none.

        Comparisons and rounding read `steps` if it is given, so that a small change to a column
        cannot make them jump.
        """
        j = formula.alternative
        value = formula.expression.evaluate(self.lookup(j), steps.lookup(j) if steps else None)
        shape = self.lines.shape if j is None else (len(self),)
        codes = None if value.codes is None else np.broadcast_to(value.codes, shape)
        return replace(value, numbers=np.broadcast_to(value.numbers, shape), codes=codes)

    def by_case(self, column: Column) -> Column:
        """Return one cell for each case: in long data, that of its first row."""
        return column[self._first_rows] if column.numbers.ndim == 2 else column

    def evaluate(self, formula: Formula, steps: "Cases | None" = None) -> Column:
        """Return the formula's value (N,) for each case."""
        return self.by_case(self.by_row(formula, steps))

    def varies(self, column: Column) -> Bools:
        """Return a mask (N,) of the cases whose rows disagree on this column."""
        if column.numbers.ndim == 1:
            return np.zeros(len(self), dtype=bool)
        return (~column.agrees_with(self.by_case(column)) & self.present).any(axis=0)

    @property
    def file_order(self) -> Any:
        """The index that puts each case's rows back in the file's order, if they were sorted."""
        if not self.is_sorted:
            return ...
        lines = np.where(self.present, self.lines, self.lines.max() + 1)
        return lines.argsort(axis=0), np.arange(len(self))

    def digest(self, name: str) -> bytes:
        """Return a SHA-256 of a column's cells, the same however the file spelt or stored them."""
        column = self.columns[name][self.file_order]
        column = column.changed(np.ravel) if self.present.all() else column[self.present]
        is_number = ~np.isnan(column.numbers)
        numbers = column.numbers if is_number.all() else column.numbers[is_number]
        digest = hashlib.sha256(is_number.data)
        digest.update(np.asarray(numbers + 0.0, "<f8").data)  # adding 0 turns -0 into 0
        words = column[~is_number]
        if words.labels and words.codes is not None and not words.missing.all():
            keys = np.where(words.labels.missing, "", words.labels.keys)
            texts, text_of_code = np.unique(keys, return_inverse=True)
            used, text_of_cell = np.unique(text_of_code[words.codes], return_inverse=True)
            digest.update(json.dumps(texts[used].tolist()).encode())
            digest.update(text_of_cell.astype("<i8").tobytes())
        return digest.digest()

    def labels(self) -> pa.Array:
        """Return each case's id or, where the data have none, its number among the file's rows."""
        if self.ids:
            texts, index = self.ids
            return texts.take(index)
        return pa.array(np.atleast_2d(self.lines)[0] - self.header_line)

    def source_of(self, column: str) -> str:
        """Return the name of the file that a column comes from."""
        return self.joined[column].source if column in self.joined else self.source

    def location(self, cells: Bools, *columns: str) -> str:
        """Say where these cells are, as in `2 rows (lines 4 and 9) of zones.csv`.

        If all the columns come from one joined file, and it has the rows, its lines are given.
        """
        files = [self.joined.get(name) for name in columns]
        file = files[0] if files else None
        if file and all(other is file for other in files):
            j, case = np.nonzero(np.atleast_2d(np.broadcast_to(cells, self.lines.shape)))
            keys = file.key_index[np.atleast_2d(self.lines)[j, case]]
            lines = np.unique(file.lines[keys, j if file.by_alternative else 0])
            if lines.all():
                joined_rows = Cases(file.source, file.unit, {}, lines, None)
                return joined_rows.location(joined_rows.present)
        return f"{self.name(cells)} of {self.source}"

    def name(self, cases: Bools, alternative: int | None = None) -> str:
        """Describe some cases, as in `3 cases (ids 4, 9 and 12; lines 88, 412 and 907)`.

        In long data, `cases` may be (J, N) to mark the rows themselves.
        """
        marked = np.flatnonzero(cases.any(axis=0) if cases.ndim == 2 else cases)
        shown = marked[:CASES_SHOWN]
        ending = "s" if len(marked) > 1 else ""
        more = ["more"] if len(marked) > CASES_SHOWN else []
        parts = []
        if self.ids:
            texts, index = self.ids
            ids = [texts[int(i)].as_py() for i in index[shown]]
            parts.append(f"id{ending} {listing([*ids, *more])}")
        lines = self._lines_to_show(cases, shown, alternative).tolist()
        parts.append(f"{self.unit}{ending} {listing([*lines, *more])}")
        noun = "case" if self.is_long or self.ids else "row"
        return f"{plural(len(marked), noun)} ({'; '.join(parts)})"

    def _lines_to_show(self, cases: Bools, shown: Ints, alternative: int | None) -> Ints:
        """Return a line for each shown case: the alternative's, or else its first marked row's."""
        lines = self.lines[..., shown]
        if not self.is_long:
            return lines
        is_marked = cases[:, shown] if cases.ndim == 2 else lines > 0
        first = np.where(is_marked, lines, lines.max() + 1).min(axis=0)
        if alternative is None:
            return first
        return np.where(lines[alternative], lines[alternative], first)

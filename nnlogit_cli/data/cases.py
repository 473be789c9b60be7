"""Columns arranged by case, and the means to point at a case in the file."""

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

_SHOWN = 6


@dataclass(frozen=True)
class JoinedLines:
    """Where a joined file has the cells of each of the data's lines."""

    source: str
    unit: str
    lines: Ints  # (K, J or 1); 0 where it has no row
    kinds: Ints  # which of the K goes with each line of the data

    @property
    def by_alternative(self) -> bool:
        return self.lines.shape[1] > 1


@dataclass(frozen=True)
class Cases:
    """Arrays are (N,) for a row a case, and (J, N) for a row a case and alternative."""

    source: str
    unit: str
    columns: dict[str, Column]
    lines: Ints  # 0 where the file has no row
    ids: tuple[pa.Array, Ints] | None  # the distinct ids, and each case's place among them
    header_line: int = 0
    is_sorted: bool = False  # each case's rows stand in the order of their values
    joined: dict[str, JoinedLines] = field(default_factory=dict)  # by column

    def __len__(self) -> int:
        return self.lines.shape[-1]

    def __getitem__(self, cases: Any) -> "Cases":
        return replace(
            self,
            columns={name: column[..., cases] for name, column in self.columns.items()},
            lines=self.lines[..., cases],
            ids=self.ids and (self.ids[0], self.ids[1][cases]),
        )

    @property
    def is_long(self) -> bool:
        return self.lines.ndim == 2

    @cached_property
    def present(self) -> Bools:
        return self.lines > 0

    @cached_property
    def _first_rows(self) -> tuple[Ints, Ints]:
        return self.present.argmax(axis=0), np.arange(len(self))

    @cached_property
    def text_columns(self) -> set[str]:
        """Those with a cell that is neither a number nor missing."""
        return {
            name
            for name, column in self.columns.items()
            if column.labels and (np.isnan(column.labels.numbers) & ~column.labels.missing).any()
        }

    def with_columns(self, columns: dict[str, Column]) -> "Cases":
        return replace(self, columns=self.columns | columns)

    def rows_of(self, alternative: int | None) -> Bools:
        """A mask of one alternative's rows of long data or, for None, of all rows."""
        if alternative is None:
            return np.True_
        return (np.arange(len(self.lines)) == alternative)[:, None]

    def place_of(self, formula: Formula) -> Any:
        """The index, into a column, of the cells that the formula reads."""
        return formula.alternative if self.is_long and formula.alternative is not None else ...

    def lookup(self, alternative: int | None) -> Lookup:
        if self.is_long and alternative is not None:
            return lambda name: self.columns[name][alternative]
        return self.columns.__getitem__

    def by_row(self, formula: Formula, steps: "Cases | None" = None) -> Column:
        """The formula on its alternative's rows, or on every row if it has none."""
        j = formula.alternative
        value = formula.expression.evaluate(self.lookup(j), steps.lookup(j) if steps else None)
        shape = self.lines.shape if j is None else (len(self),)
        codes = None if value.codes is None else np.broadcast_to(value.codes, shape)
        return replace(value, numbers=np.broadcast_to(value.numbers, shape), codes=codes)

    def by_case(self, column: Column) -> Column:
        return column[self._first_rows] if column.numbers.ndim == 2 else column

    def evaluate(self, formula: Formula, steps: "Cases | None" = None) -> Column:
        """The formula's value for each case."""
        return self.by_case(self.by_row(formula, steps))

    def varies(self, column: Column) -> Bools:
        """The cases whose rows disagree on this column."""
        if column.numbers.ndim == 1:
            return np.zeros(len(self), dtype=bool)
        return (~column.agrees_with(self.by_case(column)) & self.present).any(axis=0)

    @property
    def filed(self) -> Any:
        """The index that puts sorted rows back in the file's order."""
        if not self.is_sorted:
            return ...
        lines = np.where(self.present, self.lines, self.lines.max() + 1)
        return lines.argsort(axis=0), np.arange(len(self))

    def digest(self, name: str) -> bytes:
        """Of a column's cells: the same however the file spelt or stored them."""
        column = self.columns[name][self.filed]
        column = column.changed(np.ravel) if self.present.all() else column[self.present]
        is_number = ~np.isnan(column.numbers)
        numbers = column.numbers if is_number.all() else column.numbers[is_number]
        digest = hashlib.sha256(is_number.data)
        digest.update(np.asarray(numbers + 0.0, "<f8").data)
        others = column[~is_number]
        if others.labels and others.codes is not None and not others.missing.all():
            keys = np.where(others.labels.missing, "", others.labels.keys)
            texts, places = np.unique(keys, return_inverse=True)
            used, places = np.unique(places[others.codes], return_inverse=True)
            digest.update(json.dumps(texts[used].tolist()).encode())
            digest.update(places.astype("<i8").tobytes())
        return digest.digest()

    def labels(self) -> pa.Array:
        """Each case's id or, where the data have none, its number among the file's rows."""
        if self.ids:
            return self.ids[0].take(self.ids[1])
        return pa.array(np.atleast_2d(self.lines)[0] - self.header_line)

    def source_of(self, column: str) -> str:
        return self.joined[column].source if column in self.joined else self.source

    def place(self, cells: Bools, *columns: str) -> str:
        """`2 rows (lines 4 and 9) of zones.csv`: in the file that these columns come from."""
        files = [self.joined.get(name) for name in columns]
        if files and (file := files[0]) and all(other is file for other in files):
            cells = np.atleast_2d(np.broadcast_to(cells, self.lines.shape))
            j, case = np.nonzero(cells)
            kinds = file.kinds[np.atleast_2d(self.lines)[j, case]]
            if (lines := np.unique(file.lines[kinds, j * file.by_alternative])).all():
                own = Cases(file.source, file.unit, {}, lines, None)
                return own.place(own.present)
        return f"{self.name(cells)} of {self.source}"

    def name(self, cases: Bools, alternative: int | None = None) -> str:
        """`3 cases (ids 4, 9 and 12; lines 88, 412 and 907)`

        In long data, `cases` may be (J, N) to mark the rows themselves.
        """
        found = np.flatnonzero(cases.any(axis=0) if cases.ndim == 2 else cases)
        shown, more = found[:_SHOWN], ["more"] * (len(found) > _SHOWN)
        lines = self.lines[..., shown]
        if self.is_long:
            marked = cases[:, shown] if cases.ndim == 2 else lines > 0
            first = np.where(marked, lines, lines.max() + 1).min(axis=0)
            own = first if alternative is None else lines[alternative]
            lines = np.where(own, own, first)
        places = {self.unit: lines.tolist()}
        if self.ids:
            places = {"id": [self.ids[0][int(i)].as_py() for i in self.ids[1][shown]]} | places
        parts = [
            f"{kind}{'s' * (len(found) > 1)} {listing([*values, *more])}"
            for kind, values in places.items()
        ]
        noun = "case" if self.is_long or self.ids else "row"
        return f"{plural(len(found), noun)} ({'; '.join(parts)})"

"""Cases crossed with a table of alternatives, without the cross product in memory.

A column is stored as its file has it: for N cases, for J alternatives, or for K origins by J
alternatives. For a block of n cases those are (1, n), (J, 1) and (J, n), which broadcast.
"""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.choice_data import crossed_blocks
from nnlogit_cli.data.joins.joined_files import JoinedTable
from nnlogit_cli.data.joins.shared_formulas import shared_formulas
from nnlogit_cli.data.layout.choice_sets import content_key
from nnlogit_cli.errors import refuse
from nnlogit_cli.expressions.expression import Lookup
from nnlogit_cli.expressions.variables import Formula, Formulas, columns_of
from nnlogit_cli.reading.column import Column


def crossed_columns(
    table: JoinedTable, formulas: Formulas, asked: Collection[str], verbatim: Collection[str]
) -> dict[str, Column]:
    """Return the asked columns (K, J) that differ by alternative.

    Refuse any formula that has one value a case and reads such a column.
    """
    if not table.by_alternative:
        return {}
    refuse(list(_case_formula_faults(table, formulas)))
    return {
        name: origin.link.column(origin.name, name in verbatim)
        for name, origin in table.by_alternative.items()
        if name in asked
    }


def _case_formula_faults(table: JoinedTable, formulas: Formulas) -> Iterator[str]:
    origins = table.by_alternative
    for formula in formulas.all():
        if formula.alternative is not None or formula is formulas.rules.get("group"):
            continue
        advice = "Use it in an attribute."
        if formula.variable == "keep":
            advice = "To withhold alternatives, use data.alternatives.available."
        for name in formula.expression.columns:
            if name in origins:
                yield (
                    f"{formula.where}: {name} of {origins[name].link.table.name} differs by "
                    f"alternative, and this has one value a case. {advice}"
                )


@dataclass(frozen=True)
class CrossProduct:
    """N cases by J alternatives, whose columns are looked up for a block of cases at a time."""

    cases: Cases  # wide: the columns with one value a case
    columns: dict[str, Column]  # (K, J): those that differ by alternative
    alternatives: Sequence[str]

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of alternatives and of cases, (J, N)."""
        return len(self.alternatives), len(self.cases)

    @cached_property
    def _key_index(self) -> dict[str, Ints]:
        """For each of `columns`, which of its K rows each case (N,) reads."""
        return {name: self.cases.joined[name].key_index[self.cases.lines] for name in self.columns}

    def lookup(self, cases: slice | Ints) -> Lookup:
        """Return a function from a column's name to its cells (J or 1, n or 1) in these cases."""

        @cache
        def cells(name: str) -> Column:
            if name not in self.columns:
                return self.cases.columns[name][None, cases]
            column = self.columns[name]
            if len(column.numbers) != 1:
                column = column[self._key_index[name][cases]]
            return column.changed(lambda values: np.ascontiguousarray(values.T))

        return cells

    def blocks(self) -> Iterator[tuple[slice, Lookup]]:
        """Yield each cache-sized block of cases, with the lookup of its columns."""
        return ((block, self.lookup(block)) for block in crossed_blocks(*self.shape))

    def indices_of(self, cases: Cases) -> Ints:
        """Return the indices of a selection of the cases, which may be wide or long."""
        return np.searchsorted(self.cases.lines, np.atleast_2d(cases.lines)[0])

    def first_alternatives(self, count: int) -> "CrossProduct":
        """Return the cross product with only the first `count` alternatives."""
        columns = {name: column[:, :count] for name, column in self.columns.items()}
        return replace(self, columns=columns, alternatives=self.alternatives[:count])

    def long_cases(self, cases: slice | Ints = slice(None)) -> Cases:
        """Return these cases as a file with a row for each case and alternative would give them."""
        wide = self.cases[cases]
        lookup = self.lookup(cases)

        def spread(values: np.ndarray) -> np.ndarray:
            return np.broadcast_to(values, (len(self.alternatives), len(wide)))

        columns = {name: lookup(name).changed(spread) for name in (*wide.columns, *self.columns)}
        return replace(wide, columns=columns, lines=spread(wide.lines))

    def availability(self, formulas: Sequence[Formula]) -> Bools:
        """Return which alternatives are available (J, N). With no formulas it takes no memory."""
        if not formulas:
            return np.broadcast_to(True, self.shape)
        available = np.ones(self.shape, dtype=bool)
        for shared in shared_formulas(formulas, len(self.alternatives)):
            for block, lookup in self.blocks():
                available[shared.rows, block] = shared.evaluate(lookup).numbers == 1
        return available

    def rows_in_use(self, name: str) -> tuple[Column, Ints]:
        """Return the rows of a column that some case reads, and each case's index (N,) into them.

        The rows are (rows, J or 1), in the order in which the cases first read them.
        """
        if name not in self.columns:
            return self.cases.columns[name][:, None], np.arange(len(self.cases))
        keys = self._key_index[name]
        used, first_cases, row_of_case = np.unique(keys, return_index=True, return_inverse=True)
        order = np.argsort(first_cases)
        return self.columns[name][used[order]], np.argsort(order)[row_of_case]

    def digest(self, name: str) -> bytes:
        """Return a SHA-256 of the cells of a column that the cases read, as `Cases.digest` does."""
        if name not in self.columns:
            return self.cases.digest(name)
        column, row_of_case = self.rows_in_use(name)
        all_present = np.broadcast_to(1, column.numbers.shape)
        cells_digest = Cases("", "", {name: column}, all_present, None).digest(name)
        return hashlib.sha256(cells_digest + row_of_case.astype("<i8").tobytes()).digest()

    def content_ranks(self, formulas: Formulas, choice: Ints) -> Ints:
        """Return each case's rank (N,) in an order that follows from its cells and its choice.

        The columns that only a single model's inputs read just break ties.
        """
        common = columns_of(replace(formulas, inputs={}).all())
        tie_breakers = columns_of(formulas.all()).keys() - common
        keys = [self._content_key(tie_breakers), choice, self._content_key(common)]
        return np.argsort(np.lexsort(keys))

    def _content_key(self, names: Iterable[str]) -> Floats:
        """Return a number (N,) that follows from each case's cells in these columns."""
        multipliers = np.random.default_rng(0).random(len(self.alternatives))
        case_columns = []
        for name in sorted(names):
            if name in self.columns:
                column = self.columns[name]
                cell_keys = content_key([column.changed(np.ravel)], column.numbers.size)
                row_keys = np.vecdot(cell_keys.reshape(-1, len(multipliers)), multipliers)
                case_columns.append(Column(row_keys[self._key_index[name]]))
            else:
                case_columns.append(self.cases.columns[name])
        return content_key(case_columns, len(self.cases))

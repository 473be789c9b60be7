"""Cases crossed with a table of alternatives, without the cross product in memory.

A column is held as its file has it: for N cases, for J alternatives, or for K origins by J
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
from nnlogit_cli.data.joins.joined_files import Joined
from nnlogit_cli.data.joins.shared_formulas import shared_formulas
from nnlogit_cli.data.layout.choice_sets import content_key
from nnlogit_cli.errors import refuse
from nnlogit_cli.expressions.expression import Lookup
from nnlogit_cli.expressions.variables import Formula, Formulas, columns_of
from nnlogit_cli.reading.column import Column


def crossed_columns(
    table: Joined, formulas: Formulas, asked: Collection[str], verbatim: Collection[str]
) -> dict[str, Column]:
    """Those that differ by alternative. Nothing that has one value a case may read them."""
    homes = table.by_alternative
    ways = {"keep": "To withhold alternatives, use data.alternatives.available."}
    refuse(
        [
            f"{f.where}: {name} of {homes[name][0].table.name} differs by alternative, and this "
            f"has one value a case. {ways.get(f.variable, 'Use it in an attribute.')}"
            for f in (formulas.all() if homes else ())
            if f.alternative is None and f is not formulas.rules.get("group")
            for name in f.expression.columns
            if name in homes
        ]
    )
    return {
        name: link.column(own, name in verbatim)
        for name, (link, own) in homes.items()
        if name in asked
    }


@dataclass(frozen=True)
class CrossProduct:
    cases: Cases  # a row a case
    columns: dict[str, Column]  # (K, J): those that differ by alternative
    alternatives: Sequence[str]

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.alternatives), len(self.cases)

    @cached_property
    def kinds(self) -> dict[str, Ints]:
        """(N,): each case's row of each of `columns`."""
        return {name: self.cases.joined[name].kinds[self.cases.lines] for name in self.columns}

    def lookup(self, cases: slice | Ints) -> Lookup:
        @cache
        def column(name: str) -> Column:
            if name not in self.columns:
                return self.cases.columns[name][None, cases]
            own = self.columns[name]
            own = own if len(own.numbers) == 1 else own[self.kinds[name][cases]]
            return own.changed(lambda values: np.ascontiguousarray(values.T))

        return column

    def places_of(self, cases: Cases) -> Ints:
        """Of some of its cases, by case or long."""
        return np.searchsorted(self.cases.lines, np.atleast_2d(cases.lines)[0])

    def first(self, count: int) -> "CrossProduct":
        """With only so many alternatives."""
        columns = {name: column[:, :count] for name, column in self.columns.items()}
        return replace(self, columns=columns, alternatives=self.alternatives[:count])

    def blocks(self) -> Iterator[tuple[slice, Lookup]]:
        return ((run, self.lookup(run)) for run in crossed_blocks(*self.shape))

    def long(self, cases: slice | Ints = slice(None)) -> Cases:
        """As a file with a row for each case and alternative would give them."""
        own, lookup = self.cases[cases], self.lookup(cases)

        def spread(values: np.ndarray) -> np.ndarray:
            return np.broadcast_to(values, (self.shape[0], len(own)))

        columns = {name: lookup(name).changed(spread) for name in (*own.columns, *self.columns)}
        return replace(own, columns=columns, lines=spread(own.lines))

    def availability(self, formulas: Sequence[Formula]) -> Bools:
        """(J, N). Where all are offered, it takes no memory."""
        if not formulas:
            return np.broadcast_to(True, self.shape)
        available = np.ones(self.shape, dtype=bool)
        for shared in shared_formulas(formulas, self.shape[0]):
            for run, lookup in self.blocks():
                available[shared.rows, run] = shared.evaluate(lookup).numbers == 1
        return available

    def cells(self, name: str) -> tuple[Column, Ints]:
        """The rows of a column that some case reads, in the order of use; and each case's."""
        if name not in self.columns:
            return self.cases.columns[name][:, None], np.arange(len(self.cases))
        used, first, places = np.unique(self.kinds[name], return_index=True, return_inverse=True)
        order = np.argsort(first)
        return self.columns[name][used[order]], np.argsort(order)[places]

    def digest(self, name: str) -> bytes:
        if name not in self.columns:
            return self.cases.digest(name)
        column, places = self.cells(name)
        own = Cases("", "", {name: column}, np.broadcast_to(1, column.numbers.shape), None)
        return hashlib.sha256(own.digest(name) + places.astype("<i8").tobytes()).digest()

    def order(self, formulas: Formulas, choice: Ints) -> Ints:
        """Each case's place in an order that follows from its cells. What only a formula model
        reads just breaks ties."""
        main = columns_of(replace(formulas, inputs={}).all())
        ties = columns_of(formulas.all()).keys() - main
        return np.argsort(np.lexsort([self._key(ties), choice, self._key(main)]))

    def _key(self, names: Iterable[str]) -> Floats:
        """(N,): a number that follows from each case's cells in these columns."""
        mixer, parts = np.random.default_rng(0).random(self.shape[0]), []
        for name in sorted(names):
            if name in self.columns:
                own = self.columns[name]
                key = content_key([own.changed(np.ravel)], own.numbers.size)
                parts.append(
                    Column(np.vecdot(key.reshape(-1, len(mixer)), mixer)[self.kinds[name]])
                )
            else:
                parts.append(self.cases.columns[name])
        return content_key(parts, len(self.cases))

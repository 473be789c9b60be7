"""Cases crossed with a table of alternatives, without the cross product in memory.

A column is held as its file has it: for N cases, for J alternatives, or for K origins by J
alternatives. For a block of n cases those are (1, n), (J, 1) and (J, n), which broadcast.
"""

import ast
import hashlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Bools, Ints, blocks
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.choice_sets import content_key
from nnlogit_cli.data.joins import Joined
from nnlogit_cli.errors import refuse
from nnlogit_cli.expressions.expression import Lookup
from nnlogit_cli.expressions.formulas import Formula, Formulas
from nnlogit_cli.reading.column import Column


@dataclass(frozen=True)
class Shared:
    """One formula, for all the alternatives that have it."""

    formula: Formula
    rows: slice | Ints

    def evaluate(self, lookup: Lookup) -> Column:
        """Each axis of its values is 1 long where they do not differ along it."""

        def own(name: str) -> Column:
            column = lookup(name)
            return column[self.rows] if len(column.numbers) > 1 else column

        return self.formula.expression.evaluate(own).changed(np.atleast_2d)


def shared_formulas(formulas: Iterable[Formula], count: int) -> list[Shared]:
    """Those that differ only in their alternative, of which there are `count`, taken together."""
    spelt, groups = cache(ast.dump), dict[tuple[Any, ...], list[Formula]]()
    for f in formulas:
        key = (f.variable, f.stretch, f.level, f.expression.is_category, spelt(f.expression.tree))
        groups.setdefault(key, []).append(f)
    found = []
    for own in groups.values():
        is_everyones = len(own) == count or own[0].alternative is None
        rows = slice(None) if is_everyones else np.array([f.alternative for f in own])
        found.append(Shared(own[0], rows))
    return found


def crossed_columns(table: Joined, formulas: Formulas, asked: Collection[str]) -> dict[str, Column]:
    """Those that differ by alternative. Nothing that has one value a case may read them."""
    homes = table.by_alternative
    ways = {"keep": "To withhold alternatives, use data.alternatives.available."}
    refuse(
        [
            f"{f.where}: {name} of {homes[name][0].table.name} differs by alternative, and this has "
            f"one value a case. {ways.get(f.variable, 'Use it in an attribute.')}"
            for f in (formulas.all() if homes else ())
            if f.alternative is None and f is not formulas.rules.get("group")
            for name in f.expression.columns
            if name in homes
        ]
    )
    return {name: link.column(own) for name, (link, own) in homes.items() if name in asked}


@dataclass(frozen=True)
class Crossing:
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

    def blocks(self) -> Iterator[tuple[slice, Lookup]]:
        return ((run, self.lookup(run)) for run in blocks(len(self.cases), self.shape[0]))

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

    def content_key(self, names: Iterable[str]) -> np.ndarray:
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

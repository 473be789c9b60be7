"""A formula that many alternatives have, worked out once for all of them."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Ints
from nnlogit_cli.expressions.expression import Lookup
from nnlogit_cli.expressions.variables import Formula
from nnlogit_cli.reading.column import Column


@dataclass(frozen=True)
class Shared:
    """One formula, for all the alternatives that have it."""

    formula: Formula
    rows: slice | Ints

    def evaluate(self, lookup: Lookup, steps: Lookup | None = None) -> Column:
        """Each axis of its values is 1 long where they do not differ along it."""

        def own(source: Lookup, name: str) -> Column:
            column = source(name)
            return column[self.rows] if len(column.numbers) > 1 else column

        found = self.formula.expression.evaluate(
            partial(own, lookup), steps and partial(own, steps)
        )
        return found.changed(np.atleast_2d)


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

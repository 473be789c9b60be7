"""A formula that many alternatives have, worked out once for all of them."""

import ast
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Ints
from nnlogit_cli.expressions.expression import Lookup
from nnlogit_cli.expressions.variables import Formula
from nnlogit_cli.reading.column import Column


@dataclass(frozen=True)
class SharedFormula:
    """One formula, with the rows of all the alternatives that have it."""

    formula: Formula
    rows: slice | Ints

    def evaluate(self, lookup: Lookup, steps: Lookup | None = None) -> Column:
        """Return its values by alternative and case. An axis on which they agree may be 1 long."""
        values = self.formula.expression.evaluate(
            self._restricted(lookup), self._restricted(steps) if steps else None
        )
        return values.changed(np.atleast_2d)

    def _restricted(self, lookup: Lookup) -> Lookup:
        """Return a lookup that gives only the rows of this formula's alternatives."""

        def restricted(name: str) -> Column:
            column = lookup(name)
            return column[self.rows] if len(column.numbers) > 1 else column

        return restricted


def shared_formulas(formulas: Iterable[Formula], alternative_count: int) -> list[SharedFormula]:
    """Group the formulas that differ only in their alternative."""
    dump = cache(ast.dump)  # thousands of alternatives may share one tree
    groups: dict[tuple[Any, ...], list[Formula]] = {}
    for formula in formulas:
        expression = formula.expression
        feature = (formula.variable, formula.stretch, formula.level)
        key = (*feature, expression.is_category, dump(expression.tree))
        groups.setdefault(key, []).append(formula)
    shared = []
    for group in groups.values():
        covers_all = len(group) == alternative_count or group[0].alternative is None
        rows = slice(None) if covers_all else np.array([formula.alternative for formula in group])
        shared.append(SharedFormula(group[0], rows))
    return shared

"""Checks that a sum of terms obeys the signs at every value of its variables, seen or not.

A signed attribute that is in a utility at all must move it strictly, and never level off.

A term has at most two factors. So the slope in a signed attribute is a sum with one part for each
other variable, and the worst case of the sum is the sum of the parts' worst cases. Each is found
on a grid that holds every knot and reaches a million times beyond the data.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.estimation.specification_search.candidates.catalogue import Catalogue
from nnlogit_cli.models.linear.terms import Factor, Product, ProductTerm, Terms, Variable

SignedCell = tuple[Variable, int]  # a signed attribute in the utility of one alternative

_WRONG_SIGN_WEIGHT = 1.1  # parts with the wrong sign count for more, so that none nearly cancels
_GRID_DISTANCES = np.geomspace(1e-3, 1e6, 28)  # from the least value, in ranges of the data


class _Increments(NamedTuple):
    """How a product changes along a signed attribute's grid. The stated direction is positive."""

    attribute: Variable
    other_family: Hashable  # of the product's other variable; None in a main effect
    values: Floats  # (steps of the attribute's grid, values of the other factor)
    least: float
    greatest: float


class SignConstraints:
    def __init__(self, entries: Catalogue) -> None:
        self._entries = entries
        self.cells_of = cache(self._cells_of)
        self._increments = cache(self._increments_of)
        self._values = cache(self._values_of)
        self._grid = cache(self._grid_of)

    def violations(self, terms: Sequence[ProductTerm], beta: Floats) -> Iterator[SignedCell]:
        """Yield the attributes whose slope somewhere has the wrong sign, or is 0."""
        parts = defaultdict(list)
        with_wrong_part = set[SignedCell]()
        with_strict_part = set[SignedCell]()
        for term, coefficient in zip(terms, beta.tolist(), strict=False):
            for attribute, family, increments, least, greatest in self._increments(term.product):
                worst = min(coefficient * least, coefficient * greatest)
                for j in term.alternatives:
                    parts[attribute, j].append((family, coefficient, increments))
                    if worst:
                        (with_wrong_part if worst < 0 else with_strict_part).add((attribute, j))
        clear = with_strict_part - with_wrong_part
        return (cell for cell in parts if cell not in clear and _worst_increment(parts[cell]) <= 0)

    def terms_violating(self, cells: set[SignedCell], terms: Terms, beta: Floats) -> Terms:
        """Return the terms that, taken alone, would break the sign in one of these cells."""
        return tuple(
            term
            for p, term in enumerate(terms)
            if not cells.isdisjoint(self.violations([term], beta[p : p + 1]))
        )

    def _cells_of(self, term: ProductTerm) -> frozenset[SignedCell]:
        signed = [variable for variable in term.variables if self._entries[variable].sign]
        return frozenset((variable, j) for variable in signed for j in term.alternatives)

    def _increments_of(self, product: Product) -> list[_Increments]:
        """Return the product's increments in each of its signed attributes."""
        increments = []
        for factor in product:
            sign = self._entries[factor.variable].sign
            if not sign:
                continue
            other = next((other for other in product if other != factor), None)
            steps = sign * np.diff(factor.evaluate(self._grid(factor.variable)))
            values = np.outer(steps, self._values(other) if other else 1.0)
            family = self._entries[other.variable].family if other else None
            least, greatest = float(values.min()), float(values.max())
            increments.append(_Increments(factor.variable, family, values, least, greatest))
        return increments

    def _values_of(self, factor: Factor) -> Floats:
        """Return the values that a factor can take. A variable that is never negative stays so."""
        entry = self._entries[factor.variable]
        if entry.family != factor.variable:  # a dummy: its value at the reference and at each level
            levels = [v for v, other in self._entries.items() if other.family == entry.family]
            return np.array([0.0] + [level == factor.variable for level in levels])
        grid = self._grid(factor.variable)
        return factor.evaluate(grid[grid >= 0] if entry.low >= 0 else grid)

    def _grid_of(self, variable: Variable) -> Floats:
        """Return values at and beside each corner of the variable's factors, and far beyond."""
        entry = self._entries[variable]
        low = entry.low
        span = (entry.high - low) or 1.0
        if entry.is_binary and (low, span) == (0, 1):
            return np.array([0.0, 1.0])
        factors = entry.factors + entry.partners + entry.between_knots
        corners = [corner for factor in factors for corner in factor.corners]
        near = np.add.outer([0, low, *corners], np.array([-1e-5, 0, 1e-5]) * span)
        above = low + span * _GRID_DISTANCES
        below = low - span * _GRID_DISTANCES[::9]
        points = np.unique(np.concatenate([near.ravel(), above, below]))
        return points[np.append(True, np.diff(points) > 1e-7 * span)]


def _worst_increment(parts: list[tuple[Hashable, float, Floats]]) -> float:
    """Return the least increment of a utility, with each other variable at its worst value."""
    by_family: dict[Hashable, Floats] = {}
    for family, coefficient, increments in parts:
        part = coefficient * increments
        by_family[family] = by_family.get(family, 0) + np.minimum(part, _WRONG_SIGN_WEIGHT * part)
    return float(np.min(sum(total.min(axis=1) for total in by_family.values())))

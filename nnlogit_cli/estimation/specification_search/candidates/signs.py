"""Whether a sum of terms obeys the signs at every value of its variables, seen or not.

A term has at most two factors. So the slope in a signed attribute is a sum with one part for each
other variable, and the worst case of the sum is the sum of the parts' worst cases. Each is found
on a grid that holds every knot and reaches a million times beyond the data.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cache

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.estimation.specification_search.candidates.catalogue import Catalogue
from nnlogit_cli.models.linear.terms import Factor, Term, Variable

Place = tuple[Variable, int]  # a signed attribute of one alternative

_CAUTION = 1.1  # parts with the wrong sign count this much more, so that none nearly cancels
_BEYOND = np.geomspace(1e-3, 1e6, 28)  # in ranges of the data


class Signs:
    def __init__(self, entries: Catalogue) -> None:
        self.entries = entries
        self._grid, self._parts = cache(self._grid_of), cache(self._parts_of)
        self._levels, self.places = cache(self._levels_of), cache(self._places_of)

    def broken(self, terms: Sequence[Term], beta: Floats) -> Iterator[Place]:
        """The attributes whose slope is somewhere of the wrong sign."""
        by_place, suspects = defaultdict(list), dict[Place, None]()
        for term, value in zip(terms, beta.tolist(), strict=False):
            for variable, family, rises, (least, most) in self._parts(term.product):
                for j in term.alternatives:
                    by_place[variable, j].append((family, value, rises))
                    if value * least < 0 or value * most < 0:
                        suspects[variable, j] = None
        return (place for place in suspects if _least_rise(by_place[place]) < 0)

    def _places_of(self, term: Term) -> frozenset[Place]:
        signed = [variable for variable in term.variables if self.entries[variable].sign]
        return frozenset((variable, j) for variable in signed for j in term.alternatives)

    def _parts_of(
        self, product: tuple[Factor, ...]
    ) -> list[tuple[Variable, Hashable, Floats, tuple[float, float]]]:
        """For each signed factor: the other variable, and the product's rises in the stated
        direction, between neighbours on the one's grid and at each value of the other."""
        found = []
        for factor in product:
            if sign := self.entries[factor.variable].sign:
                other = next((f for f in product if f != factor), None)
                steps = sign * np.diff(factor.evaluate(self._grid(factor.variable)))
                rises = np.outer(steps, self._levels(other) if other else 1.0)
                family = other and self.entries[other.variable].family
                extremes = float(rises.min()), float(rises.max())
                found.append((factor.variable, family, rises, extremes))
        return found

    def _levels_of(self, factor: Factor) -> Floats:
        """The values that a factor can take. A variable that is never negative stays so."""
        entry = self.entries[factor.variable]
        if entry.family != factor.variable:
            levels = [v for v, other in self.entries.items() if other.family == entry.family]
            return np.array([0.0] + [level == factor.variable for level in levels])
        grid = self._grid(factor.variable)
        return factor.evaluate(grid[grid >= 0] if entry.low >= 0 else grid)

    def _grid_of(self, variable: Variable) -> Floats:
        entry = self.entries[variable]
        low, span = entry.low, entry.high - entry.low or 1.0
        if entry.is_binary and (low, span) == (0, 1):
            return np.array([0.0, 1.0])
        corners = [
            c
            for factor in entry.factors + entry.partners + entry.between_knots
            for c in factor.corners
        ]
        near = np.add.outer([0, low, *corners], np.array([-1e-5, 0, 1e-5]) * span)
        points = np.unique(np.r_[near.ravel(), low + span * _BEYOND, low - span * _BEYOND[::9]])
        return points[np.append(True, np.diff(points) > 1e-7 * span)]


def _least_rise(parts: list[tuple[Hashable, float, Floats]]) -> float:
    sums: dict[Hashable, Floats] = {}
    for family, value, rises in parts:
        part = value * rises
        sums[family] = sums.get(family, 0) + np.minimum(part, _CAUTION * part)
    return float(np.min(sum(total.min(axis=1) for total in sums.values())))

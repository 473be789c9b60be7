"""The groups of cases that are not independent: respondents, markets, or both."""

from dataclasses import dataclass

import numpy as np

from nnlogit_cli.arrays import Ints

# Markets that cross respondents are kept whole only if no linked set has more of the cases.
_LARGEST_LINKED_SHARE = 0.2


@dataclass(frozen=True)
class Clusters:
    """The ways in which some cases are clustered. Each is an id (N,) for every case, or None."""

    respondent: Ints | None = None
    market: Ints | None = None

    @classmethod
    def of(cls, respondent: Ints | None, market: Ints | None) -> "Clusters":
        """Return both ways where they cross, and the coarser where one nests in the other.

        A way with only one cluster cannot show a variance, and yields to the other.
        """
        if market is None or not np.ptp(market):
            return cls(respondent)
        if respondent is None or not np.ptp(respondent):
            return cls(market=market)
        if nests_in(market, respondent):
            return cls(respondent)
        if nests_in(respondent, market):
            return cls(market=market)
        return cls(respondent, market)

    @property
    def ways(self) -> list[Ints]:
        return [ids for ids in (self.respondent, self.market) if ids is not None]

    @property
    def is_two_way(self) -> bool:
        return len(self.ways) == 2

    @property
    def description(self) -> str | None:
        """What follows "clustered by", or None if the cases are independent."""
        ways = {"respondent": self.respondent, "market": self.market}
        return " and ".join(name for name, ids in ways.items() if ids is not None) or None

    @property
    def groupings(self) -> list[Ints]:
        """The ways and, where there are two, their intersection: one person in one market."""
        return [*self.ways, intersection(*self.ways)] if self.is_two_way else self.ways


def nests_in(inner: Ints, outer: Ints) -> bool:
    """Return whether the cases of each inner group all lie in one outer group."""
    outer_of_inner = np.zeros(inner.max() + 1, dtype=outer.dtype)
    outer_of_inner[inner] = outer
    return bool((outer_of_inner[inner] == outer).all())


def intersection(first: Ints, second: Ints) -> Ints:
    """Number the pairs of ids that occur, from 0, in order of the first id and then the second."""
    pairs = first.astype(np.int64) * (int(second.max()) + 1) + second
    return np.unique(pairs, return_inverse=True)[1]


def least_in_group(values: Ints, groups: Ints) -> Ints:
    """Return, for each case (N,), the least of the values in its group."""
    least = np.full(groups.max() + 1, values.max())
    np.minimum.at(least, groups, values)
    return least[groups]


def linked_units(units: Ints, market: Ints) -> Ints | None:
    """Return each case's connected component in the graph of units and markets (N,).

    A component is named by its least unit. Return None if one is too large to be held out.
    """
    component = units
    while np.bincount(component).max() <= _LARGEST_LINKED_SHARE * len(units):
        merged = least_in_group(least_in_group(component, market), component)
        if (merged == component).all():
            return component
        component = merged
    return None

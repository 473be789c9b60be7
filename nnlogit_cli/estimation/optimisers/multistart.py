"""What every search from many starts shares: telling its maxima apart, and running it in rounds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.estimation.optimisers.bfgs import Iterates
from nnlogit_cli.estimation.plans import Job, Plan

# Searches in single precision that end within this of each other are taken to be at one maximum.
SAME_HEIGHT = 0.1


def distinct_maxima(values: Floats, tolerance: float) -> list[Ints]:
    """Group the ends of several searches by the maximum that they reached, the highest first.

    Each group holds indices into `values`, the highest first. A gap of more than `tolerance` in
    the log-likelihood begins a new one.
    """
    order = np.argsort(-values, kind="stable")
    gaps = np.flatnonzero(np.diff(values[order]) < -tolerance)
    return np.split(order, gaps + 1)


@dataclass(frozen=True)
class LocalOptima:
    """Where some searches stand, and the number of independent starts that led to each point."""

    points: Iterates
    start_counts: Floats

    def __len__(self) -> int:
        return len(self.start_counts)

    def __getitem__(self, rows: Any) -> "LocalOptima":
        return LocalOptima(self.points[rows], self.start_counts[rows])

    @classmethod
    def joined(cls, groups: Sequence["LocalOptima"]) -> "LocalOptima":
        points = Iterates.joined([group.points for group in groups])
        return cls(points, np.concatenate([group.start_counts for group in groups]))

    def distinct(self, tolerance: float = SAME_HEIGHT) -> "LocalOptima":
        """Return one point for each maximum, the highest first, with all of its starts."""
        groups = distinct_maxima(self.points.value, tolerance)
        start_counts = np.array([self.start_counts[group].sum() for group in groups])
        return LocalOptima(self.points[[group[0] for group in groups]], start_counts)


# It is given the maxima so far, the number of the next round, and how many rounds in a row have
# found no higher maximum. It returns jobs that each give `LocalOptima`, or none to end the search.
NextRound = Callable[[LocalOptima, int, int], list[Job]]


def search_in_rounds(
    first_round: Sequence[LocalOptima], next_round: NextRound, most_kept: int | None = None
) -> Plan[LocalOptima]:
    """Run further rounds of starts, from round 1, and return the distinct maxima of them all."""
    optima = LocalOptima.joined(first_round).distinct()[:most_kept]
    round_number = 1
    idle_rounds = 0
    while jobs := next_round(optima, round_number, idle_rounds):
        best_before = optima.points.value[0]
        results = yield jobs
        optima = LocalOptima.joined([optima, *results]).distinct()[:most_kept]
        has_improved = optima.points.value[0] > best_before + SAME_HEIGHT
        idle_rounds = 0 if has_improved else idle_rounds + 1
        round_number += 1
    return optima

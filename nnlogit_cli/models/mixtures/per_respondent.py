"""A utility on a group of respondents, each of whom has R sets of values for K of its parameters.

The kernel then has the sets on its case axis: V is (G, T, J, R).
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

import numpy as np

from nnlogit_cli.arrays import Floats

if TYPE_CHECKING:
    from nnlogit_cli.models.protocols import Inputs, Utility

# From dV (G, T, J, R) and each set's share (G, R) to the slopes in the sets' values (G, K, R), and
# the scores of the other parameters (G, P), averaged over the sets. It may be called again with
# the same dV and other shares.
Pullback = Callable[[Floats, Floats], tuple[Floats, Floats]]


class PersonalUtility(Protocol):
    def __call__(self, theta: Floats, values: Floats) -> tuple[Floats, Pullback]:
        """`theta` is (P,), and `values` (G or 1, K, R) replace some of it."""


class Additive:
    """For parameters that multiply fixed columns: the rest of V is worked out once for all sets."""

    def __init__(
        self, utility: Utility, inputs: Inputs, people: int, positions: list[int], theta: Floats
    ) -> None:
        self.utility, self.inputs, self.positions = utility, inputs, positions
        columns = utility.jacobian(theta, inputs).dense()  # (G T, J, P)
        self.shape = (people, len(columns) // people, columns.shape[1])
        self.columns = np.ascontiguousarray(columns[..., positions]).reshape(
            people, -1, len(positions)
        )

    def __call__(self, theta: Floats, values: Floats) -> tuple[Floats, Pullback]:
        v = (self.columns @ values).reshape(*self.shape, -1)
        people, has_others = len(v), len(self.positions) < len(theta)
        common = theta.copy()
        common[self.positions] = 0
        rest = self.utility.forward(common[None], self.inputs)[0][0]
        if rest.any():
            v += rest.T.reshape(*self.shape, 1)

        def pullback(dv: Floats, share: Floats) -> tuple[Floats, Floats]:
            dv = dv.reshape(people, -1, dv.shape[-1])
            scores = np.zeros((people, len(theta)))
            if has_others:
                mean = np.matvec(dv, share).reshape(-1, self.shape[2]).T
                by_case = self.utility.jacobian(common, self.inputs).weighted(mean)
                scores = by_case.reshape(len(theta), people, -1).sum(axis=2).T
                scores[:, self.positions] = 0
            return self.columns.mT @ dv, scores

        return v, pullback


class OneByOne:
    """For any utility: a forward pass for each respondent."""

    def __init__(self, utility: Utility, inputs: Inputs, people: int, positions: list[int]) -> None:
        self.utility, self.positions = utility, positions
        self.inputs = list(zip(*(np.split(part, people, axis=-1) for part in inputs), strict=True))

    def __call__(self, theta: Floats, values: Floats) -> tuple[Floats, Pullback]:
        sets = np.tile(theta, (len(self.inputs), values.shape[-1], 1))
        sets[..., self.positions] = values.mT
        passes = [self.utility.forward(*pair) for pair in zip(sets, self.inputs, strict=True)]

        found: list[Floats] = []  # a utility's pullback may serve only once

        def pullback(dv: Floats, share: Floats) -> tuple[Floats, Floats]:
            if not found:
                found.extend(back(own.T).T for (_, back), own in zip(passes, dv, strict=True))
            slopes = np.array(found)
            scores = np.matvec(slopes, share)
            scores[:, self.positions] = 0
            return slopes[:, self.positions], scores

        return np.array([v.T for v, _ in passes]), pullback

"""Random effects of each market and alternative, in a quadratic expansion of the likelihood.

The expansion is taken where the effects are 0, and they are then integrated out of it. That is
marginal quasi-likelihood, a generalised estimating equation: the coefficients still describe the
average market, but a market's cases no longer count as independent evidence.

In shapes, M is the number of markets, and E = M * J that of the effects.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnlogit_cli.arrays import Floats, Ints, run_starts
from nnlogit_cli.estimation.contributions import CaseContributions

_STEP = 1e-5  # in V, for a forward difference of the scores
# The effect of an unavailable alternative has less information, as has one that is common to all.
_NO_INFORMATION = 1e-4


@dataclass(frozen=True)
class MarketEffects:
    """The effects' part of the expansion, with each market's rotated to be independent."""

    information: Floats  # (E,): minus the second derivative in each effect
    cross_information: Floats  # (E, P): minus the derivative in an effect and a parameter
    gradient: Floats  # (E,)
    rotations: Floats  # (M, J, J): each column is one rotated effect, in terms of the alternatives

    def regression(self, precision: float) -> Floats:
        """Return how far (E, P) each effect's estimate falls, for each unit of a parameter."""
        return self.cross_information / (self.information + precision)[:, None]

    def explained_information(self, precision: float) -> Floats:
        """Return the information (P, P) on the parameters that is lost to the effects."""
        return self._gram(1 / (self.information + precision))

    def regression_gram(self, precision: float) -> Floats:
        """Return the product (P, P) of `regression` with itself."""
        return self._gram(1 / (self.information + precision) ** 2)

    def _gram(self, weights: Floats) -> Floats:
        is_used = self.information > _NO_INFORMATION
        scaled = self._used_cross_information * np.sqrt(weights[is_used, None])
        return scaled.T @ scaled

    @cached_property
    def _used_cross_information(self) -> Floats:
        return self.cross_information[self.information > _NO_INFORMATION]

    def estimates(self, precision: float, step: Floats) -> Floats:
        """Return the effects' posterior means (E,), after this step in the parameters."""
        return (self.gradient - self.cross_information @ step) / (self.information + precision)

    def by_alternative(self, rotated: Floats) -> Floats:
        """Turn values (E, P) of the rotated effects into those of the alternatives (M, J, P)."""
        return self.rotations @ rotated.reshape(*self.rotations.shape[:2], -1)


class MarketSums:
    """Adds up the effects' derivatives, one block of cases at a time.

    The cases must be sorted by market.
    """

    def __init__(self, market: Ints, alternatives: int, size: int) -> None:
        self._market = market
        shape = (market.max() + 1, alternatives)
        self._information = np.zeros((*shape, alternatives))
        self._cross_information = np.zeros((*shape, size))
        self._gradient = np.zeros(shape)

    def add(self, block: CaseContributions, expected: CaseContributions, cases: slice) -> None:
        """Add the gradient of the observed outcome, and the information of the expected one."""
        markets = self._market[cases]
        starts = run_starts(markets)
        present = markets[starts]

        def by_market(values: Floats) -> Floats:
            return np.add.reduceat(values, starts, axis=-1).T

        self._gradient[present] += by_market(block.d_utilities)
        scores = by_market(expected.scores())
        for j, offsets in enumerate(_STEP * np.eye(self._gradient.shape[1])):
            shifted = expected.shifted(offsets)
            change = by_market(shifted.d_utilities - expected.d_utilities)
            self._information[present, j] -= change / _STEP
            self._cross_information[present, j] -= (by_market(shifted.scores()) - scores) / _STEP

    def result(self) -> MarketEffects:
        information, rotations = np.linalg.eigh((self._information + self._information.mT) / 2)
        cross_information = rotations.mT @ self._cross_information
        gradient = rotations.mT @ self._gradient[..., None]
        return MarketEffects(
            information=np.maximum(information, 0).ravel(),
            cross_information=cross_information.reshape(information.size, -1),
            gradient=gradient.ravel(),
            rotations=rotations,
        )

"""The normal priors of a flexible logit's coefficients, which are its penalties.

Each group of terms has one standard deviation. An attribute's curves and interactions depart from
its main effect, so theirs is multiplied by the size of that effect. In shapes, G is the number of
groups.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.estimation.optimisers.smoothing import Hyperprior, fellner_schall_update
from nnlogit_cli.models.flexible.terms import CONSTANTS, LINES, FlexibleTerm

# The standard deviation of the constants and the main effects. Their variables are standardised,
# so it does no more than keep them finite.
_WIDE_DEVIATION = 20.0
# Most others are estimated. Each starts here, and is drawn here with the weight of one coefficient.
# So a group of which the data say little keeps some freedom, and widens the intervals.
USUAL_DEVIATION = 0.1
HYPERPRIOR = Hyperprior(1.0, USUAL_DEVIATION**2)
# An attribute with no main effect counts as having this much, since it may still have a hump.
_LEAST_EFFECT = 0.5


@dataclass(frozen=True)
class Priors:
    is_member: Floats  # (G, P): of each group whose standard deviation is estimated
    is_wide: Floats  # (P,): the constants and the main effects
    main_effects: Floats  # (A, P): marks the line and the logarithm of each attribute
    shares: Floats  # (P, A): each attribute's share in a term, which is a half in a product of two

    @classmethod
    def of(cls, terms: Sequence[FlexibleTerm], size: int) -> "Priors":
        """Return the priors for these terms, which are the first of `size` parameters."""
        groups = [g for g in dict.fromkeys(t.group for t in terms) if g not in (CONSTANTS, LINES)]
        rows = sorted({row for term in terms for row in term.attribute_rows})
        is_member = np.zeros((len(groups), size))
        is_wide = np.zeros(size)
        main_effects = np.zeros((len(rows), size))
        shares = np.zeros((size, len(rows)))
        for p, term in enumerate(terms):
            if term.group in groups:
                is_member[groups.index(term.group), p] = 1
            else:
                is_wide[p] = 1
            attributes = [rows.index(row) for row in term.attribute_rows]
            if term.group == LINES:
                main_effects[attributes, p] = 1
            elif attributes:
                shares[p, attributes] = 1 / len(attributes)
        return cls(is_member, is_wide, main_effects, shares)

    def start(self) -> Floats:
        """Return each parameter's precision (P,), before any is estimated."""
        return self.is_member.sum(axis=0) / USUAL_DEVIATION**2 + self.is_wide / _WIDE_DEVIATION**2

    def scales(self, theta: Floats) -> Floats:
        """Return the size (P,) of the main effects that each term departs from, or 1 if none."""
        effects = np.hypot(self.main_effects @ theta, _LEAST_EFFECT)
        return np.exp(self.shares @ np.log(effects))

    def updated(self, precisions: Floats, theta: Floats, covariance: Floats) -> Floats:
        """Return the precisions (P,) after one Fellner-Schall update."""
        squared_scales = self.scales(theta) ** 2
        ranks = self.is_member.sum(axis=1)
        by_group = fellner_schall_update(
            ranks - self.is_member @ (precisions * np.diag(covariance)),
            self.is_member @ (theta**2 / squared_scales),
            HYPERPRIOR,
        )
        return by_group @ self.is_member / squared_scales + self.is_wide / _WIDE_DEVIATION**2

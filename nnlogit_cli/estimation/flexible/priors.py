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
from nnlogit_cli.models.flexible.terms import CONSTANTS, LINES, RIVALS, FlexibleTerm

# The standard deviation of the constants and the main effects. Their variables are standardised,
# so it does no more than keep them finite.
_WIDE_DEVIATION = 20.0
# Most others are estimated. Each starts here, and is drawn here with the weight of one coefficient.
# So a group of which the data say little keeps some freedom, and widens the intervals.
USUAL_DEVIATION = 0.1
HYPERPRIOR = Hyperprior(1.0, USUAL_DEVIATION**2)
# An attribute with no main effect counts as having this much, since it may still have a hump.
_LEAST_EFFECT = 0.5
# Random coefficients with a standard deviation of 1 to 2.5 in utility flatten the average slope
# between two alternatives by 15% to 45%. Rivals' attributes mimic that. Their deviation is not
# estimated, since they matter most where the attributes move together and the data cannot show it.
_RIVALS_DEVIATION = 0.3
_FIXED_DEVIATIONS = {CONSTANTS: _WIDE_DEVIATION, LINES: _WIDE_DEVIATION, RIVALS: _RIVALS_DEVIATION}


@dataclass(frozen=True)
class Priors:
    is_member: Floats  # (G, P): of each group whose standard deviation is estimated
    fixed_precisions: Floats  # (P,): of the other groups' terms, and 0 elsewhere
    main_effects: Floats  # (A, P): marks the line and the logarithm of each attribute
    shares: Floats  # (P, A): each attribute's share in a term, which is a half in a product of two

    @classmethod
    def of(cls, terms: Sequence[FlexibleTerm], size: int) -> "Priors":
        """Return the priors for these terms, which are the first of `size` parameters."""
        groups = [g for g in dict.fromkeys(t.group for t in terms) if g not in _FIXED_DEVIATIONS]
        rows = sorted({row for term in terms for row in term.attribute_rows})
        is_member = np.zeros((len(groups), size))
        fixed_precisions = np.zeros(size)
        main_effects = np.zeros((len(rows), size))
        shares = np.zeros((size, len(rows)))
        for p, term in enumerate(terms):
            if term.group in groups:
                is_member[groups.index(term.group), p] = 1
            else:
                fixed_precisions[p] = _FIXED_DEVIATIONS[term.group] ** -2
            attributes = [rows.index(row) for row in term.attribute_rows]
            if term.group == LINES:
                main_effects[attributes, p] = 1
            elif attributes:
                shares[p, attributes] = 1 / len(attributes)
        return cls(is_member, fixed_precisions, main_effects, shares)

    def start(self) -> Floats:
        """Return each parameter's precision (P,), before any is estimated."""
        return self.is_member.sum(axis=0) / USUAL_DEVIATION**2 + self.fixed_precisions

    def updated(self, precisions: Floats, theta: Floats, covariance: Floats) -> Floats:
        """Return the precisions (P,) after one Fellner-Schall update."""
        effects = self.main_effects @ theta
        squared_scales = np.exp(self.shares @ np.log(effects**2 + _LEAST_EFFECT**2))
        ranks = self.is_member.sum(axis=1)
        by_group = fellner_schall_update(
            ranks - self.is_member @ (precisions * np.diag(covariance)),
            self.is_member @ (theta**2 / squared_scales),
            HYPERPRIOR,
        )
        return (by_group @ self.is_member + self.fixed_precisions) / squared_scales

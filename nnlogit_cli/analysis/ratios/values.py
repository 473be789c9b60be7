"""One ratio of marginal utilities, for every set of coefficients, alternative and case."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnlogit_cli.analysis.estimability import MATERIAL_SHARE, is_arbitrary
from nnlogit_cli.analysis.marginal_utility.effects import Effect, TotalDerivative
from nnlogit_cli.analysis.marginal_utility.marginal_utilities import (
    MarginalUtilities,
    evaluate_effect,
)
from nnlogit_cli.analysis.marginal_utility.parameter_batch import ParameterBatch
from nnlogit_cli.analysis.ratios.segments import is_close
from nnlogit_cli.arrays import Bools, Floats, quantiles, thinned
from nnlogit_cli.estimation.result import Fit

# A sample of this size gives a mean gradient to the few digits that a standard error needs. It also
# serves to tell whether a mixture's values differ.
_SAMPLE_SIZE = 2000


@dataclass(frozen=True)
class RatioValues:
    """`multiplier` times the marginal utility of the numerator over that of the denominator.

    Values and their weights are (S, J, n), or (S, J, 1) where all cases are alike. A `mask`
    (J, n or 1) picks the alternatives and cases that one row of results describes.
    """

    marginals: MarginalUtilities
    numerator: Effect
    denominator: TotalDerivative
    multiplier: float
    expected_sign: int  # before the multiplier; 0 unless the spec's `signs` has both parts
    # Whether an alternative that lacks the denominator, as walking lacks a cost, takes its rivals'.
    # If not, it gets no value, unless no alternative has both parts.
    covers_all_alternatives: bool = False

    @property
    def fit(self) -> Fit:
        return self.marginals.fit

    @cached_property
    def _alternatives(self) -> Bools:
        """A mask (J,) of the alternatives that get a value."""
        is_offered = self.marginals.dataset.data.available.any(axis=1)
        with_numerator = self.numerator.alternatives & is_offered
        with_both = with_numerator & self.denominator.alternatives
        if with_both.any() and not self.covers_all_alternatives:
            return with_both
        return with_numerator

    @cached_property
    def fallback_weights(self) -> Floats | None:
        """The weights (J, n or 1) that average the denominator for an alternative that lacks it.

        They are the probabilities of those that have it. The result is None if none lacks it.
        """
        has_denominator = self.denominator.alternatives
        if has_denominator[self._alternatives].all():
            return None
        present = self.marginals[self.denominator][:, has_denominator]
        if present.shape[-1] == 1 and is_close(present, present[:, :1]).all():
            # Any weights give the same average, and equal ones need no axis of cases.
            return has_denominator[:, None] / has_denominator.sum()
        weights = self.marginals.probabilities * has_denominator[:, None]
        return weights / np.maximum(weights.sum(axis=0), 1e-300)

    def _with_fallback(self, denominators: Floats) -> Floats:
        if self.fallback_weights is None:
            return denominators
        average = (denominators * self.fallback_weights).sum(axis=1, keepdims=True)
        return np.where(self.denominator.alternatives[:, None], denominators, average)

    @cached_property
    def denominators(self) -> Floats:
        return self._with_fallback(self.marginals[self.denominator])

    @cached_property
    def values(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            values = self.multiplier * self.marginals[self.numerator] / self.denominators
        return values + 0.0  # turns -0.0 into 0.0

    @cached_property
    def is_not_estimable(self) -> Bools:
        """Which of `values` depend on a coefficient that the data cannot estimate."""

        def values_at(thetas: Floats) -> Floats:
            batch = ParameterBatch(self.fit, thetas)
            numerators, denominators = (
                evaluate_effect(self.fit, batch.coefficients, effect, self.marginals.cases)
                for effect in (self.numerator, self.denominator)
            )
            with np.errstate(divide="ignore", invalid="ignore"):
                values = self.multiplier * numerators / self._with_fallback(denominators)
            return batch.by_theta(values)

        return np.broadcast_to(is_arbitrary(self.fit, values_at), self.values.shape)

    @cached_property
    def is_defined(self) -> Bools:
        """A mask of where the ratio has a meaning."""
        has_value = self._alternatives[:, None] & ~np.isnan(self.values).any(axis=0)
        is_zero = ~self.denominators.any(axis=0)
        if self.values.shape[-1] == 1:
            return has_value & ~is_zero
        # A denominator of 0 makes the ratio infinite where utility is flat in an attribute. But a
        # column with no effect, as the fare of a pass holder, is not in that case's utility at all.
        # Nor is there a denominator to borrow where no rival that has one is available.
        may_be_absent = (
            self.denominator.perturbation.is_column | ~self.denominator.alternatives[:, None]
        )
        data = self.marginals.cases.data
        return has_value & data.available & (data.weight > 0) & ~(is_zero & may_be_absent)

    def is_same_in_all_cases(self, mask: Bools) -> bool:
        """Return whether each set of coefficients has one value throughout the mask."""
        values = self.values[:, mask]
        return bool(is_close(values, values[:, :1]).all())

    def differs_between_people(self, mask: Bools) -> bool:
        """Return whether the sets of a mixture give different values."""
        stride = mask.sum() // _SAMPLE_SIZE + 1
        values = self.values[:, mask][:, ::stride]
        return not is_close(values, values[:1]).all()

    def weights(self, mask: Bools, is_same_in_all_cases: bool) -> Floats:
        """Return the weight of each value. A case's is shared among alternatives by probability."""
        marginals = self.marginals
        if is_same_in_all_cases:
            set_weights = marginals.set_weights(marginals.dataset)
            if set_weights.shape[-1] == 1:  # then any one alternative and case stands for all
                is_first = np.arange(mask.size) == mask.argmax()
                return set_weights * is_first.reshape(mask.shape)
        is_by_case = mask.shape[1] > 1
        if not is_by_case:  # the cases are only summed over, so a smaller sample will do
            marginals = marginals.few_cases
        data = marginals.cases.data
        set_weights = marginals.set_weights(marginals.cases)  # (S, 1, n or 1)
        shares = marginals.probabilities * mask
        shares *= data.weight / np.maximum(shares.sum(axis=0), 1e-300)
        if is_by_case:
            return set_weights * shares
        by_set_and_case = np.broadcast_to(set_weights[:, 0], (len(set_weights), len(data)))
        return (by_set_and_case @ shares.T)[..., None]  # (S, J, 1)

    def percentiles(self, weights: Floats, levels: list[float]) -> Floats:
        """Return the weighted percentiles of the values, at `levels` between 0 and 1.

        One is NaN if it would move materially, were the values that are not estimable far lower or
        far higher than they are.
        """
        used = weights > 0
        values, weights = self.values[used], weights[used]
        is_not_estimable = self.is_not_estimable[used]
        percentiles = quantiles(values, weights, levels)
        if not is_not_estimable.any():
            return percentiles
        lowest, highest = (
            quantiles(np.where(is_not_estimable, extreme, values), weights, levels)
            for extreme in (-np.inf, np.inf)
        )
        with np.errstate(invalid="ignore"):
            is_settled = highest - lowest <= MATERIAL_SHARE * np.abs(percentiles)
        return np.where(is_settled, percentiles, np.nan)

    def jacobian(self, weights: Floats) -> Floats:
        """Return the weighted mean gradients (2, P) of the ratio, and of its denominator's log.

        Fieller's interval needs both.
        """
        cases = np.flatnonzero(weights.any(axis=(0, 1)))
        if len(cases) > _SAMPLE_SIZE:
            weights = weights.copy()
            weights[..., np.setdiff1d(cases, thinned(cases, _SAMPLE_SIZE))] = 0
        used = weights > 0
        # By the quotient rule, d ratio = (d numerator - ratio * d denominator) / denominator.
        scaled = np.zeros(weights.shape)
        np.divide(weights / weights.sum(), self.denominators, out=scaled, where=used)
        from_numerator = self.multiplier * self.marginals.gradient(self.numerator, scaled)
        from_denominator = self._denominator_gradient(scaled * np.where(used, self.values, 0))
        gradients = [from_numerator - from_denominator, self._denominator_gradient(scaled)]
        return self.marginals.in_theta(np.stack(gradients))

    def _denominator_gradient(self, weights: Floats) -> Floats:
        """Return the gradient (S, P) of the weighted sum of the denominators."""
        if self.fallback_weights is not None:
            has_denominator = self.denominator.alternatives[:, None]
            of_those_lacking = (weights * ~has_denominator).sum(axis=1, keepdims=True)
            weights = weights * has_denominator + of_those_lacking * self.fallback_weights
        return self.marginals.gradient(self.denominator, weights)

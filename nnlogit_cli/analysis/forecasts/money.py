"""The marginal utility of money in one fitted model, and how utility answers to other prices.

A price here is what an alternative costs. Where money is received, as a wage is, it is minus that.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nnlogit_cli.analysis.forecasts.consistency import inconsistency
from nnlogit_cli.analysis.marginal_utility.differences import FiniteDifference
from nnlogit_cli.analysis.marginal_utility.effects import TotalDerivative
from nnlogit_cli.analysis.marginal_utility.marginal_utilities import (
    MarginalUtilities,
    evaluate_effect,
    has_errors,
)
from nnlogit_cli.analysis.marginal_utility.parameter_batch import ParameterBatch
from nnlogit_cli.analysis.ratios.segments import is_close
from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.changes.columns import spread_of
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.estimation.inference import critical_values
from nnlogit_cli.estimation.inference.delta_method import standard_errors
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.text import listing

BY_LOGSUM, BY_DEMAND = "logsum", "area under demand"
_PROBED_CASES = 200  # on which utility is tested for being a straight line in the price


@dataclass(frozen=True)
class Money:
    """The attribute that measures money, in a model that has a consumer surplus."""

    slopes: MarginalUtilities
    effect: TotalDerivative

    @classmethod
    def of(cls, fit: Fit, dataset: Dataset) -> "Money | str":
        """Or why the model gives no surplus."""
        fit = fit.for_unbounded_means()
        slopes = MarginalUtilities(fit, dataset)
        if reason := inconsistency(fit, dataset):
            return f"it is not consistent with utility maximisation ({reason})"
        if fit.model.kernel.is_ordered:
            return "an ordered model's V places a case on a scale, and is no utility"
        if fit.model.choices(fit.theta, dataset.data[:1]).logsum is None:
            return "it has no logsum"
        if not (effect := slopes.money):
            return "it has no cost attribute (name one with `money:`)"
        name = effect.perturbation.name
        if effect.reaches_rivals:
            return f"one alternative's {name} enters the utility of others"
        if slopes.money_sign_problem:
            return slopes.money_sign_problem
        found = cls(slopes, effect)
        if (found._seen < 0).any() or not found._seen.any(axis=1).all():
            return found.wrong_way
        return found

    def under(self, fit: Fit) -> "Money":
        """In another fit of the same model."""
        fit = fit.for_unbounded_means()
        return Money(MarginalUtilities(fit, self.slopes.dataset), replace(self.effect, fit=fit))

    @property
    def wrong_way(self) -> str:
        verb = "raise" if self.slopes.money_sign > 0 else "lower"
        return f"{self.effect.perturbation.name} does not {verb} utility for everyone"

    @cached_property
    def may_be_worthless(self) -> bool:
        """Its mean slope passes a 5% test of being 0, so that surplus has no finite interval."""
        slopes, fit = self.slopes, self.slopes.fit
        if fit.covariance is None or not has_errors(fit):
            return False
        slopes = slopes if self.effect.is_uniform else slopes.few_cases
        own = slopes[self.effect]
        counted = (own != 0) & (self.effect.is_uniform or slopes.cases.data.available)
        relative = np.divide(1 / counted.sum(), own, np.zeros(own.shape), where=counted)
        gradients = slopes.gradient(self.effect, relative)[None]
        if fit.model.has_finite_mixture:  # each one's surplus is divided by its own slope
            gradients = gradients * len(own) * np.eye(len(own))[..., None]
        error = standard_errors(slopes.in_theta(gradients), fit.covariance).max()
        return bool(critical_values.critical_value(fit.respondents) * error >= 1)

    @cached_property
    def _seen(self) -> Floats:
        """(S, any): its marginal utility on the alternatives that have a price and are on offer."""
        own = self.slopes.money_sign * self.slopes[self.effect]
        offered = True if self.effect.is_uniform else self.slopes.cases.data.available
        return own[:, self.effect.alternatives[:, None] & offered]

    @cached_property
    def mean_marginal_utility(self) -> Floats:
        """(S,): over the alternatives and cases where the price has an effect."""
        return self._seen.sum(axis=1) / np.count_nonzero(self._seen, axis=1)

    @property
    def units(self) -> str:
        perturbation = self.effect.perturbation
        columns = dict.fromkeys(
            source.column or perturbation.name for source in perturbation.sources
        )
        return listing(columns) if perturbation.is_column else perturbation.name

    @property
    def method(self) -> str:
        is_constant = is_close(self._seen, self._seen[:, :1]).all() and self.is_linear
        return BY_LOGSUM if is_constant else BY_DEMAND

    @cached_property
    def is_linear(self) -> bool:
        """Whether each utility is a straight line in its price, within the data and far beyond."""
        if self.effect.is_uniform:
            return True
        dataset = self.slopes.dataset.subsample(_PROBED_CASES)
        offer, (low, high) = Offer(self, ParameterBatch(self.slopes.fit), dataset), self.price_range
        for price in (low, high, high + 100 * (high - low)):
            rise = (price - offer.prices) * dataset.data.available
            found = offer.utility_change(offer.raised(rise))
            if not np.allclose(found, -offer.marginal_utilities * rise, rtol=1e-5, atol=1e-9):
                return False
        return True

    @cached_property
    def price_range(self) -> tuple[float, float]:
        prices = -self.slopes.money_sign * self.effect.perturbation.observed
        return prices.min(), max(prices.max(), prices.min() + spread_of(prices))


@dataclass(frozen=True)
class Offer:
    """Some cases' alternatives at their prices. Arrays of utility are (Q, S, J, n)."""

    money: Money
    points: ParameterBatch
    dataset: Dataset

    @cached_property
    def position(self) -> Floats:
        """(2, J, n): the money attribute, and the column that it is made of."""
        return self.money.effect.perturbation.position(self.dataset)

    @property
    def prices(self) -> Floats:
        """(J, n)"""
        return -self.money.slopes.money_sign * self.position[0]

    @cached_property
    def marginal_utilities(self) -> Floats:
        """Of money, in units of V. They are 0 where the price has no effect."""
        money, points = self.money, self.points
        slopes = evaluate_effect(points.fit, points.coefficients, money.effect, self.dataset)
        offered = money.effect.is_uniform or self.dataset.data.available
        return np.where(offered, money.slopes.money_sign * points.by_theta(slopes), 0)

    @cached_property
    def has_price(self) -> Bools:
        """Where utility depends on the price at all. It does not for the holder of a travel pass,
        though it does for one whose fare lies on a flat stretch of their utility."""
        low, high = (self.raised(price - self.prices) for price in self.money.price_range)
        is_moved = self.utility_change(low) != self.utility_change(high)
        return is_moved | (self.marginal_utilities != 0)

    def raised(self, rise: Floats | float) -> Floats:
        """The `position` after this rise in each price."""
        return self.position - self.money.slopes.money_sign * rise * self._direction

    def utility_change(self, position: Floats) -> Floats:
        """From moving to another `position`. It is NaN or infinite where a utility has no value
        there, as with the log of a wage below 0."""
        after = self.money.effect.perturbation.moved_to(self.dataset, position)
        difference = FiniteDifference(self.dataset.data, after)
        return self.points.utility_change(difference, self._utilities)

    @cached_property
    def _direction(self) -> Floats:
        return self.money.effect.perturbation.direction(self.dataset)

    @cached_property
    def _utilities(self) -> Floats:
        return self.points.utilities(self.dataset.data)

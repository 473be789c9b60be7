"""The marginal utility of money in one fitted model, and how utility responds to other prices.

A price here is what an alternative costs. Where money is received, as a wage is, it is minus that.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nnlogit_cli.analysis.estimability import arbitrary_coefficient, left_out_terms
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

BY_LOGSUM = "logsum"
BY_DEMAND = "area under demand"
_PROBED_CASES = 200  # on which utility is tested for being a straight line in the price


@dataclass(frozen=True)
class Money:
    """The attribute that measures money, in a model that has a consumer surplus."""

    marginals: MarginalUtilities
    effect: TotalDerivative

    @classmethod
    def of(cls, fit: Fit, dataset: Dataset) -> "Money | str":
        """Return the model's money, or else the reason why it gives no consumer surplus."""
        fit = fit.for_unbounded_means()
        marginals = MarginalUtilities(fit, dataset)
        if reason := inconsistency(fit, dataset):
            return f"it is not consistent with utility maximisation ({reason})"
        if fit.model.kernel.is_ordered:
            return "an ordered model's V places a case on a scale, and is no utility"
        if fit.model.choices(fit.theta, dataset.data[:1]).logsum is None:
            return "it has no logsum"
        if not (effect := marginals.money):
            return "it has no cost attribute (name one with `money:`)"
        name = effect.perturbation.name
        if effect.reaches_rivals:
            return f"one alternative's {name} enters the utility of others"
        moved = {formula.variable for _, formula in effect.perturbation.readers}
        if any(t.variables[0].feature(dataset.data).variable in moved for t in left_out_terms(fit)):
            return f"it would depend on {arbitrary_coefficient(fit)}"
        if marginals.money_sign_problem:
            return marginals.money_sign_problem
        money = cls(marginals, effect)
        observed = money._observed_marginal_utilities
        if (observed < 0).any() or not observed.any(axis=1).all():
            return money.wrong_sign_reason
        return money

    def in_fit(self, fit: Fit) -> "Money":
        """Return the same money attribute in another fit of the model, such as a bootstrap's."""
        fit = fit.for_unbounded_means()
        return Money(MarginalUtilities(fit, self.marginals.dataset), replace(self.effect, fit=fit))

    @property
    def wrong_sign_reason(self) -> str:
        """The reason to give where some people prefer less money."""
        verb = "raise" if self.marginals.money_sign > 0 else "lower"
        return f"{self.effect.perturbation.name} does not {verb} utility for everyone"

    @cached_property
    def is_insignificant(self) -> bool:
        """Whether its mean marginal utility is not significant at 5%.

        Surplus divides by it, and then has no finite interval. In a finite mixture, each class's
        marginal utility must be significant.
        """
        fit = self.marginals.fit
        if fit.covariance is None or not has_errors(fit):
            return False
        marginals = self.marginals if self.effect.is_uniform else self.marginals.few_cases
        values = marginals[self.effect]
        counted = (values != 0) & (self.effect.is_uniform or marginals.cases.data.available)
        # These weights give the gradient of the mean of the log of the marginal utility.
        weights = np.divide(1 / counted.sum(), values, np.zeros(values.shape), where=counted)
        gradients = marginals.gradient(self.effect, weights)[None]
        if fit.model.has_finite_mixture:
            set_count = len(values)
            gradients = gradients * set_count * np.eye(set_count)[..., None]
        relative_error = standard_errors(marginals.in_theta(gradients), fit.covariance).max()
        return bool(critical_values.critical_value(fit.clusters) * relative_error >= 1)

    @cached_property
    def _observed_marginal_utilities(self) -> Floats:
        """A row for each set of coefficients, of the alternatives on offer that have a price."""
        values = self.marginals.money_sign * self.marginals[self.effect]
        offered = True if self.effect.is_uniform else self.marginals.cases.data.available
        return values[:, self.effect.alternatives[:, None] & offered]

    @cached_property
    def mean_marginal_utility(self) -> Floats:
        """Each set's mean (S,), over the alternatives and cases where the price has an effect."""
        observed = self._observed_marginal_utilities
        return observed.sum(axis=1) / np.count_nonzero(observed, axis=1)

    @property
    def units(self) -> str:
        perturbation = self.effect.perturbation
        columns = dict.fromkeys(
            source.column or perturbation.name for source in perturbation.sources
        )
        return listing(columns) if perturbation.is_column else perturbation.name

    @property
    def method(self) -> str:
        """How surplus is change: the logsum serves only if money's marginal utility is constant."""
        observed = self._observed_marginal_utilities
        is_constant = is_close(observed, observed[:, :1]).all() and self.is_linear
        return BY_LOGSUM if is_constant else BY_DEMAND

    @cached_property
    def is_linear(self) -> bool:
        """Whether each utility is a straight line in its price, within the data and far beyond."""
        if self.effect.is_uniform:
            return True
        dataset = self.marginals.dataset.subsample(_PROBED_CASES)
        offer = Offer(self, ParameterBatch(self.marginals.fit), dataset)
        low, high = self.price_range
        for price in (low, high, high + 100 * (high - low)):
            rise = (price - offer.prices) * dataset.data.available
            change = offer.utility_change(offer.raised(rise))
            if not np.allclose(change, -offer.marginal_utilities * rise, rtol=1e-5, atol=1e-9):
                return False
        return True

    @cached_property
    def price_range(self) -> tuple[float, float]:
        """The least and the greatest price in the data, or a range about a price that is fixed."""
        prices = -self.marginals.money_sign * self.effect.perturbation.observed
        return prices.min(), max(prices.max(), prices.min() + spread_of(prices))


@dataclass(frozen=True)
class Offer:
    """Some cases' alternatives at their prices. Arrays of utility are (Q, S, J, n)."""

    money: Money
    batch: ParameterBatch
    dataset: Dataset

    @cached_property
    def position(self) -> Floats:
        """The values (2, J, n) of the money attribute, and of the column that it is made from."""
        return self.money.effect.perturbation.position(self.dataset)

    @property
    def prices(self) -> Floats:
        """The price (J, n) of each alternative."""
        return -self.money.marginals.money_sign * self.position[0]

    @cached_property
    def marginal_utilities(self) -> Floats:
        """The marginal utilities of money, which are 0 where the price has no effect."""
        money, batch = self.money, self.batch
        values = evaluate_effect(batch.fit, batch.coefficients, money.effect, self.dataset)
        offered = money.effect.is_uniform or self.dataset.data.available
        return np.where(offered, money.marginals.money_sign * batch.by_theta(values), 0)

    @cached_property
    def has_price(self) -> Bools:
        """Where utility depends on the price at all.

        It does not for the holder of a travel pass. It does for someone whose fare lies on a flat
        stretch of their utility.
        """
        low, high = (self.raised(price - self.prices) for price in self.money.price_range)
        is_moved = self.utility_change(low) != self.utility_change(high)
        return is_moved | (self.marginal_utilities != 0)

    def raised(self, rise: Floats | float) -> Floats:
        """Return the `position` after this rise in each price."""
        return self.position - self.money.marginals.money_sign * rise * self._direction

    def utility_change(self, position: Floats) -> Floats:
        """Return the change in V from moving to another `position`.

        It is NaN or infinite where a utility has no value there, as with the log of a wage below 0.
        """
        after = self.money.effect.perturbation.moved_to(self.dataset, position)
        difference = FiniteDifference(self.dataset.data, after)
        return self.batch.utility_change(difference, self._utilities)

    @cached_property
    def _direction(self) -> Floats:
        return self.money.effect.perturbation.direction(self.dataset)

    @cached_property
    def _utilities(self) -> Floats:
        return self.batch.utilities(self.dataset.data)

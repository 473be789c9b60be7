"""Marginal utilities: the derivatives of each alternative's V in its own attributes."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from nnlogit_cli.analysis.marginal_utility.effects import Effect, TotalDerivative
from nnlogit_cli.arrays import Floats, blocks, central_differences
from nnlogit_cli.data.changes.perturbation import Perturbation
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.estimation.identification.money_direction import unstated_direction
from nnlogit_cli.estimation.result import Fit

# A sample of this many cases gives the percentiles of a marginal utility that differs by case.
_MOST_CASES = 100_000
# With a mixture there is a value for each draw, alternative and case. This bounds their memory.
_MOST_VALUES = 2_000_000
# However many the draws, this many cases are kept, so that the sample still stands for the data.
_FEWEST_CASES = 500
# A sample of this many cases gives the alternatives' shares, where these serve only as weights.
_SHARE_CASES = 20_000


def has_errors(fit: Fit) -> bool:
    """Return whether the fit has a covariance of all its parameters."""
    return fit.covariance is not None and fit.model.utility.has_errors


def is_network(fit: Fit) -> bool:
    """Return whether the utility is a network, in which no one parameter is a variable's worth."""
    utility = fit.model.utility
    return not utility.counts_parameters or utility.diagram(fit.theta[: utility.size]) is not None


def evaluate_effect(fit: Fit, coefficients: Floats, effect: Effect, dataset: Dataset) -> Floats:
    """Return an effect's marginal utilities (S, J, N), for these sets of coefficients (S, P).

    The shape is (S, J, 1) if the effect is uniform. An alternative that lacks the effect has 0.
    """

    def evaluate_block(block: Dataset) -> Floats:
        values = np.zeros((len(coefficients), *block.data.available.shape))
        for difference in effect.differences(block):
            rows = difference.rows
            values[:, rows] = difference.quotient(fit.model, coefficients)[:, rows]
        values[:, ~effect.alternatives] = 0
        return values

    if effect.is_uniform:
        return evaluate_block(dataset if len(dataset) == 1 else dataset[:1])
    values = [evaluate_block(dataset[cases]) for cases in _blocks_of(fit, dataset)]
    return np.concatenate(values, axis=-1)


def _blocks_of(fit: Fit, dataset: Dataset) -> list[slice]:
    """Return blocks of cases that are longer than usual, to spread each one's set-up."""
    return list(blocks(len(dataset), fit.model.width // 4))


class MarginalUtilities:
    """One fit's marginal utilities on one dataset, each worked out when it is first asked for.

    Index it with an effect to get (S, J, n) for `cases`, or (S, J, 1) if the effect is uniform. S
    counts the draws or classes. Where an attribute moves the rivals' V too, its marginal utility is
    net of theirs, so it always has the sign of the change in the alternative's own probability.
    """

    def __init__(self, fit: Fit, dataset: Dataset) -> None:
        self.fit = fit
        self.dataset = dataset.whole_sample()
        self.case_count = len(dataset)  # `self.dataset` may be a sample of them
        self.coefficients = fit.model.coefficients(fit.theta)
        self._effects: dict[str, TotalDerivative] = {}
        self._values: dict[Effect, Floats] = {}

    def __getitem__(self, effect: Effect) -> Floats:
        if effect not in self._values:
            dataset = self._first_case if effect.is_uniform else self.cases
            self._values[effect] = evaluate_effect(self.fit, self.coefficients, effect, dataset)
        return self._values[effect]

    def effect(self, name: str) -> TotalDerivative:
        """Return the effect of the attribute or column with this name."""
        if name not in self._effects:
            self._effects[name] = TotalDerivative(self.fit, Perturbation.named(self.dataset, name))
        return self._effects[name]

    @cached_property
    def money(self) -> TotalDerivative | None:
        """The effect of the cost attribute, if the model reads one."""
        spec = self.dataset.spec
        name = spec.cost()
        if name is None or not self.effect(name).is_read:
            return None
        effect = self.effect(name)
        cost = effect.perturbation
        if not all(source.formula.expression.is_linear for source in cost.sources):
            # log(fare) is no currency, so money is measured in the column.
            return replace(effect, perturbation=cost.in_column_units())
        # Where time and cost both come from a distance, money changes without the time.
        numerators = [r.variable for r in spec.ratios.values() if r.per == name != r.variable]
        fixed = [n for n in numerators if cost.shares_a_column(self.effect(n).perturbation)]
        return replace(effect, perturbation=cost.without_column(*fixed)) if fixed else effect

    @cached_property
    def money_sign(self) -> int:
        """-1 where `money` is paid, and 1 where `signs` says that it is received, as a wage is."""
        name = str(self.dataset.spec.cost())
        stated_sign = self.dataset.spec.sign(name)
        if not stated_sign:
            return -1
        cost = self.effect(name).perturbation
        if self.money and self.money.perturbation.is_column and not cost.is_column:
            # The sign is the attribute's, which may fall as the column that measures money rises.
            column_direction = np.sign(cost.direction(self.cases)[1].sum())
            return stated_sign * int(column_direction or 1)
        return stated_sign

    @cached_property
    def money_sign_problem(self) -> str | None:
        """A message if money raises utility on average and `signs` does not give its direction.

        Such money is either received or badly estimated, and only `signs` can say which.
        """
        if not self.money:
            return None
        name = self.money.perturbation.name
        if self.dataset.spec.sign(name):
            return None
        weights = self.set_weights(self.cases) if self.fit.model.mixture else 1.0
        if (self[self.money] * weights).sum() <= 0:
            return None
        return unstated_direction(name)

    @cached_property
    def _first_case(self) -> Dataset:
        return self.dataset[:1]

    @cached_property
    def cases(self) -> Dataset:
        """The cases that get a marginal utility: a sample, if the cases or the draws are many."""
        if len(self.coefficients) == 1:
            return self.dataset.subsample(_MOST_CASES)
        values_per_case = len(self.coefficients) * len(self.dataset.data.alternatives)
        return self.dataset.subsample(max(_MOST_VALUES // values_per_case, _FEWEST_CASES))

    @cached_property
    def probabilities(self) -> Floats:
        """The probabilities (J, n) in `cases`."""
        return self.fit.model.probabilities(self.fit.theta, self.cases.data)

    @cached_property
    def few_cases(self) -> "MarginalUtilities":
        """The marginal utilities on a sample that is large enough to weight the alternatives by."""
        if len(self.dataset) <= _SHARE_CASES:
            return self
        return MarginalUtilities(self.fit, self.dataset.subsample(_SHARE_CASES))

    @cached_property
    def by_person(self) -> "MarginalUtilities":
        """The marginal utilities with weights by which each respondent counts once."""
        data = self.dataset.data
        weights = data.respondent_weights()
        if np.allclose(weights * (data.weight.sum() / weights.sum()), data.weight):
            return self
        dataset = replace(self.dataset, data=replace(data, weight=weights))
        reweighted = MarginalUtilities(self.fit, dataset)
        reweighted.case_count = self.case_count
        return reweighted

    def set_weights(self, dataset: Dataset) -> Floats:
        """Return the weight (S, 1, n or 1) of each set of coefficients in these cases."""
        weights = self.fit.model.set_weights(self.fit.theta, dataset.data)
        return weights * np.ones((len(self.coefficients), 1, 1))

    def gradient(self, effect: Effect, weights: Floats) -> Floats:
        """Return the gradient (S, P) in the coefficients of sum(weights * marginal utilities).

        `weights` is (S, J, n or 1).
        """
        if effect.is_uniform:
            dataset = self._first_case
            weights = weights.sum(axis=-1, keepdims=True)
        else:
            weighted_cases = np.flatnonzero(weights.any(axis=(0, 1)))
            dataset = self.cases[weighted_cases]
            weights = weights[..., weighted_cases]
        gradient = np.zeros(self.coefficients.shape)
        for cases in _blocks_of(self.fit, dataset):
            for difference in effect.differences(dataset[cases]):
                gradient += difference.gradient(
                    self.fit.model, self.coefficients, weights[..., cases]
                )
        return gradient

    def in_theta(self, gradients: Floats) -> Floats:
        """Turn K gradients in the coefficients (K, S, P) into gradients in all of theta."""
        model = self.fit.model
        if not model.mixture:
            return np.pad(gradients[:, 0], ((0, 0), (0, model.size - model.utility.size)))
        return np.tensordot(gradients, self._coefficient_jacobian, ([1, 2], [1, 2]))

    @cached_property
    def _coefficient_jacobian(self) -> Floats:
        """The derivatives (theta's size, S, P) of the coefficients in theta."""
        theta = self.fit.theta

        def coefficients(thetas: Floats) -> Floats:
            return np.array([self.fit.model.coefficients(one) for one in thetas])

        return central_differences(coefficients, theta, 1e-5 * np.where(theta, np.abs(theta), 1))

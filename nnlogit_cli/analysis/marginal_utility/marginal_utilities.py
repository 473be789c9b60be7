"""The slopes of each alternative's utility in its own attributes."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from nnlogit_cli.analysis.marginal_utility.differences import Effect, TotalDerivative
from nnlogit_cli.arrays import Floats, blocks, central_differences
from nnlogit_cli.data.changes.perturbation import Perturbation
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.estimation.identification.money_direction import unstated_direction
from nnlogit_cli.estimation.result import Fit

_MOST_CASES = 100_000  # that give the spread of a slope that differs between cases
_DRAWN_VALUES, _FEWEST_CASES = 2_000_000, 500  # for slopes that differ by both case and draw
_SHARE_CASES = 20_000  # that give the weight of each alternative, where cases do not differ


def has_errors(fit: Fit) -> bool:
    return fit.covariance is not None and fit.model.utility.has_errors


def is_network(fit: Fit) -> bool:
    """No one of its parameters says what a variable is worth."""
    utility = fit.model.utility
    return not utility.counts_parameters or utility.diagram(fit.theta[: utility.size]) is not None


def slopes_of(fit: Fit, coefficients: Floats, effect: Effect, dataset: Dataset) -> Floats:
    """(S, J, N), or (S, J, 1) where all cases are known to have the same."""

    def work(block: Dataset) -> Floats:
        found = np.zeros((len(coefficients), *block.data.available.shape))
        for shift in effect.shifts(block):
            found[:, shift.rows] = shift.slopes(fit.model, coefficients)[:, shift.rows]
        found[:, ~effect.alternatives] = 0
        return found

    if effect.is_uniform:
        return work(dataset if len(dataset) == 1 else dataset[:1])
    runs = blocks(len(dataset), fit.model.width // 4)
    return np.concatenate([work(dataset[cases]) for cases in runs], axis=-1)


class MarginalUtilities:
    """One fit's slopes on one survey, each worked out when first asked for.

    A slope has the sign of the slope of the alternative's own probability.
    """

    def __init__(self, fit: Fit, dataset: Dataset) -> None:
        self.fit, self.dataset, self.case_count = fit, dataset.whole_sample(), len(dataset)
        self.coefficients = fit.model.coefficients(fit.theta)
        self._effects: dict[str, TotalDerivative] = {}
        self._found: dict[Effect, Floats] = {}

    def effect(self, name: str) -> TotalDerivative:
        if name not in self._effects:
            self._effects[name] = TotalDerivative(self.fit, Perturbation.named(self.dataset, name))
        return self._effects[name]

    @cached_property
    def money(self) -> TotalDerivative | None:
        """Of the cost, if the model reads one. log(fare) is no currency, so its column serves."""
        name = self.dataset.spec.cost()
        if name is None or not (effect := self.effect(name)).followers:
            return None
        if not all(handle.formula.expression.is_linear for handle in effect.lever.handles):
            return replace(effect, lever=effect.lever.by_column())
        # Where time and cost both come from a distance, money moves without the time.
        traded = [ratio.of for ratio in self.dataset.spec.ratios.values() if ratio.per == name]
        levers = (self.effect(other).lever for other in traded if other != name)
        held = [lever.name for lever in levers if effect.lever.shares_a_column(lever)]
        return replace(effect, lever=effect.lever.alone(*held)) if held else effect

    @cached_property
    def money_sign(self) -> int:
        """-1 where `money` is paid, and 1 where `signs` says that it is received, as a wage is."""
        spec = self.dataset.spec
        name = str(spec.cost())
        stated, lever = spec.sign(name), self.effect(name).lever
        if stated and self.money and self.money.lever.is_column and not lever.is_column:
            # It is measured in its column, and the attribute may fall with that.
            return stated * int(np.sign(lever.direction(self.cases)[1].sum()) or 1)
        return stated or -1

    @cached_property
    def doubt_about_money(self) -> str | None:
        """Money that raises utility is either received or badly estimated. Only `signs` can say."""
        if not self.money or self.dataset.spec.sign(name := self.money.lever.name):
            return None
        weights = self.set_weights(self.cases) if self.fit.model.mixture else 1.0
        if (self[self.money] * weights).sum() <= 0:
            return None
        return unstated_direction(name)

    @cached_property
    def _first(self) -> Dataset:
        return self.dataset[:1]

    @cached_property
    def cases(self) -> Dataset:
        """Those that a slope is given for: a sample, if they or the draws of tastes are many."""
        if len(self.coefficients) == 1:
            return self.dataset.subsample(_MOST_CASES)
        each = len(self.coefficients) * len(self.dataset.data.alternatives)
        return self.dataset.subsample(max(_DRAWN_VALUES // each, _FEWEST_CASES))

    def __getitem__(self, effect: Effect) -> Floats:
        if effect not in self._found:
            dataset = self._first if effect.is_uniform else self.cases
            self._found[effect] = slopes_of(self.fit, self.coefficients, effect, dataset)
        return self._found[effect]

    @cached_property
    def probabilities(self) -> Floats:
        """(J, n), for `cases`."""
        return self.fit.model.probabilities(self.fit.theta, self.cases.data)

    @cached_property
    def few_cases(self) -> "MarginalUtilities":
        """The same on enough cases to weight the alternatives by."""
        if len(self.dataset) <= _SHARE_CASES:
            return self
        return MarginalUtilities(self.fit, self.dataset.subsample(_SHARE_CASES))

    @cached_property
    def by_person(self) -> "MarginalUtilities":
        """The same, with weights by which each respondent counts once, however many their cases."""
        data = self.dataset.data
        weights = data.respondent_weights()
        if np.allclose(weights * (data.weight.sum() / weights.sum()), data.weight):
            return self
        found = MarginalUtilities(
            self.fit, replace(self.dataset, data=replace(data, weight=weights))
        )
        found.case_count = self.case_count
        return found

    def set_weights(self, dataset: Dataset) -> Floats:
        """(S, 1, n or 1): of each set of coefficients."""
        weights = self.fit.model.set_weights(self.fit.theta, dataset.data)
        return weights * np.ones((len(self.coefficients), 1, 1))

    def gradient(self, effect: Effect, weights: Floats) -> Floats:
        """(S, P): of the sum of `weights` (S, J, n or 1) times the slopes, in the coefficients."""
        if effect.is_uniform:
            dataset, weights = self._first, weights.sum(axis=-1, keepdims=True)
        else:
            rows = np.flatnonzero(weights.any(axis=(0, 1)))
            dataset, weights = self.cases[rows], weights[..., rows]
        parts = (
            shift.gradient(self.fit.model, self.coefficients, weights)
            for shift in effect.shifts(dataset)
        )
        return sum(parts, np.zeros(self.coefficients.shape))

    def in_theta(self, gradients: Floats) -> Floats:
        """From gradients in the coefficients (K, S, P) to gradients in all of theta."""
        model = self.fit.model
        if not model.mixture:
            return np.pad(gradients[:, 0], ((0, 0), (0, model.size - model.utility.size)))
        return np.tensordot(gradients, self._coefficient_slopes, ([1, 2], [1, 2]))

    @cached_property
    def _coefficient_slopes(self) -> Floats:
        """(theta's size, S, P)"""
        model = self.fit.model
        return central_differences(
            lambda thetas: np.array([*map(model.coefficients, thetas)]),
            self.fit.theta,
            1e-5 * np.where(self.fit.theta, np.abs(self.fit.theta), 1),
        )

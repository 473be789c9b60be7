"""Maximises a flexible logit's penalised likelihood, and estimates its smoothing parameters.

Each group of coefficients has a normal prior, whose precision is chosen by marginal likelihood.
Repeated answers and sampling weights make the likelihood overstate what the data know, so it is
divided by their mean design effect. The covariance is a sandwich whose meat includes the prior's
precision. It therefore allows for the bias of smoothing as well as for sampling error, as Wahba's
Bayesian intervals do (Nychka, 1988).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.clusters import Clusters
from nnlogit_cli.estimation.contributions import CaseContributions
from nnlogit_cli.estimation.flexible.market_effects import MarketEffects, MarketSums
from nnlogit_cli.estimation.flexible.priors import HYPERPRIOR, USUAL_DEVIATION, Priors
from nnlogit_cli.estimation.inference import design_effects
from nnlogit_cli.estimation.inference.covariance import Meats, inverse_among
from nnlogit_cli.estimation.likelihood import Likelihood
from nnlogit_cli.estimation.optimisers.smoothing import fellner_schall_update
from nnlogit_cli.models.flexible.terms import FlexibleTerm

_SCALE_STEP = 1e-3  # in a lambda, for a forward difference
_MOST_PASSES = 30  # through the data
_MOST_HALVINGS = 6  # of one step
_MOST_UPDATES = 8  # of the smoothing parameters, between two passes
_SETTLED_SMOOTHING = 0.03  # the relative change at which updates stop
_SETTLED_STEP = 1e-2  # the Newton decrement at which the passes stop


@dataclass(frozen=True)
class Smoothing:
    """What is estimated beside the coefficients."""

    precisions: Floats  # (P,): of each parameter's prior
    market_precision: float = USUAL_DEVIATION**-2
    design_effect: float = 1.0
    scale_gradient: Floats | float = 0.0  # see `Smoother._with_scale_gradient`

    def is_close(self, other: "Smoothing") -> bool:
        mine, theirs = (
            np.r_[each.precisions, each.market_precision, each.design_effect]
            for each in (self, other)
        )
        return np.allclose(mine, theirs, rtol=_SETTLED_SMOOTHING)

    def padded(self, before: int, after: int) -> "Smoothing":
        """Return it for a model with so many more parameters, which have no prior."""
        return replace(self, precisions=np.pad(self.precisions, (before, after)))

    @property
    def scaled_market_precision(self) -> float:
        """The market effects' precision, on the scale of the likelihood before it is divided."""
        return self.market_precision * self.design_effect


@dataclass(frozen=True)
class Expansion:
    """The unpenalised log-likelihood's quadratic expansion, in theta and any market effects."""

    theta: Floats
    gradient: Floats
    hessian: Floats
    markets: MarketEffects | None


@dataclass(frozen=True)
class Solution:
    """The maximum of a penalised expansion."""

    step: Floats
    covariance: Floats  # the inverse of the penalised information
    decrement: float  # twice the gain that the step predicts


@dataclass(frozen=True)
class SmoothFit:
    theta: Floats
    smoothing: Smoothing
    posterior_covariance: Floats
    sandwich_covariance: Floats
    degrees_of_freedom: float  # effective
    score_design_effects: Floats  # (P,): each score's clustered variance over its robust one
    converged: bool


@dataclass(frozen=True)
class Smoother:
    likelihood: Likelihood
    terms: Sequence[FlexibleTerm]  # of the utility's coefficients
    market: Ints | None  # each case's, in rising order, if markets have random effects
    clusters: Clusters  # of the sandwich

    @cached_property
    def _priors(self) -> Priors:
        return Priors.of(self.terms, self.likelihood.model.size)

    @property
    def _data(self) -> ChoiceData:
        return self.likelihood.data

    def fit(self, theta: Floats, smoothing: Smoothing | None = None) -> SmoothFit:
        """Alternate passes through the data with updates on the expansion that each one gives."""
        table = self.likelihood.model.parameters
        if smoothing:  # that of a fit with no kernel parameters
            smoothing = smoothing.padded(0, len(theta) - len(smoothing.precisions))
        else:
            smoothing = Smoothing(self._priors.start())
        expansion = self._expand(theta)
        converged = False
        for _ in range(_MOST_PASSES):
            solution = self._solve(expansion, smoothing)
            previous = smoothing
            if solution.decrement < table.size:  # far from the maximum, the expansion misleads
                smoothing = self._with_design_effect(expansion, smoothing, solution)
                smoothing = self._with_scale_gradient(expansion, smoothing, solution)
                smoothing, solution = self._estimate_smoothing(expansion, smoothing)
            converged = solution.decrement < _SETTLED_STEP and smoothing.is_close(previous)
            if converged or table.diverged_scales(expansion.theta):
                break
            expansion = self._advance(expansion, smoothing, solution.step)

        bread = solution.covariance
        prior = smoothing.precisions
        robust, clustered = self._meats(expansion, smoothing)
        meat = clustered / smoothing.design_effect**2 + np.diag(prior)
        if expansion.markets:
            precision = smoothing.scaled_market_precision
            meat += smoothing.market_precision * expansion.markets.regression_gram(precision)
        return SmoothFit(
            theta=table.clip(expansion.theta + solution.step),
            smoothing=smoothing,
            posterior_covariance=bread,
            sandwich_covariance=bread @ meat @ bread,
            degrees_of_freedom=self._degrees_of_freedom(smoothing, solution),
            score_design_effects=np.diag(clustered) / np.maximum(np.diag(robust), 1e-300),
            converged=converged,
        )

    def hessian(self, theta: Floats, smoothing: Smoothing) -> Floats:
        """Return the penalised Hessian (P, P) at theta."""
        return self._hessian(self._expand(theta), smoothing)

    def _degrees_of_freedom(self, smoothing: Smoothing, solution: Solution) -> float:
        variances = np.diag(solution.covariance)
        return float(np.count_nonzero(variances) - smoothing.precisions @ variances)

    def _expand(self, theta: Floats) -> Expansion:
        """Return the expansion at theta, with Fisher's information in place of the Hessian."""
        size = len(theta)
        gradient = np.zeros(size)
        hessian = np.zeros((size, size))
        sums = None
        if self.market is not None:
            sums = MarketSums(self.market, len(self._data.alternatives), size)
        for cases, block in self.likelihood.case_contributions(theta):
            expected = block.expected()
            gradient += block.gradient()[0]
            if self.likelihood.model.has_hessian:
                hessian += expected.hessian()
            else:  # the outer product of the scores estimates it
                scores = block.scores()
                hessian -= (scores / self._data.weight[cases]) @ scores.T
            if sums:
                sums.add(block, expected, cases)
        return Expansion(theta, gradient, hessian, sums.result() if sums else None)

    def _hessian(self, expansion: Expansion, smoothing: Smoothing) -> Floats:
        """Return the penalised Hessian (P, P), with any market effects integrated out."""
        hessian = expansion.hessian
        if markets := expansion.markets:
            hessian = hessian + markets.explained_information(smoothing.scaled_market_precision)
        return hessian / smoothing.design_effect - np.diag(smoothing.precisions)

    def _solve(self, expansion: Expansion, smoothing: Smoothing) -> Solution:
        gradient = self._gradient(expansion, smoothing)
        hessian = self._hessian(expansion, smoothing)
        movable = self.likelihood.model.parameters.movable(expansion.theta, gradient)
        covariance = inverse_among(hessian, movable)
        step = covariance @ gradient
        scales = np.flatnonzero(smoothing.scale_gradient)
        if len(scales):
            # Laplace's correction is about a multiple of log(lambda). Without its curvature, which
            # enters by Woodbury's identity, the steps in a lambda would swing to and fro.
            curvature = np.abs(np.take(smoothing.scale_gradient, scales) / expansion.theta[scales])
            inner = np.diag(1 / curvature) + covariance[np.ix_(scales, scales)]
            step -= covariance[:, scales] @ np.linalg.solve(inner, step[scales])
        return Solution(step, covariance, float(step @ gradient))

    def _advance(self, expansion: Expansion, smoothing: Smoothing, step: Floats) -> Expansion:
        """Return the expansion after this step, or after part of it if the whole would overshoot.

        An estimating equation has no objective, so a step is judged by the slope along it.
        """
        table = self.likelihood.model.parameters
        theta = expansion.theta
        step = step * table.step_share(theta, step)
        slope_before = self._slope(expansion, smoothing, step)
        for _ in range(_MOST_HALVINGS):
            trial = self._expand(table.clip(theta + step))
            if self._slope(trial, smoothing, step) > -slope_before:
                break
            step = step / 2
            slope_before /= 2
        return trial

    def _slope(self, expansion: Expansion, smoothing: Smoothing, step: Floats) -> float:
        return float(self._gradient(expansion, smoothing) @ step)

    def _gradient(self, expansion: Expansion, smoothing: Smoothing) -> Floats:
        """Return the penalised gradient (P,), with any market effects integrated out."""
        theta, gradient, markets = expansion.theta, expansion.gradient, expansion.markets
        if markets:
            effects = markets.estimates(smoothing.scaled_market_precision, np.zeros_like(theta))
            gradient = gradient - effects @ markets.cross_information
        penalised = gradient / smoothing.design_effect - smoothing.precisions * theta
        return penalised + smoothing.scale_gradient

    def _with_scale_gradient(
        self, expansion: Expansion, smoothing: Smoothing, solution: Solution
    ) -> Smoothing:
        """Add the gradient in each lambda of Laplace's correction, -log det(information) / 2.

        A smaller lambda needs smaller coefficients, so the penalty alone would drag it down.
        Integrating the coefficients out, as this correction does, removes that bias.
        """
        model = self.likelihood.model
        scales = [k for k in model.parameters.scales if solution.covariance[k, k]]
        if not scales:
            return smoothing
        coefficients = np.arange(model.size) < model.utility.size
        hessian = self._hessian(expansion, smoothing)
        covariance = inverse_among(hessian, coefficients)
        gradient = np.zeros(model.size)
        for k in scales:
            direction = covariance @ hessian[:, k]  # in which the coefficients follow the lambda
            direction[k] = 1
            moved = self._expand(expansion.theta + _SCALE_STEP * direction)
            change = self._hessian(moved, smoothing) - hessian
            gradient[k] = np.vdot(covariance, change) / (2 * _SCALE_STEP)
        return replace(smoothing, scale_gradient=gradient)

    def _estimate_smoothing(
        self, expansion: Expansion, smoothing: Smoothing
    ) -> tuple[Smoothing, Solution]:
        solution = self._solve(expansion, smoothing)
        for _ in range(_MOST_UPDATES):
            previous = smoothing
            smoothing = self._updated(expansion, smoothing, solution)
            solution = self._solve(expansion, smoothing)
            if smoothing.is_close(previous):
                break
        return smoothing, solution

    def _updated(self, expansion: Expansion, smoothing: Smoothing, solution: Solution) -> Smoothing:
        """Return the smoothing parameters after one Fellner-Schall update."""
        theta = expansion.theta + solution.step
        precisions = self._priors.updated(smoothing.precisions, theta, solution.covariance)
        smoothing = replace(smoothing, precisions=precisions)
        markets = expansion.markets
        if not markets:
            return smoothing
        precision = smoothing.scaled_market_precision
        effects = markets.estimates(precision, solution.step)
        conditional_variances = smoothing.design_effect / (markets.information + precision)
        from_theta = np.vdot(markets.regression_gram(precision), solution.covariance)
        trace = conditional_variances.sum() + from_theta
        degrees_of_freedom = len(effects) - smoothing.market_precision * trace
        market_precision = fellner_schall_update(degrees_of_freedom, effects @ effects, HYPERPRIOR)
        return replace(smoothing, market_precision=float(market_precision))

    def _with_design_effect(
        self, expansion: Expansion, smoothing: Smoothing, solution: Solution
    ) -> Smoothing:
        if not self.clusters.ways and (self._data.weight == self._data.count).all():
            return smoothing
        classical = solution.covariance / smoothing.design_effect
        degrees_of_freedom = self._degrees_of_freedom(smoothing, solution)
        _, meat = self._meats(expansion, smoothing)
        design_effect = design_effects.of_model(classical, meat, degrees_of_freedom)
        return replace(smoothing, design_effect=max(design_effect, 1.0))

    def _meats(self, expansion: Expansion, smoothing: Smoothing) -> tuple[Floats, Floats]:
        """Return the scores' robust and clustered variance, net of what market effects explain."""
        theta = expansion.theta
        meats = Meats(len(theta), self._data.count, self.clusters.groupings)
        regression = None
        if markets := expansion.markets:
            rotated = markets.regression(smoothing.scaled_market_precision)
            regression = markets.by_alternative(rotated)
        for cases, block in self.likelihood.case_contributions(theta):
            meats.add(self._net_scores(block, cases, regression), cases)
        by_kind = meats.result()
        return by_kind["robust"], by_kind.get("clustered", by_kind["robust"])

    def _net_scores(
        self, block: CaseContributions, cases: slice, regression: Floats | None
    ) -> Floats:
        if regression is None or self.market is None:
            return block.scores()
        explained = np.einsum("njp,jn->pn", regression[self.market[cases]], block.d_utilities)
        return block.scores() - explained

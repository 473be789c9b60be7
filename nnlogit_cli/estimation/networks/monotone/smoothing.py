"""Fits a rising curve to each attribute of a linear logit, shared by the alternatives.

The logarithm of a curve's slope is smoothed over knots that are even in the attribute's logarithm.
So the smoothest curves are the powers, from the logarithm to the straight line and beyond, and any
other bend is penalised. Each smoothing parameter is chosen by marginal likelihood, with
Fellner-Schall updates. The log-likelihood is nearly quadratic in the slopes, so few passes through
the data are needed.
"""

from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData, Feature
from nnlogit_cli.estimation.inference import design_effects
from nnlogit_cli.estimation.inference.covariance import inverse_among
from nnlogit_cli.estimation.likelihood import Likelihood, Point
from nnlogit_cli.estimation.optimisers.smoothing import Hyperprior, fellner_schall_update
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.linear.linear import Linear, Term
from nnlogit_cli.models.networks.splines import Spline, basis, even_knots

_KNOTS = 12  # of each curve
_MOST_CURVES = 25
_FEWEST_DISTINCT_VALUES = 5  # of an attribute that gets a curve
_MOST_DESIGN_VALUES = 8_000_000  # a larger design is built on a sample of the cases
_FEWEST_CASES = 2000  # that the design has room for, however wide it is
_MOST_PASSES = 5  # through the data
_MOST_UPDATES = 25  # between two passes
_LONGEST_STEP = 0.7  # in a log slope, so that an update at most doubles or halves a slope
_TILT_DEVIATION = 3.0  # the prior standard deviation of the log of the last slope over the first
_SMOOTHING_BOUNDS = (1.0, 1e5)
_HYPERPRIOR = Hyperprior(1.0, 1e-12)  # with next to no roughness, weak evidence ends at a power
_WEAK_SMOOTHING = 20.0  # with less than this, a curve is clearly not a power
_TOTAL_VARIATION_PENALTY = 3.0  # for a change of 1 in such a curve's log slope
_LEAST_SLOPE = 0.02  # as a share of the straight line's
_NORMAL_QUANTILE = 2.576  # the curves must beat the lines at the 0.5% level

_DIFFERENCES = np.diff(np.eye(_KNOTS), axis=0)
_SECOND_DIFFERENCES = np.diff(np.eye(_KNOTS), 2, axis=0)
_ROUGHNESS = _SECOND_DIFFERENCES.T @ _SECOND_DIFFERENCES


def fit_curves(logit: Fit, data: ChoiceData) -> tuple[Spline, ...]:
    """Return curves for the attributes of a linear logit, or none unless they clearly beat it."""
    positions = _curvable_positions(logit, data)[:_MOST_CURVES]
    if not positions or logit.problem:
        return ()
    values_a_case = len(data.alternatives) * (_KNOTS * len(positions) + len(data.z))
    sampling_step = len(data) // max(_MOST_DESIGN_VALUES // values_a_case, _FEWEST_CASES) + 1
    sample = data.sample(np.arange(0, len(data), sampling_step))
    rows = [logit.model.utility.linear_terms[p].row for p in positions]
    observed = [_observed_values(sample, row) for row in rows]
    knots = [even_knots(values, _KNOTS) for values in observed]
    likelihood, start = _spline_likelihood(logit, sample, positions, knots)
    design_effect = _design_effect(logit, positions, sampling_step)
    slopes = _Smoother(likelihood, len(positions), design_effect).fit(start)
    if slopes is None:
        return ()
    return tuple(
        Spline(row, tuple(knots[c].tolist()), tuple(slopes[c].tolist())).rescaled_to(observed[c])
        for c, row in enumerate(rows)
    )


def _observed_values(data: ChoiceData, row: int) -> Floats:
    return data.x[row][data.available & data.defined[row][:, None]]


def _curvable_positions(logit: Fit, data: ChoiceData) -> list[int]:
    """Return the positions in theta of the estimated attributes that have enough values."""

    def varies_enough(row: int) -> bool:
        values = _observed_values(data.subsample(5000), row)
        if len(np.unique(values)) < _FEWEST_DISTINCT_VALUES:
            return False
        return bool(np.ptp(even_knots(values, 2)))

    not_estimated = {*logit.model.fixed, *logit.model.weak_penalties}
    return [
        p
        for p, term in enumerate(logit.model.utility.linear_terms)
        if term.source == "attribute" and term.name not in not_estimated and varies_enough(term.row)
    ]


def _design_effect(logit: Fit, positions: list[int], sampling_step: int) -> float:
    """Return the attributes' median design effect, in a sample that keeps fewer answers of each."""
    assert logit.covariance is not None
    cells = np.ix_(positions, positions)
    classical = logit.covariances["classic"][cells]
    effects = design_effects.of_coefficients(logit.covariance[cells], classical)
    return 1 + max(float(np.median(effects)) - 1, 0) / sampling_step


def _spline_likelihood(
    logit: Fit, data: ChoiceData, positions: list[int], knots: list[Floats]
) -> tuple[Likelihood, Floats]:
    """Return the likelihood with a spline basis in place of these terms, and the smoother's start.

    The coefficient of each knot is the slope there, as a share of the straight line's.
    """
    terms = logit.model.utility.linear_terms
    rows = [terms[p].row for p in positions]
    is_observed = data.available & data.defined[..., None]
    # A curve's columns add up to the line, whose level counts where some utilities lack it.
    columns = [
        logit.theta[p] * (basis(knots[c], data.x[row]) + knots[c][0] / _KNOTS) * is_observed[row]
        for c, (p, row) in enumerate(zip(positions, rows, strict=True))
    ]
    names = [f"knot {k}" for k in range(_KNOTS * len(positions))]
    with_basis = replace(
        data,
        attributes=(*data.attributes, *map(Feature, names)),
        defined=np.vstack([data.defined, np.repeat(data.defined[rows], _KNOTS, axis=0)]),
        x=np.concatenate([data.x, *columns]),
    )
    knot_terms = [Term(name, "attribute", row, None) for row, name in enumerate(names, len(data.x))]
    others = [p for p in range(logit.model.utility.size) if p not in positions]
    utility = Linear(len(data.alternatives), (*knot_terms, *(terms[p] for p in others)))
    start = np.r_[np.zeros(len(names)), logit.theta[others], logit.theta[logit.model.kernel_part]]
    return Likelihood(replace(logit.model, utility=utility), with_basis), start


def _critical_value(degrees_of_freedom: float) -> float:
    """Return the critical value of a chi-square, by Wilson and Hilferty's approximation."""
    variance = 2 / (9 * degrees_of_freedom)
    return degrees_of_freedom * (1 - variance + _NORMAL_QUANTILE * variance**0.5) ** 3


@dataclass(frozen=True)
class _Smoother:
    """Maximises the penalised likelihood. Its theta has the knots' log slopes, then the rest."""

    likelihood: Likelihood  # of the slopes themselves
    curve_count: int
    design_effect: float

    @property
    def _slope_count(self) -> int:
        return self.curve_count * _KNOTS

    def fit(self, theta: Floats) -> Floats | None:
        """Return the slopes (curves, knots), or None unless they clearly beat the lines."""
        smoothing = np.full(self.curve_count, _WEAK_SMOOTHING)
        point = self.likelihood.point(self._with_slopes(theta))
        of_lines = point.value
        for _ in range(_MOST_PASSES):
            previous = point.value
            theta, smoothing, _ = self._maximise_quadratic(point, theta, smoothing)
            point = self.likelihood.point(self._with_slopes(theta))
            if abs(point.value - previous) < 1 + 0.01 * (point.value - of_lines):
                break
        theta, _, degrees_of_freedom = self._maximise_quadratic(point, theta, smoothing)
        statistic = 2 * (point.value - of_lines) / self.design_effect
        if not statistic > _critical_value(degrees_of_freedom):
            return None
        return self._with_slopes(theta)[: self._slope_count].reshape(self.curve_count, _KNOTS)

    def _with_slopes(self, theta: Floats) -> Floats:
        """Return the likelihood's parameters, which have slopes in place of their logs."""
        slopes = _LEAST_SLOPE + (1 - _LEAST_SLOPE) * np.exp(theta[: self._slope_count])
        return np.append(slopes, theta[self._slope_count :])

    def _prior_precision(self, theta: Floats, smoothing: Floats) -> Floats:
        """Return the penalty as a quadratic form (P, P), reweighted at this theta.

        A curve that is not a power is also penalised for the total variation of its log slope,
        which lets a kink be sharp and keeps the stretches beside it straight.
        """
        precision = np.zeros((len(theta), len(theta)))
        for curve, strength in enumerate(smoothing):
            knots = slice(curve * _KNOTS, (curve + 1) * _KNOTS)
            changes = np.hypot(_DIFFERENCES @ theta[knots], 0.1)  # a smooth absolute value
            weights = _TOTAL_VARIATION_PENALTY / changes / (1 + strength / _WEAK_SMOOTHING)
            weights += (_KNOTS - 1) / _TILT_DEVIATION**2
            block = _DIFFERENCES.T * weights @ _DIFFERENCES + strength * _ROUGHNESS
            precision[knots, knots] = block + 0.1 / _KNOTS**2  # a weak prior on the mean log slope
        return precision

    def _maximise_quadratic(
        self, point: Point, theta: Floats, smoothing: Floats
    ) -> tuple[Floats, Floats, float]:
        """Alternate Newton steps and smoothing updates, on the likelihood's expansion at `point`.

        Return theta, the smoothing parameters, and the effective degrees of freedom that the curves
        add to the lines.
        """
        parameters = self.likelihood.model.parameters
        count = self._slope_count
        for _ in range(_MOST_UPDATES):
            with_slopes = self._with_slopes(theta)
            prior = self._prior_precision(theta, smoothing)
            jacobian = np.append(with_slopes[:count] - _LEAST_SLOPE, np.ones(len(theta) - count))
            gradient = point.gradient + point.hessian @ (with_slopes - point.theta)
            gradient = jacobian * gradient / self.design_effect - prior @ theta
            hessian = point.hessian * np.outer(jacobian, jacobian) / self.design_effect - prior
            covariance = inverse_among(hessian, parameters.free)
            step = covariance @ gradient
            step /= max(np.abs(step[:count]).max() / _LONGEST_STEP, 1)
            theta = parameters.clip(theta + step * parameters.step_share(theta, step))
            previous = smoothing
            smoothing = self._fellner_schall_update(previous, theta, covariance)
            if step @ gradient < 0.02 and np.allclose(previous, smoothing, rtol=0.2):
                break
        degrees_of_freedom = count - np.sum(covariance * prior) - self.curve_count
        return theta, smoothing, max(float(degrees_of_freedom), 1.0)

    def _fellner_schall_update(
        self, smoothing: Floats, theta: Floats, covariance: Floats
    ) -> Floats:
        """Return each curve's new smoothing parameter."""
        count = self._slope_count
        shape = self.curve_count, _KNOTS
        log_slopes = theta[:count].reshape(shape)
        by_curve = covariance[:count, :count].reshape(*shape, *shape)
        degrees = _KNOTS - 2 - smoothing * np.einsum("akal,kl->a", by_curve, _ROUGHNESS)
        roughness = np.einsum("ak,kl,al->a", log_slopes, _ROUGHNESS, log_slopes)
        updated = fellner_schall_update(degrees, roughness, _HYPERPRIOR)
        return np.clip(updated, *_SMOOTHING_BOUNDS)

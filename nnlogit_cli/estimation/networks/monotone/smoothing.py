"""Fits a rising curve to each attribute of a linear logit, shared by the alternatives.

The logarithm of a curve's slope is smoothed over knots that are even in the attribute's logarithm.
So the smoothest curves are the powers, from the logarithm to the straight line and beyond, and the
data must pay for any other bend. How much is chosen by marginal likelihood, with Fellner-Schall
updates. The log-likelihood is nearly quadratic in the slopes, so few passes through the data serve.
"""

from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData, Feature
from nnlogit_cli.estimation.inference import design_effects
from nnlogit_cli.estimation.inference.covariance import inverse_among
from nnlogit_cli.estimation.likelihood import Likelihood, Point
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.linear.linear import Linear, Term
from nnlogit_cli.models.networks.splines import Spline, basis, even_knots

_KNOTS, _MOST_CURVES, _FEWEST_VALUES = 12, 25, 5
_VALUES, _FEWEST_CASES = 8_000_000, 2000  # in the design, which a sample of the cases keeps to
_PASSES, _UPDATES = 5, 25
_TILT = 3.0  # the prior deviation of the log of the last slope over the first
_STIFFNESS, _SUPPLE = (1.0, 1e5), 20.0  # its range, and below what a curve is clearly no power
_VARIATION = 3.0  # the price of a change of 1 in such a curve's log slope
_FLOOR = 0.02  # of the straight line's slope
_EVIDENCE = 2.576  # the one-sided normal quantile at which the curves must beat the line


def fit_curves(line: Fit, data: ChoiceData) -> tuple[Spline, ...]:
    """`line` is a linear logit on these data. None, unless they clearly beat it."""
    terms = _bendable(line, data)[:_MOST_CURVES]
    if not terms or line.problem:
        return ()
    width = len(data.alternatives) * (_KNOTS * len(terms) + len(data.z))
    every = len(data) // max(_VALUES // width, _FEWEST_CASES) + 1
    sample = data.sample(np.arange(0, len(data), every))
    rows = [_terms(line)[p].row for p in terms]
    seen = [_values(sample, row) for row in rows]
    knots = [even_knots(values, _KNOTS) for values in seen]
    smoother = _Smoother.of(line, sample, terms, knots, _design_effect(line, terms, every))
    slopes = smoother.fit()
    if slopes is None:
        return ()
    each = zip(rows, knots, slopes, seen, strict=True)
    return tuple(Spline(r, tuple(k.tolist()), tuple(s.tolist())).like(v) for r, k, s, v in each)


def _terms(line: Fit) -> tuple[Term, ...]:
    return line.model.utility.linear_terms


def _values(data: ChoiceData, row: int) -> Floats:
    return data.x[row][data.available & data.defined[row][:, None]]


def _bendable(line: Fit, data: ChoiceData) -> list[int]:
    """The coefficients of attributes that have enough values, and are not held."""

    def varies(row: int) -> bool:
        values = _values(data.subsample(5000), row)
        return len(np.unique(values)) >= _FEWEST_VALUES and bool(np.ptp(even_knots(values, 2)))

    held = {*line.model.fixed, *line.model.held}
    return [
        p
        for p, term in enumerate(_terms(line))
        if term.source == "attribute" and term.name not in held and varies(term.row)
    ]


def _design_effect(line: Fit, terms: list[int], every: int) -> float:
    """By how much the log-likelihood overstates the evidence, as with repeated answers.

    A thin sample keeps few of each respondent's.
    """
    assert line.covariance is not None
    cells = np.ix_(terms, terms)
    ratios = design_effects.of_coefficients(
        line.covariance[cells], line.covariances["classic"][cells]
    )
    return 1 + max(float(np.median(ratios)) - 1, 0) / every


def _critical_value(freedom: float) -> float:
    """Of chi-square, by Wilson and Hilferty's approximation."""
    return freedom * (1 - 2 / (9 * freedom) + _EVIDENCE * (2 / (9 * freedom)) ** 0.5) ** 3


@dataclass
class _Smoother:
    """Its parameters are the line's, then the log of each knot's slope as a share of the line's."""

    likelihood: Likelihood  # linear in those shares
    start: Floats
    curves: int
    design_effect: float

    @classmethod
    def of(
        cls, line: Fit, data: ChoiceData, terms: list[int], knots: list[Floats], effect: float
    ) -> "_Smoother":
        kept = [p for p in range(line.model.utility.size) if p not in terms]
        rows, known = [_terms(line)[p].row for p in terms], data.available & data.defined[..., None]
        columns = [  # they add up to the line, whose level counts where rivals lack the attribute
            line.theta[p] * (basis(own, data.x[row]) + own[0] / _KNOTS) * known[row]
            for p, row, own in zip(terms, rows, knots, strict=True)
        ]
        names = [f"knot {k}" for k in range(_KNOTS * len(terms))]
        added = [Term(name, "attribute", k, None) for k, name in enumerate(names, len(data.x))]
        wide = replace(
            data,
            attributes=(*data.attributes, *map(Feature, names)),
            defined=np.vstack([data.defined, np.repeat(data.defined[rows], _KNOTS, axis=0)]),
            x=np.concatenate([data.x, *columns]),
        )
        utility = Linear(len(data.alternatives), (*added, *(_terms(line)[p] for p in kept)))
        start = np.r_[np.zeros(len(added)), line.theta[kept], line.theta[line.model.kernel_part]]
        likelihood = Likelihood(replace(line.model, utility=utility), wide)
        return cls(likelihood, start, len(terms), effect)

    @property
    def size(self) -> int:
        return self.curves * _KNOTS

    def linear(self, theta: Floats) -> Floats:
        shares = _FLOOR + (1 - _FLOOR) * np.exp(theta[: self.size])
        return np.append(shares, theta[self.size :])

    def prior(self, theta: Floats, stiffness: Floats) -> Floats:
        """The precision of theta. A curve that is no power also pays for the total variation of
        its log slope, which lets a kink be sharp and keeps the stretches beside it straight."""
        precision = np.zeros((len(theta),) * 2)
        for curve, stiff in enumerate(stiffness):
            own = slice(curve * _KNOTS, (curve + 1) * _KNOTS)
            rises = _DIFFERENCES @ theta[own]
            weights = _VARIATION / np.hypot(rises, 0.1) / (1 + stiff / _SUPPLE)
            weights += (_KNOTS - 1) / _TILT**2
            precision[own, own] = _DIFFERENCES.T * weights @ _DIFFERENCES + stiff * _ROUGHNESS
            precision[own, own] += 0.1 / _KNOTS**2
        return precision

    def fit(self) -> Floats | None:
        """(curves, knots): the slopes, if they clearly beat the line."""
        theta, stiffness = self.start, np.full(self.curves, _SUPPLE)
        first = point = self.likelihood.point(self.linear(theta))
        for _ in range(_PASSES):
            last = point
            theta, stiffness, freedom = self.smoothed(point, theta, stiffness)
            point = self.likelihood.point(self.linear(theta))
            if abs(point.value - last.value) < 1 + 0.01 * (point.value - first.value):
                break
        theta, _, freedom = self.smoothed(point, theta, stiffness)
        statistic = 2 * (point.value - first.value) / self.design_effect
        if not statistic > _critical_value(freedom):
            return None
        return self.linear(theta)[: self.size].reshape(self.curves, _KNOTS)

    def smoothed(
        self, point: Point, theta: Floats, stiffness: Floats
    ) -> tuple[Floats, Floats, float]:
        """The maximum, were the log-likelihood as quadratic as at this point; the stiffness of each
        curve; and the degrees of freedom that the curves add."""
        table = self.likelihood.model.parameters
        for _ in range(_UPDATES):
            linear, prior = self.linear(theta), self.prior(theta, stiffness)
            chain = np.append(linear[: self.size] - _FLOOR, np.ones(len(theta) - self.size))
            slope = point.gradient + point.hessian @ (linear - point.theta)
            hessian = point.hessian * np.outer(chain, chain) / self.design_effect - prior
            covariance = inverse_among(hessian, table.free)
            gradient = chain * slope / self.design_effect - prior @ theta
            step = covariance @ gradient
            step /= max(np.abs(step[: self.size]).max() / 0.7, 1)
            theta = table.clip(theta + step * table.step_share(theta, step))
            before, stiffness = stiffness, self.updated(stiffness, theta, covariance)
            if step @ gradient < 0.02 and np.allclose(before, stiffness, rtol=0.2):
                break
        freedom = self.size - np.sum(covariance * prior) - self.curves
        return theta, stiffness, max(float(freedom), 1.0)

    def updated(self, stiffness: Floats, theta: Floats, covariance: Floats) -> Floats:
        """With one bend more than the curve shows, so that weak evidence ends at a power."""
        logs = theta[: self.size].reshape(self.curves, _KNOTS)
        own = covariance[: self.size, : self.size].reshape(self.curves, _KNOTS, self.curves, _KNOTS)
        bends = _KNOTS - 2 - stiffness * np.einsum("akal,kl->a", own, _ROUGHNESS)
        roughness = np.einsum("ak,kl,al->a", logs, _ROUGHNESS, logs)
        return np.clip((bends + 1) / (roughness + 1e-12), *_STIFFNESS)


_DIFFERENCES = np.diff(np.eye(_KNOTS), axis=0)
_SECOND_DIFFERENCES = np.diff(np.eye(_KNOTS), 2, axis=0)
_ROUGHNESS = _SECOND_DIFFERENCES.T @ _SECOND_DIFFERENCES

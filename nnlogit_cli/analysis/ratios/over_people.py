"""The distribution of a ratio that differs between people alone, by accurate integration.

The draws that serve predictions are too few for a ratio's percentiles and mean. But where the ratio
is the same in every case, one case can be evaluated for very many people.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nnlogit_cli.analysis.marginal_utility.marginal_utilities import evaluate_effect, has_errors
from nnlogit_cli.analysis.ratios.values import RatioValues
from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.estimation.inference.delta_method import delta_errors
from nnlogit_cli.estimation.result import Fit

# It maps sets of the utility's parameters (S, P) to the numerators (S,) and denominators (S,).
_Fraction = Callable[[Floats], tuple[Floats, Floats]]


@dataclass(frozen=True)
class OverPeople:
    values: Floats  # of many people who are equally likely
    mean: float | None = None  # there is none if the denominator can be 0
    mean_se: float | None = None


@np.errstate(all="ignore")
def over_people(ratio: RatioValues, mask: Bools) -> OverPeople | None:
    """Return the ratio's distribution, or None if the mixture's own sets give it exactly."""
    fit, model, mixture = ratio.fit, ratio.fit.model, ratio.fit.model.mixture
    if not mixture or mixture.is_finite:
        return None
    fraction = _in_one_case(ratio, mask)
    among = _random_coefficients_used(fit, mixture.positions, fraction)
    if not among:
        return None
    sets = mixture.even_sets(fit.theta[model.utility_part], fit.theta[model.mixture_part], among)
    if sets is None:
        return None
    values = np.divide(*fraction(sets))

    def mean_at(theta: Floats) -> Floats:
        beta, mixture_theta = theta[model.utility_part], theta[model.mixture_part]
        nodes, weights = mixture.quadrature(beta, mixture_theta, among)
        numerators, denominators = fraction(nodes)
        keeps_its_sign = np.ptp(np.sign(denominators)) == 0
        return np.array(weights @ (numerators / denominators) if keeps_its_sign else np.nan)

    mean = float(mean_at(fit.theta))
    if not np.isfinite(mean):
        return OverPeople(values)
    if not has_errors(fit) or fit.covariance is None:
        return OverPeople(values, mean)
    return OverPeople(values, mean, float(delta_errors(mean_at, fit.theta, fit.covariance)) or None)


def _in_one_case(ratio: RatioValues, mask: Bools) -> _Fraction:
    """Return the ratio's parts for the first alternative and case in the mask."""
    j, n = map(int, np.unravel_index(mask.argmax(), mask.shape))
    case = ratio.marginals.cases[n : n + 1]
    denominator_weights = (np.arange(len(mask)) == j).astype(float)
    fallback = ratio.fallback_weights
    if fallback is not None and not ratio.denominator.alternatives[j]:
        denominator_weights = fallback[:, min(n, fallback.shape[1] - 1)]

    def fraction(sets: Floats) -> tuple[Floats, Floats]:
        numerators = evaluate_effect(ratio.fit, sets, ratio.numerator, case)[..., 0]
        denominators = evaluate_effect(ratio.fit, sets, ratio.denominator, case)[..., 0]
        return ratio.multiplier * numerators[:, j], denominators @ denominator_weights

    return fraction


def _random_coefficients_used(fit: Fit, positions: list[int], fraction: _Fraction) -> list[int]:
    """Return the indices into `positions` of the coefficients that the ratio depends on."""
    drawn = fit.model.coefficients(fit.theta)
    sets = np.tile(drawn[len(drawn) // 3], (len(positions) + 1, 1))  # any ordinary draw will do
    sets[np.arange(len(positions)), positions] *= 1.5
    *moved, unmoved = np.divide(*fraction(sets))
    return np.flatnonzero(~np.isclose(moved, unmoved, rtol=1e-7, atol=0)).tolist()

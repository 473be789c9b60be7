"""A ratio that differs between people alone, from accurate integrals over the tastes it reads."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nnlogit_cli.analysis.marginal_utility.marginal_utilities import has_errors
from nnlogit_cli.arrays import Floats
from nnlogit_cli.estimation.inference.delta_method import delta_errors
from nnlogit_cli.estimation.result import Fit

# From the utility's parameter sets (S, P) to a ratio's top and bottom, (S,) each.
Parts = Callable[[Floats], tuple[Floats, Floats]]


@dataclass(frozen=True)
class OverPeople:
    values: Floats  # of many people who are equally likely
    mean: float | None  # None where the bottom can be 0, since there is then no mean
    mean_se: float | None


@np.errstate(all="ignore")
def over_people(fit: Fit, parts: Parts) -> OverPeople | None:
    """None where the mixture's own sets are all that there is."""
    mixture = fit.model.mixture
    if not mixture or not (among := _read(fit, parts)):
        return None
    if (
        sets := mixture.even_sets(
            fit.theta[fit.model.utility_part], fit.theta[fit.model.mixture_part], among
        )
    ) is None:
        return None
    values = np.divide(*parts(sets[:, fit.model.utility_part]))

    def mean(theta: Floats) -> Floats:
        sets, weights = mixture.quadrature(
            theta[fit.model.utility_part], theta[fit.model.mixture_part], among
        )
        top, bottom = parts(sets[:, fit.model.utility_part])
        return np.array(weights @ (top / bottom) if np.ptp(np.sign(bottom)) == 0 else np.nan)

    if not np.isfinite(found := float(mean(fit.theta))):
        return OverPeople(values, None, None)
    if not has_errors(fit) or fit.covariance is None:
        return OverPeople(values, found, None)
    return OverPeople(values, found, float(delta_errors(mean, fit.theta, fit.covariance)) or None)


def _read(fit: Fit, parts: Parts) -> list[int]:
    """The tastes that the ratio depends on, by their place among the mixture's."""
    assert fit.model.mixture
    positions, drawn = fit.model.mixture.positions, fit.model.coefficients(fit.theta)
    sets = np.tile(drawn[len(drawn) // 3], (len(positions) + 1, 1))
    sets[np.arange(len(positions)), positions] *= 1.5
    *moved, unmoved = np.divide(*parts(sets))
    return np.flatnonzero(~np.isclose(moved, unmoved, rtol=1e-7, atol=0)).tolist()

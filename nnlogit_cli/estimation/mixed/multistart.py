"""Brings a mixed logit near its highest maximum, on few draws and perhaps from several starts."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from nnlogit_cli.arrays import Floats, stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.mixed.boundary import divergence, pivoted
from nnlogit_cli.estimation.mixed.simulated import SimulatedLikelihood
from nnlogit_cli.estimation.mixed.start import MixedStart
from nnlogit_cli.models.mixtures.random_coefficients import RandomCoefficients
from nnlogit_cli.models.model import Model

# The search takes a sample of so many respondents, or of so many for each parameter.
_SAMPLED_RESPONDENTS = 1_000
_RESPONDENTS_A_PARAMETER = 5
_STARTS = 4  # and up to as many again, until two agree
_NOISE_IN_VALUE = 2  # of the log-likelihood, on the draws by which the starts' ends are compared
_SPREADS = (0.3, 2)  # the factors on the first start's standard deviations, in the others in turn


@dataclass(frozen=True)
class RoughMaximum:
    model: Model  # with its factor's columns in the order that suits the maximum
    theta: Floats
    starts: int = 1
    starts_at_best: int = 1
    tolerance: float = 0.0  # of the log-likelihood, within which starts are said to agree


def may_have_several_maxima(model: Model, start: MixedStart) -> bool:
    """Whether some respondent's log-likelihood may fail to be concave in their variates."""
    utility = start.plain.model.utility
    tastes = model.mixture_as(RandomCoefficients).tastes
    is_normal = all(taste.distribution == "normal" for taste in tastes)
    is_plain = model.kernel.is_ordered or not model.kernel.size
    is_concave = is_normal and is_plain and utility.is_linear_in_parameters
    return utility.method == "classical" and not is_concave


def rough_maximum(
    model: Model, start: MixedStart, data: ChoiceData, is_single: bool
) -> RoughMaximum:
    """Return the best theta to go on from. With `is_single` there is only the one start."""
    units = data.units()
    step = (units.max() + 1) // max(_SAMPLED_RESPONDENTS, _RESPONDENTS_A_PARAMETER * model.size)
    if step > 1:
        data = data.sample(units % step == 0)
    if not is_single and may_have_several_maxima(model, start):
        found = _best_of_several(model, start, data)
    else:
        found = RoughMaximum(model, start.theta)
        if step > 1 or model.mixture_as(RandomCoefficients).correlated:
            found = _climbed(found, start.units, data)
    is_lost = divergence(found.model, start.units, found.theta)
    return RoughMaximum(model, start.theta) if is_lost else found


def _climbed(start: RoughMaximum, units: Floats, data: ChoiceData) -> RoughMaximum:
    """Climb from a start, and put first the correlated coefficients that vary most.

    That is done as soon as it can be seen which they are, and again at the end.
    """
    model, theta = start.model, start.theta
    is_correlated = model.mixture_as(RandomCoefficients).correlated
    for least_gain in (model.size, 0) if is_correlated else (0,):
        simulated = SimulatedLikelihood(model, data)
        diverges = partial(divergence, model, units)
        theta, _ = simulated.ascend(theta, simulated.rough_draws, diverges, least_gain)
        if diverges(theta):
            break
        model, theta = pivoted(model, theta, units)
    return RoughMaximum(model, theta)


def _value(end: RoughMaximum, units: Floats, data: ChoiceData) -> float:
    """Return the penalised log-likelihood where a climb ended, on more draws than it had."""
    if divergence(end.model, units, end.theta):
        return -np.inf
    simulated = SimulatedLikelihood(end.model, data)
    simulated.adapted(end.theta, simulated.rough_draws)
    [value], _ = simulated.adapted(end.theta, 4 * simulated.rough_draws)(end.theta[None])
    return float(np.nan_to_num(value, nan=-np.inf))


def _best_of_several(model: Model, first: MixedStart, data: ChoiceData) -> RoughMaximum:
    """Climb from each start, and take the first to reach the highest maximum."""
    simulated = SimulatedLikelihood(model, data)
    tolerance = 2 * simulated.noise_in_gain(simulated.rough_draws) + _NOISE_IN_VALUE
    ends, values = [], []
    for number in range(2 * _STARTS):
        theta = _other_start(model, first.theta, number) if number else first.theta
        ends.append(_climbed(RoughMaximum(model, theta), first.units, data))
        values.append(_value(ends[-1], first.units, data))
        is_at_best = np.array(values) >= max(values) - tolerance
        if len(ends) >= _STARTS and is_at_best.sum() > 1:
            break
    best = ends[is_at_best.argmax()]
    return RoughMaximum(best.model, best.theta, len(ends), int(is_at_best.sum()), tolerance)


def _other_start(model: Model, first: Floats, number: int) -> Floats:
    """Move each mean by about its standard deviation, and make the deviations wide or narrow."""
    mixture = model.mixture_as(RandomCoefficients)
    random = stream(mixture.seed, "mixed starts", number)
    rows, columns = mixture.entries
    deviations = first[model.mixture_part][: len(mixture.tastes)]
    loadings = np.where(rows == columns, 1, random.normal(size=len(rows)) / np.sqrt(rows + 1) / 2)
    theta = first.copy()
    theta[mixture.positions] += deviations * random.normal(size=len(deviations))
    theta[model.mixture_part] = _SPREADS[number % len(_SPREADS)] * deviations[rows] * loadings
    return model.parameters.clip(model.parameters.with_fixed_values(theta))

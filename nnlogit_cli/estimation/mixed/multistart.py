"""Brings a mixed logit near its highest maximum, on few draws and perhaps from several starts."""

from dataclasses import dataclass, replace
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
        found = _with_pivots(model, start.theta, start.units, data)
        if step > 1:
            found, _ = _climbed(found, start.units, data)
    is_lost = divergence(found.model, start.units, found.theta)
    return RoughMaximum(model, start.theta) if is_lost else found


def _with_pivots(model: Model, theta: Floats, units: Floats, data: ChoiceData) -> RoughMaximum:
    """Climb just far enough to see which correlated coefficients vary most, and put them first."""
    if not model.mixture_as(RandomCoefficients).correlated:
        return RoughMaximum(model, theta)
    simulated = SimulatedLikelihood(model, data)
    diverges = partial(divergence, model, units)
    theta, _ = simulated.ascend(theta, simulated.rough_draws, diverges, least_gain=model.size)
    return RoughMaximum(*pivoted(model, theta, units))


def _climbed(start: RoughMaximum, units: Floats, data: ChoiceData) -> tuple[RoughMaximum, float]:
    """Return where a climb ends, and the penalised log-likelihood there, on more draws."""
    model = start.model
    simulated = SimulatedLikelihood(model, data)
    diverges = partial(divergence, model, units)
    draws = simulated.rough_draws
    theta, _ = simulated.ascend(start.theta, draws, diverges)
    if diverges(theta):
        return RoughMaximum(model, theta), -np.inf
    value = simulated.adapted(theta, 4 * draws).values(theta[None]).sum()
    value = np.nan_to_num(value, nan=-np.inf) - model.parameters.penalty_at(theta)
    tolerance = 2 * simulated.noise_in_gain(draws) + _NOISE_IN_VALUE
    return RoughMaximum(*pivoted(model, theta, units), tolerance=tolerance), float(value)


def _best_of_several(model: Model, first: MixedStart, data: ChoiceData) -> RoughMaximum:
    """Climb from each start, and take the first to reach the highest maximum."""
    ends, values = [], []
    for number in range(2 * _STARTS):
        theta = _other_start(model, first.theta, number) if number else first.theta
        end, value = _climbed(_with_pivots(model, theta, first.units, data), first.units, data)
        ends.append(end)
        values.append(value)
        is_at_best = np.array(values) >= max(values) - max(end.tolerance for end in ends)
        if len(ends) >= _STARTS and is_at_best.sum() > 1:
            break
    best = ends[is_at_best.argmax()]
    return replace(best, starts=len(ends), starts_at_best=int(is_at_best.sum()))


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

"""Brings a mixed logit near its highest maximum, on few draws and perhaps from several starts."""

from dataclasses import dataclass

import numpy as np

from nnlogit_cli.arrays import Floats, stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.mixed.simulated import Diverges, SimulatedLikelihood
from nnlogit_cli.estimation.mixed.start import MixedStart
from nnlogit_cli.models.mixtures.random_coefficients import RandomCoefficients
from nnlogit_cli.models.model import Model

# The search takes a sample of so many respondents, or of so many for each parameter.
_SAMPLED_RESPONDENTS = 1_000
_RESPONDENTS_A_PARAMETER = 5
_STARTS = 4  # and as many again, if those do not agree
_SPREADS = (0.3, 3)  # the factors on the first start's standard deviations, in the others in turn


@dataclass(frozen=True)
class RoughMaximum:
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
    model: Model, start: MixedStart, data: ChoiceData, diverges: Diverges, is_single: bool
) -> RoughMaximum:
    """Return the best theta to go on from. With `is_single` there is only the one start."""
    units = data.units()
    step = (units.max() + 1) // max(_SAMPLED_RESPONDENTS, _RESPONDENTS_A_PARAMETER * model.size)
    if step > 1:
        data = data.sample(units % step == 0)
    if not is_single and may_have_several_maxima(model, start):
        return _best_of_several(model, start.theta, data, diverges)
    if step <= 1:
        return RoughMaximum(start.theta)
    simulated = SimulatedLikelihood(model, data)
    theta, _ = simulated.ascend(start.theta, simulated.rough_draws, diverges)
    return RoughMaximum(start.theta if diverges(theta) else theta)


def _best_of_several(
    model: Model, first: Floats, data: ChoiceData, diverges: Diverges
) -> RoughMaximum:
    """Climb from each start, and compare their ends on more draws, which are the same for all."""
    ends, values = [], []
    for number in range(2 * _STARTS):
        simulated = SimulatedLikelihood(model, data)
        draws = simulated.rough_draws
        start = _other_start(model, first, number) if number else first
        theta, _ = simulated.ascend(start, draws, diverges)
        value = -np.inf
        if not diverges(theta):
            value = simulated.adapted(theta, 4 * draws).values(theta[None]).sum()
        ends.append(theta)
        values.append(np.nan_to_num(value, nan=-np.inf) - model.parameters.penalty_at(theta))
        tolerance = 2 * simulated.small_gain(draws)
        is_at_best = np.array(values) >= max(values) - tolerance
        if len(ends) == _STARTS and is_at_best.all():
            break
    best = ends[is_at_best.argmax()]
    return RoughMaximum(
        first if diverges(best) else best, len(ends), int(is_at_best.sum()), tolerance
    )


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

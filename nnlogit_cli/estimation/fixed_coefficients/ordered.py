"""The maximum of an ordered logit.

Where V is linear in its parameters, the logit that gives level k the utility a_k + k V is flat or
separated exactly where the ordered one is. So that adjacent-categories logit names what the data
cannot determine.
"""

from dataclasses import replace

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData, Feature
from nnlogit_cli.estimation.fixed_coefficients.multistart import best_maximum
from nnlogit_cli.estimation.identification.separation import Regressor, identified_maximum
from nnlogit_cli.estimation.likelihood import Likelihood
from nnlogit_cli.estimation.optimisers.newton import Maximum, newton
from nnlogit_cli.models.kernels.logit import Logit
from nnlogit_cli.models.linear.linear import Linear, Term
from nnlogit_cli.models.model import Model
from nnlogit_cli.spec.selection import ModelRequest


def ordered_maximum(
    model: Model, data: ChoiceData, request: ModelRequest, start: Floats
) -> Maximum:
    """Find the maximum, once what the data cannot determine is refused or penalised."""
    if not model.utility.is_linear_in_parameters:
        return model, *best_maximum(model, data)
    model = replace(model, weak_penalties=_weak_penalties(model, data, request))
    return model, *newton(Likelihood(model, data), start)


def _weak_penalties(model: Model, data: ChoiceData, request: ModelRequest) -> dict[str, float]:
    """Return the penalties that keep rare levels finite. Anything else unidentified is refused."""
    levels = len(data.alternatives)
    size = model.utility.size
    regressors = [Regressor.of(model, data, p) for p in range(size)]
    values = np.reshape([regressor.last for regressor in regressors], (size, 1, len(data)))
    adjacent_data = replace(
        data,
        attributes=tuple(Feature(regressor.name) for regressor in regressors),
        defined=np.ones((size, levels), dtype=bool),
        x=values * np.linspace(0, 1, levels)[:, None],
    )
    cuts = model.kernel.describe(model.parameters.start[model.kernel_part])
    terms = [Term(name, "constant", 0, j) for j, name in enumerate(cuts, 1)]
    terms += [Term(r.name, "attribute", p, None, r.is_level) for p, r in enumerate(regressors)]
    logit = Model(Linear(levels, tuple(terms)), Logit(), fixed=dict.fromkeys(model.fixed, 0.0))
    logit, _, _ = identified_maximum(logit, adjacent_data, request, np.zeros(logit.size))
    return {
        name: penalty for name, penalty in logit.weak_penalties.items() if name in model.positions
    }

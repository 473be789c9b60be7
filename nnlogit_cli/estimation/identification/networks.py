"""Refuses a network whose data say nothing of a variable, as the linear logit's checks do.

A network has slopes whatever it is shown, so it would report a value of time from no information.
"""

import numpy as np

from nnlogit_cli.arrays import thinned
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import EstimationError
from nnlogit_cli.estimation.identification.parameters import flat_sets, require_parts
from nnlogit_cli.estimation.identification.separation import (
    Regressor,
    at_equal_shares,
    describe_flat,
)
from nnlogit_cli.models.kernels.logit import Logit
from nnlogit_cli.models.linear.linear import Linear
from nnlogit_cli.models.model import Model
from nnlogit_cli.spec.selection import ModelRequest

_SAMPLE = 5000  # what a sample identifies, the whole does


def require_information(request: ModelRequest, model: Model, data: ChoiceData) -> None:
    if request.is_lenient:
        return
    if data.available.sum(axis=0).max() < 2:
        raise EstimationError(
            f"{request.where}: every case has only one available alternative, so the choices say "
            "nothing. Correct the availability or, in long data, data.case."
        )
    require_parts(request, model, data)
    sample = thinned(data, _SAMPLE)
    if _faults(request, model, sample) and (faults := _faults(request, model, data)):
        raise EstimationError(*(f"{request.where}: {fault}" for fault in faults))


def _faults(request: ModelRequest, model: Model, data: ChoiceData) -> list[str]:
    """Variables that never vary, and those whose slopes are reported but cannot be told apart.

    Others may be collinear in a line and still count in a network, as one that all alternatives
    share does.
    """
    contested, utility = data.available & (data.available.sum(axis=0) > 1), model.utility
    attributes = [(data.attributes[a], data.x[a][contested]) for a in utility.attributes]
    characteristics = [(data.characteristics[c], data.z[c]) for c in utility.characteristics]
    faults = [
        f"{feature.name} has one value in all cases, so it cannot affect the choice. Drop it."
        for feature, values in attributes + characteristics
        if feature.level is None and values.size and not np.ptp(values)
    ]
    traded = [f.variable for f, _ in attributes if f.variable in request.traded and not f.level]
    if faults or not traded:
        return faults
    linear = utility.as_linear(request, data, use=tuple(traded), drop=())
    logit = Model(Linear.build(linear, data), Logit())
    flat = flat_sets(at_equal_shares(logit, data).hessian, logit.free())
    sets = ([Regressor.of(logit, data, p) for p in positions] for positions in flat)
    return [describe_flat(own, data) for own in sets if any(r.name in traded for r in own)]

"""Refuses a network whose data say nothing of a variable, as the linear logit's checks do.

A network has marginal utilities whatever it is shown, so it would report a value of time from no
information.
"""

import numpy as np

from nnlogit_cli.arrays import thinned
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import EstimationError
from nnlogit_cli.estimation.identification.parameters import flat_sets, require_constants_and_kernel
from nnlogit_cli.estimation.identification.separation import (
    Regressor,
    at_equal_shares,
    describe_flat,
)
from nnlogit_cli.models.kernels.logit import Logit
from nnlogit_cli.models.linear.linear import Linear
from nnlogit_cli.models.model import Model
from nnlogit_cli.spec.selection import ModelRequest

_PROBED_CASES = 5000  # what these identify, the whole does, so most data need no full pass


def require_information(request: ModelRequest, model: Model, data: ChoiceData) -> None:
    """Refuse data that cannot identify what the network reports, unless the fit is lenient."""
    if request.is_lenient:
        return
    if data.available.sum(axis=0).max() < 2:
        raise EstimationError(
            f"{request.where}: every case has only one available alternative, so the choices say "
            "nothing. Correct the availability or, in long data, data.case."
        )
    require_constants_and_kernel(request, model, data)
    sample = thinned(data, _PROBED_CASES)
    if _faults(request, model, sample) and (faults := _faults(request, model, data)):
        raise EstimationError(*(f"{request.where}: {fault}" for fault in faults))


def _faults(request: ModelRequest, model: Model, data: ChoiceData) -> list[str]:
    """Describe the variables that never vary, and collinear ones that have a reported effect.

    Other variables may be collinear in a linear logit and still count in a network, as one that
    all alternatives share does.
    """
    utility = model.utility
    contested = data.available & (data.available.sum(axis=0) > 1)
    attributes = [(data.attributes[a], data.x[a][contested]) for a in utility.attributes]
    characteristics = [(data.characteristics[c], data.z[c]) for c in utility.characteristics]
    faults = [
        f"{feature.name} has one value in all cases, so it cannot affect the choice. Drop it."
        for feature, values in attributes + characteristics
        if feature.level is None and values.size and not np.ptp(values)
    ]
    reported = [
        f.variable
        for f, _ in attributes
        if f.variable in request.reported_variables and not f.level
    ]
    if faults or not reported:
        return faults
    linear = utility.as_linear(request, data, use=tuple(reported), drop=())
    logit = Model(Linear.build(linear, data), Logit())
    for positions in flat_sets(at_equal_shares(logit, data).hessian, logit.free()):
        regressors = [Regressor.of(logit, data, p) for p in positions]
        if any(regressor.name in reported for regressor in regressors):
            faults.append(describe_flat(regressors, data))
    return faults

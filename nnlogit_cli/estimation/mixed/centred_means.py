"""Fits `means` on centred characteristics, and gives the estimates for them as stated.

The shift of a characteristic far from 0, such as an age or a year, is nearly collinear with the
random coefficient that it moves. Taking a number from it only moves that coefficient.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import EstimationError
from nnlogit_cli.estimation.fixed_coefficients.centring import transformed
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.mixtures.random_coefficients import LARGEST_LOG
from nnlogit_cli.models.mixtures.varying_means import VaryingMeans
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.protocols import Utility


def fit_centred_means(
    model: Model, data: ChoiceData, where: str, estimate: Callable[[Model], Fit]
) -> Fit:
    """For any utility. A coefficient that is fixed or bounded cannot be moved."""
    if not isinstance(model.utility, VaryingMeans):
        return estimate(model)
    table, typical, back = model.parameters, data.z.mean(axis=1), np.eye(model.size)
    is_movable = table.free & np.isinf(table.lower) & np.isinf(table.upper)
    of_logs: dict[int, int] = {}  # the row of data.z, for each shift of a lognormal

    def centred(utility: Utility) -> Utility:
        if not isinstance(utility, VaryingMeans):
            return utility
        centres = tuple(typical[s.row] * is_movable[s.position] for s in utility.shifts)
        for k, shift in enumerate(utility.shifts):
            back[shift.position, utility.inner.size + k] = -centres[k]
            if shift.is_log:
                of_logs[utility.inner.size + k] = shift.row
        return replace(utility, inner=centred(utility.inner), centres=centres)

    fit = estimate(replace(model, utility=centred(model.utility)))
    fit = replace(fit, model=replace(fit.model, utility=model.utility))
    moves = {p: abs(typical[row] * fit.theta[p]) for p, row in of_logs.items()}
    if sum(moves.values()) > LARGEST_LOG / 2 and not fit.problem:
        row = of_logs[max(moves, key=moves.__getitem__)]
        name = data.characteristics[row].name
        raise EstimationError(
            f"{where}.means: {name} lies so far from 0 that a lognormal coefficient has no usable "
            f"value there. Subtract a typical value, such as {typical[row]:.4g}, from {name}."
        )
    return transformed(fit, back)

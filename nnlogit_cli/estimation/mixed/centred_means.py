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
from nnlogit_cli.models.mixtures.distributions import LARGEST_LOG
from nnlogit_cli.models.mixtures.varying_means import VaryingMeans
from nnlogit_cli.models.model import Model
from nnlogit_cli.spec.selection import ModelRequest


def fit_centred_means(
    model: Model, data: ChoiceData, request: ModelRequest, estimate: Callable[[Model], Fit]
) -> Fit:
    """Call `estimate` on the centred model, and return the fit of the model as it was given.

    A coefficient that is fixed or bounded cannot move, so its characteristics are not centred.
    """
    if not any(request.settings.means.values()):
        return estimate(model)
    table = model.parameters
    typical = data.z.mean(axis=1)
    is_movable = table.free & np.isinf(table.lower) & np.isinf(table.upper)
    centres = np.outer(is_movable, typical)
    centred, shifts = model.utility.as_kind(VaryingMeans).with_centres(centres)
    fit = estimate(replace(model, utility=centred))
    fit = replace(fit, model=replace(fit.model, utility=model.utility))

    to_stated = np.eye(model.size)
    log_moves = []  # how far each shift moves the log of a lognormal, with its row of data.z
    for index, shift in shifts:
        to_stated[shift.position, index] = -centres[shift.position, shift.row]
        if shift.is_log:
            log_moves.append((abs(typical[shift.row] * fit.theta[index]), shift.row))
    if sum(move for move, _ in log_moves) > LARGEST_LOG / 2 and not fit.problem:
        _, row = max(log_moves)
        name = data.characteristics[row].name
        raise EstimationError(
            f"{request.where}.means: {name} lies so far from 0 that a lognormal coefficient has no "
            f"usable value there. Subtract a typical value, such as {typical[row]:.4g}, from "
            f"{name}."
        )
    return transformed(fit, to_stated)

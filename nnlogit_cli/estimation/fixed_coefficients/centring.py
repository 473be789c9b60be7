"""Fits a linear utility on centred variables, and gives the estimates for the variables as stated.

A variable far from 0, such as a year, is nearly collinear with the constants, and the Hessian
loses digits. Taking a number from it only moves the constants or cuts, so the model stays the same.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nnlogit_cli.arrays import Floats, thinned
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.kernels.logit import Logit
from nnlogit_cli.models.linear.linear import Linear
from nnlogit_cli.models.registry import kernel_class, utility_class
from nnlogit_cli.spec.model_settings import LinearSettings
from nnlogit_cli.spec.selection import ModelRequest

_FAR = 3  # ranges from 0
_SAMPLE = 500


def fit_centred(
    data: ChoiceData, request: ModelRequest, estimate: Callable[[ChoiceData, ModelRequest], Fit]
) -> Fit:
    if utility_class(request) is not Linear or request.settings.means or not data.is_whole:
        return estimate(data, request)
    x, z = _offsets(data, request)
    if not x.any() and not z.any():
        return estimate(data, request)
    fit = estimate(
        replace(data, x=data.x - x[..., None] * data.available, z=data.z - z[:, None]), request
    )
    assert isinstance(fit.model.utility, Linear)
    terms, back = fit.model.utility.terms, np.eye(len(fit.theta))
    constants = {term.alternative: p for p, term in enumerate(terms) if term.source == "constant"}
    for p, term in enumerate(terms):
        if term.source != "constant":
            taken = x[term.row] if term.source == "attribute" else np.full(x.shape[1], z[term.row])
            taken = taken * [term.alternative in (None, j) for j in range(len(taken))]
            if request.settings.ordered:  # the first cut moves, and the others with it
                back[len(terms), p] = taken[-1]
            else:
                back[list(constants.values()), p] = taken[request.base] - taken[list(constants)]
    return transformed(fit, back)


def transformed(fit: Fit, back: Floats) -> Fit:
    """With the parameters `back @ theta`."""
    covariances = {kind: back @ matrix @ back.T for kind, matrix in fit.covariances.items()}
    return replace(fit, theta=back @ fit.theta, covariances=covariances)


def _offsets(data: ChoiceData, request: ModelRequest) -> tuple[Floats, Floats]:
    """What to take from the attributes (A, J) and the characteristics (C,)."""
    settings, sample = request.settings_as(LinearSettings), thinned(data, _SAMPLE)
    x, z = _centres(sample.x, sample.available), _centres(sample.z, True)
    named = {name.partition("[")[0] for name in settings.random}
    if (
        settings.constants is not True
        or data.is_slot.any()
        or not (settings.nests or settings.ordered or kernel_class(request) is Logit)
        or "asc" in named
        or any(n.startswith(("asc[", "cut[")) for n in settings.fixed)
    ):
        return 0 * x, 0 * z
    x[[a.variable in named or a.name in named for a in data.attributes]] = 0
    z[[c.variable in named or c.name in named for c in data.characteristics]] = 0
    if settings.normalisation == "unscaled":  # the base has no constant, and its level matters
        x[:, request.base] = 0
    return x, z


def _centres(values: Floats, known: Floats | bool) -> Floats:
    """The middle of each variable that varies and lies far from 0; else 0."""
    low = values.min(axis=-1, where=known, initial=1e300)
    high = values.max(axis=-1, where=known, initial=-1e300)
    middle = (low + high) / 2
    return np.where((high > low) & (np.abs(middle) > _FAR * (high - low)), middle, 0.0)

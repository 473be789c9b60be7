"""Finds the models whose search should start again from the estimates of a restricted model.

A model cannot fit worse than a restriction of itself. Where one does, it has missed its maximum.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.likelihood import Likelihood
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.mixtures.class_names import class_of
from nnlogit_cli.models.model import Model

SAME_MAXIMUM = 0.01  # log-likelihoods that differ by less are taken to be equal


def may_have_other_maxima(model: Model) -> bool:
    """Whether its likelihood may have several, and its method can start from a given point."""
    if model.utility.method != "classical" or (model.mixture and not model.has_classes):
        return False
    is_concave = model.utility.is_linear_in_parameters or model.utility.linear_form
    return model.has_classes or not is_concave or bool(model.kernel.size > 1)


def may_restrict(small: Model, large: Model) -> bool:
    """Whether the large model has each of the small one's parameters, and estimates more.

    Names alone cannot prove a restriction. They need not: a further start can do no harm.
    """
    if small.utility.method != "classical":
        return False
    if small.mixture and not (small.has_classes and large.has_classes):
        return False
    small_names = {class_of(name)[0] for name in small.positions}
    large_names = {class_of(name)[0] for name in large.positions}
    return small.free().sum() < large.free().sum() and small_names <= large_names


def log_likelihood(fit: Fit, data: ChoiceData) -> float:
    """Return a fit's log-likelihood on its training cases, with no weak penalties."""
    if fit.panel_log_likelihood is not None:
        return fit.panel_log_likelihood
    return float(
        Likelihood(replace(fit.model, weak_penalties={}), data).values(fit.theta[None]).sum()
    )


def starting_at(model: Model, estimates: Mapping[str, float]) -> Floats:
    """Return the model's theta with these estimates, and its own starts for other parameters.

    An estimate whose name has no class in it goes to every class.
    """
    values = [
        estimates.get(row.name, estimates.get(class_of(row.name)[0], row.start))
        for row in model.parameters.rows
    ]
    return model.parameters.clip(model.parameters.with_fixed_values(np.array(values, float)))

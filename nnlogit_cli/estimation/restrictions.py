"""A model cannot fit worse than a restriction of itself. Where one does, its search has missed the
maximum, and it climbs again from the restriction's estimates."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.likelihood import Likelihood
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.mixtures.class_names import class_of
from nnlogit_cli.models.model import Model

SAME_MAXIMUM = 0.01  # log-likelihoods that differ by less


def may_have_other_maxima(model: Model) -> bool:
    """Whether its likelihood may have several, and its method can climb from a given point."""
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
    small_names, large_names = ({class_of(n)[0] for n in m.positions} for m in (small, large))
    return small.free().sum() < large.free().sum() and small_names <= large_names


def log_likelihood(fit: Fit, data: ChoiceData) -> float:
    if fit.panel_log_likelihood is not None:
        return fit.panel_log_likelihood
    return float(Likelihood(replace(fit.model, held={}), data).values(fit.theta[None]).sum())


def starting_at(model: Model, estimates: Mapping[str, float]) -> Floats:
    """Theta with these estimates. Each class takes one that has no class, and any other parameter
    keeps its own start."""
    values = [
        estimates.get(row.name, estimates.get(class_of(row.name)[0], row.start))
        for row in model.parameters.rows
    ]
    return model.parameters.clip(model.parameters.with_fixed_values(np.array(values, float)))

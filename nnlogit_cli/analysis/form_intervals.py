"""Intervals that allow for the form of the utility.

The delta method takes a model's form as given. That will not do where the same data chose the form,
as they do for an improved model or a monotone network. Such a fit has a flexible logit beside it,
which can take any smooth form. Its interval for a figure is the flexible logit's, widened to hold
its own estimate.
"""

import numpy as np

from nnlogit_cli.analysis.marginal_utility.marginal_utilities import has_errors
from nnlogit_cli.arrays import Floats
from nnlogit_cli.estimation.result import Fit

BY_FLEXIBLE_LOGIT = "flexible logit"  # the name of the method, in results


def has_delta_intervals(fit: Fit) -> bool:
    """Return whether the delta method on the fit's own covariance gives intervals that cover."""
    return has_errors(fit) and not fit.model.utility.is_chosen_by_data


def union(first: tuple[Floats, Floats], second: tuple[Floats, Floats]) -> tuple[Floats, Floats]:
    """Return the shortest intervals that hold both of these. An end is NaN if either one is."""
    return np.minimum(first[0], second[0]), np.maximum(first[1], second[1])


def with_flexible_logit(method: str | None) -> str:
    """Return the name of the method whose intervals also hold the flexible logit's."""
    return f"{method}, and {BY_FLEXIBLE_LOGIT}" if method else BY_FLEXIBLE_LOGIT


def allows_for_form(method: str | None) -> bool:
    return bool(method and method.endswith(BY_FLEXIBLE_LOGIT))

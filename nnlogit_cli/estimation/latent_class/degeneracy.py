"""Finds what is wrong with a latent class solution: classes that are empty, alike or diverging."""

from collections.abc import Iterable, Iterator
from itertools import combinations

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.inference.covariance import inverse_among
from nnlogit_cli.estimation.latent_class.multistart import OneClassFit
from nnlogit_cli.estimation.latent_class.nodes import class_posteriors
from nnlogit_cli.estimation.likelihood import Point
from nnlogit_cli.models.mixtures.class_names import MEMBERSHIP, class_name, class_of
from nnlogit_cli.models.model import Model
from nnlogit_cli.text import listing

_UNDETERMINED_VARIANCE = 1e3  # times the variance that a single case would leave
_EMPTY_CLASS = 0.5  # expected respondents
_SAME_COEFFICIENT = 0.05  # standard errors


def variance_limits(one_class: OneClassFit, data: ChoiceData) -> Floats:
    """Return the variance of each parameter (P,) beyond which it has no estimate to speak of."""
    return _UNDETERMINED_VARIANCE * data.n * np.diag(one_class.inverse)


def undetermined_parameters(model: Model, point: Point, greatest_variances: Floats) -> Bools:
    """Mark the parameters that diverge, or that the likelihood is flat in."""
    inside = model.parameters.is_interior(point.theta)
    return inside & (np.diag(inverse_among(point.hessian, inside)) > greatest_variances)


def class_fault(
    one_class: OneClassFit, data: ChoiceData, theta: Floats, is_undetermined: Bools
) -> str | None:
    """Say why this solution cannot be reported, if it cannot."""
    model, classes = one_class.model, one_class.classes
    weight = data.respondent_weights()
    members = classes.shares(theta, data, weight) * weight.sum()
    if members.min() < _EMPTY_CLASS:
        return f"{class_name(int(members.argmin()))} is empty. Use fewer classes."

    estimates = theta[classes.of_class]
    errors = np.sqrt(np.diag(one_class.inverse))[classes.of_class]
    for one, other in combinations(range(classes.count), 2):
        gaps = np.abs(estimates[one] - estimates[other])
        if (gaps <= _SAME_COEFFICIENT * np.maximum(errors[one], errors[other])).all():
            return f"{class_name(one)} and {class_name(other)} are the same. Use fewer classes."

    for c, indices in enumerate(classes.differing):
        estimated = indices[model.free()[indices]]
        all_diverge = len(estimated) and is_undetermined[estimated].all()
        if all_diverge and _chooses_several(model, data, theta, c):
            return (
                f"{class_name(c)} runs away: it predicts its members' choices perfectly, so none "
                "of its coefficients has a finite estimate. Use fewer classes, or `shared`."
            )

    if not classes.mixture.membership and is_undetermined[classes.membership].any():
        return (
            "the data do not determine the classes' shares. Use fewer classes, or name the person "
            "in data.respondent."
        )
    return None


def _chooses_several(model: Model, data: ChoiceData, theta: Floats, class_index: int) -> bool:
    """Whether a class chooses several alternatives. One that keeps to one needs no trade-offs."""
    membership = class_posteriors(model, theta, data)[data.units(), class_index]
    chosen = np.bincount(data.choice, membership * data.weight)
    return bool(chosen.max() < 0.99 * chosen.sum())


def divergence_warnings(names: Iterable[str]) -> Iterator[str]:
    """Yield a warning for each class that has some of these diverging parameters."""
    groups: dict[tuple[int | None, bool], list[str]] = {}
    for name in names:
        stem, class_index = class_of(name)
        groups.setdefault((class_index, stem.startswith(MEMBERSHIP)), []).append(stem)
    for (class_index, is_membership), stems in groups.items():
        who = "The model" if class_index is None else class_name(class_index).capitalize()
        if is_membership:
            cause = "a class has all or none of a group. Regroup or drop that characteristic"
        else:
            cause = "a class never chooses an alternative. Use fewer classes, `shared` or `fixed`"
        yield f"{who} runs away: no finite estimate exists for {listing(stems)}, as when {cause}."

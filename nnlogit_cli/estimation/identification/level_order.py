"""Refuses an ordered model whose worded levels fit far better in another order.

Words that were listed alphabetically, or as they first occur in a file, are seldom in the order of
their meaning. The model then estimates without any sign of trouble, and its coefficients mean
nothing.
"""

from dataclasses import replace
from functools import cache

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData, Feature
from nnlogit_cli.errors import EstimationError
from nnlogit_cli.estimation.inference.covariance import clustered_mean
from nnlogit_cli.estimation.likelihood import Likelihood
from nnlogit_cli.estimation.optimisers.newton import newton
from nnlogit_cli.models.kernels.ordered import Ordered
from nnlogit_cli.models.linear.linear import Linear, Term
from nnlogit_cli.models.model import Model
from nnlogit_cli.spec.selection import ModelRequest

_VUONG_STATISTIC = 3.0  # another order must be better by so many standard errors

Order = tuple[int, ...]


def require_plausible_order(data: ChoiceData, request: ModelRequest) -> None:
    """Compare the stated order with the best one found, by Vuong's (1989) test.

    Each order is judged by a linear ordered logit on the variables that the model reads.
    """
    regressors = _uncorrelated_regressors(Model.build(request, data), data)
    counts = data.chosen() @ data.weight
    stated = tuple(range(len(data.alternatives)))
    if not len(regressors) or not counts.all():
        return
    best = _order_of_means(regressors, data)
    if best == stated:
        return

    @cache
    def log_likelihoods(order: Order) -> Floats:
        return _case_log_likelihoods(regressors, data, order)

    # Neighbours change places for as long as that helps.
    while True:
        nearby = [best, *(_swapped(best, k) for k in range(len(best) - 1))]
        previous, best = best, max(nearby, key=lambda order: log_likelihoods(order).sum())
        if best == previous:
            break
    gains = log_likelihoods(best) - log_likelihoods(stated)
    mean, error, _ = clustered_mean(gains / data.weight, data)
    if gains.sum() > 1 and mean > _VUONG_STATISTIC * error:
        better = ", ".join(data.alternatives[j] for j in best)
        raise EstimationError(
            f"{request.where}.ordered: the levels fit far better in the order [{better}], or its "
            f"reverse: the log-likelihood is {gains.sum():,.1f} higher. Close levels may have "
            "changed places there by chance. List `alternatives` by their meaning, from the lowest "
            "level to the highest. If they already are, confirm that by listing them under "
            "`ordered` too."
        )


def _uncorrelated_regressors(model: Model, data: ChoiceData) -> Floats:
    """Return the standardised principal components (K, N) of the variables that a model reads."""
    rows = [data.x[a, -1] for a in model.utility.attributes]  # the last row has the ordered V
    rows += [data.z[c] for c in model.characteristics]
    if model.utility.reads_inputs:
        inputs = [row for of_model in data.inputs.values() for row in of_model]
        rows += [row[-1] if row.ndim > 1 else row for row in inputs]
    varying = np.reshape([row for row in rows if np.ptp(row)], (-1, len(data)))
    centred = varying - (varying @ data.weight / data.weight.sum())[:, None]
    centred /= np.abs(centred).max(axis=1, keepdims=True)
    variances, directions = np.linalg.eigh((centred * data.weight) @ centred.T / data.weight.sum())
    kept = variances > 1e-10 * variances.max(initial=0)
    return (directions[:, kept] / np.sqrt(variances[kept])).T @ centred


def _order_of_means(regressors: Floats, data: ChoiceData) -> Order:
    """Sort the levels by their means on Fisher's first linear discriminant.

    Of the two directions, it takes the one that agrees more with the stated order.
    """
    members = data.chosen() * data.weight
    sizes = members.sum(axis=1, keepdims=True)
    means = members @ regressors.T / sizes
    scores = means @ np.linalg.svd(means * np.sqrt(sizes), full_matrices=False)[2][0]
    order = np.argsort(scores, kind="stable")
    is_reversed = np.corrcoef(order, np.arange(len(order)))[0, 1] < 0
    return tuple((order[::-1] if is_reversed else order).tolist())


def _swapped(order: Order, k: int) -> Order:
    return (*order[:k], order[k + 1], order[k], *order[k + 2 :])


def _case_log_likelihoods(regressors: Floats, data: ChoiceData, order: Order) -> Floats:
    """Fit a linear ordered logit with this order, and return the weighted log-likelihoods (N,)."""
    names = [str(k) for k in range(len(regressors))]
    cases = replace(
        data,
        characteristics=tuple(map(Feature, names)),
        z=regressors,
        choice=np.argsort(order)[data.choice],
    )
    terms = (Term(name, "characteristic", k, len(order) - 1) for k, name in enumerate(names))
    kernel = Ordered(data.alternatives, tuple((cases.chosen() @ cases.weight).tolist()))
    model = Model(Linear(len(order), tuple(terms)), kernel)
    likelihood = Likelihood(model, cases)
    point, _ = newton(likelihood, model.parameters.start)
    return likelihood.values(point.theta[None])[0]

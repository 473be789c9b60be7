"""Widens a flexible logit's covariance for patterns of substitution that a logit cannot show.

In a logit, a change in an attribute moves choices between two alternatives in proportion to the
product of their probabilities. Where tastes differ between people, some pairs are closer
substitutes than that, and others less close. Each pair's flow is therefore given an unknown
factor for each attribute, by terms in which a utility reads a rival's attribute, as in McFadden's
mother logit.

The factors stay at 1, so no estimate changes. Only their uncertainty enters the covariance, with
the omitted-variable bias that they would cause in the other coefficients. They are not estimated,
because on real data they also stand in for whatever else is left out, and then give such results
as a rival that loses when a fare rises.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, product

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.estimation.flexible.priors import Priors
from nnlogit_cli.estimation.flexible.smoother import Smoother, SmoothFit
from nnlogit_cli.estimation.inference.covariance import regularised_inverse
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.flexible.terms import CONSTANTS, LINES, RIVALS, FlexibleTerm, has_few_rivals
from nnlogit_cli.models.flexible.utility import Flexible

_DESIGN_EFFECT_OF_TASTES = 1.3  # of the score of a constant or of a main effect
# The prior standard deviation of a pair's factor. An error component with a standard deviation of
# 1 to 2.5 makes the slope within it 1.15 to 1.8 times that across it.
_FACTOR_DEVIATION = 0.5


def tastes_differ(smoother: Smoother, smooth: SmoothFit) -> bool:
    """Return whether a respondent's choices resemble each other more than the variables explain."""
    main = [p for p, term in enumerate(smoother.terms) if term.group in (CONSTANTS, LINES)]
    is_raised = smooth.score_design_effects[main].max(initial=0) > _DESIGN_EFFECT_OF_TASTES
    return smoother.likelihood.data.respondent is not None and bool(is_raised)


def with_unknown_substitution(fit: Fit, smoother: Smoother, smooth: SmoothFit) -> Fit:
    """Return the fit with terms for rivals' attributes before its own, where it can take them."""
    data = smoother.likelihood.data
    utility = fit.model.utility
    if not isinstance(utility, Flexible) or not has_few_rivals(data) or data.groups:
        return fit
    rivals = _terms_of_rivals(utility)
    count = len(rivals)
    if not count:
        return fit
    model = replace(fit.model, utility=replace(utility, terms=(*rivals, *utility.terms)))
    theta = np.pad(fit.theta, (count, 0))
    wider = replace(smoother, likelihood=replace(smoother.likelihood, model=model))
    hessian = wider.hessian(theta, smooth.smoothing.padded(count, 0))

    sizes = Priors.of((*rivals, *utility.terms), model.size).scales(theta)[:count]
    shares = data.chosen() @ data.weight / data.weight.sum()
    by_factor = _FACTOR_DEVIATION * sizes[:, None] * np.array([*_pair_weights(rivals, shares)]).T
    cross = hessian[count:, :count] @ by_factor
    bias = smooth.posterior_covariance @ cross
    factors_hessian = by_factor.T @ hessian[:count, :count] @ by_factor + cross.T @ bias
    variance = regularised_inverse(factors_hessian - np.eye(len(factors_hessian)))
    loadings = np.vstack([by_factor, bias])
    covariance = np.pad(smooth.sandwich_covariance, (count, 0)) + loadings @ variance @ loadings.T
    return replace(fit, model=model, theta=theta, covariances={str(fit.error_kind): covariance})


def with_logit_substitution(fit: Fit) -> Fit:
    """Undo `with_unknown_substitution`, by conditioning on the rivals' coefficients being 0.

    Ratios and the marginal utility of money belong to one alternative's utility, so they use this.
    """
    utility = fit.model.utility
    if not (isinstance(utility, Flexible) and utility.reads_rivals):
        return fit
    count = sum(term.group == RIVALS for term in utility.terms)
    [(kind, joint)] = fit.covariances.items()
    cross = joint[count:, :count]
    explained = cross @ np.linalg.pinv(joint[:count, :count], 1e-10, hermitian=True) @ cross.T
    return replace(
        fit,
        model=replace(fit.model, utility=replace(utility, terms=utility.terms[count:])),
        theta=fit.theta[count:],
        covariances={kind: joint[count:, count:] - explained},
    )


def _terms_of_rivals(utility: Flexible) -> list[FlexibleTerm]:
    """Return a term for each alternative's attributes in every utility.

    It is in the attribute's logarithm if the utility has that, and otherwise in its line.
    """
    main_effects = {term.attribute_rows[0]: term for term in utility.terms if term.group == LINES}
    return [
        FlexibleTerm(term.functions, (j,), RIVALS, rival)
        for term in main_effects.values()
        for rival, j in product(term.alternatives, range(utility.alternatives))
    ]


def _pair_weights(rivals: list[FlexibleTerm], shares: Floats) -> Iterator[Floats]:
    """Yield, for each attribute and pair, the terms' coefficients that double the pair's flow.

    For the pair j and k, V_j gains P_k (x_j - x_k) and V_k gains P_j (x_k - x_j). To first order,
    no other alternative's share moves.
    """
    rows = dict.fromkeys(term.attribute_rows[0] for term in rivals)
    for row, pair in product(rows, combinations(range(len(shares)), 2)):
        weights = np.zeros(len(rivals))
        for t, term in enumerate(rivals):
            [j] = term.alternatives
            if term.attribute_rows == [row] and j in pair and term.rival in pair:
                other = sum(pair) - j
                weights[t] = shares[other] if term.rival == j else -shares[other]
        yield weights

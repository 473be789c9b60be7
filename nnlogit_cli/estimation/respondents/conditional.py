"""What a fit says of whole respondents, who are in the order of `ChoiceData.units`."""

from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.likelihood import Likelihood
from nnlogit_cli.estimation.methods import method
from nnlogit_cli.estimation.respondents.likelihood import RespondentLikelihood
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.mixtures.posterior import (
    PosteriorDraws,
    PosteriorMixture,
    RespondentUtility,
)
from nnlogit_cli.models.model import Model

# Each respondent's predictions average over so many draws, or fewer if the values of all the
# coefficients would be more than the limit.
_POSTERIOR_DRAWS = 1024
_FEWEST_DRAWS = 128
_MOST_VALUES = 20_000_000


def respondent_likelihood(
    fit: Fit, data: ChoiceData, draws: int | None = None
) -> RespondentLikelihood:
    """Return the likelihood of a fit with a mixture, on nodes that suit its estimates."""
    assert fit.model.mixture
    return method(fit.model.mixture.method).likelihood_at(fit, data, draws)


def _of_choices_alone(fit: Fit) -> Fit:
    """Return the fit without any further terms of a respondent's likelihood."""
    model = fit.model
    is_of_choices = np.ones(model.size, dtype=bool)
    for part in model.term_parts:
        is_of_choices[part] = False
    return Fit(replace(model, terms=()), fit.theta[is_of_choices])


def respondent_log_likelihoods(fit: Fit, data: ChoiceData) -> Floats:
    """Return the weighted log-likelihood of each respondent's choices, with no further term."""
    if not fit.model.mixture:
        [by_case] = Likelihood(fit.model, data).values(fit.theta[None])
        return np.bincount(data.units(), by_case)
    fit = _of_choices_alone(fit)
    [values] = respondent_likelihood(fit, data).values(fit.theta[None])
    return values


def choice_likelihoods(fit: Fit, data: ChoiceData, choices: Floats) -> tuple[Floats, Floats]:
    """Return each respondent's unweighted log-likelihood, and their root likelihood.

    That is the geometric mean of the probabilities of their so many `choices` (G,), at their own
    coefficients, averaged over their posterior.
    """
    data = replace(data, weight=data.count)
    if not fit.model.mixture:
        values = respondent_log_likelihoods(fit, data)
        return values, np.exp(values / choices)
    fit = _of_choices_alone(fit)
    values, roots = np.empty((2, len(choices)))
    for group, block in respondent_likelihood(fit, data, _FEWEST_DRAWS).by_group(fit.theta):
        values[group.people] = block.log_likelihood
        at_nodes = np.exp(block.node_log_probabilities / choices[group.people, None])
        roots[group.people] = np.vecdot(at_nodes, block.posterior)
    return values, roots


@dataclass(frozen=True)
class PosteriorMoments:
    """Each respondent's posterior mean and standard deviation (G, K) of what differs."""

    means: Floats
    deviations: Floats


def posterior_moments(fit: Fit, data: ChoiceData) -> PosteriorMoments:
    likelihood = respondent_likelihood(fit, data)
    positions = likelihood.nodes.positions
    means, deviations = np.empty((2, len(likelihood.panel), len(positions)))
    for group, block in likelihood.by_group(fit.theta):
        values = block.nodes.values
        means[group.people] = mean = np.matvec(values, block.posterior)
        variances = np.matvec((values - mean[..., None]) ** 2, block.posterior)
        deviations[group.people] = np.sqrt(variances)
    ends = np.stack([means, means + deviations], axis=-1)
    ends = _with_shifts_of_means(fit, likelihood.panel.first_cases(), positions, ends)
    return PosteriorMoments(ends[..., 0], ends[..., 1] - ends[..., 0])


def _with_shifts_of_means(
    fit: Fit, first_cases: ChoiceData, positions: list[int], values: Floats
) -> Floats:
    """Move each respondent's coefficients (G, K, R) by their characteristics, as `means` asks."""
    utility = fit.model.utility
    inputs = utility.inputs(first_cases)
    beta = fit.theta[fit.model.utility_part]
    while transformed := utility.transformed(inputs, len(first_cases), positions):
        utility, inputs, transform = transformed
        if transform.changes_units:
            break
        beta, values, _ = transform(beta, values)
    return values


def posterior_draws(fit: Fit, data: ChoiceData, most: int = _POSTERIOR_DRAWS) -> PosteriorDraws:
    """Return draws of the coefficients of these respondents, given their choices."""
    assert fit.model.mixture and data.respondent is not None
    fit = _of_choices_alone(fit)
    assert fit.model.mixture
    respondents = np.unique(data.respondent)
    size = len(fit.model.mixture.positions)
    count = most
    while count > _FEWEST_DRAWS and count * size * len(respondents) > _MOST_VALUES:
        count //= 2
    likelihood = respondent_likelihood(fit, data, count)
    values = np.empty((len(respondents), size, likelihood.nodes.count), likelihood.dtype)
    weights = np.empty((len(respondents), likelihood.nodes.count))
    for group, block in likelihood.by_group(fit.theta):
        values[group.people], weights[group.people] = block.nodes.values, block.posterior
    return PosteriorDraws(respondents, values, weights)


def with_posteriors(fit: Fit, draws: PosteriorDraws, cases: ChoiceData) -> Fit:
    """Return a fit that predicts each of those respondents' cases from their own draws.

    It has no covariance. `cases` show whether its utility reads an alternative's rivals.
    """
    model = fit.model
    reads_rivals = model.reads_rivals(fit.theta, cases)
    utility = RespondentUtility(model, fit.theta[model.utility_part], draws, reads_rivals)
    return replace(
        fit,
        model=Model(utility, model.kernel, PosteriorMixture(draws)),
        theta=np.append(0, fit.theta[model.kernel_part]),
        covariances={},
        flexible=None,
    )


def conditional_fit(fit: Fit, data: ChoiceData, most: int = _POSTERIOR_DRAWS) -> Fit:
    """Return the fit given these respondents' choices. Without a mixture, they change nothing."""
    if not fit.model.mixture:
        return fit
    return with_posteriors(fit, posterior_draws(fit, data, most), data)

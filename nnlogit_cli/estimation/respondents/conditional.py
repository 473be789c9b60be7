"""What a fit says of whole respondents, who are in the order of `ChoiceData.units`."""

from dataclasses import replace

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.likelihood import Likelihood
from nnlogit_cli.estimation.methods import method
from nnlogit_cli.estimation.respondents.likelihood import RespondentLikelihood
from nnlogit_cli.estimation.result import Fit


def respondent_likelihood(fit: Fit, data: ChoiceData) -> RespondentLikelihood:
    """Return the likelihood of a fit with a mixture, on nodes that suit its estimates."""
    assert fit.model.mixture
    return method(fit.model.mixture.method).likelihood_at(fit, data)


def respondent_log_likelihoods(fit: Fit, data: ChoiceData) -> Floats:
    """Return the weighted log-likelihood of each respondent's choices, with no further term."""
    model = fit.model
    if not model.mixture:
        [by_case] = Likelihood(model, data).values(fit.theta[None])
        return np.bincount(data.units(), by_case)
    is_of_choices = np.ones(model.size, dtype=bool)
    for part in model.term_parts:
        is_of_choices[part] = False
    choices_alone = Fit(replace(model, terms=()), fit.theta[is_of_choices])
    [values] = respondent_likelihood(choices_alone, data).values(choices_alone.theta[None])
    return values


def conditional_means(fit: Fit, data: ChoiceData) -> Floats:
    """Return each respondent's posterior mean of each parameter that differs (G, K)."""
    likelihood = respondent_likelihood(fit, data)
    positions = likelihood.nodes.positions
    means = np.empty((len(likelihood.panel), len(positions)))
    for _, people, block in likelihood.contributions(fit.theta[None]):
        means[people] = np.matvec(block.nodes.values, block.posterior)
    return _with_shifts_of_means(fit, likelihood.panel.first_cases(), positions, means)


def _with_shifts_of_means(
    fit: Fit, first_cases: ChoiceData, positions: list[int], means: Floats
) -> Floats:
    """Move each respondent's coefficients (G, K) by their characteristics, as `means` asks."""
    utility = fit.model.utility
    inputs = utility.inputs(first_cases)
    beta = fit.theta[fit.model.utility_part]
    values = means[..., None]
    while transformed := utility.transformed(inputs, len(first_cases), positions):
        utility, inputs, transform = transformed
        if transform.changes_units:
            break
        beta, values, _ = transform(beta, values)
    return values[..., 0]

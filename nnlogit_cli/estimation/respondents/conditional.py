"""What a fit says of whole respondents. They are in the order of `ChoiceData.units`."""

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.likelihood import Likelihood
from nnlogit_cli.estimation.methods import method
from nnlogit_cli.estimation.result import Fit


def _likelihood(fit: Fit, data: ChoiceData) -> Likelihood:
    mixture = fit.model.mixture
    return Likelihood(
        fit.model, data, method(mixture.method).integral(fit, data) if mixture else None
    )


def respondent_log_likelihoods(fit: Fit, data: ChoiceData) -> Floats:
    """Weighted, so that their sum is the log-likelihood of these cases."""
    [values] = _likelihood(fit, data).values(fit.theta[None])
    return values if fit.model.mixture else np.bincount(data.units(), values)


def conditional_means(fit: Fit, data: ChoiceData) -> Floats:
    """(G, K): the expected value of each parameter that differs, given a respondent's choices."""
    likelihood = _likelihood(fit, data)
    assert fit.model.mixture and likelihood.integral
    means = np.empty((len(likelihood.integral.panel), len(fit.model.mixture.positions)))
    found = likelihood.terms(fit.theta[None], lambda _, own: np.matvec(own.sets.values, own.share))
    for _, people, own_means in found:
        means[people] = own_means
    utility, first = fit.model.utility, data[np.unique(data.units(), return_index=True)[1]]
    theta, positions = fit.theta[fit.model.utility_part], fit.model.mixture.positions
    return utility.of_people(theta, utility.inputs(first), positions, means[..., None])[..., 0]

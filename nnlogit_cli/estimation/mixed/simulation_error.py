"""How much of a mixed logit's answer is noise from its draws, and how many more would mend that."""

import math
from dataclasses import dataclass

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.estimation.respondents.likelihood import (
    RespondentContributions,
    RespondentLikelihood,
)
from nnlogit_cli.estimation.result import FreshDraws

# An error is negligible below these: in the log-likelihood, in an estimate (in standard errors),
# and in a standard error (as a share of it).
_NEGLIGIBLE = np.array([0.5, 0.1, 0.05])
# With no `draws` in the spec, so many standard deviations of each must fit within those limits.
_MARGINS = np.array([2, 4, 2])
CONVERGENCE_RATE = 0.75  # errors fall about as the number of draws to the power of minus this


@dataclass(frozen=True)
class SimulationError:
    """The standard deviations of a fit's figures over independent sets of draws."""

    log_likelihood: float
    estimates: float  # the largest, in standard errors
    standard_errors: float  # the largest, as a share of the standard error
    log_likelihood_on_half: float  # its value on half of the draws

    @property
    def _deviations(self) -> Floats:
        return np.array([self.log_likelihood, self.estimates, self.standard_errors])

    @property
    def is_hopeless(self) -> bool:
        """Whether no number of draws would mend it, as where the likelihood is flat."""
        return not self.estimates < 0.5

    def draws_needed(self, draws: int) -> int:
        """Return `draws` if they are enough, and else a power of two, 2 to 8 times as many."""
        excess = float(np.max(np.nan_to_num(self._deviations, nan=1e3) * _MARGINS / _NEGLIGIBLE))
        if excess <= 1:
            return draws
        factor = np.clip(excess ** (1 / CONVERGENCE_RATE), 2, 8)
        return 2 ** math.ceil(math.log2(draws * factor))

    def as_record(self) -> FreshDraws:
        return FreshDraws(
            log_likelihood=self.log_likelihood_on_half,
            largest_shift=self.estimates,
            enough=bool((2 * self._deviations <= _NEGLIGIBLE).all()),
            log_likelihood_error=self.log_likelihood,
            error_of_errors=self.standard_errors,
        )

    def in_words(self) -> str:
        return (
            f"{self.log_likelihood:.2f} in L, {self.estimates:.2f} standard errors in an estimate, "
            f"and {self.standard_errors:.0%} in an error"
        )


def simulation_error(
    likelihood: RespondentLikelihood,
    theta: Floats,
    covariances: dict[str, Floats],
    rule_count: int,
    error_of_standard_errors: float,
) -> SimulationError:
    """Measure the simulation error from the two independent halves of each respondent's draws.

    People who share a quadrature rule may err together, so their differences are added up first.
    """
    value_errors = np.zeros(rule_count)
    score_errors = np.zeros((rule_count, len(theta)))
    bias = 0.0  # that comes of taking the log of a noisy mean
    on_half = 0.0
    for _, people, block in likelihood.contributions(theta[None]):
        first, second = _halves(block)
        [differences] = first.values() - second.values()
        np.add.at(value_errors, people % rule_count, differences / 2)
        np.add.at(score_errors, people % rule_count, (first.scores() - second.scores()).T / 2)
        bias += float(np.sum(differences**2 / block.weight)) / 8
        on_half += float(second.values().sum())
    estimate_errors = np.linalg.norm(score_errors @ covariances["classic"], axis=0)
    *_, sandwich = covariances.values()
    variances = np.diag(sandwich)
    in_standard_errors = estimate_errors[variances > 0] / np.sqrt(variances[variances > 0])
    return SimulationError(
        math.hypot(np.linalg.norm(value_errors), bias),
        float(np.max(in_standard_errors, initial=0)),
        error_of_standard_errors,
        on_half,
    )


def _halves(block: RespondentContributions) -> list[RespondentContributions]:
    """Return the contributions on the first half of the draws alone, and on the second."""
    count = block.posterior.shape[1]
    is_first = np.arange(count) < count // 2
    return [block.reweighted(np.where(half, np.log(2), -np.inf)) for half in (is_first, ~is_first)]

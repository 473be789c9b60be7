"""How much of a mixed logit's answer is noise from its draws, and how many more would mend that."""

import math
from dataclasses import dataclass

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.estimation.inference.delta_method import standard_errors
from nnlogit_cli.estimation.mixed.likelihood import DrawnLikelihood
from nnlogit_cli.estimation.mixed.simulated import ROUGH_DRAWS
from nnlogit_cli.estimation.result import FreshDraws

# With no `draws` in the spec, they grow until the errors are below these.
_AIM_IN_LOG_LIKELIHOOD = 0.3
_AIM_IN_ESTIMATES = 0.05  # in standard errors
AIM_IN_STANDARD_ERRORS = 0.04  # as a share of them
_TOLERATED = 2  # times those aims: with more, the draws are too few
CONVERGENCE_RATE = 0.75  # errors fall about as the number of draws to the power of minus this


@dataclass(frozen=True)
class SimulationError:
    """The standard deviations of a fit's figures over independent sets of draws."""

    log_likelihood: float
    estimates: float  # the largest, in standard errors
    standard_errors: float  # the largest, as a share of the standard error
    log_likelihood_on_half: float  # its value on half of the draws

    @property
    def is_hopeless(self) -> bool:
        """Whether no number of draws would mend it, as where the likelihood is flat."""
        return not self.estimates < 0.5

    @property
    def _excess(self) -> float:
        """How many times their aims the errors are, in the estimates or their standard errors."""
        excesses = self.estimates / _AIM_IN_ESTIMATES, self.standard_errors / AIM_IN_STANDARD_ERRORS
        return float(np.nan_to_num(np.max(excesses), nan=1e3))

    def draws_for_estimates(self, draws: int) -> int:
        return _grown(draws, np.nan_to_num(self.estimates, nan=1e3) / _AIM_IN_ESTIMATES)

    def draws_for_log_likelihood(self, draws: int) -> int:
        return _grown(draws, self.log_likelihood / _AIM_IN_LOG_LIKELIHOOD)

    def as_record(self) -> FreshDraws:
        return FreshDraws(
            log_likelihood=self.log_likelihood_on_half,
            largest_shift=self.estimates,
            enough=self._excess <= _TOLERATED,
            log_likelihood_error=self.log_likelihood,
            error_of_errors=self.standard_errors,
        )

    def in_words(self) -> str:
        return (
            f"{self.log_likelihood:.2f} in L, {self.estimates:.2f} standard errors in an estimate, "
            f"and {self.standard_errors:.0%} in an error"
        )


def _grown(draws: int, excess: float) -> int:
    """Return `draws` if they are enough, and else a power of two, 2 to 8 times as many."""
    if not excess > 1:
        return draws
    factor = np.clip(excess ** (1 / CONVERGENCE_RATE), 2, 8)
    return 2 ** math.ceil(math.log2(draws * factor))


@dataclass(frozen=True)
class SplitSample:
    """The likelihood at one theta, as the two independent halves of the draws show it.

    The log of a noisy mean is too low, by twice as much on half of the draws. That bias adds up
    over respondents while their noise cancels, so the jackknife takes it out of the value and the
    gradient. More respondents then need no more draws. With very few draws the jackknife would add
    more noise than it takes away, and is not used.
    """

    value: float  # less any penalty
    gradient: Floats
    plain_gradient: Floats  # with the bias left in, as a search on these draws sees it
    value_on_half: float
    value_variance: float  # over independent sets of draws
    gradient_covariance: Floats

    @classmethod
    def at(cls, likelihood: DrawnLikelihood, theta: Floats) -> "SplitSample":
        draws = likelihood.nodes
        value_variance = 0.0
        gradient_covariance = np.zeros((len(theta), len(theta)))
        value, gradient = np.zeros(1), np.zeros((1, len(theta)))
        value_bias, gradient_bias = 0.0, np.zeros(len(theta))
        on_half = 0.0
        is_first = np.arange(draws.count) < draws.count // 2
        for _, block in likelihood.by_group(theta):
            first, second = (
                block.reweighted(np.where(half, np.log(2), -np.inf))
                for half in (is_first, ~is_first)
            )
            [first_values], [second_values] = first.values(), second.values()
            first_scores, second_scores = first.scores(), second.scores()
            share = block.posterior @ is_first  # of the first half, in each respondent's sum
            value += block.values().sum()
            gradient += first_scores @ share + second_scores @ (1 - share)
            value_bias += ((first_values + second_values) / 2 - block.values()).sum()
            differences = (first_scores - second_scores) / 2
            gradient_bias += differences @ (1 - 2 * share)
            gradient_covariance += differences @ differences.T
            value_variance += float(np.sum((first_values - second_values) ** 2)) / 4
            on_half += float(second_values.sum())
        likelihood.penalised(theta[None], value, gradient)
        is_corrected = draws.count >= ROUGH_DRAWS
        return cls(
            float(value[0] - is_corrected * value_bias),
            gradient[0] - is_corrected * gradient_bias,
            gradient[0],
            on_half,
            value_variance,
            gradient_covariance,
        )

    def error(self, responses: Floats, error_of_standard_errors: float) -> SimulationError:
        """`responses` (F, P) take the gradient to the reported figures, in standard errors."""
        in_estimates = standard_errors(responses, self.gradient_covariance)
        return SimulationError(
            math.sqrt(self.value_variance),
            float(np.max(in_estimates, initial=0)),
            error_of_standard_errors,
            self.value_on_half,
        )

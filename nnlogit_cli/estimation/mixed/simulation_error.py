"""How much of a mixed logit's answer is noise from its draws, and how many more would mend that."""

import math
from dataclasses import dataclass

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.estimation.contributions import RespondentTerms
from nnlogit_cli.estimation.likelihood import Likelihood, Units
from nnlogit_cli.estimation.result import FreshDraws

# Negligible: in the log-likelihood, in standard errors of the estimates, and as a share of those.
_LIMITS = np.array([0.5, 0.1, 0.05])
_MARGINS = np.array([2, 4, 2])  # standard deviations that must fit in them, with no `draws` given
RATE = 0.75  # errors fall about as draws to the power of minus this


@dataclass(frozen=True)
class SimulationError:
    """Standard deviations over the draws."""

    log_likelihood: float
    estimates: float  # the largest, in standard errors
    errors: float  # the largest, as a share of the standard error
    on_half: float  # the log-likelihood on half of the draws

    @property
    def _sizes(self) -> Floats:
        return np.array([self.log_likelihood, self.estimates, self.errors])

    @property
    def is_hopeless(self) -> bool:
        """As where the likelihood is flat, which no number of draws would mend."""
        return not self.estimates < 0.5

    def draws_needed(self, draws: int) -> int:
        """As many, if they were enough."""
        excess = float(np.max(np.nan_to_num(self._sizes, nan=1e3) * _MARGINS / _LIMITS))
        if excess <= 1:
            return draws
        return 2 ** math.ceil(math.log2(draws * np.clip(excess ** (1 / RATE), 2, 8)))

    def check(self) -> FreshDraws:
        return FreshDraws(
            log_likelihood=self.on_half,
            largest_shift=self.estimates,
            enough=bool((2 * self._sizes <= _LIMITS).all()),
            log_likelihood_error=self.log_likelihood,
            error_of_errors=self.errors,
        )

    def in_words(self) -> str:
        return (
            f"{self.log_likelihood:.2f} in L, {self.estimates:.2f} standard errors in an estimate, "
            f"and {self.errors:.0%} in an error"
        )


def _halves(people: Units, terms: RespondentTerms) -> tuple[Floats, ...]:
    """Each half's values over its scores, and the respondents' weights."""
    return *(np.vstack([half.values(), half.scores()]) for half in terms.halves()), terms.weight


def simulation_error(
    likelihood: Likelihood, theta: Floats, covariances: dict[str, Floats], rules: int, errors: float
) -> SimulationError:
    """From the two independent halves of each respondent's draws. People who share one of the
    `rules` may err together, so their differences are added up first."""
    differences, on_half = np.zeros((rules, 1 + len(theta))), 0.0
    bias = 0.0  # of a logarithm
    for _, people, (first, second, weight) in likelihood.terms(theta[None], _halves):
        np.add.at(differences, np.asarray(people) % rules, (first - second).T / 2)
        bias += float(np.sum((first[0] - second[0]) ** 2 / weight)) / 8
        on_half += float(second[0].sum())
    *_, sandwich = covariances.values()
    shifts = np.linalg.norm(differences[:, 1:] @ covariances["classic"], axis=0)
    estimated = np.diag(sandwich) > 0
    return SimulationError(
        math.hypot(np.linalg.norm(differences[:, 0]), bias),
        float(np.max(shifts[estimated] / np.sqrt(np.diag(sandwich)[estimated]), initial=0)),
        errors,
        on_half,
    )

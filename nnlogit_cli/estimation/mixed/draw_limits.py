"""How many draws a mixed logit begins with, and how far their number grows."""

from dataclasses import dataclass

from nnlogit_cli.estimation.mixed.simulated import SimulatedLikelihood
from nnlogit_cli.estimation.mixed.simulation_error import AIM_IN_STANDARD_ERRORS, SimulationError

_MOST_DRAWS = 16_384
# These limit cases times alternatives times draws. The Hessian takes that for each random
# coefficient, so its limit is divided among them.
_MOST_VALUES = 400_000_000
_MOST_VALUES_FOR_HESSIAN = 1_000_000_000
_MOST_VALUES_FOR_LOG_LIKELIHOOD = 100_000_000
_LEAST_GROWTH = 16  # times the first number, however large the data


@dataclass(frozen=True)
class DrawLimits:
    first: int
    most: int
    for_hessian: int
    for_log_likelihood: int  # beyond it, draws are added only for the estimates and their errors
    is_stated: bool = False  # the spec asks for `most`

    @classmethod
    def of(cls, simulated: SimulatedLikelihood, is_rough: bool) -> "DrawLimits":
        first, stated = simulated.rough_draws, simulated.mixture.draws
        if stated or is_rough:
            most = stated or 4 * first
            return cls(max(min(first, most // 2), 2), most, most, most, bool(stated))
        values = simulated.panel.data.available.size
        most = min(max(_MOST_VALUES // values, _LEAST_GROWTH * first), _MOST_DRAWS)
        for_hessian = max(
            _MOST_VALUES_FOR_HESSIAN // values // len(simulated.mixture.tastes), 2 * first
        )
        return cls(first, most, min(for_hessian, most), _MOST_VALUES_FOR_LOG_LIKELIHOOD // values)

    def after(self, draws: int, error: SimulationError, is_reached: bool) -> int:
        """Return the number to go on with, which is `draws` if no more would help or are allowed.

        For the standard errors alone they are only doubled. Their error is judged from fewer draws,
        which may not even have reached the maximum.
        """
        if self.is_stated or draws >= self.most:
            return max(self.most, draws)
        is_early = draws <= _LEAST_GROWTH * self.first
        if error.is_hopeless and not is_early:
            return draws
        are_errors_noisy = not error.standard_errors <= AIM_IN_STANDARD_ERRORS
        needs_hessian = draws < self.for_hessian and (
            draws == self.first or are_errors_noisy or (is_early and not is_reached)
        )
        needed = error.draws_for_estimates(draws)
        if needs_hessian:
            return min(max(needed, 2 * draws), self.for_hessian)
        if needed == draws and error.draws_for_log_likelihood(draws) <= self.for_log_likelihood:
            needed = error.draws_for_log_likelihood(draws)
        return min(needed, self.most)

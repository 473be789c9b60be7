"""Successive halving: many searches begin on a small sample, and only the best go on to more cases.

The work is in float32, on cases in a random order.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.contributions import Contributions
from nnlogit_cli.estimation.likelihood import Likelihood
from nnlogit_cli.estimation.optimisers.bfgs import Iterates, bfgs
from nnlogit_cli.estimation.optimisers.multistart import LocalOptima
from nnlogit_cli.models.model import Model

ROUGH_CASES = 1_000  # for a search's first steps
_FIRST_STAGE_CASES = 5_000
JUDGING_CASES = 60_000  # maxima are compared on so many at most
_STAGE_STEPS = 20
# Distances in log-likelihood.
_HOPELESS = 12  # a search that is so far behind after three stages stops where it is
_CLOSE = 0.5  # one that is this near the best always goes on
_SAME = 0.01  # searches that are this near each other are merged
_DAMPING = 0.3  # keeps a step short in weights that the data say little about


class Subsamples:
    """The nested samples that one job searches on. Each job draws its own."""

    def __init__(self, model: Model, data: ChoiceData, random: np.random.Generator) -> None:
        self.model = model
        self.data = data
        self._order = random.permutation(min(len(data), JUDGING_CASES))
        self._samples: dict[int, Likelihood] = {}
        self.rough = self.sample(max(ROUGH_CASES, 20 * model.size))
        self.first_stage = self.sample(max(_FIRST_STAGE_CASES, 50 * model.size))

    def sample(self, cases: int) -> Likelihood:
        """Return the likelihood of so many cases, or of all if that is hardly slower."""
        cases = cases if 1.5 * cases < len(self._order) else len(self._order)
        if cases not in self._samples:
            rows = np.sort(self._order[:cases])
            self._samples[cases] = sample_likelihood(self.model, self.data[rows], self.data)
        return self._samples[cases]

    def first_steps(self, theta: Floats, sample: Likelihood, steps: int) -> Iterates:
        """Take so many steps from the starts theta (S, P), ready to go on in the first stage."""
        inverse = np.tile(np.eye(self.model.size) * 20 / sample.total_weight, (len(theta), 1, 1))
        points = maximise(sample, theta, inverse, steps)
        rescaled = points.inverse * sample.total_weight / self.first_stage.total_weight
        return replace(points, inverse=rescaled)

    def successive_halving(
        self, running: LocalOptima, first_stage_steps: int, best_known: float = -math.inf
    ) -> LocalOptima:
        """Run four stages, and return where the best searches end.

        After each stage half go on, or a quarter if the next has far more cases. `best_known` is
        the height of the highest maximum so far.
        """
        middle = self.sample(5 * len(self.first_stage.data))
        largest = self.sample(JUDGING_CASES)
        stages = [
            (self.first_stage, first_stage_steps),
            (middle, _STAGE_STEPS),
            (largest, _STAGE_STEPS),
            (largest, None),
        ]
        previous = self.first_stage
        finished = []
        for stage, (sample, steps) in enumerate(stages):
            if stage:
                running = _survivors(running, 4 if len(sample.data) > 2 * len(previous.data) else 2)
            theta = running.points.theta
            inverse = running.points.inverse
            if stage % 2 and previous is not self.rough:  # elsewhere it does not repay its cost
                inverse = _inverse_information(previous, theta)
            inverse = inverse * (previous.total_weight / sample.total_weight)
            points = maximise(sample, theta, inverse, steps)
            running = replace(running, points=points).distinct(_SAME)
            values = running.points.value
            is_finished = running.points.converged & (sample is largest)
            if stage >= 2:
                is_finished |= (steps is None) | (values < max(best_known, values[0]) - _HOPELESS)
            finished.append(running[is_finished])
            if is_finished.all():
                break
            running = running[~is_finished]
            previous = sample
        return LocalOptima.joined(finished)


def sample_likelihood(model: Model, sample: ChoiceData, data: ChoiceData) -> Likelihood:
    """Return the likelihood of a sample of the data, with its share of the penalty.

    A small sample gets more than its share, or the weights would fit its noise.
    """
    share = sample.weight.sum() / data.weight.sum()
    penalty = model.parameters.penalty * (
        share if len(sample) >= _FIRST_STAGE_CASES else share**0.5
    )
    return Likelihood(model, sample, dtype=np.float32, penalty=penalty)


def maximise(
    sample: Likelihood, theta: Floats, inverse: Floats, steps: int | None = None
) -> Iterates:
    """Run BFGS from each theta (S, P) and inverse Hessian, for so many steps or to convergence."""
    table = sample.model.parameters
    least_gain = max(3e-3, 2e-7 * sample.total_weight)
    return bfgs(sample, theta, inverse, least_gain, table, steps or 400 + 20 * table.size, reach=3)


def _survivors(running: LocalOptima, one_in: int) -> LocalOptima:
    """Return the best one in so many, or all that are close to the best if those are more."""
    values = running.points.value
    close = int((values > values[0] - _CLOSE).sum())
    return running[: max(math.ceil(len(values) / one_in), close)]


def _inverse_information(sample: Likelihood, theta: Floats) -> Floats:
    """Return the BHHH inverse Hessians (S, P, P), which BFGS would take many steps to learn."""
    assert sample.penalty is not None
    is_free = sample.model.free()[:, None]

    def outer_product(cases: Any, block: Contributions) -> Floats:
        scores = block.scores() * (is_free / np.sqrt(sample.data.weight[cases])).astype(np.float32)
        return scores @ scores.T

    information = [
        sum(outer_product(cases, block) for _, cases, block in sample.contributions(one[None]))
        for one in theta
    ]
    return np.linalg.inv(np.array(information) + np.diag(sample.penalty + _DAMPING))

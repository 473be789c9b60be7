"""Many climbs for the price of a few. They begin on a small sample, and those behind drop out.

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

ROUGH_CASES = 1_000
JUDGING_CASES = 60_000  # maxima are compared on so many at most
_FIRST_CASES = 5_000
_STEPS = 20  # of a heat
_HOPELESS = 12  # so far behind after three heats, a climber stops where it is
_CLOSE = 0.5  # a climber this near the first always stays in
_SAME = 0.01
_DAMPING = 0.3  # keeps a step short in weights that the data say little about


class Subsamples:
    """The samples that one job climbs on. Each job has small ones of its own."""

    def __init__(self, model: Model, data: ChoiceData, random: np.random.Generator) -> None:
        self.model, self.data = model, data
        self._order = random.permutation(min(len(data), JUDGING_CASES))
        self._samples: dict[int, Likelihood] = {}
        self.rough = self.sample(max(ROUGH_CASES, 20 * model.size))
        self.first = self.sample(max(_FIRST_CASES, 50 * model.size))

    def sample(self, cases: int) -> Likelihood:
        """Most of the cases are hardly quicker than all."""
        cases = cases if 1.5 * cases < len(self._order) else len(self._order)
        if cases not in self._samples:
            rows = np.sort(self._order[:cases])
            self._samples[cases] = in_proportion(self.model, self.data[rows], self.data)
        return self._samples[cases]

    def begin(self, theta: Floats, sample: Likelihood, steps: int) -> Iterates:
        """The first steps from some starts, ready to go on in the first heat."""
        inverse = np.tile(np.eye(self.model.size) * 20 / sample.total_weight, (len(theta), 1, 1))
        found = climb(sample, theta, inverse, steps)
        return replace(found, inverse=found.inverse * sample.total_weight / self.first.total_weight)

    def race(self, field: LocalOptima, opening: int, record: float = -math.inf) -> LocalOptima:
        """Where the best ones end. After each heat half go on, or a quarter if the next has far
        more cases. `opening` is the first heat's steps, and `record` the highest maximum known."""
        middle, judge = self.sample(5 * len(self.first.data)), self.sample(JUDGING_CASES)
        heats = [(self.first, opening), (middle, _STEPS), (judge, _STEPS), (judge, None)]
        before, finished = self.first, []
        for heat, (sample, steps) in enumerate(heats):
            if heat:
                field = _ahead(field, 4 if len(sample.data) > 2 * len(before.data) else 2)
            theta, inverse = field.points.theta, field.points.inverse
            if heat % 2 and before is not self.rough:  # elsewhere it does not repay its cost
                inverse = _inverse_information(before, theta)
            inverse = inverse * (before.total_weight / sample.total_weight)
            field = replace(field, points=climb(sample, theta, inverse, steps)).distinct(_SAME)
            values, is_over = field.points.value, field.points.converged & (sample is judge)
            if heat >= 2:
                is_over |= (steps is None) | (values < max(record, values[0]) - _HOPELESS)
            finished.append(field[is_over])
            field, before = field[~is_over], sample
            if is_over.all():
                break
        return LocalOptima.joined(finished)


def in_proportion(model: Model, sample: ChoiceData, data: ChoiceData) -> Likelihood:
    """A sample with its share of the penalty. A small one needs more, or weights fit its noise."""
    share = sample.weight.sum() / data.weight.sum()
    penalty = model.parameters.penalty * (share if len(sample) >= _FIRST_CASES else share**0.5)
    return Likelihood(model, sample, dtype=np.float32, penalty=penalty)


def climb(sample: Likelihood, theta: Floats, inverse: Floats, steps: int | None = None) -> Iterates:
    """For so many steps, or to the top."""
    gain, table = max(3e-3, 2e-7 * sample.total_weight), sample.model.parameters
    return bfgs(sample, theta, inverse, gain, table, steps or 400 + 20 * table.size, reach=3)


def _ahead(field: LocalOptima, one_in: int) -> LocalOptima:
    values = field.points.value
    return field[: max(math.ceil(len(values) / one_in), int((values > values[0] - _CLOSE).sum()))]


def _inverse_information(sample: Likelihood, theta: Floats) -> Floats:
    """From the scores' outer product (BHHH), which BFGS would take many steps to learn."""
    assert sample.penalty is not None
    free, ridge = sample.model.free()[:, None], np.diag(sample.penalty + _DAMPING)

    def product(cases: Any, terms: Contributions) -> Floats:
        scores = terms.scores() * (free / np.sqrt(sample.data.weight[cases])).astype(np.float32)
        return scores @ scores.T

    sums = [
        sum(product(cases, block) for _, cases, block in sample.contributions(one[None]))
        for one in theta
    ]
    return np.linalg.inv(np.array(sums) + ridge)

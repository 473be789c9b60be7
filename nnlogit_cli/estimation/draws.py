"""Each respondent's draws of random tastes: a Sobol set of their own."""

import numpy as np

from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.models.mixtures.tastes import RandomTastes
from nnlogit_cli.models.protocols import Sets


class Draws:
    def __init__(self, tastes: RandomTastes, people: int, count: int, purpose: str) -> None:
        self.tastes, self.count = tastes, count
        self.points, self.shifts = tastes.points(purpose, count), tastes.shifts(purpose, people)
        small = self.points.size * people <= 8_000_000
        self.kept = tastes.variates(self.points ^ self.shifts) if small else None

    def __call__(self, theta: Floats, people: Ints) -> Sets:
        tastes, first = self.tastes, len(theta) - self.tastes.size
        if self.kept is None:
            variates = tastes.variates(self.points ^ self.shifts[people])
        else:
            variates = self.kept[people]
        values = tastes.coefficients(theta, theta[first:], variates)
        logged = [k for k, taste in enumerate(tastes.tastes) if taste.log_sign]

        def pullback(slopes: Floats, share: Floats) -> Floats:
            slopes = slopes * share[:, None]
            slopes[:, logged] *= values[:, logged]
            scores = np.zeros((len(people), len(theta)))
            scores[:, tastes.positions] = slopes.sum(axis=2)
            scores[:, first:] = (slopes @ variates.mT)[:, *tastes.entries]
            return scores

        return Sets(values, -np.log(self.count), pullback)

"""The simulated log-likelihood of a mixed logit, with tastes constant within a respondent.

The kernel does the work, with the draws on its case axis. Respondents go through it in
cache-sized groups, so memory does not grow with cases times draws.
Axes: G respondents, T choices each, J alternatives, P coefficients, R draws.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnlogit_cli.arrays import BLOCK_VALUES, Floats, Ints, blocks
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.newton import Point
from nnlogit_cli.models.kernels.logit import closure
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.utilities.linear import Linear

_KEPT_VARIATES = 8_000_000


@dataclass(frozen=True)
class Group:
    people: Ints
    x: Floats  # (G, T, J, P); short panels are padded with choices of weight 0
    closed: Floats | None  # (G, T, J, 1)
    chosen: Floats  # (G, T, J, 1)


class Panel:
    """A respondent's mean sampling weight multiplies their log-likelihood. Counts, and differences
    between their weights, multiply the log-probabilities of their choices."""

    def __init__(self, model: Model, data: ChoiceData, draws: int, purpose: str = "draws") -> None:
        assert model.mixing
        self.model, self.mixing, self.data = model, model.mixing, data
        units = data.units()
        self.copies = np.ones(units.max() + 1)  # without respondents, a count is so many people
        if data.respondent is None:
            self.copies = np.bincount(units, data.count)
        self.weight = np.bincount(units, data.weight) / np.bincount(units, data.count) * self.copies
        self.groups = list(self._groups(units, draws))
        self.points = self.mixing.points(purpose, draws)
        self.shifts = self.mixing.shifts(purpose, len(self.weight))
        keep = self.points.size * len(self.weight) <= _KEPT_VARIATES
        self.kept = [self._variates(group) for group in self.groups] if keep else []

    def _groups(self, units: Ints, draws: int) -> Iterator[Group]:
        assert isinstance(self.model.utility, Linear)
        data, lengths, order = self.data, np.bincount(units), np.argsort(units, kind="stable")
        x = self.model.utility.design(data, centred=self.model.kernel.shift_invariant).dense()
        chosen = (data.chosen() * data.weight / self.weight[units]).T
        firsts, queue = np.cumsum(lengths) - lengths, np.argsort(-lengths, kind="stable")
        while len(queue):
            turns = np.arange(lengths[queue[0]])
            values = max(len(turns) * len(data.alternatives), x.shape[2]) * draws
            people, queue = np.split(queue, [max(BLOCK_VALUES // values, 1)])
            last = lengths[people, None] - 1
            cases = order[firsts[people, None] + np.minimum(turns, last)]
            weights = chosen[cases] * (turns <= last)[..., None]
            yield Group(
                people, x[cases], closure(data.available.T[cases, :, None]), weights[..., None]
            )

    def _variates(self, group: Group) -> Floats:
        return self.mixing.variates(self.points ^ self.shifts[group.people])

    def _conditional(self, group: Group, drawn: Floats, lambdas: Floats) -> tuple[Floats, Floats]:
        """Given each draw: the log-likelihood (G, R), and its slopes in the coefficients and
        lambdas (G, P + L, R)."""
        people, turns, count, size = group.x.shape
        draws = drawn.shape[-1]
        value, slopes = np.zeros((people, draws)), np.zeros((people, size + len(lambdas), draws))
        for run in blocks(turns, count * draws):
            x, chosen = group.x[:, run].reshape(people, -1, size), group.chosen[:, run]
            v = (x @ drawn).reshape(people, -1, count, draws)
            closed = None if group.closed is None else group.closed[:, run]
            choices = self.model.kernel.forward(v, closed, lambdas)
            dv, d_lambdas = choices.pullback(chosen)
            value += np.vecmat(chosen.reshape(people, -1), choices.log_p.reshape(people, -1, draws))
            slopes[:, :size] += x.transpose(0, 2, 1) @ dv.reshape(people, -1, draws)
            slopes[:, size:] += d_lambdas.sum(axis=1)
        return value, slopes

    def _posteriors(self, theta: Floats) -> Iterator["_Posterior"]:
        for index, group in enumerate(self.groups):
            yield _Posterior(
                self, group, theta, self.kept[index] if self.kept else self._variates(group)
            )

    def scores(self, theta: Floats) -> tuple[float, Floats]:
        """The log-likelihood, and each respondent's weighted score (G, P)."""
        return self._derivatives(theta, None)[:2]

    def _derivatives(self, theta: Floats, steps: Floats | None) -> tuple[float, Floats, Floats]:
        """The log-likelihood, the scores and, with `steps`, the Hessian, in one pass."""
        value, scores = 0.0, np.empty((len(self.weight), len(theta)))
        hessian = np.zeros((len(theta), len(theta)))
        for part in self._posteriors(theta):
            value += part.weight @ part.log_likelihood
            scores[part.group.people] = part.weight[:, None] * part.scores
            if steps is not None:
                hessian += part.hessian(steps)
        return float(value), scores, hessian

    def __call__(self, theta: Floats) -> tuple[Floats, Floats]:
        """The value and gradient at one parameter set (1, P), as `bfgs` takes them."""
        value, scores = self.scores(theta[0])
        return np.array([value]), scores.sum(axis=0, keepdims=True) * self.model.free()

    def point(self, theta: Floats, steps: Floats) -> Point:
        """With the Hessian. `steps` are small changes of the coefficients and lambdas."""
        value, scores, hessian = self._derivatives(theta, steps)
        kind = "robust" if self.data.respondent is None else "clustered"
        meats = {kind: (scores.T / self.copies) @ scores}
        return Point(theta, value, scores.sum(axis=0), (hessian + hessian.T) / 2, meats)

    def conditional_means(self, theta: Floats) -> Floats:
        """(G, K): each respondent's expected random coefficients, given their choices."""
        means = np.empty((len(self.weight), len(self.mixing.tastes)))
        for part in self._posteriors(theta):
            means[part.group.people] = np.matvec(part.drawn[:, self.mixing.positions], part.share)
        return means


class _Posterior:
    """One group of respondents at one theta: how well each draw explains their choices."""

    def __init__(self, panel: Panel, group: Group, theta: Floats, variates: Floats) -> None:
        model, mixing = panel.model, panel.mixing
        self.panel, self.group, self.lambdas = panel, group, theta[model.lambdas]
        self.weight, stop = panel.weight[group.people], model.lambdas.stop
        self.drawn = mixing.coefficients(theta[: model.utility.size], theta[stop:], variates)
        value, self.slopes = panel._conditional(group, self.drawn, self.lambdas)
        top = value.max(axis=1, keepdims=True)
        self.share = np.exp(value - top)
        total = self.share.sum(axis=1, keepdims=True)
        self.share /= total
        self.log_likelihood = (top + np.log(total / value.shape[1]))[:, 0]
        # Each parameter moves one coefficient or lambda, its `owner`, at the rate `rates`.
        rows, columns = mixing.entries
        self.owner = np.append(np.arange(stop), np.array(mixing.positions)[rows])
        self.rates = np.concatenate([np.ones_like(self.slopes), variates[:, columns]], axis=1)
        self.logged = [taste.position for taste in mixing.tastes if taste.log_sign]
        self.log_rates = self.rates.copy() if self.logged else self.rates
        for position in self.logged:
            self.rates[:, self.owner == position] *= self.drawn[:, [position]]

    @cached_property
    def scores(self) -> Floats:
        return np.matvec(self.slopes[:, self.owner] * self.rates, self.share)

    def hessian(self, steps: Floats) -> Floats:
        """The chain rule, on a difference of the analytic slopes in each coefficient and lambda."""
        size, scores = self.drawn.shape[1], self.scores
        hessian = -(scores.T * self.weight) @ scores
        weighted = self.rates * (self.share * self.weight[:, None])[:, None]
        for k, shift in enumerate(np.diag(steps)):
            moved = self.drawn + shift[:size, None], self.lambdas + shift[size:]
            bend = (self.panel._conditional(self.group, *moved)[1] - self.slopes) / steps[k]
            bend += self.slopes * self.slopes[:, [k]]
            own, products = self.owner == k, bend[:, self.owner] * self.rates
            if k in self.logged:  # the exponential bends too
                products[:, own] += self.slopes[:, [k]] * self.log_rates[:, own]
            hessian[own] += (weighted[:, own] @ products.transpose(0, 2, 1)).sum(axis=0)
        return hessian

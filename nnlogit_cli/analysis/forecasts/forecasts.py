"""Shares, totals and consumer surplus under a scenario, by sample enumeration."""

from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.analysis.forecasts.money import Money
from nnlogit_cli.analysis.forecasts.surplus import State, Surplus
from nnlogit_cli.analysis.marginal_utility.parameter_batch import ParameterBatch
from nnlogit_cli.arrays import Bools, Floats, Ints, blocks, stream
from nnlogit_cli.data.changes.scenarios import ScenarioData
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.errors import InputError
from nnlogit_cli.estimation.result import Fit

# The figures of a forecast, along its last axis. The last two are the same for all alternatives.
BEFORE, AFTER, CHANGE, LOGSUM, SURPLUS = range(5)

# An interval's width needs few digits, so about this many cases give it.
_INTERVAL_CASES, _SEGMENT_CASES = 20_000, 1_000
# With many alternatives, fewer do: those that have so many rows in all, and of each alternative.
_INTERVAL_ROWS, _NAME_ROWS = 400_000, 400


def _state(points: ParameterBatch, offsets: Floats, world: ScenarioData) -> State:
    """`offsets` (Q, J) move the constants. An added alternative has the utility and the nest of the
    one it copies."""
    shift, kernel = offsets[:, None, :, None], points.model.kernel
    v, available = points.utilities(world.data) + shift, world.available
    if world.added:
        copies = [(points.utilities(data) + shift)[:, :, [j]] for _, j, data in world.added]
        v = np.concatenate([v, *copies], axis=2)
        kernel = kernel.with_copies([j for _, j, _ in world.added])
    return State(v, available, kernel, points.choices(v, available, kernel))


def _by_name(values: Floats, data: ChoiceData, weights: Floats) -> Floats:
    """From (Q, J and any added, n) and weights (K, n) to the sums (Q, K, names)."""
    names, count = data.reported, len(data.alternatives)
    if names.index is None:
        return (values @ weights.T).mT
    own = np.stack([names.sums(values[:, :count], weight) for weight in weights], axis=1)
    return np.concatenate([own, (values[:, count:] @ weights.T).mT], axis=-1)


def moving_constants(dataset: Dataset) -> Bools:
    """Each alternative but the base."""
    names = dataset.data.alternatives
    return np.array([name != (dataset.spec.base or names[0]) for name in names])


def calibrate(fit: Fit, dataset: Dataset, targets: Floats | None) -> Floats:
    """(J,): what to add to each utility, 0 for the base, so that the shares meet the targets."""
    offsets, base = np.zeros(len(dataset.data.alternatives)), ScenarioData("base", dataset.data)
    if targets is None:
        return offsets
    if fit.model.kernel.is_ordered:
        raise InputError(
            "--calibrate: it moves the constants, and an ordered model has cuts instead. Choose "
            "other models with --models."
        )
    from scipy.optimize import root

    moving, point = moving_constants(dataset), ParameterBatch(fit)

    def probabilities(block: ScenarioData) -> Floats:
        return point.average(_state(point, offsets[None], block).choices.p, block.data)[0]

    def gaps(free: Floats) -> Floats:
        offsets[moving] = free
        p = fit.model.by_block(probabilities, base)
        logs = np.log(np.maximum(p @ base.data.weight, 1e-300) / targets)
        return logs[moving] - logs[~moving]

    found = root(gaps, offsets[moving], tol=1e-12, options={"factor": 1})
    if np.abs(gaps(found.x)).max() > 1e-7:
        raise InputError(
            "--calibrate: no constants give these shares. A share must lie between that of the "
            "cases with no other alternative and that of the cases that have this one."
        )
    return offsets


@dataclass(frozen=True)
class Forecaster:
    """A fit with the offsets to its constants, and what money is worth in it."""

    fit: Fit
    offsets: Floats
    money: Money | None
    is_calibrated: bool

    @property
    def point(self) -> Floats:
        return np.append(self.fit.theta, self.offsets)

    def total(self, world: ScenarioData, amounts: Floats) -> float:
        """Of one total's amounts (J, N), and nothing else."""
        point, found = ParameterBatch(self.fit), 0.0
        for cases in blocks(len(world), point.width):
            block = world[cases]
            [p] = point.average(_state(point, self.offsets[None], block).choices.p, block.data)
            found += float((p * amounts[:, cases]).sum(axis=0) @ block.data.weight)
        return found


@dataclass(frozen=True)
class Forecast:
    """The cases before and after a scenario, and how to sum them up.

    Its figures are (the pool then the segments, the shares then the totals, 5).
    """

    dataset: Dataset
    world: ScenarioData
    segments: Ints  # (N,)
    segment_count: int
    amounts: tuple[Floats, Floats]  # (T, J, N) of the totals, before and after

    @property
    def names(self) -> list[str]:
        """Whose shares it gives: the alternatives or their groups, then those that are added."""
        return [*self.world.data.reported.names, *(name for name, _, _ in self.world.added)]

    @property
    def share_count(self) -> int:
        return len(self.world.data.reported) + len(self.world.added)

    @property
    def changes_choice_sets(self) -> bool:
        return not np.array_equal(self.dataset.data.available, self.world.available)

    def means(self, own: Forecaster) -> Floats:
        return self.means_at(ParameterBatch(own.fit), own.offsets[None], own.money)[0]

    def means_at(self, points: ParameterBatch, offsets: Floats, money: Money | None) -> Floats:
        """(Q, ...)"""
        mass, sums = np.zeros(self.segment_count + 1), self._blank(len(points))
        shares, totals = sums[:, :, : self.share_count], sums[:, :, self.share_count :]
        wider = points.fit.for_unbounded_means()
        with_tails = points if wider is points.fit else ParameterBatch(wider, points.thetas)
        for cases in blocks(len(self.dataset), points.width):
            data, world, weights = self.dataset.data[cases], self.world[cases], self._weights(cases)
            worlds = ScenarioData("base", data), world
            states = [_state(points, offsets, own) for own in worlds]
            mass += weights.sum(axis=1)
            for key, state, own in zip((BEFORE, AFTER), states, worlds, strict=True):
                p = points.average(state.choices.p, own.data)
                summed = _by_name(p, own.data, weights)
                shares[:, :, : summed.shape[-1], key] += summed
                counted = np.einsum("qjn,tjn->qtn", p, self.amounts[key][..., cases])
                totals[..., key] += (counted @ weights.T).mT
            if with_tails is not points:
                states = [_state(with_tails, offsets, own) for own in worlds]
            with np.errstate(invalid="ignore"):  # infinite gains and losses make NaN
                sums[..., LOGSUM:] += self._welfare(with_tails, money, cases, *states)[:, :, None]
        shares /= mass[:, None, None]
        sums[..., CHANGE] = sums[..., AFTER] - sums[..., BEFORE]
        totals[..., LOGSUM:] = 0
        return sums

    def _welfare(
        self, points: ParameterBatch, money: Money | None, cases: slice, before: State, after: State
    ) -> Floats:
        """(Q, the pool then the segments, 2): the sums of the changes in the logsum and in surplus
        over these cases, or NaN for one that the model lacks."""
        world, weights = self.world[cases], self._weights(cases)
        found = np.full((len(points), len(weights), 2), np.nan)
        if before.choices.logsum is not None:
            changes = points.average(after.logsum - before.logsum, world.data)
            found[..., 0] = changes[:, 0] @ weights.T
        if money:
            surplus = Surplus(money, points, self.dataset[cases], world, before, after, weights)
            found[..., 1] = surplus.sums()
        return found

    def limits(self, calibrated: Floats | None) -> tuple[Floats, Floats]:
        """The least and the most that each figure could be, whatever people chose among what they
        have. The pool's base shares are given, where they are `calibrated` to these figures."""
        mass, ends = np.zeros(self.segment_count + 1), self._blank(2)
        for cases in blocks(len(self.dataset), len(self.world.alternatives)):
            data, weights = self.dataset.data[cases], self._weights(cases)
            mass += weights.sum(axis=1)
            world = self.world[cases]
            sides = (BEFORE, data, data.available), (AFTER, world.data, world.available)
            for key, own, offered in sides:
                shares = np.array([offered & (offered.sum(axis=0) == 1), offered], dtype=float)
                summed = np.minimum(_by_name(shares, own, weights), weights.sum(axis=1)[:, None])
                ends[:, :, : summed.shape[-1], key] += summed
                amounts = self.amounts[key][..., cases]
                least = amounts.min(axis=1, where=offered, initial=np.inf)
                most = amounts.max(axis=1, where=offered, initial=-np.inf)
                ends[:, :, self.share_count :, key] += (np.array([least, most]) @ weights.T).mT
        ends[:, :, : self.share_count] /= mass[:, None, None]
        if calibrated is not None:
            ends[:, 0, : self.share_count, BEFORE] = calibrated[0, : self.share_count, BEFORE]
        ends[..., CHANGE] = ends[..., AFTER] - ends[::-1, ..., BEFORE]
        ends[0, ..., LOGSUM:], ends[1, ..., LOGSUM:] = -np.inf, np.inf
        return ends[0], ends[1]

    def sample(self) -> "Forecast":
        """A random sample, with enough of each segment, weighted back to the whole."""
        width = len(self.dataset.data.alternatives)
        wanted = min(_INTERVAL_CASES, _INTERVAL_ROWS // width)
        wanted = max(wanted, _NAME_ROWS * max(self.share_count // width, 1))
        if len(self.dataset) <= wanted:
            return self
        sizes = np.bincount(self.segments)[self.segments]
        chance = np.clip(min(_SEGMENT_CASES, wanted) / sizes, wanted / len(sizes), 1)
        weight = self.dataset.data.weight
        chance = np.clip(wanted * weight / weight.sum(), chance, 1)
        rows = np.flatnonzero(
            stream(self.dataset.spec.seed, "intervals").random(len(sizes)) < chance
        )
        part = self.dataset[rows]
        part = replace(part, data=replace(part.data, weight=part.data.weight / chance[rows]))
        amounts = self.amounts[BEFORE].take(rows, axis=-1), self.amounts[AFTER].take(rows, axis=-1)
        return Forecast(part, self.world[rows], self.segments[rows], self.segment_count, amounts)

    def _blank(self, count: int) -> Floats:
        rows = self.share_count + len(self.amounts[AFTER])
        return np.zeros((count, self.segment_count + 1, rows, 5))

    def _weights(self, cases: slice) -> Floats:
        """(the pool then the segments, n)"""
        weight, groups = self.dataset.data.weight[cases], np.arange(self.segment_count)[:, None]
        return np.vstack([weight, (self.segments[cases] == groups) * weight])

"""Shares and consumer surplus under a scenario, by sample enumeration."""

from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.analysis.points import Points
from nnlogit_cli.analysis.surplus import Money, State
from nnlogit_cli.arrays import Bools, Floats, Ints, blocks, stream
from nnlogit_cli.data.changes import World
from nnlogit_cli.data.survey import Survey
from nnlogit_cli.errors import InputError
from nnlogit_cli.estimation import delta_method
from nnlogit_cli.estimation.result import Fit

# The figures of a forecast, along its last axis. The last two are the same for all alternatives.
BEFORE, AFTER, CHANGE, LOGSUM, SURPLUS = range(5)

# An interval's width needs few digits, so about this many cases give it.
_INTERVAL_CASES, _SEGMENT_CASES = 20_000, 1_000


def _state(points: Points, offsets: Floats, world: World) -> State:
    """`offsets` (Q, J) move the constants. An added alternative has the utility and the nest of the
    one it copies."""
    shift, kernel = offsets[:, None, :, None], points.model.kernel
    v, available = points.utilities(world.data) + shift, world.available
    if world.added:
        copies = [(points.utilities(data) + shift)[:, :, [j]] for _, j, data in world.added]
        v = np.concatenate([v, *copies], axis=2)
        kernel = kernel.with_copies([j for _, j, _ in world.added])
    return State(v, available, kernel, points.choices(v, available, kernel))


def _moving_constants(survey: Survey) -> Bools:
    """Each alternative but the base."""
    names = survey.data.alternatives
    return np.array([name != (survey.spec.base or names[0]) for name in names])


def calibrate(fit: Fit, survey: Survey, targets: Floats | None) -> Floats:
    """(J,): what to add to each utility, 0 for the base, so that the shares meet the targets."""
    offsets, base = np.zeros(len(survey.data.alternatives)), World("base", survey.data)
    if targets is None:
        return offsets
    if fit.model.kernel.is_ordered:
        raise InputError(
            "--calibrate: it moves the constants, and an ordered model has cuts instead. Choose "
            "other models with --models."
        )
    from scipy.optimize import root

    moving, point = _moving_constants(survey), Points(fit)

    def probabilities(block: World) -> Floats:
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
class Forecast:
    """The cases before and after a scenario, and how to sum them up."""

    survey: Survey
    world: World
    segments: Ints  # (N,)
    segment_count: int

    def means(self, fit: Fit, offsets: Floats, money: Money | None) -> Floats:
        """(the pool then the segments, the world's alternatives, 5)"""
        return self._means(Points(fit), offsets[None], money)[0]

    def errors(self, fit: Fit, offsets: Floats, money: Money | None, calibrated: bool) -> Floats:
        """Of `means`, by the delta method. Calibrated constants move to hold the base shares."""
        assert fit.covariance is not None
        size, moving = len(fit.theta), _moving_constants(self.survey) & calibrated
        sample = self._sample()
        slopes = delta_method.jacobian(
            lambda at: sample._means(Points(fit, at[:, :size]), at[:, size:], money),
            np.append(fit.theta, offsets),
            np.append(delta_method.steps(fit.covariance, 1e-4), 1e-5 * moving),
        )
        slopes, by_offset = slopes[..., :size], slopes[..., size:][..., moving]
        if calibrated:
            shares = 0, np.flatnonzero(moving), BEFORE
            slopes -= by_offset @ np.linalg.lstsq(by_offset[shares], slopes[shares])[0]
        return delta_method.standard_errors(slopes, fit.covariance)

    def _means(self, points: Points, offsets: Floats, money: Money | None) -> Floats:
        mass = np.zeros(self.segment_count + 1)
        totals = np.zeros((len(points), len(mass), len(self.world.alternatives), 5))
        groups = np.arange(self.segment_count)[:, None]
        for cases in blocks(len(self.survey), points.width):
            data, world = self.survey.data[cases], self.world[cases]
            before, after = (_state(points, offsets, w) for w in (World("base", data), world))
            weights = np.vstack([data.weight, (self.segments[cases] == groups) * data.weight])
            mass += weights.sum(axis=1)
            figures = {BEFORE: before.choices.p, AFTER: after.choices.p}
            if before.choices.logsum is not None and after.choices.logsum is not None:
                figures[LOGSUM] = after.choices.logsum - before.choices.logsum
            if money:
                figures[SURPLUS] = money.surplus(points, self.survey[cases], world, before, after)
            for key, values in figures.items():
                own = slice(len(data.alternatives) if key == BEFORE else None)
                summed = points.average(values, data if key == BEFORE else world.data) @ weights.T
                totals[:, :, own, key] += summed.mT
        totals[..., CHANGE] = totals[..., AFTER] - totals[..., BEFORE]
        totals[..., [key for key in (LOGSUM, SURPLUS) if key not in figures]] = np.nan
        return totals / mass[:, None, None]

    def _sample(self) -> "Forecast":
        """A random sample, with enough of each segment, weighted back to the whole."""
        if len(self.survey) <= _INTERVAL_CASES:
            return self
        sizes = np.bincount(self.segments)[self.segments]
        chance = np.clip(_SEGMENT_CASES / sizes, _INTERVAL_CASES / len(sizes), 1)
        rows = np.flatnonzero(
            stream(self.survey.spec.seed, "intervals").random(len(sizes)) < chance
        )
        part = self.survey[rows]
        part = replace(part, data=replace(part.data, weight=part.data.weight / chance[rows]))
        return replace(self, survey=part, world=self.world[rows], segments=self.segments[rows])

"""Shares and consumer surplus under a scenario, by sample enumeration."""

from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.analysis.coefficients import delta_steps, inconsistency, standard_errors
from nnlogit_cli.analysis.slopes import own_column, own_slopes, uses
from nnlogit_cli.arrays import Bools, Floats, Ints, blocks, stream
from nnlogit_cli.data.changes import World
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.survey import Survey
from nnlogit_cli.errors import InputError
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.kernels import Choices
from nnlogit_cli.models.kernels.logit import closure

# The figures of a forecast, along its last axis. The last two are the same for all alternatives.
BEFORE, AFTER, CHANGE, LOGSUM, SURPLUS = range(5)

# An interval's width needs few digits, so about this many cases give it.
_INTERVAL_CASES, _SEGMENT_CASES = 20_000, 1_000


class _Points:
    """One model at Q values of its parameters and of the offsets to its constants, which all go
    through one forward pass."""

    def __init__(self, fit: Fit, thetas: Floats, offsets: Floats) -> None:
        self.model, self.offsets = fit.model, offsets[:, None, :, None]
        self.fits = [replace(fit, theta=theta) for theta in thetas]
        self.coefficients = np.concatenate([fit.model.coefficients(theta) for theta in thetas])
        self.lambdas = thetas[:, None, fit.model.lambdas]
        self.width = max(fit.model.width, len(self.coefficients) * offsets.shape[1])

    def choices(self, world: World) -> Choices:
        """(Q, S, J, n). An added alternative has the utility and the nest of the one it copies."""
        v, kernel = self._utilities(world.data), self.model.kernel
        if world.added:
            copies = [self._utilities(data)[:, :, [j]] for _, j, data in world.added]
            v = np.concatenate([v, *copies], axis=2)
            kernel = kernel.with_copies([j for _, j, _ in world.added])
        return kernel.forward(v, closure(world.available), self.lambdas)

    def _utilities(self, data: ChoiceData) -> Floats:
        utility = self.model.utility
        v = utility.forward(self.coefficients, utility.inputs(data))[0]
        return v.reshape(len(self.fits), -1, *v.shape[1:]) + self.offsets


def _moving_constants(survey: Survey) -> Bools:
    """Each alternative but the base."""
    names = survey.data.alternatives
    return np.array([name != (survey.spec.base or names[0]) for name in names])


def calibrate(fit: Fit, survey: Survey, targets: Floats | None) -> Floats:
    """(J,): what to add to each utility, 0 for the base, so that the shares meet the targets."""
    offsets, base = np.zeros(len(survey.data.alternatives)), World("base", survey.data)
    if targets is None:
        return offsets
    from scipy.optimize import root

    moving = _moving_constants(survey)

    def gaps(free: Floats) -> Floats:
        offsets[moving] = free
        point = _Points(fit, fit.theta[None], offsets[None])
        p = fit.model.by_block(lambda block: point.choices(block).p[0].mean(axis=0), base)
        logs = np.log(np.maximum(p @ base.data.weight, 1e-300) / targets)
        return logs[moving] - logs[~moving]

    found = root(gaps, offsets[moving], tol=1e-12, options={"factor": 1})
    if np.abs(gaps(found.x)).max() > 1e-7:
        raise InputError(
            "--calibrate: no constants give these shares. A share must lie between that of the "
            "cases with no other alternative and that of the cases that have this one."
        )
    return offsets


def money(survey: Survey) -> str | None:
    """The attribute that the spec names, or the one beneath all its ratios, or `cost`."""
    spec = survey.spec
    denominators = {ratio.per for ratio in spec.ratios.values()}
    if spec.money or len(denominators) == 1:
        return spec.money or denominators.pop()
    return "cost" if any(feature.name == "cost" for feature in survey.data.attributes) else None


def no_surplus(fit: Fit, survey: Survey) -> str | None:
    """Why this model gives no consumer surplus in money, if it gives none."""
    name, data = money(survey), survey.data
    if reason := inconsistency(fit, data):
        return f"it is not consistent with utility maximisation ({reason})"
    if name is None or not uses(fit, data.attribute(name)):
        return "it has no cost attribute (name one with `money:`)"
    if not _in_proportion(fit, survey, name):
        return (
            f"cost does not enter it through {name} alone and in proportion, so money has no one "
            "value"
        )
    a = data.attribute(name)
    if ((own_slopes(fit, survey, a).max(axis=0) >= 0) & data.available)[data.defined[a]].any():
        return f"{name} does not lower utility for everyone"
    return None


def _in_proportion(fit: Fit, survey: Survey, name: str) -> bool:
    """The attribute is a multiple of its column, which the model reads through no other."""
    used = {f.variable for a, f in enumerate(survey.data.attributes) if uses(fit, a)} - {name}
    formulas = survey.formulas.attributes
    own = [f for f in formulas if f.variable == name]
    others = {
        (f.alternative, c) for f in formulas if f.variable in used for c in f.expression.columns
    }
    return all(
        f.expression.is_linear and (f.alternative, own_column(survey, f)) not in others for f in own
    )


@dataclass(frozen=True)
class Forecast:
    """The cases before and after a scenario, and how to sum them up."""

    survey: Survey
    world: World
    segments: Ints  # (N,)
    segment_count: int

    def means(self, fit: Fit, offsets: Floats, surplus: bool) -> Floats:
        """(the pool then the segments, the world's alternatives, 5)"""
        return self._means(_Points(fit, fit.theta[None], offsets[None]), surplus)[0]

    def errors(self, fit: Fit, offsets: Floats, surplus: bool, calibrated: bool) -> Floats:
        """Of `means`, by the delta method. Calibrated constants move to hold the base shares."""
        assert fit.covariance is not None
        size, moving = len(fit.theta), _moving_constants(self.survey) & calibrated
        steps = np.append(delta_steps(fit.covariance), 1e-6 * moving)
        at = np.append(fit.theta, offsets) + np.vstack([0 * steps, np.diag(steps)[steps > 0]])
        found = self._sample()._means(_Points(fit, at[:, :size], at[:, size:]), surplus)
        slopes = np.zeros((*found.shape[1:], len(steps)))
        slopes[..., steps > 0] = np.moveaxis(found[1:] - found[0], 0, -1) / steps[steps > 0]
        slopes, by_offset = slopes[..., :size], slopes[..., size:][..., moving]
        if calibrated:
            shares = 0, np.flatnonzero(moving), BEFORE
            slopes -= by_offset @ np.linalg.lstsq(by_offset[shares], slopes[shares])[0]
        return standard_errors(slopes, fit.covariance)

    def _means(self, points: _Points, surplus: bool) -> Floats:
        base, groups = World("base", self.survey.data), np.arange(self.segment_count)[:, None]
        mass = np.zeros(self.segment_count + 1)
        totals = np.zeros((len(points.fits), len(mass), len(self.world.alternatives), 5))
        cash = _Money(points.fits, self.survey) if surplus else None
        for cases in blocks(len(base), points.width):
            before, after = points.choices(base[cases]), points.choices(self.world[cases])
            weight = base.data.weight[cases]
            weights = np.vstack([weight, (self.segments[cases] == groups) * weight])
            gain = after.logsum - before.logsum
            worth = cash.utility(before, cases) if cash else np.nan
            mass += weights.sum(axis=1)
            totals[:, :, : len(base.alternatives), BEFORE] += _summed(before.p, weights)
            totals[..., AFTER] += _summed(after.p, weights)
            totals[..., LOGSUM] += _summed(gain, weights)
            totals[..., SURPLUS] += _summed(gain / worth, weights)
        totals[..., CHANGE] = totals[..., AFTER] - totals[..., BEFORE]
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


def _summed(values: Floats, weights: Floats) -> Floats:
    """From (Q, S, J, n) and (G, n) to (Q, G, J), averaged over tastes."""
    return (values @ weights.T).mean(axis=1).mT


class _Money:
    """What a unit of money is worth in utility, on the logsum's scale."""

    def __init__(self, fits: list[Fit], survey: Survey) -> None:
        a = survey.data.attribute(str(money(survey)))
        slopes = np.array([self._slopes(fit, survey, a) for fit in fits])
        self.slopes = np.broadcast_to(slopes, (*slopes.shape[:-1], len(survey)))
        self.priced = survey.data.defined[a][:, None]

    @staticmethod
    def _slopes(fit: Fit, survey: Survey, a: int) -> Floats:
        data, kernel, slopes = survey.data, fit.model.kernel, own_slopes(fit, survey, a)
        if slopes.shape[-1] > 1:  # a network has no slope where the alternative is not offered
            offered = data.available & data.defined[a][:, None]
            slopes = np.where(offered, slopes, slopes[0, offered].mean())
        if kernel.shift_invariant:
            return slopes
        return slopes * kernel.branch_lambdas(fit.theta[fit.model.lambdas])[:, None]

    def utility(self, before: Choices, cases: slice) -> Floats:
        """(Q, S, 1, n): averaged by probability over the alternatives that have a cost."""
        weights = (before.p + 1e-200) * self.priced
        total = (weights * self.slopes[..., cases]).sum(axis=2, keepdims=True)
        return -total / weights.sum(axis=2, keepdims=True)

"""Shares and consumer surplus under a scenario, by sample enumeration."""

from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.analysis.coefficients import delta_steps, inconsistency, jacobian, standard_errors
from nnlogit_cli.analysis.slopes import own_column, own_slopes, uses
from nnlogit_cli.arrays import Floats, Ints, blocks, stream
from nnlogit_cli.data.changes import World
from nnlogit_cli.data.survey import Survey
from nnlogit_cli.errors import InputError
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.kernels import Choices
from nnlogit_cli.models.kernels.logit import closure

# The figures of a forecast, along its last axis. The last two are the same for all alternatives.
BEFORE, AFTER, CHANGE, LOGSUM, SURPLUS = range(5)

# An interval's width needs few digits, so about this many cases give it.
_INTERVAL_CASES, _SEGMENT_CASES = 20_000, 1_000


def choices(fit: Fit, world: World, offsets: Floats) -> Choices:
    """An added alternative has the utility, the offset and the nest of the one that it copies."""
    model, theta = fit.model, fit.theta
    copied = [j for _, j, _ in world.added]
    v = [
        model.utilities(theta, world.data),
        *(model.utilities(theta, d)[:, [j]] for _, j, d in world.added),
    ]
    total = np.concatenate(v, axis=1) + np.append(offsets, offsets[copied])[:, None]
    kernel = model.kernel.with_copies(copied) if copied else model.kernel
    return kernel.forward(total, closure(world.available), theta[model.lambdas])


def _moving_constants(survey: Survey) -> Floats:
    """(J,): 1 for each alternative but the base."""
    names = survey.data.alternatives
    return np.array([name != (survey.spec.base or names[0]) for name in names], dtype=float)


def calibrate(fit: Fit, survey: Survey, targets: Floats | None) -> Floats:
    """(J,): what to add to each utility, 0 for the base, so that the shares meet the targets."""
    offsets, base = np.zeros(len(survey.data.alternatives)), World("base", survey.data)
    if targets is None:
        return offsets
    from scipy.optimize import root

    moving = _moving_constants(survey) > 0

    def gaps(free: Floats) -> Floats:
        offsets[moving] = free
        p = fit.model.by_block(lambda block: choices(fit, block, offsets).p.mean(axis=0), base)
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
        base, groups = World("base", self.survey.data), np.arange(self.segment_count)[:, None]
        totals = np.zeros((self.segment_count + 1, len(self.world.alternatives), 5))
        mass, slopes = np.zeros(len(totals)), _cost_slopes(fit, self.survey) if surplus else None
        for cases in blocks(len(base), fit.model.width):
            before, after = (choices(fit, world[cases], offsets) for world in (base, self.world))
            weight = base.data.weight[cases]
            weights = np.vstack([weight, (self.segments[cases] == groups) * weight])
            gain = (after.logsum - before.logsum)[:, 0]
            worth = np.nan if slopes is None else _worth(before, slopes[0][..., cases], slopes[1])
            mass += weights.sum(axis=1)
            totals[:, : len(offsets), BEFORE] += weights @ before.p.mean(axis=0).T
            totals[..., AFTER] += weights @ after.p.mean(axis=0).T
            totals[..., LOGSUM] += weights @ gain.mean(axis=0)[:, None]
            totals[..., SURPLUS] += weights @ (gain / worth).mean(axis=0)[:, None]
        totals[..., CHANGE] = totals[..., AFTER] - totals[..., BEFORE]
        return totals / mass[:, None, None]

    def errors(self, fit: Fit, offsets: Floats, surplus: bool, calibrated: bool) -> Floats:
        """Of `means`, by the delta method. Calibrated constants move to hold the base shares."""
        assert fit.covariance is not None
        sample = self._sample()
        slopes = jacobian(
            lambda theta: sample.means(replace(fit, theta=theta), offsets, surplus),
            fit.theta,
            delta_steps(fit.covariance),
        )
        if calibrated:
            steps = 1e-6 * _moving_constants(self.survey)
            moving = np.flatnonzero(steps)
            moved = jacobian(lambda o: sample.means(fit, o, surplus), offsets, steps)[..., moving]
            slopes -= (
                moved @ np.linalg.lstsq(moved[0, moving, BEFORE], slopes[0, moving, BEFORE])[0]
            )
        return standard_errors(slopes, fit.covariance)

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


def _cost_slopes(fit: Fit, survey: Survey) -> tuple[Floats, Floats]:
    """The slope in cost of each utility, on the logsum's scale, (S, J, N); and which have one."""
    data, kernel = survey.data, fit.model.kernel
    a = data.attribute(str(money(survey)))
    slopes = own_slopes(fit, survey, a)
    if slopes.shape[-1] > 1:  # a network has no slope of its own where the alternative is closed
        offered = data.available & data.defined[a][:, None]
        slopes = np.where(offered, slopes, slopes[0, offered].mean())
    if not kernel.shift_invariant:
        slopes = slopes * kernel.branch_lambdas(fit.theta[fit.model.lambdas])[:, None]
    return np.broadcast_to(slopes, (*slopes.shape[:2], len(data))), data.defined[a]


def _worth(before: Choices, slopes: Floats, priced: Floats) -> Floats:
    """The utility of money, (S, n): averaged by probability over the alternatives with a cost."""
    weights = (before.p + 1e-200) * priced[:, None]
    return -(weights * slopes).sum(axis=1) / weights.sum(axis=1)

"""Shares and consumer surplus under a scenario, by sample enumeration."""

from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.analysis.coefficients import inconsistency
from nnlogit_cli.analysis.slopes import own_slopes, uses
from nnlogit_cli.arrays import Floats, Ints, blocks
from nnlogit_cli.data.changes import World
from nnlogit_cli.data.survey import Survey
from nnlogit_cli.errors import EstimationError
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.kernels import Choices
from nnlogit_cli.models.kernels.logit import closure
from nnlogit_cli.models.utilities import Linear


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


def calibrate(fit: Fit, base: World, targets: Floats, name: str) -> Floats:
    """(J,): what to add to each utility, 0 for the first, so that the shares meet the targets."""
    from scipy.optimize import root

    def gaps(free: Floats) -> Floats:
        p = fit.model.by_block(
            lambda block: choices(fit, block, np.append(0, free)).p.mean(axis=0), base
        )
        logs = np.log(np.maximum(p @ base.data.weight, 1e-300) / targets)
        return logs[1:] - logs[0]

    found = root(gaps, np.zeros(len(targets) - 1), tol=1e-12, options={"factor": 1})
    if np.abs(found.fun).max() > 1e-7:
        raise EstimationError(
            f"--calibrate: no constants give {name} these shares. A share must lie between that of "
            "the cases with no other alternative and that of the cases that have this one."
        )
    return np.append(0, found.x)


def money(survey: Survey) -> str | None:
    spec = survey.spec
    denominators = {ratio.per for ratio in spec.ratios.values()}
    implied = (
        denominators.pop()
        if len(denominators) == 1
        else "cost"
        if "cost" in spec.attributes
        else None
    )
    return spec.money or implied


def no_surplus(fit: Fit, survey: Survey) -> str | None:
    """Why this model gives no consumer surplus in money, if it gives none."""
    name = money(survey)
    if reason := inconsistency(fit, survey.data):
        return f"it is not consistent with utility maximisation ({reason})"
    if name is None or not uses(fit, survey.data.attribute(name)):
        return "it has no cost attribute (name one with `money:`)"
    a, formulas = survey.data.attribute(name), survey.formulas.attributes
    own = [f for f in formulas if f.variable == name]
    leading = {(f.alternative, column) for f in own for column in f.expression.smooth_columns[:1]}
    others = {
        (f.alternative, c) for f in formulas if f.variable != name for c in f.expression.columns
    }
    if leading & others or not all(f.expression.is_linear for f in own):
        return (
            f"cost does not enter it through {name} alone and in proportion, so money has no one "
            "value"
        )
    offered = survey.data.available & survey.data.defined[a][:, None]
    if ((own_slopes(fit, survey, a).max(axis=0) >= 0) & offered).any():
        return f"{name} does not lower utility for everyone"
    return None


@dataclass(frozen=True)
class Forecast:
    """The cases before and after some scenarios, and how to sum them up."""

    survey: Survey
    worlds: list[World]
    segments: Ints  # (N,)
    segment_count: int
    targets: Floats | None

    def every(self, step: int) -> "Forecast":
        """A systematic sample that keeps a case of each segment."""
        rows = np.union1d(
            np.arange(0, len(self.survey), step), np.unique(self.segments, return_index=True)[1]
        )
        worlds = [world[rows] for world in self.worlds]
        return replace(self, survey=self.survey[rows], worlds=worlds, segments=self.segments[rows])

    def means(self, fit: Fit, name: str, surplus: bool) -> Floats:
        """(worlds, the pool then the segments, most alternatives, 3 + 2).

        For each alternative, the share before, the share after and the change; then, the same
        for all alternatives, the change in the logsum and in consumer surplus.
        """
        base, count = World("base", self.survey.data), len(self.survey.data.alternatives)
        offsets = (
            np.zeros(count) if self.targets is None else calibrate(fit, base, self.targets, name)
        )
        widest = max(len(world.alternatives) for world in self.worlds)
        totals = np.zeros((len(self.worlds), self.segment_count + 1, widest, 5))
        groups, mass = np.arange(self.segment_count)[:, None], np.zeros(self.segment_count + 1)
        for cases in blocks(len(base), fit.model.width):
            before = choices(fit, base[cases], offsets)
            weights = (
                np.vstack([np.ones(len(base[cases])), self.segments[cases] == groups])
                * base.data.weight[cases]
            )
            mass += weights.sum(axis=1)
            worth = _marginal_utility(fit, self.survey[cases], before) if surplus else np.nan
            totals[:, :, :count, 0] += weights @ before.p.mean(axis=0).T
            for total, world in zip(totals, self.worlds, strict=True):
                after = choices(fit, world[cases], offsets)
                gain = (after.logsum - before.logsum)[:, 0]
                total[:, : len(world.alternatives), 1] += weights @ after.p.mean(axis=0).T
                total[:, :, 3:] += (weights @ np.stack([gain, gain / worth]).mean(axis=1).T)[
                    :, None
                ]
        totals[..., 2] = totals[..., 1] - totals[..., 0]
        return totals / mass[:, None, None]


def _marginal_utility(fit: Fit, block: Survey, before: Choices) -> Floats:
    """Of money, (S, n): minus the slope in cost, averaged over the alternatives with a cost."""
    a = block.data.attribute(str(money(block)))
    slopes, kernel = own_slopes(fit, block, a), fit.model.kernel
    if not kernel.shift_invariant:
        slopes = slopes * kernel.branch_lambdas(fit.theta[fit.model.lambdas])[:, None]
    weights = (before.p + 1e-200) * block.data.defined[a][:, None]
    worth = -(weights * slopes).sum(axis=1) / weights.sum(axis=1)
    linear = isinstance(fit.model.utility, Linear)
    return worth if linear else np.where(worth > 0, worth, np.median(worth))

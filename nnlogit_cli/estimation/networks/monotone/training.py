"""Trains members of the monotone network, each from the sign-bounded logit on the curves."""

import math
from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.arrays import Floats, run_starts, stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.fixed_coefficients.fit import fit_at, fit_classical
from nnlogit_cli.estimation.identification.networks import require_information
from nnlogit_cli.estimation.likelihood import Likelihood
from nnlogit_cli.estimation.networks.canonical_order import in_name_order
from nnlogit_cli.estimation.networks.monotone.smoothing import fit_curves
from nnlogit_cli.estimation.optimisers.adam import TrainingCases, batches, train
from nnlogit_cli.estimation.optimisers.newton import newton
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models import variables as parts
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.networks.monotone import Monotone
from nnlogit_cli.models.networks.preparation import Preparation
from nnlogit_cli.spec.selection import ModelRequest

_FLOOR, _LEAST_SLOPE = 0.1, 0.01  # of a signed b: a share of the logit's, and per deviation
_SAMPLE, MANY_CASES = 5000, 20_000


@dataclass(frozen=True)
class Schedule:
    epochs: int
    fewest_steps: int
    most_steps: int

    def of(self, cases: int) -> tuple[int, float, int]:
        """The size of a batch, the first rate, and the number of steps."""
        batch, rate = (256, 0.03) if cases < MANY_CASES else (512, 0.018)
        steps = self.epochs * math.ceil(cases / batch)
        fewest = min(self.fewest_steps, max(5 * steps, self.fewest_steps // 2))  # for tiny data
        return batch, rate, min(max(steps, fewest), self.most_steps)


@dataclass(frozen=True)
class Candidate:
    nodes: int = 0
    penalty: float = 0.0
    characteristic_penalty: float = 0.0
    blend: float = 0.0  # 0 is the logit


@dataclass(frozen=True)
class Start:
    """A network's inputs on some prepared rows, and the logit that its training starts from."""

    utility: Monotone
    logit: Fit
    held: tuple[str, ...]  # the lambdas that ran away
    mixed: Fit | None = None  # that logit with random constants, which then takes its place

    @classmethod
    def on(cls, data: ChoiceData, request: ModelRequest, near: "Start | None" = None) -> "Start":
        """A signed coefficient below the least slope is held there, and so is a runaway lambda."""
        utility, fixed, held = Monotone.on(request, data), dict(request.settings.fixed), list[str]()
        names = [data.attributes[a].name for a in utility.attributes]
        plain = replace(request.without_left_out(), is_lenient=True)
        fit = near.logit if near else None
        while True:
            fit = _logit(data, utility.as_linear(plain, data, fixed=fixed, random={}), fit)
            slopes = _as_network(utility, fit)
            low = [a for a, s in enumerate(utility.signs) if s and slopes[a] < 0.999 * _LEAST_SLOPE]
            worst = sorted(low, key=lambda a: slopes[a])[:1]
            runaway = fit.model.parameters.runaway_scales(fit.theta)
            if not worst and not runaway:
                return cls(utility, fit, tuple(held))
            held += runaway
            fixed = fixed | runaway | {names[a]: _LEAST_SLOPE * utility.scales[a] for a in worst}

    def with_tastes(self, data: ChoiceData, request: ModelRequest) -> "Start":
        """With the logit's constants random, where the request's are."""
        if not request.settings.random:
            return self
        from nnlogit_cli.estimation.mixed.fit import fit_from
        from nnlogit_cli.estimation.mixed.simulated import ROUGH_DRAWS
        from nnlogit_cli.estimation.mixed.start import MixedStart

        rough = replace(request.without_left_out(), is_lenient=True)
        rough = rough.as_linear(fixed=dict(self.logit.model.fixed), draws=ROUGH_DRAWS)
        model, logit = Model.build(rough, data), self.logit
        if model.utility.has_ordered_constant:  # which the logit has no need of
            utility = logit.model.utility.with_ordered_constant()
            theta = np.insert(logit.theta, utility.size - 1, 0)
            logit = Fit(replace(logit.model, utility=utility), theta)
        model = replace(model, utility=logit.model.utility)
        start = MixedStart.from_plain(model, logit, data)
        return replace(self, mixed=fit_from(model, start, data, rough))


def _logit(data: ChoiceData, request: ModelRequest, near: Fit | None) -> Fit:
    """On many cases, a sample shows which rare levels to hold finite, which is the slow part."""
    if len(data) < 3 * _SAMPLE:
        return fit_classical(data, request)
    some = np.arange(0, len(data), len(data) // _SAMPLE)
    near = near or fit_classical(data.sample(some), request)
    model = replace(near.model, fixed=request.settings.fixed)
    start = model.parameters.with_fixed_values(near.theta)
    point, converged = newton(Likelihood(model, data), start)
    return fit_at(model, point, True, request) if converged else fit_classical(data, request)


def _as_network(utility: Monotone, logit: Fit) -> Floats:
    return utility.from_linear(logit.model.utility, logit.theta[logit.model.utility_part])


@dataclass(frozen=True)
class MonotoneSetup:
    """What all the jobs of one fit share."""

    preparation: Preparation
    start: Start
    curved: tuple[str, ...]  # the attributes that have curves
    cases_a_respondent: float
    base: int  # among the alternatives in the order of their names

    def rows(self, data: ChoiceData, request: ModelRequest) -> ChoiceData:
        return self.preparation.applied(in_name_order(data, request))


def monotone_setup(data: ChoiceData, request: ModelRequest) -> MonotoneSetup:
    require_information(request, Model.build(request, data, mixed=False), data)
    base, data = data.alternatives[request.base], in_name_order(data, request)
    # Only random constants make a fit depend on the base.
    request = replace(request, base=data.alternatives.index(base) if request.settings.random else 0)
    preparation = Preparation.of(data)
    straight = preparation.applied(data)
    start = Start.on(straight, request)
    if curves := fit_curves(start.logit, straight):
        preparation = replace(preparation, curves=curves)
        start = Start.on(preparation.applied(data), request, start)
    start = start.with_tastes(preparation.applied(data), request)
    curved = tuple(data.attributes[curve.row].name for curve in curves)
    length = data.weight.sum() / (data.units().max() + 1)
    return MonotoneSetup(preparation, start, curved, length, request.base)


class Trainer:
    """Of members with so many nodes."""

    def __init__(self, start: Start, request: ModelRequest, nodes: int) -> None:
        self.utility, logit = replace(start.utility, nodes=nodes), start.mixed or start.logit
        self.mixed = start.mixed
        self.model = Model(self.utility, logit.model.kernel, fixed=request.settings.fixed)
        theta = _as_network(self.utility, logit)
        if self.model.kernel.shift_invariant:  # so that the penalty favours no alternative
            for part in parts.unpack(theta, self.utility.shapes)[1:3]:
                part -= part.mean(axis=0)
        slopes = theta[: len(self.utility.attributes)]
        self.lower = self.utility.lower(np.maximum(_FLOOR * slopes, _LEAST_SLOPE))
        if self.mixed:  # whose slopes no loop has held to their signs
            theta = np.maximum(theta, self.lower)
        self.logit = np.append(theta, logit.theta[logit.model.kernel_part])

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        """With a lambda above 1, a fall in a rival's V could lower an alternative's probability."""
        table = self.model.parameters
        lower, upper = (bound.copy() for bound in table.usual)
        lower[self.model.utility_part] = self.lower
        if self.utility.reads_rivals:
            upper[table.scales] = 1
        return lower, upper

    def train(
        self,
        data: ChoiceData,
        candidates: list[Candidate],
        schedule: Schedule,
        random: np.random.Generator,
    ) -> Floats:
        size, linear = self.utility.size, parts.count(self.utility.shapes[:3])
        penalty = np.zeros((len(candidates), self.model.size))
        penalty[:, :size] = [
            self.utility.penalty(c.penalty, c.characteristic_penalty) for c in candidates
        ]
        theta = np.tile(self.logit, (len(candidates), 1)).astype(np.float32)
        drawn = random.normal(0, 0.1, (len(candidates), size - linear))
        theta[:, linear:size] = np.where(self.lower[linear:] == 0, np.abs(drawn), drawn)
        likelihood = Likelihood(self.model, data, np.float32, penalty)
        cases = self._cases(likelihood)
        people = data.units() if self.mixed else None
        batch, rate, steps = schedule.of(len(data))
        for _ in train(likelihood, theta, batch, rate, random, self.bounds, steps, people, cases):
            pass
        return theta.astype(float)

    def _cases(self, likelihood: Likelihood) -> TrainingCases:
        if not self.mixed:
            return likelihood.cases
        from nnlogit_cli.estimation.networks.monotone.random_constants import (
            CasesWithRandomConstants,
        )

        return CasesWithRandomConstants.under(self.mixed, self.model, likelihood.data)

    def losses(self, theta: Floats, data: ChoiceData) -> Floats:
        """Return minus each respondent's log-likelihood (S, respondents), at each theta."""
        cases = self._cases(Likelihood(self.model, data, np.float32))
        theta = theta.astype(np.float32)
        people = data.units()
        order, slices = batches(len(data), 256, stream(0, "any order"), people)
        values = np.hstack([cases[order[batch]].at(theta).values() for batch in slices])
        people = people[order]
        if self.mixed:  # the values are whole respondents' already
            people = people[run_starts(people)]
        return np.array([np.bincount(people, -row) for row in values])

    def blended(self, theta: Floats, share: float) -> Floats:
        """Parameters whose utility is `share` of this one's and the rest of the logit's."""
        blend = share * theta + (1 - share) * self.logit
        hidden = slice(parts.count(self.utility.shapes[:3]), parts.count(self.utility.shapes[:5]))
        blend[hidden] = theta[hidden]
        return np.minimum(blend, self.bounds[1]) if self.utility.reads_rivals else blend

"""Trains members of the monotone network, each from the sign-constrained logit on the curves."""

import math
from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.arrays import Floats, run_starts, stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.fixed_coefficients.fit import fit_at, fit_classical
from nnlogit_cli.estimation.identification.networks import require_information
from nnlogit_cli.estimation.likelihood import Likelihood
from nnlogit_cli.estimation.networks.canonical_order import in_canonical_order
from nnlogit_cli.estimation.networks.monotone.smoothing import fit_curves
from nnlogit_cli.estimation.optimisers.adam import TrainingCases, batches, train
from nnlogit_cli.estimation.optimisers.newton import newton
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.networks.monotone import Monotone
from nnlogit_cli.models.networks.preparation import Preparation
from nnlogit_cli.models.variables import unpack
from nnlogit_cli.spec.selection import ModelRequest

# A signed attribute's linear coefficient is at least this share of the logit's, and at least so
# much for a standard deviation, so that no marginal utility vanishes.
_LEAST_SHARE_OF_LOGIT = 0.1
_LEAST_COEFFICIENT = 0.01
_SAMPLE_CASES = 5000  # enough for a first fit of the logit, on large data
_START_DEVIATION = 0.1  # of the random starting weights
MANY_CASES = 20_000  # from here on, batches are larger and a job trains fewer members


@dataclass(frozen=True)
class Schedule:
    """The length of training: so many epochs, within limits on the number of steps."""

    epochs: int
    fewest_steps: int
    most_steps: int

    def steps(self, cases: int, batch: int) -> int:
        steps = self.epochs * math.ceil(cases / batch)
        fewest = min(self.fewest_steps, max(5 * steps, self.fewest_steps // 2))  # for tiny data
        return min(max(steps, fewest), self.most_steps)


@dataclass(frozen=True)
class Hyperparameters:
    """What tuning chooses. The fields' names are keys of a fit's `settings`."""

    nodes: int = 0
    penalty: float = 0.0  # on the steps of attributes
    characteristic_penalty: float = 0.0
    blend: float = 0.0  # the network's share of the utility, beside the logit's


LOGIT_ONLY = Hyperparameters()


@dataclass(frozen=True)
class TrainingStart:
    """A network that is built for some prepared cases, and the logit that it starts from."""

    utility: Monotone
    logit: Fit
    diverged_lambdas: tuple[str, ...]  # which are fixed in the logit
    mixed_logit: Fit | None = None  # that logit with random constants, which then takes its place

    @classmethod
    def fit(
        cls, data: ChoiceData, request: ModelRequest, previous: "TrainingStart | None" = None
    ) -> "TrainingStart":
        """Fit the logit under the signs, starting from a `previous` one if there is one.

        While a signed coefficient is below its least value, the lowest is fixed at that value and
        the logit is fitted again. A lambda that diverges is fixed likewise.
        """
        utility = Monotone.from_prepared(request, data)
        lenient = replace(request.without_sign_breaking(), is_lenient=True)
        logit = previous.logit if previous else None
        fixed = dict(request.settings.fixed)
        diverged: list[str] = []
        while True:
            linear = utility.as_linear(lenient, data, fixed=fixed, random={})
            logit = _fit_logit(data, linear, logit)
            b = _as_member(utility, logit)
            least = 0.999 * _LEAST_COEFFICIENT  # one that is fixed at it must pass, after rounding
            too_low = [a for a, sign in enumerate(utility.signs) if sign and b[a] < least]
            lambdas = logit.model.parameters.diverged_scales(logit.theta)
            if not too_low and not lambdas:
                return cls(utility, logit, tuple(diverged))
            diverged += lambdas
            fixed = fixed | lambdas
            if too_low:
                lowest = min(too_low, key=b.__getitem__)
                name = data.attributes[utility.attributes[lowest]].name
                fixed[name] = _LEAST_COEFFICIENT * utility.scales[lowest]

    def with_mixed_logit(self, data: ChoiceData, request: ModelRequest) -> "TrainingStart":
        """Add a rough fit of the logit with random constants, if the request has any."""
        if not request.settings.random:
            return self
        from nnlogit_cli.estimation.mixed.fit import fit_from
        from nnlogit_cli.estimation.mixed.simulated import ROUGH_DRAWS
        from nnlogit_cli.estimation.mixed.start import MixedStart

        logit = self.logit
        rough = replace(request.without_sign_breaking(), is_lenient=True)
        rough = rough.as_linear(fixed=dict(logit.model.fixed), draws=ROUGH_DRAWS)
        model = Model.build(rough, data)
        if model.utility.has_ordered_constant:  # the logit lacks it, so add it at 0
            utility = logit.model.utility.with_ordered_constant()
            theta = np.insert(logit.theta, utility.size - 1, 0)
            logit = Fit(replace(logit.model, utility=utility), theta)
        model = replace(model, utility=logit.model.utility)
        start = MixedStart.from_plain(model, logit, data)
        return replace(self, mixed_logit=fit_from(model, start, data, rough))


def _fit_logit(data: ChoiceData, request: ModelRequest, previous: Fit | None) -> Fit:
    """Fit a linear logit. On many cases, only refine the `previous` fit, or that of a sample.

    That fit has found which rare levels must be kept finite, which is the slow part.
    """
    if len(data) < 3 * _SAMPLE_CASES:
        return fit_classical(data, request)
    if previous is None:
        sample = data.sample(np.arange(0, len(data), len(data) // _SAMPLE_CASES))
        previous = fit_classical(sample, request)
    model = replace(previous.model, fixed=request.settings.fixed)
    start = model.parameters.with_fixed_values(previous.theta)
    point, converged = newton(Likelihood(model, data), start)
    return fit_at(model, point, converged, request) if converged else fit_classical(data, request)


def _as_member(utility: Monotone, logit: Fit) -> Floats:
    """Return the parameters at which one member equals the logit. They begin with b."""
    return utility.from_linear(logit.model.utility, logit.theta[logit.model.utility_part])


@dataclass(frozen=True)
class MonotoneSetup:
    """What all the jobs of one fit share."""

    preparation: Preparation
    start: TrainingStart
    curved: tuple[str, ...]  # the attributes that have curves
    base: int  # among the alternatives in their canonical order

    def prepared(self, data: ChoiceData, request: ModelRequest) -> ChoiceData:
        """Return the cases as training reads them."""
        return self.preparation.applied(in_canonical_order(data, request))


def monotone_setup(data: ChoiceData, request: ModelRequest) -> MonotoneSetup:
    """Fit the linear logit, then the attributes' curves, and then the logit on those curves."""
    require_information(request, Model.build(request, data, mixed=False), data)
    base = data.alternatives[request.base]
    # The curves are tested by the design effect of the logit's errors.
    data = in_canonical_order(data, request).with_markets_named()
    # Only random constants make a fit depend on the base.
    request = replace(request, base=data.alternatives.index(base) if request.settings.random else 0)
    preparation = Preparation.of(data)
    prepared = preparation.applied(data)
    start = TrainingStart.fit(prepared, request)
    if curves := fit_curves(start.logit, prepared):
        preparation = replace(preparation, curves=curves)
        prepared = preparation.applied(data)
        start = TrainingStart.fit(prepared, request, start)
    return MonotoneSetup(
        preparation=preparation,
        start=start.with_mixed_logit(prepared, request),
        curved=tuple(data.attributes[curve.row].name for curve in curves),
        base=request.base,
    )


class Trainer:
    """Trains and scores members that have so many nodes. Each theta is one member and a kernel."""

    def __init__(self, start: TrainingStart, request: ModelRequest, nodes: int) -> None:
        self.utility = replace(start.utility, nodes=nodes)
        self.mixed_logit = start.mixed_logit
        logit = start.mixed_logit or start.logit
        self.model = Model(self.utility, logit.model.kernel, fixed=request.settings.fixed)
        member = _as_member(self.utility, logit)
        b, c, constants, *_ = unpack(member, self.utility.shapes)
        if self.model.kernel.shift_invariant:  # centre them, so the penalty favours no alternative
            c -= c.mean(axis=0)
            constants -= constants.mean(axis=0)
        floors = np.maximum(_LEAST_SHARE_OF_LOGIT * b.ravel(), _LEAST_COEFFICIENT)
        self.lower = self.utility.lower_bounds(floors)
        if self.mixed_logit:  # unlike the logit, it may have broken a sign
            member = np.maximum(member, self.lower)
        self.logit_theta = np.append(member, logit.theta[logit.model.kernel_part])

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        """The lower and upper bounds on theta that make the signs hold."""
        table = self.model.parameters
        lower, upper = (bound.copy() for bound in table.usual_bounds)
        lower[self.model.utility_part] = self.lower
        if self.utility.reads_rivals:
            # With a lambda above 1, a fall in a rival's V could lower an alternative's probability.
            upper[table.scales] = 1
        return lower, upper

    def train(
        self,
        data: ChoiceData,
        candidates: list[Hyperparameters],
        schedule: Schedule,
        random: np.random.Generator,
    ) -> Floats:
        """Train a member with each candidate's penalties, side by side. Return thetas (S, P)."""
        penalty = np.zeros((len(candidates), self.model.size))
        penalty[:, self.model.utility_part] = [
            self.utility.penalties(each.penalty, each.characteristic_penalty) for each in candidates
        ]
        theta = self._random_starts(len(candidates), random)
        likelihood = Likelihood(self.model, data, np.float32, penalty)
        batch, rate = (256, 0.03) if len(data) < MANY_CASES else (512, 0.018)
        epochs = train(
            likelihood,
            theta,
            batch,
            rate,
            random,
            bounds=self.bounds,
            steps=schedule.steps(len(data), batch),
            people=data.units() if self.mixed_logit else None,
            cases=self._cases(likelihood),
        )
        for _ in epochs:  # each moves theta in place
            pass
        return theta.astype(float)

    def _random_starts(self, count: int, random: np.random.Generator) -> Floats:
        """Return copies of the logit (S, P), with small random W, t and v inside their bounds."""
        theta = np.tile(self.logit_theta, (count, 1)).astype(np.float32)
        nonlinear = slice(self.utility.hidden_part.start, self.utility.size)
        draws = random.normal(0, _START_DEVIATION, theta[:, nonlinear].shape)
        theta[:, nonlinear] = np.where(self.lower[nonlinear] == 0, np.abs(draws), draws)
        return theta

    def _cases(self, likelihood: Likelihood) -> TrainingCases:
        if not self.mixed_logit:
            return likelihood.cases
        from nnlogit_cli.estimation.networks.monotone.random_constants import (
            CasesWithRandomConstants,
        )

        return CasesWithRandomConstants.under(self.mixed_logit, self.model, likelihood.data)

    def losses(self, theta: Floats, data: ChoiceData) -> Floats:
        """Return minus each case's weighted log-likelihood (S, N), at each theta.

        With random constants, a respondent's cases share theirs in proportion to their weights.
        """
        cases = self._cases(Likelihood(self.model, data, np.float32))
        theta = theta.astype(np.float32)
        people = data.units()
        order, slices = batches(len(data), 256, stream(0, "any order"), people)
        values = np.hstack([cases[order[batch]].at(theta).values() for batch in slices])
        if not self.mixed_logit:
            return -values[:, np.argsort(order)].astype(float)
        people_in_order = people[order][run_starts(people[order])]
        by_respondent = values[:, np.argsort(people_in_order)]
        return -by_respondent[:, people] * (data.weight / np.bincount(people, data.weight)[people])

    def blended(self, theta: Floats, share: float) -> Floats:
        """Return parameters whose utility is `share` of theta's and the rest of the logit's."""
        blend = share * theta + (1 - share) * self.logit_theta
        hidden = self.utility.hidden_part
        blend[hidden] = theta[hidden]  # V is linear in the utility's other parameters
        return np.minimum(blend, self.bounds[1]) if self.utility.reads_rivals else blend

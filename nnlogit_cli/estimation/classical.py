"""Linear and nested logits: Newton steps on the exact Hessian."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints, blocks
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import EstimationError
from nnlogit_cli.estimation import identification
from nnlogit_cli.estimation.centring import fit_centred
from nnlogit_cli.estimation.covariance import Meats, covariances
from nnlogit_cli.estimation.newton import Point, climbing_inverse, newton
from nnlogit_cli.estimation.plans import Plan, single
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.design import Design
from nnlogit_cli.models.kernels import Logit
from nnlogit_cli.models.kernels.logit import closure
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.utilities.linear import Linear, Term
from nnlogit_cli.spec.selection import Request

_SAMPLE = 16_000  # on data several times larger, a sample of this size gives the start
_KEPT_VALUES = 8_000_000  # designs up to this size are kept between steps
_SATURATED = 1e-6  # a probability this small may be on its way to 0

Block = tuple[ChoiceData, Design, Floats | None, Floats]


def plan(request: Request, cases: int) -> Plan[Fit]:
    return single(fit_classical, request, slow=False)


class Likelihood:
    """The log-likelihood less any weak penalty, with two derivatives."""

    def __init__(self, model: Model, data: ChoiceData) -> None:
        assert isinstance(model.utility, Linear)
        self.model, self.utility, self.data = model, model.utility, data
        self.penalty = np.zeros(model.utility.size)
        self.kept = list(self._blocks()) if len(data) * model.utility.width < _KEPT_VALUES else None

    def _blocks(self) -> Iterable[Block]:
        for cases in blocks(len(self.data), self.utility.width):
            block = self.data[cases]
            design = self.utility.design(block, centred=self.model.kernel.shift_invariant)
            yield block, design, closure(block.available), block.chosen() * block.weight

    def __call__(self, theta: Floats, final: bool = False) -> Point:
        size, beta = len(theta), theta[: self.utility.size]
        penalty = np.append(self.penalty, np.zeros(size - len(beta)))
        value, gradient, hessian = -penalty @ theta**2 / 2, -penalty * theta, -np.diag(penalty)
        meats = Meats(size, self.data) if final else None
        for block, design, closed, chosen in self.kept or self._blocks():
            v = self.utility.forward(beta[None], (design.columns,))[0][0]
            choices = self.model.kernel.forward(v, closed, theta[len(beta) :])
            dv, d_lambdas = choices.pullback(chosen)
            value += np.vdot(chosen, choices.log_p)
            gradient += np.append(design.total(dv), d_lambdas.sum(axis=1))
            hessian += choices.curvature(design, chosen)
            if meats:
                meats.add(np.vstack([design.weighted(dv), d_lambdas]), block)
        return Point(theta, float(value), gradient, hessian, meats.result() if meats else {})

    def climb(self, start: Point | Floats) -> tuple[Point, bool]:
        point = start if isinstance(start, Point) else self(start)
        return newton(self, point, self.model.free(), self.model.lambdas)


def fit_classical(data: ChoiceData, request: Request) -> Fit:
    return fit_centred(data, request, _fit)


def _fit(data: ChoiceData, request: Request) -> Fit:
    model = replace(Model.build(request, data), mixing=None)
    identification.require_constants(request, data)
    identification.require_lambdas(request, model, data)
    point, converged, held = _maximise(model, data, request)
    problem = identification.lambda_problem(model, point.theta)
    if model.kernel.names and not problem:
        identification.require_curvature(request, model, point.hessian)
    if not converged and not problem:
        problem = "Newton's method did not converge. Look for extreme values with `nnlogit check`."
    free, theta = model.free(), point.theta.copy()
    if not problem:  # the last, tiny step needs no pass through the data
        theta[free] += climbing_inverse(point.hessian[np.ix_(free, free)]) @ point.gradient[free]
    names = tuple(name for name, p in model.positions.items() if p < len(held) and held[p])
    return Fit(
        model,
        theta,
        problem,
        {} if problem else covariances(point.hessian, point.meats, free),
        names,
    )


def _maximise(model: Model, data: ChoiceData, request: Request) -> tuple[Point, bool, Bools]:
    """The maximum, whether it was reached, and the coefficients that a weak penalty holds."""
    start = None
    if len(data) > 4 * max(_SAMPLE, 50 * model.size):
        sample = data.sample(np.arange(0, len(data), len(data) // max(_SAMPLE, 50 * model.size)))
        rough, converged, held = _maximise(model, sample, replace(request, in_fold=True))
        start = rough.theta if converged else None
        if converged and not held.any():  # what a sample identifies, the whole does
            return (*Likelihood(model, data).climb(rough.theta), held)
    logit = Likelihood(replace(model, kernel=Logit()), data)
    point, converged = _identified_maximum(logit, request, start)
    if model.kernel.names:
        nested = Likelihood(model, data)
        nested.penalty = logit.penalty
        point, converged = nested.climb(np.append(point.theta, model.origin()[model.lambdas]))
    return point, converged, logit.penalty > 0


def _identified_maximum(
    logit: Likelihood, request: Request, start: Floats | None
) -> tuple[Point, bool]:
    """The logit's maximum, once what the data cannot determine is refused or held."""
    model, data, zero = logit.model, logit.data, np.zeros(logit.model.size)
    origin = model.origin() if start is None else start[: model.size]
    equal = logit(zero)
    flat = identification.flat_sets(equal.hessian, model.free())
    _hold(logit, request, flat, identification.describe_flat)
    point, converged = logit.climb(origin if flat or origin.any() else equal)
    for _ in range(3):
        # Separated: what the alternatives that keep some probability leave undetermined.
        live = (model.probabilities(point.theta, data) > _SATURATED) | data.chosen()
        if (live == data.available).all():
            break
        hessian = Likelihood(model, replace(data, available=live))(zero).hessian
        if not (flat := identification.flat_sets(hessian, model.free() & (logit.penalty == 0))):
            break
        _hold(logit, request, [np.unique(np.concatenate(flat))], identification.describe_separation)
        point, converged = logit.climb(np.where((logit.penalty > 0), 0, origin))
    return point, converged


def _hold(
    logit: Likelihood,
    request: Request,
    sets: list[Ints],
    describe: Callable[[list[Term], ChoiceData], str],
) -> None:
    """Put a weak penalty on these coefficients where that is allowed, and refuse them otherwise."""
    terms, data, problems = logit.utility.terms, logit.data, []
    for positions in sets:
        common = [terms[p] for p in positions if not identification.is_rare_level(terms[p], data)]
        if common and not request.in_fold:
            named = [terms[p] for p in positions] if len(common) == 1 else common
            problems.append(f"{request.where}: {describe(named, data)}")
        for p in positions:
            logit.penalty[p] = identification.weak_penalty(terms[p], data)
    if problems:
        raise EstimationError(*problems)

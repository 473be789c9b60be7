"""NN logit I and II: a global search by annealed chains, each then polished by BFGS.

Where few chains agree, further rounds start from the leaders with one node drawn afresh. The
search runs in float32 and, on large data, on samples. The leading chains finish in float64 on all
the cases.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from nnlogit_cli import limits
from nnlogit_cli.arrays import Floats, stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation import identification
from nnlogit_cli.estimation.annealing import anneal
from nnlogit_cli.estimation.covariance import covariances
from nnlogit_cli.estimation.information import require_information
from nnlogit_cli.estimation.likelihood import Likelihood
from nnlogit_cli.estimation.ordering import as_given, in_name_order
from nnlogit_cli.estimation.plans import Job, Plan, single
from nnlogit_cli.estimation.quasi_newton import Climbers, bfgs, highest
from nnlogit_cli.estimation.result import AnnealingTrace, Fit, Search
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.utilities.nn_logit import NnLogit
from nnlogit_cli.spec.model_settings import NnLogitSettings
from nnlogit_cli.spec.selection import Request

SCALES = (0.5, 1.0, 2.0, 4.0)  # of the starting weights; small ones alone find poor maxima
_ANNEALED_CASES = 1_000
_POLISHED_CASES = 10_000
_CHAINS_A_JOB = 8
_AGREED, _RENEWALS = 4, 3  # with fewer chains at the best maximum, it searches on, so many times
_SAME = 0.02  # chains whose values differ by less are at one maximum
_FLAT = 1e-4  # with less curvature than this, a weight on z-scores has an error above 100
_ALONE = (
    "Only one chain reached the best maximum, so a higher one may exist. Raise annealing.chains."
)
_ONE_SIDED = (
    "In the binary form NN logit II can never predict both outcomes: {} is the likelier in every "
    "case."
)

Chains = tuple[Climbers, dict[int, Floats]]


def plan(request: Request, cases: int) -> Plan[Fit]:
    chains = request.settings_as(NnLogitSettings).annealing.chains
    size = chains if cases <= _ANNEALED_CASES else _CHAINS_A_JOB
    groups = [range(first, min(first + size, chains)) for first in range(0, chains, size)]
    searches = yield [Job(search, (request, group)) for group in groups]
    for renewal in range(1, _RENEWALS + 1) if chains >= _AGREED else ():
        leaders, followers = highest(_ends(searches), most=4)
        if followers[0] >= _AGREED:
            break
        searches += yield [
            Job(search, (request, group, renewal, leaders.theta)) for group in groups
        ]
    return (yield from single(finish, request, searches))


def prepare(data: ChoiceData, request: Request) -> tuple[Model, ChoiceData]:
    """The model, and the cases in a random order free of the file's and the spec's."""
    base, data = data.alternatives[request.base], in_name_order(data, request)
    request = replace(request, base=data.alternatives.index(base))
    data = data[stream(request.seed, "order").permutation(len(data))]
    model = Model.build(request, data)
    if identification.constant_faults(request, data):
        names = [name for name in model.parameters.slices if name.startswith(("asc[", "constants"))]
        model = replace(model, held=dict.fromkeys(names, identification.WEAK_PENALTY))
    return model, data


def _on_first(cases: int, model: Model, data: ChoiceData, dtype: Any = np.float32) -> Likelihood:
    """With the penalty in proportion."""
    sample = data[:cases]
    penalty = model.parameters.penalty * sample.weight.sum() / data.n
    return Likelihood(model, sample, dtype=dtype, penalty=penalty)


def polish(likelihood: Likelihood, theta: Floats, inverse: Floats | None = None) -> Climbers:
    cases = likelihood.total_weight
    if inverse is None:
        inverse = np.tile(np.eye(theta.shape[1]) * 20 / cases, (len(theta), 1, 1))
    gain = max(1e-3, 2e-7 * cases) if likelihood.dtype == np.float32 else 1e-7 + 1e-14 * cases
    steps = 400 + 20 * theta.shape[1]
    return bfgs(likelihood, theta, inverse, gain, likelihood.model.parameters, steps, reach=3)


def search(
    data: ChoiceData,
    request: Request,
    chains: range,
    renewal: int = 0,
    leaders: Floats | None = None,
) -> Chains:
    """From random weights or, in a renewal, from the leaders with one node drawn afresh."""
    if not renewal and not chains.start:
        require_information(request, Model.build(request, data), data)
    model, data = prepare(data, request)
    assert isinstance(model.utility, NnLogit)
    schedule, random = (
        request.settings_as(NnLogitSettings).annealing,
        stream(request.seed, "chains", chains.start, renewal),
    )
    needed = 32 * schedule.chains * model.size**2
    limits.require_memory(needed, request.where, "Use fewer chains, nodes or variables.")
    theta = np.tile(model.parameters.start, (len(chains), 1))
    theta[:, : model.utility.size] = [
        model.utility.start(random, SCALES[-1 - c % len(SCALES)]) for c in chains
    ]
    theta = model.parameters.with_fixed_values(theta)
    if leaders is not None:
        for c, fresh in zip(chains, theta, strict=True):
            kept = np.append(model.utility.outside_node(random), [True] * model.kernel.size).astype(
                bool
            )
            fresh[kept] = leaders[c // len(SCALES) % len(leaders), kept]
        schedule = schedule.model_copy(update={"steps": 0})
    hot = _on_first(max(_ANNEALED_CASES, 10 * model.size), model, data)
    theta, trace = anneal(hot, theta, schedule, random)
    inverse, cases = None, min(_polished(model), len(data))
    if cases > 2 * (few := _polished(model) // 5):  # most of the climb is the same on fewer cases
        rough = polish(_on_first(few, model, data), theta)
        theta, inverse = rough.theta, rough.inverse * few / cases
    return polish(_on_first(cases, model, data), theta, inverse), trace


def _polished(model: Model) -> int:
    return max(_POLISHED_CASES, 100 * model.size)


def finish(given: ChoiceData, request: Request, searches: list[Chains]) -> Fit:
    model, data = prepare(given, request)
    assert isinstance(model.utility, NnLogit)
    found = _ends(searches)
    leaders, followers = highest(found)
    cases = min(_polished(model), len(data))
    while cases < len(data):  # each round has more cases and half the chains
        grown = min(5 * cases, len(data))
        rough = _on_first(grown, model, data)
        leaders = polish(rough, leaders.theta, leaders.inverse * cases / grown)
        leaders, followers = highest(leaders, followers, most=max(len(followers) // 2, 2))
        cases = grown
    close = leaders.value > leaders.value.max() - 1
    likelihood = Likelihood(model, data)
    leaders = polish(likelihood, leaders.theta[close], leaders.inverse[close])
    best = leaders[leaders.value.argmax()]
    problem = identification.scale_problem(model, best.theta) or _problem(likelihood, best)
    errors = {} if problem or request.in_fold else _covariances(likelihood, best.theta)
    at_best = int(followers[close][leaders.value > best.value - 5 * _SAME].sum())
    chains, penalty = len(found.value), model.utility.penalty
    likelier = model.utility.always_likelier(best.theta[model.utility_part])
    fit = Fit(
        model,
        best.theta,
        problem,
        errors,
        settings={"nodes": model.utility.nodes, "penalty": penalty},
        method=f"{at_best} of {chains} chains reached the best maximum, with penalty {penalty:g}.",
        warnings=(_ALONE,) * (at_best == 1) + (_ONE_SIDED.format(likelier),) * bool(likelier),
        search=Search(
            penalised_log_likelihood=float(best.value),
            chains=chains,
            chains_at_best=at_best,
            annealing_trace=_trace(searches),
        ),
    )
    return as_given(fit, given, request)


def _covariances(likelihood: Likelihood, theta: Floats) -> dict[str, Floats]:
    """The penalty counts in the meat too. It holds weights that the data leave open, and without
    it there they would seem to be known."""
    point, table = likelihood.point(theta, with_meats=True), likelihood.model.parameters
    meats = {kind: meat + np.diag(table.penalty) for kind, meat in point.meats.items()}
    return covariances(point.hessian, meats, table.inside(theta))


def _trace(searches: list[Chains]) -> AnnealingTrace:
    values = [np.array(list(trace.values())).T.round(5).tolist() for _, trace in searches]
    return AnnealingTrace(
        steps=list(searches[0][1]), chains=[chain for own in values for chain in own]
    )


def _ends(searches: list[Chains]) -> Climbers:
    return Climbers.joined([climbers for climbers, _ in searches])


def _problem(likelihood: Likelihood, best: Climbers) -> str | None:
    """With a penalty a maximum exists. Without one, the slope also fades as weights run away."""
    free = likelihood.model.free()
    if not likelihood.model.parameters.penalty.any():
        bends = np.linalg.eigvalsh(-likelihood.point(best.theta).hessian[np.ix_(free, free)])
        if bends.min() < _FLAT:
            return (
                f"its weights run away (to {np.abs(best.theta).max():,.0f}) or are not determined, "
                "so the likelihood has no maximum. Raise `penalty`, or use fewer nodes."
            )
    return (
        None
        if best.converged
        else "the search did not settle. Raise `penalty`, or use fewer nodes."
    )

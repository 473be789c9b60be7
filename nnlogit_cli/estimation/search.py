"""NN logit I and II: a global search by annealed chains, each then polished by BFGS.

Where few chains agree, further rounds start from the leaders with one node drawn afresh. The
search runs in float32 and, on large data, on samples. The leading chains finish in float64 on all
the cases.
"""

from typing import Any

import numpy as np

from nnlogit_cli import limits
from nnlogit_cli.arrays import Floats, blocks, stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation import identification
from nnlogit_cli.estimation.annealing import anneal
from nnlogit_cli.estimation.covariance import Meats, covariances
from nnlogit_cli.estimation.objective import Batch, Objective, case_values
from nnlogit_cli.estimation.plans import Job, Plan, single
from nnlogit_cli.estimation.quasi_newton import Climbers, bfgs
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.utilities import parts
from nnlogit_cli.models.utilities.nn_logit import NnLogit
from nnlogit_cli.spec.selection import Request

PENALTY = 0.1
SCALES = (0.5, 1.0, 2.0, 4.0)  # of the starting weights; small ones alone find poor maxima
_ANNEALED_CASES = 1_000
_POLISHED_CASES = 10_000
_CHAINS_A_JOB = 8
_AGREED, _RENEWALS = 4, 3  # with fewer chains at the best maximum, it searches on, so many times
_SAME = 0.02  # chains whose values differ by less are at one maximum
_FLAT = 1e-4  # with less curvature than this, a weight on z-scores has an error above 100
_STEP = 1e-5

Search = tuple[Climbers, dict[int, Floats]]


def plan(request: Request, cases: int) -> Plan[Fit]:
    chains = request.settings.annealing.chains
    size = chains if cases <= _ANNEALED_CASES else _CHAINS_A_JOB
    groups = [range(first, min(first + size, chains)) for first in range(0, chains, size)]
    searches = yield [Job(search, (request, group)) for group in groups]
    for renewal in range(1, _RENEWALS + 1) if chains >= _AGREED else ():
        leaders, followers = _leaders(_ends(searches), most=4)
        if followers[0] >= _AGREED:
            break
        searches += yield [
            Job(search, (request, group, renewal, leaders.theta)) for group in groups
        ]
    return (yield from single(finish, request, searches))


def prepare(data: ChoiceData, request: Request) -> tuple[Model, ChoiceData, Floats]:
    """The model, the cases in a random order free of the file's, and the penalty."""
    data = data[data.content_order()[stream(request.seed, "order").permutation(len(data))]]
    model = Model.build(request, data)
    assert isinstance(model.utility, NnLogit)
    identification.require_lambdas(request, model, data)
    penalty = np.zeros(model.size)
    penalty[: model.utility.size] = _strength(request) * model.utility.penalised()
    if not identification.require_constants(request, data):
        parts.unpack(penalty, model.utility.shapes)[-1][:] = identification.WEAK_PENALTY
    return model, data, penalty


def _strength(request: Request) -> float:
    return PENALTY if request.settings.penalty is None else request.settings.penalty


def _objective(
    model: Model, data: ChoiceData, penalty: Floats, cases: int, dtype: Any
) -> Objective:
    """On the first cases, with the penalty in proportion."""
    sample = data[:cases]
    return Objective(model, Batch.of(model, sample, dtype), penalty * sample.weight.sum() / data.n)


def polish(objective: Objective, theta: Floats, inverse: Floats | None = None) -> Climbers:
    cases = float(objective.batch.chosen.sum())
    if inverse is None:
        inverse = np.tile(np.eye(theta.shape[1]) * 20 / cases, (len(theta), 1, 1))
    gain = (
        max(1e-3, 2e-7 * cases)
        if objective.batch.chosen.dtype == np.float32
        else 1e-7 + 1e-14 * cases
    )
    steps = 400 + 20 * theta.shape[1]
    return bfgs(objective, theta, inverse, gain, objective.model.lambdas, steps, reach=3)


def search(
    data: ChoiceData,
    request: Request,
    chains: range,
    renewal: int = 0,
    leaders: Floats | None = None,
) -> Search:
    """From random weights or, in a renewal, from the leaders with one node drawn afresh."""
    model, data, penalty = prepare(data, request)
    assert isinstance(model.utility, NnLogit)
    schedule, random = (
        request.settings.annealing,
        stream(request.seed, "chains", chains.start, renewal),
    )
    needed = 32 * schedule.chains * model.size**2
    limits.require_memory(needed, request.where, "Use fewer chains, nodes or variables.")
    theta = np.tile(model.origin(), (len(chains), 1))
    theta[:, : model.utility.size] = [
        model.utility.start(random, SCALES[-1 - c % len(SCALES)]) for c in chains
    ]
    if leaders is not None:
        for c, fresh in zip(chains, theta, strict=True):
            kept = np.append(
                model.utility.outside_node(random), [True] * len(model.kernel.names)
            ).astype(bool)
            fresh[kept] = leaders[c // len(SCALES) % len(leaders), kept]
        schedule = schedule.model_copy(update={"steps": 0})
    hot = _objective(model, data, penalty, max(_ANNEALED_CASES, 10 * model.size), np.float32)
    theta, trace = anneal(hot, theta, schedule, random)
    inverse, cases = None, min(_polished(model), len(data))
    if cases > 2 * (few := _polished(model) // 5):  # most of the climb is the same on fewer cases
        rough = polish(_objective(model, data, penalty, few, np.float32), theta)
        theta, inverse = rough.theta, rough.inverse * few / cases
    return polish(_objective(model, data, penalty, cases, np.float32), theta, inverse), trace


def _polished(model: Model) -> int:
    return max(_POLISHED_CASES, 100 * model.size)


def finish(data: ChoiceData, request: Request, searches: list[Search]) -> Fit:
    model, data, penalty = prepare(data, request)
    assert isinstance(model.utility, NnLogit)
    found = _ends(searches)
    leaders, followers = _leaders(found)
    cases = min(_polished(model), len(data))
    while cases < len(data):  # each round has more cases and half the chains
        grown = min(5 * cases, len(data))
        rough = _objective(model, data, penalty, grown, np.float32)
        leaders = polish(rough, leaders.theta, leaders.inverse * cases / grown)
        leaders, followers = _leaders(leaders, followers, most=max(len(followers) // 2, 2))
        cases = grown
    close = leaders.value > leaders.value.max() - 1
    objective = _objective(model, data, penalty, len(data), float)
    leaders = polish(objective, leaders.theta[close], leaders.inverse[close])
    best = leaders[leaders.value.argmax()]
    problem = identification.lambda_problem(model, best.theta) or _problem(
        objective, best, _strength(request) > 0
    )
    details = {
        "penalised_log_likelihood": float(best.value),
        "chains": len(found.value),
        "chains_at_best": int(followers[close][leaders.value > best.value - 5 * _SAME].sum()),
        "network": model.utility.diagram(best.theta[: model.utility.size]),
        "annealing_trace": {
            "steps": list(searches[0][1]),
            "chains": [
                c for _, t in searches for c in np.array(list(t.values())).T.round(5).tolist()
            ],
        },
    }
    settings = {"nodes": model.utility.nodes, "penalty": _strength(request)}
    wanted = model.free()[model.lambdas].any() and not problem and not request.in_fold
    errors = _covariances(objective, data, best.theta) if wanted else {}
    return Fit(model, best.theta, problem, errors, settings=settings, details=details)


def _ends(searches: list[Search]) -> Climbers:
    ends = [vars(climbers) for climbers, _ in searches]
    return Climbers(*(np.concatenate([end[name] for end in ends]) for name in ends[0]))


def _leaders(found: Climbers, followers: Any = None, most: int = 6) -> tuple[Climbers, Floats]:
    """One chain for each of the highest distinct maxima, and how many chains each stands for."""
    order = np.argsort(-found.value, kind="stable")
    starts = np.flatnonzero(np.diff(found.value[order], prepend=np.inf) < -_SAME)
    counts = np.add.reduceat(np.ones(len(order)) if followers is None else followers[order], starts)
    return found[order[starts[:most]]], counts[:most]


def _problem(objective: Objective, best: Climbers, penalised: bool) -> str | None:
    """With a penalty a maximum exists. Without one, the slope also fades as weights run away."""
    free = objective.model.free()
    if not penalised:
        bends = np.linalg.eigvalsh(-_hessian(objective, best.theta)[np.ix_(free, free)])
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


def _around(theta: Floats) -> Floats:
    return theta + _STEP * np.vstack([np.eye(len(theta)), -np.eye(len(theta))])


def _central(values: Floats) -> Floats:
    """Derivatives, from values at the points `_around` gives."""
    up, down = np.split(values, 2)
    return (up - down) / (2 * _STEP)


def _hessian(objective: Objective, theta: Floats) -> Floats:
    hessian = _central(objective(_around(theta))[1])
    return (hessian + hessian.T) / 2


def _covariances(objective: Objective, data: ChoiceData, theta: Floats) -> dict[str, Floats]:
    """For the lambdas' errors."""
    model, points, meats = objective.model, _around(theta), Meats(len(theta), data)
    for cases in blocks(len(data), len(points) * model.utility.width):
        meats.add(_central(case_values(model, points, objective.batch[cases])), data[cases])
    return covariances(_hessian(objective, theta), meats.result(), model.free())

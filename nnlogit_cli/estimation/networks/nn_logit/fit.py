"""NN logit I and II: a global search that begins with annealed chains.

Further rounds start from random weights and from the best maxima so far, each changed in part,
until they stop finding higher ones. Newton's method finishes the best, on all the cases.
"""

from dataclasses import replace

import numpy as np

from nnlogit_cli import limits
from nnlogit_cli.arrays import Floats, stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.identification import parameters as identification
from nnlogit_cli.estimation.identification.networks import require_information
from nnlogit_cli.estimation.likelihood import Likelihood, Point
from nnlogit_cli.estimation.networks.canonical_order import as_given, in_name_order
from nnlogit_cli.estimation.networks.nn_logit import perturbations
from nnlogit_cli.estimation.networks.nn_logit.covariance import network_covariances
from nnlogit_cli.estimation.networks.nn_logit.successive_halving import (
    JUDGING_CASES,
    ROUGH_CASES,
    Subsamples,
    climb,
    in_proportion,
)
from nnlogit_cli.estimation.optimisers.annealing import anneal
from nnlogit_cli.estimation.optimisers.bfgs import Iterates
from nnlogit_cli.estimation.optimisers.multistart import LocalOptima, search_in_rounds
from nnlogit_cli.estimation.optimisers.newton import newton
from nnlogit_cli.estimation.plans import Job, Plan, single
from nnlogit_cli.estimation.result import AnnealingTrace, Fit, Search
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.networks.nn_logit import NnLogit
from nnlogit_cli.spec.model_settings import NnLogitSettings
from nnlogit_cli.spec.selection import ModelRequest

_ANNEALED_CASES = 500
_CHAINS_A_JOB = 16
_STARTS_A_JOB = 32  # in a later round; a quarter of them are fresh
_FEWEST_CHAINS = 4  # with fewer there are no later rounds
_AGREED = 3  # independent starts at the best maximum
_OFTEN = 8  # where so many reach it, 64 starts that find none higher are enough
_FAR_AHEAD = 3  # in log-likelihood for each parameter
# The most later rounds, and how many in a row may find no higher maximum. A fold or a bootstrap
# draw is one fit of many that are averaged, and gets fewer.
_ROUNDS, _ROUNDS_IN_FOLD = (6, 3), (2, 1)
_FEW_WEIGHTS = 30  # with no more, small moves seldom find what large ones miss
_LONG_OPENING, _SHORT_OPENING = 40, 6  # the first round climbs until agreement can show
_LEADERS = 6
_FLAT = 1e-4  # with less curvature than this, a weight on z-scores has an error above 100
_ALONE = (
    "The best maximum was reached only once from random weights, or only from other maxima, so a "
    "higher one may exist. Raise annealing.chains."
)
_ONE_SIDED = (
    "In the binary form NN logit II can never predict both outcomes: {} is the likelier in every "
    "case."
)

Trace = dict[int, Floats]


def plan(request: ModelRequest, cases: int) -> Plan[Fit]:
    chains = request.settings_as(NnLogitSettings).annealing.chains
    groups = [range(chains)[k : k + _CHAINS_A_JOB] for k in range(0, chains, _CHAINS_A_JOB)]
    annealed = yield [Job(first_round, (request, group)) for group in groups]
    most_rounds, patience = _ROUNDS_IN_FOLD if request.is_lenient else _ROUNDS
    is_small = cases <= ROUGH_CASES
    starts = chains

    def next_round(leaders: LocalOptima, round_number: int, idle_rounds: int) -> list[Job]:
        nonlocal starts
        is_agreed = _is_agreed(leaders)
        needed = min(1 + is_small, patience) if leaders.start_counts[0] >= _OFTEN else patience
        has_stalled = idle_rounds >= (1 if is_agreed else needed)
        if has_stalled or round_number > most_rounds or chains < _FEWEST_CHAINS:
            return []
        jobs = len(groups) * (1 if is_agreed or is_small else 2)
        count = _STARTS_A_JOB // (2 if is_agreed else 1)
        starts += jobs * count
        known = leaders.points
        return [Job(later_round, (request, known, count, (j, round_number))) for j in range(jobs)]

    leaders = yield from search_in_rounds([optima for optima, _ in annealed], next_round, _LEADERS)
    return (yield from single(finish, request, leaders, starts, [trace for _, trace in annealed]))


def _is_agreed(leaders: LocalOptima) -> bool:
    """Then one short round may confirm the best. Where another maximum is near it in height, more
    are likely, and most chains can agree on a poor one."""
    (best, *others), size = leaders.points.value, leaders.points.theta.shape[1]
    lead = best - max(others, default=-np.inf)
    return bool(leaders.start_counts[0] >= _AGREED and lead > _FAR_AHEAD * size)


def prepare(data: ChoiceData, request: ModelRequest) -> tuple[Model, ChoiceData]:
    """The model, and the cases in a random order free of the file's and the spec's."""
    base, data = data.alternatives[request.base], in_name_order(data, request)
    request = replace(request, base=data.alternatives.index(base))
    data = data[stream(request.seed, "order").permutation(len(data))]
    model = Model.build(request, data)
    if identification.constant_faults(request, data):
        names = [name for name in model.parameters.slices if name.startswith(("asc[", "constants"))]
        model = replace(model, held=dict.fromkeys(names, identification.WEAK_PENALTY))
    return model, data


def first_round(
    data: ChoiceData, request: ModelRequest, chains: range
) -> tuple[LocalOptima, Trace]:
    schedule = request.settings_as(NnLogitSettings).annealing
    if not chains.start:
        model = Model.build(request, data)
        require_information(request, model, data)
        needed = 32 * (schedule.chains + 2 * _STARTS_A_JOB) * model.size**2
        limits.require_memory(needed, request.where, "Use fewer chains, nodes or variables.")
    model, data = prepare(data, request)
    random = stream(request.seed, "chains", chains.start, 0)
    course = Subsamples(model, data, random)
    hot = course.sample(max(_ANNEALED_CASES, 10 * model.size))
    theta, trace = anneal(
        hot, perturbations.fresh(model, perturbations.SCALES, len(chains), random), schedule, random
    )
    begun = course.begin(theta, course.rough, _rough_steps(model))
    return course.race(LocalOptima(begun, np.ones(len(chains))), _LONG_OPENING), trace


def later_round(
    data: ChoiceData, request: ModelRequest, leaders: Iterates, count: int, place: tuple[int, int]
) -> LocalOptima:
    model, data = prepare(data, request)
    random, quarter = stream(request.seed, "chains", *place), count // 4
    course, steps = Subsamples(model, data, random), _rough_steps(model)
    fresh = perturbations.fresh(model, perturbations.SHARP_SCALES, quarter, random)
    few = 0 if model.size <= _FEW_WEIGHTS else quarter
    large = perturbations.moved(
        model, leaders.theta, perturbations.LARGE, count - quarter - few, random
    )
    begun = course.begin(np.vstack([fresh, large]), course.rough, steps)
    if few:
        small = perturbations.moved(model, leaders.theta, perturbations.SMALL, few, random)
        begun = Iterates.joined([begun, course.begin(small, course.first, steps // 3)])
    is_independent = np.arange(count) < quarter
    return course.race(LocalOptima(begun, 1.0 * is_independent), _SHORT_OPENING, leaders.value[0])


def _rough_steps(model: Model) -> int:
    return 30 + model.size


def finish(
    given: ChoiceData, request: ModelRequest, leaders: LocalOptima, starts: int, traces: list[Trace]
) -> Fit:
    model, data = prepare(given, request)
    network = model.utility.as_kind(NnLogit)
    best = _on_all_cases(leaders, model, data)
    point, converged = newton(Likelihood(model, data), best.points.theta[0])
    problem = identification.scale_problem(model, point.theta) or _problem(model, point, converged)
    at_best, penalty = max(int(best.start_counts[0]), 1), network.penalty
    likelier = network.always_likelier(point.theta[model.utility_part])
    fit = Fit(
        model,
        point.theta,
        problem,
        {}
        if problem or request.is_lenient
        else network_covariances(model, data, point, best.points),
        settings={"nodes": network.nodes, "penalty": penalty},
        method=f"{at_best} of {starts} chains reached the best maximum independently, with penalty "
        f"{penalty:g}.",
        warnings=(_ALONE,) * (at_best == 1) + (_ONE_SIDED.format(likelier),) * bool(likelier),
        search=Search(
            penalised_log_likelihood=point.value,
            chains=starts,
            chains_at_best=at_best,
            annealing_trace=_trace(traces),
        ),
    )
    return as_given(fit, given, request)


def _on_all_cases(leaders: LocalOptima, model: Model, data: ChoiceData) -> LocalOptima:
    """Each round has more cases and half the leaders."""
    cases = min(JUDGING_CASES, len(data))
    while cases < len(data):
        leaders = leaders[: max(len(leaders.start_counts) // 2, 2)]
        grown, last = min(5 * cases, len(data)), leaders.points
        sample = in_proportion(model, data[:grown], data)
        climbers = climb(sample, last.theta, last.inverse * cases / grown)
        leaders, cases = replace(leaders, points=climbers).distinct(), grown
    return leaders


def _trace(traces: list[Trace]) -> AnnealingTrace:
    values = [np.array(list(trace.values())).T.round(5).tolist() for trace in traces]
    return AnnealingTrace(steps=list(traces[0]), chains=[chain for own in values for chain in own])


def _problem(model: Model, point: Point, converged: bool) -> str | None:
    """With a penalty a maximum exists. Without one, the slope also fades as weights run away."""
    free, remedy = model.free(), "Raise `penalty`, or use fewer nodes."
    bends = np.linalg.eigvalsh(-point.hessian[np.ix_(free, free)])
    if not model.parameters.penalty.any() and bends.min() < _FLAT:
        return (
            f"its weights run away (to {np.abs(point.theta).max():,.0f}) or are not determined, "
            f"so the likelihood has no maximum. {remedy}"
        )
    return None if converged else f"the search did not settle. {remedy}"

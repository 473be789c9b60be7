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
from nnlogit_cli.estimation.networks.canonical_order import in_canonical_order, in_given_order
from nnlogit_cli.estimation.networks.nn_logit.covariance import network_covariances
from nnlogit_cli.estimation.networks.nn_logit.perturbations import (
    LARGE,
    SCALES,
    SHARP_SCALES,
    SMALL,
    perturbed_starts,
    random_starts,
)
from nnlogit_cli.estimation.networks.nn_logit.successive_halving import (
    JUDGING_CASES,
    ROUGH_CASES,
    Subsamples,
    maximise,
    sample_likelihood,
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
_CHAINS_PER_JOB = 16
_STARTS_PER_JOB = 32  # in a later round; a quarter of them have random weights
_FEWEST_CHAINS = 4  # with fewer there are no later rounds
# The best maximum is clear if so many independent starts reach it, and it leads the next by so much
# log-likelihood for each parameter.
_CLEAR_STARTS = 3
_CLEAR_LEAD = 3
_MANY_STARTS = 8  # where so many reach it, 64 starts that find none higher are enough
# The most later rounds, and how many in a row may find no higher maximum. A fold or a bootstrap
# draw is one fit of many that are averaged, and gets fewer.
_ROUNDS = (6, 3)
_ROUNDS_IN_FOLD = (2, 1)
_FEW_WEIGHTS = 30  # with no more, small perturbations seldom find what large ones miss
# The steps of the first stage of successive halving. The first round needs more, to show which
# chains agree.
_FIRST_ROUND_STEPS = 40
_LATER_ROUND_STEPS = 6
_KEPT_MAXIMA = 6
_LEAST_CURVATURE = 1e-4  # with less, a weight on z-scores has a standard error above 100
_REACHED_ONCE = (
    "The best maximum was reached only once from random weights, or only from other maxima, so a "
    "higher one may exist. Raise annealing.chains."
)
_ONE_SIDED = (
    "In the binary form NN logit II can never predict both outcomes: {} is the likelier in every "
    "case."
)

Trace = dict[int, Floats]  # each chain's value, at some of the steps of annealing


def plan(request: ModelRequest, cases: int) -> Plan[Fit]:
    chains = request.settings_as(NnLogitSettings).annealing.chains
    groups = [range(chains)[k : k + _CHAINS_PER_JOB] for k in range(0, chains, _CHAINS_PER_JOB)]
    annealed = yield [Job(first_round, (request, group)) for group in groups]
    most_rounds, patience = _ROUNDS_IN_FOLD if request.is_lenient else _ROUNDS
    is_small = cases <= ROUGH_CASES
    starts = chains

    def next_round(optima: LocalOptima, round_number: int, idle_rounds: int) -> list[Job]:
        nonlocal starts
        is_clear = _is_best_clear(optima)
        if is_clear:
            most_idle = 1
        elif optima.start_counts[0] >= _MANY_STARTS:
            most_idle = min(2 if is_small else 1, patience)
        else:
            most_idle = patience
        if idle_rounds >= most_idle or round_number > most_rounds or chains < _FEWEST_CHAINS:
            return []
        jobs = len(groups) * (1 if is_clear or is_small else 2)
        count = _STARTS_PER_JOB // (2 if is_clear else 1)
        starts += jobs * count
        return [
            Job(later_round, (request, optima.points, count, (job, round_number)))
            for job in range(jobs)
        ]

    first_optima, traces = zip(*annealed, strict=True)
    optima = yield from search_in_rounds(first_optima, next_round, _KEPT_MAXIMA)
    return (yield from single(finish, request, optima, starts, list(traces)))


def _is_best_clear(optima: LocalOptima) -> bool:
    """Return whether one short round is enough to confirm the best maximum.

    Agreement alone is not enough. Where another maximum is near it in height, more are likely, and
    most chains can agree on a poor one.
    """
    best, *others = optima.points.value
    lead = best - max(others, default=-np.inf)
    parameters = optima.points.theta.shape[1]
    return bool(optima.start_counts[0] >= _CLEAR_STARTS and lead > _CLEAR_LEAD * parameters)


def prepare(data: ChoiceData, request: ModelRequest) -> tuple[Model, ChoiceData]:
    """Return the model, and the cases in a random order that no file or spec decides."""
    base = data.alternatives[request.base]
    data = in_canonical_order(data, request)
    request = replace(request, base=data.alternatives.index(base))
    data = data[stream(request.seed, "order").permutation(len(data))]
    model = Model.build(request, data)
    if identification.constant_faults(request, data):
        names = [name for name in model.parameters.slices if name.startswith(("asc[", "constants"))]
        model = replace(model, weak_penalties=dict.fromkeys(names, identification.WEAK_PENALTY))
    return model, data


def first_round(
    data: ChoiceData, request: ModelRequest, chains: range
) -> tuple[LocalOptima, Trace]:
    """Anneal these chains from random weights, and return the maxima that they lead to."""
    schedule = request.settings_as(NnLogitSettings).annealing
    if chains.start == 0:  # one job makes the checks for all
        model = Model.build(request, data)
        require_information(request, model, data)
        needed_bytes = 32 * (schedule.chains + 2 * _STARTS_PER_JOB) * model.size**2
        limits.require_memory(needed_bytes, request.where, "Use fewer chains, nodes or variables.")
    model, data = prepare(data, request)
    random = stream(request.seed, "chains", chains.start, 0)
    samples = Subsamples(model, data, random)
    sample = samples.sample(max(_ANNEALED_CASES, 10 * model.size))
    starts = random_starts(model, SCALES, len(chains), random)
    theta, trace = anneal(sample, starts, schedule, random)
    points = samples.first_steps(theta, samples.rough, _rough_steps(model))
    running = LocalOptima(points, np.ones(len(chains)))
    return samples.successive_halving(running, _FIRST_ROUND_STEPS), trace


def later_round(
    data: ChoiceData, request: ModelRequest, maxima: Iterates, count: int, job: tuple[int, int]
) -> LocalOptima:
    """Search from so many starts: a quarter random, and the rest perturbations of the maxima."""
    model, data = prepare(data, request)
    random = stream(request.seed, "chains", *job)
    samples = Subsamples(model, data, random)
    steps = _rough_steps(model)
    random_count = count // 4
    small_count = 0 if model.size <= _FEW_WEIGHTS else count // 4
    fresh = random_starts(model, SHARP_SCALES, random_count, random)
    large = perturbed_starts(model, maxima.theta, LARGE, count - random_count - small_count, random)
    points = samples.first_steps(np.vstack([fresh, large]), samples.rough, steps)
    if small_count:
        small = perturbed_starts(model, maxima.theta, SMALL, small_count, random)
        small_points = samples.first_steps(small, samples.first_stage, steps // 3)
        points = Iterates.joined([points, small_points])
    is_independent = np.arange(count) < random_count
    running = LocalOptima(points, is_independent.astype(float))
    return samples.successive_halving(running, _LATER_ROUND_STEPS, maxima.value[0])


def _rough_steps(model: Model) -> int:
    return 30 + model.size


def finish(
    given: ChoiceData, request: ModelRequest, optima: LocalOptima, starts: int, traces: list[Trace]
) -> Fit:
    """Refine the best maximum by Newton's method on all the cases, and return its fit."""
    model, data = prepare(given, request)
    network = model.utility.as_kind(NnLogit)
    optima = _on_all_cases(optima, model, data)
    point, converged = newton(Likelihood(model, data), optima.points.theta[0])
    problem = identification.scale_problem(model, point.theta) or _problem(model, point, converged)
    covariances = {}
    if not problem and not request.is_lenient:
        covariances = network_covariances(model, data, point, optima.points)
    starts_at_best = max(int(optima.start_counts[0]), 1)
    warnings = [_REACHED_ONCE] if starts_at_best == 1 else []
    if likelier := network.always_likelier(point.theta[model.utility_part]):
        warnings.append(_ONE_SIDED.format(likelier))
    fit = Fit(
        model,
        point.theta,
        problem=problem,
        covariances=covariances,
        settings={"nodes": network.nodes, "penalty": network.penalty},
        method=f"{starts_at_best} of {starts} chains reached the best maximum independently, with "
        f"penalty {network.penalty:g}.",
        warnings=tuple(warnings),
        search=Search(
            penalised_log_likelihood=point.value,
            chains=starts,
            chains_at_best=starts_at_best,
            annealing_trace=_joined_trace(traces),
        ),
    )
    return in_given_order(fit, given, request)


def _on_all_cases(optima: LocalOptima, model: Model, data: ChoiceData) -> LocalOptima:
    """Go on with successive halving past `JUDGING_CASES`, until the sample is all the cases."""
    cases = min(JUDGING_CASES, len(data))
    while cases < len(data):
        optima = optima[: max(len(optima) // 2, 2)]
        more_cases = min(5 * cases, len(data))
        sample = sample_likelihood(model, data[:more_cases], data)
        points = maximise(sample, optima.points.theta, optima.points.inverse * cases / more_cases)
        optima = replace(optima, points=points).distinct()
        cases = more_cases
    return optima


def _joined_trace(traces: list[Trace]) -> AnnealingTrace:
    by_job = [np.array(list(trace.values())).T.round(5).tolist() for trace in traces]
    return AnnealingTrace(steps=list(traces[0]), chains=[row for rows in by_job for row in rows])


def _problem(model: Model, point: Point, converged: bool) -> str | None:
    """Return why the point is no maximum, if it is none.

    With a penalty a maximum exists. Without one, the gradient also fades as weights diverge.
    """
    remedy = "Raise `penalty`, or use fewer nodes."
    free = model.free()
    curvatures = np.linalg.eigvalsh(-point.hessian[np.ix_(free, free)])
    if not model.parameters.penalty.any() and curvatures.min() < _LEAST_CURVATURE:
        return (
            f"its weights run away (to {np.abs(point.theta).max():,.0f}) or are not determined, "
            f"so the likelihood has no maximum. {remedy}"
        )
    return None if converged else f"the search did not settle. {remedy}"

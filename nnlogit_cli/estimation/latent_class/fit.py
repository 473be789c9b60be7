"""Fits latent classes: a search among many maxima, then the classes' numbers and their faults."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, count

import numpy as np

from nnlogit_cli import limits
from nnlogit_cli.arrays import Bools, Floats, stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import EstimationError
from nnlogit_cli.estimation.fixed_coefficients.fit import fit_classical
from nnlogit_cli.estimation.identification import parameters as identification
from nnlogit_cli.estimation.inference.covariance import covariances, inverse_among
from nnlogit_cli.estimation.latent_class.likelihood import ClassSum, classes_of
from nnlogit_cli.estimation.latent_class.multistart import (
    STARTS,
    OneClassFit,
    climb,
    people_in,
    search,
)
from nnlogit_cli.estimation.likelihood import Likelihood, Point
from nnlogit_cli.estimation.optimisers.bfgs import Iterates, highest
from nnlogit_cli.estimation.optimisers.newton import newton
from nnlogit_cli.estimation.plans import Job, Plan, single
from nnlogit_cli.estimation.restrictions import starting_at
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.mixtures.class_names import MEMBERSHIP, class_name, class_of
from nnlogit_cli.models.model import Model
from nnlogit_cli.spec.selection import ModelRequest
from nnlogit_cli.text import listing, plural

_JOBS, _MOST_ROUNDS = 2, 10  # a round has so many jobs
_AGREED = 3  # starts that must end at the best maximum
_IDLE_ROUNDS = 2  # the fewest that must find no higher maximum
_SAME = 0.1  # ends whose values differ by less are at one maximum
_SLOW = 15_000  # cases times classes, from which a job is worth a process
_HUGE = 1e3  # a variance of so many times what one case would leave is that of no estimate
_EMPTY = 0.5  # respondents


def plan(request: ModelRequest, cases: int) -> Plan[Fit]:
    """Rounds of starts follow until they have stopped finding higher maxima."""
    origin = yield from single(_origin, request, slow=False)
    classes = classes_of(origin.model).count
    slow = cases * classes > _SLOW
    if request.estimates:
        return (yield from single(_refit, request, origin, slow=slow))
    if request.restriction:
        return (yield from single(_from_restriction, request, origin, slow=slow))
    ends, leaders, jobs = list[Iterates](), None, count()
    best, idle = -np.inf, 0
    for _ in range(_MOST_ROUNDS):
        ends += yield [
            Job(search, (origin, request.seed, next(jobs), leaders), slow) for _ in range(_JOBS)
        ]
        found, followers = highest(Iterates.joined(ends), most=4, same=_SAME)
        idle = 0 if found.value[0] > best + _SAME else idle + 1
        best, leaders = found.value[0], found.theta
        nearly_all_agree = followers[0] >= (STARTS - 1) * len(ends)
        is_settled = followers[0] >= _AGREED and idle >= max(classes // 2, _IDLE_ROUNDS)
        if nearly_all_agree or is_settled:
            break
    return (yield from single(_finish, request, origin, found, followers, len(ends), slow=slow))


def integral(fit: Fit, data: ChoiceData) -> ClassSum:
    return ClassSum(fit.model, data)


def _origin(data: ChoiceData, request: ModelRequest) -> OneClassFit:
    model, where = Model.build(request, data), request.where
    classes, people = classes_of(model), people_in(data)
    if people < classes.count:
        raise EstimationError(
            f"{where}: {plural(people, 'respondent')} cannot fill {classes.count} classes. Use "
            "fewer."
        )
    limits.require_memory(
        8 * STARTS * _JOBS * _MOST_ROUNDS * model.size**2, where, "Use fewer classes or variables."
    )
    regressors, names = classes.regressors(data), ["", *(name for name, _ in classes.membership)]
    flat = identification.flat_sets(regressors @ regressors.T, np.ones(len(names), dtype=bool))
    if flat and not request.is_lenient:
        named = [names[k] for k in flat[0] if k]
        fault = "are collinear. Drop one" if named[1:] else "is the same for everyone. Drop it"
        raise EstimationError(f"{where}.membership: {listing(named)} {fault}.")
    return OneClassFit.of(model, fit_classical(data, replace(request, restriction=None)), data)


def _refit(data: ChoiceData, request: ModelRequest, origin: OneClassFit) -> Fit:
    """From an earlier fit's estimates, so that each class keeps its number."""
    assert request.estimates
    theta = starting_at(origin.model, request.estimates)
    return _fit(data, origin, climb(origin.model, data, theta[None], origin.inverse[None]).theta[0])


def _from_restriction(data: ChoiceData, request: ModelRequest, origin: OneClassFit) -> Fit:
    """From a restricted model's estimates, and from points near them: classes that the restriction
    makes alike must be parted before they can move."""
    assert request.restriction
    name, estimates = request.restriction
    model, random = origin.model, stream(request.seed, "restriction")
    steps = [origin.fresh(random, scale) - origin.theta for scale in np.linspace(0, 0.25, STARTS)]
    starts = model.parameters.clip(starting_at(model, estimates) + np.array(steps))
    found = climb(model, data, starts, np.tile(origin.inverse, (STARTS, 1, 1)))
    fit = _fit(data, origin, _numbered(model, data, found.theta[found.value.argmax()]))
    return replace(fit, method=f"The best maximum was reached from the estimates of {name}.")


def _finish(
    data: ChoiceData,
    request: ModelRequest,
    origin: OneClassFit,
    leaders: Iterates,
    followers: Floats,
    jobs: int,
) -> Fit:
    if origin.every > 1:
        leaders = climb(origin.model, data, leaders.theta, leaders.inverse / origin.every)
        leaders, followers = highest(leaders, followers, same=_SAME)
    fit, rank = _best_regular(data, origin, leaders)
    warnings = list(fit.warnings)
    if rank:
        warnings.append(
            "A degenerate solution was set aside. Its log-likelihood is higher by "
            f"{leaders.value[0] - leaders.value[rank]:.1f}, which chance explains."
        )
    if followers[rank] == 1:
        warnings.append(
            "Only one start reached the best maximum, so a higher one may exist. Try another "
            "--seed."
        )
    method = f"{followers[rank]:.0f} of {STARTS * jobs} starts reached the best maximum."
    return replace(fit, method=method, warnings=tuple(warnings))


def _best_regular(data: ChoiceData, origin: OneClassFit, leaders: Iterates) -> tuple[Fit, int]:
    """The fit at the highest maximum that is not spurious, and that maximum's rank.

    A class can always gain a little by predicting a few respondents perfectly. Such a solution
    gives way to a regular one, unless it is higher by more than a class has coefficients.
    """
    model, allowance = origin.model, len(classes_of(origin.model).differing)
    near = leaders.theta[leaders.value >= leaders.value[0] - allowance]
    fits = []
    for theta in near:
        fits.append(_fit(data, origin, _numbered(model, data, theta)))
        if not fits[-1].problem:
            return fits[-1], len(fits) - 1
    return fits[0], 0


def class_shares(model: Model, theta: Floats, data: ChoiceData, weight: Floats) -> Floats:
    """(C,): the mean chance of each class, over cases with these weights."""
    chances = classes_of(model).set_weights(theta, data)[:, 0]
    return chances @ weight / weight.sum() if chances.shape[1] > 1 else chances[:, 0]


def _numbered(model: Model, data: ChoiceData, theta: Floats) -> Floats:
    """By falling share, but for the classes that `fixed` names. The first keeps its place, too,
    where a fixed value is measured against it."""
    classes = classes_of(model)
    named = [class_of(name) for name in model.fixed if name not in classes.fixed]
    relative = (MEMBERSHIP, "constant", "cut[") if classes.has_constant else MEMBERSHIP
    pinned = {c for _, c in named} | {0 for stem, _ in named if stem.startswith(relative)}
    shares = class_shares(model, theta, data, data.respondent_weights())
    order, others = np.arange(classes.count), [c for c in range(classes.count) if c not in pinned]
    order[others] = sorted(others, key=lambda c: -shares[c])
    return classes.reordered(theta, order)


def _fit(data: ChoiceData, origin: OneClassFit, theta: Floats) -> Fit:
    model, one_case = origin.model, data.n * np.diag(origin.inverse)
    point, converged = newton(Likelihood(model, data, ClassSum(model, data)), theta)
    undetermined = _undetermined(model, point, one_case)
    problem = identification.scale_problem(model, point.theta) or _class_fault(
        origin, data, point.theta, undetermined
    )
    names = [model.parameters.name_at(p) for p in np.flatnonzero(undetermined).tolist()]
    if names and not problem:
        penalties = dict(zip(names, (1 / (_HUGE * one_case[undetermined])).tolist(), strict=True))
        model = replace(model, held={**model.held, **penalties})
        point, converged = _penalised_maximum(model, data, point.theta)
    table = model.parameters
    if not (converged or problem):
        problem = "no maximum was reached. Use fewer classes, or share some coefficients."
    return Fit(
        model,
        point.theta,
        problem,
        {} if problem else covariances(point.hessian, point.meats, table.inside(point.theta)),
        tuple(model.held),
        warnings=() if problem else tuple(_runaways(names)),
        panel_log_likelihood=point.value + table.penalty_at(point.theta),
    )


def _penalised_maximum(model: Model, data: ChoiceData, theta: Floats) -> tuple[Point, bool]:
    """The penalty is brought in by tenfold steps. At its full weight it would pull coefficients
    that have run far away back so hard that they left the basin of this maximum."""
    integral, table = ClassSum(model, data), model.parameters
    steps = int(np.log10(max(100 * table.penalty_at(theta), 1)))
    for share in np.logspace(-steps, 0, steps + 1):
        point, converged = newton(
            Likelihood(model, data, integral, penalty=share * table.penalty), theta
        )
        theta = point.theta
    return point, converged


def _undetermined(model: Model, point: Point, one_case: Floats) -> Bools:
    """The parameters that run away, or that the likelihood is flat in."""
    inside = model.parameters.inside(point.theta)
    return inside & (np.diag(inverse_among(point.hessian, inside)) > _HUGE * one_case)


def _class_fault(
    origin: OneClassFit, data: ChoiceData, theta: Floats, undetermined: Bools
) -> str | None:
    model, classes, weight = origin.model, classes_of(origin.model), data.respondent_weights()
    members = class_shares(model, theta, data, weight) * weight.sum()
    if members.min() < _EMPTY:
        return f"{class_name(int(members.argmin()))} is empty. Use fewer classes."
    slots, errors = classes.slots(model.size), np.sqrt(np.diag(origin.inverse))
    for one, other in combinations(range(classes.count), 2):
        gaps = np.abs(theta[slots[one]] - theta[slots[other]])
        if (gaps <= 0.05 * np.maximum(errors[slots[one]], errors[slots[other]])).all():
            return f"{class_name(one)} and {class_name(other)} are the same. Use fewer classes."
    for c, own in enumerate(slots[:, classes.positions]):
        estimated = own[model.free()[own]]
        if len(estimated) and undetermined[estimated].all() and _switches(model, data, theta, c):
            return (
                f"{class_name(c)} runs away: it predicts its members' choices perfectly, so none "
                "of its coefficients has a finite estimate. Use fewer classes, or `shared`."
            )
    if not classes.membership and undetermined[classes.membership_slots(model.size)].any():
        return (
            "the data do not determine the classes' shares. Use fewer classes, or name the person "
            "in data.respondent."
        )
    return None


def _switches(model: Model, data: ChoiceData, theta: Floats, index: int) -> bool:
    """Whether a class chooses several alternatives. One that keeps to one needs no trade-offs."""
    chances = ClassSum(model, data).posteriors(theta)[index, data.units()]
    chosen = np.bincount(data.choice, chances * data.weight)
    return bool(chosen.max() < 0.99 * chosen.sum())


def _runaways(names: list[str]) -> Iterator[str]:
    groups: dict[tuple[int | None, bool], list[str]] = {}
    for stem, index in map(class_of, names):
        groups.setdefault((index, stem.startswith(MEMBERSHIP)), []).append(stem)
    for (index, of_membership), stems in groups.items():
        who = "The model" if index is None else class_name(index).capitalize()
        cause = (
            "a class has all or none of a group. Regroup or drop that characteristic"
            if of_membership
            else "a class never chooses an alternative. Use fewer classes, `shared` or `fixed`"
        )
        yield f"{who} runs away: no finite estimate exists for {listing(stems)}, as when {cause}."

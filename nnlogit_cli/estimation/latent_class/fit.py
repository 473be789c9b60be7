"""Fits latent classes: a search among many maxima, and Newton's method from the best."""

from dataclasses import replace

import numpy as np

from nnlogit_cli import limits
from nnlogit_cli.arrays import Floats, stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import EstimationError
from nnlogit_cli.estimation.fixed_coefficients.fit import fit_classical
from nnlogit_cli.estimation.identification import parameters as identification
from nnlogit_cli.estimation.inference.covariance import covariances
from nnlogit_cli.estimation.latent_class.degeneracy import (
    class_fault,
    divergence_warnings,
    undetermined_parameters,
    variance_limits,
)
from nnlogit_cli.estimation.latent_class.multistart import (
    STARTS_A_JOB,
    OneClassFit,
    ascend,
    respondent_count,
    search,
)
from nnlogit_cli.estimation.latent_class.nodes import class_likelihood
from nnlogit_cli.estimation.likelihood import Point
from nnlogit_cli.estimation.optimisers.bfgs import Iterates
from nnlogit_cli.estimation.optimisers.multistart import LocalOptima, search_in_rounds
from nnlogit_cli.estimation.optimisers.newton import newton
from nnlogit_cli.estimation.plans import Job, Plan, single
from nnlogit_cli.estimation.respondents.crossed_markets import with_crossed_markets
from nnlogit_cli.estimation.respondents.likelihood import RespondentLikelihood
from nnlogit_cli.estimation.restrictions import starting_at
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.mixtures.class_names import MEMBERSHIP, class_of
from nnlogit_cli.models.mixtures.class_parameters import ClassParameters
from nnlogit_cli.models.model import Model
from nnlogit_cli.spec.selection import ModelRequest
from nnlogit_cli.text import listing, plural

_JOBS_A_ROUND = 2
_MOST_ROUNDS = 10
_AGREEING_STARTS = 3  # so many must end at the best maximum
_FEWEST_IDLE_ROUNDS = 2  # so many in a row must find no higher one
_LEADING_MAXIMA = 4  # that later starts are made from, and that are looked at in the end
_WORTH_A_PROCESS = 15_000  # cases times classes, from which a job is slow


def plan(request: ModelRequest, cases: int) -> Plan[Fit]:
    """Run rounds of starts until they have stopped finding higher maxima."""
    one_class = yield from single(_fit_one_class, request, slow=False)
    class_count = one_class.classes.count
    slow = cases * class_count > _WORTH_A_PROCESS
    if request.estimates:
        return (yield from single(_refit, request, one_class, slow=slow))
    if request.restriction:
        return (yield from single(_fit_from_restriction, request, one_class, slow=slow))

    def jobs(round_number: int, maxima: Floats | None) -> list[Job]:
        numbers = range(round_number * _JOBS_A_ROUND, (round_number + 1) * _JOBS_A_ROUND)
        return [Job(search, (one_class, request.seed, job, maxima), slow) for job in numbers]

    def next_round(optima: LocalOptima, round_number: int, idle_rounds: int) -> list[Job]:
        at_best = optima.start_counts[0]
        nearly_all_agree = at_best >= (STARTS_A_JOB - 1) * _JOBS_A_ROUND * round_number
        has_stalled = idle_rounds >= max(class_count // 2, _FEWEST_IDLE_ROUNDS)
        is_settled = nearly_all_agree or (at_best >= _AGREEING_STARTS and has_stalled)
        if is_settled or round_number == _MOST_ROUNDS:
            return []
        return jobs(round_number, optima.points.theta[:_LEADING_MAXIMA])

    first_round = yield jobs(0, None)
    optima = yield from search_in_rounds(first_round, next_round)
    starts = round(optima.start_counts.sum())
    return (yield from single(_finish, one_class, optima[:_LEADING_MAXIMA], starts, slow=slow))


def likelihood_at(fit: Fit, data: ChoiceData, draws: int | None = None) -> RespondentLikelihood:
    return class_likelihood(fit.model, data)


def _fit_one_class(data: ChoiceData, request: ModelRequest) -> OneClassFit:
    """Refuse a model whose classes cannot be estimated, and else fit it with one class."""
    model = Model.build(request, data)
    classes = ClassParameters(model).mixture
    where = request.where
    people = respondent_count(data)
    if people < classes.count:
        raise EstimationError(
            f"{where}: {plural(people, 'respondent')} cannot fill {classes.count} classes. Use "
            "fewer."
        )
    inverse_hessian_bytes = 8 * STARTS_A_JOB * _JOBS_A_ROUND * _MOST_ROUNDS * model.size**2
    limits.require_memory(inverse_hessian_bytes, where, "Use fewer classes or variables.")
    regressors = classes.regressors(data)
    flat = identification.flat_sets(regressors @ regressors.T, np.ones(len(regressors), dtype=bool))
    if flat and not request.is_lenient:
        names = [classes.membership[row - 1][0] for row in flat[0] if row]  # row 0 is the constant
        fault = "are collinear. Drop one" if names[1:] else "is the same for everyone. Drop it"
        raise EstimationError(f"{where}.membership: {listing(names)} {fault}.")
    plain = fit_classical(data, replace(request, restriction=None))
    return OneClassFit.of(model, plain, data)


def _refit(data: ChoiceData, request: ModelRequest, one_class: OneClassFit) -> Fit:
    """Fit from an earlier fit's estimates, so that each class keeps its number."""
    assert request.estimates
    start = starting_at(one_class.model, request.estimates)
    end = ascend(one_class.model, data, start[None], one_class.inverse[None])
    return _fit_near(data, one_class, end.theta[0])


def _fit_from_restriction(data: ChoiceData, request: ModelRequest, one_class: OneClassFit) -> Fit:
    """Fit from a restricted model's estimates, and from points near them.

    Classes that the restriction makes alike must be parted before they can move.
    """
    assert request.restriction
    name, estimates = request.restriction
    model = one_class.model
    random = stream(request.seed, "restriction")
    factors = np.linspace(0, 0.25, STARTS_A_JOB)
    steps = np.array([one_class.random_start(random, factor) for factor in factors])
    steps -= one_class.theta
    starts = model.parameters.clip(starting_at(model, estimates) + steps)
    ends = ascend(model, data, starts, np.tile(one_class.inverse, (STARTS_A_JOB, 1, 1)))
    best = ends.theta[ends.value.argmax()]
    fit = _fit_near(data, one_class, _numbered_by_share(model, data, best))
    return replace(fit, method=f"The best maximum was reached from the estimates of {name}.")


def _finish(data: ChoiceData, one_class: OneClassFit, optima: LocalOptima, starts: int) -> Fit:
    """Return the fit at the best of the search's maxima, and say how often that was reached."""
    if one_class.sampling_step > 1:
        inverse = optima.points.inverse / one_class.sampling_step
        on_all_cases = ascend(one_class.model, data, optima.points.theta, inverse)
        optima = replace(optima, points=on_all_cases).distinct()
    fit, rank = _best_regular_fit(data, one_class, optima.points)
    warnings = list(fit.warnings)
    if rank:
        warnings.append(
            "A degenerate solution was set aside. Its log-likelihood is higher by "
            f"{optima.points.value[0] - optima.points.value[rank]:.1f}, which chance explains."
        )
    starts_at_best = optima.start_counts[rank]
    if starts_at_best == 1:
        warnings.append(
            "Only one start reached the best maximum, so a higher one may exist. Try another "
            "--seed."
        )
    method = f"{starts_at_best:.0f} of {starts} starts reached the best maximum."
    return replace(fit, method=method, warnings=tuple(warnings))


def _best_regular_fit(
    data: ChoiceData, one_class: OneClassFit, maxima: Iterates
) -> tuple[Fit, int]:
    """Return the fit at the highest maximum that is not spurious, and that maximum's rank.

    A class can always gain a little by predicting a few respondents perfectly. Such a solution
    gives way to a regular one, unless it is higher by more than a class has coefficients.
    """
    allowance = len(one_class.classes.mixture.differing)
    fits = []
    for rank, theta in enumerate(maxima.theta[maxima.value >= maxima.value[0] - allowance]):
        fit = _fit_near(data, one_class, _numbered_by_share(one_class.model, data, theta))
        if not fit.problem:
            return fit, rank
        fits.append(fit)
    return fits[0], 0


def _numbered_by_share(model: Model, data: ChoiceData, theta: Floats) -> Floats:
    """Return theta with the largest class first. A class that `fixed` names keeps its number.

    So does the first class, where a fixed value is measured against it.
    """
    classes = ClassParameters(model)
    relative_to_first: tuple[str, ...] = (MEMBERSHIP,)
    if classes.mixture.has_constant:
        relative_to_first += ("constant", "cut[")
    pinned = set()
    for name in model.fixed.keys() - classes.mixture.fixed.keys():
        stem, class_index = class_of(name)
        pinned.add(class_index)
        if stem.startswith(relative_to_first):
            pinned.add(0)
    shares = classes.shares(theta, data, data.respondent_weights())
    movable = [c for c in range(classes.count) if c not in pinned]
    order = np.arange(classes.count)
    order[movable] = sorted(movable, key=lambda c: -shares[c])
    return classes.reordered(theta, order)


def _fit_near(data: ChoiceData, one_class: OneClassFit, theta: Floats) -> Fit:
    """Run Newton's method from near a maximum. A parameter that diverges gets a weak penalty."""
    model = one_class.model
    point, converged = newton(class_likelihood(model, data), theta)
    greatest_variances = variance_limits(one_class, data)
    is_undetermined = undetermined_parameters(model, point, greatest_variances)
    problem = identification.scale_problem(model, point.theta)
    if not problem:
        problem = class_fault(one_class, data, point.theta, is_undetermined)
    penalties = {
        model.parameters.name_at(index): float(1 / greatest_variances[index])
        for index in np.flatnonzero(is_undetermined).tolist()
    }
    if penalties and not problem:
        model = replace(model, weak_penalties={**model.weak_penalties, **penalties})
        point, converged = _penalised_maximum(model, data, point.theta)
    if not (converged or problem):
        problem = "no maximum was reached. Use fewer classes, or share some coefficients."
    fit = Fit(
        model,
        point.theta,
        problem,
        not_estimable=tuple(model.weak_penalties),
        panel_log_likelihood=point.value + model.parameters.penalty_at(point.theta),
    )
    if problem:
        return fit
    point = with_crossed_markets(class_likelihood(model, data), point)
    matrices = covariances(point.hessian, point.meats, model.parameters.is_interior(point.theta))
    return replace(fit, covariances=matrices, warnings=tuple(divergence_warnings(penalties)))


def _penalised_maximum(model: Model, data: ChoiceData, theta: Floats) -> tuple[Point, bool]:
    """Find the maximum with the penalty, which is brought in by tenfold steps.

    At its full weight it would pull coefficients that have run far away back so hard that they
    left the basin of this maximum.
    """
    table = model.parameters
    likelihood = class_likelihood(model, data)
    steps = int(np.log10(max(100 * table.penalty_at(theta), 1)))
    for share in np.logspace(-steps, 0, steps + 1):
        point, converged = newton(replace(likelihood, penalty=share * table.penalty), theta)
        theta = point.theta
    return point, converged

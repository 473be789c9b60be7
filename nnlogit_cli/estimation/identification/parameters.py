"""Finds the parameters that the data cannot determine, and words the cause and the remedy."""

from dataclasses import replace

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.groups import Grouping
from nnlogit_cli.errors import EstimationError
from nnlogit_cli.estimation.inference.covariance import inverse_among
from nnlogit_cli.estimation.likelihood import Likelihood, Point
from nnlogit_cli.models.model import Model
from nnlogit_cli.spec.checks.unlabelled import is_slot
from nnlogit_cli.spec.selection import ModelRequest
from nnlogit_cli.text import listing

_MOST_LISTED = 8  # with more faulty constants than this, the rest are only counted
# The ridge penalty that keeps finite a coefficient that is not estimable. It applies to the
# coefficient times its variable's range, so it does not depend on the variable's units.
WEAK_PENALTY = 0.1
# One standard error from a proper maximum, the log-likelihood is about 0.5 lower. A loss below
# this means that it has levelled off.
_NO_LOSS = 1e-4
# A probe of large data takes about so many cases, and at most so many cases times alternatives.
_PROBED_CASES = 1000
_PROBED_CELLS = 500_000


def flat_sets(hessian: Floats, among: Bools, tolerance: float = 1e-11) -> list[Ints]:
    """Return the sets of parameters that can move together and leave the likelihood as it is.

    They are read from the null space of the Hessian of the parameters `among`, scaled to a unit
    diagonal. An eigenvalue below `tolerance` counts as 0.
    """
    curvature = np.abs(np.diag(hessian))
    has_curvature = curvature >= 1e-280
    singles = [np.array([p]) for p in np.flatnonzero(among & (curvature < 1e-280))]
    positions = np.flatnonzero(among & has_curvature)
    scale = np.sqrt(curvature[positions])
    values, vectors = np.linalg.eigh(hessian[np.ix_(positions, positions)] / np.outer(scale, scale))
    null_space = vectors[:, np.abs(values) < tolerance]
    # Two parameters move together where the projection onto the null space links them.
    is_linked = np.abs(null_space @ null_space.T) > 1e-7
    groups = sorted({tuple(np.flatnonzero(row)) for row in is_linked if row.any()})
    largest = [group for group in groups if not any(set(group) < set(other) for other in groups)]
    return singles + [positions[list(group)] for group in largest]


def one_sided_alternatives(data: ChoiceData) -> dict[str, str]:
    """Return the alternatives for which no finite constant exists, each with the reason."""
    owners = (
        data.alternative_of_cell
        if data.alternative_of_cell.have_constants
        else Grouping(data.alternatives)
    )
    has_choice = data.available.sum(axis=0) > 1
    contested = data.available & has_choice
    if owners.index is None:
        times_offered = np.count_nonzero(contested, axis=1)
    else:
        times_offered = owners.sums(contested, has_choice)
    times_chosen = np.bincount(owners.at(data.choice)[has_choice], minlength=len(times_offered))
    if data.ranks is None:
        times_preferred, verb = times_chosen, "chosen"
    else:
        times_preferred = owners.sums(data.preferred(), np.ones(len(data)))
        verb = "put above another"
    labelled = [(j, name) for j, name in enumerate(owners.names) if not is_slot(name)]
    never = {
        name: f"is never {verb}" if times_offered[j] else "is never available beside another"
        for j, name in labelled
        if not times_preferred[j]
    }
    always = [name for j, name in labelled if times_chosen[j] == times_offered[j]]
    return never or dict.fromkeys(always, "is chosen whenever it is available")


def constant_faults(request: ModelRequest, data: ChoiceData) -> list[str]:
    """Return a message for each constant that the settings ask for and that has no estimate."""
    constants, fixed = request.settings.has_constants, request.settings.fixed
    if not constants:
        return []
    # Once another constant is fixed, the base alternative's own 0 no longer sets their level.
    base = data.base(request.base)
    has_fixed_constant = any(name.startswith("asc[") for name in fixed)
    faults = [
        f"{name} {reason}, so the constants have no finite estimate (asc[{name}]). Remove "
        "the alternative, or set constants: false."
        for name, reason in one_sided_alternatives(data).items()
        if (constants is True or name in constants)
        and f"asc[{name}]" not in fixed
        and not (name == base and has_fixed_constant)
    ]
    if len(faults) <= _MOST_LISTED:
        return faults
    more = f"Nor have those of {len(faults) - 1:,} more alternatives. Set constants: false."
    return [faults[0], more]


def require_constants_and_kernel(request: ModelRequest, model: Model, data: ChoiceData) -> None:
    """Refuse a model whose constants or kernel the data cannot give, unless the fit is lenient."""
    if request.is_lenient:
        return
    if faults := constant_faults(request, data) or list(model.kernel.faults(data, model.fixed)):
        raise EstimationError(*(f"{request.where}: {fault}" for fault in faults))


def scale_problem(model: Model, theta: Floats) -> str | None:
    """Return a message about the first scale or lambda that has diverged, if any has."""
    for name, value in model.parameters.diverged_scales(theta).items():
        limit = "0" if value < 1 else "infinity"
        return f"{name} runs to {limit}. Try other nests, or hold it with `fixed`."
    return None


def require_curvature(request: ModelRequest, model: Model, point: Point) -> None:
    """Refuse a maximum at which the Hessian is singular.

    Coefficients that V is linear in were checked before the fit, and more sharply.
    """
    was_checked = model.utility.is_linear_in_parameters and model.kernel.starts_from_logit
    first_unchecked = model.utility.size if was_checked else 0
    if request.is_lenient or first_unchecked == model.size:
        return
    tolerance = 1e-9 if model.has_hessian else 1e-7  # differences of the gradient are less exact
    sets = flat_sets(point.hessian, model.parameters.is_interior(point.theta), tolerance)
    refuse_flat(request, model, [flat for flat in sets if flat.max() >= first_unchecked])


def refuse_flat(request: ModelRequest, model: Model, sets: list[Ints]) -> None:
    """Raise an error that names each of these sets of parameters, if there are any."""
    problems = [
        f"{request.where}: {listing(dict.fromkeys(map(model.parameters.name_at, flat)))} "
        f"{'are not identified apart' if len(flat) > 1 else 'is not identified'}: the likelihood "
        "is flat there. Hold one with `fixed`, or add variables that differ between cases."
        for flat in sets
    ]
    if problems:
        raise EstimationError(*problems)


def require_finite_maximum(
    request: ModelRequest, likelihood: Likelihood, point: Point, converged: bool
) -> None:
    """Refuse two faults that the Hessian can hide, where V is not linear in its parameters.

    Along a curved ridge the Hessian is singular only at the very top, but the scores are collinear
    anywhere. And a rise that levels off looks like a maximum, but nothing is lost by going further.
    """
    model, table = likelihood.model, likelihood.model.parameters
    if table.diverged_scales(point.theta):
        return
    inside = table.is_interior(point.theta) & (table.penalty == 0)
    refuse_flat(request, model, flat_sets(outer_product_of_scores(likelihood, point), inside))
    if converged and (names := diverging_parameters(likelihood, point)):
        raise EstimationError(
            f"{request.where}: no finite estimate exists for {listing(names)}: the likelihood "
            "levels off, and has no maximum. Give a bound (`lower`, `upper`), hold a value with "
            "`fixed`, or simplify the formula."
        )


def diverging_parameters(likelihood: Likelihood, point: Point) -> list[str]:
    """Return the parameters that can move a standard error to one side, and lose no likelihood."""
    table = likelihood.model.parameters
    is_tested = table.is_interior(point.theta) & (table.penalty == 0)
    if not is_tested.any():
        return []
    # Each step moves one parameter by its standard error, and the others along the profile.
    covariance = inverse_among(point.hessian, is_tested)[is_tested]
    steps = covariance / np.sqrt(covariance[:, is_tested].diagonal())[:, None]
    ends = point.theta + np.vstack([steps, -steps])
    losses = np.full(len(ends), np.inf)
    with np.errstate(all="ignore"):
        doubtful = _may_lose_nothing(likelihood, point.theta, ends)
        if doubtful.any():
            losses[doubtful] = point.value - likelihood(ends[doubtful])[0]
    is_within_bounds = (table.clip(ends) == ends).all(axis=1)
    loses_nothing = (np.abs(losses) < _NO_LOSS) & is_within_bounds
    on_either_side = loses_nothing.reshape(2, -1).any(axis=0)
    return [table.name_at(p) for p in np.flatnonzero(is_tested)[on_either_side]]


def _may_lose_nothing(likelihood: Likelihood, theta: Floats, ends: Floats) -> Bools:
    """Return which ends need a pass through all the data, because a sample shows no change there.

    One standard error from a proper maximum, the squared changes in the cases' log-likelihoods add
    up to about 1.
    """
    data = likelihood.data
    stride = data.available.size // _PROBED_CELLS
    if likelihood.model.mixture or stride < 2:
        return np.ones(len(ends), dtype=bool)
    sample = data[::stride]
    at_theta, *at_ends = replace(likelihood, data=sample).values(np.vstack([theta, ends]))
    squared_changes = stride * (np.square(at_ends - at_theta) / sample.weight).sum(axis=1)
    return ~(squared_changes > 0.1)  # NaN is doubtful too


def outer_product_of_scores(likelihood: Likelihood, point: Point) -> Floats:
    """Return the outer product of the scores (BHHH), with 0 for those that are rounding error."""
    model, data = likelihood.model, likelihood.data
    outer = point.meats["robust"]
    stride = max(len(data) // _PROBED_CASES, data.available.size // _PROBED_CELLS) + 1
    sample = data[::stride]
    design = model.utility.jacobian(point.theta[model.utility_part], model.utility.inputs(sample))
    squared_sizes = np.pad(design.gram(sample.available * 1.0).diagonal(), (0, model.kernel.size))
    is_real = outer.diagonal() > 1e-22 * squared_sizes
    return outer * np.outer(is_real, is_real)

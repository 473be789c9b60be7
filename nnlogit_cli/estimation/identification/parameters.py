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

_LISTED = 8  # faults of one kind
WEAK_PENALTY = 0.1  # on a coefficient times its variable's range
_NO_LOSS = 1e-4  # in log-likelihood, one standard error from a maximum, where 0.5 is usual
_GLIMPSE = 1000  # cases that show the size of a derivative
_GLIMPSE_CELLS = 500_000  # cases times alternatives


def flat_sets(hessian: Floats, among: Bools, tolerance: float = 1e-11) -> list[Ints]:
    """The sets of parameters that can move together and leave the likelihood as it is."""
    positions, curvature = np.flatnonzero(among), np.abs(np.diag(hessian))
    sets = [np.array([p]) for p in positions if curvature[p] < 1e-280]
    positions = positions[curvature[positions] >= 1e-280]
    scale = np.sqrt(curvature[positions])
    values, vectors = np.linalg.eigh(hessian[np.ix_(positions, positions)] / np.outer(scale, scale))
    null = vectors[:, np.abs(values) < tolerance]
    linked = np.abs(null @ null.T) > 1e-7
    groups = {tuple(np.flatnonzero(row)) for row in linked if row.any()}
    return sets + [
        positions[list(g)] for g in sorted(groups) if not any({*g} < {*h} for h in groups)
    ]


def one_sided_alternatives(data: ChoiceData) -> dict[str, str]:
    """The alternatives for which no finite constant exists, each with the reason."""
    names = data.named if data.named.have_constants else Grouping(data.alternatives)
    contested = data.available.sum(axis=0) > 1
    rows = data.available & contested
    offered = np.count_nonzero(rows, axis=1) if names.index is None else names.sums(rows, contested)
    chosen = np.bincount(names.at(data.choice)[contested], minlength=len(offered))
    preferred = chosen if data.ranks is None else names.sums(data.preferred(), np.ones(len(data)))
    verb = "chosen" if data.ranks is None else "put above another"
    own = [(j, name) for j, name in enumerate(names.names) if not is_slot(name)]
    never = {
        name: f"is never {verb}" if offered[j] else "is never available beside another"
        for j, name in own
        if not preferred[j]
    }
    always = [name for j, name in own if chosen[j] == offered[j]]
    return never or dict.fromkeys(always, "is chosen whenever it is available")


def constant_faults(request: ModelRequest, data: ChoiceData) -> list[str]:
    """Why the constants that the settings ask for have no finite estimate."""
    constants, fixed = request.settings.has_constants or (), request.settings.fixed
    faults, base = one_sided_alternatives(data) if constants else {}, data.base(request.base)
    pinned = any(name.startswith("asc[") for name in fixed)
    found = [
        f"{name} {reason}, so the constants have no finite estimate (asc[{name}]). Remove "
        "the alternative, or set constants: false."
        for name, reason in faults.items()
        if (constants is True or name in constants)
        and f"asc[{name}]" not in fixed
        and not (name == base and pinned)
    ]
    more = f"Nor have those of {len(found) - 1:,} more alternatives. Set constants: false."
    return found if len(found) <= _LISTED else [found[0], more]


def require_parts(request: ModelRequest, model: Model, data: ChoiceData) -> None:
    """Outside a fold, it is an error if the data cannot give the constants or the kernel."""
    if request.is_lenient:
        return
    if faults := constant_faults(request, data) or list(model.kernel.faults(data, model.fixed)):
        raise EstimationError(*(f"{request.where}: {fault}" for fault in faults))


def scale_problem(model: Model, theta: Floats) -> str | None:
    for name, held in model.parameters.runaway_scales(theta).items():
        return (
            f"{name} runs to {'0' if held < 1 else 'infinity'}. Try other nests, or hold it with "
            "`fixed`."
        )
    return None


def require_curvature(request: ModelRequest, model: Model, point: Point) -> None:
    """At the maximum, the likelihood must bend in every direction.

    Coefficients that V is linear in were checked before the fit, and more sharply.
    """
    utility, table = model.utility, model.parameters
    checked = utility.size * (utility.is_linear_in_parameters and model.kernel.starts_from_logit)
    if request.is_lenient or checked == model.size:
        return
    sets = flat_sets(point.hessian, table.inside(point.theta), 1e-9 if model.has_hessian else 1e-7)
    refuse_flat(request, model, [flat for flat in sets if flat.max() >= checked])


def refuse_flat(request: ModelRequest, model: Model, sets: list[Ints]) -> None:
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
    """For a utility that is not linear in its parameters, whose Hessian can hide two faults.

    Along a curved ridge it is singular only at the very top, but the scores are collinear anywhere.
    And a rise that levels off looks like a maximum, but nothing is lost by going further.
    """
    model, table = likelihood.model, likelihood.model.parameters
    if table.runaway_scales(point.theta):
        return
    inside = table.inside(point.theta) & (table.penalty == 0)
    refuse_flat(request, model, flat_sets(information(likelihood, point), inside))
    if converged and (names := runaways(likelihood, point)):
        raise EstimationError(
            f"{request.where}: no finite estimate exists for {listing(names)}: the likelihood "
            "levels off, and has no maximum. Give a bound (`lower`, `upper`), hold a value with "
            "`fixed`, or simplify the formula."
        )


def runaways(likelihood: Likelihood, point: Point) -> list[str]:
    """The parameters that can move by a standard error to one side, and lose nothing."""
    table = likelihood.model.parameters
    if not (inside := table.inside(point.theta) & (table.penalty == 0)).any():
        return []
    covariance = inverse_among(point.hessian, inside)[inside]
    steps = covariance / np.sqrt(covariance[:, inside].diagonal())[:, None]
    ends = point.theta + np.vstack([steps, -steps])
    with np.errstate(all="ignore"):
        losses, doubtful = np.full(len(ends), np.inf), _may_be_level(likelihood, point.theta, ends)
        if doubtful.any():
            losses[doubtful] = point.value - likelihood(ends[doubtful])[0]
    is_level = (np.abs(losses) < _NO_LOSS) & (table.clip(ends) == ends).all(axis=1)
    return [table.name_at(p) for p in np.flatnonzero(inside)[is_level.reshape(2, -1).any(axis=0)]]


def _may_be_level(likelihood: Likelihood, theta: Floats, ends: Floats) -> Bools:
    """Large data are spared a pass for each end that a sample shows to matter. A standard error
    from a maximum, the squared changes in the cases' log-likelihoods add up to about 1."""
    data = likelihood.data
    if likelihood.model.mixture or (step := data.available.size // _GLIMPSE_CELLS) < 2:
        return np.ones(len(ends), dtype=bool)
    start, *others = replace(likelihood, data=data[::step]).values(np.vstack([theta, ends]))
    return ~(step * (np.square(others - start) / data.weight[::step]).sum(axis=1) > 0.1)


def information(likelihood: Likelihood, point: Point) -> Floats:
    """The outer product of the scores, with 0 for those that are only rounding error."""
    outer, model = point.meats["robust"], likelihood.model
    data = likelihood.data
    sample = data[:: max(len(data) // _GLIMPSE, data.available.size // _GLIMPSE_CELLS) + 1]
    design = model.utility.jacobian(point.theta[model.utility_part], model.utility.inputs(sample))
    sizes = np.pad(design.gram(sample.available * 1.0).diagonal(), (0, model.kernel.size))
    is_real = outer.diagonal() > 1e-22 * sizes
    return outer * np.outer(is_real, is_real)

"""Finds the parameters that the data cannot determine, and words the cause and the remedy."""

from collections.abc import Iterator

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import EstimationError
from nnlogit_cli.models.kernels import Nested
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.utilities.linear import Term
from nnlogit_cli.spec.selection import Request
from nnlogit_cli.text import listing

WEAK_PENALTY = 0.1  # on a coefficient times its variable's range
_HELD_LAMBDAS = (0.1, 5.0)
_RARE_SHARE, _RARE_CASES = 0.05, 30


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


def is_rare_level(term: Term, data: ChoiceData) -> bool:
    if term.feature(data).level is None:
        return False
    cases = np.atleast_2d(term.values(data)).any(axis=0) @ data.count
    return bool(cases <= max(_RARE_SHARE * data.n, _RARE_CASES))


def weak_penalty(term: Term, data: ChoiceData) -> float:
    values = term.values(data)
    values = values[data.available] if values.ndim == 2 else values
    return WEAK_PENALTY * float(np.ptp(values) or np.abs(values).max() or 1) ** 2


def describe_flat(terms: list[Term], data: ChoiceData) -> str:
    names = listing(term.name for term in terms)
    if len(terms) > 1:
        return (
            f"{names} are collinear: among each case's alternatives, one follows from the others. "
            "Drop one of them."
        )
    if terms[0].alternative is None:
        return (
            f"{names} never differs between a case's available alternatives, so it cannot affect "
            "the choice. Move it to characteristics, give it to some alternatives only, or drop it."
        )
    return (
        f"{names} has no variation: it is 0 wherever {data.alternatives[terms[0].alternative]} is "
        "available beside another alternative. Drop it, or hold it with `fixed`."
    )


def describe_separation(terms: list[Term], data: ChoiceData) -> str:
    alone = [term for term in terms if _separates(term, data)]
    names = listing(term.name for term in alone or terms)
    verb = (
        "predicts" if len(alone or terms) == 1 else "each predict" if alone else "together predict"
    )
    return (
        f"{names} {verb} some or all choices perfectly (separation), so no finite estimate exists. "
        "Drop or regroup the variable, leave those cases out with data.keep, or add data. Only a "
        "rare level of a category() is let through."
    )


def _separates(term: Term, data: ChoiceData) -> bool:
    values = np.broadcast_to(term.values(data), data.available.shape)
    if term.alternative is not None:
        values = values * (np.arange(len(values)) == term.alternative)[:, None]
    margins = (values[data.choice, np.arange(len(data))] - values)[data.available]
    return bool(margins.any() and (margins.min() >= 0 or margins.max() <= 0))


def one_sided_alternatives(data: ChoiceData) -> dict[int, str]:
    """The alternatives for which no finite constant exists, each with the reason."""
    contested = data.available.sum(axis=0) > 1
    offered = np.count_nonzero(data.available & contested, axis=1)
    chosen = np.bincount(data.choice[contested], minlength=len(offered))
    never = {
        j: "is never chosen" if offered[j] else "is never available beside another"
        for j in np.flatnonzero(chosen == 0).tolist()
    }
    always = np.flatnonzero(chosen == offered).tolist()
    return never or dict.fromkeys(always, "is chosen whenever it is available")


def require_constants(request: Request, data: ChoiceData) -> bool:
    """Whether the constants are estimable. Outside a fold, it is an error if not."""
    fixed = request.settings.fixed
    faults = one_sided_alternatives(data) if request.settings.constants else {}
    problems = [
        f"{request.where}: {data.alternatives[j]} {reason}, so the constants have no finite "
        f"estimate (asc[{data.alternatives[j]}]). Remove the alternative, or set constants: false."
        for j, reason in faults.items()
        if f"asc[{data.alternatives[j]}]" not in fixed
        and not (j == request.base and any(name.startswith("asc[") for name in fixed))
    ]
    if problems and not request.in_fold:
        raise EstimationError(*problems)
    return not problems


def require_lambdas(request: Request, model: Model, data: ChoiceData) -> None:
    if not isinstance(model.kernel, Nested) or request.in_fold:
        return
    if problems := list(_lambda_faults(model, model.kernel, data)):
        raise EstimationError(*(f"{request.where}: {problem}" for problem in problems))


def _lambda_faults(model: Model, kernel: Nested, data: ChoiceData) -> Iterator[str]:
    offered = data.available.sum(axis=0)
    has_scale = any(value for name, value in model.fixed.items() if not name.startswith("lambda"))
    for position, name in enumerate(kernel.names):
        inside = np.array(
            [data.available[m].sum(axis=0) for m, k in kernel.branches if k == position]
        )
        if name in model.fixed:
            continue
        if kernel.shift_invariant and inside.max() < 2:
            yield (
                f"{name} is not identified: no case has two available alternatives in its nest, "
                "so it cancels. Remove the nest, fix its lambda, or use normalisation: unscaled."
            )
        elif not ((inside > 0) & (inside < offered)).any() and not (
            has_scale and kernel.shift_invariant
        ):
            yield (
                f"{name} is not identified: no case has available alternatives both inside and "
                "outside its nest. Take an alternative out of the nest, or fix its lambda."
            )


def runaway_lambdas(model: Model, theta: Floats) -> dict[str, float]:
    """The lambdas that ran to 0 or to infinity, each with a value to hold it at instead."""
    found = zip(model.kernel.names, theta[model.lambdas].tolist(), strict=True)
    runaway = {n: value for n, value in found if n not in model.fixed and not 2e-3 < value < 500}
    return {name: _HELD_LAMBDAS[value > 1] for name, value in runaway.items()}


def lambda_problem(model: Model, theta: Floats) -> str | None:
    for name, held in runaway_lambdas(model, theta).items():
        return (
            f"{name} runs to {'0' if held < 1 else 'infinity'}. Try other nests, or hold it with "
            "`fixed`."
        )
    return None


def require_curvature(request: Request, model: Model, hessian: Floats) -> None:
    """At the maximum, the likelihood must bend in every direction."""
    names = {position: name for name, position in model.positions.items()}
    sets = [] if request.in_fold else flat_sets(hessian, model.free(), tolerance=1e-9)
    problems = [
        f"{request.where}: {listing(names.get(p, 'a correlation') for p in flat)} "
        f"{'are not identified apart' if len(flat) > 1 else 'is not identified'}: the likelihood "
        "is flat there. Hold one with `fixed`, or add variables that differ between cases."
        for flat in sets
        if flat.max() >= model.lambdas.start
    ]
    if problems:
        raise EstimationError(*problems)

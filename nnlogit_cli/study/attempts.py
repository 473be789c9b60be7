"""Sorts attempts at a fit into those that converged and the problems of the rest."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from nnlogit_cli.errors import EstimationError
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.spec.selection import ModelRequest
from nnlogit_cli.study.parallel.runner import Attempt

K = TypeVar("K")
Key = tuple[str, str | None]  # a model and a segment


def converged_fits(attempts: Mapping[K, Attempt]) -> dict[K, Fit]:
    return {key: fit for key, fit in attempts.items() if isinstance(fit, Fit) and not fit.problem}


def fit_problems(attempts: Mapping[Key, Attempt], requests: Sequence[ModelRequest]) -> list[str]:
    """Why some models have no estimate, or did not converge."""
    where, found = {request.name: request.where for request in requests}, []
    for (name, segment), attempt in attempts.items():
        lines: Iterable[str] = ()
        if isinstance(attempt, EstimationError):
            lines = attempt.args
        elif attempt.problem:
            lines = [f"{where[name]}: {name} did not converge: {attempt.problem}"]
        found += [f"In segment {segment}: {line}" if segment else line for line in lines]
    return list(dict.fromkeys(found))

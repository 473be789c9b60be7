"""Separates the fits that converged from those that failed, and says why each failed."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from nnlogit_cli.errors import EstimationError
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.spec.selection import ModelRequest
from nnlogit_cli.study.parallel.runner import Attempt

K = TypeVar("K")
Key = tuple[str, str | None]  # a model's name, and its segment if there are segments


def converged_fits(attempts: Mapping[K, Attempt]) -> dict[K, Fit]:
    """Return the attempts that gave a fit with no problem."""
    return {key: fit for key, fit in attempts.items() if isinstance(fit, Fit) and not fit.problem}


def fit_problems(attempts: Mapping[Key, Attempt], requests: Sequence[ModelRequest]) -> list[str]:
    """Return the messages that say why some models have no estimate, or did not converge."""
    locations = {request.name: request.where for request in requests}
    problems: list[str] = []
    for (name, segment), attempt in attempts.items():
        messages: Iterable[str] = ()
        if isinstance(attempt, EstimationError):
            messages = attempt.args
        elif attempt.problem:
            messages = [f"{locations[name]}: {name} did not converge: {attempt.problem}"]
        prefix = f"In segment {segment}: " if segment else ""
        problems += [prefix + message for message in messages]
    return list(dict.fromkeys(problems))

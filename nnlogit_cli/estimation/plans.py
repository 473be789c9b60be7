"""A fit as waves of independent jobs, so that any runner can spread them over workers.

A plan is a generator. It yields a list of jobs, is sent their results, and at last returns its
own. It never sees the data: a job's function gets its rows from the worker that runs it.
"""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from nnlogit_cli.arrays import Bools

T = TypeVar("T")


@dataclass(frozen=True)
class Job:
    """A call of `function(data, *arguments)`, which a worker makes on its copy of the data."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    slow: bool = True  # worth starting a process for
    rows: Bools | None = None  # of the data; None for all
    resample: tuple[int, int] | None = None  # the seed and number of a bootstrap draw from them
    label: tuple[Any, ...] = ()  # with the rows and the draw, it tells this job from all others


Plan = Generator[list[Job], list[Any], T]


def single(function: Callable[..., T], *arguments: Any, slow: bool = True) -> Plan[T]:
    """Return a plan of one job."""
    [result] = yield [Job(function, arguments, slow)]
    return result


def together(plans: Sequence[Plan[T]]) -> Plan[list[T]]:
    """Run plans side by side, with the jobs of their waves joined into one wave."""
    results: dict[int, T] = {}
    answers: dict[int, Any] = dict.fromkeys(range(len(plans)))
    while answers:
        waves = {}
        for index, answer in answers.items():
            try:
                waves[index] = plans[index].send(answer)
            except StopIteration as done:
                results[index] = done.value
        if not waves:
            break
        jobs = [job for wave in waves.values() for job in wave]
        outcomes = iter((yield jobs))
        answers = {index: [next(outcomes) for _ in wave] for index, wave in waves.items()}
    return [results[index] for index in range(len(plans))]

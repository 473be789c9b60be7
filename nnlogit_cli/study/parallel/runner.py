"""Drives plans to their end, spreading each wave of jobs over the workers."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache
from typing import Protocol, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from nnlogit_cli.arrays import Bools
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import EstimationError, InputError
from nnlogit_cli.estimation.methods import plan_fit
from nnlogit_cli.estimation.plans import Job, Plan, together
from nnlogit_cli.estimation.restrictions import (
    SAME_MAXIMUM,
    log_likelihood,
    may_have_other_maxima,
    may_restrict,
)
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.spec.selection import ModelRequest
from nnlogit_cli.study.options import Options
from nnlogit_cli.study.parallel.workers import LocalWorkers, Outcome, execute

K = TypeVar("K")
Attempt = Fit | EstimationError

_LARGE = 500_000  # values in the data, from which even a linear logit is worth a process


@dataclass(frozen=True)
class Task:
    """One model on some rows."""

    request: ModelRequest
    rows: Bools
    resample: int | None = None


def fit_all(data: ChoiceData, tasks: Mapping[K, Task], options: Options) -> dict[K, Attempt]:
    plan = _attempts(list(tasks.values()), data)
    with threadpool_limits(1), ExitStack() as cleanup:
        runner, outcomes = _Runner(data, options, cleanup), None
        try:
            while True:
                outcomes = runner.run(plan.send(outcomes))  # type: ignore[arg-type]
        except StopIteration as done:
            return dict(zip(tasks, done.value, strict=True))


def _attempts(tasks: list[Task], data: ChoiceData) -> Plan[list[Attempt]]:
    """Each task's fit. One that a restriction of itself beats then climbs again from that."""
    attempts = yield from together([_attempt(task, data) for task in tasks])
    beaten = dict(_beaten_by_restrictions(tasks, attempts, data))
    repeats = yield from together([_attempt(task, data) for task in beaten.values()])
    for (index, task), repeat in zip(beaten.items(), repeats, strict=True):
        first, rows = attempts[index], data.sample(task.rows)
        if isinstance(first, Fit) and isinstance(repeat, Fit):
            gain = log_likelihood(repeat, rows) - log_likelihood(first, rows)
            if gain > SAME_MAXIMUM and (first.problem or not repeat.problem):
                attempts[index] = replace(repeat, seconds=first.seconds + repeat.seconds)
    return attempts


def _beaten_by_restrictions(
    tasks: list[Task], attempts: list[Attempt], data: ChoiceData
) -> Iterator[tuple[int, Task]]:
    """The index of each such fit, with the task of climbing from the best of its restrictions."""
    fits = {
        index: fit
        for index, fit in enumerate(attempts)
        if isinstance(fit, Fit) and tasks[index].resample is None
    }

    @cache
    def height(index: int) -> float:
        return log_likelihood(fits[index], data.sample(tasks[index].rows))

    for index, fit in fits.items():
        task = tasks[index]
        if not may_have_other_maxima(fit.model):
            continue
        restrictions = [
            other
            for other, small in fits.items()
            if not small.problem
            and may_restrict(small.model, fit.model)
            and np.array_equal(tasks[other].rows, task.rows)
        ]
        best = max(restrictions, key=height, default=None)
        if best is not None and height(best) > height(index) + SAME_MAXIMUM:
            start = tasks[best].request.name, fits[best].estimates
            yield index, replace(task, request=replace(task.request, restriction=start))


def _attempt(task: Task, data: ChoiceData) -> Plan[Attempt]:
    """The model's own plan, on the task's rows, timed, with a failure to estimate as its result."""
    request = task.request
    plan, values, seconds, wave = plan_fit(request, int(task.rows.sum())), None, 0.0, 0
    resample = None if task.resample is None else (request.seed, task.resample)
    while True:
        try:
            jobs = plan.send(values)  # type: ignore[arg-type]
        except StopIteration as done:
            respondents = data.respondent_count(task.rows)
            return replace(done.value, seconds=seconds, respondents=respondents)
        wave += 1
        outcomes = yield [
            replace(
                job, rows=task.rows, resample=resample, label=(replace(request, where=""), wave, i)
            )
            for i, job in enumerate(jobs)
        ]
        values = [outcome.value for outcome in outcomes]
        seconds += sum(outcome.seconds for outcome in outcomes)
        if errors := [value for value in values if isinstance(value, EstimationError)]:
            return errors[0]


def cores() -> int:
    """Those that this process may use, a container's quota included."""
    from loky import cpu_count

    return cpu_count()


def _is_large(data: ChoiceData) -> bool:
    return data.x.size + data.z.size * len(data.alternatives) > _LARGE


class _Workers(Protocol):
    def run(self, jobs: dict[int, Job]) -> Iterator[tuple[int, Outcome]]: ...

    def close(self) -> None: ...


def _start_workers(data: ChoiceData, options: Options) -> _Workers:
    if not options.cluster:
        return LocalWorkers(data, options.jobs or cores(), options.fork)
    try:
        from nnlogit_cli.study.parallel.cluster import ClusterWorkers
    except ImportError as error:
        raise InputError(
            '--cluster needs Dask. Install it with: pip install ".[cluster]"'
        ) from error
    return ClusterWorkers(data, options.cluster)


class _Runner:
    def __init__(self, data: ChoiceData, options: Options, cleanup: ExitStack) -> None:
        self.data, self.options, self.cleanup = data, options, cleanup
        self.workers: _Workers | None = None
        self.done = self.known = 0
        self.cache = None
        if options.cache:
            from nnlogit_cli.study.parallel.cache import Cache

            self.cache = Cache(options.cache, data)

    def run(self, jobs: list[Job]) -> list[Outcome]:
        cached = {i: self.cache.get(job) for i, job in enumerate(jobs)} if self.cache else {}
        outcomes = {i: outcome for i, outcome in cached.items() if outcome}
        self.known += len(jobs)
        self._advance(len(outcomes))
        for i, outcome in self._spread({i: job for i, job in enumerate(jobs) if i not in outcomes}):
            if isinstance(outcome.value, InputError):
                raise outcome.value
            outcomes[i] = outcome
            if self.cache:
                self.cache.put(jobs[i], outcome)
            self._advance(1)
        return [outcomes[i] for i in range(len(jobs))]

    def _advance(self, jobs: int) -> None:
        self.done += jobs
        if self.options.progress:
            self.options.progress(self.done, self.known)

    def _spread(self, jobs: dict[int, Job]) -> Iterator[tuple[int, Outcome]]:
        options, data = self.options, self.data
        large = _is_large(data) or len(jobs) > 100
        slow = sum(job.slow or large for job in jobs.values())
        shared = slow > 1 and (options.jobs or cores()) > 1
        if not self.workers and jobs and (options.cluster or shared):
            self.workers = _start_workers(data, options)
            self.cleanup.callback(self.workers.close)
        if self.workers:
            return self.workers.run(dict(reversed(jobs.items())))  # larger models are listed later
        return ((i, execute(data, job)) for i, job in jobs.items())

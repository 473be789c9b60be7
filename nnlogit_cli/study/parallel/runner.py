"""Fits many models at once, by running their plans side by side.

A plan (see `estimation.plans`) yields waves of independent jobs. Each wave is run in this process,
in worker processes or on a cluster, and its results are sent back to the plan.
"""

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
from nnlogit_cli.estimation.inference.critical_values import effective_markets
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
Attempt = Fit | EstimationError  # a model's fit, or the reason that it has none

# Quick jobs, such as linear logits, are worth starting processes for only beyond one of these.
_MAX_SERIAL_VALUES = 500_000  # in the data
_MAX_SERIAL_JOBS = 100  # in a wave


@dataclass(frozen=True)
class Task:
    """One model to fit to some rows."""

    request: ModelRequest
    rows: Bools
    resample: int | None = None  # the number of a bootstrap draw from those rows


def fit_all(data: ChoiceData, tasks: Mapping[K, Task], options: Options) -> dict[K, Attempt]:
    """Fit every task, and return each one's fit or error under its key."""
    plan = _plan_all(list(tasks.values()), data)
    with threadpool_limits(1), ExitStack() as cleanup:
        runner = _Runner(data, options, cleanup)
        outcomes = None
        try:
            while True:
                jobs = plan.send(outcomes)  # type: ignore[arg-type]
                outcomes = runner.run(jobs)
        except StopIteration as done:
            return dict(zip(tasks, done.value, strict=True))


def _plan_all(tasks: list[Task], data: ChoiceData) -> Plan[list[Attempt]]:
    """Fit every task, and then restart any that fits worse than a restriction of its model.

    The restart replaces the first fit if its log-likelihood is higher, unless only the first fit
    converged.
    """
    attempts = yield from together([_plan_task(task, data) for task in tasks])
    restarts = dict(_restarts_from_restrictions(tasks, attempts, data))
    second_attempts = yield from together([_plan_task(task, data) for task in restarts.values()])
    for (index, task), second in zip(restarts.items(), second_attempts, strict=True):
        first = attempts[index]
        if isinstance(first, Fit) and isinstance(second, Fit):
            sample = data.sample(task.rows)
            gain = log_likelihood(second, sample) - log_likelihood(first, sample)
            if gain > SAME_MAXIMUM and (first.problem or not second.problem):
                attempts[index] = replace(second, seconds=first.seconds + second.seconds)
    return attempts


def _restarts_from_restrictions(
    tasks: list[Task], attempts: list[Attempt], data: ChoiceData
) -> Iterator[tuple[int, Task]]:
    """Find the fits that missed their maximum, since a restricted model fits the same rows better.

    Yield the index of each, and a task that starts it from the best such model's estimates.
    """
    fits = {
        index: fit
        for index, fit in enumerate(attempts)
        if isinstance(fit, Fit) and tasks[index].resample is None
    }

    @cache
    def fitted_ll(index: int) -> float:
        return log_likelihood(fits[index], data.sample(tasks[index].rows))

    for index, fit in fits.items():
        task = tasks[index]
        if not may_have_other_maxima(fit.model):
            continue
        restricted_indices = [
            other_index
            for other_index, other in fits.items()
            if not other.problem
            and may_restrict(other.model, fit.model)
            and np.array_equal(tasks[other_index].rows, task.rows)
        ]
        best = max(restricted_indices, key=fitted_ll, default=None)
        if best is not None and fitted_ll(best) > fitted_ll(index) + SAME_MAXIMUM:
            start = tasks[best].request.name, fits[best].estimates
            yield index, replace(task, request=replace(task.request, restriction=start))


def _plan_task(task: Task, data: ChoiceData) -> Plan[Attempt]:
    """Run a model's own plan on the task's rows, and add up the time that its jobs take.

    If a job fails with an `EstimationError`, that error is the result.
    """
    request = task.request
    plan = plan_fit(request, int(task.rows.sum()))
    resample = None if task.resample is None else (request.seed, task.resample)
    # A job's label is its key in the cache, which must not depend on the model's line in the spec.
    label_request = replace(request, where="")
    values = None
    seconds = 0.0
    wave = 0
    while True:
        try:
            jobs = plan.send(values)  # type: ignore[arg-type]
        except StopIteration as done:
            return replace(
                done.value,
                seconds=seconds,
                respondents=data.respondent_count(task.rows),
                effective_markets=effective_markets(data, task.rows),
            )
        wave += 1
        outcomes = yield [
            replace(job, rows=task.rows, resample=resample, label=(label_request, wave, index))
            for index, job in enumerate(jobs)
        ]
        values = [outcome.value for outcome in outcomes]
        seconds += sum(outcome.seconds for outcome in outcomes)
        for value in values:
            if isinstance(value, EstimationError):
                return value


def _process_count(options: Options) -> int:
    """Return `--jobs`, or else the cores that this process may use within any container's quota."""
    if options.jobs:
        return options.jobs
    from loky import cpu_count

    return cpu_count()


class _Workers(Protocol):
    """What local processes and a cluster have in common."""

    def run(self, jobs: dict[int, Job]) -> Iterator[tuple[int, Outcome]]: ...

    def close(self) -> None: ...


def _start_workers(data: ChoiceData, options: Options) -> _Workers:
    if not options.cluster:
        return LocalWorkers(data, _process_count(options), options.fork)
    try:
        from nnlogit_cli.study.parallel.cluster import ClusterWorkers
    except ImportError as error:
        raise InputError(
            '--cluster needs Dask. Install it with: pip install ".[cluster]"'
        ) from error
    return ClusterWorkers(data, options.cluster)


class _Runner:
    """Runs waves of jobs through the cache, and reports progress.

    Workers are started for the first wave that is worth it, and are closed by `cleanup`.
    """

    def __init__(self, data: ChoiceData, options: Options, cleanup: ExitStack) -> None:
        self.data = data
        self.options = options
        self.cleanup = cleanup
        self.workers: _Workers | None = None
        self.jobs_done = 0
        self.jobs_known = 0
        self.cache = None
        if options.cache:
            from nnlogit_cli.study.parallel.cache import Cache

            self.cache = Cache(options.cache, data)

    def run(self, jobs: list[Job]) -> list[Outcome]:
        """Return the jobs' results in order. An `InputError` in any job is raised at once."""
        outcomes = {}
        pending = {}
        for index, job in enumerate(jobs):
            if self.cache and (cached := self.cache.get(job)):
                outcomes[index] = cached
            else:
                pending[index] = job
        self.jobs_known += len(jobs)
        self._report_progress(len(outcomes))
        for index, outcome in self._dispatch(pending):
            if isinstance(outcome.value, InputError):
                raise outcome.value
            outcomes[index] = outcome
            if self.cache:
                self.cache.put(jobs[index], outcome)
            self._report_progress(1)
        return [outcomes[index] for index in range(len(jobs))]

    def _report_progress(self, newly_done: int) -> None:
        self.jobs_done += newly_done
        if self.options.progress:
            self.options.progress(self.jobs_done, self.jobs_known)

    def _dispatch(self, jobs: dict[int, Job]) -> Iterator[tuple[int, Outcome]]:
        """Yield each job's index and result as it finishes, on the workers or in this process."""
        if not self.workers and jobs and (self.options.cluster or self._are_worth_processes(jobs)):
            self.workers = _start_workers(self.data, self.options)
            self.cleanup.callback(self.workers.close)
        if self.workers:
            # Larger models tend to be listed later, and the longest jobs should start first.
            return self.workers.run(dict(reversed(jobs.items())))
        return ((index, execute(self.data, job)) for index, job in jobs.items())

    def _are_worth_processes(self, jobs: dict[int, Job]) -> bool:
        """Tell whether two or more jobs are slow, and more than one process may run them."""
        data = self.data
        value_count = data.x.size + data.z.size * len(data.alternatives)
        if value_count > _MAX_SERIAL_VALUES or len(jobs) > _MAX_SERIAL_JOBS:
            slow_count = len(jobs)
        else:
            slow_count = sum(job.slow for job in jobs.values())
        return slow_count > 1 and _process_count(self.options) > 1

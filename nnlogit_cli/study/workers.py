"""Runs one job, here or in a local worker process."""

import multiprocessing
import signal
import sys
import time
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from nnlogit_cli.arrays import stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import InputError, NnlogitError
from nnlogit_cli.estimation.plans import Job


@dataclass(frozen=True)
class Outcome:
    value: Any  # the job's result, or its NnlogitError
    seconds: float


def execute(data: ChoiceData, job: Job) -> Outcome:
    start = time.perf_counter()
    if job.rows is not None:
        data = data.sample(job.rows)
    if job.resample:
        data = resample(data, *job.resample)
    try:
        value = job.function(data, *job.arguments)
    except NnlogitError as error:
        value = error
    return Outcome(value, time.perf_counter() - start)


def resample(data: ChoiceData, seed: int, draw: int) -> ChoiceData:
    """A bootstrap draw of respondents, or else of cases, as weights on the rows."""
    units, random = data.units(), stream(seed, "bootstrap", draw)
    # How many independent units each stands for: one respondent, or a count of cases.
    sizes = np.bincount(units, data.count) if data.respondent is None else np.ones(units.max() + 1)
    times = (random.multinomial(round(sizes.sum()), sizes / sizes.sum()) / sizes)[units]
    return replace(data, weight=data.weight * times)[np.flatnonzero(times)]


_held: list[ChoiceData] = []  # a local worker's copy of the data


def _start_worker(data: ChoiceData) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _held.append(data)


def execute_on_one_thread(data: ChoiceData, job: Job) -> Outcome:
    """One BLAS thread, as in the parent, so that sums add up in one order everywhere."""
    with threadpool_limits(1):
        return execute(data, job)


def _execute_held(job: Job) -> Outcome:
    return execute_on_one_thread(_held[0], job)


class LocalWorkers:
    def __init__(self, data: ChoiceData, count: int, fork: bool) -> None:
        from joblib.externals.loky import ProcessPoolExecutor

        context = multiprocessing.get_context("fork") if fork and sys.platform == "linux" else None
        self.window = 2 * count  # loky cannot shut down cleanly with more jobs than its queue holds
        self.pool = ProcessPoolExecutor(
            count, context=context, initializer=_start_worker, initargs=(data,)
        )

    def run(self, jobs: dict[int, Job]) -> Iterator[tuple[int, Outcome]]:
        waiting, futures = iter(jobs.items()), dict[Future[Outcome], int]()
        try:
            while True:
                for i, job in islice(waiting, self.window - len(futures)):
                    futures[self.pool.submit(_execute_held, job)] = i
                if not futures:
                    return
                for future in wait(futures, return_when=FIRST_COMPLETED).done:
                    yield futures.pop(future), future.result()
        except BrokenExecutor as error:
            raise InputError(
                "A worker process was ended, perhaps for lack of memory. Try --jobs 1."
            ) from error

    def close(self) -> None:
        self.pool.shutdown(kill_workers=True)

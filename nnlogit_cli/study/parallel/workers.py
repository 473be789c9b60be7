"""Runs one job, here or in a local worker process."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, as_completed
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import psutil
from threadpoolctl import threadpool_limits

from nnlogit_cli import ONE_BLAS_THREAD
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


def _start_worker(data: ChoiceData, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    _held.append(data)


def _end_with(pid: int) -> None:
    """A parent that is killed outright cannot end its workers."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)


def execute_on_one_thread(data: ChoiceData, job: Job) -> Outcome:
    """One BLAS thread, as in the parent, so that sums add up in one order everywhere."""
    with threadpool_limits(1):
        return execute(data, job)


def _execute_held(job: Job) -> Outcome:
    return execute_on_one_thread(_held[0], job)


class LocalWorkers:
    """loky's pool. Unlike the standard one, it needs no `__main__` guard and can end its work."""

    def __init__(self, data: ChoiceData, count: int, fork: bool) -> None:
        from loky import ProcessPoolExecutor

        context = multiprocessing.get_context("fork") if fork and sys.platform == "linux" else None
        self.pool = ProcessPoolExecutor(
            count,
            context=context,
            initializer=_start_worker,
            initargs=(data, os.getpid()),
            env=None if context else ONE_BLAS_THREAD,
        )

    def run(self, jobs: dict[int, Job]) -> Iterator[tuple[int, Outcome]]:
        try:
            futures = {self.pool.submit(_execute_held, job): i for i, job in jobs.items()}
            yield from ((futures[future], future.result()) for future in as_completed(futures))
        except BrokenExecutor as error:
            raise InputError(
                "A worker process was ended, perhaps for lack of memory. Try --jobs 1."
            ) from error

    def close(self) -> None:
        self.pool.shutdown(kill_workers=True)

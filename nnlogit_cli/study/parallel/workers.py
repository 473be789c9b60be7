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
    """What a job returned or raised, and how long it took."""

    value: Any  # the job's result, or its NnlogitError
    seconds: float


def execute(data: ChoiceData, job: Job) -> Outcome:
    """Run a job on its rows of the data, or on a bootstrap sample of them."""
    start = time.perf_counter()
    if job.rows is not None:
        data = data.sample(job.rows)
    if job.resample:
        data = _bootstrap_sample(data, *job.resample)
    try:
        value = job.function(data, *job.arguments)
    except NnlogitError as error:
        value = error
    return Outcome(value, time.perf_counter() - start)


def _bootstrap_sample(data: ChoiceData, seed: int, draw: int) -> ChoiceData:
    """Resample the respondents, or else the cases, with replacement.

    No row is repeated: its weight is multiplied instead. Rows that are not drawn are dropped.
    """
    unit_of_row = data.units()
    # A respondent is one independent observation. Without them, a row is as many as its count.
    if data.respondent is None:
        unit_sizes = np.bincount(unit_of_row, data.count)
    else:
        unit_sizes = np.ones(unit_of_row.max() + 1)
    total = unit_sizes.sum()
    times_drawn = stream(seed, "bootstrap", draw).multinomial(round(total), unit_sizes / total)
    multipliers = (times_drawn / unit_sizes)[unit_of_row]
    return replace(data, weight=data.weight * multipliers)[np.flatnonzero(multipliers)]


_worker_data: list[ChoiceData] = []  # in a worker process, its one copy of the data


def _start_worker(data: ChoiceData, parent_pid: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()
    _worker_data.append(data)


def _exit_with_parent(pid: int) -> None:
    """End this worker when its parent is gone, since one that is killed outright cannot end it."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)


def execute_on_one_thread(data: ChoiceData, job: Job) -> Outcome:
    """Run a job with one BLAS thread, as the parent does, so that sums round alike everywhere."""
    with threadpool_limits(1):
        return execute(data, job)


def _execute_on_worker(job: Job) -> Outcome:
    return execute_on_one_thread(_worker_data[0], job)


class LocalWorkers:
    """A pool of worker processes on this machine, each with the data.

    Unlike the standard pool, loky's needs no `__main__` guard and can kill its jobs.
    """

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
        """Yield each job's index and result, as they finish."""
        try:
            indices = {
                self.pool.submit(_execute_on_worker, job): index for index, job in jobs.items()
            }
            for future in as_completed(indices):
                yield indices[future], future.result()
        except BrokenExecutor as error:
            raise InputError(
                "A worker process was ended, perhaps for lack of memory. Try --jobs 1."
            ) from error

    def close(self) -> None:
        """End the workers, and any jobs that they are running."""
        self.pool.shutdown(kill_workers=True)

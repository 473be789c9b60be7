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
from nnlogit_cli.arrays import dense_ranks, stream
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
    """Resample the named respondents or markets, or else the cases, with replacement.

    Where they cross, each is resampled by itself: the pigeonhole bootstrap (Owen, 2007). No row is
    repeated: its weight is multiplied instead. Rows that are not drawn are dropped.
    """
    random = stream(seed, "bootstrap", draw)
    ways = [dense_ranks(ids) for ids in data.named_clusters.ways]
    # A cluster is one independent observation. Without them, a row is as many as its count.
    units_and_sizes = [(ids, np.ones(ids.max() + 1)) for ids in ways]
    if not ways:
        units = data.units()
        units_and_sizes = [(units, np.bincount(units, data.count))]
    multipliers = np.zeros(len(data))
    while not multipliers.any():  # two ways may draw no row in common
        multipliers = np.ones(len(data))
        for units, sizes in units_and_sizes:
            times_drawn = random.multinomial(round(sizes.sum()), sizes / sizes.sum())
            multipliers *= (times_drawn / sizes)[units]
    # A refit's own errors are not used, so they need not be clustered by market.
    resampled = replace(data, weight=data.weight * multipliers, is_market_named=False)
    return resampled[np.flatnonzero(multipliers)]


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

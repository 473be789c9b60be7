"""Runs one job, here or in a worker: on local processes, or on a Dask cluster."""

import logging
import multiprocessing
import signal
import sys
import time
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, as_completed
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from nnlogit_cli import __version__
from nnlogit_cli.arrays import stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import InputError, NnlogitError
from nnlogit_cli.estimation.plans import Job

_CONNECT_SECONDS = 4
_WORKER_SECONDS = 15


@dataclass(frozen=True)
class Outcome:
    value: Any  # the job's result, or its NnlogitError
    seconds: float


def execute(data: ChoiceData, job: Job) -> Outcome:
    start = time.perf_counter()
    if job.rows is not None:
        data = data.sample(job.rows)
    if job.resample:
        units = data.units()
        draws = stream(job.resample[0], "bootstrap", job.resample[1]).integers(
            units.max() + 1, size=units.max() + 1
        )
        times = np.bincount(draws, minlength=units.max() + 1)[units]
        data = replace(data, weight=data.weight * times).sample(times > 0).rescaled()
    try:
        value = job.function(data, *job.arguments)
    except NnlogitError as error:
        value = error
    return Outcome(value, time.perf_counter() - start)


_held: list[ChoiceData] = []  # a local worker's copy of the data


def _start_worker(data: ChoiceData) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its workers
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _held.append(data)


def _execute_on_one_thread(data: ChoiceData | None, job: Job) -> Outcome:
    """One BLAS thread, as in the parent, so that sums add up in one order everywhere."""
    with threadpool_limits(1):
        return execute(_held[0] if data is None else data, job)


class LocalWorkers:
    def __init__(self, data: ChoiceData, count: int, fork: bool) -> None:
        from joblib.externals.loky import ProcessPoolExecutor

        context = multiprocessing.get_context("fork") if fork and sys.platform == "linux" else None
        self.pool = ProcessPoolExecutor(
            count, context=context, initializer=_start_worker, initargs=(data,)
        )

    def run(self, jobs: dict[int, Job]) -> Iterator[tuple[int, Outcome]]:
        try:
            futures = {
                self.pool.submit(_execute_on_one_thread, None, job): i for i, job in jobs.items()
            }
            for future in as_completed(futures):
                yield futures[future], future.result()
        except BrokenExecutor as error:
            raise InputError(
                "A worker process was ended, perhaps for lack of memory. Try --jobs 1."
            ) from error

    def close(self) -> None:
        self.pool.shutdown(kill_workers=True)


def _version() -> str:
    return __version__


class ClusterWorkers:
    """Dask runs a lost worker's jobs again on the others, which all hold the data."""

    def __init__(self, data: ChoiceData, address: str) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise InputError(
                '--cluster needs Dask. Install it with: pip install ".[cluster]"'
            ) from error
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        self.address = address
        try:
            self.client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"--cluster: no Dask scheduler answers at {address}. Start one with `dask "
                "scheduler`, and give the address that it prints."
            ) from error
        try:
            self._require_workers()
            [self.data] = self.client.scatter([data], broadcast=True, hash=False)
        except BaseException:
            self.close()
            raise

    def _require_workers(self) -> None:
        try:
            self.client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError as error:
            raise InputError(
                f"--cluster: {self.address} has no workers. Start some: dask worker {self.address}"
            ) from error
        if any(
            version != __version__
            for version in self.client.run(_version, on_error="return").values()
        ):
            raise InputError(
                f"--cluster: not every worker has nnlogit {__version__}. Install it on each."
            )

    def run(self, jobs: dict[int, Job]) -> Iterator[tuple[int, Outcome]]:
        from distributed import wait

        submit = self.client.submit
        futures = {
            submit(_execute_on_one_thread, self.data, job, pure=False): i for i, job in jobs.items()
        }
        while futures:
            try:
                done = wait(list(futures), timeout=2, return_when="FIRST_COMPLETED").done
                outcomes = [(futures.pop(future), future.result()) for future in done]
            except TimeoutError:
                outcomes = []
            except Exception as error:  # Dask's errors for lost work share no base class
                raise self._lost(type(error).__name__) from error
            if self.data.status != "finished" and futures:
                raise self._lost("the data")
            yield from outcomes

    def _lost(self, cause: str) -> InputError:
        return InputError(
            f"--cluster: the work at {self.address} was lost ({cause}). Check the scheduler and "
            "its workers, and run again; --cache keeps finished jobs."
        )

    def close(self) -> None:
        self.client.close(timeout=_CONNECT_SECONDS)

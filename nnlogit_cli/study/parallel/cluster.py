"""Runs jobs on a Dask cluster. Importing this needs the `cluster` extra."""

import asyncio
import logging
import queue
import uuid
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from distributed import Client, Future, Security, WorkerPlugin, get_worker
from distributed.comm import connect

from nnlogit_cli import __version__
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import InputError
from nnlogit_cli.estimation.plans import Job
from nnlogit_cli.study.parallel.workers import Outcome, execute_on_one_thread

_CONNECT_SECONDS = 4
_WORKER_SECONDS = 15
_POLL_SECONDS = 2


class _Holder(WorkerPlugin):
    """The scheduler sends a plugin once to each worker, also to one that joins or restarts later.

    Scattered data would not do: Dask drops idle copies, and the last one dies with its worker.
    """

    def __init__(self, data: ChoiceData) -> None:
        self.data = data


def _execute(holder: str, job: Job) -> Outcome:
    held = get_worker().plugins[holder]
    assert isinstance(held, _Holder)
    return execute_on_one_thread(held.data, job)


def _version() -> str:
    return __version__


async def _greet(address: str) -> None:
    """A client would wait for ever on a port that accepts the call and says nothing."""
    call = connect(address, **Security().get_connection_args("client"))
    (await asyncio.wait_for(call, _CONNECT_SECONDS)).abort()


class ClusterWorkers:
    """Dask runs a lost worker's jobs again on the others."""

    def __init__(self, data: ChoiceData, address: str) -> None:
        for name in ("distributed", "distributed.client"):  # they log tracebacks that we explain
            logging.getLogger(name).setLevel(logging.CRITICAL)
        self.address, self.holder = address, f"nnlogit-{uuid.uuid4().hex}"
        try:
            with ThreadPoolExecutor(1) as thread:  # in a notebook, this one has a loop already
                thread.submit(asyncio.run, _greet(address)).result()
            self.client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"--cluster: no Dask scheduler answers at {address}. Start one with `dask "
                "scheduler`, and give the address that it prints."
            ) from error
        try:
            self._require_workers()
            if any(v != __version__ for v in self.client.run(_version, on_error="return").values()):
                raise InputError(
                    f"--cluster: not every worker has nnlogit {__version__}. Install it on each."
                )
            self.client.register_plugin(_Holder(data), name=self.holder)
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

    def run(self, jobs: dict[int, Job]) -> Iterator[tuple[int, Outcome]]:
        try:
            yield from self._run(jobs)
        except InputError:
            raise
        except Exception as error:  # Dask's errors for lost work share no base class
            raise InputError(
                f"--cluster: the work at {self.address} was lost ({type(error).__name__}). Check "
                "the scheduler and its workers, and run again; --cache keeps finished jobs."
            ) from error

    def _run(self, jobs: dict[int, Job]) -> Iterator[tuple[int, Outcome]]:
        submit = self.client.submit
        futures = {submit(_execute, self.holder, job, pure=False): i for i, job in jobs.items()}
        finished = queue.SimpleQueue[Future]()
        for future in futures:
            future.add_done_callback(finished.put)
        while futures:
            try:
                future = finished.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                self._require_workers()
            else:
                yield futures.pop(future), future.result()

    def close(self) -> None:
        with suppress(Exception):  # the scheduler may be gone, or never have had the data
            if self.client.status == "running":
                self.client.unregister_worker_plugin(self.holder)
        with suppress(TimeoutError):
            self.client.close(timeout=_CONNECT_SECONDS)

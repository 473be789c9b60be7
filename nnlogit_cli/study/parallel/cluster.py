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

_CONNECT_SECONDS = 4  # to wait for the scheduler to answer
_WORKER_SECONDS = 15  # to wait for a worker, since one may be starting or restarting
_POLL_SECONDS = 2  # without a result, before checking that some worker is left


class _DataPlugin(WorkerPlugin):
    """Carries the data to each worker once, also to one that joins or restarts later.

    Scattered data would not do: Dask drops idle copies, and the last one dies with its worker.
    """

    def __init__(self, data: ChoiceData) -> None:
        self.data = data


def _execute_on_worker(plugin_name: str, job: Job) -> Outcome:
    plugin = get_worker().plugins[plugin_name]
    assert isinstance(plugin, _DataPlugin)
    return execute_on_one_thread(plugin.data, job)


def _installed_version() -> str:
    return __version__


async def _check_scheduler_answers(address: str) -> None:
    """Connect with a time limit: a client would wait for ever on a port that stays silent."""
    connecting = connect(address, **Security().get_connection_args("client"))
    connection = await asyncio.wait_for(connecting, _CONNECT_SECONDS)
    connection.abort()


class ClusterWorkers:
    """The workers of a Dask cluster. If one is lost, Dask runs its jobs again on the others."""

    def __init__(self, data: ChoiceData, address: str) -> None:
        for name in ("distributed", "distributed.client"):  # they log tracebacks that we explain
            logging.getLogger(name).setLevel(logging.CRITICAL)
        self.address = address
        self.plugin_name = f"nnlogit-{uuid.uuid4().hex}"
        try:
            with ThreadPoolExecutor(1) as thread:  # a notebook's own thread has an event loop
                thread.submit(asyncio.run, _check_scheduler_answers(address)).result()
            self.client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"--cluster: no Dask scheduler answers at {address}. Start one with `dask "
                "scheduler`, and give the address that it prints."
            ) from error
        try:
            self._require_workers()
            self._require_same_version()
            self.client.register_plugin(_DataPlugin(data), name=self.plugin_name)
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

    def _require_same_version(self) -> None:
        versions = self.client.run(_installed_version, on_error="return").values()
        if any(version != __version__ for version in versions):
            raise InputError(
                f"--cluster: not every worker has nnlogit {__version__}. Install it on each."
            )

    def run(self, jobs: dict[int, Job]) -> Iterator[tuple[int, Outcome]]:
        """Yield each job's index and result, as they finish."""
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
        pending = {
            self.client.submit(_execute_on_worker, self.plugin_name, job, pure=False): index
            for index, job in jobs.items()
        }
        finished = queue.SimpleQueue[Future]()
        for future in pending:
            future.add_done_callback(finished.put)
        while pending:
            try:
                future = finished.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                self._require_workers()
            else:
                yield pending.pop(future), future.result()

    def close(self) -> None:
        """Remove the data from the workers, and disconnect."""
        with suppress(Exception):  # the scheduler may be gone, or never have had the data
            if self.client.status == "running":
                self.client.unregister_worker_plugin(self.plugin_name)
        with suppress(TimeoutError):
            self.client.close(timeout=_CONNECT_SECONDS)

import json
import os
import pickle
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

import numpy as np
import psutil
import pytest

from nnlogit_cli import ONE_BLAS_THREAD, api
from nnlogit_cli.estimation.plans import Job
from nnlogit_cli.records import to_json
from nnlogit_cli.study.commands.compare import compare_models
from nnlogit_cli.study.opening import open_study
from nnlogit_cli.study.options import Options
from nnlogit_cli.study.parallel import runner
from nnlogit_cli.study.parallel.workers import LocalWorkers, Outcome
from tests.analysis.by_hand import KINDS, SIGNS
from tests.helpers import trips, trips_spec

FRAME = trips(240, repeats=4)
MODELS = KINDS | {"classes": {"utility": "linear", "classes": 2, "use": ["time"]}}
SPEC = trips_spec({"respondent": "person"}, models=MODELS, signs=SIGNS, split={"folds": 2})


def figures(spec=SPEC, data=FRAME, **options):
    record = to_json(compare_models(open_study(spec, Options(data=data, **options))).result)
    return record | {"models": [model | {"seconds": None} for model in record["models"]]}


@pytest.fixture(scope="module")
def serial():
    return figures(jobs=1)


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def test_two_workers_give_the_results_of_one(serial):
    assert figures(jobs=2) == serial


def test_workers_start_from_a_script_without_a_main_guard(tmp_path):
    FRAME.to_csv(tmp_path / "trips.csv")
    spec = trips_spec({"path": "trips.csv"}, models={"ann": KINDS["ann"]})
    script = (
        f"from nnlogit_cli import api\nprint(api.compare({spec!r}, jobs=2).models.held_out_n[0])"
    )
    (tmp_path / "script.py").write_text(script)
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.stdout, done.stderr) == ("240\n", "")


@pytest.fixture
def executed(monkeypatch):
    """The jobs that this process runs."""
    jobs, execute = [], runner.execute
    monkeypatch.setattr(runner, "execute", lambda *given: jobs.append(given[1]) or execute(*given))
    return jobs


def test_a_stopped_run_takes_up_its_finished_jobs(serial, executed, tmp_path):
    def stop(done, _known):
        if done == 10:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        figures(jobs=1, cache=tmp_path, progress=stop)
    assert figures(jobs=1, cache=tmp_path) == serial
    total = len(executed)
    assert total == len(list(tmp_path.iterdir()))  # none ran twice
    next(tmp_path.iterdir()).write_bytes(b"damaged")
    assert figures(jobs=1, cache=tmp_path) == serial
    assert len(executed) == total + 1


def test_the_cache_misses_when_the_spec_or_the_data_change(executed, tmp_path):
    spec = trips_spec(models={"ann": KINDS["ann"] | {"inputs": {"who": "person"}}})
    runs = [
        (spec, FRAME),
        (spec | {"seed": 2}, FRAME),
        (spec | {"models": {"ann": spec["models"]["ann"] | {"rate": 0.1}}}, FRAME),
        (spec | {"split": {"test": 0.2}}, FRAME),
        (spec, FRAME.assign(person=FRAME.person % 7)),
        (spec, FRAME.assign(mode=FRAME["mode"].replace("b", "a"))),
    ]
    for run in runs * 2:
        api.fit(*run, cache=tmp_path, jobs=1)
    assert len(executed) == len(runs)


class Command:
    def __init__(self, *call):
        self.call = call

    def __reduce__(self):
        return self.call


def test_a_cache_entry_runs_no_code(executed, tmp_path):
    api.fit(trips_spec(), FRAME, cache=tmp_path)
    [entry], mark = tmp_path.iterdir(), tmp_path / "mark"
    for command in (Command(os.mkdir, (str(mark),)), Command(np.ndarray, ((1,), "O"))):
        entry.write_bytes(pickle.dumps(Outcome(command, 0.0)))
        api.fit(trips_spec(), FRAME, cache=tmp_path)
    assert len(executed) == 3
    assert not mark.exists()


@pytest.fixture(params=["command"])
def running(tmp_path, request):
    """A run that would never end, with more jobs than the pool queues, and its busy workers."""
    FRAME.to_csv(tmp_path / "trips.csv")
    endless = {"ann": {"utility": "ann", "epochs": 1_000_000}}
    (tmp_path / "s.yaml").write_text(json.dumps(trips_spec({"path": "trips.csv"}, models=endless)))
    commands = {
        "command": ["-m", "nnlogit_cli", "compare", "s.yaml", "-j2", "--folds=20", "-o", "out.txt"],
        "script": ["-c", "from nnlogit_cli import api; api.compare('s.yaml', jobs=2)"],
    }
    parent = psutil.Popen(
        [sys.executable, *commands[request.param]],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    children = []
    try:
        wait_for(lambda: sum(c.cpu_times().user > 0.15 for c in parent.children()) >= 2)
        children = parent.children()
        yield parent, max(children, key=lambda child: child.cpu_times().user)
        wait_for(lambda: not any(map(is_alive, children)))
    finally:
        for process in filter(is_alive, [parent, *children]):
            process.kill()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["s.yaml", "trips.csv"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_workers_and_leaves_no_file(running, stop):
    parent, _ = running
    parent.send_signal(stop)
    assert (parent.communicate(timeout=60)[1], parent.returncode) == (b"Stopped.\n", 130)


@pytest.mark.parametrize("running", ["command", "script"], indirect=True)
def test_workers_end_with_a_parent_that_is_killed(running):
    parent, worker = running
    parent.kill()
    assert wait_for(lambda: not is_alive(worker))


def test_a_worker_that_is_killed_ends_the_run_with_a_message(running):
    parent, worker = running
    worker.kill()
    message = b"A worker process was ended, perhaps for lack of memory. Try --jobs 1.\n"
    assert (parent.communicate(timeout=60)[1], parent.returncode) == (message, 2)


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def cluster(tmp_path):
    """The address of a scheduler on the loopback interface, and its two worker processes."""
    distributed = pytest.importorskip("distributed")
    with ExitStack() as cleanup:

        def start(program, *arguments):
            command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *arguments]
            local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            process = subprocess.Popen([*command, *local], cwd=tmp_path, stderr=subprocess.DEVNULL)
            cleanup.callback(process.wait)
            cleanup.callback(process.kill)
            return process

        card = ["--scheduler-file", str(tmp_path / "scheduler.json")]
        start("scheduler", "--port", "0", *card)
        workers = [start("worker", "--no-nanny", "--nthreads", "1", *card) for _ in range(2)]
        wait_for((tmp_path / "scheduler.json").exists)
        client = distributed.Client(scheduler_file=card[1], set_as_default=False)
        cleanup.callback(client.close)
        client.wait_for_workers(2, timeout=60)
        yield client, workers


def test_a_cluster_gives_the_local_results_though_a_worker_dies(serial, cluster):
    client, workers = cluster

    def end_a_worker(done, known):
        if 3 <= done < known:
            workers[0].kill()

    assert figures(cluster=client.scheduler.address, progress=end_a_worker) == serial
    assert workers[0].poll() is not None
    [plugins] = client.run(lambda dask_worker: list(dask_worker.plugins)).values()
    assert not any("nnlogit" in name for name in plugins)  # the data are not left behind


def test_class_starts_and_the_folds_of_improve_run_on_a_cluster(cluster, executed):
    frame = trips(600, repeats=4, utility=lambda time, cost, *_: -3 * np.log(time) - cost)

    def tables(**options):
        improved = api.improve(SPEC, frame, models=["linear"], network=False, **options)
        classes = api.fit(SPEC, frame, models=["classes"], folds=0, **options)
        return improved.record["steps"], classes.record["models"][0]["coefficients"]

    remote = tables(cluster=cluster[0].scheduler.address)
    assert not executed
    assert remote == tables(jobs=1)
    assert len(remote[0]) > 1
    kinds = [job.label[0].name for job in executed]
    assert kinds.count("improved") == 4 * 3  # four sizes, on all the rows and in two folds
    assert kinds.count("classes") > 2


@pytest.mark.parametrize("listening", [False, True])
def test_a_scheduler_that_does_not_answer(monkeypatch, listening):
    module = pytest.importorskip("nnlogit_cli.study.parallel.cluster")
    monkeypatch.setattr(module, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        if listening:
            closed.listen()
        with pytest.raises(api.InputError, match="no Dask scheduler answers at"):
            api.fit(trips_spec(), FRAME, cluster=f"127.0.0.1:{closed.getsockname()[1]}")


def blas_settings(data):
    return {name: os.environ.get(name) for name in ONE_BLAS_THREAD}


def test_spawned_workers_hold_blas_to_one_thread(monkeypatch):
    for name in ONE_BLAS_THREAD:
        monkeypatch.delenv(name, raising=False)
    workers = LocalWorkers(None, 2, fork=False)
    try:
        done = workers.run(dict.fromkeys(range(3), Job(blas_settings, ())))
        assert [outcome.value for _, outcome in done] == [ONE_BLAS_THREAD] * 3
    finally:
        workers.close()

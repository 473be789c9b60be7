import os
import threading

import numpy as np
import pytest

from nnlogit_cli import ONE_BLAS_THREAD, arrays, threads
from nnlogit_cli.estimation.fixed_coefficients import fit as classical
from nnlogit_cli.estimation.latent_class import likelihood as class_sum
from nnlogit_cli.estimation.methods import plan_fit
from nnlogit_cli.estimation.plans import Job
from nnlogit_cli.estimation.respondents import panel
from nnlogit_cli.study.opening import open_study
from nnlogit_cli.study.options import Options
from nnlogit_cli.study.parallel.workers import LocalWorkers, execute
from nnlogit_cli.threads import in_order, on_cores
from tests.analysis.by_hand import KINDS, SIGNS
from tests.helpers import trips, trips_spec

MODELS = KINDS | {"classes": {"utility": "linear", "classes": 2, "use": ["time"]}}


def fit_here(study, cores):
    data, results = study.dataset.data, None
    plan = plan_fit(study.requests[0], len(data))
    try:
        while True:
            results = [execute(data, job, cores).value for job in plan.send(results)]
    except StopIteration as done:
        return done.value


@pytest.mark.parametrize("name", MODELS)
def test_a_fit_is_the_same_bit_for_bit_on_any_number_of_threads(monkeypatch, name):
    for module in (arrays, class_sum, panel):
        monkeypatch.setattr(module, "BLOCK_VALUES", 20_000 if module is panel else 200)
    monkeypatch.setattr(arrays, "_PIECE", 80)
    monkeypatch.setattr(class_sum, "_FEWEST_CASES", 80)
    monkeypatch.setattr(threads, "_FEWEST_BLOCKS", 2)
    passes, on_threads = [], threads._on_threads
    monkeypatch.setattr(threads, "_on_threads", lambda *a: passes.append(a[2]) or on_threads(*a))
    spec = trips_spec({"respondent": "person"}, models={name: MODELS[name]}, signs=SIGNS)
    study = open_study(spec, Options(data=trips(240, repeats=4)))
    one, three = fit_here(study, 1), fit_here(study, 3)
    assert set(passes) == {3} or name.startswith("ann")  # whose batches are one block
    assert one.theta.tobytes() == three.theta.tobytes()
    assert {k: v.tobytes() for k, v in one.covariances.items()} == {
        k: v.tobytes() for k, v in three.covariances.items()
    }


def test_blocks_come_back_in_order_and_start_no_threads_of_their_own():
    def work(block):
        inside = set(in_order(lambda _: threading.get_ident(), range(20)))
        return block, inside == {threading.get_ident()}, np.geterr()["divide"]

    before = threading.active_count()
    with on_cores(3), np.errstate(divide="ignore"):
        assert list(in_order(work, range(50))) == [(k, True, "ignore") for k in range(50)]
    assert threading.active_count() == before


def test_an_error_in_a_block_reaches_the_caller():
    with on_cores(2), pytest.raises(ZeroDivisionError):
        list(in_order(lambda k: 1 / (k - 7), range(20)))


def surroundings(data):
    return threads._allowed.get(), {name: os.environ.get(name) for name in ONE_BLAS_THREAD}


def test_spawned_workers_share_the_cores_and_hold_blas_to_one_thread(monkeypatch):
    for name in ONE_BLAS_THREAD:
        monkeypatch.delenv(name, raising=False)
    workers = LocalWorkers(None, 2, fork=False)
    try:
        for jobs, cores in ((1, 2), (2, 1), (3, 1)):
            done = workers.run(dict.fromkeys(range(jobs), Job(surroundings, ())))
            assert [outcome.value for _, outcome in done] == [(cores, ONE_BLAS_THREAD)] * jobs
    finally:
        workers.close()


@pytest.mark.parametrize("shift", [0, 1e9])
@pytest.mark.parametrize("nests", [{}, {"nests": {"n": ["a", "d"]}}])
def test_steps_in_single_precision_leave_no_trace(monkeypatch, nests, shift):
    """At 1e9, single precision keeps nothing of the differences in time."""
    frame = trips(8000)
    frame[[column for column in frame if "time" in column]] += shift
    spec = trips_spec(models={"m": {"utility": "linear", "constants": False, **nests}})
    direct = fit_here(study := open_study(spec, Options(data=frame)), 1)
    monkeypatch.setattr(classical, "_SAMPLE", 500)
    stepped = fit_here(study, 1)
    np.testing.assert_allclose(stepped.theta, direct.theta, atol=1e-8)
    np.testing.assert_allclose(stepped.covariance, direct.covariance, rtol=1e-4, atol=1e-10)


@pytest.mark.parametrize("cases", [4096, 5000])
def test_a_product_in_pieces_is_the_product(cases):
    left, right = np.random.default_rng(0).normal(size=(2, 3, 4, cases))
    np.testing.assert_allclose(arrays.inner(left, right), left @ right.mT, atol=1e-10)

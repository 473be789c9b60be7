import numpy as np
import pytest

from nnlogit_cli.estimation.fixed_coefficients import fit as classical
from nnlogit_cli.estimation.methods import plan_fit
from nnlogit_cli.study.opening import open_study
from nnlogit_cli.study.options import Options
from nnlogit_cli.study.parallel.workers import execute
from tests.helpers import trips, trips_spec


def fit_here(study):
    data, results = study.dataset.data, None
    plan = plan_fit(study.requests[0], len(data))
    try:
        while True:
            results = [execute(data, job).value for job in plan.send(results)]
    except StopIteration as done:
        return done.value


@pytest.mark.parametrize("shift", [0, 1e9])
@pytest.mark.parametrize("nests", [{}, {"nests": {"n": ["a", "d"]}}])
def test_steps_in_single_precision_leave_no_trace(monkeypatch, nests, shift):
    """At 1e9, single precision keeps nothing of the differences in time."""
    frame = trips(8000)
    frame[[column for column in frame if "time" in column]] += shift
    spec = trips_spec(models={"m": {"utility": "linear", "constants": False, **nests}})
    direct = fit_here(study := open_study(spec, Options(data=frame)))
    monkeypatch.setattr(classical, "_SAMPLE", 500)
    stepped = fit_here(study)
    np.testing.assert_allclose(stepped.theta, direct.theta, atol=1e-8)
    np.testing.assert_allclose(stepped.covariance, direct.covariance, rtol=1e-4, atol=1e-10)

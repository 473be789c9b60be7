"""Row order, column order, units and layout never change an estimate."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nnlogit_cli import api
from tests.helpers import by_name, trips, trips_spec

NETWORK = {"utility": "nn1", "nodes": 1, "annealing": {"chains": 4, "steps": 50}}
LONG = {"layout": "long", "case": "trip", "alternative": "option", "choice": "took"}

seeds = st.integers(0, 10_000)
units = st.sampled_from([1, 60, 1e-4, 1e6])


def lengthened(frame):
    parts = [
        frame.assign(
            trip=frame.index,
            option=mode,
            took=frame["mode"] == mode,
            time=frame[f"time_{mode}"],
            cost=frame[f"cost_{mode}"],
        )[(frame.has_d == 1) | (mode != "d")]
        for mode in "abcd"
    ]
    return pd.concat(parts)


def fits(model, seed, unit, is_long):
    """On the table as it is, and shuffled with time in another unit."""
    frame, spec = trips(200, seed, repeats=2), trips_spec({"respondent": "person"})
    spec["models"] = {"m": model}
    first = api.fit(spec, frame, jobs=1)
    frame = frame.assign(**{f"time_{mode}": frame[f"time_{mode}"] * unit for mode in "abcd"})
    if is_long:
        frame = lengthened(frame)
        spec |= {"data": spec["data"] | LONG, "attributes": {"time": "time", "cost": "cost"}}
    random = np.random.default_rng(seed)
    second = api.fit(spec, frame.iloc[tuple(map(random.permutation, frame.shape))], jobs=1)
    return first.record["models"][0], second.record["models"][0]


@given(seeds, units, st.booleans())
def test_linear_logit(seed, unit, is_long):
    first, second = fits({"utility": "linear"}, seed, unit, is_long)
    assert second["log_likelihood"] == pytest.approx(first["log_likelihood"], abs=1e-8)
    for name, found in by_name(second["coefficients"]).items():
        for key in ("estimate", "se"):
            expected = by_name(first["coefficients"])[name][key]
            assert found[key] * (unit if name == "time" else 1) == pytest.approx(expected, abs=1e-6)


@settings(max_examples=6)
@given(seeds, units, st.booleans())
def test_nn_logit(seed, unit, is_long):
    first, second = fits(NETWORK, seed, unit, is_long)
    assert second["log_likelihood"] == pytest.approx(first["log_likelihood"], abs=1e-3)
    estimates = [[c["estimate"] for c in model["coefficients"]] for model in (first, second)]
    assert estimates[1] == pytest.approx(estimates[0], abs=0.01)

"""The bands of curves, and the intervals of NN logits."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from nnlogit_cli import api
from nnlogit_cli.analysis.curves.bands import share_and_gradient
from nnlogit_cli.analysis.marginal_utility.marginal_utilities import MarginalUtilities
from nnlogit_cli.arrays import central_differences
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.example_data import giveway
from nnlogit_cli.study.opening import open_study
from nnlogit_cli.study.options import Options
from nnlogit_cli.study.results.figure_data import choose_view, response_curves
from tests.estimation.test_networks import BINARY
from tests.helpers import by_name, trips, trips_spec
from tests.models.building import build
from tests.models.test_gradients import somewhere


@pytest.mark.parametrize(
    "settings",
    [
        {"utility": "nn2", "nests": {"n": ["a", "b"]}},
        {"utility": "linear", "random": {"time": "normal"}, "draws": 8},
    ],
)
def test_the_gradient_of_a_share_is_that_of_differences(settings):
    model, data = build(trips_spec(), trips(30), settings)
    [theta], weight = somewhere(model), np.arange(30) / 30

    def shares(thetas):
        return np.array([model.probabilities(one, data)[1] @ weight for one in thetas])

    dataset = open_study(trips_spec(), Options(data=trips(30))).dataset
    _, found = share_and_gradient(MarginalUtilities(Fit(model, theta), dataset), data, 1, weight)
    assert found == approx(central_differences(shares, theta), abs=1e-6)


def test_the_band_of_a_saturated_logit_is_woolfs_interval():
    frame = pd.DataFrame({"x": [0] * 40 + [1] * 60, "y": [*"a" * 30, *"b" * 25, *"a" * 45]})
    spec = {"data": {"choice": "y"}, "alternatives": ["a", "b"], "characteristics": {"x": "x"}}
    spec["models"] = {"linear": {"utility": "linear"}}
    fitted = api.fit(spec, frame).fitted
    first = response_curves(fitted, choose_view(fitted.study, [], None))[0]
    odds = 10 / 30 * np.exp(1.959964 * np.sqrt(1 / 10 + 1 / 30) * np.array([-1, 1]))
    assert [first.low, first.high] == approx(odds / (1 + odds), abs=1e-5)


def test_on_a_linear_truth_a_one_node_network_has_the_intervals_of_the_linear_logit():
    models = {"linear": {"utility": "linear"}, "nn1": {"utility": "nn1", "nodes": 1}}
    spec = trips_spec(characteristics={}, ratios={"trade": {"of": "time", "per": "cost"}})
    spec |= {"models": models, "scenarios": {"dear": {"set": {"cost_a": "cost_a * 1.2"}}}}
    frame = trips(2000)
    fitted = by_name(api.fit(spec, frame, jobs=1).record["models"])
    linear, network = (fitted[name]["ratios"][0] for name in models)
    assert network["se"] == approx(linear["se"], rel=0.2)
    with_errors = [c["name"] for c in fitted["nn1"]["coefficients"] if c["se"]]
    assert with_errors == ["asc[b]", "asc[c]", "asc[d]"]
    rows = api.scenario(spec, frame, jobs=1).record["scenarios"]
    linear, network = (r["change_high"] - r["change_low"] for r in rows if r["alternative"] == "a")
    assert network == approx(linear, rel=0.3)


def test_binary_nn_logit_2_says_that_it_predicts_one_outcome():
    spec = BINARY | {"models": {"nn2": {"utility": "nn2"}}}
    [model] = api.fit(spec, pd.DataFrame(giveway(200, seed=1)), jobs=1).record["models"]
    assert "never predict both outcomes: go_on is the likelier" in model["notes"][-1]

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from tests.helpers import trips, trips_spec
from tests.models.building import build

SIGNS = {"time": "negative", "cost": "positive"}


@pytest.mark.parametrize("utility", ["nn1", "nn2"])
def test_reported_weights_give_the_papers_equations(utility):
    """Eq. 5 and 6, written out from the weights as `fit` shows them."""
    model, data = build(trips_spec(base="c"), trips(50), {"utility": utility, "nodes": 3})
    theta = np.random.default_rng(1).normal(size=model.size)
    net = model.utility.diagram(theta)
    scores = [(x - x[data.available].mean()) / x[data.available].std() for x in data.x]
    income = (data.z[0] - data.z[0].mean()) / data.z[0].std()
    v = np.zeros(data.available.shape)
    for j, name in enumerate(data.alternatives):
        inputs = {"time": scores[0][j], "cost": scores[1][j], f"income[{name}]": income}
        x = np.array([inputs.get(key, 0 * income) for key in net.inputs])
        s = net.output @ expit(net.weights @ x + np.array(net.thresholds)[:, None])
        v[j] = s if utility == "nn1" else net.gamma * expit(s + net.output_threshold)
        v[j] += net.constants.get(f"asc[{name}]", 0)
    odds = np.exp(v) * data.available
    np.testing.assert_allclose(model.probabilities(theta, data), odds / odds.sum(axis=0))


@given(st.integers(0, 1000), st.floats(-1000, 1000), st.floats(0.01, 100))
def test_monotone_obeys_the_signs_at_any_weights_and_far_beyond_the_data(seed, shift, stretch):
    model, data = build(trips_spec(signs=SIGNS), trips(30), {"utility": "monotone", "nodes": 4})
    floors = np.array([0.01, 0.01])
    theta = np.maximum(
        np.random.default_rng(seed).normal(0, 3, model.size), model.utility.lower_bounds(floors)
    )
    data = replace(data, x=data.x * stretch + shift)
    for a, sign in enumerate([-1, 1]):
        more = data.x.copy()
        more[a] += 0.1
        rise = model.utilities(theta, replace(data, x=more)) - model.utilities(theta, data)
        least = 0.1 * floors[a] * abs(model.utility.scales[a])
        assert (sign * rise[0][data.available] >= least - 1e-9).all()


def test_monotone_can_be_the_linear_logit():
    linear, data = build(trips_spec(), trips(30), {"utility": "linear"})
    monotone, _ = build(trips_spec(signs=SIGNS), trips(30), {"utility": "monotone"})
    beta = np.random.default_rng(2).normal(size=linear.size)
    theta = monotone.utility.from_linear(linear.utility, beta)
    np.testing.assert_allclose(
        monotone.probabilities(theta, data), linear.probabilities(beta, data)
    )


def test_ann_gives_an_unavailable_alternative_nothing_and_ignores_its_values():
    model, data = build(trips_spec(), trips(30), {"utility": "ann", "nodes": 4})
    theta = np.random.default_rng(3).normal(size=model.size)
    p = model.probabilities(theta, data)
    assert (p[~data.available] == 0).all()
    garbled = replace(data, x=np.where(data.available, data.x, 99.0))
    np.testing.assert_array_equal(model.probabilities(theta, garbled), p)


@pytest.mark.parametrize("distribution", ["normal", "triangular", "uniform"])
def test_draws_have_the_stated_spread(distribution):
    settings = {"utility": "linear", "use": ["time"], "constants": False}
    model, _ = build(trips_spec(), trips(30), settings | {"random": {"time": distribution}})
    theta = np.array([0.5, 1.0])
    draws, [marginal] = (
        model.coefficients(theta),
        model.mixture.distributions(*np.split(theta, [model.utility.size])),
    )
    assert (draws.mean(), draws.std()) == pytest.approx((0.5, 1), abs=0.01)
    assert np.mean(draws > 0) == pytest.approx(marginal.share_positive, abs=0.003)
    assert (np.abs(draws - 0.5).max() < np.sqrt(6)) == (distribution != "normal")

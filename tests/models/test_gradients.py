"""Every analytic derivative against central differences, for every utility and kernel."""

from dataclasses import replace

import numpy as np
import pytest

from nnlogit_cli.estimation.likelihood import Likelihood
from nnlogit_cli.estimation.mixed import fit as mixed
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.outcomes import SquaredChoice, outcome_of
from tests.helpers import trips, trips_spec
from tests.models.building import build, ranked

NESTS = {"one": ["a", "d"], "two": ["b", "c"]}
DEEP = {"outer": ["b", "inner"], "inner": ["a", "d"]}
CROSSED = {"one": ["a", "b", "d"], "two": ["a", "c", "d"], "three": ["a", "b"]}
KERNELS = {
    "logit": {},
    "rum": {"nests": {"one": ["a", "b", "d"]}},
    "unscaled": {"nests": {"one": ["d"], "two": ["a", "c"]}, "normalisation": "unscaled"},
    "shared": {"nests": NESTS, "shared_lambda": True},
    "deep": {"nests": DEEP},
    "deep unscaled": {"nests": DEEP | {"top": ["outer", "c"]}, "normalisation": "unscaled"},
    "crossed": {"nests": CROSSED, "cross_nested": True},
    "crossed deep": {
        "nests": {"one": ["a", "two"], "two": ["a", "b", "d"], "three": ["a", "c"]},
        "cross_nested": True,
        "fixed": {"alpha[a,two]": 0.2},
    },
}
UTILITIES = {
    "linear": {"utility": "linear", "specific": ["time"]},
    "wtp": {"utility": "linear", "specific": ["time"], "space": "wtp"},
    "linear formula": {
        "utility": "formula",
        "parameters": ["k", "b", "c", "g"],
        "utilities": {
            "a": "b * time - c * cost / 2",
            "b": "k + (b + g * income) * time + log(cost)",
            "c": "b * time - c * cost / 2",
            "d": "k * cost_a if income > 0 else c",
        },
    },
    "formula": {
        "utility": "formula",
        "parameters": ["k_{alt}", "b", "p", "mu", "s"],
        "utilities": "(mu if income > 0 else 1) * (k_{alt} + b * boxcox(time, p)) "
        "+ log(cost + exp(s) * time) / (2 + k_{alt} ** 2)",
    },
    "nn1": {"utility": "nn1", "nodes": 2},
    "nn2": {"utility": "nn2", "nodes": 2},
    "ann": {"utility": "ann", "nodes": 3},
    "monotone": {"utility": "monotone", "nodes": 2},
}


def sample():
    frame = trips(40, repeats=3)
    return frame.assign(w=1 + np.arange(40) % 3)


def somewhere(model, sets=1):
    theta = np.random.default_rng(0).normal(0, 0.5, (sets, model.size))
    theta[:, model.kernel_part] = 0.4 + np.abs(theta[:, model.kernel_part])
    return np.minimum(theta, 0.9 * model.parameters.upper)


def differences(function, theta, step=1e-6):
    shifts = step * np.eye(len(theta))
    return np.array([function(theta + s) - function(theta - s) for s in shifts]) / (2 * step)


def assert_gradient(likelihood, theta):
    gradients = likelihood(theta)[1]
    for point, gradient in zip(theta, gradients, strict=True):
        expected = differences(lambda t: likelihood(t[None])[0][0], point)
        np.testing.assert_allclose(gradient, expected * likelihood.model.free(), atol=2e-6)


def assert_hessian(model, data):
    likelihood, [theta] = Likelihood(replace(model, fixed={}), data), somewhere(model)
    assert likelihood.has_exact_hessian
    expected = differences(lambda t: likelihood(t[None])[1][0], theta)
    np.testing.assert_allclose(likelihood.point(theta).hessian, expected, atol=1e-5)


@pytest.mark.parametrize("squared", [False, True])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("utility", UTILITIES)
def test_gradient(utility, kernel, squared):
    model, data = build(trips_spec({"weight": "w"}), sample(), UTILITIES[utility] | KERNELS[kernel])
    likelihood = Likelihood(
        model,
        data,
        penalty=np.full(model.size, 0.3),
        outcome=SquaredChoice.of if squared else outcome_of,
    )
    assert_gradient(likelihood, somewhere(model, sets=2))


def test_gradient_of_averaged_monotone_members():
    model, data = build(trips_spec(), sample(), {"utility": "monotone", "nodes": 1})
    model = replace(model, utility=replace(model.utility, members=2))
    assert_gradient(Likelihood(model, data), somewhere(model))


@pytest.mark.parametrize(("utility", "size"), [("nn1", 9), ("nn2", 10)])
def test_gradient_of_the_binary_utility_difference(utility, size):
    spec = {
        "data": {"choice": "mode", "keep": 'mode in ["a", "b"]'},
        "alternatives": ["a", "b"],
        "characteristics": {"income": "income", "time": "time_a"},
    }
    model, data = build(spec, sample(), {"utility": utility, "nodes": 2})
    assert model.size == size
    assert_gradient(Likelihood(model, data), somewhere(model, sets=2))
    assert_hessian(model, data)


def test_derivatives_of_a_network_that_has_the_alternatives_in_another_order():
    model, data = build(trips_spec(), sample(), UTILITIES["nn2"])
    preparation = replace(model.utility.preparation, order=(2, 0, 3, 1))
    model = replace(model, utility=replace(model.utility, preparation=preparation))
    assert_gradient(Likelihood(model, data), somewhere(model, sets=2))
    assert_hessian(model, data)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("utility", ["linear", "wtp", "linear formula", "formula", "nn1", "nn2"])
def test_exact_hessian(utility, kernel):
    model, data = build(trips_spec({"weight": "w"}), sample(), UTILITIES[utility] | KERNELS[kernel])
    assert_hessian(model, data)


@pytest.mark.parametrize("outcome", ["ranks", "worst"])
@pytest.mark.parametrize("utility", UTILITIES)
def test_derivatives_of_rankings(utility, outcome):
    keys = {"choice": None, "ranks": "rank_{alt}"} if outcome == "ranks" else {"worst": "worst"}
    model, data = build(trips_spec({"weight": "w"} | keys), ranked(sample()), UTILITIES[utility])
    assert_gradient(Likelihood(model, data), somewhere(model, sets=2))
    if model.utility.has_hessian:
        assert_hessian(model, data)


@pytest.mark.parametrize("utility", ["linear", "formula", "nn1", "nn2", "ann", "monotone"])
def test_derivatives_of_an_ordered_outcome(utility):
    spec = trips_spec({"weight": "w"}, alternatives=[*"abcd"], attributes={"time": {"d": "time_d"}})
    settings = {
        "linear": {"utility": "linear"},
        "formula": {
            "utility": "formula",
            "parameters": ["b", "p", "g"],
            "utilities": "b * boxcox(time_a, p) + g * income",
        },
    }
    model, data = build(spec, sample(), (UTILITIES | settings)[utility] | {"ordered": True})
    assert_gradient(Likelihood(model, data), somewhere(model, sets=2))
    if model.utility.has_hessian:
        assert_hessian(model, data)


@pytest.mark.parametrize("kernel", ["logit", "rum", "unscaled", "crossed"])
@pytest.mark.parametrize(
    "tastes",
    [
        {"random": {"time": "negative_lognormal", "cost": "triangular", "asc[b]": "lognormal"}},
        {"random": {"time": "normal", "cost": "normal"}, "correlated": True},
    ],
)
def test_mixed_gradient_and_hessian(tastes, kernel):
    spec = trips_spec({"weight": "w", "respondent": "person"})
    model, data = build(
        spec, sample(), {"utility": "linear"} | tastes | {"draws": 8} | KERNELS[kernel]
    )
    [theta] = somewhere(model)
    panel = mixed.likelihood_at(Fit(model, theta), data, dtype=float)
    point = panel.point(theta)
    np.testing.assert_allclose(
        point.gradient, differences(lambda t: panel(t[None])[0][0], theta), atol=1e-6
    )
    expected = differences(lambda t: panel(t[None])[1][0], theta)
    np.testing.assert_allclose(point.hessian, expected, rtol=1e-3, atol=1e-3)

from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from nnlogit_cli.models.kernels.logit import Logit, availability_mask
from nnlogit_cli.models.kernels.nested import Nested
from nnlogit_cli.models.kernels.ordered import Ordered
from tests.helpers import trips, trips_spec
from tests.models.building import build

NESTS = {"one": (0, 2), "two": (1, 3, 4)}  # alternative 5 stands alone
UTILITIES = arrays(float, (6, 3), elements=st.floats(-5, 5))
AVAILABLE = arrays(bool, (6, 3)).filter(lambda offered: offered.any(axis=0).all())
LAMBDAS = arrays(float, 2, elements=st.floats(0.2, 1.5))


def nested(v, available, lambdas, normalisation="rum"):
    kernel = Nested(6, NESTS, normalisation, shared_lambda=False)
    return kernel.forward(v, availability_mask(available), lambdas)


def textbook(v, available, lambdas, normalisation):
    p = np.zeros(6)
    for members, scale in zip([*NESTS.values(), (5,)], [*lambdas, 1], strict=True):
        members = [j for j in members if available[j]]
        odds = np.exp(v[members] / (scale if normalisation == "rum" else 1))
        if members:
            p[members] = odds / odds.sum() * odds.sum() ** scale
    return p / p.sum()


@pytest.mark.parametrize("normalisation", ["rum", "unscaled"])
@given(UTILITIES, AVAILABLE, LAMBDAS)
def test_nested_is_the_textbook_formula(normalisation, v, available, lambdas):
    expected = [
        textbook(*case, lambdas, normalisation) for case in zip(v.T, available.T, strict=True)
    ]
    np.testing.assert_allclose(
        nested(v, available, lambdas, normalisation).p.T, expected, atol=1e-12
    )


@pytest.mark.parametrize("normalisation", ["rum", "unscaled"])
@given(UTILITIES, AVAILABLE)
def test_lambda_1_gives_the_logit(normalisation, v, available):
    plain = Logit().forward(v, availability_mask(available), np.empty(0))
    np.testing.assert_allclose(
        nested(v, available, np.ones(2), normalisation).p, plain.p, atol=1e-12
    )


@given(UTILITIES, AVAILABLE)
def test_small_lambdas_with_large_utilities_stay_finite(v, available):
    choices = nested(1000 * v + 5000, available, np.full(2, 0.01))
    np.testing.assert_allclose(choices.p.sum(axis=0), 1)
    assert (choices.p[~available] == 0).all()
    assert all(np.isfinite(slope).all() for slope in choices.pullback(available * 1.0))


def test_only_the_unscaled_form_answers_to_a_sum_added_to_every_utility():
    v, everything, lambdas = np.arange(6.0)[:, None], np.ones((6, 1), bool), np.array([0.5, 0.9])
    moved = {
        form: np.abs(
            nested(v + 3, everything, lambdas, form).p - nested(v, everything, lambdas, form).p
        ).max()
        for form in ("rum", "unscaled")
    }
    assert moved["rum"] < 1e-12 < 0.01 < moved["unscaled"]


OTHER_KERNELS = {
    "deep": {"nests": {"outer": ["b", "inner"], "inner": ["a", "d"]}},
    "deep unscaled": {
        "nests": {"outer": ["b", "inner"], "inner": ["a", "d"]},
        "normalisation": "unscaled",
    },
    "crossed": {
        "nests": {"one": ["a", "b"], "two": ["a", "c", "d"], "three": ["a", "d"]},
        "cross_nested": True,
    },
}


@cache
def kernel_of(name):
    return build(trips_spec(), trips(30), {"utility": "linear"} | OTHER_KERNELS[name])[0].kernel


@given(UTILITIES, AVAILABLE.filter(lambda offered: offered[:4].any(axis=0).all()), LAMBDAS)
def test_cross_nested_is_the_textbook_formula(v, available, lambdas):
    kernel, theta = kernel_of("crossed"), np.array([*lambdas, 0.5, 0.2, 0.25, 0.9])
    alphas = np.array([[0.2, 1, 0, 0], [0.2, 0, 1, 0.9], [0.6, 0, 0, 0.1]])
    scales = theta[:3, None, None]
    terms = (alphas[..., None] * np.exp(v[:4]) * available[:4]) ** (1 / scales)
    sums = np.maximum(terms.sum(axis=1, keepdims=True), 1e-300)
    generator = (sums**scales).sum(axis=0)
    choices = kernel.forward(v[:4], availability_mask(available[:4]), theta)
    np.testing.assert_allclose(choices.logsum, np.log(generator), atol=1e-9)
    expected = (terms * sums ** (scales - 1)).sum(axis=0) / generator
    np.testing.assert_allclose(choices.p, expected, atol=1e-9)
    assert kernel.describe(theta)["alpha[a,three]"] == pytest.approx(0.6)


@pytest.mark.parametrize("dtype", [np.float32, float])
@pytest.mark.parametrize("name", OTHER_KERNELS)
def test_every_tree_stays_finite_at_small_lambdas_and_extreme_alphas(name, dtype):
    kernel, random = kernel_of(name), np.random.default_rng(0)
    available = (np.arange(1, 16) >> np.arange(4)[:, None]) % 2 == 1  # every choice set
    theta = np.array([0.01, 0.01, 0.01, 0, 1, 1][: kernel.size], dtype)
    v = random.normal(5000, 1000, available.shape).astype(dtype)
    choices = kernel.forward(v, availability_mask(available, dtype), theta)
    np.testing.assert_allclose(choices.p.sum(axis=0), 1, rtol=1e-5)
    assert (choices.p[~available] == 0).all()
    assert all(np.isfinite(slope).all() for slope in choices.pullback(available.astype(dtype)))


@pytest.mark.parametrize("name", [*OTHER_KERNELS, "ordered"])
def test_the_response_is_the_slope_of_the_probabilities(name):
    kernel = kernel_of(name) if name in OTHER_KERNELS else Ordered((*"abcd",), (1, 1, 1, 1))
    random = np.random.default_rng(0)
    theta, (v, dv) = random.uniform(0.2, 0.8, (2, kernel.size)), random.normal(size=(2, 2, 4, 5))
    up, down = (kernel.forward(v + step * dv, None, theta).p for step in (1e-6, -1e-6))
    response = kernel.forward(v, None, theta).response(dv)
    np.testing.assert_allclose(response, (up - down) / 2e-6, atol=1e-8)


@given(UTILITIES, arrays(float, 5, elements=st.floats(-3, 3)))
def test_ordered_is_the_textbook_formula(v, theta):
    kernel = Ordered((*"abcdef",), (1,) * 6)
    cuts = np.array([-np.inf, *kernel.describe(theta).values(), np.inf])
    expected = np.diff(1 / (1 + np.exp(v[-1] - cuts[:, None])), axis=0)
    np.testing.assert_allclose(kernel.forward(v, None, theta).p, expected, atol=1e-12)
    assert np.isfinite(kernel.forward(1000 * v, None, theta).log_p).all()

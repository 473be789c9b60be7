import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from nnlogit_cli.models.kernels.logit import Logit, availability_mask
from nnlogit_cli.models.kernels.nested import Nested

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

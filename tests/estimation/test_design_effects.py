"""Design effects, against their closed forms."""

import numpy as np
import pytest
from pytest import approx

from nnlogit_cli.estimation.inference import design_effects
from nnlogit_cli.estimation.inference.covariance import Meats


@pytest.mark.parametrize("repeats", [1, 2, 7])
def test_one_answer_repeated_t_times_gives_t(repeats):
    respondents = np.repeat(np.arange(50), repeats)
    scores = np.random.default_rng(0).normal(size=(3, 50))[:, respondents]
    meats = Meats(3, np.ones(len(respondents)), [respondents])
    meats.add(scores, slice(None))
    information, meat = scores @ scores.T, meats.result()["clustered"]
    classical = np.linalg.inv(information)
    sandwich = classical @ meat @ classical
    restrictions = np.array([[1.0, -1, 0], [0, 0, 1]])
    assert design_effects.of_coefficients(sandwich, classical) == approx([repeats] * 3)
    assert design_effects.of_restrictions(sandwich, classical, restrictions) == approx(
        [repeats] * 2
    )
    assert design_effects.of_model(classical, meat, 3) == approx(repeats)
    assert design_effects.of_scores(information, meat) == approx(repeats)


def test_generalised_design_effects_do_not_depend_on_the_parametrisation():
    change = np.random.default_rng(0).normal(size=(3, 3)) * np.c_[[1e-4, 1, 1e4]]
    classical = change @ change.T
    sandwich = change * [1, 2, 6] @ change.T
    effects = design_effects.of_restrictions(sandwich, classical, np.eye(3))
    assert sorted(effects) == approx([1, 2, 6])
    inverse = np.linalg.inv(change)
    assert design_effects.of_model(classical, inverse.T * [1, 2, 6] @ inverse, 3) == approx(3)


def test_parameters_that_are_not_estimated_do_not_count():
    assert design_effects.of_model(np.diag([0.5, 0]), np.diag([8.0, 100]), 1) == 4
    assert design_effects.of_scores(np.zeros((2, 2)), np.zeros((2, 2))) == 1


def test_weights_give_one_plus_their_squared_coefficient_of_variation():
    weights = np.random.default_rng(0).lognormal(size=200)
    weights /= weights.mean()
    assert design_effects.of_weights(weights, np.ones(200)) == approx(1 + weights.var())
    assert design_effects.effective_sample_size(weights) == approx(200 / (1 + weights.var()))


def test_a_count_is_as_many_rows():
    weights, counts = np.array([0.5, 1.0, 3.0]), np.array([4, 1, 2])
    by_row = design_effects.effective_sample_size(np.repeat(weights, counts))
    assert design_effects.effective_sample_size(weights * counts, counts) == approx(by_row)
    assert design_effects.of_weights(counts, counts) == approx(1)

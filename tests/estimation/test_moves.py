"""The starts of an NN logit's later rounds, and what other maxima add to its errors."""

import numpy as np
import pytest
from pytest import approx

from nnlogit_cli.estimation.likelihood import Likelihood
from nnlogit_cli.estimation.networks.nn_logit import perturbations
from nnlogit_cli.estimation.networks.nn_logit.covariance import network_covariances
from nnlogit_cli.estimation.optimisers.bfgs import Iterates
from tests.helpers import trips, trips_spec
from tests.models.building import build


@pytest.mark.parametrize("move", dict.fromkeys([*perturbations.LARGE, *perturbations.SMALL]))
@pytest.mark.parametrize("nodes", [1, 3])
def test_a_move_changes_only_the_weights_of_a_copy(move, nodes):
    settings = {"utility": "nn2", "nodes": nodes, "nests": {"n": ["a", "b"]}}
    model, _ = build(trips_spec(), trips(30), settings | {"fixed": {"asc[b]": 0.3}})
    random = np.random.default_rng(0)
    leaders = perturbations.random_starts(model, perturbations.SCALES, 1, random)
    before = leaders.copy()
    starts = perturbations.perturbed_starts(model, leaders, [move], 5, random)
    assert (leaders == before).all()
    assert (starts != leaders).any(axis=1).all()
    assert (starts[:, model.positions["asc[b]"]] == 0.3).all()
    assert (starts[:, model.kernel_part] == 1).all()


def test_an_equally_high_maximum_adds_half_the_square_of_the_step_to_it():
    """In a linear logit that step is the difference of the coefficients."""
    model, data = build(trips_spec(), trips(300), {"utility": "linear"})
    best = Likelihood(model, data).point(np.zeros(model.size), with_meats=True)
    step = np.random.default_rng(0).normal(0, 1e-5, model.size)
    maxima = Iterates(np.array([0 * step, step]), *np.zeros((3, 2)))
    alone, both = (network_covariances(model, data, best, maxima[:k])["robust"] for k in (1, 2))
    assert both - alone == approx(np.outer(step, step) / 2, rel=0.01, abs=1e-13)

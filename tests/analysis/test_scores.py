import numpy as np
import pytest
from pytest import approx

from nnlogit_cli import api
from nnlogit_cli.analysis.fit_statistics import fit_statistics, success_table
from tests.analysis.by_hand import chosen, estimates, softmax, utilities
from tests.helpers import trips, trips_spec

NAKAYAMA_TABLE_1 = [  # parameters, log-likelihood, rho2, AIC
    (3, -287.1, 0.229, 580.2),
    (5, -283.2, 0.239, 576.4),
    (9, -249.4, 0.330, 516.8),
    (13, -246.8, 0.337, 519.7),
    (6, -284.7, 0.235, 581.5),
    (10, -249.2, 0.330, 518.4),
    (14, -247.1, 0.336, 522.2),
]


@pytest.mark.parametrize(("size", "value", "rho2", "aic"), NAKAYAMA_TABLE_1)
def test_the_papers_table_follows_from_its_log_likelihoods(size, value, rho2, aic):
    found = fit_statistics(value, -537 * np.log(2), size, 537, None)
    assert found.rho2 == approx(rho2, abs=0.0005 + 0.05 / 372)
    assert found.aic == approx(aic, abs=0.15)


def test_success_table_by_hand():
    table = success_table(
        np.array([[40, 60], [50, 50], [30, 40], [30.0, 10], [20, 40]]), ("car", "bus")
    )
    car, bus = table.alternatives
    assert (car.observed_share, car.predicted_share) == (0.4, 0.5)
    assert (car.share_error, car.proportion, car.index) == approx((0.1, 0.6, 0.1))
    assert (bus.proportion, bus.index) == approx((0.8, 0.3))
    assert (table.proportion, table.index) == approx((0.7, 0.5 * 0.1 + 0.5 * 0.3))


@pytest.mark.parametrize("likeliest", [False, True])
def test_weighted_scores_by_hand(likeliest):
    frame = trips(300).assign(w=lambda f: 1 + f.index % 3)
    result = api.fit(trips_spec({"weight": "w"}), frame, likeliest=likeliest)
    [model], w = result.record["models"], (frame.w / frame.w.mean()).to_numpy()
    p, took = softmax(utilities(estimates(result), frame)), chosen(frame)
    value, null = w @ np.log(p[np.arange(300), took]), -w @ np.log(3 + frame.has_d)
    assert (model["log_likelihood"], model["null_log_likelihood"]) == approx((value, null))
    assert model["adjusted_rho2"] == approx(1 - (value - 8 * 7 / 6) / null)
    assert model["bic"] == approx(8 * 7 / 6 * np.log(300 * 6 / 7) - 2 * value)
    assert model["hit_ratio"] == approx(w @ (p.argmax(axis=1) == took) / 300)
    predicted = np.eye(4)[p.argmax(axis=1)] if likeliest else p
    assert np.array(model["success"]["cells"]) == approx((np.eye(4)[took].T * w) @ predicted)


@pytest.mark.parametrize("split", [{}, {"test": 0.3}, {"test": "person % 4 == 0"}])
def test_a_count_gives_the_results_of_repeated_rows(split):
    frame = trips(90).assign(times=lambda f: 1 + f.index % 5)
    models = {"full": {"utility": "linear"}, "time": {"utility": "linear", "use": ["time"]}}
    counted, repeated = (
        api.compare(trips_spec(data, models=models, split=split), rows).models
        for data, rows in (
            ({"count": "times"}, frame),
            ({}, frame.loc[frame.index.repeat(frame.times)]),
        )
    )
    for figure in (
        "n",
        "bic",
        "hit_ratio",
        "held_out_n",
        "held_out_log_loss",
        "held_out_difference_se",
    ):
        assert counted[figure].tolist() == approx(repeated[figure].tolist()), figure

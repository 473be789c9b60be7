import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.special import logsumexp

from nnlogit_cli import api
from nnlogit_cli.estimation import panel
from tests.estimation.fitting import assert_recovers, column, example, fit
from tests.helpers import TRAVELMODE, public, swissmetro, trips, trips_spec

PEOPLE = 500
SPEC = trips_spec({"respondent": "person"}, characteristics={})
RANDOM = np.random.default_rng(7)
NORMALS = RANDOM.normal(size=(2, PEOPLE))


def with_tastes(on_time, on_cost=-0.5, repeats=8):
    on_cost = np.broadcast_to(on_cost, PEOPLE)

    def utility(time, cost, income, person):
        return on_time[person] * time + on_cost[person] * cost

    return trips(len(on_time) * repeats, repeats=repeats, utility=utility)


@pytest.mark.parametrize(
    ("distribution", "tastes", "mean", "sd"),
    [
        ("normal", -1 + 0.8 * NORMALS[0], -1, 0.8),
        ("lognormal", np.exp(-0.2 + 0.6 * NORMALS[0]), -0.2, 0.6),
        ("negative_lognormal", -np.exp(0.1 + 0.5 * NORMALS[0]), 0.1, 0.5),
        ("triangular", RANDOM.triangular(-3, -1, 1, PEOPLE), -1, 2 / np.sqrt(6)),
    ],
)
def test_recovers_each_distribution(distribution, tastes, mean, sd):
    record = fit(SPEC, with_tastes(tastes), random={"time": distribution}, draws=128)
    assert_recovers(record, {"time": mean, "sd[time]": sd, "cost": -0.5})
    assert record["tastes"][0]["mean"] == approx(tastes.mean(), abs=0.12)
    means = {int(row["respondent"]): row["means"]["time"] for row in record["conditional_means"]}
    # The truth regressed on its conditional expectation has slope 1.
    assert np.polyfit([means[person] for person in range(PEOPLE)], tastes, 1)[0] == approx(
        1, abs=0.25
    )


def test_recovers_a_correlation():
    frame = with_tastes(-1 + NORMALS[0], -0.5 + 0.6 * NORMALS[0] + 0.8 * NORMALS[1])
    record = fit(
        SPEC, frame, random={"time": "normal", "cost": "normal"}, correlated=True, draws=128
    )
    assert_recovers(record, {"sd[time]": 1, "sd[cost]": 1, "corr[time,cost]": 0.6})


def test_zero_spread_gives_the_plain_logit():
    frame = trips(300, repeats=4).assign(w=1 + np.arange(300) % 5)
    spec = trips_spec({"respondent": "person", "weight": "w"})
    plain, mixed = (
        fit(spec, frame),
        fit(spec, frame, random={"time": "normal"}, fixed={"sd[time]": 0}),
    )
    assert mixed["log_likelihood"] == approx(plain["log_likelihood"])
    assert column(mixed)[:-1] == approx(column(plain), abs=1e-4)
    assert column(mixed, "se")[:-1].astype(float) == approx(column(plain, "se"), rel=1e-3)


def test_data_with_no_spread_converge():
    record = fit(
        SPEC, trips(1200, repeats=4), random={"time": "normal", "cost": "normal"}, draws=100
    )
    assert 0 <= record["coefficients"]["sd[time]"]["estimate"] < 0.4


def test_long_and_unbalanced_panels_against_quadrature():
    frame = with_tastes(-1 + 0.8 * NORMALS[0, :40], repeats=500)
    frame = frame[frame.index % 500 < 500 // (1 + frame.person)]
    record = fit(SPEC, frame, random={"time": "normal"}, constants=False, draws=2048)
    mean, on_cost, sd = column(record)
    grid = np.linspace(-7, 7, 1401)
    time, cost = (
        frame[[f"{name}_{mode}" for mode in "abcd"]].to_numpy() for name in ("time", "cost")
    )
    v = (mean + sd * grid)[:, None, None] * time + on_cost * cost
    v[:, frame.has_d == 0, 3] = -np.inf
    log_p = (v - logsumexp(v, axis=2, keepdims=True))[
        :, range(len(frame)), frame["mode"].map("abcd".index)
    ]
    prior = -(grid**2) / 2 - logsumexp(-(grid**2) / 2)
    by_person = pd.DataFrame(log_p.T).groupby(frame.person.to_numpy()).sum().to_numpy()
    assert record["log_likelihood"] == approx(logsumexp(by_person + prior, axis=1).sum(), abs=0.05)
    assert record["choice_log_likelihood"] == approx(
        logsumexp(log_p.T + prior, axis=1).sum(), abs=0.3
    )


def test_draws_go_by_id_and_not_by_row_or_by_what_is_kept_in_memory(monkeypatch):
    frame, settings = with_tastes(-1 + NORMALS[0, :80]), {"random": {"time": "normal"}, "draws": 50}
    first = fit(SPEC, frame, **settings)
    monkeypatch.setattr(panel, "_KEPT_VALUES", 0)
    assert column(fit(SPEC, frame.sample(frac=1, random_state=0), **settings)) == approx(
        column(first), abs=1e-6
    )


def test_too_few_draws_are_called_so():
    record = fit(SPEC, with_tastes(-1 + 2 * NORMALS[0]), random={"time": "normal"}, draws=3)
    assert any("Too few draws" in note for note in record["notes"])


def test_a_lognormal_of_the_wrong_sign_does_not_converge():
    with pytest.raises(api.EstimationError, match="time runs to 0"):
        fit(SPEC, trips(1000, repeats=4), random={"time": "lognormal"}, draws=50)


@pytest.mark.parametrize(
    ("random", "word"), [({"tiem": "normal"}, "Did you mean time"), ({"time": "gamma"}, "gamma")]
)
def test_unknown_names_are_bad_input(random, word):
    with pytest.raises(api.InputError, match=word):
        fit(SPEC, trips(), random=random)


def test_swissmetro_agrees_with_biogeme():
    record = fit(swissmetro(), random={"time": "normal"})
    assert record["log_likelihood"] == approx(-4360.3, abs=3)
    assert column(record)[[2, 4]] == approx([-3.22, 3.65], abs=0.15)
    assert record["sign_violations"] == approx(0.19, abs=0.01)


def test_electricity_agrees_with_xlogit():
    names = ["pf", "cl", "loc", "wk", "tod", "seas"]
    data = {"layout": "long", "case": "chid", "alternative": "alt", "choice": "choice"}
    spec = {
        "data": data | {"path": str(public("electricity.csv")), "respondent": "id"},
        "alternatives": [1, 2, 3, 4],
        "attributes": {name: name for name in names},
    }
    record = fit(spec, constants=False, random=dict.fromkeys(names, "normal"), draws=600)
    assert record["log_likelihood"] == approx(-3886, abs=14)
    assert record["coefficients"]["pf"]["estimate"] == approx(-1.0, abs=0.08)
    assert record["coefficients"]["sd[cl]"]["estimate"] == approx(0.41, abs=0.06)


def test_a_lognormal_spread_that_runs_away_ends_in_a_message():
    random = {"wait": "normal", "cost": "negative_lognormal"}
    model = {"utility": "linear", "random": random, "specific": ["cost"], "draws": 100}
    with pytest.raises(api.EstimationError, match="did not converge"):
        api.compare(example(TRAVELMODE) | {"models": {"m": model}}, jobs=1)

"""A new utility and a new kernel work everywhere, with no change to the package."""

import subprocess
import sys

import numpy as np
import pytest
from pytest import approx
from scipy.special import softmax

from nnlogit_cli import api
from nnlogit_cli.models import registry
from nnlogit_cli.spec.model_settings import SETTINGS
from tests.estimation.fitting import assert_recovers, column, fit
from tests.helpers import ROOT, by_name, trips, trips_spec

OWN = {"utility": "damped", "kernel": "careless"}
TRUTH = {"b_time": -6, "power": 0.5, "b_cost": -2, "lapse": 0.15}
SPEC = trips_spec(
    characteristics={},
    signs={"time": "negative"},
    ratios={"trade": {"of": "time", "per": "cost"}},
    scenarios={"dearer": {"set": {"cost_a": "cost_a * 1.2"}}},
    models={"m": OWN},
)


@pytest.fixture(autouse=True, scope="module")
def own_parts():
    from tests.extending import own_parts  # noqa: F401

    yield
    del (
        SETTINGS["damped"],
        SETTINGS["regret"],
        registry.PARTS["utility"]["regret"],
        registry.PARTS["utility"]["damped"],
        registry.PARTS["kernel"]["careless"],
    )
    del sys.modules["tests.extending.own_parts"], sys.modules["tests.extending"].own_parts


def sample(cases=3000, repeats=1, spread=0):
    random = np.random.default_rng(1)
    on_cost = -2 + spread * random.normal(size=cases)

    def utility(time, cost, income, person):
        return (-6 * np.sqrt(time) + on_cost[person] * cost) * (random.random(cases) > 0.15)

    return trips(cases, repeats=repeats, utility=utility)


def by_hand(theta, frame):
    time, cost = (frame.filter(like=name).to_numpy() for name in ("time", "cost"))
    offered = np.column_stack([np.ones((len(frame), 3)), frame.has_d])
    v = np.where(offered, theta[0] * time ** theta[1] + theta[2] * cost, -np.inf)
    return (1 - theta[3]) * softmax(v, axis=1) + theta[3] * offered / offered.sum(1, keepdims=True)


def slopes(function, theta):
    return (
        np.transpose([function(theta + s) - function(theta - s) for s in 1e-4 * np.eye(4)]) / 2e-4
    )


def test_they_fit_with_the_sandwich_errors():
    frame = sample()
    record = fit(SPEC, frame, **OWN)
    assert_recovers(record, TRUTH)

    def scores(theta):
        chosen = range(len(frame)), frame["mode"].map("abcd".index)
        return slopes(lambda at: np.log(by_hand(at, frame)[chosen]), theta)

    each = scores(theta := column(record))
    bread = np.linalg.inv(slopes(lambda at: scores(at).sum(axis=0), theta))
    assert column(record, "se") == approx(
        np.sqrt(np.diag(bread @ each.T @ each @ bread)), rel=0.001
    )
    assert record["sign_violations"] == 0
    assert record["ratios"][0]["low"] < record["ratios"][0]["estimate"]


def test_their_parameters_can_be_fixed():
    record = fit(SPEC, sample(500), fixed={"power": 0.5, "lapse": 0.15}, **OWN)
    assert record["parameters"] == 2
    assert_recovers(record, {"b_time": -6, "b_cost": -2})


def test_they_mix():
    spec = SPEC | {"data": {"choice": "mode", "respondent": "person"}}
    record = fit(spec, sample(1600, 20, spread=1), random={"b_cost": "normal"}, draws=32, **OWN)
    assert_recovers(record, TRUTH | {"sd[b_cost]": 1})


def test_they_give_elasticities_and_scenarios_and_are_saved(tmp_path):
    frame = sample(1000)
    result = api.fit(SPEC, frame, jobs=1)
    theta = result.coefficients.estimate.to_numpy()

    def share(factor):
        return by_hand(theta, frame.assign(cost_a=frame.cost_a * factor))[:, 0].mean()

    found = api.elasticities(result, columns=["cost_a"]).record["elasticities"]
    assert by_name(found, "share")["a"]["elasticity"] == approx(
        (share(1 + 1e-6) / share(1) - 1) / 1e-6, rel=1e-4
    )
    result.save(tmp_path / "fit.json")
    forecast = api.scenario(tmp_path / "fit.json", frame).record
    after = by_name(forecast["scenarios"], "alternative")["a"]
    assert after["share"] == approx(share(1.2))
    assert after["share_low"] < after["share"] < after["share_high"]
    assert forecast["welfare"][0]["no_surplus"]  # the kernel has no logsum


def test_they_are_compared_in_other_processes():
    code = (
        "from tests.extending import own_parts, test_own_parts as t; from nnlogit_cli import api;"
        "slow = {'utility': 'ann', 'epochs': 1};"
        "spec = t.SPEC | {'models': {'linear': {'utility': 'linear'}, 'm': t.OWN, 'ann': slow}};"
        "print(api.compare(spec, t.sample(1500), jobs=2, folds=2).record['verdict']['best'])"
    )
    run = subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True)
    assert run.stdout.strip() == "m", run.stderr


def test_a_utility_that_reads_its_rivals_is_found_out():
    """The same model of regret, as a part of one's own and as a formula, on three alternatives."""
    frame = trips(900).query("mode != 'd'")
    terms = [
        f"log1p(exp(b_{name} * ({name}_{rival} - {name})))"
        for name in ("time", "cost")
        for rival in "abc"
    ]
    formula = {"parameters": ["b_time", "b_cost"], "utilities": "-" + " - ".join(terms)}
    models = {"own": {"utility": "regret"}, "formula": {"utility": "formula"} | formula}
    spec = SPEC | {"alternatives": list("abc"), "models": models | {"m": OWN | {"kernel": "logit"}}}
    result = api.fit(spec, frame, jobs=1)
    own, written, separable = result.record["models"]
    assert [m["utility_maximising"] for m in (own, written, separable)] == [False, False, True]
    assert "b reads time_a, an attribute of a" in written["inconsistency"]
    for key in ("estimate", "se"):
        assert own["ratios"][0][key] == approx(written["ratios"][0][key], rel=1e-3)
    assert own["ratios"][0]["estimate"] == approx(2, rel=0.3)
    rows = api.elasticities(result, columns=["cost_a"]).elasticities.query("model == 'own'")
    before, after = (
        api.predict(result, frame.assign(cost_a=frame.cost_a * factor), models=["own"])
        .predictions.probability.to_numpy()
        .reshape(-1, 3)
        .mean(axis=0)
        for factor in (1, 1 + 1e-6)
    )
    assert rows.elasticity.tolist() == approx((after / before - 1) / 1e-6, rel=1e-3)
    welfare = api.scenario(result).welfare.set_index("model")
    assert welfare.surplus_change.isna().tolist() == [True, True, False]
    assert welfare.logsum_change.isna().tolist() == [True, True, False]

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.optimize import minimize
from scipy.special import expit

from nnlogit_cli import api
from nnlogit_cli.estimation.networks.nn_logit import fit as search
from nnlogit_cli.estimation.networks.nn_logit import successive_halving
from nnlogit_cli.example_data import giveway
from tests.estimation.fitting import column, fit
from tests.helpers import GIVEWAY, by_name, public, swissmetro, trips, trips_spec

SIGNS = {"time": "negative", "cost": "negative"}
BINARY = {
    "data": {"choice": "choice"},
    "alternatives": ["go_on", "give_way"],
    "characteristics": {"headway": "headway", "acceleration": "acceleration"},
}


def bent(time, cost, income, person):
    return -4 * np.log(time) * np.exp(0.5 * income) - 3 * (cost > 1.5)


def test_the_example_has_the_rows_of_table_1():
    models = api.compare(GIVEWAY, folds=0, jobs=1).record["models"]
    assert [m["name"] for m in models] == [
        "linear",
        *(f"nn{i}-{k}" for i in (1, 2) for k in (1, 2, 3)),
    ]
    assert [m["parameters"] for m in models] == [3, 5, 9, 13, 6, 10, 14]
    assert all(m["converged"] for m in models)
    assert models[2]["aic"] < models[0]["aic"] - 30


def test_the_search_finds_what_many_independent_starts_find():
    frame = pd.DataFrame(giveway(537, seed=11))
    x = frame[["headway", "acceleration"]].to_numpy()
    x, sign = (x - x.mean(axis=0)) / x.std(axis=0), np.where(frame.choice == "give_way", 1, -1)

    def loss(w):
        v = expit(x @ w[:4].reshape(2, 2) + w[4:6]) @ w[6:8] + w[8]
        return np.logaddexp(0, -sign * v).sum() + 0.1 / 2 * w[:8] @ w[:8]

    random = np.random.default_rng(0)
    best = min(minimize(loss, random.normal(0, scale, 9)).fun for scale in (0.5, 1, 2, 4) * 3)
    record = fit(BINARY, frame, utility="nn1", nodes=2, penalty=0.1)
    assert record["penalised_log_likelihood"] == approx(-best, abs=1e-3)
    weights = column(record)[:-1]
    assert record["log_likelihood"] == approx(-best + 0.05 * weights @ weights, abs=1e-3)


@pytest.mark.parametrize(
    ("nests", "best"), [({}, -4941.1), ({"nests": {"n": ["train", "car"]}}, -4921.8)]
)
def test_swissmetro_reaches_its_best_known_maximum(nests, best):
    record = fit(swissmetro(), utility="nn1", nodes=3, penalty=1, **nests)
    assert record["log_likelihood"] == approx(best, abs=0.1)
    assert record["chains_at_best"] > 1


@pytest.mark.parametrize("utility", ["linear", "nn1", "nn2", "ann", "monotone"])
def test_base_changes_no_fit(utility):
    multinomial = [fit(trips_spec(base=base), trips(150), utility=utility) for base in "ad"]
    frame = pd.DataFrame(giveway(150, seed=3))
    binary = [
        fit(BINARY | {"base": base}, frame, utility=utility) for base in BINARY["alternatives"]
    ]
    for first, second in (multinomial, binary):
        assert first["log_likelihood"] == approx(second["log_likelihood"], abs=1e-7)


def test_a_search_on_samples_ends_at_the_maximum_of_all_cases(monkeypatch):
    frame = pd.DataFrame(giveway(6000, seed=4))
    whole = fit(BINARY, frame, utility="nn1")
    for module in (successive_halving, search):
        monkeypatch.setattr(module, "JUDGING_CASES", 1000)
    assert fit(BINARY, frame, utility="nn1")["log_likelihood"] == approx(
        whole["log_likelihood"], abs=0.01
    )


def test_without_a_penalty_runaway_weights_are_not_called_converged():
    frame = pd.DataFrame(giveway(100, seed=5))
    frame["choice"] = np.where(frame.acceleration.abs() < 0.3, "give_way", "go_on")
    with pytest.raises(api.EstimationError, match="did not converge"):
        fit(BINARY, frame, utility="nn1", penalty=0)


def test_a_networks_lambda_is_tested_against_1():
    record = fit(trips_spec(), trips(3000), utility="nn1", nests={"n": ["a", "b"]})
    linear = fit(trips_spec(), trips(3000), nests={"n": ["a", "b"]})["coefficients"]["lambda[n]"]
    found = record["coefficients"]["lambda[n]"]
    assert abs(found["t_against_1"]) < 3
    assert found["se"] == approx(linear["se"], rel=0.3)


def test_the_ann_keeps_its_error_by_epoch_and_has_no_aic():
    record = fit(trips_spec(), trips(300), utility="ann", epochs=40, nodes=5)
    errors = record["error_by_epoch"]["training"]
    assert len(errors) == 40
    assert errors[-1] < errors[0]
    assert record["aic"] is record["bic"] is record["adjusted_rho2"] is None


@pytest.mark.parametrize("loss", ["squared", "likelihood"])
def test_the_ann_stops_where_rows_set_aside_did_best(loss):
    record = fit(trips_spec(), trips(600), utility="ann", loss=loss)
    aside = record["error_by_epoch"]["set_aside"]
    assert record["settings"]["epochs"] == np.argmin(aside) + 1 < len(aside)
    assert record["rho2"] > 0.1


def held_out(spec, frame, *utilities):
    models = {name: {"utility": name} for name in utilities}
    return by_name(api.compare(spec | {"models": models}, frame, jobs=1, folds=2).record["models"])


def test_monotone_learns_a_bent_truth_and_breaks_no_sign():
    found = held_out(trips_spec(signs=SIGNS), trips(2000, utility=bent), "linear", "monotone")
    assert (
        found["monotone"]["held_out"]["log_loss"] < found["linear"]["held_out"]["log_loss"] - 0.05
    )
    assert found["monotone"]["sign_violations"] == 0


def test_monotone_is_the_linear_logit_on_a_small_linear_sample():
    spec = trips_spec(signs=SIGNS)
    record = fit(spec, trips(200), utility="monotone")
    assert record["settings"]["blend"] == 0
    assert record["log_likelihood"] == approx(fit(spec, trips(200))["log_likelihood"])


@pytest.mark.parametrize("nests", [{}, {"nests": {"n": ["a", "b"]}}])
def test_monotone_keeps_a_sign_that_the_data_contradict(nests):
    ratios = {"trade": {"of": "time", "per": "cost"}}
    spec = trips_spec(signs={"time": "negative", "cost": "positive"}, ratios=ratios)
    record = fit(spec, trips(800, utility=bent), utility="monotone", **nests)
    assert record["sign_violations"] == 0
    assert -1e4 < record["ratios"][0]["p05"] < record["ratios"][0]["p95"] < 0


def test_no_model_beats_chance_when_each_person_repeats_one_random_choice():
    random = np.random.default_rng(0)
    frame = trips(1200, repeats=8).assign(has_d=1)
    traits = [f"trait{k}" for k in range(8)]
    frame[traits] = random.normal(size=(150, 8))[frame.person]
    frame["mode"] = random.choice(list("abcd"), 150)[frame.person]
    spec = trips_spec({"respondent": "person"}, characteristics={name: name for name in traits})
    for record in held_out(spec, frame, "linear", "nn1", "ann", "monotone").values():
        assert record["held_out"]["log_loss"] > np.log(4) - 0.02


@pytest.mark.parametrize("nests", [{}, {"nests": {"n": ["a", "d"]}}])
@pytest.mark.parametrize("utility", ["nn1", "nn2", "monotone", "ann"])
def test_the_order_of_the_alternatives_changes_no_fit(utility, nests):
    spec, frame = trips_spec(signs=SIGNS), trips(300, utility=bent)
    quick = {"nodes": 2, "penalty": 2} | {"ann": {"epochs": 20}, "monotone": {"starts": 1}}.get(
        utility, {}
    )
    turned = spec | {"alternatives": {name: spec["alternatives"][name] for name in "cdab"}}
    first, second = (fit(own, frame, utility=utility, **quick, **nests) for own in (spec, turned))
    assert first["log_likelihood"] == approx(second["log_likelihood"], abs=1e-8)


@pytest.mark.parametrize("column", ["cost_a", "income"])
@pytest.mark.parametrize("utility", ["nn1", "monotone", "ann"])
def test_a_network_survives_a_genuine_far_value(utility, column):
    ratios, frame = {"trade": {"of": "time", "per": "cost"}}, trips(800)
    spec = trips_spec({"genuine": column}, ratios=ratios, signs=SIGNS)
    plain = fit(spec, frame, utility=utility)
    frame.loc[frame.index[frame["mode"] == "a"][0], column] = 99_999
    far = fit(spec, frame, utility=utility)
    assert far["log_likelihood"] == approx(plain["log_likelihood"], abs=15)
    assert far["ratios"][0]["estimate"] == approx(plain["ratios"][0]["estimate"], rel=0.3)


def test_modecanada_reaches_a_maximum_that_few_starts_find():
    spec = {
        "data": {"path": str(public("modecanada.csv")), "layout": "long", "case": "case"},
        "alternatives": ["train", "air", "bus", "car"],
        "attributes": {name: name for name in ("cost", "ivt", "ovt", "freq")},
        "characteristics": {"income": "income"},
    }
    spec["data"] |= {"alternative": "alt", "choice": "choice"}
    assert fit(spec, utility="nn1")["penalised_log_likelihood"] == approx(-2478.11, abs=0.5)

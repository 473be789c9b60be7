"""Consumer surplus against integrals that share no code with nnlogit. The data are simulated."""

from itertools import pairwise

import numpy as np
import pytest
from pytest import approx
from scipy.integrate import quad
from scipy.special import expit, logsumexp

from nnlogit_cli import api
from nnlogit_cli.analysis.forecasts.integration import integral
from tests.helpers import trips, trips_spec

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FRAME = trips(40).query("mode in ['a', 'b']")
BINARY = trips_spec(alternatives=["a", "b"], characteristics={})


def welfare(cost, scenario, **keys):
    """Of the model V = -time + `cost`, with the formula's coefficients fixed."""
    model = {"utility": "formula", "parameters": ["k"], "fixed": {"k": 1}}
    model["utilities"] = f"k * (-time + {cost})"
    spec = BINARY | {"models": {"m": model}} | keys
    return api.scenario(spec, FRAME, {"s": scenario}).record["welfare"][0]


def area_for_b(of_cost, ends, breaks=()):
    """The mean area under the demand for b, between the prices that `ends` gives for its own."""

    def of_case(row):
        def demand(price):
            return expit(of_cost(price) - row.time_b - of_cost(row.cost_a) + row.time_a)

        low, high = ends(row.cost_b)
        edges = [low, *(point for point in breaks if low < point < high), high]
        return sum(quad(demand, *pair)[0] for pair in pairwise(edges))

    return np.mean([of_case(row) for row in FRAME.itertuples()])


CURVES = {
    "-2.5 * log(cost)": lambda c: -2.5 * np.log(c),
    "-1.3 * log(cost)": lambda c: -1.3 * np.log(c),
    "-2 * sqrt(cost)": lambda c: -2 * np.sqrt(c),
    "-2 * cost + 1.7 * max(cost - 2, 0)": lambda c: -2 * c + 1.7 * max(c - 2, 0),
    "-0.2 * cost - 3 * max(cost - 3.5, 0)": lambda c: -0.2 * c - 3 * max(c - 3.5, 0),
    "-cost - 2 * (cost >= 3.2)": lambda c: -c - 2 * (c >= 3.2),
}


@pytest.mark.parametrize("cost", CURVES)
def test_surplus_is_the_area_under_demand(cost):
    breaks = (2, 3.2, 3.5, 50)
    tripled = welfare(cost, {"set": {"cost_b": "3 * cost_b"}})
    removed = welfare(cost, {"remove": ["b"]})
    expected = [area_for_b(CURVES[cost], lambda c, k=k: (c, k * c), breaks) for k in (3, np.inf)]
    found = [-tripled["surplus_change"], -removed["surplus_change"]]
    assert found == approx(expected, rel=2e-3 if ">=" in cost else 5e-4)
    assert tripled["surplus_method"] == "area under demand"


def test_a_price_that_ends_on_a_step_costs_the_area_up_to_it():
    cost = "-cost - 2 * (cost >= 3.2)"
    found = welfare(cost, {"set": {"cost_b": 3.2}})["surplus_change"]
    assert -found == approx(area_for_b(CURVES[cost], lambda c: (c, 3.2)), rel=2e-3)


def test_a_rise_on_a_flat_stretch_of_utility_is_still_paid():
    found = welfare("-min(cost, 2)", {"set": {"cost_b": "cost_b + 1"}})["surplus_change"]
    assert -found == approx(area_for_b(lambda c: -min(c, 2), lambda c: (c, c + 1), [2]), rel=1e-3)


@pytest.mark.parametrize(
    "cost", ["-0.9 * log(cost)", "-log(cost)", "-min(cost, 2)", "-4 * boxcox(cost, -0.5)"]
)
def test_an_area_that_is_not_finite_is_said_to_be_so(cost):
    for scenario in ({"remove": ["b"]}, {"add": {"c": {"like": "b"}}}):
        found = welfare(cost, scenario)
        assert found["surplus_change"] is found["surplus_change_low"] is None
        assert "not finite" in found["no_surplus"]
        assert found["logsum_change"]


def test_an_area_that_may_not_be_finite_has_no_finite_interval():
    frame = trips(400, utility=lambda time, cost, *_: -time - 1.1 * np.log(cost))
    spec = trips_spec(attributes={"time": "time_{alt}", "cost": "log(cost_{alt})"})
    fit = api.fit(spec, frame)
    on_cost = fit.coefficients.set_index("name").loc["cost"]
    assert on_cost.estimate < -1 < on_cost.high
    [found] = api.scenario(fit, scenarios={"s": {"remove": ["b"]}}).record["welfare"]
    assert found["surplus_change"] < 0
    assert found["surplus_change_low"] is found["surplus_change_high"] is None


def test_a_scenario_and_its_reverse_are_worth_the_opposite():
    frame = trips(200, utility=lambda time, cost, *_: -time - 2.5 * np.log(cost))
    spec = trips_spec(attributes={"time": "time_{alt}", "cost": "log(cost_{alt})"})
    fit = api.fit(spec, frame)
    there = {"cost_a": "cost_a * 2", "time_a": "time_a / 3", "time_b": "time_b + 1"}
    back = {"cost_a": "cost_a / 2", "time_a": "time_a * 3", "time_b": "time_b - 1"}
    there["has_d"] = back["has_d"] = "1 - has_d"
    moved = frame.eval("\n".join(f"{name} = {text}" for name, text in there.items()))
    first = api.scenario(fit, frame, {"s": {"set": there}}).welfare.surplus_change.item()
    second = api.scenario(fit, moved, {"s": {"set": back}}).welfare.surplus_change.item()
    assert first == approx(-second, rel=1e-4)


def test_a_gain_in_time_that_makes_up_for_a_price_is_worth_nothing():
    offset = {"cost_b": "3 * cost_b", "time_b": "time_b - 2.5 * log(3)"}
    assert welfare("-2.5 * log(cost)", {"set": offset})["surplus_change"] == approx(0, abs=1e-9)


def test_the_holder_of_a_pass_loses_nothing_by_a_fare():
    attributes = {"time": "time_{alt}", "cost": "log(1 + cost_{alt} * (income < 0))"}
    spec = trips_spec(attributes=attributes, characteristics={})
    charge = {"s": {"set": {f"cost_{m}": f"cost_{m} + 2" for m in "abcd"}}}
    found = api.scenario(spec, trips(), charge, by="income < 0").welfare.surplus_change
    assert found.tolist()[1:] == approx([0, -2], abs=1e-6)


@pytest.mark.parametrize("spread", [0.5, 2.0])
def test_the_tail_of_a_lognormal_cost_is_in_the_mean_surplus(spread):
    fixed = {"time": -1, "cost": 0, "sd[cost]": spread}
    model = {"utility": "linear", "random": {"cost": "negative_lognormal"}, "fixed": fixed}
    fit = api.fit(BINARY | {"models": {"m": model}}, FRAME, jobs=1)
    constant = fit.coefficients.set_index("name").estimate["asc[b]"]
    z, weights = np.polynomial.hermite_e.hermegauss(120)
    on_cost, weights = np.exp(spread * z)[:, None], weights / weights.sum()
    a = -FRAME.time_a.to_numpy() - on_cost * FRAME.cost_a.to_numpy()
    b = constant - FRAME.time_b.to_numpy() - on_cost * FRAME.cost_b.to_numpy()
    scenarios = {"faster": {"set": {"time_b": "time_b - 1"}}, "gone": {"remove": ["b"]}}
    scenarios["dearer"] = {"set": {"cost_b": "cost_b + 1"}}
    logsum = np.logaddexp(a, b)
    gains = [np.logaddexp(a, after) - logsum for after in (b + 1, -np.inf, b - on_cost)]
    expected = [weights @ (gain / on_cost).mean(axis=1) for gain in gains]
    found = api.scenario(fit, scenarios=scenarios).welfare.surplus_change
    assert found.tolist() == approx(expected, rel=1e-3)
    predicted = api.predict(fit, logsums=True).predictions.logsum[::2]
    assert predicted.tolist() == approx(weights @ logsumexp([a, b], axis=0), rel=1e-3)


@pytest.mark.parametrize("wage", ["wage_{alt}", "log(wage_{alt})", "log(20 - tax_{alt})"])
def test_money_that_is_received_gives_a_surplus_of_the_right_sign(wage):
    frame = trips(300, utility=lambda time, cost, *_: -time + 8 * np.log(10 - cost))
    for mode in "abcd":
        frame[f"wage_{mode}"], frame[f"tax_{mode}"] = (
            10 - frame[f"cost_{mode}"],
            10 + frame[f"cost_{mode}"],
        )
    spec = trips_spec(attributes={"time": "time_{alt}", "pay": wage}, money="pay")
    column, rise = ("tax", -2) if "tax" in wage else ("wage", 2)
    scenarios = {"all": {"set": {f"{column}_{m}": f"{column}_{m} + {rise}" for m in "abcd"}}}
    scenarios["gone"] = {"remove": ["b"]}
    found = api.scenario(spec | {"signs": {"pay": "positive"}}, frame, scenarios).welfare
    assert found.surplus_change[0] == approx(2) and found.surplus_change[1] < 0
    if column == "wage":
        unsigned = api.scenario(spec, frame, scenarios).welfare
        assert unsigned.surplus_change.isna().all() and "pay: positive" in unsigned.no_surplus[0]


def test_money_is_moved_without_a_time_that_comes_from_the_same_distance():
    attributes = {"time": {"a": "cost_a * 3", "b": "time_b"}, "cost": "cost_{alt}"}
    spec = BINARY | {"attributes": attributes, "ratios": {"vot": {"of": "time", "per": "cost"}}}
    spec["models"] = {"m": {"utility": "linear", "fixed": {"time": -0.2, "cost": -0.5}}}
    [found] = api.scenario(spec, FRAME, {"s": {"remove": ["a"]}}).record["welfare"]
    assert found["surplus_change"] == approx(found["logsum_change"] / 0.5)


@pytest.mark.parametrize(
    ("function", "exact"),
    [
        (lambda t: np.exp(-40 * t), (1 - np.exp(-40)) / 40),
        (lambda t: max(t - 0.37, 0), 0.63**2 / 2),
        (lambda t: 1.0 * (t > 0.37), 0.63),
    ],
)
def test_the_quadrature_closes_in_on_what_is_steep_or_broken(function, exact):
    assert integral(lambda t: np.array([function(t)]))[0] == approx(exact, rel=5e-4)

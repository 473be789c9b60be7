"""Ratios take the whole effect of a column, and their intervals allow for a denominator of 0."""

from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import brentq

from nnlogit_cli import api
from nnlogit_cli.analysis.marginal_utility.marginal_utilities import (
    MarginalUtilities,
    evaluate_effect,
)
from nnlogit_cli.analysis.ratios.ratios import ratios
from nnlogit_cli.arrays import central_differences, quantiles
from tests.analysis.by_hand import (
    ANNEALING,
    KINDS,
    MODES,
    SIGNS,
    VALUE_OF_TIME,
    estimates,
    lengthen,
    long_spec,
    probabilities,
)
from tests.helpers import by_name, swissmetro, trips, trips_spec

PLAIN = {"time": "time_{alt}", "cost": "cost_{alt}"}
LEVELS = {"p05": 0.05, "estimate": 0.5, "p95": 0.95}


def people(cases=1500):
    random = np.random.default_rng(3)
    frame = trips(cases).assign(female=(random.random(cases) < 0.4).astype(int))
    frame = frame.assign(wage=np.exp(frame.income / 3), has_pass=frame.person % 5 == 0)
    for m in MODES:
        frame[f"seat_{m}"] = random.choice(["hard", "soft", "bed"], cases)
    return frame


def fitted(attributes, frame=None, model=None, **keys):
    keys = {"ratios": VALUE_OF_TIME, "models": {"linear": model or KINDS["linear"]}} | keys
    result = api.fit(
        trips_spec(attributes=attributes, **keys), people() if frame is None else frame
    )
    return result, estimates(result), by_name(result.record["models"][0]["ratios"])


def columns(frame, name):
    return frame[[f"{name}_{m}" for m in MODES]].to_numpy()


def assert_spread(ratio, values, result):
    [p] = probabilities(api.predict(result))
    values = np.broadcast_to(values, p.shape)
    expected = quantiles(values[p > 0], p[p > 0], [*LEVELS.values()])
    assert [ratio[key] for key in LEVELS] == approx(expected, rel=1e-4)


def test_swissmetro_with_time_and_its_log():
    spec = swissmetro(m={"utility": "linear"})
    spec["attributes"]["logged"] = {k: f"log({v})" for k, v in spec["attributes"]["time"].items()}
    [ratio] = api.fit(spec).record["models"][0]["ratios"]
    assert (ratio["estimate"], ratio["p95"]) == approx((94.38, 169.3), abs=0.7)


@pytest.mark.parametrize("of", ["time", "time_{alt}"])
def test_a_column_that_enters_twice_counts_twice(of):
    attributes = PLAIN | {"logged": "log(time_{alt})", "square": "cost_{alt} ** 2"}
    result, b, found = fitted(attributes, ratios={"vot": {"of": of, "per": "cost"}})
    time, cost = columns(people(), "time"), columns(people(), "cost")
    values = (b["time"] + b["logged"] / time) / (b["cost"] + 2 * b["square"] * cost)
    assert_spread(found["vot"], values, result)
    assert list(found) == ["vot"] and "wrong_sign_share" not in found["vot"]


def test_a_quadratic_fails_the_audit_where_its_slope_turns():
    frame, fixed = people(), {"cost": -2, "square": 0.4}
    model = {"utility": "linear", "fixed": fixed}
    result, _, _ = fitted(PLAIN | {"square": "cost_{alt} ** 2"}, model=model, signs=SIGNS)
    turned = (columns(frame, "cost") > 2.5) & (probabilities(api.predict(result))[0] > 0)
    assert result.models.sign_violations[0] == approx(turned.any(axis=1).mean())


def test_a_pass_holders_fare_moves_alone_and_what_is_built_on_it_follows():
    fare = "cost_{alt} * (has_pass == 0) / 10"
    result, b, found = fitted({"time": "time_{alt}", "cost": fare, "square": "cost ** 2"})
    cost = columns(people(), "cost") * ~people().has_pass.to_numpy()[:, None] / 10
    assert_spread(found["vot"], 60 * b["time"] / (b["cost"] + 2 * b["square"] * cost), result)


@pytest.mark.parametrize("long", [False, True])
def test_segments_have_rows_with_errors(long):
    frame = people()
    if long:
        attributes = {"time": "time", "cost": "cost", "extra": "cost * female"}
        result = api.fit(long_spec(attributes=attributes, ratios=VALUE_OF_TIME), lengthen(frame))
    else:
        result = fitted(PLAIN | {"extra": "cost_{alt} * female"})[0]
    b, fit = estimates(result), result.fitted.fits["linear"]
    found = by_name(result.record["models"][0]["ratios"])
    assert list(found) == ["vot", "vot[female=0]", "vot[female=1]"]
    at = [fit.model.positions[name] for name in ("time", "cost", "extra")]
    for female in (0, 1):
        cost = b["cost"] + female * b["extra"]
        slopes = 60 / cost * np.array([1, -b["time"] / cost, -female * b["time"] / cost])
        se = np.sqrt(slopes @ fit.covariance[np.ix_(at, at)] @ slopes)
        own = found[f"vot[female={female}]"]
        assert (own["estimate"], own["se"]) == approx((60 * b["time"] / cost, se), rel=1e-5)
    assert found["vot"]["se"] == approx(found["vot[female=0]"]["se"])  # most are men


def test_a_segment_may_be_a_comparison_and_have_random_tastes():
    model = {"utility": "linear", "random": {"time": "normal"}, "draws": 16}
    model["fixed"] = {"sd[time]": 0.2}
    _, b, found = fitted(PLAIN | {"extra": "cost * (income > 0)"}, people(400), model)
    rich = found["vot[(income > 0)=1]"]
    assert rich["estimate"] == approx(60 * b["time"] / (b["cost"] + b["extra"]), rel=2e-3)
    assert (rich["over"], found["vot"]["over"]) == ("people", "cases and people")


def test_a_column_that_reaches_a_rival_counts_against_its_own_alternative():
    frame = people()
    frame = frame[frame["mode"].isin(["a", "b"])]
    _, b, found = fitted(
        {"time": {"a": "time_a"}, "cost": {"a": "cost_a"}, "rival": {"b": "time_a ** 2"}},
        frame,
        alternatives=["a", "b"],
    )
    values = 60 * (b["time"] - 2 * b["rival"] * frame.time_a) / b["cost"]
    assert found["vot"]["estimate"] == approx(values.median(), rel=1e-3)


def test_time_and_cost_from_one_distance_do_not_move_each_other():
    attributes = {
        "time": {"a": "wage * 2", "b": "wage * 3", "c": "time_c", "d": "time_d"},
        "cost": {"a": "wage / 4", "b": "cost_b", "c": "cost_c", "d": "cost_d"},
    }
    _, b, found = fitted(attributes)
    assert [r["estimate"] for r in found.values()] == approx([60 * b["time"] / b["cost"]])


@pytest.mark.parametrize("model", [{}, {"random": {"time": "normal"}, "draws": 16}])
def test_the_error_of_a_median_is_that_of_its_own_slopes_in_the_estimates(model):
    attributes = PLAIN | {"logged": "log(time_{alt})"}
    model = model and model | {"use": [*attributes], "constants": False}
    result, _, found = fitted(attributes, people(200 if model else 1500), KINDS["linear"] | model)
    fit, dataset = result.fitted.fits["linear"], result.fitted.study.dataset

    def median(theta):
        return ratios(MarginalUtilities(replace(fit, theta=theta, covariances={}), dataset))[
            0
        ].estimate

    steps = 0.3 * np.linalg.cholesky(fit.covariance).T
    slopes = [(median(fit.theta + step) - median(fit.theta - step)) / 0.6 for step in steps]
    assert found["vot"]["se"] == approx(np.linalg.norm(slopes), rel=0.05)


def test_the_bounds_are_the_ratios_that_a_test_just_accepts():
    result, b, found = fitted(PLAIN, people(200))
    fit = result.fitted.fits["linear"]
    at = [fit.model.positions[name] for name in ("time", "cost")]

    def beyond(ratio):
        weights = np.array([60, -ratio])
        variance = weights @ fit.covariance[np.ix_(at, at)] @ weights
        return (weights @ [b["time"], b["cost"]]) ** 2 / variance - 1.959964**2

    ends = [brentq(beyond, found["vot"]["estimate"], end) for end in (0, 1e5)]
    assert [found["vot"]["low"], found["vot"]["high"]] == approx(ends)


@pytest.mark.parametrize("bootstrap", [0, 40])
def test_a_denominator_that_may_be_0_leaves_no_finite_interval(bootstrap):
    frame = trips(200, utility=lambda time, *_: -time)
    result = api.fit(trips_spec(ratios=VALUE_OF_TIME), frame, bootstrap=bootstrap, jobs=1)
    [ratio] = result.record["models"][0]["ratios"]
    assert abs(result.coefficients.set_index("name").t["cost"]) < 1.96
    assert ratio["se"] > 0 and ratio["interval"] == "unbounded" and "low" not in ratio
    assert "may be 0" in " ".join(str(result).split())


def test_a_name_that_is_no_attribute_or_column_is_refused():
    with pytest.raises(api.InputError, match=r"no attribute cots.*Did you mean cost"):
        fitted(PLAIN, money="cots")
    with pytest.raises(api.InputError, match="needs the cost attribute"):
        fitted({"time": "time_{alt}"}, ratios={}, wtp=True)


WORTHS = {
    "seat": 'category(seat_{alt}, base="soft")',
    "cost": "cost_{alt}",
    "time": "time_{alt}",
    "quick": "time_{alt} < 1",
    "quick_female": "quick * female",
}


def test_wtp_prices_every_other_coefficient_in_the_specs_order():
    attributes = {name: text for name, text in WORTHS.items() if name != "time"}
    _, b, found = fitted(attributes, ratios={}, wtp=True)
    named = ["seat=bed", "seat=hard", "quick", "quick,female=0", "quick,female=1", "quick_female"]
    named += [f"{stem}[{m}]" for stem in ("asc", "income") for m in "bcd"]
    b |= {"quick,female=0": b["quick"], "quick,female=1": b["quick"] + b["quick_female"]}
    assert list(found) == [f"wtp[{name}]" for name in named]
    assert [r["estimate"] for r in found.values()] == approx([-b[n] / b["cost"] for n in named])
    assert all(r["low"] < r["estimate"] < r["high"] for r in found.values())


def test_importance_is_the_range_of_part_worths():
    attributes = {name: WORTHS[name] for name in ("seat", "cost")}
    attributes |= {"time": "time_{alt} / 2", "logged": "log(time_{alt})", "idle": "cost ** 2"}
    result, b, _ = fitted(
        attributes, None, KINDS["linear"] | {"drop": ["idle"]}, ratios={}, wtp=True
    )
    found = by_name(result.record["models"][0]["importance"])
    time = np.array([worth["value"] for worth in found["time"]["part_worths"]])
    sizes = {
        "seat": np.ptp([0, b["seat=bed"], b["seat=hard"]]),
        "cost": -b["cost"] * 2.5,
        "time": np.ptp(b["time"] * time + b["logged"] * np.log(time)),
    }
    expected = {name: size / sum(sizes.values()) for name, size in sizes.items()}
    assert {name: row["share"] for name, row in found.items()} == approx(expected, rel=1e-3)


def test_a_network_prices_a_level_by_the_step_to_it():
    frame, model = people(400), {"utility": "nn1", "nodes": 1, "annealing": ANNEALING}
    attributes = {name: WORTHS[name] for name in ("seat", "cost", "time")}
    result, _, found = fitted(attributes, frame, model, ratios={}, wtp=True, signs=SIGNS)
    [p] = probabilities(api.predict(result))

    def log_odds(m, **changes):
        own = probabilities(api.predict(result, frame.assign(**changes)))[0][:, MODES.index(m)]
        return np.log((own + 1e-300) / (1 - own))

    with np.errstate(invalid="ignore"), pytest.warns(UserWarning, match="Outside the range"):
        values = [
            (log_odds(m, **{f"seat_{m}": "bed"}) - log_odds(m, **{f"seat_{m}": "soft"}))
            / (log_odds(m) - log_odds(m, **{f"cost_{m}": frame[f"cost_{m}"] + 1e-6}))
            for m in MODES
        ]
    assert p.shape == np.transpose(values).shape
    assert_spread(found["wtp[seat=bed]"], 1e-6 * np.transpose(values), result)


def test_wtp_is_in_money_where_cost_is_logged():
    result, b, found = fitted(PLAIN | {"cost": "log(cost_{alt})"}, ratios={}, wtp=True)
    assert_spread(found["wtp[time]"], -b["time"] * columns(people(), "cost") / b["cost"], result)


def test_a_formula_and_wtp_space_give_the_linear_logits_ratios():
    attributes = PLAIN | {"logged": "log(time)", "cost": {"a": "(1 - has_pass) * cost_a"}}
    attributes["cost"] |= {m: f"cost_{m}" for m in "bcd"}
    text = "b_time * time + b_log * log(time_{alt}) + b_cost * cost"
    linear = {"utility": "linear", "constants": False, "use": ["time", "logged", "cost"]}
    formula = {"utility": "formula", "parameters": ["b_time", "b_log", "b_cost"], "utilities": text}
    models = {"linear": linear, "formula": formula, "money": linear | {"space": "wtp"}}
    spec = trips_spec(attributes=attributes, ratios=VALUE_OF_TIME, models=models)
    found = api.fit(spec, people()).ratios[["estimate", "se", "p05", "p95"]].to_numpy()
    assert found == approx(found[[0, 0, 0]], rel=1e-3)


@pytest.mark.parametrize("spill", ["characteristic", "regret"])
def test_the_gradient_of_a_slope_that_rivals_share_is_its_finite_difference(spill):
    """Where time moves the rivals' utilities too, they count against it by their probabilities."""
    model = {"utility": "linear"}
    if spill == "regret":
        model = {"utility": "formula", "parameters": ["b", "c"]}
        model["utilities"] = "c * cost - log1p(exp(b * (time_a - time))) + c * time_a * cost / 9"
    characteristics = {"slow": "time_a"} if spill == "characteristic" else {}
    fitted = api.fit(
        trips_spec(characteristics=characteristics, models={"m": model}), trips(60)
    ).fitted
    fit, dataset = fitted.fits["m"], fitted.study.dataset
    slopes = MarginalUtilities(fit, dataset)
    effect, weights = slopes.effect("time"), np.random.default_rng(0).random((1, 4, 60))
    weights *= dataset.data.available

    def totals(thetas):
        return (evaluate_effect(fit, thetas, effect, dataset) * weights).sum(axis=(1, 2))

    expected = central_differences(totals, fit.theta, np.full(len(fit.theta), 1e-2))
    assert slopes.gradient(effect, weights)[0] == approx(expected, rel=2e-3, abs=1e-3)

"""Fits of written utilities, and in WTP space."""

import numpy as np
import pytest
import yaml

from nnlogit_cli import api
from nnlogit_cli.errors import EstimationError, InputError
from tests.estimation.fitting import assert_recovers, column, fit
from tests.helpers import by_name, swissmetro, trips, trips_spec

CONSTANTS = {"parameters": ["k_{alt}", "b_time", "b_cost"], "fixed": {"k_a": 0}}
PLAIN = CONSTANTS | {"utility": "formula", "utilities": "k_{alt} + b_time * time + b_cost * cost"}
BOX_COX = PLAIN | {
    "parameters": [*PLAIN["parameters"], "power"],
    "utilities": "k_{alt} + b_time * boxcox(time, power) + b_cost * cost",
}
LINEAR = {"utility": "linear", "drop": ["income"]}
NO_VARIABLES = {"attributes": {}, "characteristics": {}}


def formula(utilities, parameters, frame, spec=None, **keys):
    keys |= {"utility": "formula", "utilities": utilities, "parameters": parameters}
    return fit(spec or trips_spec(), frame, **keys)


def estimates(record):
    return {name: found["estimate"] for name, found in record["coefficients"].items()}


@pytest.mark.parametrize(
    ("text", "extra", "log_likelihood", "expected"),
    [
        ("k_{alt} + b_time * time + b_cost * cost", [], -5331.252, {"b_time": -1.2779}),
        ("k_{alt} + b_time * boxcox(time, p) + b_cost * cost", ["p"], -5292.095, {"p": 0.5101}),
        (
            "(mu if GROUP == 3 else 1) * (k_{alt} + b_time * time + b_cost * cost)",
            ["mu"],
            -4976.691,
            {"mu": 4.178},
        ),
    ],
)
def test_biogeme_s_swissmetro_examples(text, extra, log_likelihood, expected):
    names = [*CONSTANTS["parameters"], *extra]
    record = formula(text, names, None, swissmetro(), fixed={"k_sm": 0})
    assert record["log_likelihood"] == pytest.approx(log_likelihood, abs=0.001)
    assert {name: estimates(record)[name] for name in expected} == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("kernel", [{}, {"nests": {"n": ["a", "b"]}}])
def test_a_linear_formula_is_the_linear_model(kernel):
    written, linear = (fit(trips_spec(), trips(), **keys | kernel) for keys in (PLAIN, LINEAR))
    for key in ("estimate", "se"):
        np.testing.assert_allclose(column(written, key)[1:].tolist(), column(linear, key), 1e-6)


@pytest.mark.parametrize("unit", [1, 3600, 0.001])
def test_recovers_a_box_cox_and_a_scale_in_any_units(unit):
    def utility(time, cost, income, person):
        return np.where(income > 0, 2, 1) * (-2 * (time**-0.5 - 1) / -0.5 - 0.5 * cost)

    spec = trips_spec(attributes={"time": f"time_{{alt}} * {unit}", "cost": "cost_{alt}"})
    text = "(mu if income > 0 else 1) * (b * boxcox(time, power) + c * cost)"
    record = formula(text, ["mu", "power", "b", "c"], trips(3000, utility=utility), spec)
    assert_recovers(record, {"mu": 2, "power": -0.5, "c": -0.5})


def test_recovers_a_size_term_from_columns_alone():
    frame = trips(4000, utility=lambda time, cost, *_: 2 * np.log(time + np.exp(0.7) * cost))
    text = "theta * log(time_{alt} + exp(weight) * cost_{alt})"
    record = formula(text, ["theta", "weight"], frame, trips_spec(**NO_VARIABLES))
    assert_recovers(record, {"theta": 2, "weight": 0.7})


def test_other_starts_find_the_higher_of_two_maxima():
    def utility(time, cost, income, person):
        return 3 * np.exp(-8 * (time - 2.6) ** 2) + 1.5 * np.exp(-8 * (time - 0.9) ** 2)

    parameters = {"b": 0, "peak": {"start": 0.9, "lower": 0.5, "upper": 3}}
    record = formula("b * exp(-8 * (time - peak) ** 2)", parameters, trips(utility=utility))
    assert estimates(record)["peak"] == pytest.approx(2.6, abs=0.1)


def test_a_parameter_far_from_1_needs_no_start():
    frame = trips(1500, utility=lambda time, *_: 6 * np.exp(-time / 1.5))
    record = formula("b * exp(-3600 * time / seconds)", ["b", "seconds"], frame)
    assert_recovers(record, {"b": 6, "seconds": 5400})


def test_a_break_is_estimated_where_the_likelihood_has_a_kink():
    frame = trips(300, utility=lambda time, *_: -4 * np.maximum(time - 1.5, 0))
    frame[list(frame.filter(like="time"))] = frame.filter(like="time").round(1)
    text, names = "b * max(time - knot, 0)", ["b", "knot"]
    record = formula(text, names, frame)
    assert_recovers(record, {"b": -4, "knot": 1.5})
    for step in (-0.01, 0.01):
        near = formula(text, names, frame, fixed={"knot": estimates(record)["knot"] + step})
        assert near["log_likelihood"] < record["log_likelihood"]


@pytest.mark.parametrize(
    ("model", "name", "bounds"),
    [(PLAIN, "b_time", {"lower": -0.2}), (BOX_COX, "power", {"upper": -1})],
)
def test_a_parameter_at_its_bound_is_marked_and_held(model, name, bounds):
    [limit], spec = bounds.values(), trips_spec()
    bounded = model | {"parameters": dict.fromkeys(model["parameters"]) | {name: bounds}}
    record = fit(spec, trips(), **bounded)
    held = fit(spec, trips(), **model | {"fixed": {"k_a": 0, name: limit}})
    assert [c["name"] for c in record["coefficients"].values() if c["at_bound"]] == [name]
    for key in ("estimate", "se"):
        np.testing.assert_allclose(*(column(r, key).astype(float) for r in (record, held)), 1e-5)
    assert "at bound" in api.fit(spec | {"models": {"m": bounded}}, trips(), jobs=1).render()


@pytest.mark.parametrize(
    ("text", "parameters", "message"),
    [
        ("k_{alt} + b * time", ["k_{alt}", "b"], "k_a, k_b, k_c and k_d are collinear"),
        ("mu * (b * time + c * cost)", ["mu", "b", "c"], "mu, b and c are not identified apart"),
        ("b * time + exp(g * income)", ["b", "g"], "g is not identified"),
        ("b * time + exp(g) * cost", ["b", "g"], "no finite estimate exists for g:"),
    ],
)
def test_what_the_data_cannot_determine_is_named(text, parameters, message):
    with pytest.raises(EstimationError, match=message):
        formula(text, parameters, trips())


def test_likelihood_ratios_between_formulas_and_linear():
    more = PLAIN | {"parameters": [*PLAIN["parameters"], "g"]}
    more["utilities"] = "k_{alt} + (b_time + g * income) * time_{alt} + b_cost * cost"
    logs = BOX_COX | {"fixed": {"k_a": 0, "power": 0}}
    models = {"linear": LINEAR, "boxcox": BOX_COX, "more": more, "logs": logs}
    record = api.compare(trips_spec(models=models), trips(), folds=0, jobs=1).record
    found = {(t["restricted"], t["general"]): t for t in record["likelihood_ratios"]}
    assert set(found) == {("linear", "boxcox"), ("linear", "more"), ("logs", "boxcox")}
    assert {test["degrees_of_freedom"] for test in found.values()} == {1}


def test_columns_that_only_a_formula_reads_are_like_any_other(tmp_path):
    (frame := trips()).to_csv(tmp_path / "trips.csv", index=False)
    text = "b * boxcox(time_{alt}, p) + c * log(cost_{alt})"
    keys = {"scenarios": {"dear": {"set": {"cost_a": "cost_a * 2"}}}}
    keys["data"] = {"path": str(tmp_path / "trips.csv")}
    model = {"utility": "formula", "parameters": ["b", "c", "p"]}
    bare = trips_spec(models={"m": model | {"utilities": text}}, **keys | NO_VARIABLES)
    named = trips_spec(models={"m": model | {"utilities": "b * boxcox(time, p) + c * x"}}, **keys)
    named["attributes"] = {"time": "time_{alt}", "x": "log(cost_{alt})"}
    named["characteristics"] = {}
    fitted = api.fit(bare, jobs=1)
    fitted.save(path := tmp_path / "fit.json")
    for command in (api.predict, api.elasticities, api.scenario):
        found, expected = command(path), command(named)
        assert found.tables == expected.tables != []
        for table in expected.tables:
            left, right = (r.frame(table).select_dtypes("number") for r in (found, expected))
            np.testing.assert_allclose(left, right, rtol=1e-4, atol=1e-7)
    frame.loc[3, "cost_b"] = np.nan
    with pytest.raises(InputError, match="utilities: column cost_b is missing"):
        api.fit(bare, frame)


def test_a_scenario_that_a_formula_has_no_value_for_is_refused():
    scenarios = {"odd": {"set": {"time_b": "time_b - 1"}}}
    with pytest.raises(InputError, match="gives b no finite utility"):
        api.scenario(trips_spec(models={"m": BOX_COX}, scenarios=scenarios), trips(), jobs=1)


def test_a_formula_s_columns_change_no_other_model():
    frame = trips().assign(extra=np.random.default_rng(1).normal(size=400))
    other = {"utility": "formula", "parameters": ["b"], "utilities": "b * time * extra"}
    alone, beside = (
        api.compare(trips_spec(models={"m": LINEAR} | more), frame, jobs=1).record["models"][0]
        for more in ({}, {"other": other})
    )
    assert alone["held_out"]["log_loss"] == beside["held_out"]["log_loss"]


def test_a_ratio_follows_the_formula():
    spec = trips_spec(ratios={"value": {"of": "time", "per": "cost"}})
    record = formula("b * (cost + v * time_{alt} / 2)", ["b", "v"], trips(), spec)
    [ratio], v = record["ratios"], record["coefficients"]["v"]
    assert (ratio["estimate"], ratio["se"]) == pytest.approx((v["estimate"] / 2, v["se"] / 2), 1e-4)


def test_a_bad_formula_gets_its_line(nnlogit, folder):
    trips().to_csv("trips.csv", index=False)
    utilities = dict.fromkeys("abc", "b * time") | {"d": "b * time + b * cots"}
    model = {"utility": "formula", "parameters": ["b"], "utilities": utilities}
    text = yaml.safe_dump(trips_spec({"path": "trips.csv"}, models={"m": model}))
    (folder / "spec.yaml").write_text(text)
    line = 1 + next(k for k, line in enumerate(text.splitlines()) if "cots" in line)
    error = " ".join(nnlogit("fit", "spec.yaml", status=None).err.split())
    assert f"spec.yaml:{line}: models.m.utilities.d: cots is not" in error
    assert "Did you mean cost?" in error


def test_wtp_space_is_the_same_model_with_the_ratios_as_parameters():
    spec = trips_spec(money="cost", wtp=True)
    linear, money = fit(spec, trips()), fit(spec, trips(), space="wtp")
    assert money["log_likelihood"] == pytest.approx(linear["log_likelihood"])
    assert len(linear["ratios"]) == len(money["ratios"]) == len(money["coefficients"]) - 1
    for name, ratio in by_name(linear["ratios"]).items():
        for found in (money["coefficients"][name], by_name(money["ratios"])[name]):
            assert [found["estimate"], found["se"]] == pytest.approx(
                [ratio["estimate"], ratio["se"]], 1e-4
            )


def test_a_fixed_wtp_is_a_fixed_ratio():
    fixed = fit(trips_spec(), trips(), space="wtp", use=["time", "cost"], fixed={"wtp[time]": -3})
    total = fit(
        trips_spec(attributes={"cost": "cost_{alt} + 3 * time_{alt}"}), trips(), use=["cost"]
    )
    assert fixed["log_likelihood"] == pytest.approx(total["log_likelihood"])


def test_wtp_space_needs_one_money_coefficient():
    with pytest.raises(InputError, match="space: it needs one coefficient of cost"):
        fit(trips_spec(), trips(), space="wtp", specific=["cost"])


def test_recovers_random_wtp_and_a_lognormal_money_coefficient():
    def utility(time, cost, income, person):
        scale, worth = np.random.default_rng(5).normal([[0], [-1]], [[0.5], [0.8]], (2, 300))
        return -np.exp(scale[person]) * (cost - worth[person] * time)

    frame, spec = trips(2400, repeats=8, utility=utility), trips_spec({"respondent": "person"})
    random = {"cost": "negative_lognormal", "time": "normal"}
    money = fit(spec, frame, **LINEAR, constants=False, space="wtp", random=random, draws=64)
    assert_recovers(money, {"cost": 0, "sd[cost]": 0.5, "wtp[time]": -1, "sd[wtp[time]]": 0.8})
    random = {"b": "negative_lognormal", "w": "normal"}
    written = formula("b * (cost - w * time)", ["w", "b"], frame, spec, random=random, draws=64)
    assert written["log_likelihood"] == pytest.approx(money["log_likelihood"], abs=0.05)


def test_a_formula_that_its_restriction_beats_climbs_again_from_that():
    def narrow_hump(time, cost, income, person):
        return -cost + 4 * np.exp(-(((time - 2.63) / 0.02) ** 2))

    free = {"utility": "formula", "parameters": ["b", "c", "centre"]}
    free["utilities"] = "c * cost + b * exp(-((time - centre) / 0.02) ** 2)"
    models = {"free": free, "held": {"extends": "free", "fixed": {"centre": 2.63}}}
    frame, spec = trips(1500, utility=narrow_hump), trips_spec(models=models)
    [alone] = api.fit(spec, frame, models=["free"], jobs=1).record["models"]
    general, restricted = api.fit(spec, frame, jobs=1).record["models"]
    assert alone["log_likelihood"] < restricted["log_likelihood"] - 10
    assert restricted["log_likelihood"] <= general["log_likelihood"]
    assert by_name(general["coefficients"])["centre"]["estimate"] == pytest.approx(2.63, abs=0.01)

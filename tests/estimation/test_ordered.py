"""Ordered outcomes, on simulated levels."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from nnlogit_cli import api
from nnlogit_cli.errors import EstimationError, InputError
from tests.estimation.fitting import assert_recovers, column, fit
from tests.helpers import by_name

LEVELS, CUTS = ["none", "some", "much", "all"], [-1, 0.5, 1.5]  # not in the order of their names
SPEC = {"data": {"choice": "y"}, "alternatives": LEVELS, "characteristics": {"x": "x", "w": "w"}}
ORDERED = {"m": {"utility": "linear", "ordered": True}}
TRUTH = {"cut[none|some]": -1, "cut[some|much]": 0.5, "cut[much|all]": 1.5}


def levels(cases=1500, index=lambda x, w, taste: x - 0.5 * w):
    random = np.random.default_rng(0)
    x, w, person = random.normal(size=cases), random.uniform(0.2, 3, cases), np.arange(cases) // 8
    latent = index(x, w, random.normal(size=cases)[person]) + random.logistic(size=cases)
    y = np.array(LEVELS)[np.searchsorted(CUTS, latent)]
    return pd.DataFrame({"x": x, "w": w, "person": person, "y": y})


def test_coefficients_and_cuts_are_recovered():
    assert_recovers(fit(SPEC, levels(5000), ordered=True), TRUTH | {"x": 1, "w": -0.5})


def test_two_levels_give_the_binary_logit():
    spec = SPEC | {"alternatives": {"low": {"code": LEVELS[:2]}, "high": {"code": LEVELS[2:]}}}
    ordered, logit = (fit(spec, levels(), ordered=o)["coefficients"] for o in (True, False))
    for key in ("estimate", "se"):
        assert ordered["x"][key] == pytest.approx(logit["x[high]"][key])
    assert ordered["cut[low|high]"]["estimate"] == pytest.approx(-logit["asc[high]"]["estimate"])


def test_classes_are_found_whatever_the_origin_of_a_variable():
    frame = levels(1600, lambda x, w, taste: (1 + 1.2 * np.sign(taste)) * x - 0.5 * w + taste)
    spec = SPEC | {"data": {"choice": "y", "respondent": "person"}}
    near, far = (
        fit(spec, frame.assign(w=frame.w + year), ordered=True, classes=2) for year in (0, 2015)
    )
    assert far["log_likelihood"] == pytest.approx(near["log_likelihood"])
    for name in ("x[class 1]", "x[class 2]", "w[class 2]"):
        found, expected = (own["coefficients"][name]["estimate"] for own in (far, near))
        assert found == pytest.approx(expected, abs=1e-4)


def test_a_variable_far_from_0_moves_only_the_cuts():
    frame, date = levels(400), 20240101
    near, far = (fit(SPEC, frame.assign(w=frame.w + d), ordered=True) for d in (0, date))
    slope = near["coefficients"]["w"]["estimate"]
    np.testing.assert_allclose(
        column(far), column(near) + slope * date * np.r_[0, 0, 1, 1, 1], 1e-6
    )


def test_a_formula_is_recovered():
    frame = levels(4000, lambda x, w, _: x + np.log(w))
    formula = {"parameters": ["b", "c", "p"], "utilities": "b * x + c * boxcox(w, p)"}
    record = fit(SPEC, frame, utility="formula", ordered=True, **formula)
    assert_recovers(record, TRUTH | {"b": 1, "c": 1, "p": 0})


def test_a_random_coefficient_is_recovered():
    frame = levels(2400, lambda x, w, taste: (1 + 0.8 * taste) * x - 0.5 * w)
    spec = SPEC | {"data": {"choice": "y", "respondent": "person"}}
    record = fit(spec, frame, ordered=True, random={"x": "normal"})
    assert_recovers(record, TRUTH | {"x": 1, "sd[x]": 0.8})


@pytest.mark.parametrize(
    "network",
    [
        {"utility": "nn1", "annealing": {"chains": 2}},
        {"utility": "ann", "nodes": 4, "epochs": 30, "rate": 0.03},
        {"utility": "monotone", "nodes": 2, "starts": 1, "penalty": 2, "characteristic_penalty": 1},
    ],
)
def test_networks_find_a_bend(network):
    frame = levels(600, lambda x, w, _: 2 * np.abs(x) - 1.5)
    linear, bent = fit(SPEC, frame, ordered=True), fit(SPEC, frame, ordered=True, **network)
    assert bent["log_likelihood"] > linear["log_likelihood"] + 50
    cuts = [bent["coefficients"][name]["estimate"] for name in TRUTH]
    np.testing.assert_allclose(np.diff(cuts), np.diff(CUTS), atol=0.4)


@pytest.mark.parametrize(
    ("settings", "keys"),
    [
        ({"utility": "ann", "nodes": 2, "epochs": 30, "rate": 0.03}, {}),
        ({"utility": "formula", "parameters": ["b"], "utilities": "b * x"}, {}),
        ({"utility": "linear"}, {"characteristics": {}, "attributes": {"x": {"all": "x"}}}),
    ],
)
def test_a_sign_is_that_of_the_one_utility(settings, keys):
    record = fit(SPEC | keys | {"signs": {"x": "negative"}}, levels(400), ordered=True, **settings)
    assert record["sign_violations"] == 1


def test_a_monotone_network_obeys_the_sign_of_the_highest_levels_attribute():
    keys = {"attributes": {"v": {"all": "x"}}, "characteristics": {}, "signs": {"v": "positive"}}
    settings = {"utility": "monotone", "nodes": 2, "starts": 1, "penalty": 2, "ordered": True}
    frame = levels(600, lambda x, w, _: 3 * np.abs(x + 0.5) - 2)
    record, linear = fit(SPEC | keys, frame, **settings), fit(SPEC | keys, frame, ordered=True)
    assert record["sign_violations"] == 0
    assert record["log_likelihood"] > linear["log_likelihood"] + 10


def test_signs_ratios_elasticities_and_scenarios_follow_the_formula(tmp_path):
    frame, keys = levels(), {"signs": {"x": "negative"}, "ratios": {"r": {"of": "x", "per": "w"}}}
    result = api.fit(SPEC | keys | {"models": ORDERED}, frame)
    [record] = result.record["models"]
    b, c, *cuts = result.coefficients.estimate
    assert record["sign_violations"] == 1
    assert by_name(record["ratios"])["r"]["estimate"] == pytest.approx(b / c, rel=1e-5)

    def shares(factor):
        below = [expit(cut - b * frame.x - c * factor * frame.w).mean() for cut in cuts]
        return np.diff([0, *below, 1])

    result.save(path := tmp_path / "fit.json")
    forecast = api.scenario(path, frame, {"more": {"set": {"w": "w * 2"}}})
    np.testing.assert_allclose(forecast.scenarios.share, shares(2))
    assert forecast.welfare.logsum_change.isna().all()
    found = api.elasticities(path, frame, ["w"]).record["elasticities"]
    expected = np.log(shares(1 + 1e-6) / shares(1)) / 1e-6
    np.testing.assert_allclose([row["elasticity"] for row in found], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"scenarios": {"s": {"remove": ["some"]}}}, "none can be removed"),
        ({"scenarios": {"s": {"add": {"more": {"like": "all"}}}}}, "none can be added"),
        (
            {"scenarios": {"s": {"set": {"w": "w"}}}, "calibrate": dict.fromkeys(LEVELS, 0.25)},
            "has cuts",
        ),
    ],
)
def test_a_scenario_keeps_the_scale_whole(keys, message):
    with pytest.raises(InputError, match=message):
        api.scenario(SPEC | {"models": ORDERED}, levels(200), **keys)


@pytest.mark.parametrize(
    ("keys", "settings", "message"),
    [
        ({"attributes": {"t": "x"}}, {}, "Move t to characteristics"),
        ({}, {"nests": {"n": ["none", "some"]}}, "no alternatives to nest"),
        ({"wtp": True, "money": "w"}, {}, "no utility to price"),
        ({}, {"constants": False}, "cuts take the place of constants"),
        (
            {},
            {"utility": "formula", "parameters": ["k"], "utilities": "k * x_{alt}"},
            "one formula",
        ),
    ],
)
def test_what_has_no_meaning_is_refused(keys, settings, message):
    with pytest.raises(InputError, match=message):
        fit(SPEC | keys, levels(100), ordered=True, **settings)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda f: f.assign(w=2 * f.x), "x and w are collinear"),
        (lambda f: f.assign(w=(f.y == "all") & (f.x > 0)), "w predicts some or all"),
        (lambda f: f[f.y != "some"], "no case is at the level some"),
    ],
)
def test_what_the_data_cannot_determine_is_named(change, message):
    with pytest.raises(EstimationError, match=message):
        fit(SPEC, change(levels(300)), ordered=True)


@pytest.mark.parametrize("rare", LEVELS)
def test_a_fold_may_lack_a_level(rare):
    frame = levels(300)
    frame = frame.drop(frame.index[frame.y == rare][1:])
    [record] = api.compare(SPEC | {"models": ORDERED}, frame, jobs=1).record["models"]
    assert record["log_loss"] < record["held_out"]["log_loss"] < record["log_loss"] + 0.1


PANEL = SPEC | {"data": {"choice": "y", "respondent": "person"}}


@pytest.mark.parametrize("mixture", [{"random": {"x": "normal"}}, {"classes": 2, "shared": ["w"]}])
def test_a_ratio_over_people_is_that_of_their_coefficients(mixture):
    frame = levels(1600, lambda x, w, taste: (1 + 0.9 * np.sign(taste + 0.5)) * x - 0.5 * w)
    spec = PANEL | {"ratios": {"trade": {"of": "x", "per": "w"}}}
    record = fit(spec, frame, ordered=True, **mixture)
    named = {name: own["estimate"] for name, own in record["coefficients"].items()}
    ratio = by_name(record["ratios"])["trade"]
    typical = named.get("x", named.get("x[class 1]"))
    assert ratio["estimate"] == pytest.approx(typical / named["w"], rel=1e-4)
    assert ratio["low"] < ratio["estimate"] < ratio["high"]


@pytest.mark.parametrize("utility", [{}, {"utility": "monotone", "nodes": 2, "starts": 1}])
def test_a_random_constant_is_recovered_and_saved(utility, tmp_path):
    frame = levels(2400, lambda x, w, taste: x - 0.5 * w + 1.2 * taste)
    model = ORDERED["m"] | {"random": {"constant": "normal"}} | utility
    result = api.fit(PANEL | {"models": {"m": model}}, frame, jobs=1)
    coefficients = by_name(result.record["models"][0]["coefficients"])
    truth = {"sd[constant]": 1.2} | ({} if utility else TRUTH | {"x": 1})
    assert_recovers({"coefficients": coefficients}, truth)
    assert coefficients["constant"]["fixed"] and coefficients["constant"]["estimate"] == 0
    result.save(tmp_path / "fit.json")
    fresh, saved = (api.predict(fit, frame).predictions for fit in (result, tmp_path / "fit.json"))
    assert fresh.probability.tolist() == saved.probability.tolist()


def test_levels_in_alphabetical_order_are_refused_and_the_right_order_is_named():
    spec = SPEC | {"alternatives": sorted(LEVELS), "models": ORDERED}
    with pytest.raises(EstimationError, match=r"order \[all, much, some, none\]") as refusal:
        api.fit(spec, levels())
    assert api.check(spec, levels()).record["models"][0]["problems"] == [*refusal.value.args]


def test_a_list_of_the_levels_confirms_their_order():
    spec = SPEC | {"alternatives": sorted(LEVELS)}
    assert fit(spec, levels(), ordered=sorted(LEVELS))["converged"]
    with pytest.raises(InputError, match="must list the levels as `alternatives` does"):
        fit(spec, levels(), ordered=LEVELS)


def test_a_right_order_is_not_refused_where_many_variables_have_no_effect():
    for seed in range(20):
        random = np.random.default_rng(seed)
        frame = pd.DataFrame(random.normal(size=(300, 20)), columns=[f"v{k}" for k in range(20)])
        spec = SPEC | {"characteristics": {name: name for name in frame}}
        assert fit(spec, frame.assign(y=random.choice(LEVELS, 300)), ordered=True)["converged"]


def test_a_groups_scale_that_would_miss_the_cuts_is_refused():
    model = {"utility": "formula", "ordered": True, "parameters": ["b", "c", "mu"]}
    with pytest.raises(InputError, match="would scale V but not the cuts"):
        fit(SPEC, levels(), **model, utilities="(mu if w > 1 else 1) * (b * x + c * w)")
    slopes = "(mu if w > 1 else 1) * b * x + (mu if w > 1 else 1) * c * w"
    assert fit(SPEC, levels(), **model, utilities=slopes)["converged"]

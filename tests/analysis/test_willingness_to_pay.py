"""Willingness to pay and importance, against their definitions. The data are simulated."""

import numpy as np
import pytest
from pytest import approx

from nnlogit_cli import api
from tests.analysis.by_hand import lengthen
from tests.helpers import by_name, trips, trips_spec

LINEAR = {"utility": "linear"}
BOTH_SPACES = {"plain": LINEAR, "space": LINEAR | {"space": "wtp"}}


def records(spec, frame):
    """Each model's, with its lists by name."""
    listed = ("coefficients", "ratios", "importance")
    return {
        model["name"]: model | {key: by_name(model.get(key, ())) for key in listed}
        for model in api.fit(spec, frame, jobs=1).record["models"]
    }


def estimates(rows):
    return {name: row["estimate"] for name, row in rows.items() if name.startswith("wtp")}


def test_a_gain_is_worth_a_positive_amount_of_money_that_is_received(tmp_path):
    frame = trips()
    paid = records(trips_spec(wtp=True), frame)["linear"]
    attributes = {"time": "time_{alt}", "wage": "10 - cost_{alt}"}
    spec = trips_spec(attributes=attributes, money="wage", wtp=True, models=BOTH_SPACES)
    signed = spec | {"signs": {"wage": "positive"}}
    found = records(signed, frame)
    for rows in (
        found["plain"]["ratios"],
        found["space"]["ratios"],
        found["space"]["coefficients"],
    ):
        assert estimates(rows) == approx(estimates(paid["ratios"]), rel=1e-5)
    assert found["space"]["coefficients"]["wtp[time]"]["se"] == approx(
        paid["ratios"]["wtp[time]"]["se"], rel=1e-4
    )
    api.fit(signed, frame).save(tmp_path / "fit.json")
    plain, space = np.split(
        api.predict(tmp_path / "fit.json", frame).predictions.probability.to_numpy(), 2
    )
    assert space == approx(plain, abs=1e-7)


def test_money_that_raises_utility_prices_nothing_until_its_sign_is_stated():
    attributes = {"time": "time_{alt}", "wage": "10 - cost_{alt}"}
    spec = trips_spec(attributes=attributes, money="wage", wtp=True)
    [plain] = records(spec, trips()).values()
    assert not plain["ratios"] and "wage: positive" in plain["notes"][0]
    with pytest.raises(api.EstimationError, match="wage: positive"):
        api.fit(spec | {"models": {"m": BOTH_SPACES["space"]}}, trips())


def with_levels():
    frame = trips(900).assign(area=lambda f: f.index % 3)
    for j, mode in enumerate("abc"):
        frame[f"seat_{mode}"] = np.random.default_rng(j).integers(1, 4, len(frame))
    return frame


def coded(coding, **model):
    """d has no seats."""
    words = f"base=1, coding={coding}"
    attributes = {"cost": "cost_{alt}", "time": "time_{alt}"}
    attributes["seat"] = {mode: f"category(seat_{mode}, {words})" for mode in "abc"}
    attributes["time_by_area"] = f"time_{{alt}} * category(area, {words})"
    models = {name: own | model for name, own in BOTH_SPACES.items()}
    characteristics = {"zone": f"category(area, {words})"}
    return trips_spec(
        attributes=attributes, characteristics=characteristics, wtp=True, models=models
    )


def test_effects_coding_gives_the_worths_that_dummy_coding_gives():
    dummy, effects = (records(coded(coding), with_levels()) for coding in ("dummy", "effects"))
    assert {"wtp[asc[d]]", "wtp[seat=3]", "wtp[zone=2[b]]"} < set(dummy["plain"]["ratios"])
    for model, rows in (("plain", "ratios"), ("space", "ratios"), ("space", "coefficients")):
        assert estimates(effects[model][rows]) == approx(estimates(dummy[model][rows]), rel=1e-4)
        errors = ([row["se"] for row in own[model][rows].values()] for own in (effects, dummy))
        assert next(errors) == approx(next(errors), rel=1e-3)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_wtp_space_stays_the_same_model_where_no_constant_makes_up_for_the_coding():
    spec = coded("effects", constants=False, drop=["zone"])
    found = records(spec, with_levels())
    assert found["space"]["log_likelihood"] == approx(found["plain"]["log_likelihood"])
    level = found["space"]["coefficients"]["wtp[seat=3]"]["estimate"]
    assert level == approx(found["plain"]["ratios"]["wtp[seat=3]"]["estimate"], rel=1e-5)
    assert len(api.export(spec, with_levels(), path=None).utilities)  # it checks itself


@pytest.mark.parametrize("random", [{}, {"cost": "negative_lognormal", "time": "normal"}])
def test_in_wtp_space_a_ratio_has_the_interval_of_its_parameter(random):
    z = np.random.default_rng(0).normal(size=(2, 100))

    def utility(time, cost, income, person):
        return -np.exp(z[0, person] - 0.5) * (cost + (2 + z[1, person]) * time)

    models = {"m": BOTH_SPACES["space"] | {"random": random, "constants": False}}
    spec = trips_spec({"respondent": "person"}, characteristics={}, wtp=True, models=models)
    found = records(spec, trips(800, repeats=8, utility=utility))["m"]
    ratio, parameter = found["ratios"]["wtp[time]"], found["coefficients"]["wtp[time]"]
    for key in ("estimate", "se", "low", "high"):
        assert ratio[key] == approx(parameter[key], rel=1e-4)


def opposite_tastes():
    """People with a high income mostly like time, and answer a third as many tasks."""

    def utility(time, cost, income, person):
        likes = (income > 0) ^ (person % 7 == 0)
        return np.where(likes, 1.5, -2) * time - cost

    frame = trips(2400, repeats=12, utility=utility)
    return frame[(frame.income < 0) | (frame.index % 3 == 0)]


def test_importance_and_means_are_taken_for_each_person_once():
    frame = opposite_tastes()
    model = LINEAR | {"classes": 2, "membership": ["income"], "drop": ["income"]}
    spec = trips_spec({"respondent": "person"}, wtp=True, models={"m": model})
    found = records(spec, frame)["m"]
    shares = np.array([own["share"] for own in found["classes"]])
    time, cost = (
        np.array([found["coefficients"][f"{name}[class {c}]"]["estimate"] for c in (1, 2)])
        for name in ("time", "cost")
    )
    rows = lengthen(frame)
    ranges = np.abs([time * np.ptp(rows.time), cost * np.ptp(rows.cost)])
    assert found["importance"]["time"]["share"] == approx(
        shares @ (ranges[0] / ranges.sum(0)), rel=0.01
    )
    assert found["importance"]["time"]["range"] == approx(shares @ ranges[0], rel=0.01)
    assert found["ratios"]["wtp[time]"]["mean"] == approx(shares @ (-time / cost), rel=1e-4)


def test_importance_does_not_cancel_between_random_tastes():
    fixed = {"time": 0, "sd[time]": 1, "cost": -1}
    model = LINEAR | {"random": {"time": "normal"}, "fixed": fixed}
    found = records(trips_spec(wtp=True, models={"m": model}), frame := trips(100))["m"]
    rows = lengthen(frame)
    mean_size = np.sqrt(2 / np.pi)
    assert found["importance"]["time"]["range"] == approx(mean_size * np.ptp(rows.time), rel=0.01)


@pytest.mark.parametrize("layout", ["declared", "wide", "long", "unlabelled"])
def test_an_opt_outs_zeros_do_not_widen_a_range(layout):
    frame = trips(400).assign(has_d=1, time_d=0.0, cost_d=0.0)
    spec = trips_spec(wtp=True, characteristics={})
    if layout == "declared":
        spec["alternatives"]["d"] = {"opt_out": True}
    rows = lengthen(frame)
    if layout in ("long", "unlabelled"):
        spec["data"] = {"layout": "long", "case": "case", "choice": "took", "alternative": "alt"}
        spec["attributes"] = {"time": "time", "cost": "cost"}
    if layout == "unlabelled":
        del spec["alternatives"], spec["data"]["alternative"]
        spec["attributes"]["none"] = 'alt == "d"'
    [found] = records(spec, rows if "case" in spec["data"] else frame).values()
    products = rows[rows.alt != "d"]
    slope = abs(found["coefficients"]["cost"]["estimate"])
    assert found["importance"]["cost"]["range"] == approx(slope * np.ptp(products.cost))


def test_a_free_alternative_does_widen_the_range_of_cost():
    [found] = records(trips_spec(wtp=True), trips().assign(cost_d=0.0)).values()
    assert found["importance"]["cost"]["part_worths"][0]["value"] == 0

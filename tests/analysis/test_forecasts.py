import numpy as np
import pytest
from pytest import approx
from scipy.integrate import simpson

from nnlogit_cli import api
from tests.analysis.by_hand import (
    KINDS,
    MODES,
    NESTS,
    estimates,
    lengthen,
    long_spec,
    nested,
    probabilities,
    softmax,
    utilities,
)
from tests.helpers import TRAVELMODE, trips, trips_spec

DEARER = {"dearer": {"set": {"cost_a": "cost_a * 1.5"}}}
QUADRATIC = {"cost": "cost_{alt}", "more": "cost_{alt} ** 2"}
TARGETS = {"a": 0.4, "b": 0.3, "c": 0.2, "d": 0.1}


def dearer(frame):
    return frame.assign(cost_a=frame.cost_a * 1.5)


def logsum(v):
    return np.log(np.exp(v).sum(axis=1))


def delta_error(statistic, result):
    """Of a function of the named estimates, by central differences."""
    b, covariance = estimates(result), result.fitted.fits["linear"].covariance
    slopes = np.array(
        [(statistic(b | {k: b[k] + 1e-5}) - statistic(b | {k: b[k] - 1e-5})) / 2e-5 for k in b]
    )
    return np.sqrt(np.diag(slopes.T @ covariance @ slopes))


def test_travelmode_agrees_with_the_reference_estimates():
    found = api.scenario(TRAVELMODE).scenarios.set_index(["model", "scenario", "alternative"])
    assert found.base_share["linear", "dearer_air", "air"] == approx(0.27619, abs=1e-4)
    assert found.share["linear", "dearer_air", "air"] == approx(0.23731, abs=1e-4)
    assert found.share["nested", "dearer_air", "car"] == approx(0.30236, abs=1e-4)
    assert found.share["linear", "no_bus", "train"] == approx(0.35498, abs=1e-4)
    assert found.share["nested", "no_bus", "train"] == approx(0.35896, abs=1e-4)


def test_weighted_shares_and_surplus_by_segment():
    frame = trips().assign(w=lambda f: 1.0 + f.index % 3, city=lambda f: f.index % 2)
    fit = api.fit(trips_spec({"weight": "w"}), frame)
    result, b = api.scenario(fit, scenarios=DEARER, by="city"), estimates(fit)
    before, after = utilities(b, frame), utilities(b, dearer(frame))
    for segment, w in (("pooled", frame.w), ("1", frame.w * frame.city)):
        shares, welfare = (t[t.segment == segment] for t in (result.scenarios, result.welfare))
        assert shares.base_share.tolist() == approx(np.average(softmax(before), 0, w))
        assert shares.share.tolist() == approx(np.average(softmax(after), 0, w))
        gain = np.average(logsum(after) - logsum(before), weights=w)
        assert welfare.logsum_change.item() == approx(gain)
        assert welfare.surplus_change.item() == approx(gain / -b["cost"])


@pytest.mark.parametrize(("cases", "tolerance"), [(400, 1e-3), (45_000, 0.03)])
def test_intervals_are_the_delta_methods(cases, tolerance):
    frame = trips(cases)
    fit = api.fit(trips_spec(), frame)

    def figures(b):
        before, after = utilities(b, frame), utilities(b, dearer(frame))
        surplus = (logsum(after) - logsum(before)).mean() / -b["cost"]
        return np.r_[softmax(after).mean(0), (softmax(after) - softmax(before)).mean(0), surplus]

    result = api.scenario(fit, scenarios=DEARER)
    s, w = result.scenarios, result.welfare
    reach = np.r_[
        s.share_high - s.share, s.change - s.change_low, w.surplus_change_high - w.surplus_change
    ]
    assert reach == approx(1.96 * delta_error(figures, fit), rel=tolerance)


def test_calibration_meets_the_targets_and_its_intervals_allow_for_it():
    frame = trips()
    fit = api.fit(trips_spec(), frame)

    def shares(b):
        offsets = np.zeros(4)
        before, after = utilities(b, frame), utilities(b, dearer(frame))
        for _ in range(100):
            offsets += np.log(list(TARGETS.values()) / softmax(before + offsets).mean(axis=0))
        return softmax(after + offsets).mean(axis=0)

    found = api.scenario(fit, scenarios=DEARER, calibrate=TARGETS).scenarios
    assert found.base_share.tolist() == approx(list(TARGETS.values()))
    assert found.share.tolist() == approx(shares(estimates(fit)))
    reach = (found.share_high - found.share).tolist()
    assert reach == approx(1.96 * delta_error(shares, fit), rel=1e-3)


def test_every_kind_of_model_calibrates(every_kind):
    found = api.scenario(every_kind[1], scenarios=DEARER, calibrate=TARGETS).scenarios
    assert found.base_share.tolist() == approx(list(TARGETS.values()) * len(KINDS))


@pytest.mark.parametrize(
    ("targets", "words"),
    [
        ({"a": 0.5, "b": 0.5}, "a share above 0 for each"),
        ({"a": 0.1, "b": 0.05, "c": 0.05, "d": 0.8}, "no constants give these shares"),
        (TARGETS | {"e": 0.1}, "no alternative e"),
    ],
)
def test_impossible_targets(targets, words):
    with pytest.raises(api.InputError, match=words):
        api.scenario(trips_spec(), trips(), DEARER, targets)


@pytest.mark.filterwarnings("ignore:Outside the range")
def test_every_kind_of_model_forecasts_what_it_predicts_for_the_changed_file(every_kind):
    frame, fit = every_kind
    scenarios = DEARER | {"no_d": {"remove": ["d"]}, "all_d": {"set": {"has_d": "1"}}}
    found = api.scenario(fit, scenarios=scenarios).scenarios
    files = dearer(frame), frame.assign(has_d=0), frame.assign(has_d=1)
    for name, rows in zip(scenarios, files, strict=True):
        expected = probabilities(api.predict(fit, rows)).mean(axis=1).ravel()
        assert found.share[found.scenario == name].tolist() == approx(expected), name


@pytest.mark.parametrize("long", [False, True])
def test_an_added_alternative_joins_the_nest_of_its_model(long):
    frame, models = trips(), {"nested": KINDS["nested"]}
    fit = api.fit(
        *(
            (long_spec(models=models), lengthen(frame))
            if long
            else (trips_spec(models=models), frame)
        )
    )
    time = "time" if long else "time_b"
    added = {"express": {"like": "b", "set": {time: f"{time} / 2"}}}
    result = api.scenario(fit, scenarios={"new": {"add": added, "remove": ["c"]}})
    b = estimates(fit, "nested")
    v = utilities(b, frame)
    after = np.column_stack([v, v[:, 1] - b["time"] * frame.time_b / 2])
    after[:, 2] = -np.inf
    p, total = nested(after, [0, 1, 4], 0.6)
    assert result.scenarios.alternative.tolist() == [*MODES, "express"]
    assert result.scenarios.share.tolist() == approx(p.mean(axis=0))
    gain = (total - nested(v, [0, 1], 0.6)[1]).mean()
    assert result.welfare.surplus_change.item() == approx(gain / -b["cost"])
    assert (
        result.extrapolation.outside_range.item() == (frame.time_b / 2 < frame.time_b.min()).sum()
    )


def test_an_ann_skips_an_added_alternative(every_kind):
    with pytest.warns(UserWarning, match="ann has no output for a new alternative"):
        result = api.scenario(
            every_kind[1], scenarios={"s": {"add": {"e": {"like": "d"}}}}, models=["linear", "ann"]
        )
    assert set(result.scenarios.model) == {"linear"}


def test_a_sweep_is_a_run_of_scenarios():
    sweep = {"set": {"cost_a": "cost_a * f"}, "sweep": {"f": {"from": 1, "to": 2, "steps": 3}}}
    found = api.scenario(trips_spec(), trips(), {"s": sweep} | DEARER).scenarios
    assert found[found.value == 1].change.tolist() == approx([0] * 4)
    assert (
        found[found.value == 1.5].share.tolist() == found[found.scenario == "dearer"].share.tolist()
    )


@pytest.mark.parametrize(
    ("scenario", "words"),
    [
        (
            {"add": {"e": {"like": "a", "set": {"time_b": "1"}}}},
            "a, which it copies, does not read",
        ),
        (
            {"add": {"e": {"like": "a", "set": {"time_a": "tme_b"}}}},
            r"add\.e\.set\.time_a: .*tme_b",
        ),
        ({"set": {"cost_a": "cost_a"}, "sweep": {"t": {"from": 0, "to": 1}}}, "no `set` uses t"),
        ({"remove": ["a", "b", "c"]}, "with no alternative"),
        ({"set": {"cost_a": "log(-1)"}}, "after its changes"),
        ({"set": {"person": "1"}}, "no variable reads a column person"),
    ],
)
def test_a_scenario_that_cannot_mean_what_it_says_is_refused(scenario, words):
    with pytest.raises(api.InputError, match=words):
        api.scenario(trips_spec(), trips(), {"s": scenario})


@pytest.mark.parametrize(
    "settings",
    [
        {"use": ["time", "cost"]},
        {"use": ["cost"], "random": {"cost": "negative_lognormal"}, "draws": 16},
        {
            "use": ["time", "cost"],
            "nests": {"x": ["a", "b"], "y": ["c", "d"]},
            "normalisation": "unscaled",
            "shared_lambda": True,
            "fixed": {"lambda": 0.5},
        },
    ],
)
def test_a_charge_on_every_alternative_costs_just_that(settings):
    attributes = {"time": "time_{alt}", "cost": "cost_{alt}", "unused": "cost_{alt} ** 2"}
    spec = trips_spec(attributes=attributes, models={"m": {"utility": "linear"} | settings})
    charge = {"set": {f"cost_{m}": f"cost_{m} + 2" for m in MODES}}
    assert api.scenario(spec, trips(), {"s": charge}).welfare.surplus_change.item() == approx(-2)


def test_a_small_charge_costs_a_networks_users_just_that(every_kind):
    charge = {"s": {"set": {f"cost_{m}": f"cost_{m} + 0.001" for m in MODES}}}
    found = api.scenario(every_kind[1], scenarios=charge, models=["monotone"]).welfare
    assert found.surplus_change.item() == approx(-0.001, rel=0.01)


@pytest.mark.parametrize(
    ("keys", "model", "words"),
    [
        ({}, KINDS["ann"], "utility maximisation"),
        ({}, KINDS["unscaled"], "utility maximisation"),
        ({}, KINDS["nested"] | {"fixed": {"lambda[ab]": 1.2}}, "outside (0, 1]"),
        ({}, {"use": ["time"]}, "no cost attribute"),
        ({}, {"fixed": {"cost": 0.1}}, "does not lower utility"),
        ({}, {"random": {"cost": "normal"}, "fixed": {"sd[cost]": 1}, "draws": 16}, "everyone"),
        ({"attributes": {"cost": "cost_{alt}", "more": {"b": "cost_a"}}}, {}, "b reads cost_a"),
        ({"characteristics": {"dear": "cost_a"}}, {}, "utility of others"),
        ({"attributes": QUADRATIC}, {"fixed": {"cost": -2, "more": 0.4}}, "does not lower"),
        ({"attributes": QUADRATIC}, {"fixed": {"cost": -2, "more": 0.3}}, "under dearer"),
    ],
)
def test_surplus_is_refused_where_it_has_no_meaning(keys, model, words):
    spec = trips_spec(models={"m": {"utility": "linear"} | model}, **keys)
    [welfare] = api.scenario(spec, trips(), DEARER).record["welfare"]
    assert welfare["surplus_change"] is None
    assert words in welfare["no_surplus"]


def test_cases_out_of_range_are_counted():
    frame = trips()
    [found] = api.scenario(trips_spec(), frame, DEARER).record["extrapolation"]
    assert found["outside_range"] == (frame.cost_a * 1.5 > frame.cost_a.max()).sum()


def test_segments_do_not_change_the_fit():
    frame, spec = trips().assign(city=lambda f: f.index % 3), trips_spec(split={"test": 0.25})
    alone, parted = (
        api.scenario(spec, frame, DEARER, **by).scenarios for by in ({}, {"by": "city"})
    )
    assert parted.share[parted.segment == "pooled"].tolist() == approx(alone.share.tolist())


def test_a_nested_logits_intervals_allow_for_its_lambda():
    frame = trips()
    fit = api.fit(trips_spec(models={"linear": {"utility": "linear", "nests": NESTS}}), frame)

    def shares(b):
        return nested(utilities(b, dearer(frame)), [0, 1], b["lambda[ab]"])[0].mean(axis=0)

    found = api.scenario(fit, scenarios=DEARER).scenarios
    reach = (found.share_high - found.share).tolist()
    assert reach == approx(1.96 * delta_error(shares, fit), rel=1e-3)


@pytest.mark.filterwarnings("ignore:Outside the range")
@pytest.mark.parametrize(
    ("attributes", "settings", "tolerance"),
    [
        ({"cost": "cost_{alt} / wage"}, {}, 1e-6),
        ({"cost": "log(cost_{alt})"}, KINDS["nested"], 1e-5),
        ({"cost": "cost_{alt}"}, {"specific": ["cost"]}, 1e-6),
        ({"cost": "cost_{alt}", "logged": "log(cost)"}, {"fixed": {"logged": -0.4}}, 2e-3),
    ],
)
def test_a_large_charge_costs_the_area_under_demand(attributes, settings, tolerance):
    frame = trips().assign(wage=lambda f: np.exp(f.income / 2))
    models = {"m": {"utility": "linear"} | settings}
    fit = api.fit(trips_spec(attributes={"time": "time_{alt}"} | attributes, models=models), frame)
    factors = np.linspace(1, 3, 41)
    steps = frame.iloc[np.tile(range(len(frame)), len(factors))]
    steps = steps.assign(cost_a=steps.cost_a * np.repeat(factors, len(frame)))
    p = probabilities(api.predict(fit, steps))[0, :, 0].reshape(len(factors), -1)
    area = simpson(p @ frame.cost_a.to_numpy() / len(frame), x=factors)
    welfare = api.scenario(fit, scenarios={"s": {"set": {"cost_a": "cost_a * 3"}}}).welfare.iloc[0]
    assert welfare.surplus_change == approx(-area, rel=tolerance)
    assert welfare.surplus_change_low < -area < welfare.surplus_change_high
    assert welfare.surplus_method == "area under demand"


def test_losing_an_alternative_is_valued_at_its_own_cost_coefficient():
    frame = trips(1500)
    fit = api.fit(trips_spec(models={"linear": {"utility": "linear", "specific": ["cost"]}}), frame)
    [p], b = probabilities(api.predict(fit)), estimates(fit)
    scenarios = {"s": {"remove": ["b"]}, "t": {"add": {"e": {"like": "b"}}}}
    expected = [np.log1p(side * p[:, 1]).mean() / -b["cost[b]"] for side in (-1, 1)]
    assert api.scenario(fit, scenarios=scenarios).welfare.surplus_change.tolist() == approx(
        expected
    )


def test_surplus_has_no_finite_interval_where_cost_may_have_no_effect():
    frame = trips(100, utility=lambda time, cost, *_: -time - 0.2 * cost)
    assert -1.96 < api.fit(trips_spec(), frame).coefficients.set_index("name").t["cost"] < 0
    result = api.scenario(trips_spec(), frame, DEARER)
    assert result.welfare.surplus_change_low.isna().all() and "unbounded" in str(result)

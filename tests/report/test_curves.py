"""The figures' numbers, against a logit worked out by hand."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from scipy.stats import binomtest, norm, t

from nnlogit_cli import api
from nnlogit_cli.study.results import figure_data
from tests.helpers import GIVEWAY, ROOT, TRAVELMODE, trips, trips_spec

QUICK = {"chains": 3, "steps": 30}


def numbers(result, variables=(), alternative=None):
    view = figure_data.choose_view(result.fitted.study, variables, alternative)
    return figure_data.figure_numbers(result.fitted, view)


def utilities(result, frame):
    """Of `trips`, where the spec halves time."""
    b = {c["name"]: c["estimate"] for c in result.record["models"][0]["coefficients"]}
    v = [
        b.get(f"asc[{m}]", 0)
        + b["time"] * frame[f"time_{m}"] / 2
        + b["cost"] * frame[f"cost_{m}"]
        + b.get(f"income[{m}]", 0) * frame.income
        for m in "abcd"
    ]
    return np.array([*v[:3], np.where(frame.has_d, v[3], -np.inf)])


@pytest.fixture(scope="module")
def weighted():
    frame = trips(600)
    frame["w"] = np.where(frame["mode"] == "d", 3.0, 1.0)
    spec = trips_spec({"weight": "w"}, attributes={"time": "time_{alt} / 2", "cost": "cost_{alt}"})
    return api.fit(spec, frame), frame


def test_a_response_is_the_weighted_mean_where_the_alternative_is_offered(weighted):
    result, frame = weighted
    [found], offered = numbers(result, ["time"], "d").responses, frame[frame.has_d == 1]
    assert found.variable == "time_d"
    assert found.values[[0, -1]] == pytest.approx([0.5, 3], abs=0.06)  # the column's own units
    expected = [
        np.average(softmax(utilities(result, offered.assign(time_d=x)), 0)[3], weights=offered.w)
        for x in found.values
    ]
    assert found.models["linear"] == pytest.approx(expected)


def test_a_sample_stands_for_the_weighted_cases(weighted, monkeypatch):
    whole = numbers(weighted[0], ["income"], "d").responses[0]
    monkeypatch.setattr(figure_data, "_MAX_CASES", 400)
    monkeypatch.setattr(figure_data, "_MAX_CURVE_CASES", 200)
    sampled = numbers(weighted[0], ["income"], "d")
    assert (sampled.cases, sampled.responses[0].cases) == (400, 200)
    curve = sampled.responses[0].models["linear"]
    assert curve == pytest.approx(whole.models["linear"], abs=0.025)


def test_shares_are_weighted_and_leave_out_cases_without_the_alternative(weighted):
    result, frame = weighted
    frame = frame.assign(time_d=frame.time_d.round())
    result = api.fit(result.fitted.study.dataset.spec, frame)
    [found] = numbers(result, ["time_d"], "d").shares
    frame["p"] = softmax(utilities(result, frame), 0)[3]
    groups = [group for _, group in frame[frame.has_d == 1].groupby("time_d")]
    assert found.observed.share == pytest.approx(
        [np.average(g["mode"] == "d", weights=g.w) for g in groups]
    )
    assert found.models["linear"] == pytest.approx([np.average(g.p, weights=g.w) for g in groups])


def test_a_surface_is_the_utility_difference_at_a_real_case(weighted):
    result, frame = weighted
    surface = numbers(result, ["time_d", "income"], "d").surface
    time, income = np.meshgrid(*surface.values)
    cases = frame.iloc[[surface.case - 1] * time.size]
    v = utilities(result, cases.assign(time_d=time.ravel(), income=income.ravel()))
    assert surface.rival == "a"
    assert surface.utility["linear"].ravel() == pytest.approx(v[3] - v[0])
    assert surface.probability["linear"].ravel() == pytest.approx(softmax(v, 0)[3])


def by_level(frame, **data):
    spec = trips_spec(data, characteristics={"area": "category(area)"})
    return numbers(api.fit(spec, frame), ["area"], "b").shares[0]


def test_intervals_are_wilsons_and_repeated_answers_do_not_narrow_them():
    frame = trips(300).assign(area=["north", "south", "west"] * 100)
    found = by_level(frame)
    assert found.values == ["north", "south", "west"]
    for k, (_, group) in enumerate(frame.groupby("area")):
        wilson = binomtest(int((group["mode"] == "b").sum()), 100).proportion_ci(method="wilson")
        assert (found.observed.low[k], found.observed.high[k]) == pytest.approx(tuple(wilson))
    copies = pd.concat([frame] * 4)
    assert by_level(copies, respondent="person").observed.low == pytest.approx(found.observed.low)
    assert by_level(frame.assign(n=4), count="n").observed.low == pytest.approx(
        by_level(copies).observed.low
    )


def test_with_few_respondents_observed_shares_use_students_t():
    frame = trips(60, repeats=3).assign(area=["north", "south", "west"] * 20)
    found = by_level(frame, respondent="person").observed
    level = 2 * norm.cdf(t.ppf(0.975, 19) * np.sqrt(20 / 19)) - 1
    for k, (_, group) in enumerate(frame.groupby("area")):
        wilson = binomtest(int((group["mode"] == "b").sum()), 20).proportion_ci(level, "wilson")
        assert (found.low[k], found.high[k]) == pytest.approx(tuple(wilson))


def test_values_that_enter_no_variable_do_not_stretch_the_axis():
    frame = trips(400).assign(has_pass=[0, 0, 0, 1] * 100)
    frame.loc[frame.has_pass == 1, "cost_b"] = 5000
    spec = trips_spec(attributes={"time": "time_{alt}", "cost": "cost_{alt} * (has_pass == 0)"})
    found = numbers(api.fit(spec, frame), ["cost_b"], "b")
    assert max(found.responses[0].values) < 3
    assert max(found.shares[0].values) < 3


def test_by_default_the_columns_that_matter_most_come_first():
    frame = trips(2000, utility=lambda time, cost, income, person: -2 * cost - 0.7 * time)
    found = numbers(api.fit(trips_spec(), frame), alternative="c")
    assert [s.variable for s in found.shares] == ["cost_c", "time_c", "income"]
    assert len(found.shares[0].values) == 12


def test_calibration_is_of_the_held_out_cases():
    frame = trips(1500).assign(late=[0, 0, 1] * 500)
    spec = trips_spec(
        split={"test": "late == 1"}, attributes={"time": "time_{alt} / 2", "cost": "cost_{alt}"}
    )
    result = api.fit(spec, frame)
    found, held = numbers(result).calibration, frame[frame.late == 1]
    assert (found.is_held_out, found.cases) == (True, 500)
    p, offered = softmax(utilities(result, held), 0), np.isfinite(utilities(result, held))
    chosen = held["mode"].to_numpy() == np.array(list("abcd"))[:, None]
    table = pd.DataFrame({"p": p[offered], "y": chosen[offered]}).sort_values("p")
    means = table.groupby(((table.p.cumsum() - table.p / 2) / 500 * 12).astype(int)).mean()
    assert found.models["linear"].predicted == pytest.approx(means.p.to_numpy())
    assert found.models["linear"].observed.share == pytest.approx(means.y.to_numpy())


@pytest.mark.parametrize("base", ["go_on", "give_way"])
@pytest.mark.parametrize("utility", ["nn1", "nn2"])
def test_the_drawn_weights_give_the_drawn_surface(utility, base):
    spec = {
        "data": {"path": str(ROOT / "data" / "giveway_simulated.csv"), "choice": "choice"},
        "alternatives": ["go_on", "give_way"],
        "base": base,
        "characteristics": {"headway": "headway", "acceleration": "acceleration"},
        "models": {"net": {"utility": utility, "annealing": QUICK}},
    }
    found = numbers(result := api.fit(spec, jobs=1))
    net, surface = result.record["models"][0]["network"], found.surface
    mean, deviation = np.array(result.typed.models[0].network.scales).T
    z = (np.stack(np.meshgrid(*surface.values), -1) - mean) / deviation
    v = expit(z @ np.array(net["weights"]).T + net["thresholds"]) @ net["output"]
    if utility == "nn2":
        v = net["gamma"] * expit(v + net["output_threshold"])
    v = v + sum(net["constants"].values()) + (utility == "nn1") * (net["output_threshold"] or 0)
    assert surface.utility["net"] == pytest.approx(v)
    assert surface.probability["net"] == pytest.approx(expit(v))


def test_a_network_with_its_own_inputs_follows_the_column():
    inputs = {"gap": "time_b - time_a"}
    ann = {"utility": "ann", "nodes": 3, "epochs": 20, "inputs": inputs}
    frame = trips(200)
    result = api.fit(trips_spec(models={"ann": ann}), frame, jobs=1)
    [found] = numbers(result, ["time_b"], "b").responses
    table = api.predict(result, frame.assign(time_b=found.values[-1])).predictions
    assert np.ptp(found.models["ann"]) > 0.001
    assert found.models["ann"][-1] == pytest.approx(
        table[table.alternative == "b"].probability.mean()
    )


def test_the_terminal_draws_a_hump_as_a_hump(nnlogit):
    out = nnlogit(
        "fit", GIVEWAY, "-m", "linear,nn1-2", "--curves", "--table", "curves", "-j", 1
    ).out
    assert "\x1b" not in out
    assert max(map(len, out.splitlines())) <= 80
    rows = out.split("by acceleration\n")[1].splitlines()[1:7]
    heights = [sum(row.ljust(80)[c] != " " for row in rows) for c in range(32, 55)]
    assert (heights[0], max(heights[9:14]), heights[-1]) == (1, 6, 1)


def test_curves_are_records_in_json_and_are_not_saved(nnlogit):
    options = "--variables", "cost", "--alternative", "air", "--format", "json"
    result = nnlogit("fit", TRAVELMODE, "-m", "linear", "--save", "fit.json", *options).json
    falling = [record["probability"] for record in result["curves"]]
    assert {record["variable"] for record in result["curves"]} == {"gc[air]"}
    assert falling == sorted(falling, reverse=True)
    assert nnlogit("fit", "fit.json", *options).json["curves"] == result["curves"]
    assert "curves" not in nnlogit("fit", "fit.json", "--format", "json").json
    assert "--by" in nnlogit("fit", TRAVELMODE, "--curves", "--by", "psize", status=2).err

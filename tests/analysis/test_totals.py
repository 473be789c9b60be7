import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st
from pytest import approx

from nnlogit_cli import api
from tests.analysis.by_hand import KINDS, estimates, lengthen, long_spec, softmax, utilities
from tests.analysis.test_forecasts import DEARER, TARGETS, dearer, delta_error, logsum
from tests.data.shops import shop, shop_spec
from tests.helpers import TRAVELMODE, swissmetro, trips, trips_spec

TOTALS = {"revenue": {"a": "cost_a"}, "hours": "time_{alt}", "riders": {"b": 1, "d": 1}}


def sweep(start, to, **keys):
    changes = {"set": {"cost_a": "cost_a * f"}, "sweep": {"f": {"from": start, "to": to} | keys}}
    return {"fares": changes | {"maximise": "revenue"}}


def expanded():
    return trips().assign(w=lambda f: 50.0 * (f.index % 4), city=lambda f: f.index % 3 == 0)


def by_hand(b, frame, weight):
    p = softmax(utilities(b, frame))
    times = frame[[f"time_{mode}" for mode in "abcd"]].to_numpy()
    return np.array([p[:, 0] * frame.cost_a, (p * times).sum(axis=1), p[:, 1] + p[:, 3]]) @ weight


def test_swissmetro_agrees_with_the_reference_values():
    fares = {"set": {"SM_CO": "SM_CO * f"}, "sweep": {"f": {"from": 0.5, "to": 3}}}
    spec = swissmetro(linear={"utility": "linear"})
    spec |= {"totals": {"revenue": {"sm": "SM_CO * (GA == 0)"}}}
    [best] = api.scenario(spec, None, {"s": fares | {"maximise": "revenue"}}).record["optima"]
    assert best["value"] == approx(1.354, abs=0.005)
    assert [best["base_total"], best["total"]] == approx([376664, 398721], abs=10)


def test_a_forecast_weight_leaves_the_fit_and_weights_every_forecast():
    frame, spec = expanded(), trips_spec({"forecast_weight": "w"}, totals=TOTALS)
    b = estimates(fit := api.fit(spec, frame))
    assert b == estimates(api.fit(trips_spec(), frame))
    result = api.scenario(fit, scenarios=DEARER, by="city")
    before, after = utilities(b, frame), utilities(b, dearer(frame))
    for segment, w in zip(
        result.totals.segment.unique(), (1, ~frame.city, frame.city), strict=True
    ):
        w = frame.w * w
        shares, totals, welfare = (
            t[t.segment == segment] for t in (result.scenarios, result.totals, result.welfare)
        )
        assert shares.share.tolist() == approx(np.average(softmax(after), 0, w))
        assert totals.base_total.tolist() == approx(by_hand(b, frame, w))
        assert totals.total.tolist() == approx(by_hand(b, dearer(frame), w))
        gain = np.average(logsum(after) - logsum(before), weights=w)
        assert welfare.surplus_change.item() == approx(gain / -b["cost"])
    p = softmax(before)[:, 0]
    expected = np.average(b["cost"] * frame.cost_a * (1 - p), weights=frame.w * p)
    assert api.elasticities(fit, columns=["cost_a"]).elasticities.elasticity[0] == approx(expected)
    calibrated = api.scenario(fit, scenarios=DEARER, calibrate=TARGETS)
    shares = np.average(softmax(before + calibrated.constants["shift"].to_numpy()), 0, frame.w)
    assert shares == approx(list(TARGETS.values()))
    row = calibrated.constants.set_index("alternative").loc["c"]
    assert row.constant == approx(b["asc[c]"] + row["shift"])
    assert f"{row.constant:.4f}" in str(calibrated)


@pytest.mark.parametrize(
    "data", [{"weight": "w + 1"}, {"count": "w + 1"}, {"forecast_weight": "w + 1"}]
)
def test_totals_are_never_rescaled_and_take_in_the_held_out_cases(data):
    frame, spec = expanded(), trips_spec(data, totals={"all": 1}, split={"test": 0.3})
    assert api.scenario(spec, frame, DEARER).totals.total.item() == approx((frame.w + 1).sum())


def test_the_intervals_of_totals_are_the_delta_methods():
    frame = trips(3000)
    fit = api.fit(trips_spec(totals=TOTALS), frame)
    found = api.scenario(fit, scenarios=DEARER).totals
    errors = delta_error(lambda b: by_hand(b, dearer(frame), np.ones(len(frame))), fit)
    assert (found.total_high - found.total).tolist() == approx(1.96 * errors, rel=1e-3)


def test_long_data_and_another_spelling_give_the_same_totals():
    wide = api.scenario(trips_spec(totals=TOTALS), trips(), DEARER).totals
    totals = {"revenue": {"a": "COST"}, "hours": "time", "riders": TOTALS["riders"]}
    scenarios = {"s": {"set": {"cost": {"a": "cost * 1.5"}}}}
    long = api.scenario(long_spec(totals=totals), lengthen(trips()), scenarios).totals
    assert long.total.tolist() == approx(wide.total.tolist())


def test_an_added_alternative_counts_where_it_is_named():
    totals = {"old": {"a": "cost_a"}, "new": {"e": "cost_a"}, "all": 1}
    added = {"s": {"add": {"e": {"like": "a", "set": {"cost_a": "cost_a * 2"}}}}}
    frame = trips()
    b = estimates(fit := api.fit(trips_spec(), frame))
    with pytest.warns(UserWarning, match="old counts a, but not its copy e"):
        found = api.scenario(fit, scenarios=added, totals=totals).totals
    v = utilities(b, frame)
    p = softmax(np.column_stack([v, v[:, 0] + b["cost"] * frame.cost_a]))
    assert found.total.tolist() == approx([p[:, 0] @ frame.cost_a, 2 * p[:, 4] @ frame.cost_a, 400])


@pytest.mark.parametrize(
    ("start", "to", "at_end"), [(0, 30, False), (3, 0.5, False), (0.2, 0.6, True)]
)
def test_the_best_value_is_found_between_the_steps(start, to, at_end):
    frame = trips()
    b = estimates(fit := api.fit(trips_spec(totals=TOTALS), frame))
    result = api.scenario(fit, scenarios=sweep(start, to, steps=2))
    factors = np.linspace(min(start, to), min(max(start, to), 3), 1501)
    v, cost = utilities(b, frame), frame.cost_a.to_numpy()
    odds = np.exp(v[:, 0] - logsum(v[:, 1:]) + b["cost"] * cost * (factors[:, None] - 1))
    revenue = odds / (1 + odds) @ cost * factors
    [best] = result.record["optima"]
    assert best["value"] == approx(factors[revenue.argmax()], abs=2e-3)
    assert best["total"] == approx(revenue.max(), rel=1e-6)
    assert best["at_end"] == at_end == ("end of the range" in str(result))
    moved = cost * best["value"]
    assert best["outside_range"] == ((moved > cost.max()) | (moved < cost.min())).sum()


def test_each_sweep_is_drawn_with_its_best_value():
    result = api.scenario(trips_spec(totals=TOTALS), trips(), sweep(0.5, 3))
    [figure] = result.figures().values()
    star = figure.axes[0].lines[2]
    assert figure.axes[0].get_title() == "revenue"
    assert star.get_xydata()[0].tolist() == result.optima[["value", "total"]].iloc[0].tolist()


@pytest.fixture(scope="module")
def weak():
    """Cost is only just significant."""
    fit = api.fit(trips_spec(totals=TOTALS), trips(120, utility=lambda t, c, *_: -t - 0.45 * c))
    assert -3 < fit.coefficients.set_index("name").t["cost"] < -2
    return fit


@examples(max_examples=8)
@given(factor=st.floats(1.05, 20), calibrate=st.sampled_from([None, TARGETS]))
def test_intervals_stay_within_what_is_possible(weak, factor, calibrate):
    rise = {"s": {"set": {"cost_a": f"cost_a * {factor}"}}}
    result = api.scenario(weak, scenarios=rise, calibrate=calibrate)
    shares, totals, welfare = result.scenarios, result.totals, result.welfare.iloc[0]
    assert welfare.surplus_change_low < welfare.surplus_change < welfare.surplus_change_high < 0
    assert welfare.logsum_change_high < 0
    assert (shares.share_low > 0).all() and (totals.total_low > 0).all()
    assert shares.change_high[0] < 0 and (shares.change_low[1:] > 0).all()
    assert not calibrate or shares.change_low[0] >= -TARGETS["a"]


def test_a_fivefold_fare_is_no_gain():
    rise = {"s": {"set": {"gc": {"air": "gc * 5"}}}}
    result = api.scenario(TRAVELMODE, scenarios=rise)
    assert (result.welfare.surplus_change_high < 0).all()
    assert (result.scenarios.share_low > 0).all()


def test_an_effect_that_may_be_nothing_keeps_0_in_its_interval():
    frame = trips(utility=lambda time, cost, *_: -cost)
    fit = api.fit(trips_spec(), frame)
    assert abs(fit.coefficients.set_index("name").t["time"]) < 1.9
    found = api.scenario(fit, scenarios={"s": {"set": {"time_a": "time_a * 2"}}}).welfare.iloc[0]
    assert found.surplus_change_low < 0 < found.surplus_change_high


def test_every_kind_of_model_has_totals(every_kind):
    result = api.scenario(every_kind[1], scenarios=DEARER, totals={"riders": {"a": 1}})
    shares = result.scenarios[result.scenarios.alternative == "a"].share
    assert result.totals.total.tolist() == approx((shares * len(every_kind[0])).tolist())
    assert len(shares) == len(KINDS)


@pytest.fixture
def saved(nnlogit, tmp_path):
    expanded().to_csv("trips.csv", index=False)
    (tmp_path / "spec.yaml").write_text(yaml.dump(trips_spec({"path": "trips.csv"})))
    nnlogit("fit", "spec.yaml", "--save", "fit.json")

    def run(content, status=0):
        (tmp_path / "more.yaml").write_text(yaml.dump(content, sort_keys=False))
        arguments = "scenario", "fit.json", "--from", "more.yaml", "--format", "json"
        return nnlogit(*arguments, status=status)

    return run


def test_a_file_of_scenarios_brings_its_totals_and_its_weight(saved):
    own = {"scenarios": DEARER, "totals": TOTALS}
    expected = api.scenario(trips_spec({"forecast_weight": "w"}, **own), expanded()).totals.total
    for content in (own | {"data": {"forecast_weight": "w"}}, trips_spec({"weight": "w"}, **own)):
        assert [row["total"] for row in saved(content).json["totals"]] == approx(expected.tolist())
    assert saved({"scenarios": DEARER}).json["totals"] == []


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (DEARER, "has no `scenarios`"),
        ({"scenarios": DEARER, "total": TOTALS}, "Did you mean totals"),
        (
            {"totals": {"r": {"e": 1}}, "scenarios": DEARER},
            "more.yaml:2: totals.r: there is no alt",
        ),
        ({"scenarios": DEARER, "totals": {"r": {"a": "fare"}}}, "has no column fare"),
        ({"scenarios": DEARER, "totals": {"r": {"a": "log(w)"}}}, "not a finite number"),
        ({"scenarios": DEARER, "data": {"forecast_weight": "income"}}, "must be 0 or more"),
        ({"scenarios": DEARER, "data": {"forecast_weight": 0}}, "0 in every case"),
        ({"scenarios": sweep(1, 2)}, "no `totals`"),
        ({"scenarios": {"s": {"maximise": "hours"}}, "totals": TOTALS}, "needs a `sweep`"),
    ],
)
def test_a_faulty_file_of_scenarios_is_refused(saved, content, words):
    assert words in saved(content, status=2).err


BY_BRAND = shop_spec(
    {"alternative": "item", "group": "brand"},
    attributes={"price": "price", "brand": "category(brand)"},
    totals={"sales": {"A": "price"}},
)


def sales_of_brand_a(fit, rows):
    found = api.predict(fit, rows, columns=["brand", "price"]).predictions.query("brand == 'A'")
    return found.probability.sum() / rows.case.nunique(), found.probability @ found.price


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_row_whose_group_is_set_counts_under_the_new_one():
    rows = shop(items=12)
    fit = api.fit(BY_BRAND, rows)
    found = api.scenario(fit, scenarios={"s": {"set": {"brand": {"B": '"A"'}}}})
    share, sales = sales_of_brand_a(fit, rows.replace({"brand": {"B": "A"}}))
    shares = found.scenarios.set_index("alternative")
    assert [shares.share["A"], shares.share["B"]] == approx([share, 0])
    assert shares.base_share["A"] == approx(sales_of_brand_a(fit, rows)[0])
    assert found.totals.total.item() == approx(sales)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_scenario_may_make_a_new_group_that_no_variable_reads():
    fit = api.fit(BY_BRAND | {"attributes": {"price": "price"}}, shop(items=12))
    found = api.scenario(fit, scenarios={"s": {"set": {"brand": {"B": '"G"'}}}})
    shares = found.scenarios.set_index("alternative")
    assert shares.base_share["G"] == shares.share["B"] == 0
    assert shares.share["G"] == approx(shares.base_share["B"])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(("like", "changes"), [("i0", {}), ("i1", {"brand": '"A"'})])
def test_a_copy_counts_in_the_totals_of_its_group(like, changes):
    rows = shop(items=12)
    fit = api.fit(BY_BRAND, rows)
    addition = {"new": {"like": like, "set": changes | {"price": "price * 0.8"}}}
    copies = rows[rows.item == like].assign(item="new", brand="A", price=lambda f: f.price * 0.8)
    _, sales = sales_of_brand_a(fit, pd.concat([rows, copies]))
    assert api.scenario(fit, scenarios={"s": {"add": addition}}).totals.total.item() == approx(
        sales
    )


def test_new_data_without_their_counts_give_no_totals():
    rows = shop().assign(sold=lambda f: 3 * f.took)
    spec = shop_spec({"choice": None, "counts": "sold", "group": "brand"})
    spec["scenarios"] = {"s": {"set": {"price": "price * 0.9"}}}
    fit, new = api.fit(spec | {"totals": {"revenue": "price"}}, rows), rows.drop(columns="sold")
    with pytest.raises(api.InputError, match=r"lacks data\.counts \(sold\), which the totals need"):
        api.scenario(fit, new)
    with pytest.warns(
        UserWarning, match=r"lacks data\.counts \(sold\), so its cases count equally"
    ):
        api.scenario(api.fit(spec, rows), new)

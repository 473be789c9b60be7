"""No figure rests on a coefficient that is not estimable. The data are simulated."""

import numpy as np
import pytest
from pytest import approx

from nnlogit_cli import api
from tests.helpers import by_name, trips, trips_spec

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

PRICED = {"wtp": True, "ratios": {"vot": {"of": "time", "per": "cost"}}, "characteristics": {}}
FASTER = {"s": {"set": {"time_a": "time_a - 0.5"}}}


def with_a_class(utility):
    """A fifth of the people have this utility."""

    def of_all(time, cost, income, person):
        return np.where(person % 5 == 0, utility(time, cost), -time - 0.5 * cost)

    spec = trips_spec({"respondent": "person"}, **PRICED)
    spec["models"] = {"m": {"utility": "linear", "classes": 2}}
    return api.fit(spec, trips(1800, repeats=12, utility=of_all), jobs=1)


def test_a_class_with_no_estimates_gives_no_surplus_but_keeps_its_probabilities():
    fit = with_a_class(lambda time, cost: np.c_[[50.0, 0, 0, 0]] + 0 * time)
    [model] = fit.record["models"]
    assert not by_name(model["coefficients"])["cost[class 2]"]["estimable"]
    forecast = api.scenario(fit, scenarios=FASTER).record
    [welfare] = forecast["welfare"]
    assert welfare["surplus_change"] is welfare["logsum_change"] is None
    assert all(
        row["change_low"] < row["change"] < row["change_high"] for row in forecast["scenarios"]
    )
    assert api.elasticities(fit).elasticities.elasticity.notna().all()
    ratios = by_name(model["ratios"])
    assert "vot[class 2]" not in ratios and "importance" not in model
    assert ratios["vot"]["estimate"] == approx(ratios["vot[class 1]"]["estimate"])
    assert ratios["vot"]["p05"] is ratios["vot"]["p95"] is None and "mean" not in ratios["vot"]


def test_a_class_that_only_shuns_one_alternative_still_gives_a_surplus():
    fit = with_a_class(lambda time, cost: np.c_[[0, 0, -50.0, 0]] - 0.2 * time - 2 * cost)
    [model] = fit.record["models"]
    assert [c["name"] for c in model["coefficients"] if not c["estimable"]] == ["asc[c,class 2]"]
    [welfare] = api.scenario(fit, scenarios=FASTER).record["welfare"]
    assert 0 < welfare["surplus_change_low"] < welfare["surplus_change_high"]
    ratios = by_name(model["ratios"])
    assert "vot[class 2]" in ratios and "wtp[asc[c],class 2]" not in ratios
    assert len(model["importance"]) == 2


def test_the_effect_of_a_rare_level_with_no_estimate_is_left_out():
    frame = trips(600)
    for mode in "abcd":
        frame[f"seat_{mode}"] = np.where((frame.index + ord(mode)) % 3, "hard", "soft")
    frame.loc[frame.query("mode != 'a'").index[:3], "seat_a"] = "wet"
    attributes = {"time": "time_{alt}", "cost": "cost_{alt}", "seat": "category(seat_{alt})"}
    fit = api.fit(trips_spec(attributes=attributes, **PRICED), frame)
    with pytest.warns(UserWarning, match="effects are left out where they depend"):
        rows = api.elasticities(fit).elasticities
    assert rows.marginal_effect.isna().tolist() == (rows.to == "wet").tolist()
    scenarios = FASTER | {"wet": {"set": {"seat_a": '"wet"'}}}
    forecast = api.scenario(fit, scenarios=scenarios)
    assert forecast.welfare.surplus_change.isna().tolist() == [False, True]
    assert "not estimable (seat=wet)" in forecast.welfare.no_surplus[1]
    of_a = forecast.scenarios.query("alternative == 'a'")
    assert of_a.share.notna().all() and of_a.share_low.isna().tolist() == [False, True]
    assert "not estimable" in str(fit) + str(forecast) + str(api.elasticities(fit))

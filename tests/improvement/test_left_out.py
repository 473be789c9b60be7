"""No figure rests on a slope that the data do not measure. The data are simulated."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from nnlogit_cli import api
from tests.helpers import by_name, trips, trips_spec

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RELEASED = Path(__file__).parents[1] / "study" / "released" / "version-2-decay"
SPEC = trips_spec(
    signs={"time": "negative", "cost": "negative"},
    ratios={"vot": {"of": "time", "per": "cost"}},
    totals={"revenue": {"a": "cost_a"}},
    scenarios={
        "a_dearer": {"set": {"cost_a": "cost_a * 1.2", "time_b": "time_b * 2"}},
        "a_copy": {"add": {"e": {"like": "a", "set": {"cost_a": "cost_a / 2"}}}},
        "a_fares": {
            "set": {"cost_a": "cost_a * f"},
            "sweep": {"f": {"from": 0.5, "to": 2, "steps": 2}},
            "maximise": "revenue",
        },
        "b_dearer": {"set": {"cost_b": "cost_b * 1.2"}},
    },
    models={"linear": {"utility": "linear"}, "improved": {"utility": "improved"}},
)


@pytest.fixture(scope="module")
def frame():
    """The cost of a attracts a little, against its sign."""
    return trips(4000, utility=lambda t, c, i, p: -t - np.c_[[-0.2, 2, 2, 2]] * (c - 1.5))


@pytest.fixture(scope="module")
def saved(frame, tmp_path_factory):
    path = tmp_path_factory.mktemp("left_out") / "fit.json"
    api.fit(SPEC, frame, models=["improved"], jobs=1).save(path)
    return path


def test_the_term_is_left_out_and_it_says_so(saved, frame):
    [model] = api.fit(saved, frame).record["models"]
    assert [c["name"] for c in model["coefficients"] if "cost" in c["name"]] == ["cost[b,c,d]"]
    assert model["parameters"] == len(model["coefficients"])
    assert "It leaves out cost[a]" in " ".join(model["notes"])
    assert by_name(model["ratios"])["vot"]["estimate"] == pytest.approx(0.5, abs=0.06)


def test_only_the_elasticities_that_need_it_are_withheld(saved, frame):
    rows = api.elasticities(saved, frame).elasticities
    assert (rows.elasticity.isna() == (rows.column == "cost_a")).all()


def test_no_forecast_of_a_change_in_it_is_given_and_no_surplus(saved, frame):
    forecast = api.scenario(saved, frame)
    for rows in (forecast.scenarios, forecast.totals):
        assert (rows.change.isna() == rows.scenario.str.startswith("a_")).all()
    assert forecast.record["optima"] == []
    assert forecast.welfare.surplus_change.isna().all()
    assert forecast.welfare.no_surplus.str.contains("not measured").all()


def test_its_answers_are_listed_as_not_measured_and_the_written_spec_says_so(frame, folder):
    result = api.improve(SPEC, frame, path="better.yaml", network=False, folds=2, jobs=1)
    answers = by_name(result.record["answers"])
    for name in ("elasticity[cost,a]", "a_dearer[revenue]"):
        assert answers[name]["estimate"] is None
        assert "cost[a]" in answers[name]["reason"]
    assert answers["b_dearer[b]"]["measured"]
    text = Path("better.yaml").read_text()
    assert "It leaves out cost[a]" in text
    entry = yaml.safe_load(text)["models"]["improved_2"]
    assert "fixed" not in entry
    assert "cost" not in entry["utilities"].get("a", "") + entry["common"]


def test_a_needless_form_of_an_attribute_is_not_missed():
    attributes = {"time": "time_{alt}", "logged": "log(time_{alt})", "cost": "cost_{alt}"}
    data = trips(4000, utility=lambda t, c, i, p: -3 * np.log(t) + 0.3 * t - 2 * np.log(c))
    result = api.fit(SPEC | {"attributes": attributes}, data, models=["improved"], jobs=1)
    assert "time" not in result.coefficients.name.tolist()
    assert api.elasticities(result).elasticities.elasticity.notna().all()


def test_a_slope_within_a_standard_error_of_0_is_not_kept():
    def utility(time, cost, income, person):
        return -3 * np.log(time)

    for seed in range(4):
        result = api.fit(SPEC, trips(1500, seed, utility=utility), models=["improved"], jobs=1)
        assert (result.coefficients.query("name.str.contains('cost')").t < -1).all()


def test_a_fit_saved_with_assumed_slopes_gives_no_figure_that_rests_on_them():
    """Its slope in time is exp(-time / 50) and an assumed line, which is all that is left of it on
    very long trips."""
    cases = pd.read_csv(RELEASED / "simulated_trips.csv")[["time_a", "time_b", "time_c"]]
    for minutes, is_measured in ((0, True), (400, False)):
        rows = api.elasticities(RELEASED / "fit.json", cases + minutes, models=["improved"])
        assert (rows.elasticities.elasticity.notna() == is_measured).all()
    far = api.predict(RELEASED / "fit.json", cases + 400, models=["improved"]).predictions
    assert far.probability.notna().all()

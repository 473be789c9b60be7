"""Tests and intervals of coefficients, weighted fits, and what a saved fit says of respondents."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.stats import norm

from nnlogit_cli import api
from tests.helpers import TRAVELMODE, by_name, trips, trips_spec

OLD_FIT = Path(__file__).parent / "released" / "version-1" / "fit.json"
MIXED = {"mixed": {"utility": "linear", "random": {"time": "normal"}, "draws": 32}}


def test_p_values_and_intervals_follow_from_the_errors():
    found = api.fit(TRAVELMODE, models=["linear"]).coefficients
    assert found.p_value.tolist() == approx(2 * norm.sf(abs(found.estimate / found.se)))
    low, high = norm.interval(0.95, found.estimate, found.se)
    assert (found.low.tolist(), found.high.tolist()) == (approx(low), approx(high))


def test_a_weighted_fit_says_so_and_has_no_classical_error():
    frame = trips(200).assign(w=[1, 3] * 100)
    result = api.fit(trips_spec({"weight": "w"}), frame)
    [model] = result.record["models"]
    assert (model["weighted"], model["effective_n"]) == (True, approx(400**2 / 1000))
    assert {c["se_classic"] for c in model["coefficients"]} == {None}
    assert "weighted by data.weight, and its effective sample is 160 cases" in result.render()
    assert "classical" not in result.render()


@pytest.mark.parametrize("data", [{"count": "n"}, {"weight": "same"}])
def test_counts_and_equal_weights_keep_the_classical_error(data):
    result = api.fit(trips_spec(data), trips(200).assign(n=[1, 3] * 100, same=7))
    assert result.record["models"][0]["weighted"] is False
    assert result.coefficients.se_classic.notna().all()


def test_bootstrap_intervals_of_coefficients_are_near_the_wald_intervals():
    frame = trips(600)
    wald = api.fit(trips_spec(), frame).coefficients
    result = api.fit(trips_spec(), frame, bootstrap=200, jobs=1)
    assert set(result.coefficients.interval) == {"bootstrap, 200 draws"}
    for end in ("low", "high"):
        gaps = abs(result.coefficients[end] - wald[end]) / wald.se
        assert 0 < gaps.min() < gaps.max() < 0.7
    assert "95% interval" in result.render(table="coefficients")


def test_bootstrap_intervals_are_shown_for_segments():
    result = api.fit(trips_spec(), trips(300), by="income > 0", bootstrap=40, jobs=1)
    assert "linear pooled" in result.render(table="intervals")


def test_bootstrap_says_why_a_network_gets_no_interval():
    spec = trips_spec(models={"net": {"utility": "ann", "nodes": 2, "epochs": 3}})
    with pytest.warns(UserWarning, match="--bootstrap: net has no ratio"):
        api.fit(spec, trips(100), bootstrap=50, jobs=1)


def test_conditional_means_come_from_the_data_and_are_never_saved(nnlogit):
    frame = trips(300, repeats=5).assign(person=lambda f: "someone" + f.person.astype(str))
    frame.to_csv("trips.csv", index=False)
    spec = trips_spec({"path": "trips.csv", "respondent": "person"}, models=MIXED)
    Path("spec.yaml").write_text(json.dumps(spec))
    [fresh] = nnlogit("fit", "spec.yaml", "--save", "fit.json", "--format", "json").json["models"]
    assert "someone" not in Path("fit.json").read_text()
    assert "conditional_means" not in Path("fit.json").read_text()

    nnlogit("fit", "fit.json", "--table", "conditional_means", "--format", "csv", "-o", "means.csv")
    again, then = pd.read_csv("means.csv"), by_name(fresh["conditional_means"], "respondent")
    assert again.means_time.tolist() == approx([then[p]["means"]["time"] for p in again.respondent])
    assert api.fit("fit.json").conditional_means.means_time.tolist() == approx(again.means_time)
    assert "someone59" in nnlogit("fit", "fit.json", "--table", "conditional_means").out

    Path("trips.csv").unlink()
    [stored] = nnlogit("fit", "fit.json", "--format", "json").json["models"]
    del fresh["conditional_means"]
    assert stored == fresh
    assert "--data" in nnlogit("fit", "fit.json", "--table", "conditional_means", status=2).err


def test_an_old_fit_loses_its_respondents_when_it_is_saved_again(nnlogit):
    assert "conditional_means" in OLD_FIT.read_text()
    nnlogit("fit", OLD_FIT, "--save", "new.json", "--jobs", 1)
    assert "conditional_means" not in Path("new.json").read_text()


def test_an_old_weighted_fit_prints_p_values_and_no_classical_error(nnlogit):
    model = by_name(nnlogit("fit", OLD_FIT, "--format", "json").json["models"])["linear"]
    cost = by_name(model["coefficients"])["cost"]
    assert (model["weighted"], cost["se_classic"]) == (True, None)
    assert np.log(cost["p_value"]) == approx(np.log(2 * norm.sf(abs(cost["t"]))))


def test_an_old_fits_ratio_is_worked_out_again_where_a_column_enters_twice(nnlogit):
    shutil.copytree(Path(__file__).parent / "column_twice", ".", dirs_exist_ok=True)
    [model] = nnlogit("fit", "fit.json", "--format", "json").json["models"]
    b = {c["name"]: c["estimate"] for c in model["coefficients"]}
    [ratio] = model["ratios"]
    time = b["log_time"] / (ratio["estimate"] * b["cost"] - b["time"])
    assert 1 < time < 2  # where the whole slope, time + log_time / t, has its median
    Path("simulated_trips.csv").unlink()
    assert "Give the data with --data" in nnlogit("fit", "fit.json").err

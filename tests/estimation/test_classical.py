"""Linear and nested logits. The real-data values are those of Biogeme, mlogit, xlogit and larch."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from nnlogit_cli import api
from nnlogit_cli.estimation.fixed_coefficients import fit as classical
from nnlogit_cli.example_data import CITIES, MODES, commuter
from tests.estimation.fitting import assert_recovers, column, example, fit
from tests.helpers import COMMUTER, TRAVELMODE, by_name, public, swissmetro, trips, trips_spec

GROUND = {"ground": ["train", "bus", "car"]}


def test_travelmode_linear():
    record = fit(example(TRAVELMODE))
    cost = record["coefficients"]["cost"]
    assert record["log_likelihood"] == approx(-199.1284, abs=1e-3)
    assert (cost["estimate"], cost["se_classic"], cost["se"]) == approx(
        (-0.0155015, 0.0044080, 0.0049476), abs=1e-6
    )


def test_travelmode_in_both_normalisations():
    rum = fit(example(TRAVELMODE), nests=GROUND)
    ground = rum["coefficients"]["lambda[ground]"]
    assert rum["log_likelihood"] == approx(-194.9439, abs=1e-3)
    assert (ground["estimate"], ground["se_classic"]) == approx((0.51708, 0.12631), abs=1e-4)
    assert ground["t_against_1"] == approx((ground["estimate"] - 1) / ground["se"])
    unscaled = fit(example(TRAVELMODE), nests={"fly": ["air"]} | GROUND, normalisation="unscaled")
    assert unscaled["log_likelihood"] == approx(-193.6561, abs=1e-3)
    assert column(unscaled)[-2:] == approx([0.58601, 0.38896], abs=1e-4)
    assert (rum["utility_maximising"], unscaled["utility_maximising"]) == (True, False)


def test_swissmetro_with_three_kinds_of_error():
    record = fit(swissmetro())
    time = record["coefficients"]["time"]
    assert record["log_likelihood"] == approx(-5331.252, abs=1e-3)
    assert (time["se_classic"], time["se_robust"], time["se"]) == approx(
        (0.056883, 0.104254, 0.237727), abs=2e-5
    )
    nested = fit(swissmetro(), nests={"existing": ["train", "car"]})
    assert nested["log_likelihood"] == approx(-5236.900, abs=1e-3)


def test_modecanada_reaches_the_top_of_a_flat_likelihood():
    data = {"layout": "long", "case": "case", "alternative": "alt", "choice": "choice"}
    spec = {
        "data": data | {"path": str(public("modecanada.csv"))},
        "alternatives": ["car", "train", "air", "bus"],
        "attributes": {name: name for name in ("cost", "ivt", "ovt", "freq")},
        "characteristics": {"income": "income"},
    }
    assert fit(spec)["log_likelihood"] == approx(-2711.824, abs=1e-3)
    nested = fit(spec, nests=GROUND)
    assert nested["log_likelihood"] == approx(-2709.990, abs=1e-3)
    assert nested["coefficients"]["asc[bus]"]["estimate"] == approx(-2.3130, abs=1e-3)


@pytest.mark.parametrize("nests", [{}, {"nests": {"n": ["a", "d"]}}])
def test_a_count_is_that_many_rows(nests):
    frame = trips(200).assign(times=1 + np.arange(200) % 3)
    counted = fit(trips_spec({"count": "times"}), frame, **nests)
    repeated = fit(trips_spec(), frame.loc[frame.index.repeat(frame.times)], **nests)
    for key in ("estimate", "se_classic", "se"):
        assert column(counted, key) == approx(column(repeated, key), rel=1e-5)
    assert counted["bic"] == approx(repeated["bic"])


def test_clustered_errors_gain_nothing_from_a_person_repeating_themselves():
    frame, spec = trips(200), trips_spec({"respondent": "person"})
    thrice = fit(spec, pd.concat([frame] * 3))
    assert column(thrice, "se") == approx(column(fit(spec, frame), "se_robust"), rel=1e-5)


def test_fixed_values():
    frame, nests = trips(), {"n": ["a", "b"]}
    plain = fit(trips_spec(), frame)
    held = fit(trips_spec(), frame, nests=nests, fixed={"lambda[n]": 1})
    assert column(held)[:-1] == approx(column(plain), abs=1e-7)
    assert held["parameters"] == plain["parameters"]
    offset = fit(trips_spec(), frame, fixed={"time": plain["coefficients"]["time"]["estimate"]})
    assert column(offset) == approx(column(plain), abs=1e-7)
    assert offset["coefficients"]["time"]["se"] is None


def test_a_shared_lambda_makes_the_two_normalisations_one_model():
    settings = {"nests": {"x": ["a", "b"], "y": ["c", "d"]}, "shared_lambda": True}
    rum, unscaled = (
        fit(trips_spec(), trips(), **settings, normalisation=form) for form in ("rum", "unscaled")
    )
    assert unscaled["log_likelihood"] == approx(rum["log_likelihood"])
    assert column(unscaled)[:-1] * column(unscaled)[-1] == approx(column(rum)[:-1], abs=1e-5)
    assert unscaled["utility_maximising"] == rum["utility_maximising"]


@pytest.mark.parametrize("nests", [{}, {"nests": {"n": ["a", "d"]}}])
def test_a_start_from_a_sample_ends_at_the_same_maximum(monkeypatch, nests):
    frame = trips(4000)
    direct = fit(trips_spec(), frame, **nests)
    monkeypatch.setattr(classical, "_SAMPLE", 500)
    warmed = fit(trips_spec(), frame, **nests)
    assert column(warmed) == approx(column(direct), abs=1e-7)
    assert column(warmed, "se") == approx(column(direct, "se"), rel=1e-3)


@pytest.mark.parametrize(
    ("name", "model"), [("Sydney", "nested"), ("Melbourne", "nested_melbourne")]
)
def test_a_large_simulated_sample_gives_back_table_6(name, model):
    spec, city = example(COMMUTER) | {"split": {}}, CITIES[name]
    frame = pd.DataFrame(commuter(100_000, seed=2)).query("city == @name")
    record = fit(spec, frame, **spec["models"][model])
    times = {"car_time": city.car_time, "transit_time": city.transit_time}
    truth = times if name == "Sydney" else {"time": city.car_time}
    truth |= {"cost": city.cost, "parking": city.parking, "access": city.access}
    truth |= {
        f"asc[{mode}]": value for mode, value in zip(MODES, city.constants, strict=True) if value
    }
    truth |= dict(zip(list(record["coefficients"])[-2:], city.lambdas, strict=True))
    assert_recovers(record, truth)
    assert record["coefficients"]["cost"]["se"] < 0.015


@pytest.mark.parametrize(
    ("coefficients", "values"),
    [
        (
            {"cost": -0.59985, "car_time": -0.07258, "transit_time": -0.06809, "access": -0.04082},
            [7.26, 6.81, 4.08],
        ),
        (
            {"cost": -0.52395, "car_time": -0.06759, "transit_time": -0.08708, "access": -0.03625},
            [7.74, 9.97, 4.15],
        ),
        ({"cost": -0.78084, "time": -0.05858, "access": -0.03759}, [4.50, 2.89]),
    ],
)
def test_table_6_gives_the_papers_eight_values_of_time(coefficients, values):
    model = {"utility": "linear", "use": list(coefficients), "fixed": coefficients}
    [record] = api.fit(example(COMMUTER) | {"models": {"m": model}}).record["models"]
    ratios = by_name(record["ratios"])
    assert [ratios[f"value_of_{name}"]["estimate"] for name in list(coefficients)[1:]] == approx(
        values, abs=0.005
    )


@pytest.mark.parametrize(
    "settings",
    [
        {"specific": ["time"]},
        {"nests": {"n": ["a", "b"]}, "normalisation": "unscaled"},
        {"random": {"cost": "normal"}, "draws": 20},
    ],
)
def test_variables_far_from_0_move_only_the_constants(settings):
    frame, far = trips(600, repeats=4), 1e6
    near = trips_spec({"respondent": "person"}, base="c")
    times = {mode: f"time_{mode}" for mode in "abcd"} | {"b": f"time_b + {far}"}
    moved = near | {
        "attributes": {"time": times, "cost": "cost_{alt}"},
        "characteristics": {"income": f"income + {far}"},
    }
    first, second = fit(near, frame, **settings), fit(moved, frame, **settings)
    assert second["choice_log_likelihood"] == approx(first["choice_log_likelihood"], abs=1e-3)
    for key in ("estimate", "se"):
        assert column(second, key)[3:] == approx(column(first, key)[3:], rel=1e-3, abs=1e-4)
    constant, income = (second["coefficients"][name] for name in ("asc[a]", "income[a]"))
    assert constant["se"] == approx(far * income["se"], rel=1e-3)

"""A variable far from 0, such as a date, fits alike in each utility that is linear in theta."""

import numpy as np
import pytest
from pytest import approx

from nnlogit_cli import api
from nnlogit_cli.errors import EstimationError
from tests.data.shops import shop, shop_spec
from tests.estimation.fitting import column, fit
from tests.estimation.test_ordered import SPEC as LEVELS_SPEC
from tests.estimation.test_ordered import levels
from tests.helpers import by_name, trips, trips_spec

ORIGINS = [202_400, 20_240_000]
CASES = 1500
MONTH = np.random.default_rng(5).integers(1, 13, CASES)
NESTS = {"nests": {"n": ["a", "b"]}}
KERNELS = {
    "logit": {},
    "nested": NESTS,
    "unscaled": NESTS | {"normalisation": "unscaled"},
}
SPEC = trips_spec({"respondent": "person"}, characteristics={"date": "date"})
# The linear model, with its parameters in the same order.
FORMULA = {
    "utility": "formula",
    "parameters": ["asc_b", "asc_c", "asc_d", "b_time", "b_cost", "date_b", "date_c", "date_d"],
    "utilities": {"a": "b_time * time + b_cost * cost"}
    | {j: f"asc_{j} + b_time * time + b_cost * cost + date_{j} * date" for j in "bcd"},
}


def dated_trips(origin, time_utility=np.negative):
    def utility(time, cost, *_):
        trends = np.outer([0, 0.2, -0.2, 0.4], MONTH - 6)
        return time_utility(time) - 0.5 * cost + trends

    return trips(CASES, repeats=3, utility=utility).assign(date=MONTH + origin)


def assert_same_fit(first, second, start=0, rel=1e-6):
    """`start` skips the constants, which move with the origin."""
    assert first["log_likelihood"] == approx(second["log_likelihood"], abs=1e-5)
    for key in ("estimate", "se", "se_classic"):
        assert column(first, key)[start:] == approx(column(second, key)[start:], rel=rel)


def improved(frame, kernel):
    models = {"linear": {"utility": "linear"} | kernel, "m": {"utility": "improved"}}
    [record] = api.fit(SPEC | {"models": models}, frame, models=["m"], jobs=1).record["models"]
    return record | {"coefficients": by_name(record["coefficients"])}


@pytest.mark.parametrize("origin", ORIGINS)
@pytest.mark.parametrize("kernel", KERNELS.values(), ids=KERNELS)
def test_linear_formula_and_improved_give_one_fit(kernel, origin):
    frame = dated_trips(origin)
    linear = fit(SPEC, frame, **kernel)
    assert_same_fit(linear, fit(SPEC, dated_trips(0), **kernel), start=3)
    assert_same_fit(fit(SPEC, frame, **FORMULA, **kernel), linear)
    assert_same_fit(improved(frame, kernel), linear)


@pytest.mark.parametrize("origin", ORIGINS)
@pytest.mark.parametrize("kernel", [{}, NESTS], ids=["logit", "nested"])
def test_the_search_keeps_a_date_beside_the_terms_that_it_finds(kernel, origin):
    near, far = (dated_trips(own, lambda time: -4 * np.log(time)) for own in (0, origin))
    found = improved(far, kernel)
    assert {"log(time)", "date[b]", "date[c]", "date[d]"} <= found["coefficients"].keys()
    assert_same_fit(found, improved(near, kernel), start=3)


@pytest.mark.parametrize("origin", ORIGINS)
def test_many_constants_give_the_fit_of_a_row_for_each(origin, monkeypatch, tmp_path):
    rows = shop(CASES, items=40)
    rows["date"] = (MONTH[rows.case] + origin) * rows.brand.isin(["A", "B"])
    spec = shop_spec({"alternative": "item"}, attributes={"price": "price", "date": "date"})
    with_rows = fit(spec, rows)
    monkeypatch.setattr("nnlogit_cli.data.layout.choice_sets.FEW_CELLS", 0)
    api.fit(spec | {"models": {"m": {"utility": "linear"}}}, rows).save(tmp_path / "fit.json")
    assert "labelled linear" in (tmp_path / "fit.json").read_text()
    looked_up = fit(spec, rows)
    in_order = {name: looked_up["coefficients"][name] for name in with_rows["coefficients"]}
    assert_same_fit(looked_up | {"coefficients": in_order}, with_rows, rel=1e-4)


def test_a_constant_that_alternatives_share_makes_up_for_their_date():
    utilities = {"a": "b_time * time", "d": "asc_d + b_time * time"}
    utilities |= dict.fromkeys("bc", "asc_public + b_time * time + b_date * date")
    formula = {
        "utility": "formula",
        "parameters": ["asc_public", "asc_d", "b_time", "b_date"],
        "utilities": utilities,
    }
    near, far = (fit(SPEC, dated_trips(origin), **formula) for origin in (0, ORIGINS[1]))
    assert_same_fit(far, near, start=1)


def test_a_date_in_the_utility_that_has_no_constant_moves_all_the_constants():
    formula = {
        "utility": "formula",
        "parameters": ["asc_{alt}", "b_time", "b_date"],
        "fixed": {"asc_a": 0},
        "utilities": dict.fromkeys("bcd", "asc_{alt} + b_time * time")
        | {"a": "asc_a + b_time * time + b_date * date"},
    }
    near, far = (fit(SPEC, dated_trips(origin), **formula) for origin in (0, ORIGINS[1]))
    assert_same_fit(far, near, start=4)
    moves = np.array([0, 1, 1, 1, 0, 0]) * ORIGINS[1] * column(near)[-1]
    assert column(far) == approx(column(near) + moves)


@pytest.mark.parametrize(
    "limit", [{"fixed": {"asc_b": 0.5}}, {"parameters": {"asc_b": {"lower": 0.5}}}]
)
def test_a_constant_that_is_fixed_or_bounded_is_not_moved(limit):
    declared = dict.fromkeys(FORMULA["parameters"], 0) | limit.get("parameters", {})
    found = fit(SPEC, dated_trips(100), **FORMULA | limit | {"parameters": declared})
    assert found["coefficients"]["asc_b"]["estimate"] == 0.5
    linear = fit(SPEC, dated_trips(100), fixed={"asc[b]": 0.5})
    assert column(found) == approx(column(linear), rel=1e-6)


@pytest.mark.parametrize("kernel", [{}, NESTS], ids=["logit", "nested"])
def test_a_date_moves_only_the_constants_in_wtp_space(kernel):
    spec = SPEC | {"money": "cost", "attributes": {"time": "time_{alt}", "cost": "cost_{alt} + 50"}}
    near, far = (fit(spec, dated_trips(o), space="wtp", **kernel) for o in (0, ORIGINS[1]))
    assert_same_fit(far, near, start=3)
    assert column(far)[:3] == approx(column(near)[:3] - ORIGINS[1] * column(near)[5:8])


def test_an_ordered_formula_is_the_ordered_linear_model():
    frame = levels(400)
    frame["w"] += ORIGINS[1]
    formula = {"utility": "formula", "parameters": ["bx", "bw"], "utilities": "bx * x + bw * w"}
    written = fit(LEVELS_SPEC, frame, ordered=True, **formula)
    assert_same_fit(written, fit(LEVELS_SPEC, frame, ordered=True))


def test_a_mixed_formula_is_the_mixed_linear_model():
    frame = dated_trips(ORIGINS[1])
    written = fit(SPEC, frame, **FORMULA, random={"b_cost": "normal"}, draws=20)
    linear = fit(SPEC, frame, random={"cost": "normal"}, draws=20)
    assert_same_fit(written, linear, rel=1e-3)


def test_large_data_are_centred_before_their_steps_in_single_precision(monkeypatch):
    frame = dated_trips(ORIGINS[1])
    direct = fit(SPEC, frame, **FORMULA)
    monkeypatch.setattr("nnlogit_cli.estimation.fixed_coefficients.fit._SAMPLE", 100)
    monkeypatch.setattr("nnlogit_cli.estimation.fixed_coefficients.fit._CASES_A_PARAMETER", 1)
    assert_same_fit(fit(SPEC, frame, **FORMULA), direct, rel=1e-4)


def test_a_date_that_all_alternatives_share_is_refused_for_that():
    spec = SPEC | {"attributes": {"time": "time_{alt}", "when": "date"}, "characteristics": {}}
    with pytest.raises(EstimationError, match="when never differs between a case's"):
        fit(spec, dated_trips(ORIGINS[0]))

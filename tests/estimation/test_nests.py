"""Deep nests and cross-nests, from simulated truth and from published estimates."""

import numpy as np
import pytest

from nnlogit_cli import api
from nnlogit_cli.errors import EstimationError, InputError
from tests.estimation.fitting import assert_recovers, fit
from tests.helpers import swissmetro, trips, trips_spec

DEEP = {"outer": ["b", "inner"], "inner": ["c", "d"]}
CROSSED = {"cross_nested": True, "nests": {"one": ["a", "b"], "two": ["b", "c", "d"]}}
SPEC = trips_spec(characteristics={})


def deep_odds(y):
    """y dG/dy, for G = a + (b^(1/0.7) + (c^(1/0.35) + d^(1/0.35))^(0.35/0.7))^0.7."""
    inner = y[2:] ** (1 / 0.35)
    outer = np.array([y[1] ** (1 / 0.7), inner.sum(axis=0) ** 0.5])
    b, rest = outer * outer.sum(axis=0) ** -0.3
    return np.array([y[0], b, *(rest * inner / inner.sum(axis=0))])


def crossed_odds(y):
    parts = [(np.array([1, 0.3, 0, 0]), 0.4), (np.array([0, 0.7, 1, 1]), 0.5)]
    terms = [((alphas[:, None] * y) ** (1 / scale), scale) for alphas, scale in parts]
    return sum(own * own.sum(axis=0) ** (scale - 1) for own, scale in terms)


def simulated(odds, cases):
    frame = trips(cases)
    time, cost = (frame.filter(like=name).to_numpy().T for name in ("time_", "cost_"))
    y = np.exp(np.array([[0], [0.5], [0], [0.2]]) - time - 0.5 * cost)
    y[3] *= frame.has_d.to_numpy()
    below = odds(y).cumsum(axis=0)
    chosen = (np.random.default_rng(1).random(cases) * below[-1] > below).sum(axis=0)
    return frame.assign(mode=np.array([*"abcd"])[chosen])


def test_a_nest_inside_a_nest_is_recovered():
    record = fit(SPEC, simulated(deep_odds, 8000), nests=DEEP)
    assert_recovers(record, {"time": -1, "lambda[outer]": 0.7, "lambda[inner]": 0.35})
    assert record["utility_maximising"]


def test_a_child_above_its_parent_is_marked():
    record = fit(SPEC, trips(), nests=DEEP, fixed={"lambda[outer]": 0.5, "lambda[inner]": 0.6})
    assert "above lambda[outer]" in record["inconsistency"]


@pytest.mark.parametrize("fixed", [{}, {"alpha[b,two]": 0.7}])
def test_cross_nests_are_recovered(fixed):
    record = fit(SPEC, simulated(crossed_odds, 8000), **CROSSED, fixed=fixed)
    assert_recovers(record, {"time": -1, "asc[b]": 0.5, "lambda[one]": 0.4, "lambda[two]": 0.5})
    one, two = (record["coefficients"][f"alpha[b,{nest}]"] for nest in ("one", "two"))
    assert one["estimate"] + two["estimate"] == pytest.approx(1)
    assert record["parameters"] == 8 - len(fixed)
    if not fixed:
        assert_recovers(record, {"alpha[b,one]": 0.3, "alpha[b,two]": 0.7})
        assert one["se"] == pytest.approx(two["se"])


@pytest.mark.parametrize(
    "settings",
    [
        {"utility": "nn1", "annealing": {"chains": 2}},
        {"utility": "monotone", "nodes": 2, "starts": 1, "penalty": 2},
        {"utility": "ann", "nodes": 2, "epochs": 5},
    ],
)
def test_a_network_keeps_its_alphas_whatever_the_order_of_alternatives(settings):
    backwards = SPEC | {"alternatives": dict(reversed(SPEC["alternatives"].items()))}
    fixed = {"lambda[one]": 0.4, "lambda[two]": 0.5}
    record = fit(backwards, simulated(crossed_odds, 600), **CROSSED, **settings, fixed=fixed)
    one, two = (record["coefficients"][f"alpha[b,{nest}]"]["estimate"] for nest in ("one", "two"))
    assert 0 <= one == pytest.approx(1 - two) and two >= 0
    assert record["rho2"] > (0 if settings["utility"] == "ann" else 0.2)


def test_an_alpha_of_0_gives_the_nested_logit():
    frame = simulated(crossed_odds, 1000)
    crossed = fit(SPEC, frame, **CROSSED, fixed={"alpha[b,one]": 0, "lambda[one]": 0.5})
    nested = fit(SPEC, frame, nests={"two": ["b", "c", "d"]})
    assert crossed["log_likelihood"] == pytest.approx(nested["log_likelihood"], abs=1e-6)


def test_swissmetro_agrees_with_biogeme():
    nests = {"existing": ["train", "car"], "public": ["train", "sm"]}
    record = fit(swissmetro(), cross_nested=True, nests=nests)
    assert record["log_likelihood"] == pytest.approx(-5214.049, abs=0.002)
    alpha = record["coefficients"]["alpha[train,existing]"]
    assert alpha["estimate"] == pytest.approx(0.4951, abs=0.001)


def test_likelihood_ratios_are_given_only_where_they_hold():
    models = {
        "logit": {},
        "two": {"nests": {"all": ["b", "c", "d"]}},
        "deep": {"nests": DEEP},
        "crossed": CROSSED,
        "half": CROSSED | {"fixed": {"alpha[b,one]": 0.5}},
    }
    spec = SPEC | {"models": {name: {"utility": "linear"} | own for name, own in models.items()}}
    tests = api.compare(spec, simulated(crossed_odds, 1500), folds=2, jobs=1).likelihood_ratios
    assert set(zip(tests.restricted, tests.general, tests.degrees_of_freedom, strict=True)) == {
        ("logit", "two", 1),
        ("logit", "deep", 2),
        ("two", "deep", 1),
        ("half", "crossed", 1),
    }


@pytest.mark.parametrize("settings", [{"nests": DEEP}, CROSSED])
def test_a_saved_fit_forecasts_a_twin(settings, tmp_path):
    frame = simulated(crossed_odds, 1000)
    result = api.fit(SPEC | {"models": {"m": {"utility": "linear"} | settings}}, frame, jobs=1)
    result.save(tmp_path / "fit.json")
    twin = {"twin": {"add": {"e": {"like": "b"}}}}
    fresh, saved = (
        api.scenario(source, frame, twin).scenarios.set_index("alternative")
        for source in (result, tmp_path / "fit.json")
    )
    np.testing.assert_allclose(fresh.share, saved.share)
    assert saved.share["e"] == pytest.approx(saved.share["b"])
    as_logit = saved.base_share["b"] * 2 / (1 + saved.base_share["b"])
    assert saved.base_share["b"] < 2 * saved.share["e"] < as_logit


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"nests": {"x": ["a", "y"], "y": ["b", "x"]}}, "y is inside x is inside y"),
        ({"nests": {"x": ["a", "z"], "y": ["b", "z"], "z": ["c", "d"]}}, "nest z is listed twice"),
        ({"nests": {"outer": ["b", "iner"], "inner": ["c", "d"]}}, "Did you mean inner"),
        ({"nests": CROSSED["nests"]}, "add cross_nested: true"),
        ({"nests": DEEP, "cross_nested": True}, "no alternative is in two nests"),
        ({"nests": DEEP, "shared_lambda": True}, "parent's lambda has no effect"),
        (CROSSED | {"normalisation": "unscaled"}, "no unscaled form"),
        (CROSSED | {"fixed": {"alpha[b,one]": 0.5, "alpha[b,two]": 0.6}}, "would make it 1.1"),
        (CROSSED | {"fixed": {"alpha[b,one]": -0.1}}, "between 0 and 1"),
    ],
)
def test_faulty_nests_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        fit(SPEC, trips(), **settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"nests": {"outer": ["inner"], "inner": ["c", "d"]}}, r"lambda\[outer\] is not ident"),
        (CROSSED | {"fixed": {"alpha[b,one]": 0}}, r"lambda\[one\] is not identified"),
        (CROSSED | {"fixed": {"lambda[one]": 1, "lambda[two]": 1}}, r"b,two\] are not ident"),
    ],
)
def test_what_is_not_identified_is_named(settings, message):
    with pytest.raises(EstimationError, match=message):
        fit(SPEC, trips(), **settings)

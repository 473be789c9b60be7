"""Written utilities against the same arithmetic in NumPy, and against differences."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nnlogit_cli.errors import InputError
from nnlogit_cli.models.mixtures.at_nodes import _OneRespondentAtATime, utility_at_nodes
from tests.helpers import trips, trips_spec
from tests.models.building import build
from tests.models.test_gradients import UTILITIES, differences

FRAME = trips(12, repeats=3).assign(has_d=1)
TIME, COST = (FRAME[[f"{x}_{mode}" for mode in "abcd"]].to_numpy().T for x in ("time", "cost"))


def written(utilities, parameters=("p", "q"), frame=FRAME, spec=None, **keys):
    settings = {"utility": "formula", "parameters": parameters, "utilities": utilities}
    model, data = build(spec or trips_spec(), frame, settings | keys)
    return model.utility, data


def value(utility, data, theta):
    return utility.forward(np.array([theta], float), utility.inputs(data))[0][0]


def assert_derivatives(utility, data, theta, step=1e-6):
    theta, inputs = np.array(theta, float), utility.inputs(data)
    dv = np.random.default_rng(0).normal(size=data.available.shape) * data.available

    def gradient(at):
        return utility.forward(at[None], inputs)[1](dv[None])[0]

    close = {"rtol": 1e-5, "atol": 1e-6}
    slope = differences(lambda at: (value(utility, data, at) * dv).sum(), theta, step)
    np.testing.assert_allclose(gradient(theta), slope, **close)
    np.testing.assert_allclose(utility.jacobian(theta, inputs).total(dv), slope, **close)
    hessian = utility.hessian(theta, inputs, dv)
    np.testing.assert_allclose(hessian, differences(gradient, theta, step), **close)


# Each is above 0 where its parts are.
FORMS = ["({} + {})", "({} * {})", "({} / {})", "min({}, {})", "max({}, 1.01 * {})"]
FORMS += ["exp(-{} / (1 + {}))", "log1p({} * {})", "sqrt({} + {})", "abs(-{} - {})"]
FORMS += ["log(2 + {}) / log10(2 + {})", "{} ** (1 / (1 + {}))", "where(income > 0, {}, {})"]
FORMS += ["boxcox(1 + {}, 1 / (1 + {}))"]


def combined(parts):
    def both(form, one, other):
        mine = "({} if income > 0 else {})" if form.startswith("where") else form
        return f"({mine.format(one[0], other[0])})", f"({form.format(one[1], other[1])})"

    return st.builds(both, st.sampled_from(FORMS), parts, parts)


LEAVES = [(name, name) for name in ("p", "q", "p", "q", "time", "1.5")] + [("cost_{alt}", "cost")]


@given(st.recursive(st.sampled_from(LEAVES), combined, max_leaves=6))
def test_any_formula_has_numpy_s_value_and_exact_derivatives(texts):
    utility, data = written(f"{texts[0]} + p * time - q")
    names = {name: getattr(np, name) for name in ("exp", "log", "log1p", "log10", "sqrt", "where")}
    names |= {"min": np.minimum, "max": np.maximum, "boxcox": lambda x, p: (x**p - 1) / p}
    names |= {"p": 0.7, "q": 1.3, "time": TIME, "cost": COST, "income": FRAME.income.to_numpy()}
    expected = eval(f"{texts[1]} + p * time - q", names)
    np.testing.assert_allclose(value(utility, data, [0.7, 1.3]), expected, atol=1e-12)
    assert_derivatives(utility, data, [0.7, 1.3])


@pytest.mark.parametrize("form", FORMS)
def test_each_operation_s_derivatives(form):
    form = "{} if income > 0 else {}" if form.startswith("where") else form
    assert_derivatives(*written(form.format("(p * time)", "(q * cost)")), [0.7, 1.3])


@pytest.mark.parametrize("power", [0, 1e-9, -9.99e-4, 1.001e-3, -2])
def test_box_cox_is_smooth_through_a_power_of_0(power):
    utility, data = written("p * boxcox(time, q)")
    expected = np.expm1(power * np.log(TIME)) / power if power else np.log(TIME)
    np.testing.assert_allclose(value(utility, data, [1, power]), expected, rtol=1e-14)
    assert_derivatives(utility, data, [0.8, power], step=1e-5)


@pytest.mark.parametrize("text", ["p * boxcox(time, q)", "p * time ** q", "(time / p) ** q"])
def test_a_power_of_0_values(text):
    utility, data = written(text, frame=FRAME.assign(time_a=0.0))
    assert value(utility, data, [1, 0.5])[0] == pytest.approx(-2 if "boxcox" in text else 0)
    assert_derivatives(utility, data, [0.8, 0.5])


def test_what_is_not_used_need_not_be_a_number():
    """In the branch not taken, and for an alternative that is not available."""
    frame = trips(12).assign(extra=lambda f: f.income.where(f.income > 0))
    text = "p * log(extra) if income > 0 else q * log(time - 0.1 * p) + boxcox(cost, -p)"
    utility, data = written(text, frame=frame)
    assert np.isfinite(value(utility, data, [1, 1])).all()
    assert_derivatives(utility, data, [0.8, 0.5])


def test_an_opt_out_has_only_the_terms_without_attributes():
    spec = trips_spec(alternatives={"a": {}, "b": {}, "c": {}, "d": {"opt_out": True}})
    text = "k_{alt} + p * boxcox(time, q) + p * log(cost_{alt})"
    utility, data = written(text, ["p", "q", "k_{alt}"], FRAME.drop(columns="cost_d"), spec)
    assert value(utility, data, [1, -1, 0, 0, 0, 7])[3] == pytest.approx(7)


def test_alternatives_with_one_form_are_worked_out_together():
    utility, data = written("k_{alt} + p * time + q * log(cost_{alt})", ["p", "q", "k_{alt}"])
    assert len(utility.groups) == 1
    assert utility.is_linear_in_parameters
    assert utility.jacobian(np.zeros(6), utility.inputs(data)).columns.shape == (4, 3, 12)


@pytest.mark.parametrize(
    ("utility", "positions"),
    [("formula", [4, 6]), ("formula", [1, 5]), ("wtp", [0, 4]), ("wtp", [3, 7]), ("wtp", [7])],
)
def test_respondents_at_once_equal_one_by_one(utility, positions):
    model, data = build(trips_spec(), trips(12), UTILITIES[utility])
    utility, random = model.utility, np.random.default_rng(1)
    theta, values = random.normal(size=utility.size), random.normal(size=(4, len(positions), 5))
    offered = data.available.T.reshape(4, 3, 4, 1)
    dv, share = random.normal(size=(4, 3, 4, 5)) * offered, random.dirichlet(np.ones(5), 4)
    inputs = utility.inputs(data)
    v, pullback = utility_at_nodes(utility, inputs, 4, positions, theta)(theta, values)
    slow_v, slow_pullback = _OneRespondentAtATime(utility, inputs, 4, positions)(theta, values)
    np.testing.assert_allclose(v * offered, slow_v * offered, atol=1e-12)
    for found, expected in zip(pullback(dv, share), slow_pullback(dv, share), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-10)


@pytest.mark.parametrize(
    ("utilities", "parameters", "message"),
    [
        ("b_tme * time", ["b_time"], "utilities: b_tme is no parameter.*Did you mean b_time"),
        ("b * tme", ["b"], "tme is not among the model's parameters.*Did you mean time"),
        ("asc_{alt}", ["asc_a", "asc_b", "asc_c"], "asc_d is not among the model's parameters"),
        ("b * time", ["b", "unused"], "parameters.unused: no utility uses"),
        ("time * cost", ["time"], "would hide the variable time"),
        ("b * (time > limit)", ["b", "limit"], r"limit stands in a comparison.*\(time > limit\)"),
        ("b * lg(time)", ["b"], "no function lg. Did you mean log"),
        ("b * __import__('os')", ["b"], "no function __import__"),
        ({"a": "b", "b": "0"}, ["b"], "c and d has none"),
        ({"a": "b", "b": "0", "c": "0", "dd": "0"}, ["b"], "no alternative dd"),
        ("b * time / (has_d - 1)", ["b"], "not a finite number in 12 rows"),
        ("b * boxcox(-time, p)", ["b", "p"], "utility of a is not a finite number in 12 cases"),
        ("b * (mode == 'a')", ["b"], "computed from the choice column"),
        ("b * time", {"b": {"lower": 1, "upper": 0}}, "lower must be below upper"),
        ("b * time", ["b", "b"], "b is listed twice"),
    ],
)
def test_a_bad_formula_is_named(utilities, parameters, message):
    with pytest.raises(InputError, match=message):
        written(utilities, parameters)

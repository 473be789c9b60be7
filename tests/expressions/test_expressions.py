import math
from fractions import Fraction
from math import e, nan

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nnlogit_cli import limits
from nnlogit_cli.errors import InputError
from nnlogit_cli.expressions.expression import parse
from nnlogit_cli.reading.delimited import read_delimited

TABLE = read_delimited(
    "t.csv",
    b"x,gap,town,home,t.car,cost (EUR),trip time,class,owns\n"
    b"1,,Perth,perth,5,7,10,1,yes\n"
    b"4,2,Hobart,Perth,6,8,20,2,FALSE\n",
    ["x", "gap", "town", "home", "t.car", "cost (EUR)", "trip time", "class", "owns"],
)


def value(text):
    expression = parse(text, "here", {"alt": "car", "code": "3"})
    return np.broadcast_to(expression.evaluate(TABLE.column).numbers, 2)


VALUES = {
    "1 + 2 * x ** 2 / 4": [1.5, 9],
    "-x ** 2": [-1, -16],
    "x % 3 + x // 3": [1, 2],
    "(x > 0) + (x > 1)": [1, 2],
    "true + TRUE - false": [2, 2],
    "x > 0 AND NOT x == 4": [1, 0],
    "x or x": [1, 1],
    "0 < x <= 3": [1, 0],
    "x in [2, 4]": [0, 1],
    "x not in (1, -1)": [0, 1],
    "10 if x > 1 else 20": [20, 10],
    "min(x, 3, 2) + max(x, 2)": [3, 6],
    "sqrt(x) + abs(-x)": [2, 6],
    "exp(log(x) + 1)": [e, 4 * e],
    "log10(100) + log1p(0)": [2, 2],
    "floor(x / 3) + ceil(x / 3) + round(x / 3)": [1, 4],
    "boxcox(x, 0.5) + boxcox(0, 2)": [-0.5, 1.5],
    "boxcox(x, 0) + boxcox(x, 1e-300)": [0, 2 * np.log(4)],
    "map(x, {1: 0.99, 4.0: -2})": [0.99, -2],
    "map(-x, {-1: 5}, default=7)": [5, 7],
    "map(town, {perth: 1, 'Hobart': 2})": [1, 2],
    "007 + 1e-1 + .5": [7.6, 7.6],
    "t.{alt} + `t.{alt}`": [10, 12],
    "`cost (EUR)` * class": [7, 16],
    "trip time if x in [1] else -trip time": [10, -20],
    'town == " PERTH"': [1, 0],
    "'hobart' != town": [1, 0],
    "town in [“Hobart”, 'Darwin']": [0, 1],
    "town == home": [1, 0],
    "owns + 1": [2, 1],
    'gap == ""': [1, 0],
    # A missing value spreads to every answer that depends on it, and to no other.
    "gap * 0": [nan, 0],
    "gap > 1": [nan, 1],
    "gap != 1": [nan, 1],
    "not gap": [nan, 0],
    "gap not in [1]": [nan, 1],
    "max(gap, 9)": [nan, 9],
    "1 if gap else 0": [nan, 1],
    "x > 0 and gap > 0": [nan, 1],
    "x > 1 and gap > 0": [0, 1],
    "x == 1 or gap > 5": [1, 0],
    "0 if missing(gap) else gap": [0, 2],
    "map(gap, {1: 3}, default=0)": [nan, 0],
    "town + 1": [nan, nan],
}


@pytest.mark.parametrize("text", VALUES)
def test_values(text):
    np.testing.assert_allclose(value(text), VALUES[text])


@pytest.mark.parametrize(
    "text",
    [
        "__import__('os').mkdir('made')",
        "open('made', 'w')",
        "print(x)",
        "x.tofile('made')",
        "(lambda: 1)()",
        "[y for y in x]",
        "x[0]",
        "(y := 1)",
        "log(*x)",
        "f'{x}'",
        "map(x, {**x})",
        "category(x, **x)",
        "is_level(x, 1)",
        "{y: 1 for y in x}",
    ],
)
def test_code_is_refused(text, folder):
    with pytest.raises(InputError, match=r"^here: "):
        value(text)
    assert not list(folder.iterdir())


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("x ^ 2", "Write **"),
        ("x > 1 & x < 3", "Write and"),
        ("x = 1", "=="),
        ("1,5 * x", "decimals with a point"),
        ("sqr(x)", "Did you mean sqrt?"),
        ("cost (EUR)", "backticks"),
        ("min(x)", "two or more"),
        ("boxcox(x)", "a value and a power"),
        ("map(x, [1, 2])", "{1: 0.99"),
        ("map(x, {1: 2, 1.0: 3})", "key 1 twice"),
        ("map(x, {1: x})", "must be a number, not x"),
        ("map(x, {1: 2}, defalt=0)", "Did you mean default?"),
        ("piecewise(x, 30, 60)", "list of breaks"),
        ("piecewise(x, [60, 30])", "must rise"),
        ("piecewise(x, [30])", "only attributes and characteristics"),
        ("category(x, 1)", "base=1"),
        ("category(x, ref=1)", "base and coding"),
        ("category(x, coding=effect)", "Did you mean effects?"),
        ("x + {1: 2}", "braces"),
        ("t_{alts}", "backticks"),
        ("x in 3", "takes a list"),
        ("2 * category(x)", "whole expression"),
        ('x > "01/02/2024"', "2024-03-31"),
        ("x == 12345678901234567890", "in quotes"),
    ],
)
def test_a_slip_gets_advice(text, advice):
    with pytest.raises(InputError) as refusal:
        value(text)
    assert advice in str(refusal.value)


@pytest.mark.parametrize("form", ["({} in [1, 4])", "(0 < {} < 9)", "min({}, 1)", "(1 and {})"])
def test_a_very_deep_expression_is_worked_out(form):
    text = "x"
    for _ in range(limits.EXPRESSION_DEPTH - 20):
        text = form.format(text)
    assert value(text).tolist() == [1, 1]


@given(
    cents=st.integers(-100_000, 100_000),
    width=st.sampled_from(["0.01", "0.05", "0.1", "0.2", "0.3", "2.5", "-0.2"]),
    whole_steps=st.booleans(),
)
@settings(max_examples=300)
def test_rounding_gives_what_decimal_arithmetic_does(cents, width, whole_steps):
    step = Fraction(width)
    amount = cents // 100 * step / 2 if whole_steps else Fraction(cents, 100)
    expected = {
        "{} // {}": amount // step,
        "{} % {}": amount % step,
        "floor({} / {})": math.floor(amount / step),
        "ceil({} / {})": math.ceil(amount / step),
        "round({} / {})": round(amount / step),
    }
    for form, exact in expected.items():
        assert value(form.format(f"({float(amount)!r})", f"({width})"))[0] == float(exact), form


def test_long_whole_numbers_divide_exactly():
    assert value("199999999999999 // 100000000000")[0] == 1999
    assert value("199999999999999 % 100000000000")[0] == 99999999999

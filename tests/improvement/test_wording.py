"""Each sentence on a term is checked against the curve of the utility that it describes."""

import re
from functools import cache

import numpy as np
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from nnlogit_cli import api
from nnlogit_cli.analysis.improvement.wording import Wording
from nnlogit_cli.models.linear.terms import Factor, ProductTerm, Variable
from tests.helpers import trips, trips_spec

COST = Variable("attribute", 1)  # from 0.5 to 3
PAY = Variable("characteristic", 0)  # the same
RICH = Variable("characteristic", 1)
# Each shape, and its values worked out by hand.
SHAPES = {
    ("above", 2): lambda x: np.maximum(x - 2, 0),
    ("below", 2): lambda x: np.minimum(x, 2),
    ("log", 0, 0.05): np.log,
    ("sqrt", 0, 0.05): np.sqrt,
    ("boxcox", 1): lambda x: x / (x + 1),
    ("square",): np.square,
}
COEFFICIENTS = st.sampled_from([-3, -1, -0.4, 0.4, 1, 3])
DIRECTIONS = {"gains": 1, "loses": -1}


@cache
def data():
    spec = trips_spec(characteristics={"pay": "time_a", "rich": "income > 0"})
    spec["models"] = {"m": {"utility": "linear", "drop": ["pay"]}}
    return api.fit(spec, trips(), jobs=1).fitted.study.dataset.data


def sentence(coefficients, described, sign=0):
    terms = {ProductTerm(product, (1,)): value for product, value in coefficients.items()}
    [clause] = Wording(data(), terms, {COST: sign}, False).clauses([ProductTerm(described, (1,))])
    return clause


def curve(variable, shape, line, coefficient, sign=0):
    """The sentence on a line and a shape together, and their slopes at the two ends."""
    shaped = (Factor(variable, *shape),)
    coefficients = {shaped: coefficient} | ({(Factor(variable),): line} if line else {})
    x = np.array([[0.5, 0.501], [2.999, 3]])
    first, last = np.diff(line * x + coefficient * SHAPES[shape](x)).ravel().round(9) * 1000
    return sentence(coefficients, shaped, sign), first, last


@settings(max_examples=200)
@given(st.sampled_from(list(SHAPES)), st.sampled_from([0, -1, -0.7, 0.7, 1]), COEFFICIENTS)
def test_a_sentence_on_a_characteristic_follows_its_whole_curve(shape, line, coefficient):
    text, first, last = curve(PAY, shape, line, coefficient)
    assume(all(slope == 0 or abs(slope) > 0.02 for slope in (first, last)))
    said = [DIRECTIONS[verb] for verb in re.findall("gains|loses", text)]
    if "grows up to" in text:
        said.append(0)
    elif "grows past" in text:
        said.insert(0, 0)
    elif "and then" not in text:
        said *= 2
        assert ("faster" in text) == (abs(last) > abs(first))
    assert said == np.sign([first, last]).tolist(), text


@settings(max_examples=100)
@given(st.sampled_from(list(SHAPES)), st.sampled_from([-4, -1, 1, 4]), COEFFICIENTS)
def test_a_signed_attribute_matters_more_where_its_curve_is_steeper(shape, line, coefficient):
    text, first, last = curve(COST, shape, line, coefficient, sign=np.sign(line))
    assume(first * line > 0 and last * line > 0)
    assert text.startswith(f"cost matters {'more' if abs(last) > abs(first) else 'less'} ")


@given(st.sampled_from([-1, 0, 1]), COEFFICIENTS, st.booleans())
def test_an_interaction_says_how_the_slope_changes(sign, coefficient, is_quotient):
    other = Factor(PAY, "inverse", reach=0.05) if is_quotient else Factor(RICH)
    product = Factor(COST), other
    line = 10 * (sign or 1)
    before, after = line + coefficient * np.array([1, 1 / 2] if is_quotient else [0, 1])
    text = sentence({product: coefficient, product[:1]: line}, product, sign)
    if sign:
        change = f"cost matters {'more' if abs(after) > abs(before) else 'less'}"
    else:
        change = f"the slope in cost is {'higher' if after > before else 'lower'}"
    assert text == f"{change} {'as pay grows' if is_quotient else 'where rich is 1'}, for b"


def test_a_loss_that_stops_at_a_knot_is_said_to_be_a_loss():
    saturation = (Factor(PAY, "below", 2),)
    assert sentence({saturation: -1}, saturation) == "as pay grows up to 2, b loses"

"""The monotone network's promise holds for the whole of a signed attribute's column."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nnlogit_cli import api
from nnlogit_cli.data.changes.implied_signs import implied_signs
from nnlogit_cli.data.read import read_dataset
from nnlogit_cli.data.read_options import ReadOptions
from nnlogit_cli.expressions.expression import parse
from nnlogit_cli.expressions.monotonicity import Monotonicity, monotonicity
from nnlogit_cli.reading.column import Column
from nnlogit_cli.spec.load import build_spec
from tests.analysis.by_hand import KINDS, SIGNS, probabilities
from tests.helpers import trips, trips_spec

PLAIN = {"time": "time_{alt}", "cost": "cost_{alt}"}


def commuters(**keys):
    return trips(**keys).assign(female=lambda f: f.person % 2, job=lambda f: f.person % 3)


def implied(attributes, **keys):
    spec = build_spec(trips_spec(attributes=PLAIN | attributes, **{"signs": SIGNS} | keys))
    return implied_signs(read_dataset(spec, ReadOptions(source=commuters())))


@pytest.mark.parametrize(
    ("text", "sign"),
    [
        ("log(time_{alt})", -1),
        ("time ** 2", -1),
        ("cost * female", -1),
        ("cost * (1 - female)", -1),
        ("time > 2", -1),
        ("max(time - 2, 0)", -1),
        ("time * cost", -1),
        ("10 / time", 1),
        ({"b": "time_a"}, 1),
        ("(time - 2) ** 2", None),
        ("cost * income", None),
        ("cost / time", None),
        ("time * (time < 2)", None),
        ("category(round(time))", None),
    ],
)
def test_a_variable_on_a_signed_column_gets_a_sign_or_is_left_out(text, sign):
    found = implied({"other": text})
    assert found.signs == {"time": -1, "cost": -1} | ({"other": sign} if sign else {})
    assert found.sign_breaking == (() if sign else ("other",))


def test_stretches_products_characteristics_and_columns():
    attributes = {"parts": "piecewise(time, [2])", "by_job": "cost * category(job)"}
    signs = {"time_{alt}": "negative", "cost": "negative"}
    found = implied(attributes, characteristics={"own": "time_a", "pay": "income"}, signs=signs)
    assert (len(found.signs), set(found.signs.values()), found.sign_breaking) == (7, {-1}, ("own",))


def test_the_promise_holds_far_beyond_the_data():
    frame = commuters(cases=600, utility=lambda time, cost, *_: 2 * (time - 2) ** 2 - cost)
    attributes = PLAIN | {"square": "time ** 2", "valley": "(time - 2) ** 2", "w": "cost * female"}
    spec = trips_spec(attributes=attributes, signs=SIGNS, models={"m": KINDS["monotone"]})
    fit = api.fit(spec, frame)
    assert fit.models.sign_violations[0] == 0
    assert "valley" in fit.record["models"][0]["method"]
    for column in ("time_a", "cost_a"):
        far = frame.iloc[np.repeat(range(10), 60)].assign(
            **{column: np.tile(np.geomspace(0.01, 40, 60), 10)}
        )
        with pytest.warns(UserWarning, match="Outside the range"):
            p = probabilities(api.predict(fit, far))[0, :, 0].reshape(10, 60)
        assert (np.diff(p) <= 1e-15).all()


FORMS = ["({} + {})", "({} - {})", "({} * {})", "({} / {})", "min({}, {})", "max({}, {})"]
FORMS += ["log({})", "sqrt({})", "abs({})", "exp({})", "floor({})", "(-{})", "({} > {})"]
FORMS += ["({} ** 2)", "({} ** 3)", "({} ** -1)", "({} ** {})", "({} and {})", "({} if y else {})"]
TEXTS = st.recursive(
    st.sampled_from(["x", "x", "y", "z", "2", "0.5"]),
    lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner),
    max_leaves=6,
)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(TEXTS)
def test_a_trend_that_is_claimed_holds(text):
    bounds = {"x": Monotonicity(0, np.inf, 1), "y": Monotonicity(0, 1), "z": Monotonicity()}
    grid = np.meshgrid(np.geomspace(0.013, 9, 40), [0.0, 1], [-2.5, -1, 0.3, 3], indexing="ij")
    values, expression = dict(zip("xyz", grid, strict=True)), parse(text, "test")
    way = monotonicity(expression.tree, bounds.__getitem__).direction
    found = expression.evaluate(lambda name: Column(values[name])).numbers + 0 * grid[0]
    steps = np.diff(np.where(np.isfinite(found), found, np.nan), axis=0)
    wrong = np.abs(steps) if way == 0 else -steps * (way or 0)
    assert not (wrong > 1e-9 * (1 + np.abs(found[1:]))).any()

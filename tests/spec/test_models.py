"""`extends`, `drop` and lists of constants."""

import pytest
from pytest import approx

from nnlogit_cli import api
from nnlogit_cli.spec.load import build_spec
from tests.estimation.fitting import fit
from tests.helpers import trips, trips_spec

BASE = {"utility": "linear", "drop": ["income"], "nests": {"n": ["a", "b"]}}


def models(**entries):
    return build_spec(trips_spec(models={"base": BASE} | entries)).plain()["models"]


def test_extends_copies_keys_in_any_order_and_new_ones_replace_them():
    found = models(
        third={"extends": "second", "nests": None}, second={"extends": "base", "drop": []}
    )
    assert found["second"] == BASE | {"drop": []}
    assert found["third"] == {"utility": "linear", "drop": []}


@pytest.mark.parametrize(
    ("entries", "said"),
    [
        ({"m": {"extends": "bsae"}}, "Did you mean base"),
        ({"m": {"extends": "n"}, "n": {"extends": "m"}}, "m extends n extends m"),
        ({"m": {"extends": "base", "drop": ["incme"]}}, "Did you mean income"),
        ({"m": {"extends": "base", "constants": ["e"]}}, "no alternative e"),
        ({"m": {"extends": "base", "nodes": 2}}, "not of linear"),
    ],
)
def test_faults_are_named(entries, said):
    with pytest.raises(api.InputError, match=said):
        models(**entries)


def test_a_long_circle_of_models_is_reported_once_and_briefly():
    with pytest.raises(api.InputError) as refusal:
        models(**{f"m{k}": {"extends": f"m{(k + 1) % 1000}"} for k in range(1000)})
    [message] = refusal.value.args
    assert "m0 extends m1 extends m2 extends ... extends m999 extends m0." in message


def test_a_list_of_constants_is_the_others_fixed_at_0():
    listed = fit(trips_spec(), trips(), constants=["c"], drop=["income"])
    held = fit(trips_spec(), trips(), use=["time", "cost"], fixed={"asc[b]": 0, "asc[d]": 0})
    assert list(listed["coefficients"]) == ["asc[c]", "time", "cost"]
    assert listed["log_likelihood"] == approx(held["log_likelihood"])


def test_a_network_has_the_constants_listed_and_holds_one_that_is_fixed():
    quick = {"utility": "nn1", "annealing": {"chains": 2, "steps": 5}}
    found = fit(trips_spec(), trips(150), constants=["a", "c"], fixed={"asc[c]": -0.5}, **quick)
    constants = {n: c["estimate"] for n, c in found["coefficients"].items() if "asc" in n}
    assert constants == {"asc[a]": approx(0, abs=2), "asc[c]": -0.5}

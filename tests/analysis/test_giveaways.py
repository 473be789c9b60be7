import numpy as np
import pandas as pd
import pytest

from nnlogit_cli.analysis.comparison.leakage import leaked_columns
from nnlogit_cli.data.read import read_dataset
from nnlogit_cli.data.read_options import ReadOptions
from nnlogit_cli.spec.load import build_spec, load_spec
from tests.helpers import TRAVELMODE, public, swissmetro, trips, trips_spec
from tests.models.building import ranked


def found(frame, data=None, **keys):
    dataset = read_dataset(build_spec(trips_spec(data, **keys)), ReadOptions(frame))
    return [giveaway.column for giveaway in leaked_columns(dataset)]


def of_chosen(frame, attribute):
    return np.select(
        *zip(*[(frame["mode"] == m, frame[f"{attribute}_{m}"]) for m in "abcd"], strict=True)
    )


def test_travelmode_has_the_travellers_own_wait_only_for_the_chosen_mode():
    (only,) = leaked_columns(read_dataset(load_spec(TRAVELMODE), ReadOptions()))
    assert (only.column, only.variables) == ("ttme", ["wait"])
    assert "for air, train and bus" in only.reason


RECORDINGS = {  # from the true value, what is written down when chosen, and when not
    "mean for the rest": lambda x, f: (x, np.full_like(x, 1.75)),
    "zone means for the rest": lambda x, f: (x, x.groupby(f.index % 12).transform("mean")),
    "zero for the rest": lambda x, f: (x, 0 * x),
    "bands for the rest": lambda x, f: (x, (2 * x).round() / 2),
    "rounded when chosen": lambda x, f: ((2 * x).round() / 2, x),
    "fives against minutes": lambda x, f: (5 * (6 * x).round(), (30 * x).round()),
    "only some report": lambda x, f: (np.where(f.index % 2, x, 1.75), np.full_like(x, 1.75)),
}


@pytest.mark.parametrize("cases", [600, 30_000])
@pytest.mark.parametrize("how", RECORDINGS)
def test_a_column_recorded_differently_when_chosen(how, cases):
    frame = trips(cases)
    frame["time_b"] = np.where(frame["mode"] == "b", *RECORDINGS[how](frame.time_b, frame))
    assert found(frame) == ["time_b"]


def test_a_column_recorded_differently_for_the_worst():
    frame = ranked(trips(600))
    assert found(frame, {"worst": "worst"}) == []
    frame["time_b"] = frame.time_b.where(frame.worst == "b", 1.75)
    assert found(frame, {"worst": "worst"}) == ["time_b"]


def test_a_characteristic_that_is_blank_unless_one_alternative_is_chosen():
    frame = trips().assign(fee=lambda f: f.income.where(f["mode"] == "a"))
    assert found(frame, characteristics={"fee": "0 if missing(fee) else fee"}) == ["fee"]


@pytest.mark.parametrize("unit", [1, 60])
def test_a_copy_of_the_chosen_alternatives_attribute(unit):
    frame = trips().assign(took=lambda f: (unit * of_chosen(f, "time")).round(2))
    assert found(frame, characteristics={"took": "log(took)"}) == ["took"]
    attributes = {"time": "time_{alt}", "took": {"b": "took"}}
    assert found(frame, attributes=attributes) == ["took"]


def test_a_copy_in_long_data():
    wide = trips().assign(paid=lambda f: of_chosen(f, "cost"), case=lambda f: f.index)
    frame = pd.wide_to_long(wide, ["time", "cost"], "case", "alt", "_", "[a-d]").reset_index()
    frame["mode"] = (frame["mode"] == frame.alt) * 1
    long = {"layout": "long", "case": "case", "alternative": "alt"}
    assert found(frame, long, attributes={"cost": "cost", "paid": "paid"}) == ["paid"]


def test_the_current_trip_and_the_best_offer_are_known_before_the_choice():
    def loyal(time, cost, income, person):
        return np.array([[7], [0], [0], [0]]) - time

    frame = trips(2000, utility=loyal).assign(usual=lambda f: f.time_a)
    assert not found(frame, characteristics={"usual": "usual"})
    frame = trips(2000, utility=lambda time, cost, *_: -200 * cost).assign(has_d=1)
    frame["best"] = frame.filter(like="cost_").min(axis=1)
    frame["mode"] = frame.filter(like="cost_").idxmin(axis=1).str[-1]
    assert not found(frame, characteristics={"best": "best"})


VALUES = {
    "continuous": lambda r, shape: r.uniform(0, 3, shape),
    "three levels": lambda r, shape: r.choice([0.5, 1.5, 2.5], shape),
    "twelve levels": lambda r, shape: r.choice(12, shape, p=r.dirichlet([1] * 12)) / 4,
    "minutes": lambda r, shape: r.gamma(3, 10, shape).round() / 20,
    "often free": lambda r, shape: r.uniform(0, 3, shape) * (r.random(shape) < 0.5),
    "often rounded": lambda r, shape: np.where(
        r.random(shape) < 0.5, r.choice(7, shape) / 2, r.uniform(0, 3, shape)
    ),
}
EFFECTS = {
    "weak": lambda x: -x,
    "strong": lambda x: -15 * x,
    "strong and positive": lambda x: 15 * x,
    "threshold": lambda x: -30.0 * (x > 1.5),
    "ideal point": lambda x: -10 * (x - 1.5) ** 2,
    "trough": lambda x: 10 * (x - 1.5) ** 2,
}


def honest(values, effect, cases, seed=0, repeats=1):
    random = np.random.default_rng(seed)
    x = np.repeat(VALUES[values](random, (4, cases // repeats)), repeats, axis=1)
    taste = np.repeat(random.normal(size=(4, cases // repeats)), repeats, axis=1)
    frame = trips(cases, seed, repeats, lambda *_: EFFECTS[effect](x) + (repeats > 1) * 4 * taste)
    return frame.assign(**{f"time_{mode}": row for mode, row in zip("abcd", x, strict=True)})


@pytest.mark.parametrize("values", VALUES)
def test_no_preference_raises_an_alarm(values):
    for effect in EFFECTS:
        assert not found(honest(values, effect, 3000)), effect
        assert not found(honest(values, effect, 900, repeats=9)), effect


def test_public_data_raise_no_alarm():
    canada = {
        "data": {"path": str(public("modecanada.csv")), "layout": "long", "case": "case"}
        | {"alternative": "alt", "choice": "choice"},
        "alternatives": ["train", "air", "bus", "car"],
        "attributes": {name: name for name in ("cost", "ivt", "ovt", "freq")},
        "characteristics": {name: name for name in ("income", "dist")},
    }
    for spec in (canada, swissmetro(linear={"utility": "linear"})):
        assert not leaked_columns(read_dataset(build_spec(spec), ReadOptions()))

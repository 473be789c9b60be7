"""Rankings and best-worst choices, against the same choices written out one by one."""

import math

import numpy as np
import pandas as pd
import pytest

from nnlogit_cli import api
from nnlogit_cli.errors import EstimationError, InputError
from tests.estimation.fitting import assert_recovers, column, fit
from tests.helpers import trips, trips_spec
from tests.models.building import ranked

MODES = [*"abcd"]
RANKS, WORST = trips_spec({"choice": None, "ranks": "rank_{alt}"}), trips_spec({"worst": "worst"})


def rankings(cases, spread=0.0):
    """Simulated: full rankings of all four modes, four for each person."""
    frame, random = trips(cases, repeats=4).assign(has_d=1), np.random.default_rng(1)
    time, cost = (frame.filter(like=name).to_numpy().T for name in ("time_", "cost_"))
    taste = spread * random.normal(size=cases)[frame.person] - 1
    ranks = (-taste * time + 0.5 * cost - random.gumbel(size=time.shape)).argsort(0).argsort(0) + 1
    return frame.assign(**{f"rank_{mode}": own for mode, own in zip(MODES, ranks, strict=True)})


def exploded(frame, outcome):
    """A row for each stage. The worst is the best of the attributes' negatives."""
    rows = []
    for case, row in enumerate(frame.to_dict("records")):
        ranks = sorted((row[f"rank_{m}"], m) for m in MODES if row[f"rank_{m}"] > 0)
        order = [m for _, m in ranks] if outcome == "ranks" else [row["mode"], row["worst"]]
        offered = {f"has_{m}": m != "d" or bool(row["has_d"]) for m in MODES}
        for stage, mode in enumerate(order):
            sign = -1 if outcome == "worst" and stage else 1
            rows.append(row | offered | {"case": case, "mode": mode, "sign": sign})
            offered[f"has_{mode}"] = False
    return pd.DataFrame(rows)


def long(frame):
    parts = [
        frame[["income"]].assign(
            case=frame.index,
            mode=m,
            time=frame[f"time_{m}"],
            cost=frame[f"cost_{m}"],
            rank=frame[f"rank_{m}"],
            best=frame["mode"] == m,
            worst=frame.worst == m,
        )[(frame.has_d == 1) | (m != "d")]
        for m in MODES
    ]
    return pd.concat(parts).sample(frac=1, random_state=0)


@pytest.mark.parametrize(("outcome", "spec"), [("ranks", RANKS), ("worst", WORST)])
def test_it_is_the_exploded_logit_clustered_by_case(outcome, spec):
    frame = ranked(trips(150))
    by_stage = {
        "data": {"choice": "mode", "respondent": "case"},
        "alternatives": {m: {"available": f"has_{m}"} for m in MODES},
        "attributes": {"time": "sign * time_{alt}", "cost": "sign * cost_{alt}"},
    }
    whole = fit(spec, frame, constants=False, drop=["income"])
    apart = fit(by_stage, exploded(frame, outcome), constants=False)
    assert whole["n"] == 150
    for key in ("log_likelihood", "null_log_likelihood"):
        assert whole[key] == pytest.approx(apart[key])
    for key in ("estimate", "se", "se_classic"):
        np.testing.assert_allclose(column(whole, key), column(apart, key), rtol=1e-6)


@pytest.mark.parametrize(
    ("wide", "keys"), [(RANKS, {"ranks": "rank"}), (WORST, {"choice": "best", "worst": "worst"})]
)
def test_long_data_give_the_same_fit(wide, keys):
    frame = ranked(trips(150))
    spec = wide | {
        "data": {"layout": "long", "case": "case", "alternative": "mode"} | keys,
        "alternatives": MODES,
        "attributes": {"time": "time", "cost": "cost"},
    }
    np.testing.assert_allclose(column(fit(spec, long(frame))), column(fit(wide, frame)), rtol=1e-6)


@pytest.mark.parametrize("spread", [0, 0.7])
def test_tastes_are_recovered(spread):
    spec = RANKS | {"data": RANKS["data"] | {"respondent": "person"}}
    record = fit(spec, rankings(1200, spread), random={"time": "normal"} if spread else {})
    assert_recovers(record, {"time": -1, "cost": -0.5} | ({"sd[time]": spread} if spread else {}))


def test_networks_train_and_are_scored_on_whole_rankings():
    models = {
        "linear": {"utility": "linear"},
        "nn1": {"utility": "nn1", "annealing": {"chains": 2}},
        "ann": {"utility": "ann", "nodes": 3, "epochs": 40, "rate": 0.02},
    }
    spec = RANKS | {"models": models, "split": {"test": 0.5}}
    for record in api.fit(spec, rankings(600), jobs=1).record["models"]:
        assert record["null_log_likelihood"] == pytest.approx(-record["n"] * math.log(24))
        assert 2.3 < record["held_out"]["log_loss"] < math.log(24) - 0.15


def test_a_saved_fit_knows_its_ranks_and_predicts_without_them(tmp_path):
    frame, path = rankings(100), tmp_path / "fit.json"
    api.fit(RANKS, frame).save(path)
    assert len(api.predict(path, frame.drop(columns=frame.filter(like="rank_"))).predictions)
    api.check(path, frame)
    swapped = frame.replace({f"rank_{m}": {3: 4, 4: 3} for m in MODES})
    with pytest.raises(InputError, match="fitted"):
        api.check(path, swapped)


def test_a_constant_needs_a_win_but_no_first_place():
    frame = rankings(200)
    assert fit(RANKS, frame[frame.rank_c > 1])["converged"]
    with pytest.raises(EstimationError, match="c is never put above another"):
        fit(RANKS, frame[frame.rank_c == 4])


@pytest.mark.parametrize(
    ("spec", "cells", "message"),
    [
        (RANKS, {"rank_a": 2}, "share a rank in 1 row"),
        (RANKS, {"rank_b": None}, "skip a number in 1 row"),
        (RANKS, {"rank_a": 0}, "rank_a has 0 in 1 row"),
        (RANKS, {"rank_a": "first"}, "rank_a has first in 1 row"),
        (RANKS, dict.fromkeys(f"rank_{m}" for m in MODES), "nothing is ranked"),
        (RANKS, {"has_d": 0}, "d is ranked in 1 row .*, where it is unavailable"),
        (WORST, {"worst": "a"}, "is best and worst"),
        (WORST, {"worst": "e"}, "column worst has e"),
        (WORST, {"has_d": 0}, "d is worst in 1 row"),
    ],
)
def test_a_faulty_case_is_named(spec, cells, message):
    frame = ranked(trips(30)).astype(object)
    sound = {"has_d": 1, "mode": "a", "worst": "d"} | {
        f"rank_{m}": MODES.index(m) + 1 for m in MODES
    }
    for name, value in (sound | cells).items():
        frame.loc[4, name] = value
    with pytest.raises(InputError, match=message) as raised:
        fit(spec, frame)
    assert len(raised.value.args) == 1


@pytest.mark.parametrize(
    ("spec", "settings", "message"),
    [
        (RANKS | {"attributes": {"r": "rank_{alt} > 0"}}, {}, "told the answer"),
        (RANKS, {"nests": {"n": ["a", "b"]}}, "holds for the logit but not within nests"),
        (WORST, {"ordered": True}, "one level a case"),
        (trips_spec({"ranks": "rank_{alt}"}), {}, "Remove data.choice"),
        (trips_spec({"choice": None, "ranks": "rank_a"}), {}, "each alternative has a column"),
        (trips_spec({"choice": None}), {}, "data.choice"),
    ],
)
def test_a_faulty_spec_is_refused(spec, settings, message):
    with pytest.raises(InputError, match=message):
        fit(spec, ranked(trips(30)), **settings)

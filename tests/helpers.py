"""Specs and data that several tests use."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parent.parent
GIVEWAY, TRAVELMODE, COMMUTER = (
    ROOT / "configs" / f"{name}.yaml" for name in ("giveway", "travelmode", "commuter")
)


def public(name):
    """A public data file that is not part of the project. The test is skipped without it."""
    path = ROOT / os.environ.get("NNLOGIT_DATA", "../shared/data") / name
    if not path.exists():
        pytest.skip(f"needs {name}: set NNLOGIT_DATA to the folder that holds it")
    return path.resolve()


def by_name(records, key="name"):
    return {record[key]: record for record in records}


def swissmetro(**models):
    modes = {"train": "TRAIN", "sm": "SM", "car": "CAR"}
    return {
        "data": {
            "path": str(public("swissmetro.dat")),
            "choice": "CHOICE",
            "respondent": "ID",
            "keep": "CHOICE != 0 and PURPOSE in [1, 3]",
        },
        "alternatives": {
            name: {"code": code, "available": f"{column}_AV"}
            for code, (name, column) in enumerate(modes.items(), 1)
        },
        "base": "sm",
        "attributes": {
            "time": {name: f"{column}_TT / 100" for name, column in modes.items()},
            "cost": {
                "train": "TRAIN_CO * (GA == 0) / 100",
                "sm": "SM_CO * (GA == 0) / 100",
                "car": "CAR_CO / 100",
            },
        },
        "signs": {"time": "negative", "cost": "negative"},
        "ratios": {"value_of_time": {"of": "time", "per": "cost", "times": 60}},
        "models": models,
    }


def trips(cases=400, seed=0, repeats=1, utility=None):
    """Simulated wide data on the modes a, b, c and d; d is not always available.

    `utility(time, cost, income, person)` gives V (4, cases). By default it is
    constants (0, 0.5, -0.5, 0.2) - time - 0.5 cost, and 0.4 income for b.
    """
    random = np.random.default_rng(seed)
    time, cost = random.uniform(0.5, 3, (2, 4, cases))
    person = np.arange(cases) // repeats
    income = random.normal(size=cases)[person]
    has_d = random.random(cases) < 0.7
    if utility:
        v = utility(time, cost, income, person)
    else:
        v = np.array([[0], [0.5], [-0.5], [0.2]]) - time - 0.5 * cost
        v[1] += 0.4 * income
    v = v + random.gumbel(size=v.shape)
    v[3, ~has_d] = -np.inf
    columns = {"person": person, "income": income, "has_d": has_d.astype(int)}
    for j, mode in enumerate("abcd"):
        columns |= {f"time_{mode}": time[j], f"cost_{mode}": cost[j]}
    return pd.DataFrame(columns | {"mode": np.array(list("abcd"))[v.argmax(axis=0)]})


def long_trips(cases, time_utility):
    """`trips` whose times are minutes with a long tail, and count as `time_utility` says."""
    minutes = np.random.default_rng(1).lognormal(4.1, 0.7, (4, cases))
    data = trips(cases, utility=lambda time, cost, *_: time_utility(minutes) - 0.5 * cost)
    return data.assign(**{f"time_{mode}": row for mode, row in zip("abcd", minutes, strict=True)})


def trips_spec(data=None, **keys):
    """The spec of `trips`, with these keys laid over it."""
    return {
        "data": {"choice": "mode"} | (data or {}),
        "alternatives": {"a": {}, "b": {}, "c": {}, "d": {"available": "has_d"}},
        "attributes": {"time": "time_{alt}", "cost": "cost_{alt}"},
        "characteristics": {"income": "income"},
    } | keys

"""Simulated mode choices whose utility is linear but for one planted term."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Array = NDArray[np.float64]

MODES = ["car", "bus", "rail"]
SPEC: dict[str, Any] = {
    "data": {"choice": "mode"},
    "alternatives": MODES,
    "attributes": {"time": "time_{alt}", "cost": "cost_{alt}"},
    "characteristics": {"income": "income", "female": "female"},
    "signs": {"time": "negative", "cost": "negative"},
}
# What each truth adds to V, from time (J, n), cost (J, n), female (n,) and income (n,).
PLANTED: dict[str, Callable[[Array, Array, Array, Array], Any]] = {
    "nothing": lambda time, cost, female, income: 0,
    "log": lambda time, cost, female, income: 0.04 * time - 1.6 * np.log(time),
    "knot": lambda time, cost, female, income: -0.3 * np.maximum(cost - 5, 0),
    "own slope": lambda time, cost, female, income: -0.025 * time * np.array([[0], [1], [0]]),
    "interaction": lambda time, cost, female, income: -0.03 * time * female,
    "quotient": lambda time, cost, female, income: 0.2 * cost - 8 * cost / income,
}


def trips(
    truth: str, seed: int, people: int = 3000, answers: int = 1, weighted: bool = False
) -> tuple[dict[str, Any], pd.DataFrame]:
    """A spec and its data. With several answers, each person has lasting likings of their own."""
    random, count = np.random.default_rng(seed), people * answers
    person = np.repeat(np.arange(people), answers)
    income = random.lognormal(3.6, 0.5, people).round()[person]
    female = random.integers(2, size=people).astype(float)[person]
    time = (
        random.lognormal(3.4, 0.4, people)[person] * random.lognormal(0, 0.5, (3, count))
    ).round(1)
    cost = random.uniform(1, 9, (3, count)).round(2)
    tastes = np.array([[0, 0, 0], [0.3, -0.015, 0.5], [-0.2, 0.01, -0.4]])
    v = tastes @ [np.ones(count), income, female] - 0.04 * time - 0.2 * cost
    v += PLANTED[truth](time, cost, female, income) + random.gumbel(size=v.shape)
    v += random.normal(size=(3, people))[:, person] * (answers > 1)
    columns = {"person": person, "mode": np.take(MODES, v.argmax(axis=0))}
    columns |= {
        "income": income,
        "female": female,
        "weight": random.lognormal(0, 0.7, people)[person],
    }
    for name, values in (("time", time), ("cost", cost)):
        columns |= {f"{name}_{mode}": row for mode, row in zip(MODES, values, strict=True)}
    data = SPEC["data"] | ({"respondent": "person"} if answers > 1 else {})
    return SPEC | {"data": data | ({"weight": "weight"} if weighted else {})}, pd.DataFrame(columns)

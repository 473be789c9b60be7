"""Simulated trips on routes, each of which has one offer and an effect of its own on each mode."""

from typing import Any

import numpy as np
import pandas as pd

MODES = ("car", "bus", "rail")


def routes_spec(**data: Any) -> dict[str, Any]:
    """Return the spec of `routes`, with these further keys under `data`."""
    return {
        "data": {"choice": "mode"} | data,
        "alternatives": list(MODES),
        "attributes": {"time": "time_{alt}", "cost": "cost_{alt}"},
        "characteristics": {"income": "income"},
        "signs": {"time": "negative", "cost": "negative"},
    }


def routes(
    seed: int,
    markets: int = 60,
    cases: int = 2400,
    spread: float = 0.6,
    is_uneven: bool = False,
    is_curved: bool = False,
    answers: int = 1,
) -> pd.DataFrame:
    """Return trips whose route effects have the standard deviation `spread`.

    Uneven routes have lognormal sizes. A curved truth has the log of time, and a cost that counts
    for less above 8. A person with several `answers` meets random routes, and has a lasting taste
    for each mode.
    """
    random = np.random.default_rng(seed)
    route_time = random.lognormal(np.log(40), 0.4, (3, markets)).round()
    route_cost = random.lognormal(np.log(7), 0.5, (3, markets)).round(1)
    effect = random.normal(0, spread, (3, markets))
    sizes = random.lognormal(0, 1, markets) if is_uneven else np.ones(markets)
    ends = np.cumsum(sizes) / sizes.sum()
    route = random.permutation(np.searchsorted(ends, (np.arange(cases) + 0.5) / cases))
    person = np.arange(cases) // answers
    income = random.lognormal(np.log(36), 0.4, cases).round()[person]
    time, cost = route_time[:, route], route_cost[:, route]
    if is_curved:
        v = -3 * np.log(time) - 0.5 * np.minimum(cost, 8) - 0.03 * cost
    else:
        v = -0.035 * time - 0.12 * cost
    v = v + effect[:, route] + np.outer([0, -0.008, -0.004], income)
    if answers > 1:
        v += random.normal(0, 0.8, (3, cases))[:, person]
    choice = (v + random.gumbel(size=v.shape)).argmax(axis=0)
    columns = {"route": route, "person": person, "income": income}
    for j, mode in enumerate(MODES):
        columns |= {f"time_{mode}": time[j], f"cost_{mode}": cost[j]}
    return pd.DataFrame(columns | {"mode": np.array(MODES)[choice]})

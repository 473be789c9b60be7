"""Simulated choices among a few of many products, in long form."""

import numpy as np
import pandas as pd

PLAIN = {"utility": "linear", "constants": False}


def shop(cases=300, items=60, width=5, seed=0, narrowest=2):
    """V is -price + 0.7 big. A person has four cases."""
    random = np.random.default_rng(seed)
    sizes = random.integers(narrowest, width + 1, cases)
    case = np.repeat(np.arange(cases), sizes)
    item = np.concatenate([random.choice(items, size, replace=False) for size in sizes])
    rows = pd.DataFrame(
        {
            "case": case,
            "person": case // 4,
            "task": case % 4,
            "item": [f"i{k}" for k in item],
            "brand": np.array(list("ABCDEF"))[item % 6],
            "price": random.uniform(1, 5, len(case)).round(3),
            "big": random.integers(0, 2, len(case)),
            "income": random.uniform(1, 3, cases).round(2)[case // 4],
        }
    )
    u = -rows.price + 0.7 * rows.big + random.gumbel(size=len(rows))
    return rows.assign(took=(u == u.groupby(rows.case).transform("max")).astype(int))


def shop_spec(data=None, **keys):
    """For unlabelled rows, unless `data` names their column. None removes a key."""
    own = {"layout": "long", "case": "case", "choice": "took"} | (data or {})
    return {
        "data": {key: value for key, value in own.items() if value is not None},
        "attributes": {"price": "price", "big": "big"},
        "signs": {"price": "negative"},
        "money": "price",
        "models": {"m": PLAIN},
    } | keys


def estimates(result):
    [model] = result.record["models"]
    found = {row["name"]: row["estimate"] for row in model["coefficients"]}
    return found | {"L": model["log_likelihood"]}


def softmax(rows, found):
    odds = np.exp(found["price"] * rows.price + found["big"] * rows.big)
    return odds / odds.groupby(rows.case).transform("sum")

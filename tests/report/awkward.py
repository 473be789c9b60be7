"""Simulated studies with names and sizes that are hard to print."""

import numpy as np
import pandas as pd

LONG = "door_to_door_travel_time_by_public_transport_including_all_transfers_in_minutes"
NAMES = ["<b>", "[red]", "50%_a", "=A1", "$x$", "Zürich–Genève", "新幹線", "a|b\\c`d{#~^&}"]
MODELS = ["$\\frac{$", "1. <i>nested</i> β with a name that goes on for longer than it should"]


def study(alternatives, variables, cases=300, **keys):
    """A spec and its long data. Each variable is an attribute with a column x0, x1..."""
    random, count = np.random.default_rng(0), len(alternatives)
    x = random.uniform(1, 3, (len(variables), cases, count))
    chosen = (random.gumbel(size=x.shape[1:]) - x[0] - 0.5 * x[-1]).argmax(axis=1)
    chosen[:count] = np.arange(count)
    case = np.repeat(np.arange(cases), count)
    columns = {"case": case, "mode": alternatives * cases, "city": np.array(NAMES)[case % 2 * 3]}
    columns["chosen"] = (chosen[:, None] == np.arange(count)).ravel().astype(int)
    spec = {
        "data": {"layout": "long", "case": "case", "alternative": "mode", "choice": "chosen"},
        "alternatives": alternatives,
        "attributes": {name: f"x{k}" for k, name in enumerate(variables)},
    }
    return spec | keys, pd.DataFrame(columns | {f"x{k}": v.ravel() for k, v in enumerate(x)})


def named():
    nests = {"nests": {"<u>": NAMES[:4]}}
    spec, data = study(
        NAMES,
        [LONG, "$y$ <script>", "coût"],
        title="<script>alert(1)</script> $a$ & 100% 日本",
        ratios={"@value": {"of": LONG, "per": "coût"}},
        scenarios={"[bold]dear": {"set": {"x2": {"<b>": "x2 * 1.2"}}}},
        models={MODELS[0]: {"utility": "linear"}, MODELS[1]: {"utility": "linear"} | nests},
    )
    spec["attributes"][LONG] = f"`{LONG} $z$`"
    return spec, data.rename(columns={"x0": f"{LONG} $z$"})


def many_alternatives():
    return study([f"zone {k}" for k in range(100)], ["time", "cost"], cases=600)


def many_coefficients():
    models = {"one": {"utility": "linear"}, "two": {"utility": "linear", "constants": False}}
    return study(["a", "b", "c"], [f"v{k}" for k in range(200)], cases=1500, models=models)

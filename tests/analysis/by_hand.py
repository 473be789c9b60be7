"""Plain calculations on `trips` that share no code with nnlogit, and quick models of each kind."""

import numpy as np
import pandas as pd

MODES = list("abcd")
NESTS = {"ab": ["a", "b"]}
ANNEALING = {"steps": 10, "chains": 2}
ANN_INPUTS = {f"t{m}": f"time_{m}" for m in MODES} | {"cost": {m: f"cost_{m}" for m in MODES}}
KINDS = {
    "linear": {"utility": "linear"},
    "nested": {"utility": "linear", "nests": NESTS, "fixed": {"lambda[ab]": 0.6}},
    "unscaled": {"utility": "linear", "nests": NESTS, "normalisation": "unscaled"},
    "mixed": {"utility": "linear", "random": {"time": "normal"}, "draws": 32},
    "flexible": {"utility": "flexible"},
    "nn1": {"utility": "nn1", "nodes": 2, "annealing": ANNEALING},
    "nn2": {"utility": "nn2", "nodes": 1, "annealing": ANNEALING},
    "ann": {"utility": "ann", "nodes": 4, "epochs": 10},
    "ann_inputs": {"utility": "ann", "nodes": 4, "epochs": 10, "inputs": ANN_INPUTS},
    "monotone": {
        "utility": "monotone",
        "nodes": 2,
        "penalty": 1,
        "characteristic_penalty": 1,
        "starts": 1,
        "nests": NESTS,
        "fixed": {"lambda[ab]": 0.8},
    },
}
SIGNS = {"time": "negative", "cost": "negative"}
VALUE_OF_TIME = {"vot": {"of": "time", "per": "cost", "times": 60}}


def estimates(result, model="linear"):
    [record] = [m for m in result.record["models"] if m["name"] == model]
    return {c["name"]: c["estimate"] for c in record["coefficients"]}


def utilities(b, frame):
    """(N, 4), minus infinity where d is not available."""
    v = np.column_stack(
        [
            b.get(f"asc[{m}]", 0)
            + b["time"] * frame[f"time_{m}"]
            + b["cost"] * frame[f"cost_{m}"]
            + b.get(f"income[{m}]", 0) * frame.income
            for m in MODES
        ]
    )
    v[frame.has_d == 0, 3] = -np.inf
    return v


def softmax(v):
    return np.exp(v) / np.exp(v).sum(axis=1, keepdims=True)


def nested(v, members, scale):
    """Probabilities and logsums with one nest."""
    inside = np.isin(np.arange(v.shape[1]), members)
    total = np.exp(v[:, inside] / scale).sum(axis=1, keepdims=True)
    odds = np.where(inside, np.exp(v / scale) * total ** (scale - 1), np.exp(v))
    return odds / odds.sum(axis=1, keepdims=True), np.log(odds.sum(axis=1))


def chosen(frame):
    return frame["mode"].map(MODES.index).to_numpy()


def lengthen(frame):
    """The same cases with a row for each available mode."""
    parts = [
        frame.assign(
            case=frame.index,
            alt=m,
            time=frame[f"time_{m}"],
            cost=frame[f"cost_{m}"],
            took=(frame["mode"] == m).astype(int),
        )[(frame.has_d == 1) | (m != "d")]
        for m in MODES
    ]
    return pd.concat(parts, ignore_index=True)


def long_spec(**keys):
    return {
        "data": {"layout": "long", "case": "case", "alternative": "alt", "choice": "took"},
        "alternatives": MODES,
        "attributes": {"time": "time", "cost": "cost"},
        "characteristics": {"income": "income"},
    } | keys


def probabilities(result):
    """(models, N, 4) from the result of `predict`."""
    table = result.predictions
    return table.probability.to_numpy().reshape(table.model.nunique(), -1, len(MODES))

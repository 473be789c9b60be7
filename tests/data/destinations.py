"""Simulated tours from households to zones, in the four files that such data come in."""

import numpy as np
import pandas as pd
import yaml

TRUTH = {"b_distance": -0.3, "theta": 0.8, "office": -0.5}
SIZE = {
    "utility": "formula",
    "parameters": {"b_distance": 0, "theta": 1, "office": 0},
    "utilities": "b_distance * distance + theta * log(shops + exp(office) * offices)",
}
LINEAR = {"utility": "linear", "constants": False}


def simulate(cases=400, count=8, seed=0):
    random = np.random.default_rng(seed)
    codes, places = 10 * np.arange(1, count + 1), random.uniform(0, 15, (count, 2))
    distance = (np.linalg.norm(places[:, None] - places, axis=-1) + 0.5).round(2)
    shops, offices = random.integers(5, 300, (2, count))
    home, household = random.integers(count, size=cases // 2), random.permutation(cases) // 2
    size = np.log(shops + np.exp(TRUTH["office"]) * offices)
    v = TRUTH["b_distance"] * distance[home[household]] + TRUTH["theta"] * size
    chosen = (v + random.gumbel(size=v.shape)).argmax(axis=1)
    kinds = np.array(["town", "suburb", "country"])[np.arange(count) % 3]
    income = random.uniform(1, 9, len(home)).round(1)
    ids = np.char.add("h", np.arange(len(home)).astype(str))
    frames = {
        "tours": {"tour": range(cases), "household": ids[household], "went": codes[chosen]},
        "households": {"household": ids, "home": codes[home], "income": income},
        "zones": {"zone": codes, "shops": shops, "offices": offices, "kind": kinds},
        "distances": {
            "origin": codes.repeat(count),
            "destination": np.tile(codes, count),
            "distance": distance.ravel(),
        },
    }
    return {name: pd.DataFrame(columns) for name, columns in frames.items()}


def spec(data=None, **keys):
    return {
        "data": {
            "path": "tours.csv",
            "choice": "went",
            "alternatives": {"path": "zones.csv", "code": "zone"},
            "join": [
                {"path": "households.csv", "by": "household"},
                {"path": "distances.csv", "by": {"home": "origin", "zone": "destination"}},
            ],
        }
        | (data or {}),
        "models": {"size": SIZE},
    } | keys


def crossed(frames):
    """A row for each tour and zone, made by pandas."""
    rows = frames["tours"].merge(frames["households"]).merge(frames["zones"], how="cross")
    keys = {"left_on": ["home", "zone"], "right_on": ["origin", "destination"]}
    rows = rows.merge(frames["distances"], **keys)
    return rows.assign(took=(rows.zone == rows.went).astype(int))


def long_spec(data=None, **keys):
    roles = {"layout": "long", "case": "tour", "alternative": "zone", "choice": "took"}
    return spec(**keys) | {"data": {"path": "long.csv"} | roles | (data or {})}


def write(folder, frames, tree):
    for name, frame in frames.items():
        frame.to_csv(folder / f"{name}.csv", index=False)
    (folder / "spec.yaml").write_text(yaml.safe_dump(tree, sort_keys=False))
    return folder / "spec.yaml"

"""Fit simulated destination choices with a size term, unsampled, and print a Markdown table."""

import argparse
import json
import resource
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import markdown
from benchmarks.environments import LARCH, peer_command
from benchmarks.markdown import number
from benchmarks.measure import succeeded
from benchmarks.paths import ROOT, work_file
from benchmarks.timer import Command, time_process

BESIDE_LARCH, FULL = "20000x1000", "100000x2000"
TRUTH = {"b_distance": -0.25, "b_income": 0.04, "theta": 0.8, "office": -0.5}
# Income differs between all households, so no two of them have the same utilities.
UTILITY = (
    "b_distance * distance + b_income * distance * log(income)"
    " + theta * log(shops + exp(office) * offices)"
)
HEADER = ("cases x zones", "", "CPU seconds", "peak MB", "log-likelihood", "theta")
ONE_THREAD = dict.fromkeys(("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


def simulate(cases: int, zones: int) -> dict[str, pd.DataFrame]:
    """Each case is a household's one tour, in a square of 40 km."""
    random, codes = np.random.default_rng(3), np.arange(1, zones + 1)
    places = random.uniform(0, 40, (zones, 2))
    distance = (np.linalg.norm(places[:, None] - places, axis=-1) + 0.3).round(2)
    shops, offices = np.ceil(random.lognormal(4, 1, (2, zones)))
    home, income = random.integers(zones, size=cases), random.lognormal(0, 0.6, cases).round(6)
    size = TRUTH["theta"] * np.log(shops + np.exp(TRUTH["office"]) * offices)
    slope, went = TRUTH["b_distance"] + TRUTH["b_income"] * np.log(income), []
    for run in np.array_split(np.arange(cases), cases // 500 + 1):
        odds = np.exp(slope[run, None] * distance[home[run]] + size).cumsum(axis=1)
        went.append((odds < odds[:, -1:] * random.random((len(run), 1))).sum(axis=1))
    pairs = {"origin": codes.repeat(zones), "destination": np.tile(codes, zones)}
    files = {
        "tours": {"household": np.arange(cases), "went": codes[np.concatenate(went)]},
        "households": {"household": np.arange(cases), "home": codes[home], "income": income},
        "zones": {"zone": codes, "shops": shops, "offices": offices},
        "distances": pairs | {"distance": distance.ravel()},
    }
    return {name: pd.DataFrame(columns) for name, columns in files.items()}


def written(size: str) -> Path:
    """The spec of four CSV files, which are made once."""
    path = work_file(f"destinations-{size}") / "spec.json"
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        for name, frame in simulate(*map(int, size.split("x"))).items():
            frame.to_csv(path.with_name(f"{name}.csv"), index=False)
    data = {
        "path": "tours.csv",
        "choice": "went",
        "alternatives": {"path": "zones.csv", "code": "zone"},
        "join": [
            {"path": "households.csv", "by": "household"},
            {"path": "distances.csv", "by": {"home": "origin", "zone": "destination"}},
        ],
    }
    starts = dict.fromkeys(TRUTH, 0) | {"theta": 1}
    model = {"utility": "formula", "parameters": starts, "utilities": UTILITY}
    path.write_text(json.dumps({"data": data, "models": {"size": model}}))
    return path


def timed(command: Command) -> tuple[str, list[str]]:
    """What the process printed, and its CPU seconds and peak memory."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    run = succeeded(time_process(command, 3600, ONE_THREAD | {"PYTHONPATH": str(ROOT)}))
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    return run.stdout, [number(seconds), number(run.megabytes)]


def ours(spec: Path) -> Iterator[list[str]]:
    """The whole command."""
    options = ("--format", "json", "--jobs", "1")
    printed, cost = timed([sys.executable, "-m", "nnlogit_cli", "fit", spec, *options])
    [model] = json.loads(printed)["models"]
    theta = next(c["estimate"] for c in model["coefficients"] if c["name"] == "theta")
    yield ["nnlogit, whole command", *cost, f"{model['log_likelihood']:.3f}", f"{theta:.5f}"]


def larchs(spec: Path) -> Iterator[list[str]]:
    """The whole script, and the part of it that estimates."""
    python = peer_command(LARCH)[0]
    printed, cost = timed([python, "-m", "benchmarks.peers.destinations_with_larch", spec.parent])
    found = json.loads(printed.splitlines()[-1])
    reached = [f"{found['log_likelihood']:.3f}", f"{found['theta']:.5f}"]
    yield ["larch, whole script", *cost, *reached]
    yield ["larch, estimates and errors alone", number(found["seconds"]), "", *reached]


def main() -> None:
    """By default, a size that larch can hold and then the full one."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.destinations", description=__doc__)
    parser.add_argument("sizes", nargs="*", default=[BESIDE_LARCH, FULL], help="CASESxZONES")
    parser.add_argument("--larch", nargs="*", default=[BESIDE_LARCH], help="the sizes for larch")
    options = parser.parse_args()
    rows = [
        [size, *row]
        for size in options.sizes
        for side in ([ours, larchs] if size in options.larch else [ours])
        for row in side(written(size))
    ]
    print(markdown.table(HEADER, rows))


if __name__ == "__main__":
    main()

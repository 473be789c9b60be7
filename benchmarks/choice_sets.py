"""What many alternatives cost: a few of them in each case, and all of them in every case."""

import argparse
import json
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import markdown
from benchmarks.measure import NNLOGIT, succeeded
from benchmarks.paths import work_file
from benchmarks.timer import time_process
from nnlogit_cli import api

PLAIN = {"utility": "linear", "constants": False}
MODELS = {
    "linear": PLAIN,
    "formula": {
        "utility": "formula",
        "parameters": ["b_time", "b_cost", "b_size", "power"],
        "utilities": "b_time * boxcox(time, power) + b_cost * cost + b_size * size",
    },
    "mixed": PLAIN | {"random": {"time": "normal"}, "draws": 32},
    "classes": PLAIN | {"classes": 2},
    "nn1": {"utility": "nn1", "constants": False},
    "monotone": {"utility": "monotone"},
    "improved": {"utility": "improved"},
}
COMMANDS = ("check", "fit", "compare", "transfer", "elasticities", "scenario", "predict", "report")


def simulated(cases: int, alternatives: int, width: int) -> pd.DataFrame:
    """Each case has `width` of the zones. `number` counts its rows from 1."""
    random, case = np.random.default_rng(5), np.arange(cases).repeat(width)
    zones = np.concatenate([random.choice(alternatives, width, False) + 1 for _ in range(cases)])
    times, costs, sizes = random.uniform(0.5, 3, (3, len(case))).round(3)
    taste = random.choice([-0.4, -1.6], cases)[case // 5]
    u = (taste * times - 0.5 * costs + 0.3 * sizes + random.gumbel(size=len(case))).reshape(
        cases, -1
    )
    columns = {
        "case": case,
        "person": case // 5,
        "zone": zones,
        "number": np.arange(len(case)) % width + 1,
    }
    took = (u == u.max(axis=1, keepdims=True)).ravel().astype(int)
    return pd.DataFrame(columns | {"time": times, "cost": costs, "size": sizes, "took": took})


def spec_of(rows: pd.DataFrame, alternative: str) -> Path:
    data, path = work_file("choice_sets.csv"), work_file(f"choice_sets_{alternative}.json")
    rows.to_csv(data, index=False)
    roles = {"case": "case", "alternative": alternative, "choice": "took", "respondent": "person"}
    spec = {
        "data": {"path": str(data), "layout": "long"} | roles,
        "attributes": {name: name for name in ("time", "cost", "size")},
        "signs": {"time": "negative", "cost": "negative"},
        "ratios": {"value_of_time": {"of": "time", "per": "cost"}},
        "scenarios": {"toll": {"set": {"cost": {"1": "cost + 1"}}, "remove": ["2"]}},
        "models": MODELS,
    }
    path.write_text(json.dumps(spec))
    return path


def _options(command: str) -> dict[str, Any]:
    jobs = {} if command == "check" else {"jobs": 1}
    return jobs | ({"by": "person % 2"} if command == "transfer" else {})


def seconds(command: str, spec: Path, model: str) -> float:
    """CPU time of the call from Python, with its tables: the least of two, or one if it is slow."""
    options = _options(command) | (
        {"path": work_file("output.html")} if command == "report" else {}
    )
    found: list[float] = []
    while len(found) < 2 and sum(found) < 3:
        start = time.process_time()
        getattr(api, command)(spec, models=[model], **options).render()
        found.append(time.process_time() - start)
    return min(found)


def megabytes(command: str, spec: Path, model: str) -> float:
    """The peak of the whole process."""
    options = [f"--{key}={value}" for key, value in _options(command).items()]
    output = work_file("output.html" if command == "report" else "output.txt")
    return succeeded(
        time_process([NNLOGIT, command, spec, "-m", model, "-o", output, *options])
    ).megabytes


def ragged(cases: int = 10_000) -> Iterator[list[str]]:
    """10 of 2,000 zones, over the same rows numbered 1 to 10."""
    rows = simulated(cases, 2_000, 10)
    specs = [spec_of(rows, "zone"), spec_of(rows, "number")]
    for job in [*((c, "linear") for c in COMMANDS), *(("fit", m) for m in list(MODELS)[1:])]:
        figures = [[cost(job[0], spec, job[1]) for spec in specs] for cost in (seconds, megabytes)]
        yield [*job, *(f"{a:.3g} / {b:.3g} = {a / b:.2f}" for a, b in figures)]


def dense() -> Iterator[list[str]]:
    """Every zone in every case: each command over `fit`. Each of them reads and fits too."""
    for cases, zones in ((10_000, 100), (1_000, 2_000)):
        spec = spec_of(simulated(cases, zones, zones), "zone")
        fit, *others = (seconds(c, spec, "linear") for c in ("fit", "elasticities", "scenario"))
        yield [f"{cases:,} x {zones:,}", f"{fit:.2f}", *(f"{own / fit:.2f}" for own in others)]


PARTS = {
    "ragged": (("command", "model", "CPU seconds", "peak MB"), ragged),
    "dense": (("cases x zones", "fit, CPU seconds", "elasticities", "scenario"), dense),
}


def main() -> None:
    """Print a table for each part that the command line names, or for all."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.choice_sets", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    warnings.simplefilter("ignore", UserWarning)
    for part in parser.parse_args().parts or PARTS:
        header, rows = PARTS[part]
        print(markdown.table(header, rows()), end="\n\n", flush=True)


if __name__ == "__main__":
    main()

"""Time every command, through the CLI and through Python, on inputs of many shapes and sizes."""

import argparse
import json
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import kinds, markdown, specs
from benchmarks.measure import NNLOGIT, succeeded
from benchmarks.paths import work_file
from benchmarks.simulation import Layout, Simulation
from benchmarks.timer import time_process
from nnlogit_cli import api

SHAPES = {
    "200 cases": (Simulation(200, seed=3), "wide"),
    "100 alternatives, 20,000 cases": (Simulation(20_000, alternatives=100, seed=3), "wide"),
    "200 coefficients, 50,000 cases": (Simulation(50_000, characteristics=38, seed=3), "wide"),
    "long, 10 of 100 alternatives, 20,000 cases": (
        Simulation(20_000, alternatives=100, availability=0.1, seed=3),
        "long",
    ),
    "1,000,000 cases": (Simulation(1_000_000, seed=3), "wide"),
}
COMMANDS = ("check", "fit", "compare", "transfer", "elasticities", "scenario", "predict", "report")
NETWORK_CASES = (10_000, 100_000, 1_000_000)
GROWTH_CASES = (1_000_000, 3_000_000, 10_000_000)


def with_everything(simulation: Simulation, layout: Layout) -> tuple[Path, str]:
    """A spec with signs, a ratio and a scenario, and an expression that makes two segments."""
    path = specs.simulated(simulation, layout, "parquet")
    spec, column = json.loads(path.read_text()), "x1" if layout == "long" else "x1_a1"
    spec["signs"] = {"x1": "negative", "x2": "positive"}
    spec["ratios"] = {"trade": {"of": "x2", "per": "x1"}}
    spec["scenarios"] = {"more": {"set": {column: f"{column} + 0.1"}}}
    spec["models"]["mixed"] = {"utility": "linear", "random": {"x1": "normal"}}
    del spec["models"]["ann"]  # so that the name gives its defaults
    path.write_text(json.dumps(spec))
    return path, "case % 2" if layout == "long" else "x2_a1 > 0"


def shapes() -> Iterator[list[str]]:
    """The linear logit. Each cell is the whole process, then the call from Python."""
    for name, shape in SHAPES.items():
        spec, segments = with_everything(*shape)
        cells = [name]
        for command in COMMANDS:
            options = {"by": segments} if command == "transfer" else {}
            output = work_file("output.html" if command == "report" else "output.txt")
            line = [NNLOGIT, command, spec, "-m", "linear", "-o", output]
            process = succeeded(time_process([*line, *(f"--{k}={v}" for k, v in options.items())]))
            call = partial(getattr(api, command), spec, models=["linear"], **options)
            start = time.perf_counter()
            call(path=output) if command == "report" else call()
            cells.append(f"{process.seconds:.1f} / {time.perf_counter() - start:.2f}")
        yield cells


def fit(spec: Path, model: str) -> list[str]:
    """Seconds and megabytes of the whole process, and seconds of the fit's jobs together."""
    run = succeeded(time_process([NNLOGIT, "fit", spec, "-m", model, "--format", "json"], 1800))
    return list(
        map(
            markdown.number,
            (run.seconds, json.loads(run.stdout)["models"][0]["seconds"], run.megabytes),
        )
    )


def networks() -> Iterator[list[str]]:
    """On a non-linear truth."""
    for cases in NETWORK_CASES:
        spec, _ = with_everything(Simulation(cases, nonlinear=True, seed=3), "wide")
        for model in ("nn1", "nn2", "ann", "monotone", "mixed"):
            yield [model, f"{cases:,}", *fit(spec, model)]


def growth() -> Iterator[list[str]]:
    """The linear logit from Parquet."""
    for cases in GROWTH_CASES:
        spec = specs.simulated(Simulation(cases, seed=4), "wide", "parquet")
        yield ["linear", f"{cases:,}", *fit(spec, "linear")]
        Path(json.loads(spec.read_text())["data"]["path"]).unlink()


def tastes() -> Iterator[list[str]]:
    """The tomato survey: 3,147 people, in four classes."""
    yield ["classes", "28,323", *fit(specs.tomato(), "classes")]


def seeds() -> Iterator[list[str]]:
    """Electricity's mixed logit on ten seeds: the range of each estimate, in standard errors."""
    tables = [api.fit(specs.electricity(), models=["mixed"], seed=seed) for seed in range(10)]
    by_name = pd.concat(result.coefficients for result in tables).groupby("name", sort=False)
    for name, rows in by_name:
        yield [str(name), f"{np.ptp(rows['estimate']) / rows['se'].mean():.3f}"]


FITS = ("model", "cases", "process, s", "fit, s", "peak MB")
PARTS = {
    "calls": (("model", *kinds.COMMANDS), kinds.calls),
    "processes": (("model", *kinds.COMMANDS), kinds.processes),
    "shapes": (("input", *COMMANDS), shapes),
    "networks": (FITS, networks),
    "growth": (FITS, growth),
    "tastes": (FITS, tastes),
    "seeds": (("coefficient", "range"), seeds),
}


def main() -> None:
    """Print a table for each part that the command line names, or for all."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.commands", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    for part in parser.parse_args().parts or PARTS:
        print(part, file=sys.stderr)
        header, rows = PARTS[part]
        print(markdown.table(header, rows()), end="\n\n", flush=True)


if __name__ == "__main__":
    main()

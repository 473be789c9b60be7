"""Mixed logits with many random coefficients, on one core and without AVX-512.

    python -m benchmarks.conjoint [cameras surveys growth coverage] [--before COMMIT]

`--before` also times the surveys with the nnlogit of another commit.
"""

import argparse
import json
import subprocess
import sys
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import markdown, processor, specs
from benchmarks.conjoint_simulation import Study
from benchmarks.environments import BAYESM, peer_command
from benchmarks.measure import succeeded
from benchmarks.paths import ROOT, public_data, work_file
from benchmarks.timer import time_process
from nnlogit_cli import api

Rows = Iterator[list[str]]

COVERAGE_SAMPLES = 40
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1"}


def fit(spec: Path, model: str, code: Path = ROOT) -> dict[str, Any]:
    """Return a model's JSON, with the peak memory of the process in `megabytes`."""
    options = ["--models", model, "--jobs", "1", "--format", "json"]
    command = [sys.executable, "-m", "nnlogit_cli", "fit", spec, *options]
    run = succeeded(time_process(command, 3600, ONE_THREAD | {"PYTHONPATH": str(code)}))
    return json.loads(run.stdout)["models"][0] | {"megabytes": run.megabytes}


def cameras() -> Rows:
    """Both sides fit each person's first 12 tasks, and predict their last four."""
    yield ["", "seconds", "held-out log-loss", "hit ratio"]
    runs = [fit(specs.reference("camera_tasks"), "full") for _ in range(3)]
    ours = runs[0]["held_out"] | {"seconds": np.median([run["seconds"] for run in runs])}
    command = [*peer_command(BAYESM), public_data("camera.csv.gz")]
    theirs = json.loads(succeeded(time_process(command, variables=ONE_THREAD)).stdout)
    for name, side in (("nnlogit", ours), ("bayesm", theirs)):
        yield [
            name,
            f"{side['seconds']:.1f}",
            f"{side['log_loss']:.4f}",
            f"{side['hit_ratio']:.1%}",
        ]


def surveys(before: Path | None) -> Rows:
    """The commit before may be unable to fit the 64 parameters, so it is not asked to."""
    yield ["", "parameters", "seconds", "log-likelihood", "seconds before", "log-likelihood before"]
    jobs = [
        ("tomatoes", specs.tomato(), "mixed", before),
        ("windmills, independent", specs.windmills(), "independent", before),
        ("windmills, correlated with means", specs.reference("windmills"), "money", None),
    ]
    for name, spec, model, earlier in jobs:
        sides = [fit(spec, model, code) for code in (ROOT, earlier) if code]
        cells = [f"{side[key]:.1f}" for side in sides for key in ("seconds", "log_likelihood")]
        yield [name, str(sides[0]["parameters"]), *cells, "", ""][:6]


def growth() -> Rows:
    """Ten correlated coefficients, on simulated respondents who make 12 choices each."""
    yield ["respondents", "seconds", "megabytes", "draws", "error in the log-likelihood"]
    for people in (200, 2_000, 20_000):
        study = Study(people, 10, seed=7)
        path = work_file(f"conjoint-{people}.parquet")
        study.table().to_parquet(path, index=False)
        spec = study.spec()
        spec["data"]["path"] = str(path)
        path.with_suffix(".yaml").write_text(json.dumps(spec))
        model = fit(path.with_suffix(".yaml"), "full")
        costs = [f"{model['seconds']:.1f}", f"{model['megabytes']:.0f}"]
        error = model["fresh_draws"]["log_likelihood_error"]
        yield [f"{people:,}", *costs, str(model["settings"]["draws"]), f"{error:.2f}"]


def coverage() -> Rows:
    """How often the 95% intervals hold the simulated truth, by the kind of coefficient."""
    yield ["study", "converged", "singular", "means", "standard deviations", "correlations"]
    studies = {
        "300 people, 6 coefficients": Study(300, 6),
        "300 people, 6 coefficients of rank 3": Study(300, 6, rank=3),
        "150 people, 10 coefficients": Study(150, 10),
    }
    for name, study in studies.items():
        covered: dict[str, list[bool]] = {"": [], "sd": [], "corr": []}
        ranks = []
        for seed in range(100, 100 + COVERAGE_SAMPLES):
            try:
                result = api.fit(study.spec(), replace(study, seed=seed).table(), jobs=1)
            except api.EstimationError:
                continue
            ranks.append(result.models.covariance_rank.item())
            for row in result.coefficients.itertuples():
                kind = row.name.rpartition("[")[0]
                covered[kind].append(row.low <= study.truth()[row.name] <= row.high)
        singular = sum(rank < study.coefficients for rank in ranks)
        shares = [f"{np.mean(flags):.1%}" for flags in covered.values()]
        yield [name, f"{len(ranks)} of {COVERAGE_SAMPLES}", str(singular), *shares]


def checked_out(commit: str) -> Path:
    """Return a folder that holds the package as it was at this commit."""
    folder = work_file(f"nnlogit-{commit}")
    folder.mkdir(exist_ok=True)
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def main() -> None:
    """Print the tables that the command line names, or all of them."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.conjoint", description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE")
    parser.add_argument("--before", metavar="COMMIT")
    given = parser.parse_args()
    before = checked_out(given.before) if given.before else None
    tables = {
        "cameras": cameras(),
        "surveys": surveys(before),
        "growth": growth(),
        "coverage": coverage(),
    }
    if unknown := [name for name in given.tables if name not in tables]:
        parser.error(f"no table {unknown[0]}. The tables are {', '.join(tables)}.")
    warnings.simplefilter("ignore", UserWarning)
    with processor.avx512(is_on=False):
        for name in given.tables or tables:
            header, *rows = tables[name]
            print(f"\n{name}\n\n{markdown.table(header, rows)}", flush=True)


if __name__ == "__main__":
    main()

"""How often, over seeds, the NN logits' search reaches the best maximum that is known."""

import math
import re
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from benchmarks import markdown, specs
from benchmarks.paths import ROOT
from benchmarks.simulation import Simulation
from nnlogit_cli import api

NEAR = 0.5
FIRST_SEED = 101  # lower ones shaped the search


def reference(name: str) -> Callable[[], Path]:
    return lambda: specs.reference(name)


@dataclass(frozen=True)
class Problem:
    label: str
    path: Callable[[], Path]
    settings: dict[str, Any] = field(default_factory=dict)
    best: dict[str, float] = field(default_factory=dict)  # by utility, found in longer searches

    def fit(self, utility: str, seed: int) -> tuple[dict, float]:
        """The model's record, and the CPU seconds to read, fit and describe it."""
        path = self.path()
        spec = yaml.safe_load(path.read_text()) | {
            "models": {"nn": {"utility": utility} | self.settings}
        }
        spec["data"]["path"] = str(path.parent / spec["data"]["path"])
        start = time.process_time()
        [record] = api.fit(spec, seed=seed, jobs=1).record["models"]
        return record, time.process_time() - start


FEW_TRAITS = ["purpose", "fuel", "weekday", "start", "female"]
PROBLEMS = [
    Problem("give-way, simulated", lambda: ROOT / "configs" / "giveway.yaml", {"nodes": 3}),
    Problem(
        "5,000 simulated",
        lambda: specs.simulated(Simulation(5000, 3, 3, nonlinear=True)),
        {"nodes": 3},
    ),
    Problem("Utah", reference("utah"), {"nodes": 3}, {"nn2": -1017.70}),
    Problem("TravelMode", reference("travelmode"), best={"nn1": -134.99, "nn2": -124.16}),
    Problem("Game", reference("game"), best={"nn1": -498.49}),
    Problem("Swissmetro", specs.swissmetro, {"nodes": 3, "penalty": 1}),
    Problem("ModeCanada", reference("modecanada"), best={"nn1": -2478.11, "nn2": -2481.76}),
    Problem("Electricity", reference("electricity"), best={"nn1": -4938.81}),
    Problem("Yogurt", reference("yogurt"), {"nodes": 3}, {"nn1": -2583.14}),
    Problem("Cars", reference("cars")),
    Problem("Tomato", reference("tomato"), best={"nn1": -22482.13}),
    Problem("ModeCanada, 4 nodes", reference("modecanada"), {"nodes": 4}, {"nn1": -2393.43}),
    Problem(
        "Swissmetro, more variables",
        reference("swissmetro_search"),
        {"nodes": 3},
        {"nn1": -4458.14},
    ),
    Problem("LPMC, 4 characteristics", reference("lpmc"), {"drop": FEW_TRAITS}, {"nn1": -37060.54}),
]


def _row(problem: Problem, utility: str, seeds: int) -> tuple[str, ...]:
    fits = [problem.fit(utility, seed) for seed in range(FIRST_SEED, FIRST_SEED + seeds)]
    values = np.array([record["penalised_log_likelihood"] for record, _ in fits])
    best = max(values.max(), problem.best.get(utility, -math.inf))
    row = (
        problem.label,
        utility,
        str(fits[0][0]["parameters"]),
        f"{best:.2f}",
        f"{(values > best - NEAR).sum()} of {seeds}",
        f"{best - values.min():.1f}",
        f"{np.mean([seconds for _, seconds in fits]):.2f}",
    )
    print(*row, file=sys.stderr)
    return row


def over_seeds(pattern: str, seeds: int) -> None:
    """Print a row for each problem and form whose label matches, such as "Utah nn2"."""
    rows = [
        _row(problem, utility, seeds)
        for problem in PROBLEMS
        for utility in ("nn1", "nn2")
        if re.search(pattern, f"{problem.label} {utility}")
    ]
    heads = "data", "form", "k", "best known", f"within {NEAR}", "worst gap", "CPU seconds"
    print(markdown.table(heads, rows))

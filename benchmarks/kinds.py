"""Every command with every kind of model, on a simulated panel of travellers."""

import json
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.measure import NNLOGIT, succeeded
from benchmarks.paths import work_file
from benchmarks.specs import LINEAR, POWER, Settings
from benchmarks.timer import time_process
from nnlogit_cli import api

SIZES = (1_000, 10_000)
ANSWERS = 5  # of each person
MODES = ("car", "bus", "train", "taxi")
KINDS: dict[str, Settings] = {
    "linear": LINEAR,
    "formula": {
        "utility": "formula",
        "parameters": {"asc_{alt}": 0, "b_time": 0, "b_cost": 0, "power": POWER},
        "fixed": {"asc_car": 0},
        "utilities": "asc_{alt} + b_time * boxcox(time, power) + b_cost * cost",
    },
    "nests": {**LINEAR, "nests": {"public": ["bus", "train"]}},
    "cross-nests": {
        **LINEAR,
        "cross_nested": True,
        "nests": {"public": ["bus", "train"], "road": ["bus", "taxi"]},
        "shared_lambda": True,
    },
    "ordered": {**LINEAR, "ordered": True},
    "ranks": LINEAR,
    "mixed": {**LINEAR, "random": {"time": "normal"}},
    "classes": {**LINEAR, "classes": 2, "membership": "income"},
    "nn1": {"utility": "nn1"},
    "monotone": {"utility": "monotone"},
    "improved": {"utility": "improved"},
}
WITH_FITS = ("check", "fit", "compare", "transfer", "report")
AFTER_FIT = ("elasticities", "scenario", "predict", "export")
COMMANDS = (*WITH_FITS, *AFTER_FIT)
NO_SHEET = ("mixed", "monotone")  # `export` refuses them
_OUTPUTS = {"report": "output.html", "export": "output.xlsx"}

Timer = Callable[[str, Path], float]


def travellers(cases: int) -> pd.DataFrame:
    """Half the people mind time more. Bus shares a part of its error with train, and with taxi."""
    rng, shape = np.random.default_rng(19), (len(MODES), cases)
    person = np.arange(cases) // ANSWERS
    income, hurried = rng.lognormal(0, 0.4, cases)[person], rng.integers(2, size=cases)[person]
    minutes, cost = rng.lognormal(3.3, 0.5, shape), rng.lognormal(1.3, 0.5, shape)
    work = rng.integers(2, size=cases)
    public, road = rng.normal(size=(2, cases))
    shared = np.array([0.5 * work, public + road, 1.4 * public, 1.4 * road])
    utility = 0.6 * shared - (1 + 2 * hurried) * np.log(minutes) - 0.3 * cost / income
    ranks = (-utility - rng.gumbel(size=shape)).argsort(axis=0).argsort(axis=0) + 1
    level = np.digitize(income - minutes[-1] / 30 + rng.logistic(size=cases), [-1, 0, 1])
    columns = {"person": person, "income": income, "work": work}
    columns |= {"choice": np.take(MODES, ranks.argmin(axis=0)), "level": np.take(MODES, level)}
    for name, block in {"time": minutes, "cost": cost, "rank": ranks}.items():
        columns |= {f"{name}_{mode}": row for mode, row in zip(MODES, block, strict=True)}
    return pd.DataFrame(columns).round(2)


def spec_of(kind: str, cases: int) -> Path:
    """With signs, a ratio, a scenario, a total and two folds."""
    travellers(cases).to_csv(path := work_file(f"travellers-{cases}.csv"), index=False)
    outcome = {"ordered": {"choice": "level"}, "ranks": {"ranks": "rank_{alt}"}}
    attributes: Settings = {name: f"{name}_{{alt}}" for name in ("time", "cost")}
    if kind == "ordered":
        attributes = {name: {MODES[-1]: text} for name, text in attributes.items()}
    spec = {
        "data": {"path": str(path), "respondent": "person"}
        | outcome.get(kind, {"choice": "choice"}),
        "alternatives": MODES,
        "attributes": attributes,
        "characteristics": {"income": "income"},
        "signs": dict.fromkeys(attributes, "negative"),
        "ratios": {"value_of_time": {"of": "time", "per": "cost"}},
        "split": {"folds": 2},
        "totals": {"fares": {"taxi": "cost_taxi"}},
        "scenarios": {"dearer": {"set": {"cost_taxi": "cost_taxi * 1.2"}}},
        "models": {"model": KINDS[kind]},
    }
    (target := work_file(f"travellers-{cases}-{kind}.yaml")).write_text(json.dumps(spec))
    return target


def _saved(spec: Path) -> Path:
    return spec.with_suffix(".json")


def _source(command: str, spec: Path) -> Path:
    return _saved(spec) if command in AFTER_FIT else spec


def from_python(command: str, spec: Path) -> float:
    """CPU seconds of one call."""
    options: dict[str, Any] = {"by": "work"} if command == "transfer" else {}
    if command in _OUTPUTS:
        options["path"] = work_file(_OUTPUTS[command])
    start = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        result = getattr(api, command)(_source(command, spec), jobs=1, **options)
    seconds = time.process_time() - start
    if command == "fit":
        result.save(_saved(spec))
    return seconds


def as_process(command: str, spec: Path) -> float:
    """Seconds of the whole command."""
    options = {"transfer": ["--by", "work"], "fit": ["--save", _saved(spec)]}.get(command, [])
    output = work_file(_OUTPUTS.get(command, "output.txt"))
    line = [NNLOGIT, command, _source(command, spec), "-o", output, *options]
    return succeeded(time_process(line)).seconds


def _row(kind: str, timer: Timer, sizes: tuple[int, ...]) -> list[str]:
    specs = [spec_of(kind, cases) for cases in sizes]

    def cell(command: str) -> str:
        if command == "export" and kind in NO_SHEET:
            return ""
        return " / ".join(f"{timer(command, spec):.2f}" for spec in specs)

    return [kind, *map(cell, COMMANDS)]


def calls() -> Iterator[list[str]]:
    """From Python, at both sizes. The first calls load the libraries, and are not counted."""
    _row("linear", from_python, SIZES[:1])
    return (_row(kind, from_python, SIZES) for kind in KINDS)


def processes() -> Iterator[list[str]]:
    """Through the CLI, at the larger size."""
    return (_row(kind, as_process, SIZES[1:]) for kind in KINDS)

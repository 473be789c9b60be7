"""The time that answers add to `compare` of the linear logit and the monotone network.

    python -m benchmarks.answers_time

The same call runs on one core with and without its flexible logits and its answers.
"""

import time
import warnings
from collections.abc import Iterator
from typing import Any
from unittest.mock import patch

from benchmarks import markdown
from benchmarks.commands import with_everything
from benchmarks.simulation import Simulation
from benchmarks.surveys import SURVEYS
from nnlogit_cli import api

SIMULATIONS = {
    "simulated, 100,000 cases": Simulation(100_000, nonlinear=True, seed=3),
    "simulated, 5,000 cases of 100 alternatives": Simulation(5_000, alternatives=100, seed=3),
}


def seconds(*inputs: Any) -> float:
    started = time.process_time()
    api.compare(*inputs, models=["linear", "monotone"], jobs=1)
    return time.process_time() - started


def seconds_without_answers(*inputs: Any) -> float:
    with (
        patch("nnlogit_cli.study.commands.compare.with_answers", lambda fitted: fitted),
        patch("nnlogit_cli.study.commands.fit.with_flexible_fits", lambda study, fits: fits),
    ):
        return seconds(*inputs)


def named_inputs() -> Iterator[tuple[str, tuple[Any, ...]]]:
    for name, read in SURVEYS.items():
        survey = read()
        yield name, (survey.spec(), survey.table(survey.choice))
    for name, simulation in SIMULATIONS.items():
        spec, _ = with_everything(simulation, "wide")
        yield name, (spec,)


def rows() -> Iterator[list[str]]:
    for name, inputs in named_inputs():
        without, whole = seconds_without_answers(*inputs), seconds(*inputs)
        yield [name, f"{without:.1f}", f"{whole:.1f}", f"{whole / without - 1:.0%}"]


if __name__ == "__main__":
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        print(markdown.table(["data", "without, s", "with, s", "added"], rows()))

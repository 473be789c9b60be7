"""Take one side's figures: nnlogit through its CLI, a peer through its script."""

import json
import statistics
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.environments import Peer, last_line, peer_command
from benchmarks.markdown import number
from benchmarks.paths import ROOT, UnavailableError
from benchmarks.timer import Command, Run, time_process

NNLOGIT = Path(sys.executable).with_name("nnlogit")


@dataclass(frozen=True)
class Figures:
    """What a run cost and where it ended."""

    process: float  # seconds
    memory: float  # megabytes at the peak
    fit: float = 0  # seconds, with the standard errors
    log_likelihood: float | None = None
    finished: bool = True  # if not, the seconds are a lower bound


@dataclass(frozen=True)
class Side:
    """nnlogit or a peer on one job: its figures, or why it has none."""

    name: str
    figures: Figures | None
    reason: str = ""


def measure(
    name: str,
    trials: Sequence[Callable[[], Figures]],
    average: Callable[[list[float]], float] = statistics.median,
) -> Side:
    """Run the trials in turn, average them and note the result on stderr."""
    try:
        side = Side(name, summary([trial() for trial in trials], average))
    except (UnavailableError, OSError) as error:
        side = Side(name, None, str(error))
    print(f"  {name}: {_describe(side.figures) if side.figures else side.reason}", file=sys.stderr)
    return side


def run_command(command: Command) -> Figures:
    """Time a command that reports nothing itself."""
    run = succeeded(time_process(command))
    return Figures(run.seconds, run.megabytes)


def run_nnlogit(spec: Path, model: str, *options: str) -> Figures:
    """Fit one model with nnlogit."""
    run = succeeded(
        time_process([NNLOGIT, "fit", spec, "--models", model, "--format", "json", *options])
    )
    result = json.loads(run.stdout)["models"][0]
    return Figures(run.seconds, run.megabytes, result["seconds"], result["log_likelihood"])


def run_restarts(spec: Path, goal: float, first_seed: int) -> Figures:
    """Fit the model nn1_quick with one seed after another until it reaches the goal."""
    runs = [run_nnlogit(spec, "nn1_quick", f"--seed={first_seed}")]
    while runs[-1].log_likelihood < goal:
        runs.append(run_nnlogit(spec, "nn1_quick", f"--seed={first_seed + len(runs)}"))
    return replace(runs[-1], process=sum(r.process for r in runs), fit=sum(r.fit for r in runs))


def run_peer(peer: Peer, spec: Path, model: str, *extra: float, limit: float = 300) -> Figures:
    """Fit one model with a peer, giving up after `limit` seconds."""
    command = [*peer_command(peer), spec, model, *map(str, extra)]
    run = succeeded(time_process(command, limit, {"PYTHONPATH": str(ROOT)}))
    result = json.loads(run.stdout.splitlines()[-1])
    return Figures(run.seconds, run.megabytes, result.pop("seconds"), **result)


def succeeded(run: Run) -> Run:
    """The run, or an error with the reason that it failed."""
    if run.status:
        raise UnavailableError(f"exit status {run.status}: {last_line(run.stderr)}")
    return run


def summary(runs: list[Figures], average: Callable[[list[float]], float]) -> Figures:
    """The average costs, and the lowest log-likelihood."""
    reached = [run.log_likelihood for run in runs if run.log_likelihood is not None]
    return Figures(
        process=average([run.process for run in runs]),
        memory=average([run.memory for run in runs]),
        fit=average([run.fit for run in runs]),
        log_likelihood=min(reached, default=None),
        finished=all(run.finished for run in runs),
    )


def _describe(figures: Figures) -> str:
    text = f"process {number(figures.process)} s, {number(figures.memory)} MB"
    if figures.log_likelihood is not None:
        text += f", fit {number(figures.fit)} s, log-likelihood {figures.log_likelihood:.3f}"
    return text if figures.finished else f"{text}, stopped at the time limit"

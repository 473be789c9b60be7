"""xlogit with its default settings: a linear logit from a wide table, a mixed one from a long."""

import time
from typing import Any

import numpy as np
from xlogit import MixedLogit, MultinomialLogit

from benchmarks.peers.task import Task, read_task, report


def linear_arguments(task: Task) -> dict[str, Any]:
    """The long arrays that xlogit takes."""
    cases, names = len(task.frame), list(task.spec["attributes"])
    columns = [task.attribute(name).ravel() for name in names]
    available = task.available()
    return {
        "X": np.column_stack([*columns, np.tile(task.constants, (cases, 1))]),
        "y": task.chosen().ravel(),
        "varnames": names + [f"asc_{name}" for name in task.codes if name != task.spec["base"]],
        "alts": np.tile(list(task.codes.values()), cases),
        "ids": np.repeat(np.arange(cases), len(task.codes)),
        "avail": None if available.all() else available.ravel(),
    }


def mixed_arguments(task: Task) -> dict[str, Any]:
    """Normal coefficients, drawn for each respondent."""
    data, names = task.spec["data"], list(task.spec["attributes"])
    return {
        "X": task.frame[names],
        "y": task.choice,
        "varnames": names,
        "alts": task.frame[data["alternative"]],
        "ids": task.frame[data["case"]],
        "panels": task.frame[data["respondent"]],
        "randvars": dict.fromkeys(task.model["random"], "n"),
        "n_draws": task.model.get("draws", 600),
    }


def main() -> None:
    """Fit and report. `fit` includes the standard errors."""
    task = read_task()
    if "random" in task.model:
        model, arguments = MixedLogit(), mixed_arguments(task)
    else:
        model, arguments = MultinomialLogit(), linear_arguments(task)
    del task  # its frame need not count towards the peak memory
    start = time.perf_counter()
    model.fit(**arguments, verbose=0)
    report(start, model.loglikelihood)


if __name__ == "__main__":
    main()

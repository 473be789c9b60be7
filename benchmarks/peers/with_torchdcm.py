"""TorchDCM's linear logit with its default settings, warmed up by a fit of a few cases."""

import time
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np
import torch
from torchdcm import Beta, ChoiceDataset, MultinomialLogit, UtilitySpec

from benchmarks.peers.task import Task, read_task, report

WARM_UP_CASES = 1000


def build_dataset(task: Task) -> ChoiceDataset:
    """From tensors, its quickest way: `from_wide` goes through the rows in Python."""
    cases, width = len(task.frame), len(task.codes)
    return ChoiceDataset(
        obs_ptr=torch.arange(cases + 1) * width,
        alt_id=torch.arange(width).repeat(cases),
        chosen_row=torch.from_numpy(np.flatnonzero(task.chosen())),
        x_alt={a: torch.from_numpy(task.attribute(a).ravel()) for a in task.spec["attributes"]},
        weights=torch.ones(cases, dtype=torch.float64),
        availability=torch.from_numpy(task.available().ravel()),
        obs_ids=list(range(cases)),
        alt_names=list(task.codes),
    )


def build_model(task: Task) -> MultinomialLogit:
    """Shared coefficients, and a constant for all alternatives but the base."""
    spec = UtilitySpec()
    for name in task.codes:
        terms = [Beta(attribute) * attribute for attribute in task.spec["attributes"]]
        constant = [] if name == task.spec["base"] else [Beta(f"asc_{name}")]
        spec.utility(name, reduce(add, constant + terms))
    return MultinomialLogit(spec)


def main() -> None:
    """Fit and report. `fit` includes the classical standard errors."""
    task = read_task()
    build_model(task).fit(build_dataset(replace(task, frame=task.frame[:WARM_UP_CASES])))
    model, data = build_model(task), build_dataset(task)
    del task  # its frame need not count towards the peak memory
    start = time.perf_counter()
    result = model.fit(data)
    report(start, result.loglike)


if __name__ == "__main__":
    main()

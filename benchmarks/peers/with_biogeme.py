"""Biogeme with its default algorithm: linear, Box-Cox, nested and cross-nested logits."""

import time

import pandas as pd
from biogeme import models
from biogeme.biogeme import BIOGEME
from biogeme.database import Database
from biogeme.expressions import Beta, Expression, LinearTermTuple, LinearUtility, Variable
from biogeme.nests import (
    NestsForCrossNestedLogit,
    NestsForNestedLogit,
    OneNestForCrossNestedLogit,
    OneNestForNestedLogit,
)

from benchmarks.peers.task import Task, read_task, report


def build_database(task: Task) -> Database:
    """Only the columns that the model reads, worked out beforehand."""
    blocks = {name: task.attribute(name) for name in task.spec["attributes"]}
    blocks["av"] = task.available().astype(float)
    columns = {
        f"{name}_{code}": values
        for name, block in blocks.items()
        for code, values in zip(task.codes.values(), block.T, strict=True)
    }
    return Database("benchmark", pd.DataFrame({"choice": task.choice, **columns}))


def build_utilities(task: Task) -> dict[int, Expression]:
    """Each alternative's utility, by code."""
    tastes = {name: Beta(f"b_{name}", 0, None, None, 0) for name in task.spec["attributes"]}
    utilities, power = {}, None
    if given := task.model.get("parameters", {}).get("power"):
        power = Beta("power", given["start"], given["lower"], given["upper"], 0)
        time_taste = tastes.pop("time")
    for name, code in task.codes.items():
        terms = [LinearTermTuple(beta, Variable(f"{x}_{code}")) for x, beta in tastes.items()]
        utilities[code] = LinearUtility(terms)
        if power is not None:
            utilities[code] += time_taste * models.boxcox(Variable(f"time_{code}"), power)
        if name != task.spec["base"]:
            utilities[code] += Beta(f"asc_{name}", 0, None, None, 0)
    return utilities


def build_cross_nests(task: Task) -> NestsForCrossNestedLogit:
    """Two nests. An alternative that is in both has an alpha in the first, and the rest in the
    second."""
    first, second = task.model["nests"].values()
    shares = {name: Beta(f"alpha_{name}", 0.5, 0, 1, 0) for name in first if name in second}
    alphas = (
        {task.codes[name]: shares.get(name, 1) for name in first},
        {task.codes[name]: 1 - shares.get(name, 0) for name in second},
    )
    nests = tuple(
        OneNestForCrossNestedLogit(Beta(f"mu_{name}", 1, 1, 10, 0), own, name)
        for name, own in zip(task.model["nests"], alphas, strict=True)
    )
    return NestsForCrossNestedLogit(list(task.codes.values()), nests)


def build_log_probability(task: Task) -> Expression:
    """The log of the chosen alternative's probability."""
    utilities, choice = build_utilities(task), Variable("choice")
    available = {code: Variable(f"av_{code}") for code in utilities}
    if "nests" not in task.model:
        return models.loglogit(utilities, available, choice)
    if task.model.get("cross_nested"):
        return models.logcnl(utilities, available, build_cross_nests(task), choice)
    nests = tuple(
        OneNestForNestedLogit(Beta(f"mu_{name}", 1, 1, 10, 0), [task.codes[m] for m in members])
        for name, members in task.model["nests"].items()
    )
    structure = NestsForNestedLogit(list(utilities), nests)
    return models.lognested(utilities, available, structure, choice)


def main() -> None:
    """Fit and report, writing no files. `estimate` includes the standard errors."""
    task = read_task()
    model = BIOGEME(
        build_database(task),
        build_log_probability(task),
        generate_html=False,
        generate_yaml=False,
        save_iterations=False,
    )
    model.model_name = "benchmark"
    del task  # its frame need not count towards the peak memory
    start = time.perf_counter()
    results = model.estimate()
    report(start, results.final_log_likelihood)


if __name__ == "__main__":
    main()

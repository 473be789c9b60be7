"""The size of each test and the coverage of each interval, on simulated data with a known truth.

A new figure is one more `Row`: what to run on a sample, and whether its answer is right.
"""

import argparse
import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.stats import binomtest

from benchmarks import markdown
from benchmarks.samples import (
    CLASS_SHARE,
    CLASS_TIMES,
    DESIGNS,
    FARE_RISE,
    SPREAD,
    TRUTH,
    Sample,
    share_at_most_comfort,
)
from nnlogit_cli import api
from nnlogit_cli.estimation.inference.critical_values import critical_value
from nnlogit_cli.study.results.figure_data import choose_view, figure_numbers, response_curves

SIZE, COVERAGE = 0.05, 0.95
BOOTSTRAP_DRAWS = 80
FEWER = {
    "bootstrap": 10,
    "monotone": 2,
    "ann": 2,
    "nn1": 4,
    "nested nn1": 4,
}  # a slow run takes one sample in so many
OF_TASTES = ("mixed", "classes")  # runs that take samples of people who differ

TRUE = {"utility": "linear", "use": ["time", "cost", "comfort"]}
MODELS = {
    "true": TRUE,
    "one_more": TRUE | {"use": [*TRUE["use"], "noise"]},
    "five_more": {"utility": "linear", "specific": ["cost"]},
    "nested": TRUE | {"nests": {"pair": ["a", "b"]}},
    "curved": TRUE | {"use": [*TRUE["use"], "time_squared"]},
    "mixed": TRUE | {"random": {"time": "normal"}, "draws": 32},
    "classes": TRUE | {"classes": 2, "shared": ["asc", "cost", "comfort"]},
    "nn1": TRUE | {"utility": "nn1"},
    "nested_nn1": TRUE | {"utility": "nn1", "nests": {"pair": ["a", "b"]}},
    "no_time": TRUE | {"use": ["cost", "comfort"]},  # these two predict equally well
    "no_comfort": TRUE | {"use": ["time", "cost"]},
}


def run(command: Callable[..., api.Result], *models: str, **options: Any) -> Callable:
    """A command on a sample, with some of `MODELS`."""
    chosen = {name: MODELS[name] for name in models}
    return lambda sample: command(sample.spec(chosen), sample.frame, jobs=1, **options)


def nested_network(**settings: Any) -> Callable:
    """Its time is scaled by a characteristic, so that the truth is no sum of curves."""

    def fit(sample: Sample) -> api.Result:
        spec = sample.spec({"network": {"nests": {"pair": ["a", "b"]}} | settings})
        spec["attributes"] = {name: name + "_{alt}" for name in TRUTH}
        spec["attributes"]["time"] += " * exp(0.7 * noise)"
        return api.fit(spec | {"ratios": {}}, sample.frame, jobs=1)

    return fit


def fivefold(sample: Sample) -> api.Result:
    """Fitted to a fifth of the choices, so that the intervals are wide and near their limits."""
    fit = api.fit(sample.spec({"true": TRUE}), sample.frame[::5], jobs=1)
    return api.scenario(fit, sample.frame, {"dearer": {"set": {"cost_a": "cost_a * 5"}}})


RUNS = {
    "nn1": run(api.fit, "nn1"),
    "nested nn1": run(api.fit, "nested_nn1"),
    "monotone": nested_network(utility="monotone", penalty=10, characteristic_penalty=2, starts=2),
    "ann": nested_network(utility="ann"),
    "fit": run(api.compare, "true", "one_more", "five_more", "nested", "curved", folds=0),
    "rivals": run(api.compare, "no_time", "no_comfort", folds=3),
    "verdict": run(api.compare, "true", "one_more", folds=3),
    "scenario": run(api.scenario, "true"),
    "fivefold": fivefold,
    "elasticities": run(api.elasticities, "true", columns=["cost_a"]),
    "mixed": run(api.fit, "mixed"),
    "classes": run(api.fit, "classes"),
    "bootstrap": run(api.elasticities, "true", columns=["cost_a"], bootstrap=BOOTSTRAP_DRAWS),
}


@dataclass(frozen=True)
class Row:
    label: str
    target: float
    run: str
    event: Callable[[api.Result, Sample], bool]  # the test rejects, or the interval covers
    is_ceiling: bool = False  # any rate below the target is right too


def find(records: list[dict], **keys: Any) -> dict:
    """The first record with these values."""
    return next(r for r in records if all(r[key] == value for key, value in keys.items()))


def model(result: api.Result, name: str) -> dict:
    """A model's record."""
    return find(result.record["models"], name=name)


def covers(record: dict, truth: float, prefix: str = "") -> bool:
    """Whether its interval holds the truth."""
    if record.get("interval") == "unbounded":
        return True
    return record[f"{prefix}low"] <= truth <= record[f"{prefix}high"]


def coefficient(result: api.Result, of: str, name: str) -> dict:
    """A coefficient's record."""
    return find(model(result, of)["coefficients"], name=name)


def rejects(result: api.Result, general: str) -> bool:
    """The likelihood-ratio test of the true model."""
    tests = result.record["likelihood_ratios"]
    return find(tests, restricted="true", general=general)["p_value"] < SIZE


def paired(result: api.Result) -> dict:
    """The difference from the model with the lower held-out loss."""
    return max(
        (m["held_out"]["difference"] for m in result.record["models"]), key=lambda d: d["se"]
    )


def observed_share(result: api.Result, sample: Sample) -> bool:
    """In one bin of a figure: the cases in which a's comfort is greatest."""
    view = choose_view(result.fitted.study, ["comfort_a"], "a")
    bins = figure_numbers(result.fitted, view).shares[0].observed
    return bins.low[-1] <= share_at_most_comfort() <= bins.high[-1]


def covers_elasticity(result: api.Result, sample: Sample) -> bool:
    """Of a's share in its cost."""
    return covers(
        find(result.record["elasticities"], share="a"), sample.elasticity(), "elasticity_"
    )


def rejects_no_nest(result: api.Result, sample: Sample) -> bool:
    """Lambda's interval leaves out 1."""
    return not covers(coefficient(result, "nested", "lambda[pair]"), 1)


def network_rejects_no_nest(result: api.Result, sample: Sample) -> bool:
    """A lambda with no test is not rejected."""
    t = coefficient(result, "network", "lambda[pair]").get("t_against_1") or 0
    return abs(t) > critical_value(model(result, "network").get("respondents"))


def covers_mean_ratio(result: api.Result, name: str, time: float) -> bool:
    """The mean value of time, within so many of its errors."""
    record = model(result, name)
    ratio = find(record["ratios"], name="value_of_time")
    reach = critical_value(record["respondents"]) * ratio["mean_se"]
    return abs(ratio["mean"] - time / TRUTH["cost"]) <= reach


def hurried(result: api.Result) -> str:
    """The class that minds time more."""
    names = ["class 1", "class 2"]
    return min(names, key=lambda name: coefficient(result, "classes", f"time[{name}]")["estimate"])


def class_figure(result: api.Result, table: str, name: str) -> dict:
    """Of that class, whose name goes in the braces."""
    return find(model(result, "classes")[table], name=name.format(hurried(result)))


MEAN_OF_CLASSES = float(np.dot(CLASS_TIMES, [CLASS_SHARE, 1 - CLASS_SHARE]))
TASTE_EVENTS = {
    "mixed logit: mean": lambda r, s: covers(coefficient(r, "mixed", "time"), TRUTH["time"]),
    "mixed logit: spread": lambda r, s: covers(coefficient(r, "mixed", "sd[time]"), SPREAD),
    "mixed logit: mean ratio": lambda r, s: covers_mean_ratio(r, "mixed", TRUTH["time"]),
    "classes: coefficient": lambda r, s: covers(
        class_figure(r, "coefficients", "time[{}]"), CLASS_TIMES[0]
    ),
    "classes: share": lambda r, s: covers(class_figure(r, "classes", "{}"), CLASS_SHARE),
    "classes: median ratio": lambda r, s: covers(
        class_figure(r, "ratios", "value_of_time"), CLASS_TIMES[0] / TRUTH["cost"]
    ),
    "classes: mean ratio": lambda r, s: covers_mean_ratio(r, "classes", MEAN_OF_CLASSES),
}


def covers_fivefold_surplus(result: api.Result, sample: Sample) -> bool:
    """Where cost may have no effect, it is unbounded."""
    [row] = result.record["welfare"]
    is_unbounded = row["surplus_change_low"] is None
    return is_unbounded or covers(row, sample.surplus_change(5), "surplus_change_")


FIVEFOLD = {
    "share": lambda r, s: covers(r.record["scenarios"][0], s.share(factor=5), "share_"),
    "change": lambda r, s: covers(r.record["scenarios"][0], s.share_change(5), "change_"),
    "total": lambda r, s: covers(r.record["totals"][0], s.revenue(5), "total_"),
    "surplus": covers_fivefold_surplus,
}


def covers_curve(result: api.Result, sample: Sample) -> bool:
    """At the end of a's response to its cost, where the data hold a network least."""
    last = response_curves(result.fitted, choose_view(result.fitted.study, ["cost_a"], "a"))[-1]
    return (
        last.low
        <= replace(sample, frame=sample.frame.assign(cost_a=last.value)).share()
        <= last.high
    )


NN_EVENTS = {
    "ratio": lambda r, s: covers(model(r, "nn1")["ratios"][0], TRUTH["time"] / TRUTH["cost"]),
    "elasticity": lambda r, s: covers_elasticity(api.elasticities(r, s.frame, ["cost_a"]), s),
    "change in a share": lambda r, s: covers(
        find(api.scenario(r, s.frame).record["scenarios"], alternative="a"),
        s.share_change(),
        "change_",
    ),
    "curve": covers_curve,
}

ROWS = [
    Row(
        "t test of a coefficient",
        SIZE,
        "fit",
        lambda r, s: coefficient(r, "one_more", "noise[b]")["p_value"] < SIZE,
    ),
    Row("t test of lambda against 1", SIZE, "fit", rejects_no_nest),
    Row("lambda in a monotone network", SIZE, "monotone", network_rejects_no_nest),
    Row("lambda in an ANN", SIZE, "ann", network_rejects_no_nest),
    Row("likelihood ratio, 2 d.f.", SIZE, "fit", lambda r, s: rejects(r, "one_more")),
    Row("likelihood ratio, 5 d.f.", SIZE, "fit", lambda r, s: rejects(r, "five_more")),
    Row("likelihood ratio of a nest", SIZE, "fit", lambda r, s: rejects(r, "nested")),
    Row(
        "verdict, between equals",
        SIZE,
        "rivals",
        lambda r, s: r.record["verdict"]["best"] == "no_comfort",
    ),
    Row(
        "verdict, for a useless variable",
        SIZE,
        "verdict",
        lambda r, s: r.record["verdict"]["best"] != "true",
        is_ceiling=True,
    ),
    Row(
        "coefficient",
        COVERAGE,
        "fit",
        lambda r, s: covers(coefficient(r, "true", "time"), TRUTH["time"]),
    ),
    Row(
        "ratio",
        COVERAGE,
        "fit",
        lambda r, s: covers(model(r, "true")["ratios"][0], TRUTH["time"] / TRUTH["cost"]),
    ),
    Row(
        "median of a ratio that varies",
        COVERAGE,
        "fit",
        lambda r, s: covers(model(r, "curved")["ratios"][0], TRUTH["time"] / TRUTH["cost"]),
    ),
    Row("held-out difference", COVERAGE, "rivals", lambda r, s: covers(paired(r), 0)),
    Row(
        "change in a share",
        COVERAGE,
        "scenario",
        lambda r, s: covers(
            find(r.record["scenarios"], alternative="a"), s.share_change(), "change_"
        ),
    ),
    Row(
        "change in surplus",
        COVERAGE,
        "scenario",
        lambda r, s: covers(r.record["welfare"][0], s.surplus_change(), "surplus_change_"),
    ),
    Row(
        "total",
        COVERAGE,
        "scenario",
        lambda r, s: covers(r.record["totals"][0], s.revenue(FARE_RISE), "total_"),
    ),
    *(Row(f"fivefold fare: {label}", COVERAGE, "fivefold", e) for label, e in FIVEFOLD.items()),
    Row("observed share", COVERAGE, "verdict", observed_share),
    Row("elasticity", COVERAGE, "elasticities", covers_elasticity),
    Row("elasticity, by bootstrap", COVERAGE, "bootstrap", covers_elasticity),
    *(Row(f"NN logit I: {label}", COVERAGE, "nn1", e) for label, e in NN_EVENTS.items()),
    Row(
        "NN logit I: t test of lambda against 1",
        SIZE,
        "nested nn1",
        lambda r, s: not covers(coefficient(r, "nested_nn1", "lambda[pair]"), 1),
    ),
    *(Row(label, COVERAGE, re.split("[ :]", label)[0], e) for label, e in TASTE_EVENTS.items()),
]


def events(design: str, samples: int, rows: list[Row]) -> Iterator[tuple[Row, bool]]:
    """Each row's outcome on each sample."""
    for seed in range(samples):
        sample = DESIGNS[design].sample(seed)
        names = {row.run for row in rows if seed % FEWER.get(row.run, 1) == 0}
        own = {name: DESIGNS[design].with_tastes(seed, name) for name in names & {*OF_TASTES}}
        results = {name: RUNS[name](own.get(name, sample)) for name in names}
        for row in (row for row in rows if row.run in names):
            try:
                yield row, bool(row.event(results[row.run], sample))
            except StopIteration:  # that model has no estimate on this sample
                continue


def cell(row: Row, outcomes: list[bool]) -> str:
    """The rate, in bold where simulation error would put it so far out under once in 100 times."""
    side = "greater" if row.is_ceiling else "two-sided"
    is_off = binomtest(sum(outcomes), len(outcomes), row.target, side).pvalue < 0.01
    return f"**{np.mean(outcomes):.1%}**" if is_off else f"{np.mean(outcomes):.1%}"


def main() -> None:
    """Print each rate beside its target."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=200, help="of each design")
    parser.add_argument("--rows", default="", help="only those whose label holds this")
    given = parser.parse_args()
    rows = [row for row in ROWS if given.rows in row.label]
    found = {row: {design: [] for design in DESIGNS} for row in rows}
    warnings.simplefilter("ignore", UserWarning)
    for design in DESIGNS:
        for row, happened in events(design, given.samples, rows):
            found[row][design].append(happened)
    lines = [
        (
            row.label,
            f"{'at most ' * row.is_ceiling}{row.target:.0%}",
            f"{min(map(len, outcomes.values())):,}",
            *(cell(row, own) for own in outcomes.values()),
        )
        for row, outcomes in found.items()
    ]
    print(markdown.table(("test or interval", "target", "samples", *DESIGNS), lines))


if __name__ == "__main__":
    main()

"""Whether `answers`, and the intervals of `improved` and `monotone`, hold a planted truth.

    python -m benchmarks.answers --samples 10             # of each survey and truth
    python -m benchmarks.answers --samples 25 --quick modecanada swissmetro

Each sample keeps a survey's real attributes, and draws its choices from one of `truths.FORMS`.
Its figures are added to a file of JSON lines, so a run goes on from where the last one stopped.
`--samples 0` only summarises that file. Delete it when nnlogit has changed.
"""

import argparse
import json
import sys
import time
import warnings
from collections.abc import Iterator
from functools import cache
from itertools import product
from multiprocessing import Pool
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.answers_summary import summary
from benchmarks.paths import work_file
from benchmarks.surveys import SURVEYS, Survey
from benchmarks.truths import FORMS, Truth, fit_truth, true_figures
from nnlogit_cli import api
from nnlogit_cli.arrays import stream

Json = dict[str, Any]


class Sample(NamedTuple):
    survey: str
    truth: str
    number: int
    quick: bool


@cache
def survey_named(name: str) -> Survey:
    return SURVEYS[name]()


@cache
def fitted_truth(survey: str, form: str) -> Truth:
    return fit_truth(form, survey_named(survey))


@cache
def figures_without_markets(survey: str, form: str) -> dict[str, tuple[str, float]]:
    return true_figures(fitted_truth(survey, form))


def own_intervals(fit: api.Result, models: list[str]) -> Iterator[tuple[str, str, Json]]:
    """Yield the model, the name in `answers`, and the interval of each figure that a fit prints."""

    def interval(row: Json, estimate: str, prefix: str) -> Json:
        bounds = {side: row.get(prefix + side) for side in ("low", "high")}
        return {"estimate": row[estimate], **bounds, "interval": row.get("interval")}

    for model in fit.record["models"]:
        if model["name"] in models:
            for row in model["ratios"]:
                yield model["name"], row["name"], interval(row, "estimate", "")
    for row in api.elasticities(fit, models=models, jobs=1).record["elasticities"]:
        if row["changed"] == row["share"]:
            name = f"elasticity[{row['column']},{row['share']}]"
            yield row["model"], name, interval(row, "elasticity", "elasticity_")
    forecast = api.scenario(fit, models=models, jobs=1).record
    for row in (*forecast["scenarios"], *forecast["totals"]):
        name = f"{row['scenario']}[{row.get('alternative') or row['name']}]"
        yield row["model"], name, interval(row, "change", "change_")


def clustered_linear(survey: Survey, table: Any) -> api.Result:
    """Fit the linear logit, with errors clustered by the true respondents or markets."""
    spec = survey.spec()
    if survey.market is not None:
        assert survey.respondent is None, "no survey here has both"
        spec["data"]["respondent"] = "market"
        table = table.assign(market=survey.market[table["case"]])
    return api.fit(spec, table, models=["linear"], jobs=1)


def measure(sample: Sample) -> Json:
    """Draw a sample, and return the verdict, and each figure's truth beside what nnlogit says."""
    survey = survey_named(sample.survey)
    random = stream(sample.number, f"{sample.survey} {sample.truth}")
    truth = fitted_truth(sample.survey, sample.truth).with_market_effects(random)
    if survey.market is None:
        true_values = figures_without_markets(sample.survey, sample.truth)
    else:
        true_values = true_figures(truth)
    figures: dict[str, Json] = {
        name: {"kind": kind, "truth": value} for name, (kind, value) in true_values.items()
    }
    table = survey.table(truth.draw_choices(random))

    started = time.process_time()
    if sample.quick:
        compared = api.compare(survey.spec(), table, models=["linear"], folds=0, jobs=1)
    else:
        compared = api.compare(survey.spec(), table, jobs=1)
    seconds = time.process_time() - started
    for answer in compared.record["answers"]:
        if answer["name"] in figures:  # a ratio may have further rows, by alternative or segment
            figures[answer["name"]]["answers"] = answer
    intervals = [*own_intervals(clustered_linear(survey, table), ["linear"])]
    fitted = [model["name"] for model in compared.record["models"]]
    if chosen_by_data := [name for name in ("improved", "monotone") if name in fitted]:
        intervals += own_intervals(compared, chosen_by_data)
    for model, name, interval in intervals:
        if name in figures:
            figures[name][model] = interval
    return {
        "verdict": (compared.record.get("verdict") or {}).get("best"),
        "problems": compared.record["problems"],
        "seconds": seconds,
        "figures": figures,
    }


def line_of(sample: Sample) -> Json:
    """Return a sample's line of the file. One that nnlogit refuses has no figures."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        try:
            return sample._asdict() | measure(sample)
        except api.NnlogitError as error:
            return sample._asdict() | {"problems": [str(error)], "figures": {}}


def read_lines(path: Path) -> list[Json]:
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def run(samples: list[Sample], path: Path, jobs: int) -> None:
    """Measure those of the samples that the file lacks, and add each to it as it ends."""
    done = {Sample(*(line[field] for field in Sample._fields)) for line in read_lines(path)}
    wanted = [sample for sample in samples if sample not in done]
    with Pool(jobs) as pool:
        for count, line in enumerate(pool.imap_unordered(line_of, wanted), 1):
            with path.open("a") as file:
                file.write(json.dumps(line) + "\n")
            print(f"{count} of {len(wanted)}: {line['survey']}, {line['truth']}", file=sys.stderr)


def main() -> None:
    """Run the samples that are asked for, and print the tables of all that the file holds."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("surveys", nargs="*", help=f"of {', '.join(SURVEYS)}; default: all")
    parser.add_argument("--samples", type=int, default=10, help="of each survey and truth")
    parser.add_argument("--truths", nargs="+", choices=FORMS, default=FORMS)
    parser.add_argument("--quick", action="store_true", help="the linear logit alone, no folds")
    parser.add_argument("--jobs", type=int, default=1, help="samples to measure at once")
    parser.add_argument("--file", type=Path, help="default: .bench/work/answers.jsonl")
    arguments = parser.parse_args()
    surveys = arguments.surveys or list(SURVEYS)
    if unknown := set(surveys) - set(SURVEYS):
        parser.error(f"there is no survey {min(unknown)}")
    path = arguments.file or work_file("answers.jsonl")
    # By number first, so that a run that is stopped has as many samples of each kind.
    cells = product(range(1, arguments.samples + 1), surveys, arguments.truths)
    samples = [Sample(survey, truth, number, arguments.quick) for number, survey, truth in cells]
    run(samples, path, arguments.jobs)
    lines = [
        line
        for line in read_lines(path)
        if line["quick"] == arguments.quick
        and line["survey"] in surveys
        and line["truth"] in arguments.truths
    ]
    print(summary(lines))


if __name__ == "__main__":
    main()

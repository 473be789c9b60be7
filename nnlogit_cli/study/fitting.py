"""`fit`: estimates, their statistics, and prediction on held-out cases."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from nnlogit_cli.analysis import Record, scores, slopes
from nnlogit_cli.analysis.scores import Scores
from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.survey import Survey
from nnlogit_cli.errors import EstimationError, InputError
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.study.options import Options
from nnlogit_cli.study.records import model_record
from nnlogit_cli.study.runner import Attempt, Task
from nnlogit_cli.study.saved import Saved, plain
from nnlogit_cli.study.setup import Study, saved_requests
from nnlogit_cli.study.splits import POOL

Key = tuple[str, str | None]  # a model and a segment
Test = tuple[Bools, Attempt]  # rows held out, and the fit that did not see them


@dataclass(frozen=True)
class Fitted:
    study: Study
    record: Record
    fits: dict[str, Fit]  # that converged; with segments, those of the pool
    held_out: dict[str, list[tuple[Bools, Fit]]]  # the rows held out, and a fit that saw none
    losses: dict[str, Floats]  # of each held-out case

    def saved(self) -> Saved:
        if self.study.options.by:
            raise InputError(
                "--by fits several segments, so there is no one fit to save. Use data.keep."
            )
        if not self.fits:
            raise EstimationError(*self.record["problems"])
        return self.study.as_saved(self.fits, self.record)


def fit_models(study: Study, command: str = "fit") -> Fitted:
    if study.saved and study.options.by:
        raise InputError("--by fits each segment, so it needs the spec, not a saved fit.")
    groups = study.segment_rows()
    reported, tests = _fit_and_test(study, groups)
    sound = study.sound(reported)
    draws = study.resampled(sound) if study.survey.spec.ratios else {}
    header: Record = study.header(command) | {"models": [], "problems": study.problems(reported)}
    result = Fitted(study, header, {}, {}, {})
    for (name, segment), attempt in reported.items():
        request = next(request for request in study.requests if request.name == name)
        survey = study.survey.sample(groups[segment] & study.training)
        record = model_record(request, attempt, survey, study.options.likeliest)
        record |= {"segment": segment} if segment else {}
        if (name, segment) in sound:
            _add_intervals(record, draws.get((name, segment), []), survey)
            _add_held_out(record, tests[name, segment], result)
            if segment in (None, POOL):
                result.fits[name] = sound[name, segment]
        header["models"].append(record)
    return replace(result, record=plain(header))


def _fit_and_test(
    study: Study, groups: dict[str | None, Bools]
) -> tuple[dict[Key, Attempt], dict[Key, list[Test]]]:
    """Each model's reported fit on each segment, and its tests, all in one run of jobs."""
    # With one set of test rows, the reported fit is the one to test, unless it has seen them.
    reuse = study.split.is_test and not study.training.all()
    tasks: dict[tuple[str, str | None, int | None], Task] = {}
    held: dict[Key, dict[int | None, Bools]] = {}
    for request, (segment, rows) in product(study.requests, groups.items()):
        key = (request.name, segment)
        if not study.saved:
            tasks[*key, None] = study.task(request, rows)
        parts = {k: part & rows for k, part in enumerate(study.split.held_out)}
        held[key] = {None if reuse else k: part for k, part in parts.items() if part.any()}
        for k, part in held[key].items():
            if k is not None and (others := rows & ~part).any():
                tasks[*key, k] = Task(replace(request, in_fold=True), others)
    done = study.run(tasks)
    if study.saved:
        done |= {(*key, None): fit for key, fit in study.fits(groups).items()}
    none_left = EstimationError("one fold holds all its cases")
    tests = {
        key: [(part, done.get((*key, k), none_left)) for k, part in parts.items()]
        for key, parts in held.items()
    }
    return {key: done[*key, None] for key in held}, tests


def _add_intervals(record: Record, draws: list[Fit], survey: Survey) -> None:
    found = [
        {r["name"]: r["estimate"] for r in slopes.ratios(slopes.Slopes(fit, survey))}
        for fit in draws
    ]
    for ratio in record["ratios"]:
        if values := [draw[ratio["name"]] for draw in found if ratio["name"] in draw]:
            # With no interpolation, since a flat slope in cost makes a ratio infinite.
            low, high = np.quantile(values, [0.025, 0.975], method="inverted_cdf")
            ratio |= {"low": low, "high": high, "interval": f"bootstrap, {len(values)} draws"}


def _add_held_out(record: Record, tests: list[Test], result: Fitted) -> None:
    study, usable = result.study, [(rows, fit) for rows, fit in tests if isinstance(fit, Fit)]
    if failures := [str(fit).splitlines()[0] for _, fit in tests if not isinstance(fit, Fit)]:
        where = f"In segment {record['segment']}: " if "segment" in record else ""
        result.record["problems"].append(
            f"{where}{record['name']} could not be tested on held-out cases: {failures[0]}"
        )
    if failures or not tests:
        return
    pooled, sample = _held_out_scores(usable, study.survey.data)
    record["held_out"] = scores.prediction(pooled, sample, study.options.likeliest)
    if record.get("segment") in (None, POOL):
        result.held_out[record["name"]], result.losses[record["name"]] = usable, pooled.losses
    if unsettled := sum(bool(fit.problem) for _, fit in usable):
        record["notes"].append(f"It did not converge in {unsettled} of {len(usable)} folds.")
    estimated = {c["name"] for c in record["coefficients"] if c["estimable"]}
    weak = dict.fromkeys(name for _, fit in usable for name in fit.not_estimable)
    record["held_out"]["not_estimable"] = [name for name in weak if name in estimated]


def _held_out_scores(tests: list[tuple[Bools, Fit]], data: ChoiceData) -> tuple[Scores, ChoiceData]:
    """Of all the held-out cases together, each under the fit that did not see it."""
    losses, cells = np.zeros(len(data)), np.zeros((2, *[len(data.alternatives)] * 2))
    for rows, fit in tests:
        part = scores.score(fit, data[np.flatnonzero(rows)])
        losses[rows] = part.losses
        cells += part.cells, part.likeliest
    held = np.any([rows for rows, _ in tests], axis=0)
    sample = data.sample(held)
    return Scores(losses[held], *cells * (sample.weight.sum() / data.weight[held].sum())), sample


def stored_result(source: Spec | Saved, options: Options) -> Record | None:
    """What a saved fit printed, which needs no data, unless an option asks for something new."""
    idle = ("models", "jobs", "cluster", "cache", "fork", "progress")
    unchanged = Options(**{name: getattr(options, name) for name in idle})
    if not isinstance(source, Saved) or options != unchanged:
        return None
    names = [request.name for request in saved_requests(source, options.models)]
    models = [model for model in source.results["models"] if model["name"] in names]
    compared = ("verdict", "likelihood_ratios", "bends")  # where `compare` made it
    kept = {key: value for key, value in source.results.items() if key not in compared}
    return kept | {"command": "fit", "models": models, "problems": []}

"""`fit`: estimates, their statistics, and prediction on held-out cases."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nnlogit_cli.analysis import Record, coefficients, scores, slopes
from nnlogit_cli.analysis.scores import Scores
from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.survey import Survey
from nnlogit_cli.errors import EstimationError, InputError
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.kernels import Nested
from nnlogit_cli.spec.selection import Request
from nnlogit_cli.spec.settings import KEYS_OF_UTILITY, Spec
from nnlogit_cli.study.options import Options
from nnlogit_cli.study.runner import Attempt, Task
from nnlogit_cli.study.saved import Saved, plain
from nnlogit_cli.study.setup import Study, saved_requests

_STATISTICS = (
    "n",
    "parameters",
    "null_log_likelihood",
    "log_likelihood",
    "rho2",
    "adjusted_rho2",
    "aic",
    "bic",
)
_FIGURES = (*_STATISTICS, "hit_ratio", "seconds", "success", "held_out", "sign_violations")
_FEW_RESPONDENTS = 30


@dataclass(frozen=True)
class Fitted:
    study: Study
    record: Record
    fits: dict[str, Fit]  # that converged; with segments, those of the pool
    held_out: dict[
        str, list[tuple[Bools, Fit]]
    ]  # the rows held out, and the fit that did not see them
    losses: dict[str, Floats]  # of each held-out case

    def saved(self) -> Saved:
        study, spec = self.study, self.study.survey.spec
        if not self.fits:
            raise EstimationError(*self.record["problems"])
        if study.options.by:
            raise InputError(
                "--by fits several segments, so there is no one fit to save. Use data.keep."
            )
        if (source := study.options.data) is not None:
            path = (
                str(Path(source).resolve())
                if isinstance(source, str | Path) and source != "-"
                else None
            )
            spec = spec.model_copy(update={"data": spec.data.model_copy(update={"path": path})})
        levels = {name: list(known) for name, known in study.survey.levels.items()}
        digest, everyone = study.survey.data.fingerprint(), bool(study.training.all())
        return Saved(
            spec, self.fits, levels, plain(study.trained_ranges), digest, everyone, self.record
        )


def fit_models(study: Study, command: str = "fit") -> Fitted:
    groups, split = study.segment_rows(), study.split
    if study.saved and study.options.by:
        raise InputError("--by fits each segment, so it needs the spec, not a saved fit.")
    # With one set of test rows, the reported fit is the one to test, unless it has seen them.
    reuse = split.is_test and not study.training.all()
    tasks: dict[tuple[str, str | None, int | None], Task] = {}
    for request in study.requests:
        for segment, rows in groups.items():
            if not study.saved:
                tasks[request.name, segment, None] = study.task(request, rows)
            for k, held in enumerate(() if reuse else split.held_out):
                if (rows & held).any() and (rows & ~held).any():
                    tasks[request.name, segment, k] = Task(
                        replace(request, in_fold=True), rows & ~held
                    )
    done = study.run(tasks)
    reported = (
        study.fits(groups)
        if study.saved
        else {key[:2]: fit for key, fit in done.items() if key[2] is None}
    )
    sound = study.sound(reported)
    draws = study.resampled(sound) if study.survey.spec.ratios else {}
    result = Fitted(
        study,
        study.header(command) | {"models": [], "problems": study.problems(reported)},
        {},
        {},
        {},
    )
    for request in study.requests:
        for segment, rows in groups.items():
            key, survey = (request.name, segment), study.survey.sample(rows & study.training)
            record = model_record(request, reported[key], survey, study.options.likeliest)
            if key in sound:
                result.fits[request.name] = sound[key]
                _add_intervals(record, draws.get(key, []), survey)
                tested = [
                    (rows & held, sound[key] if reuse else done.get((*key, k)))
                    for k, held in enumerate(split.held_out)
                ]
                _add_held_out(record, [(held, fit) for held, fit in tested if held.any()], result)
            result.record["models"].append(record | ({"segment": segment} if segment else {}))
    return replace(result, record=plain(result.record))


def family(request: Request) -> str:
    settings = request.settings
    if settings.utility == "linear":
        return "mixed" if settings.random else "nested" if settings.nests else "linear"
    return "nn_logit" if settings.utility in ("nn1", "nn2") else settings.utility


def model_record(request: Request, fit: Attempt, survey: Survey, likeliest: bool) -> Record:
    """`survey` holds the rows that it was fitted to."""
    record: Record = {
        "name": request.name,
        "utility": request.settings.utility,
        "family": family(request),
    }
    record |= {"converged": isinstance(fit, Fit) and not fit.problem, "nodes": request.nodes}
    record |= dict.fromkeys(_FIGURES) | {
        "n": survey.data.n,
        "coefficients": [],
        "ratios": [],
        "notes": [],
    }
    if not isinstance(fit, Fit):
        return record | {"problem": str(fit)}
    data, model = survey.data, fit.model
    record |= {"problem": fit.problem, "nodes": fit.settings.get("nodes"), "seconds": fit.seconds}
    record |= scores.prediction(scores.score(fit, data), data, likeliest)
    value, size = -record["log_loss"] * data.weight.sum(), int(model.free().sum())
    counted = None if model.utility.kind in ("ann", "monotone") else size
    reached = fit.details.get("panel_log_likelihood", value)
    record |= scores.fit_statistics(reached, scores.null_log_likelihood(data), counted, data.n)
    record |= {"parameters": size, "choice_log_likelihood": value, "errors": fit.error_kind}
    record |= {"coefficients": coefficients.coefficients(fit), "settings": _settings(request, fit)}
    reason = coefficients.inconsistency(fit, data)
    record |= {"utility_maximising": not reason, "inconsistency": reason}
    if isinstance(model.kernel, Nested):
        record["normalisation"] = model.kernel.normalisation
    if data.respondent is not None:
        record["respondents"] = int(np.count_nonzero(np.bincount(data.respondent)))
    if not fit.problem:
        own = slopes.Slopes(fit, survey)
        record["sign_violations"], record["sign_violations_by_attribute"] = slopes.sign_violations(
            own
        )
        record["ratios"] = slopes.ratios(own)
    record |= fit.details | (_tastes(request, fit, survey) if model.mixing else {})
    return record | {"notes": list(_notes(record))}


def _settings(request: Request, fit: Fit) -> Record:
    settings = request.settings
    unused = set() if settings.random else {"draws", "correlated"}
    unused |= set() if settings.nests else {"normalisation", "shared_lambda"}
    return (
        settings.model_dump(mode="json", include=KEYS_OF_UTILITY[settings.utility] - unused)
        | fit.settings
    )


def _tastes(request: Request, fit: Fit, survey: Survey) -> Record:
    tastes, data = coefficients.tastes(fit, request.signs, survey.data), survey.data
    if "conditional_means" not in fit.details:
        return {"tastes": tastes}
    first = np.unique(data.units(), return_index=True)[1]
    if survey.respondents and data.respondent is not None:
        label, ids = "respondent", [survey.respondents[rank] for rank in data.respondent[first]]
    else:
        label, ids = "case", survey.cases[first].labels().to_pylist()
    names = [taste["name"] for taste in tastes]
    rows = zip(ids, fit.details["conditional_means"], strict=True)
    means = [{label: who, "means": dict(zip(names, row, strict=True))} for who, row in rows]
    return {"tastes": tastes, "conditional_means": means}


def _notes(record: Record) -> list[str]:
    notes, fresh = [], record.get("fresh_draws")
    if record["inconsistency"] and record["utility"] != "ann":
        notes.append(f"It is not consistent with utility maximisation: {record['inconsistency']}.")
    if fresh and not fresh["enough"]:
        notes.append(
            f"Too few draws: fresh ones would move an estimate by {fresh['largest_shift']:.1f} "
            "standard errors. Raise `draws`."
        )
    if record.get("chains_at_best") == 1:
        notes.append(
            "Only one chain reached the best maximum, so a higher one may exist. Raise "
            "annealing.chains."
        )
    if record["errors"] == "clustered" and record["respondents"] < _FEW_RESPONDENTS:
        notes.append(
            f"Errors clustered on {record['respondents']} respondents tend to be too small."
        )
    return notes


def _add_intervals(record: Record, draws: list[Fit], survey: Survey) -> None:
    found = [
        {r["name"]: r["estimate"] for r in slopes.ratios(slopes.Slopes(fit, survey))}
        for fit in draws
    ]
    for ratio in record["ratios"]:
        if values := [draw[ratio["name"]] for draw in found if ratio["name"] in draw]:
            low, high = np.quantile(values, [0.025, 0.975], method="inverted_cdf")
            ratio |= {"low": low, "high": high, "interval": f"bootstrap, {len(values)} draws"}


def _add_held_out(
    record: Record, tested: list[tuple[Bools, Attempt | None]], result: Fitted
) -> None:
    study, data = result.study, result.study.survey.data
    usable = [(rows, fit) for rows, fit in tested if isinstance(fit, Fit)]
    if not tested or len(usable) < len(tested):
        return
    losses, cells = (
        np.zeros(len(data)),
        np.zeros((2, len(data.alternatives), len(data.alternatives))),
    )
    for rows, fit in usable:
        part = scores.score(fit, data[np.flatnonzero(rows)])
        losses[rows] = part.losses
        cells += part.cells, part.likeliest
    held = np.any([rows for rows, _ in usable], axis=0)
    sample = data.sample(held)
    cells *= sample.weight.sum() / data.weight[held].sum()
    record["held_out"] = scores.prediction(
        Scores(losses[held], *cells), sample, study.options.likeliest
    )
    result.held_out[record["name"]], result.losses[record["name"]] = usable, losses[held]
    if unsettled := sum(bool(fit.problem) for _, fit in usable):
        record["notes"].append(f"It did not converge in {unsettled} of {len(usable)} folds.")
    estimated = {c["name"] for c in record["coefficients"] if c["estimable"]}
    weak = [
        name
        for name in dict.fromkeys(n for _, f in usable for n in f.not_estimable)
        if name in estimated
    ]
    record["held_out"]["not_estimable"] = weak


def stored_result(source: Spec | Saved, options: Options) -> Record | None:
    """What a saved fit printed, which needs no data, unless an option asks for something new."""
    unchanged = Options(
        models=options.models, jobs=options.jobs, fork=options.fork, progress=options.progress
    )
    if not isinstance(source, Saved) or options != unchanged:
        return None
    names = [request.name for request in saved_requests(source, options.models)]
    models = [model for model in source.results["models"] if model["name"] in names]
    return source.results | {"command": "fit", "models": models, "problems": []}

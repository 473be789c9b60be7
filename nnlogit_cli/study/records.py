"""One fitted model as a record: its statistics, coefficients, audits and notes."""

import numpy as np

from nnlogit_cli.analysis import Record, coefficients, scores, slopes
from nnlogit_cli.data.survey import Survey
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.kernels import Nested
from nnlogit_cli.spec.model_settings import KEYS_OF_UTILITY
from nnlogit_cli.spec.selection import Request
from nnlogit_cli.study.runner import Attempt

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


def _family(request: Request) -> str:
    settings = request.settings
    if settings.utility == "linear":
        return "mixed" if settings.random else "nested" if settings.nests else "linear"
    return "nn_logit" if settings.utility in ("nn1", "nn2") else settings.utility


def model_record(request: Request, fit: Attempt, survey: Survey, likeliest: bool) -> Record:
    """`survey` holds the rows that it was fitted to."""
    record: Record = {
        "name": request.name,
        "utility": request.settings.utility,
        "family": _family(request),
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
    record["settings"] = _settings(request, fit)
    reason = coefficients.inconsistency(fit, data)
    record |= {"utility_maximising": not reason, "inconsistency": reason}
    if isinstance(model.kernel, Nested):
        record["normalisation"] = model.kernel.normalisation
    if data.respondent is not None:
        record["respondents"] = int(np.count_nonzero(np.bincount(data.respondent)))
    if not fit.problem:
        record["coefficients"] = coefficients.coefficients(fit)
        own = slopes.Slopes(fit, survey)
        overall, each = slopes.sign_violations(own)
        record |= {"sign_violations": overall, "sign_violations_by_attribute": each}
        record["ratios"] = slopes.ratios(own)
    record |= fit.details | (
        _tastes(request, fit, survey) if model.mixing and not fit.problem else {}
    )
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

"""`compare`: the fits side by side, the tests between them, and the verdict."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from nnlogit_cli.analysis.comparison.hidden_panels import answer_runs
from nnlogit_cli.analysis.comparison.hypothesis_tests import likelihood_ratios, paired_difference
from nnlogit_cli.analysis.comparison.leakage import leaked_columns
from nnlogit_cli.analysis.comparison.nonlinearity import bends
from nnlogit_cli.analysis.comparison.verdict import (
    Candidate,
    Criterion,
    HeldOutLosses,
    by_aic,
    by_prediction,
)
from nnlogit_cli.analysis.fit_statistics import null_log_likelihood
from nnlogit_cli.analysis.model_result import HeldOutDifference, ModelResult
from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import InputError
from nnlogit_cli.study.commands.fit import Fitted, fit_models
from nnlogit_cli.study.results.advice import with_advice
from nnlogit_cli.study.results.leakage_checks import giveaway_doubt, runs_doubt
from nnlogit_cli.study.study import Study


def compare_models(study: Study) -> Fitted:
    if study.options.by:
        raise InputError("compare takes no segments. Use fit or transfer with them.")
    return with_advice(compare_fits(fit_models(study, "compare")))


def compare_fits(fitted: Fitted) -> Fitted:
    study = fitted.study
    models, data = fitted.result.models, study.dataset.data.sample(study.training)
    leaks, runs = leaked_columns(study.as_read), answer_runs(study.as_read)
    doubts = [giveaway_doubt(fitted, leaks)] if leaks else []
    doubts += [] if runs is None else [runs_doubt(fitted, runs)]
    candidates = [_candidate(model, fitted) for model in models if model.name in fitted.fits]
    if study.split.held_out:
        held_out = _held_out_losses(fitted, runs)
        models = [_with_differences(model, held_out) for model in models]
        verdict = by_prediction(candidates, held_out, doubts)
    else:
        aic = {model.name: model.aic for model in models if model.aic is not None}
        verdict = by_aic(candidates, Criterion(aic), doubts)
    values = {m.name: m.log_likelihood for m in models if m.log_likelihood is not None}
    best = fitted.fits.get(verdict.best or "")
    is_curved = best and not best.model.utility.is_linear
    result = replace(
        fitted.result,
        models=models,
        likelihood_ratios=list(likelihood_ratios(fitted.fits, values, data)),
        bends=bends(best, data, study.dataset.spec.seed) if best and is_curved else None,
        giveaways=leaks,
        verdict=verdict,
    )
    return replace(fitted, result=result)


def _candidate(model: ModelResult, fitted: Fitted) -> Candidate:
    return Candidate(
        name=model.name,
        complexity=(fitted.fits[model.name].model.complexity, model.parameters or 0),
        violations=model.sign_violations or 0,
        violations_by_attribute=model.sign_violations_by_attribute,
    )


def _held_out_losses(fitted: Fitted, runs: Ints | None) -> HeldOutLosses:
    """In the errors, runs of answers stand for the respondents that the spec does not name."""
    data = fitted.study.dataset.data
    data = data if runs is None else replace(data, respondent=runs)
    held = data.sample(np.any(fitted.study.split.held_out, axis=0))
    return HeldOutLosses(
        people=_criterion(fitted.person_losses, held),
        choices=_criterion(fitted.losses, held),
        equal_shares=-null_log_likelihood(held) / held.weight.sum(),
    )


def _criterion(losses: Mapping[str, Floats], held: ChoiceData) -> Criterion:
    return Criterion(
        {name: float(np.average(own, weights=held.weight)) for name, own in losses.items()},
        lambda first, second: paired_difference(losses[first], losses[second], held),
    )


def _with_differences(model: ModelResult, held_out: HeldOutLosses) -> ModelResult:
    if not model.held_out:
        return model
    paired = replace(
        model.held_out,
        difference=_above_lowest(model.name, held_out.choices),
        person_difference=_above_lowest(model.name, held_out.people),
    )
    return replace(model, held_out=paired)


def _above_lowest(name: str, criterion: Criterion) -> HeldOutDifference:
    assert criterion.difference
    lowest = min(criterion.losses, key=criterion.losses.__getitem__)
    found = criterion.difference(name, lowest)
    margin = found.margin(0.975)
    return HeldOutDifference(
        against=lowest,
        estimate=found.mean,
        se=found.se,
        low=found.mean - margin,
        high=found.mean + margin,
    )

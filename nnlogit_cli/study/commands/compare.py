"""`compare`: the fits side by side, the tests between them, and the verdict."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from nnlogit_cli.analysis.comparison.hidden_panels import hidden_panel_runs
from nnlogit_cli.analysis.comparison.hypothesis_tests import (
    PairedDifference,
    likelihood_ratios,
    paired_difference,
)
from nnlogit_cli.analysis.comparison.leakage import leaked_columns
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
from nnlogit_cli.models.mixtures.class_names import class_name, class_of
from nnlogit_cli.study.commands.fit import Fitted, fit_models
from nnlogit_cli.study.results.advice import with_advice
from nnlogit_cli.study.results.answers import with_answers
from nnlogit_cli.study.results.leakage_checks import (
    hidden_panels_check,
    leaked_columns_check,
    markets_check,
)
from nnlogit_cli.study.study import Study
from nnlogit_cli.text import listing


def compare_models(study: Study) -> Fitted:
    """Fit the models and compare them, with advice on how to improve a linear one."""
    if study.options.by:
        raise InputError("compare takes no segments. Use fit or transfer with them.")
    return with_advice(compare_fits(fit_models(study, "compare")))


def compare_fits(fitted: Fitted) -> Fitted:
    """Add the verdict and the tests to a result of `fit`.

    The verdict goes by held-out log-loss or, where nothing was held out, by AIC.
    """
    study = fitted.study
    models = fitted.result.models
    leaks = leaked_columns(study.as_read)
    hidden_panels = hidden_panel_runs(study.as_read)
    checks = []
    if leaks:
        checks.append(leaked_columns_check(fitted, leaks))
    if hidden_panels is not None:
        checks.append(hidden_panels_check(fitted, hidden_panels))
    if check := markets_check(fitted, hidden_panels):
        checks.append(check)

    candidates = [_candidate(model, fitted) for model in models if model.name in fitted.fits]
    if study.split.held_out:
        losses = _held_out_losses(fitted, hidden_panels)
        models = [_with_differences(model, losses) for model in models]
        verdict = by_prediction(candidates, losses, checks)
    else:
        aic = {model.name: model.aic for model in models if model.aic is not None}
        verdict = by_aic(candidates, Criterion(aic), checks)

    training = study.dataset.data.sample(study.training)
    log_likelihoods = {m.name: m.log_likelihood for m in models if m.log_likelihood is not None}
    result = replace(
        fitted.result,
        models=models,
        likelihood_ratios=list(likelihood_ratios(fitted.fits, log_likelihoods, training)),
        giveaways=leaks,
        verdict=verdict,
    )
    return with_answers(replace(fitted, result=result))


def _candidate(model: ModelResult, fitted: Fitted) -> Candidate:
    return Candidate(
        name=model.name,
        complexity=(fitted.fits[model.name].model.complexity, model.parameters or 0),
        violations=model.sign_violations or 0,
        violations_by_attribute=model.sign_violations_by_attribute,
        caveats=tuple(_caveats(model)),
    )


def _caveats(model: ModelResult) -> Iterator[str]:
    """Yield what a user should know before relying on the model, should it be recommended."""
    if model.utility_maximising is False:
        yield (
            f"It is not consistent with utility maximisation ({model.inconsistency}), so it gives "
            "no consumer surplus."
        )
    lacking: dict[int, list[str]] = {}
    for coefficient in model.coefficients:
        stem, index = class_of(coefficient.name)
        if index is not None and not coefficient.estimable:
            lacking.setdefault(index, []).append(stem)
    for index, names in lacking.items():
        yield f"Its {class_name(index)} has no estimate of {listing(names, 3)}."


def _held_out_losses(fitted: Fitted, hidden_panels: Ints | None) -> HeldOutLosses:
    """Return the criteria of held-out prediction.

    Their standard errors are clustered on any markets, and on any hidden panels, which stand for
    the respondents that the spec does not name.
    """
    data = fitted.study.dataset.data
    if hidden_panels is not None:
        data = replace(data, respondent=hidden_panels)
    held_out = data.sample(np.any(fitted.study.split.held_out, axis=0))
    return HeldOutLosses(
        panel=_criterion(fitted.person_losses, held_out),
        cross_sectional=_criterion(fitted.losses, held_out),
        equal_shares=-null_log_likelihood(held_out) / held_out.weight.sum(),
    )


def _criterion(case_losses: Mapping[str, Floats], held_out: ChoiceData) -> Criterion:
    """Return the criterion of mean loss, given each model's loss in each held-out case."""
    means = {
        name: float(np.average(losses, weights=held_out.weight))
        for name, losses in case_losses.items()
    }

    def difference(first: str, second: str) -> PairedDifference:
        return paired_difference(case_losses[first], case_losses[second], held_out)

    return Criterion(means, difference)


def _with_differences(model: ModelResult, losses: HeldOutLosses) -> ModelResult:
    if not model.held_out:
        return model
    held_out = replace(
        model.held_out,
        difference=_difference_from_lowest(model.name, losses.cross_sectional),
        person_difference=_difference_from_lowest(model.name, losses.panel),
    )
    return replace(model, held_out=held_out)


def _difference_from_lowest(name: str, criterion: Criterion) -> HeldOutDifference:
    """Return how far a model's loss is above the lowest, with a paired 95% interval."""
    assert criterion.difference
    lowest = min(criterion.losses, key=criterion.losses.__getitem__)
    difference = criterion.difference(name, lowest)
    margin = difference.margin(0.975)
    return HeldOutDifference(
        against=lowest,
        estimate=difference.mean,
        se=difference.se,
        low=difference.mean - margin,
        high=difference.mean + margin,
    )

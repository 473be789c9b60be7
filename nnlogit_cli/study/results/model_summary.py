"""What is said of one fitted model: its statistics, coefficients, audits and notes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from nnlogit_cli.analysis import coefficients, fit_statistics, random_coefficients
from nnlogit_cli.analysis.estimability import not_estimable_positions
from nnlogit_cli.analysis.forecasts.consistency import inconsistency
from nnlogit_cli.analysis.marginal_utility import marginal_utilities, sign_audit
from nnlogit_cli.analysis.model_result import ModelResult
from nnlogit_cli.analysis.ratios import importance, ratios
from nnlogit_cli.analysis.reference_levels import reference_levels
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.expressions.variables import columns_of
from nnlogit_cli.models import registry
from nnlogit_cli.records import Deferred
from nnlogit_cli.spec.checks.unlabelled import idle_characteristics
from nnlogit_cli.spec.selection import ModelRequest
from nnlogit_cli.study.parallel.runner import Attempt

_FEW_RESPONDENTS = 30
_RANKINGS = "L and log-loss are of whole rankings; hits and shares are of first choices."


def describe_model(
    request: ModelRequest, fit: Attempt, dataset: Dataset, likeliest: bool
) -> ModelResult:
    """`dataset` holds the rows that it was fitted to."""
    result = _without_estimates(request, dataset.data)
    if not isinstance(fit, Fit):
        return replace(result, problem=str(fit))
    result = _with_method(result, request, fit)
    if dataset.data.ranks is not None:
        result = replace(result, kernel_notes=[*(result.kernel_notes or ()), _RANKINGS])
    result = replace(result, references=reference_levels(request, fit.model, dataset.data) or None)
    result = _with_statistics(result, fit, dataset, likeliest)
    if not fit.problem:
        listed = coefficients.coefficients(fit, bool(result.weighted))
        result = with_effects(replace(result, coefficients=listed), fit, dataset)
        result = _with_tastes(result, fit, dataset)
    read = set(columns_of(dataset.formulas.attributes))
    idle = idle_characteristics(dataset.spec, request.settings, {*read, *dataset.formulas.by_name})
    return replace(result, notes=[*_notes(result, fit), *idle, *result.notes])


def _without_estimates(request: ModelRequest, data: ChoiceData) -> ModelResult:
    weighted = fit_statistics.is_weighted(data)
    return ModelResult(
        name=request.name,
        utility=request.settings.utility,
        family=registry.family(request),
        converged=False,
        nodes=request.nodes,
        n=data.n,
        respondents=data.respondent_count(),
        weighted=weighted,
        effective_n=fit_statistics.effective_sample(data) if weighted else None,
    )


def _with_method(result: ModelResult, request: ModelRequest, fit: Fit) -> ModelResult:
    model, settings = fit.model, request.settings.in_effect() | fit.settings
    return replace(
        result,
        converged=not fit.problem,
        problem=fit.problem,
        nodes=fit.settings.get("nodes"),
        seconds=fit.seconds,
        errors=fit.error_kind,
        settings=settings,
        normalisation=settings.get("normalisation"),
        method=fit.method,
        kernel_notes=model.kernel.notes() or None,
        search=fit.search,
        network=model.utility.diagram(fit.theta[model.utility_part]),
        error_by_epoch=fit.error_by_epoch,
        panel_log_likelihood=fit.panel_log_likelihood,
        fresh_draws=fit.fresh_draws,
    )


def _with_statistics(
    result: ModelResult, fit: Fit, dataset: Dataset, likeliest: bool
) -> ModelResult:
    data = dataset.data
    predicted = fit_statistics.prediction(fit_statistics.score(fit, data), data, likeliest)
    by_choice, size = -predicted.log_loss * data.weight.sum(), fit_statistics.parameter_count(fit)
    reached = by_choice if result.panel_log_likelihood is None else result.panel_log_likelihood
    counted = size if fit.model.utility.counts_parameters else None
    null = fit_statistics.null_log_likelihood(data)
    statistics = fit_statistics.fit_statistics(reached, null, counted, data.n, result.effective_n)
    reason = inconsistency(fit, dataset)
    return replace(
        result,
        parameters=size,
        null_log_likelihood=null,
        log_likelihood=reached,
        choice_log_likelihood=by_choice,
        rho2=statistics.rho2,
        adjusted_rho2=statistics.adjusted_rho2,
        aic=statistics.aic,
        bic=statistics.bic,
        log_loss=predicted.log_loss,
        hit_ratio=predicted.hit_ratio,
        share_error=predicted.share_error,
        success=predicted.success,
        utility_maximising=None if fit.model.kernel.is_ordered else not reason,
        inconsistency=reason,
    )


def with_effects(result: ModelResult, fit: Fit, dataset: Dataset) -> ModelResult:
    spec, own = dataset.spec, marginal_utilities.MarginalUtilities(fit, dataset)
    if len(own.dataset) < len(dataset) and (spec.signs or spec.ratios or spec.wtp):
        note = f"Signs and ratios that differ between cases are of {len(own.dataset):,} of them."
        result = replace(result, notes=[*result.notes, note])
    if doubt := spec.wtp and own.money_sign_problem:
        result = replace(result, notes=[*result.notes, f"No willingness to pay is given: {doubt}."])
    if (spec.wtp or spec.ratios) and not_estimable_positions(fit):
        note = "Ratios and importance are left out where they depend on what is not estimable."
        result = replace(result, notes=[*result.notes, note])
    overall, each = sign_audit.sign_violations(own)
    return replace(
        result,
        sign_violations=overall,
        sign_violations_by_attribute=each,
        ratios=ratios.ratios(own, priced=not doubt),
        importance=importance.importance(own) or None,
    )


def _with_tastes(result: ModelResult, fit: Fit, dataset: Dataset) -> ModelResult:
    if not fit.model.mixture:
        return result
    if fit.model.has_classes:
        from nnlogit_cli.analysis.latent_classes import class_probabilities, latent_classes

        return replace(
            result,
            classes=latent_classes(fit, dataset.data),
            class_probabilities=Deferred(partial(class_probabilities, fit, dataset)),
        )
    return replace(
        result,
        tastes=random_coefficients.tastes(fit, dataset),
        conditional_means=Deferred(partial(random_coefficients.respondent_tastes, fit, dataset)),
    )


def _notes(result: ModelResult, fit: Fit) -> Iterator[str]:
    if result.inconsistency and not fit.model.utility.reads_rivals:
        yield f"It is not consistent with utility maximisation: {result.inconsistency}."
    yield from fit.warnings
    if result.errors == "clustered" and (result.respondents or 0) < _FEW_RESPONDENTS:
        yield f"Errors clustered on {result.respondents} respondents tend to be too small."

"""Describes one fitted model: its statistics, coefficients, audits and notes."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from nnlogit_cli.analysis import coefficients, fit_statistics, random_coefficients
from nnlogit_cli.analysis.conjoint.importance import importance, importance_by_class
from nnlogit_cli.analysis.conjoint.items import item_scores
from nnlogit_cli.analysis.conjoint.screening import Screening, has_enough_tasks
from nnlogit_cli.analysis.estimability import arbitrary_coefficient, has_arbitrary_coefficients
from nnlogit_cli.analysis.forecasts.consistency import inconsistency
from nnlogit_cli.analysis.marginal_utility import marginal_utilities, sign_audit
from nnlogit_cli.analysis.model_result import ModelResult
from nnlogit_cli.analysis.ratios import ratios
from nnlogit_cli.analysis.reference_levels import reference_levels
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.clusters import Clusters
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.expressions.variables import columns_of
from nnlogit_cli.models import registry
from nnlogit_cli.records import Deferred
from nnlogit_cli.spec.checks.unlabelled import idle_characteristics
from nnlogit_cli.spec.selection import ModelRequest
from nnlogit_cli.study.parallel.runner import Attempt
from nnlogit_cli.text import listing

_FEW_CLUSTERS = 30  # with fewer clusters, clustered standard errors get a warning
_RANKINGS_NOTE = "L and log-loss are of whole rankings; hits and shares are of first choices."


def describe_model(
    request: ModelRequest, fit: Attempt, dataset: Dataset, likeliest: bool
) -> ModelResult:
    """Return all that is reported of an attempt to fit a model to the rows of `dataset`.

    `likeliest` fills the success table with counts of the likeliest choice.
    """
    data = dataset.data
    result = _without_estimates(request, data)
    if not isinstance(fit, Fit):
        return replace(result, problem=str(fit))
    result = _with_method(result, request, fit)
    if fit.error_kind == "clustered":
        result = _with_clusters(result, data.named_clusters)
    if data.ranks is not None:
        result = replace(result, kernel_notes=[*(result.kernel_notes or ()), _RANKINGS_NOTE])
    result = replace(result, references=reference_levels(request, fit.model, data) or None)
    result = _with_statistics(result, fit, dataset, likeliest)
    if not fit.problem:
        estimates = coefficients.coefficients(fit, bool(result.weighted))
        result = replace(result, coefficients=estimates)
        result = with_effects(result, fit, dataset)
        result = _with_mixture(result, fit, dataset)
    read_by_attributes = {*columns_of(dataset.formulas.attributes), *dataset.formulas.by_name}
    idle_notes = idle_characteristics(dataset.spec, request.settings, read_by_attributes)
    return replace(result, notes=[*_notes(result, fit), *idle_notes, *result.notes])


def _without_estimates(request: ModelRequest, data: ChoiceData) -> ModelResult:
    is_weighted = fit_statistics.is_weighted(data)
    return ModelResult(
        name=request.name,
        utility=request.settings.utility,
        family=registry.family(request),
        converged=False,
        nodes=request.nodes,
        n=data.n,
        respondents=data.respondent_count(),
        weighted=is_weighted,
        effective_n=fit_statistics.effective_sample_size(data) if is_weighted else None,
    )


def _with_clusters(result: ModelResult, clusters: Clusters) -> ModelResult:
    markets = None if clusters.market is None else len(np.unique(clusters.market))
    return replace(result, clustered_by=clusters.description, markets=markets)


def _with_method(result: ModelResult, request: ModelRequest, fit: Fit) -> ModelResult:
    """Add how the model was estimated, and how that went."""
    model = fit.model
    settings = request.settings.in_effect() | fit.settings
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
        starts=fit.starts,
    )


def _with_statistics(
    result: ModelResult, fit: Fit, dataset: Dataset, likeliest: bool
) -> ModelResult:
    """Add the goodness of fit in sample, and whether the model maximises utility."""
    data = dataset.data
    prediction = fit_statistics.prediction(fit_statistics.score(fit, data), data, likeliest)
    cross_sectional = -prediction.log_loss * data.weight.sum()
    panel = fit.panel_log_likelihood
    log_likelihood = cross_sectional if panel is None else panel
    null = fit_statistics.null_log_likelihood(data)
    parameters = fit_statistics.parameter_count(fit)
    if fit.model.terms:  # its likelihood is of more than the choices, unlike the null's
        statistics = fit_statistics.FitStatistics(rho2=None)
    else:
        counted = parameters if fit.model.utility.counts_parameters else None
        statistics = fit_statistics.fit_statistics(
            log_likelihood, null, counted, data.n, result.effective_n
        )
    why_inconsistent = inconsistency(fit, dataset)
    return replace(
        result,
        parameters=parameters,
        null_log_likelihood=null,
        log_likelihood=log_likelihood,
        choice_log_likelihood=cross_sectional,
        rho2=statistics.rho2,
        adjusted_rho2=statistics.adjusted_rho2,
        aic=statistics.aic,
        bic=statistics.bic,
        log_loss=prediction.log_loss,
        hit_ratio=prediction.hit_ratio,
        share_error=prediction.share_error,
        success=prediction.success,
        utility_maximising=None if fit.model.kernel.is_ordered else not why_inconsistent,
        inconsistency=why_inconsistent,
    )


def with_effects(result: ModelResult, fit: Fit, dataset: Dataset) -> ModelResult:
    """Add what follows from the marginal utilities: wrong signs, ratios and importance."""
    spec = dataset.spec
    marginals = marginal_utilities.MarginalUtilities(fit, dataset)
    notes = list(result.notes)
    sample_size = len(marginals.dataset)
    if sample_size < len(dataset) and (spec.signs or spec.ratios or spec.wtp):
        notes.append(f"Signs and ratios that differ between cases are of {sample_size:,} of them.")
    why_no_wtp = marginals.money_sign_problem if spec.wtp else None
    if why_no_wtp:
        notes.append(f"No willingness to pay is given: {why_no_wtp}.")
    if (spec.asks_importance or spec.ratios) and has_arbitrary_coefficients(fit):
        notes.append(
            f"Ratios and importance are left out where they depend on {arbitrary_coefficient(fit)}."
        )
    ratio_rows = ratios.ratios(marginals, priced=not why_no_wtp)
    if fit.model.utility.is_chosen_by_data:
        ratio_rows = ratios.allowing_for_form(ratio_rows, fit, dataset, priced=not why_no_wtp)
    by_class = fit.model.has_classes and spec.asks_importance
    overall, by_attribute = sign_audit.sign_violations(marginals)
    return replace(
        result,
        notes=notes,
        sign_violations=overall,
        sign_violations_by_attribute=by_attribute,
        ratios=ratio_rows,
        importance=importance(marginals) or None,
        class_importance=(importance_by_class(fit, dataset) or None) if by_class else None,
        items=item_scores(marginals) or None,
    )


def _with_mixture(result: ModelResult, fit: Fit, dataset: Dataset) -> ModelResult:
    """Add any latent classes or random coefficients. Respondents' posteriors are made on demand."""
    if not fit.model.mixture:
        return result
    if has_enough_tasks(dataset.data):
        result = replace(result, flags=Screening.of(fit, dataset).counts())
    if fit.model.has_classes:
        from nnlogit_cli.analysis.latent_classes import class_probabilities, latent_classes

        return replace(
            result,
            classes=latent_classes(fit, dataset.data),
            class_probabilities=Deferred(partial(class_probabilities, fit, dataset)),
        )
    return replace(
        result,
        notes=[*result.notes, *random_coefficients.notes_on_covariance(fit, dataset.data)],
        covariance_rank=random_coefficients.covariance_rank(fit),
        tastes=random_coefficients.tastes(fit, dataset),
        conditional_means=Deferred(partial(random_coefficients.respondent_tastes, fit, dataset)),
    )


def _notes(result: ModelResult, fit: Fit) -> Iterator[str]:
    if terms := [term.kind for term in fit.model.terms]:
        yield (
            f"L includes {listing(terms)} as well as the choices, so it cannot be compared with L0 "
            "or with other models' L, and there is no rho2, AIC or BIC. Compare held-out losses."
        )
    if result.inconsistency and not fit.model.utility.reads_rivals:
        yield f"It is not consistent with utility maximisation: {result.inconsistency}."
    yield from fit.warnings
    if result.markets and result.markets < _FEW_CLUSTERS:
        yield (
            f"Errors clustered on {result.markets} markets tend to be too small. The intervals and "
            "p-values allow for that."
        )
    elif result.errors == "clustered" and (result.respondents or math.inf) < _FEW_CLUSTERS:
        yield f"Errors clustered on {result.respondents} respondents tend to be too small."

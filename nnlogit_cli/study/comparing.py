"""`compare`: the fits side by side, the tests between them, and the verdict."""

from dataclasses import replace

import numpy as np

from nnlogit_cli.analysis import Z95
from nnlogit_cli.analysis.bends import bends
from nnlogit_cli.analysis.comparison import likelihood_ratios, paired_difference
from nnlogit_cli.analysis.model_result import HeldOutDifference, ModelResult
from nnlogit_cli.analysis.verdict import NETWORKS, Difference, verdict
from nnlogit_cli.errors import InputError
from nnlogit_cli.records import to_json
from nnlogit_cli.study.fitting import Fitted, fit_models
from nnlogit_cli.study.study import Study


def compare_models(study: Study) -> Fitted:
    if study.options.by:
        raise InputError("compare takes no segments. Use fit or transfer with them.")
    fitted = fit_models(study, "compare")
    models, data = fitted.result.models, study.survey.data.sample(study.training)
    difference = _difference(fitted) if study.split.held_out else None
    if difference:
        models = _with_differences(models, difference)
    said = verdict(to_json([replace(m, conditional_means=None) for m in models]), difference)
    values = {m.name: m.log_likelihood for m in models if m.log_likelihood is not None}
    is_network = any(m.name == said["best"] and m.family in NETWORKS for m in models)
    result = replace(
        fitted.result,
        models=models,
        likelihood_ratios=list(likelihood_ratios(fitted.fits, values, data)),
        bends=bends(fitted.fits[said["best"]], data, study.survey.spec.seed)
        if is_network
        else None,
        verdict=said,
    )
    return replace(fitted, result=result)


def _difference(fitted: Fitted) -> Difference:
    held = fitted.study.survey.data.sample(np.any(fitted.study.split.held_out, axis=0))
    return lambda one, other: paired_difference(fitted.losses[one], fitted.losses[other], held)


def _with_differences(models: list[ModelResult], difference: Difference) -> list[ModelResult]:
    """Each model's difference from the one with the lowest log-loss."""
    losses = {model.name: model.held_out.log_loss for model in models if model.held_out}

    def paired(model: ModelResult) -> ModelResult:
        if not model.held_out:
            return model
        lowest = min(losses, key=losses.__getitem__)
        mean, se = difference(model.name, lowest)
        found = HeldOutDifference(
            against=lowest, estimate=mean, se=se, low=mean - Z95 * se, high=mean + Z95 * se
        )
        return replace(model, held_out=replace(model.held_out, difference=found))

    return [paired(model) for model in models]

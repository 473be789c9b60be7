"""What a study puts in a saved fit, and its results printed again with no data."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from nnlogit_cli.analysis.coefficients import with_wald_test, without_tests
from nnlogit_cli.analysis.form_intervals import allows_for_form
from nnlogit_cli.analysis.model_result import PEOPLE_TABLES, ModelResult
from nnlogit_cli.analysis.ratios.ratios import without_interval
from nnlogit_cli.errors import InputError
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.records import Json, from_json, to_json
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.study.options import Options
from nnlogit_cli.study.results.fit import FitResult
from nnlogit_cli.study.saved.corrected_ratios import with_corrected_ratios
from nnlogit_cli.study.saved.data_match import input_hashes, training_hash
from nnlogit_cli.study.saved.file import Saved
from nnlogit_cli.study.sources import saved_requests
from nnlogit_cli.study.study import Study

_KEYS_OF_OTHER_COMMANDS = ("verdict", "likelihood_ratios", "bends", "curves")
_OF_EACH_RESPONDENT: dict[str, Any] = dict.fromkeys(
    ["conditional_means", "class_probabilities", *PEOPLE_TABLES]
)
# These options do not change a model's results, so stored ones still serve.
_NEUTRAL_OPTIONS = ("models", "jobs", "cluster", "cache", "fork", "progress")


def as_saved(study: Study, fits: dict[str, Fit], results: Json) -> Saved:
    """Return these fits and their printed results, with what a saved fit holds of their data."""
    spec = study.dataset.stated_spec
    source = study.options.data
    if source is not None:  # the spec's own file was not used
        path = str(source) if isinstance(source, Path) else None
        spec = spec.model_copy(update={"data": spec.data.model_copy(update={"path": path})})
    dataset = study.as_read
    alternatives = dataset.data.alternatives
    return Saved(
        spec=spec,
        fits=fits,
        results=results,
        source_hash=dataset.source_hash(),
        input_hashes=input_hashes(dataset),
        training_hash=training_hash(study.training),
        all_rows=bool(study.training.all()),
        attributes=[feature.name for feature in dataset.data.attributes],
        characteristics=[feature.name for feature in dataset.data.characteristics],
        levels={name: list(levels) for name, levels in dataset.levels.items()},
        by_name=dataset.formulas.by_name,
        ranges=to_json(study.trained_ranges),
        alternatives=None if alternatives == tuple(spec.alternatives) else alternatives,
    )


def storable(result: FitResult) -> Json:
    """Return the part of a result that `fit` gives, with nothing about any one respondent."""
    models = [replace(model, **_OF_EACH_RESPONDENT) for model in result.models]
    return to_json(FitResult(header=result.header, models=models))


def stored_result(source: Spec | Saved, options: Options) -> FitResult | None:
    """Return the result that a saved fit holds, or None if an option asks for something new."""
    neutral = Options(**{name: getattr(options, name) for name in _NEUTRAL_OPTIONS})
    if not isinstance(source, Saved) or options != neutral:
        return None
    spec = source.spec
    names = [request.name for request in saved_requests(source, options.models)]
    content = {
        key: value for key, value in source.results.items() if key not in _KEYS_OF_OTHER_COMMANDS
    }
    try:
        stored = from_json(FitResult, content)
    except ValueError as error:
        raise InputError(
            f"{spec.origin.name} holds results that cannot be read. Give its data with "
            "--data, and they are worked out again."
        ) from error
    result = FitResult(
        header=replace(stored.header, command="fit", problems=[], ratios=tuple(spec.ratios)),
        models=[_up_to_date(model, spec) for model in stored.models if model.name in names],
    )
    return with_corrected_ratios(result, source, options)


def _up_to_date(model: ModelResult, spec: Spec) -> ModelResult:
    """Add what an earlier release left out of a result, and drop what it should not have stored."""
    coefficients = [
        c if c.interval else with_wald_test(c, model.respondents) for c in model.coefficients
    ]
    if model.weighted is None:
        model = replace(model, weighted=bool(spec.data.weight))
    if model.weighted:
        coefficients = [replace(c, se_classic=None) for c in coefficients]
    model = replace(model, coefficients=coefficients, conditional_means=None)
    return _without_assumed_intervals(model) if model.utility == "improved" else model


def _without_assumed_intervals(model: ModelResult) -> ModelResult:
    """Drop the intervals that take an improved model's form as known, as earlier releases did."""
    ratios = [
        ratio if allows_for_form(ratio.interval) or ratio.low is None else without_interval(ratio)
        for ratio in model.ratios
    ]
    return replace(model, coefficients=without_tests(model.coefficients), ratios=ratios)

"""What a study puts in a saved fit, and its results printed again with no data."""

from dataclasses import replace
from pathlib import Path

from nnlogit_cli.analysis.coefficients import with_wald_test
from nnlogit_cli.analysis.model_result import ModelResult
from nnlogit_cli.errors import InputError
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.records import Json, from_json, to_json
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.study.options import Options
from nnlogit_cli.study.results.fit import FitResult
from nnlogit_cli.study.saved.data_match import input_hashes, training_hash
from nnlogit_cli.study.saved.file import Saved
from nnlogit_cli.study.saved.version_1_ratios import with_whole_effects
from nnlogit_cli.study.sources import saved_requests
from nnlogit_cli.study.study import Study

_OF_OTHER_COMMANDS = ("verdict", "likelihood_ratios", "bends", "curves")


def as_saved(study: Study, fits: dict[str, Fit], results: Json) -> Saved:
    spec, source = study.dataset.stated, study.options.data
    if source is not None:
        path = str(source) if isinstance(source, Path) else None
        spec = spec.model_copy(update={"data": spec.data.model_copy(update={"path": path})})
    dataset, axis = study.as_read, study.as_read.data.alternatives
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
        levels={name: list(known) for name, known in dataset.levels.items()},
        by_name=dataset.formulas.by_name,
        ranges=to_json(study.trained_ranges),
        alternatives=None if axis == tuple(spec.alternatives) else axis,
    )


def storable(result: FitResult) -> Json:
    """The result of `fit` alone, with nothing about any one respondent."""
    models = [
        replace(model, conditional_means=None, class_probabilities=None) for model in result.models
    ]
    return to_json(FitResult(header=result.header, models=models))


def stored_result(source: Spec | Saved, options: Options) -> FitResult | None:
    """What a saved fit printed, unless an option asks for something new."""
    idle = ("models", "jobs", "cluster", "cache", "fork", "progress")
    unchanged = Options(**{name: getattr(options, name) for name in idle})
    if not isinstance(source, Saved) or options != unchanged:
        return None
    names = [request.name for request in saved_requests(source, options.models)]
    content = {k: v for k, v in source.results.items() if k not in _OF_OTHER_COMMANDS}
    try:
        stored = from_json(FitResult, content)
    except ValueError as error:
        raise InputError(
            f"{source.spec.origin.name} holds results that cannot be read. Give its data with "
            "--data, and they are worked out again."
        ) from error
    result = FitResult(
        header=replace(stored.header, command="fit", problems=[], ratios=tuple(source.spec.ratios)),
        models=[_as_today(model, source.spec) for model in stored.models if model.name in names],
    )
    return with_whole_effects(result, source, options) if source.version_1_hash else result


def _as_today(model: ModelResult, spec: Spec) -> ModelResult:
    """With what an earlier release left out, and without what it should not have stored."""
    listed = [c if c.interval else with_wald_test(c, model.respondents) for c in model.coefficients]
    if model.weighted is None:
        model = replace(model, weighted=bool(spec.data.weight))
    if model.weighted:
        listed = [replace(c, se_classic=None) for c in listed]
    return replace(model, coefficients=listed, conditional_means=None)

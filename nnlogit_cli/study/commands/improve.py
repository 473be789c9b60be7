"""`improve`: a specification search, compared with its starting model and with a network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path

from nnlogit_cli.analysis.elasticities.columns import find_changes
from nnlogit_cli.analysis.elasticities.elasticities import Elasticity, elasticities
from nnlogit_cli.analysis.improvement.results import Size
from nnlogit_cli.arrays import stream
from nnlogit_cli.errors import EstimationError, InputError
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.model import Model
from nnlogit_cli.paths import STDIN
from nnlogit_cli.records import Json, record
from nnlogit_cli.spec.editing import with_models
from nnlogit_cli.spec.improved_settings import ImprovedSettings, can_start
from nnlogit_cli.spec.load import build_spec
from nnlogit_cli.spec.model_settings import LinearSettings, NetworkSettings
from nnlogit_cli.spec.selection import ModelRequest, select
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.spec.yaml_lines import parse
from nnlogit_cli.study.attempts import converged_fits
from nnlogit_cli.study.commands.compare import compare_fits
from nnlogit_cli.study.commands.fit import Fitted, fit_models, with_fold_shares
from nnlogit_cli.study.opening import COMPARE, open_study
from nnlogit_cli.study.options import Options
from nnlogit_cli.study.parallel.runner import Task
from nnlogit_cli.study.results.advice import with_steps
from nnlogit_cli.study.results.fit import FitResult
from nnlogit_cli.study.results.ladder import ladder
from nnlogit_cli.study.sources import Source, open_source
from nnlogit_cli.study.splits import DEFAULT_FOLDS
from nnlogit_cli.study.study import Study
from nnlogit_cli.text import listing, unused_name


@record
class ImproveResult(FitResult):
    ladder: list[Size]
    elasticities: list[Elasticity]  # the direct ones: of each alternative to its own columns
    written: Json  # the new entry of `models`, by its name


@dataclass(frozen=True)
class ImprovedStudy:
    """The outcome of `improve`, from which the spec with the new model can be written."""

    spec: Spec  # as the user wrote it
    fitted: Fitted
    result: ImproveResult

    def spec_text(self, target: Path) -> str:
        """Return the spec to write at `target`, once it is seen to load and build the new model."""
        source = self.fitted.study.options.data
        data_file = Path(source) if isinstance(source, str | Path) and source != STDIN else None
        remark = "Found by `nnlogit improve` on these data, so its t-ratios are flattered."
        assert self.result.improvement
        if left_out := self.fitted.fits[self.result.improvement.improved].left_out:
            names = " ".join(listing(left_out).split())
            remark += f" It leaves out {names}, which the data do not measure."
        text = with_models(self.spec, self.result.written, remark, target, data_file)
        try:
            self._check_builds(build_spec(*parse(text, str(target), target)))
        except InputError as error:
            raise InputError(
                f"{target} was not written, since it would not load. The new model is under "
                "`written` in --format json. Please report this.",
                *error.args,
            ) from error
        return text

    def _check_builds(self, new_spec: Spec) -> None:
        """Build the new model, unless the data cannot be read again, as from standard input."""
        source = self.fitted.study.options.data
        if source is None and not new_spec.data_file:
            return
        if isinstance(source, str | Path) and str(source) == STDIN:
            return
        study = open_study(new_spec, Options(data=source, models=list(self.result.written)))
        for request in study.requests:
            Model.build(request, study.dataset.data)


def improve_model(
    source: Source, options: Options, terms: int | None = None, network: bool = True
) -> ImprovedStudy:
    """Search for a better specification, and compare it with its start and with a network.

    `terms` is the most coefficients that it may have.
    """
    spec = open_source(source)
    if not isinstance(spec, Spec):
        raise InputError("improve searches the data anew, so it needs the spec, not a saved fit.")
    if options.by:
        raise InputError("improve takes no segments. It tries a taste for each by itself.")
    if terms is not None and not (isinstance(terms, Integral) and terms >= 1):
        raise InputError(f"terms: give a whole number, 1 or more, not {terms!r}.")
    completed_spec, names = _models_to_compare(spec, options.models, terms, network)
    study = open_study(completed_spec, replace(options, models=names), COMPARE)
    start, search = study.requests[:2]
    fitted = compare_fits(fit_models(study, "improve"))
    if search.name not in fitted.fits:
        raise EstimationError(*fitted.result.header.problems)

    fit = fitted.fits[search.name]
    if study.split.is_test:
        fold_fits = _fits_to_training_folds(study, search)
    else:
        fold_fits = fitted.fold_fits(search.name)
    fitted = with_steps(fitted, search, fit, fold_fits)
    direct = _direct_elasticities(fitted)
    models = {model.name: model for model in fitted.result.models}
    models[search.name] = with_fold_shares(models[search.name], fit, fold_fits, study)
    assert fitted.result.improvement
    result = ImproveResult(
        **vars(replace(fitted.result, models=list(models.values()))),
        ladder=ladder(fitted, search, start.name) if fitted.result.improvement.steps else [],
        elasticities=direct,
        written={unused_name("improved", spec.models): fitted.result.improvement.entry},
    )
    return ImprovedStudy(spec, replace(fitted, result=result), result)


def _models_to_compare(
    spec: Spec, names: Sequence[str], terms: int | None, with_network: bool
) -> tuple[Spec, list[str]]:
    """Choose the starting model, the search and the networks, preferring those in `names`.

    Return the spec with any of them that it lacks, and their names in that order.
    """
    requests = select(spec, names) if names else []
    models = dict(spec.models)
    starts = []
    networks = []
    for request in requests:
        if can_start(request.settings):
            starts.append(request.name)
        elif isinstance(request.settings, NetworkSettings):
            networks.append(request.name)
        elif not isinstance(request.settings, ImprovedSettings):
            raise InputError(
                f"--models: the search cannot start from {request.name}. Name a model with "
                "`utility: linear` and fixed tastes, and any networks to set beside it."
            )
        models.setdefault(request.key, request.settings)

    candidates = [*(request.name for request in requests), *models]
    searches = [name for name in candidates if isinstance(models.get(name), ImprovedSettings)]
    search = searches[0] if searches else unused_name("improved", models)
    settings = models.get(search, ImprovedSettings(utility="improved"))
    assert isinstance(settings, ImprovedSettings)
    start = starts[0] if starts else settings.start_among(models) or unused_name("linear", models)
    models.setdefault(start, LinearSettings(utility="linear"))
    models[search] = settings.model_copy(update={"start": start, "terms": terms or settings.terms})

    if not with_network:
        networks = []
    elif not networks:
        monotone = [name for name, model in models.items() if model.utility == "monotone"]
        networks = monotone[:1] or ["monotone"]
    return spec.model_copy(update={"models": models}), [start, search, *networks]


def _fits_to_training_folds(study: Study, search: ModelRequest) -> list[Fit]:
    """Repeat the search in folds of the training rows, since a test split has no folds."""
    fold_of_case = study.dataset.data.folds(DEFAULT_FOLDS, stream(search.seed, "improve folds"))
    tasks = {}
    for fold in range(DEFAULT_FOLDS):
        rows = study.training & (fold_of_case != fold)
        if rows.any():
            tasks[fold] = Task(replace(search, is_lenient=True), rows)
    return list(converged_fits(study.run(tasks)).values())


def _direct_elasticities(fitted: Fitted) -> list[Elasticity]:
    """Return each model's direct elasticities to the columns that attributes depend on smoothly."""
    dataset = fitted.study.dataset.sample(fitted.study.training)
    columns = {name for f in dataset.formulas.attributes for name in f.expression.smooth_columns}
    changes = [change for change in find_changes(dataset, ()) if columns.intersection(change.names)]
    if not changes:
        return []
    return [
        row
        for name, fit in fitted.fits_with_intervals.items()
        for row in elasticities(fit, dataset, changes, [], (name, None), own_only=True)
        if row.changed == row.share
    ]

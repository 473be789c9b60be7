"""`improve`: the search beside its start and a network, and the spec with the new model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from pathlib import Path

from nnlogit_cli.analysis.elasticities.columns import find_changes
from nnlogit_cli.analysis.elasticities.elasticities import Elasticity, elasticities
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
from nnlogit_cli.study.sources import Source, open_source
from nnlogit_cli.study.splits import DEFAULT_FOLDS
from nnlogit_cli.study.study import Study
from nnlogit_cli.text import listing, unused_name

_USEFUL = ImprovedSettings | NetworkSettings  # in --models, beside a start
_SLIGHT = 0.1  # the sign of a smaller elasticity means little


@record
class ImproveResult(FitResult):
    elasticities: list[Elasticity]  # of each alternative to its own columns
    written: Json  # the new entry of `models`, by its name


@dataclass(frozen=True)
class Improving:
    spec: Spec  # as the user wrote it
    fitted: Fitted
    result: ImproveResult

    def spec_text(self, target: Path) -> str:
        """The spec to write at `target`, once it is known to load and to build the new model."""
        source = self.fitted.study.options.data
        data = Path(source) if isinstance(source, str | Path) and source != STDIN else None
        remark = "Found by `nnlogit improve` on these data, so its t-ratios are flattered."
        text = with_models(self.spec, self.result.written, remark, target, data)
        try:
            self._check(build_spec(*parse(text, str(target), target)))
        except InputError as error:
            raise InputError(
                f"{target} was not written, since it would not load. The new model is under "
                "`written` in --format json. Please report this.",
                *error.args,
            ) from error
        return text

    def _check(self, written: Spec) -> None:
        """Data from standard input cannot be read again, so only their spec is checked."""
        source = self.fitted.study.options.data
        if source is None and not written.data_file:
            return
        if isinstance(source, str | Path) and str(source) == STDIN:
            return
        study = open_study(written, Options(data=source, models=list(self.result.written)))
        for request in study.requests:
            Model.build(request, study.dataset.data)


def improve_model(
    source: Source, options: Options, terms: int | None = None, network: bool = True
) -> Improving:
    spec = open_source(source)
    if not isinstance(spec, Spec):
        raise InputError("improve searches the data anew, so it needs the spec, not a saved fit.")
    if options.by:
        raise InputError("improve takes no segments. It tries a taste for each by itself.")
    if terms is not None and not (isinstance(terms, Integral) and terms >= 1):
        raise InputError(f"terms: give a whole number, 1 or more, not {terms!r}.")
    changed, names = _lineup(spec, options.models, terms, network)
    study = open_study(changed, replace(options, models=names), COMPARE)
    fitted, request = compare_fits(fit_models(study, "improve")), study.requests[1]
    if request.name not in fitted.fits:
        raise EstimationError(*fitted.result.header.problems)
    fit = fitted.fits[request.name]
    folds = _inner_folds(study, request) if study.split.is_test else fitted.fold_fits(request.name)
    fitted = with_steps(fitted, request, fit, folds)
    own, models = _own_elasticities(fitted), list(fitted.result.models)
    for m, model in enumerate(models):
        if model.name == request.name:
            notes = [*model.notes, *_reversals(own, study.requests[0].name, request.name)]
            models[m] = with_fold_shares(replace(model, notes=notes), fit, folds, study)
    assert fitted.result.improvement
    result = ImproveResult(
        **vars(replace(fitted.result, models=models)),
        elasticities=own,
        written={unused_name("improved", spec.models): fitted.result.improvement.entry},
    )
    return Improving(spec, replace(fitted, result=result), result)


def _lineup(
    spec: Spec, names: Sequence[str], terms: int | None, network: bool
) -> tuple[Spec, list[str]]:
    """The spec with any model that it lacks; and the start, the search and the networks."""
    named = {request.name: request for request in (select(spec, names) if names else [])}
    models = dict(spec.models)
    for name, request in named.items():
        if not (can_start(request.settings) or isinstance(request.settings, _USEFUL)):
            raise InputError(
                f"--models: the search cannot start from {name}. Name a model with "
                "`utility: linear` and fixed tastes, and any networks to set beside it."
            )
        models.setdefault(request.key, request.settings)
    start = next((name for name, request in named.items() if can_start(request.settings)), None)
    searches = [
        name for name in (*named, *models) if isinstance(models.get(name), ImprovedSettings)
    ]
    search = searches[0] if searches else unused_name("improved", models)
    settings = models.get(search, ImprovedSettings(utility="improved"))
    assert isinstance(settings, ImprovedSettings)
    start = start or settings.start_among(models) or unused_name("linear", models)
    models.setdefault(start, LinearSettings(utility="linear"))
    models[search] = settings.model_copy(update={"start": start, "terms": terms or settings.terms})
    networks = [n for n, request in named.items() if isinstance(request.settings, NetworkSettings)]
    monotone = next((n for n, model in models.items() if model.utility == "monotone"), "monotone")
    beside = (networks or [monotone]) if network else []
    return spec.model_copy(update={"models": models}), [start, search, *beside]


def _inner_folds(study: Study, request: ModelRequest) -> list[Fit]:
    """A test split has no folds, so they are made of the training rows."""
    folds = study.dataset.data.folds(DEFAULT_FOLDS, stream(request.seed, "improve folds"))
    rows = [study.training & (folds != k) for k in range(DEFAULT_FOLDS)]
    tasks = {
        k: Task(replace(request, is_lenient=True), own) for k, own in enumerate(rows) if own.any()
    }
    return list(converged_fits(study.run(tasks)).values())


def _own_elasticities(fitted: Fitted) -> list[Elasticity]:
    dataset = fitted.study.dataset.sample(fitted.study.training)
    read = {column for f in dataset.formulas.attributes for column in f.expression.smooth_columns}
    changes = [change for change in find_changes(dataset, ()) if not read.isdisjoint(change.names)]
    return [
        row
        for name, fit in (fitted.fits.items() if changes else ())
        for row in elasticities(fit, dataset, changes, [], (name, None))
        if row.changed == row.share
    ]


def _reversals(rows: list[Elasticity], start: str, improved: str) -> Iterator[str]:
    """A note of the columns with no sign whose effect the new terms turn round."""
    unsigned = [r for r in rows if r.wrong_sign is None and abs(r.elasticity or 0) >= _SLIGHT]
    before, after = (
        {(r.column, r.share): (r.elasticity or 0) > 0 for r in unsigned if r.model == model}
        for model in (start, improved)
    )
    turned = (column for (column, j), way in after.items() if before.get((column, j), way) != way)
    if columns := list(dict.fromkeys(turned)):
        yield (
            f"The new terms reverse an own elasticity of {listing(columns)}. If that cannot be "
            "right, state `signs` in the spec, and search again."
        )

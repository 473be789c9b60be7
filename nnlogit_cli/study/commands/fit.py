"""`fit`: estimates, their statistics, and prediction on held-out cases."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product

import numpy as np

from nnlogit_cli.analysis import coefficients, fit_statistics
from nnlogit_cli.analysis.fit_statistics import Scores
from nnlogit_cli.analysis.model_result import HeldOut, ModelResult
from nnlogit_cli.analysis.ratios import ratios
from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.errors import EstimationError, InputError
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.study.attempts import Key, converged_fits, fit_problems
from nnlogit_cli.study.bootstrap import bootstrap_fits
from nnlogit_cli.study.flexible_fits import with_flexible_fits
from nnlogit_cli.study.parallel.runner import Attempt, Task
from nnlogit_cli.study.results.fit import FitResult
from nnlogit_cli.study.results.header import header_of
from nnlogit_cli.study.results.model_summary import describe_model
from nnlogit_cli.study.saved.file import Saved
from nnlogit_cli.study.saved.results import as_saved, storable
from nnlogit_cli.study.splits import POOL
from nnlogit_cli.study.study import Study

Fold = tuple[Bools, Fit]  # some held-out rows, and the fit that did not see them
FoldAttempt = tuple[Bools, Attempt]  # the same, where that fit may have failed


@dataclass(frozen=True)
class Fitted:
    """A result, with the fits and losses that later analyses need. Each is by model's name."""

    study: Study
    result: FitResult
    fits: dict[str, Fit]  # those that converged; with segments, those of the pool
    held_out: dict[str, list[Fold]]
    losses: dict[str, Floats]  # the log-loss of each held-out case
    person_losses: dict[str, Floats]  # the same, where a respondent's choices are scored together
    suggested: dict[str, Fit] = field(default_factory=dict)  # improved models made only for advice

    def fold_fits(self, name: str) -> list[Fit]:
        """Return a model's fits in cross-validation. A test split has none."""
        if self.study.split.is_test:
            return []
        return [fit for _, fit in self.held_out.get(name, ())]

    @cached_property
    def fits_with_intervals(self) -> dict[str, Fit]:
        """The fits, with the flexible logits that some need for their intervals."""
        keyed: dict[Key, Fit] = {(name, None): fit for name, fit in self.fits.items()}
        return {name: fit for (name, _), fit in with_flexible_fits(self.study, keyed).items()}

    def saved(self) -> Saved:
        """Return the fits in the form in which they are saved."""
        if self.study.options.by:
            raise InputError(
                "--by fits several segments, so there is no one fit to save. Use data.keep."
            )
        if not self.fits:
            raise EstimationError(*self.result.header.problems)
        return self._saved

    @cached_property
    def _saved(self) -> Saved:
        """It is cached because it hashes the data."""
        return as_saved(self.study, self.fits_with_intervals, storable(self.result))


def fit_models(study: Study, command: str = "fit") -> Fitted:
    """Fit each model to each segment, describe it, and score it on any held-out cases."""
    if study.saved and study.options.by:
        raise InputError("--by fits each segment, so it needs the spec, not a saved fit.")
    segment_rows = study.segment_rows()
    attempts, fold_attempts = _fit_with_folds(study, segment_rows)
    requests = {request.name: request for request in study.requests}
    problems = fit_problems(attempts, study.requests)
    fits = converged_fits(attempts)
    if study.dataset.spec.ratios or study.dataset.spec.wtp:
        fits = with_flexible_fits(study, fits)
        attempts = attempts | fits

    models = {}
    for (name, segment), attempt in attempts.items():
        dataset = study.dataset.sample(segment_rows[segment] & study.training)
        model = describe_model(requests[name], attempt, dataset, study.options.likeliest)
        models[name, segment] = replace(model, segment=segment)
    if study.options.bootstrap:
        models |= _with_bootstrap(study, fits, models)

    held_out, losses, person_losses = {}, {}, {}
    for key, fit in fits.items():
        name, segment = key
        folds = [(rows, refit) for rows, refit in fold_attempts[key] if isinstance(refit, Fit)]
        if len(folds) < len(fold_attempts[key]):
            problems.append(_failed_fold_problem(key, fold_attempts[key]))
        elif folds:
            folds = [(rows, study.as_tested(refit)) for rows, refit in folds]
            model, by_case, by_person = _with_held_out(models[key], folds, study)
            if requests[name].start and not study.split.is_test:
                model = with_fold_shares(model, fit, [refit for _, refit in folds], study)
            models[key] = model
            if segment in (None, POOL):
                held_out[name] = folds
                losses[name] = by_case
                person_losses[name] = by_person
    return Fitted(
        study=study,
        result=FitResult(header=header_of(study, command, problems), models=list(models.values())),
        fits={name: fit for (name, segment), fit in fits.items() if segment in (None, POOL)},
        held_out=held_out,
        losses=losses,
        person_losses=person_losses,
    )


def _fit_with_folds(
    study: Study, segment_rows: dict[str | None, Bools]
) -> tuple[dict[Key, Attempt], dict[Key, list[FoldAttempt]]]:
    """Return each model's reported fit on each segment, and its fit for each held-out fold.

    They are all made in one run of jobs. A task's key ends in the number of its fold, or in None
    for the reported fit.
    """
    # With one set of test rows, the reported fit is the one to test, unless it has seen them.
    tests_reported_fit = study.split.is_test and not study.training.all()
    tasks: dict[tuple[str, str | None, int | None], Task] = {}
    held_out_rows: dict[Key, dict[int | None, Bools]] = {}
    for request, (segment, rows) in product(study.requests, segment_rows.items()):
        key = (request.name, segment)
        if not study.saved:
            tasks[*key, None] = study.task(request, rows)
        held_out_rows[key] = {}
        for fold, fold_rows in enumerate(study.split.held_out):
            held_out = rows & fold_rows
            training = rows & ~fold_rows
            if not held_out.any():
                continue
            held_out_rows[key][None if tests_reported_fit else fold] = held_out
            if training.any() and not tests_reported_fit:
                tasks[*key, fold] = Task(replace(request, is_lenient=True), training)

    attempts = study.run(tasks)
    if study.saved:
        attempts |= {(*key, None): fit for key, fit in study.fits(segment_rows).items()}
    no_training_rows = EstimationError("one fold holds all its cases")
    fold_attempts = {
        key: [(rows, attempts.get((*key, fold), no_training_rows)) for fold, rows in folds.items()]
        for key, folds in held_out_rows.items()
    }
    return {key: attempts[*key, None] for key in held_out_rows}, fold_attempts


def _with_bootstrap(
    study: Study, fits: dict[Key, Fit], models: dict[Key, ModelResult]
) -> dict[Key, ModelResult]:
    """Return the models that can have bootstrap intervals, with them. Any other gets a note."""
    eligible = {}
    for key, fit in fits.items():
        model = models[key]
        if model.ratios or any(map(coefficients.is_identified, model.coefficients)):
            eligible[key] = fit
        else:
            study.note(
                f"--bootstrap: {model.name} has no ratio, and no coefficient that means the same "
                "in each refit. Add `ratios`, or use elasticities or scenario."
            )
    segment_rows = study.segment_rows()
    with_intervals = {}
    for key, refits in bootstrap_fits(study, eligible).items():
        model = models[key]
        dataset = study.dataset.sample(segment_rows[model.segment] & study.training)
        with_intervals[key] = replace(
            model,
            coefficients=coefficients.with_bootstrap(model.coefficients, refits),
            ratios=ratios.with_bootstrap(model.ratios, refits, dataset.whole_sample()),
        )
    return with_intervals


def with_fold_shares(
    model: ModelResult, fit: Fit, fold_fits: list[Fit], study: Study
) -> ModelResult:
    """Add to each term of an improved model the share of folds whose search found it too."""
    from nnlogit_cli.analysis.improvement.stability import selection_frequencies

    shares = selection_frequencies(fit, fold_fits, study.dataset.data)
    with_shares = [replace(c, found_in_folds=shares.get(c.name)) for c in model.coefficients]
    return replace(model, coefficients=with_shares)


def _failed_fold_problem(key: Key, folds: list[FoldAttempt]) -> str:
    name, segment = key
    cause = next(str(fit).splitlines()[0] for _, fit in folds if not isinstance(fit, Fit))
    prefix = f"In segment {segment}: " if segment else ""
    return f"{prefix}{name} could not be tested on held-out cases: {cause}"


def _with_held_out(
    model: ModelResult, folds: list[Fold], study: Study
) -> tuple[ModelResult, Floats, Floats]:
    """Return the model with its held-out figures, and its `losses` and `person_losses`."""
    scores, person_losses, cases = held_out_scores(folds, study.dataset.data)
    estimable = {c.name for c in model.coefficients if c.estimable}
    not_estimable_in_a_fold = dict.fromkeys(name for _, fit in folds for name in fit.not_estimable)
    held_out = HeldOut(
        **vars(fit_statistics.prediction(scores, cases, study.options.likeliest)),
        person_log_loss=float(cases.weight @ person_losses / cases.weight.sum()),
        not_estimable=[name for name in not_estimable_in_a_fold if name in estimable],
        conditional=study.split.is_of_tasks or None,
    )
    notes = list(model.notes)
    if failures := sum(bool(fit.problem) for _, fit in folds):
        notes.append(f"It did not converge in {failures} of {len(folds)} folds.")
    return replace(model, held_out=held_out, notes=notes), scores.losses, person_losses


def held_out_scores(folds: list[Fold], data: ChoiceData) -> tuple[Scores, Floats, ChoiceData]:
    """Score each held-out case under the fit that did not see it.

    Return the scores of all folds together, each case's share of its respondent's loss, and the
    held-out cases.
    """
    losses = np.zeros(len(data))
    person_losses = np.zeros(len(data))
    tallies = np.zeros(1)
    hits = 0.0
    for rows, fit in folds:
        cases = data[np.flatnonzero(rows)]
        scores = fit_statistics.score(fit, cases)
        losses[rows] = scores.losses
        person_losses[rows] = fit_statistics.panel_losses(fit, cases, scores.losses)
        tallies = tallies + scores.tallies
        hits += scores.hits
    is_held_out = np.any([rows for rows, _ in folds], axis=0)
    held_out = data.sample(is_held_out)
    scale = held_out.weight.sum() / data.weight[is_held_out].sum()  # `sample` rescales the weights
    scores = Scores(losses[is_held_out], scale * tallies, scale * hits)
    return scores, person_losses[is_held_out], held_out

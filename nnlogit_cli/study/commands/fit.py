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
from nnlogit_cli.study.parallel.runner import Attempt, Task
from nnlogit_cli.study.results.fit import FitResult
from nnlogit_cli.study.results.header import header_of
from nnlogit_cli.study.results.model_summary import describe_model
from nnlogit_cli.study.saved.file import Saved
from nnlogit_cli.study.saved.results import as_saved, storable
from nnlogit_cli.study.splits import POOL
from nnlogit_cli.study.study import Study

Test = tuple[Bools, Attempt]  # rows held out, and the fit that did not see them


@dataclass(frozen=True)
class Fitted:
    study: Study
    result: FitResult
    fits: dict[str, Fit]  # that converged; with segments, those of the pool
    held_out: dict[str, list[tuple[Bools, Fit]]]  # the rows held out, and a fit that saw none
    losses: dict[str, Floats]  # of each held-out case
    person_losses: dict[str, Floats]  # the same, where a respondent's choices are scored together
    suggested: dict[str, Fit] = field(default_factory=dict)  # an improvement that nobody asked for

    def fold_fits(self, name: str) -> list[Fit]:
        """None with a test split."""
        return [] if self.study.split.is_test else [fit for _, fit in self.held_out.get(name, ())]

    def saved(self) -> Saved:
        if self.study.options.by:
            raise InputError(
                "--by fits several segments, so there is no one fit to save. Use data.keep."
            )
        if not self.fits:
            raise EstimationError(*self.result.header.problems)
        return self._saved

    @cached_property
    def _saved(self) -> Saved:
        """Made once, since it hashes the data."""
        return as_saved(self.study, self.fits, storable(self.result))


def fit_models(study: Study, command: str = "fit") -> Fitted:
    if study.saved and study.options.by:
        raise InputError("--by fits each segment, so it needs the spec, not a saved fit.")
    groups = study.segment_rows()
    reported, tests = _fit_and_test(study, groups)
    requests, problems = {r.name: r for r in study.requests}, fit_problems(reported, study.requests)
    fits, models = converged_fits(reported), {}
    for (name, segment), attempt in reported.items():
        dataset = study.dataset.sample(groups[segment] & study.training)
        model = describe_model(requests[name], attempt, dataset, study.options.likeliest)
        models[name, segment] = replace(model, segment=segment)
    models |= _with_bootstrap(study, fits, models)
    held_out, losses, person_losses = {}, {}, {}
    for key in fits:
        name, segment = key
        usable = [(rows, fit) for rows, fit in tests[key] if isinstance(fit, Fit)]
        if len(usable) < len(tests[key]):
            problems.append(_untested(key, tests[key]))
        elif usable:
            models[key], own, together = _with_held_out(models[key], usable, study)
            if requests[name].start and not study.split.is_test:
                folds = [fit for _, fit in usable]
                models[key] = with_fold_shares(models[key], fits[key], folds, study)
            if segment in (None, POOL):
                held_out[name], losses[name], person_losses[name] = usable, own, together
    result = FitResult(header=header_of(study, command, problems), models=list(models.values()))
    pooled = {name: fit for (name, segment), fit in fits.items() if segment in (None, POOL)}
    return Fitted(study, result, pooled, held_out, losses, person_losses)


def _fit_and_test(
    study: Study, groups: dict[str | None, Bools]
) -> tuple[dict[Key, Attempt], dict[Key, list[Test]]]:
    """Each model's reported fit on each segment, and its tests, all in one run of jobs."""
    # With one set of test rows, the reported fit is the one to test, unless it has seen them.
    reuse = study.split.is_test and not study.training.all()
    tasks: dict[tuple[str, str | None, int | None], Task] = {}
    held: dict[Key, dict[int | None, Bools]] = {}
    for request, (segment, rows) in product(study.requests, groups.items()):
        key = (request.name, segment)
        if not study.saved:
            tasks[*key, None] = study.task(request, rows)
        parts = {k: part & rows for k, part in enumerate(study.split.held_out)}
        held[key] = {None if reuse else k: part for k, part in parts.items() if part.any()}
        for k, part in held[key].items():
            if k is not None and (others := rows & ~part).any():
                tasks[*key, k] = Task(replace(request, is_lenient=True), others)
    done = study.run(tasks)
    if study.saved:
        done |= {(*key, None): fit for key, fit in study.fits(groups).items()}
    none_left = EstimationError("one fold holds all its cases")
    tests = {
        key: [(part, done.get((*key, k), none_left)) for k, part in parts.items()]
        for key, parts in held.items()
    }
    return {key: done[*key, None] for key in held}, tests


def _with_bootstrap(
    study: Study, fits: dict[Key, Fit], models: dict[Key, ModelResult]
) -> dict[Key, ModelResult]:
    """The models that get bootstrap intervals. Of any other, a note says why it gets none."""
    if not study.options.bootstrap:
        return {}
    wanted = {}
    for key, fit in fits.items():
        if models[key].ratios or any(map(coefficients.is_identified, models[key].coefficients)):
            wanted[key] = fit
        else:
            study.note(
                f"--bootstrap: {key[0]} has no ratio, and no coefficient that means the same in "
                "each refit. Add `ratios`, or use elasticities or scenario."
            )
    groups, found = study.segment_rows(), {}
    for key, refits in bootstrap_fits(study, wanted).items():
        model, dataset = models[key], study.dataset.sample(groups[key[1]] & study.training)
        found[key] = replace(
            model,
            coefficients=coefficients.with_bootstrap(model.coefficients, refits),
            ratios=ratios.with_bootstrap(model.ratios, refits, dataset.whole_sample()),
        )
    return found


def with_fold_shares(model: ModelResult, fit: Fit, folds: list[Fit], study: Study) -> ModelResult:
    """For an improved model: how many of the folds' own searches found each term."""
    from nnlogit_cli.analysis.improvement.stability import shares_of_folds

    shares = shares_of_folds(fit, folds, study.dataset.data)
    listed = [replace(c, found_in_folds=shares.get(c.name)) for c in model.coefficients]
    return replace(model, coefficients=listed)


def _untested(key: Key, tests: list[Test]) -> str:
    name, segment = key
    cause = next(str(fit).splitlines()[0] for _, fit in tests if not isinstance(fit, Fit))
    where = f"In segment {segment}: " if segment else ""
    return f"{where}{name} could not be tested on held-out cases: {cause}"


def _with_held_out(
    model: ModelResult, tests: list[tuple[Bools, Fit]], study: Study
) -> tuple[ModelResult, Floats, Floats]:
    """Also gives the loss of each held-out case: alone, and as a share of its respondent's."""
    pooled, together, sample = _held_out_scores(tests, study.dataset.data)
    estimated = {c.name for c in model.coefficients if c.estimable}
    weak = dict.fromkeys(name for _, fit in tests for name in fit.not_estimable)
    held_out = HeldOut(
        **vars(fit_statistics.prediction(pooled, sample, study.options.likeliest)),
        person_log_loss=float(sample.weight @ together / sample.weight.sum()),
        not_estimable=[name for name in weak if name in estimated],
    )
    unsettled = sum(bool(fit.problem) for _, fit in tests)
    notes = [f"It did not converge in {unsettled} of {len(tests)} folds."] if unsettled else []
    return replace(model, held_out=held_out, notes=model.notes + notes), pooled.losses, together


def _held_out_scores(
    tests: list[tuple[Bools, Fit]], data: ChoiceData
) -> tuple[Scores, Floats, ChoiceData]:
    """Of all the held-out cases together, each under the fit that did not see it."""
    losses, together = np.zeros((2, len(data)))
    tallies, hits = np.zeros(1), 0.0
    for rows, fit in tests:
        cases = data[np.flatnonzero(rows)]
        part = fit_statistics.score(fit, cases)
        losses[rows], together[rows] = (
            part.losses,
            fit_statistics.person_losses(fit, cases, part.losses),
        )
        tallies, hits = tallies + part.tallies, hits + part.hits
    held = np.any([rows for rows, _ in tests], axis=0)
    sample = data.sample(held)
    scale = sample.weight.sum() / data.weight[held].sum()
    return Scores(losses[held], scale * tallies, scale * hits), together[held], sample

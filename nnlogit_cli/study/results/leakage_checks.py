"""Faults of the data that flatter a model, each with a second test that it cannot pass by them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from nnlogit_cli.analysis import fit_statistics
from nnlogit_cli.analysis.comparison.leakage import LeakedColumn
from nnlogit_cli.analysis.comparison.verdict import LeakageCheck
from nnlogit_cli.arrays import Bools, Floats, Ints, stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.data.layout import shuffling
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.study.commands.fit import Fitted
from nnlogit_cli.study.parallel.runner import Task, fit_all
from nnlogit_cli.study.splits import folds_of_runs
from nnlogit_cli.study.study import Study
from nnlogit_cli.text import listing

_FEW_DIVIDED = 0.05  # of the held-out cases, the share whose run may be in the training rows too


def giveaway_doubt(fitted: Fitted, found: Sequence[LeakedColumn]) -> LeakageCheck:
    """The second test is on data in which those columns are shuffled."""
    study, variables = fitted.study, {name for giveaway in found for name in giveaway.variables}
    exposed = [
        request.name
        for request in study.requests
        if (fit := fitted.fits.get(request.name))
        and not variables.isdisjoint(_variables_read(fit, request.key, study.dataset))
    ]
    columns = listing(giveaway.column for giveaway in found)
    statement = " ".join(f"The column {giveaway.reason}" for giveaway in found[:3])
    statement += (
        f" That biases every model that reads {columns}: use what was known before the choice."
    )
    retest = _retest(study, _shuffled(study.dataset, variables), study.split.held_out)
    return LeakageCheck(statement, columns, exposed, retest)


def runs_doubt(fitted: Fitted, runs: Ints) -> LeakageCheck:
    """Where the split divides the runs, the second test is on folds that do not."""
    study, count = fitted.study, runs.max() + 1
    noticed = f"The cases come in {count:,} runs that look like one person's answers"
    remedy = "Name the person in data.respondent."
    if not (held_out := study.split.held_out):
        return LeakageCheck(f"{noticed}. {remedy}")
    divided = sum(np.isin(runs[rows], runs[~rows]).sum() for rows in held_out)
    if divided <= _FEW_DIVIDED * np.sum(held_out):
        return LeakageCheck(f"{noticed}, and each was held out whole. {remedy}")
    retest = _retest(study, study.dataset.data, folds_of_runs(study.dataset, runs).held_out)
    statement = f"{noticed}, and the split divides them. {remedy}"
    return LeakageCheck(statement, "recognising people", list(fitted.fits), retest)


def _variables_read(fit: Fit, key: str, dataset: Dataset) -> list[str]:
    utility, data = fit.model.utility, dataset.data
    own = [formula.variable for formula in dataset.formulas.inputs.get(key, ())]
    features = [data.attributes[a] for a in utility.attributes]
    features += [data.characteristics[c] for c in fit.model.characteristics]
    return own + [feature.variable for feature in features]


def _shuffled(dataset: Dataset, variables: Collection[str]) -> ChoiceData:
    """Each case takes its values of these variables from another."""
    data = shuffling.shuffled(dataset.data, stream(dataset.spec.seed, "places"))
    order = data.content_order()[stream(dataset.spec.seed, "shuffle").permutation(len(data))]

    def shuffled(rows: Floats, names: Sequence[str], cases: Ints) -> Floats:
        new, changed = rows.copy(), np.flatnonzero([name in variables for name in names])
        new[np.ix_(changed, cases)] = rows[np.ix_(changed, np.roll(cases, 1))]
        return new

    def each(rows: Floats, names: Sequence[str]) -> Floats:
        if rows.ndim == 2:
            return shuffled(rows, names, order)
        offers = enumerate(data.available)
        return np.stack([shuffled(rows[:, j], names, order[on[order]]) for j, on in offers], axis=1)

    inputs = {
        key: each(data.inputs[key], list(dict.fromkeys(f.variable for f in listed)))
        for key, listed in dataset.formulas.inputs.items()
    }
    x = each(data.x, [feature.variable for feature in data.attributes])
    z = each(data.z, [feature.variable for feature in data.characteristics])
    return replace(data, x=x, z=z, inputs=inputs)


def _retest(
    study: Study, data: ChoiceData, held_out: Sequence[Bools]
) -> Callable[[str], float | None]:
    """A model's log-loss on these data and this split, or its AIC where nothing is held out. It is
    worked out when it is first asked for."""
    everyone = np.ones(len(data), dtype=bool)
    sides = [(~rows, rows) for rows in held_out] or [(everyone, everyone)]

    @cache
    def loss(name: str) -> float | None:
        request = next(replace(r, is_lenient=True) for r in study.requests if r.name == name)
        tasks = {k: Task(request, training) for k, (training, _) in enumerate(sides)}
        total = weight = 0.0
        for k, fit in fit_all(data, tasks, study.options).items():
            if not isinstance(fit, Fit):
                return None
            part = data[np.flatnonzero(sides[k][1])]
            total += part.weight @ fit_statistics.person_losses(
                fit, part, fit_statistics.score(fit, part).losses
            )
            weight += part.weight.sum()
            parameters = fit_statistics.parameter_count(fit)
        if held_out:
            return total / weight
        effective_n = (
            fit_statistics.effective_sample(data) if fit_statistics.is_weighted(data) else None
        )
        return fit_statistics.fit_statistics(-total, 0, parameters, data.n, effective_n).aic

    return loss

"""Checks for leakage that flatters a model, each with a retest in which it cannot help."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from nnlogit_cli.analysis import fit_statistics
from nnlogit_cli.analysis.comparison.leakage import LeakedColumn
from nnlogit_cli.analysis.comparison.verdict import LeakageCheck
from nnlogit_cli.arrays import Bools, Floats, Ints, stream
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.clusters import nests_in
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.data.layout import shuffling
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.study.commands.fit import Fitted
from nnlogit_cli.study.parallel.runner import Task, fit_all
from nnlogit_cli.study.splits import whole_folds
from nnlogit_cli.study.study import Study
from nnlogit_cli.text import listing

# A split counts as keeping hidden panels or markets whole if no more than this share of its
# held-out cases have theirs in the training rows too.
_MAX_DIVIDED_SHARE = 0.05
_REMEMBERING_MARKETS = "remembering markets"


def leaked_columns_check(fitted: Fitted, leaks: Sequence[LeakedColumn]) -> LeakageCheck:
    """Return the check for columns that reveal the choice. Its retest has them shuffled."""
    study = fitted.study
    variables = {name for leak in leaks for name in leak.variables}
    exposed = [
        request.name
        for request in study.requests
        if request.name in fitted.fits
        if variables & _variables_read(fitted.fits[request.name], request.key, study.dataset)
    ]
    columns = listing(leak.column for leak in leaks)
    statement = " ".join(f"The column {leak.reason}" for leak in leaks[:3])
    statement += (
        f" That biases every model that reads {columns}: use what was known before the choice."
    )
    retest = _retest(study, _with_shuffled(study.dataset, variables), study.split.held_out)
    return LeakageCheck(statement, cause=columns, exposed=exposed, retest=retest)


def hidden_panels_check(fitted: Fitted, panels: Ints) -> LeakageCheck:
    """Return the check for runs of cases that look like the answers of one unnamed respondent.

    `panels` (N,) numbers each case's run.
    """
    finding = f"The cases come in {panels.max() + 1:,} runs that look like one person's answers"
    check = _check_of_groups(fitted, panels, panels, finding, cause="recognising people")
    return replace(check, statement=f"{check.statement} Name the person in data.respondent.")


def markets_check(fitted: Fitted, panels: Ints | None) -> LeakageCheck | None:
    """Return the check for markets, named or found, or None if there are none to allow for.

    `panels` (N,) numbers any hidden panels, which folds keep whole first.
    """
    data = fitted.study.dataset.data
    if panels is not None:
        data = replace(data, respondent=panels)
    market = data.clusters.market
    if market is None:
        return None
    finding = f"The cases fall into {len(np.unique(market)):,} markets"
    if fitted.study.split.held_out and not nests_in(market, data.split_units()[0]):
        return _crossed_markets_check(fitted, finding)
    return _check_of_groups(fitted, market, panels, finding, cause=_REMEMBERING_MARKETS)


def _crossed_markets_check(fitted: Fitted, finding: str) -> LeakageCheck:
    """Return the check for markets that folds of whole respondents must divide.

    The retest's folds keep the markets whole and divide the respondents. So it scores single
    choices, and leaves a mixture what it first gained by scoring a respondent's together.
    """
    study = fitted.study
    data = study.dataset.data
    check = LeakageCheck(
        f"{finding}, which cross the respondents, so differences are clustered both ways."
    )
    without_respondents = replace(study.dataset, data=replace(data, respondent=None))
    if not (folds := whole_folds(without_respondents, None)):
        return check
    by_choice = _retest(study, data, folds.held_out, scores_panels=False)
    weight = data.weight[np.any(study.split.held_out, axis=0)]

    def retest(name: str) -> float | None:
        loss = by_choice(name)
        panel_gain = np.average(fitted.losses[name] - fitted.person_losses[name], weights=weight)
        return None if loss is None else loss - float(panel_gain)

    return replace(check, cause=_REMEMBERING_MARKETS, exposed=list(fitted.fits), retest=retest)


def _check_of_groups(
    fitted: Fitted, groups: Ints, panels: Ints | None, finding: str, cause: str
) -> LeakageCheck:
    """Return the check for groups of cases (N,) that a model could learn by heart.

    If the split divides them, the retest's folds do not.
    """
    study = fitted.study
    held_out = study.split.held_out
    if not held_out:
        return LeakageCheck(f"{finding}.")
    divided = sum(np.isin(groups[rows], groups[~rows]).sum() for rows in held_out)
    if divided <= _MAX_DIVIDED_SHARE * np.sum(held_out):
        return LeakageCheck(f"{finding}, and each was held out whole.")
    check = LeakageCheck(f"{finding}, and the split divides them.")
    if not (folds := whole_folds(study.dataset, panels)):
        return check
    retest = _retest(study, study.dataset.data, folds.held_out)
    return replace(check, cause=cause, exposed=list(fitted.fits), retest=retest)


def _variables_read(fit: Fit, key: str, dataset: Dataset) -> set[str]:
    """Return the variables that a model's predictions read. `key` is its entry in the spec."""
    data = dataset.data
    inputs = {formula.variable for formula in dataset.formulas.inputs.get(key, ())}
    attributes = {data.attributes[row].variable for row in fit.model.utility.attributes}
    characteristics = {data.characteristics[row].variable for row in fit.model.characteristics}
    return inputs | attributes | characteristics


def _with_shuffled(dataset: Dataset, variables: Collection[str]) -> ChoiceData:
    """Return the data with each case's values of these variables taken from another case."""
    seed = dataset.spec.seed
    data = shuffling.shuffled(dataset.data, stream(seed, "places"))
    order = data.content_order()[stream(seed, "shuffle").permutation(len(data))]

    def rotated(values: Floats, names: Sequence[str], cases: Ints) -> Floats:
        """Give each of `cases` the values (K, N) of the one before it."""
        rows = np.flatnonzero([name in variables for name in names])
        result = values.copy()
        result[np.ix_(rows, cases)] = values[np.ix_(rows, np.roll(cases, 1))]
        return result

    def shuffled(values: Floats, names: Sequence[str]) -> Floats:
        """Shuffle values (K, N), or values (K, J, N) among the cases that offer an alternative."""
        if values.ndim == 2:
            return rotated(values, names, order)
        by_alternative = [
            rotated(values[:, j], names, order[is_available[order]])
            for j, is_available in enumerate(data.available)
        ]
        return np.stack(by_alternative, axis=1)

    inputs = {
        key: shuffled(data.inputs[key], list(dict.fromkeys(f.variable for f in formulas)))
        for key, formulas in dataset.formulas.inputs.items()
    }
    x = shuffled(data.x, [feature.variable for feature in data.attributes])
    z = shuffled(data.z, [feature.variable for feature in data.characteristics])
    return replace(data, x=x, z=z, inputs=inputs)


def _retest(
    study: Study, data: ChoiceData, held_out: Sequence[Bools], scores_panels: bool = True
) -> Callable[[str], float | None]:
    """Return a function that refits a model to these data when it is first asked for that model.

    It gives the held-out log-loss, or the AIC where nothing is held out, or None if a fit fails.
    """
    all_rows = np.ones(len(data), dtype=bool)
    training_rows = [~rows for rows in held_out] or [all_rows]
    test_rows = held_out or [all_rows]

    @cache
    def loss(name: str) -> float | None:
        request = next(replace(r, is_lenient=True) for r in study.requests if r.name == name)
        tasks = {fold: Task(request, rows) for fold, rows in enumerate(training_rows)}
        total_loss = total_weight = 0.0
        for fold, fit in fit_all(data, tasks, study.options).items():
            if not isinstance(fit, Fit):
                return None
            cases = data[np.flatnonzero(test_rows[fold])]
            parameters = fit_statistics.parameter_count(fit)
            if held_out is study.split.held_out:
                fit = study.as_tested(fit, data)
            case_losses = fit_statistics.score(fit, cases).losses
            if scores_panels:
                case_losses = fit_statistics.panel_losses(fit, cases, case_losses)
            total_loss += cases.weight @ case_losses
            total_weight += cases.weight.sum()
        if held_out:
            return total_loss / total_weight
        is_weighted = fit_statistics.is_weighted(data)
        effective_n = fit_statistics.effective_sample_size(data) if is_weighted else None
        return fit_statistics.fit_statistics(-total_loss, 0, parameters, data.n, effective_n).aic

    return loss

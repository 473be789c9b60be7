"""Splits the cases into training and held-out rows. Only `split.tasks` parts a respondent's.

Random folds keep markets whole too, where they can. A random test share does so only for markets
that the spec names, since its test rows must not help to decide which the training rows are.
"""

from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.analysis.comparison.hidden_panels import hidden_panel_runs
from nnlogit_cli.arrays import Bools, Ints, stream
from nnlogit_cli.data.checks.missing_values import formula_faults
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.clusters import least_in_group, nests_in
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.expressions.variables import Formula
from nnlogit_cli.text import plural

POOL = "pooled"  # stands where a segment's name would, for all the segments together
SELF = "self"  # likewise, for the cases that a model was trained on
DEFAULT_FOLDS = 5
DEFAULT_TEST_SHARE = 0.2
_MAX_FOLDS = 1000  # each fold is a fit of every model
_MAX_EXPANDED_ROWS = 200_000  # roughly; it bounds the memory and time that expanding counts adds


@dataclass(frozen=True)
class Split:
    """A test split, cross-validation folds, or no split at all, as masks of the rows."""

    training: Bools  # the rows of the fit that is reported: with folds, all of them
    held_out: tuple[Bools, ...] = ()  # the test rows, or each fold's
    description: str = "none"
    is_of_tasks: bool = False  # the test rows are predicted from each respondent's training rows

    @property
    def is_test(self) -> bool:
        """Whether there is a single test set, as opposed to folds or none."""
        return len(self.held_out) == 1


def no_split(dataset: Dataset) -> Split:
    """Return the split that trains on every row and holds none out."""
    return Split(np.ones(len(dataset), dtype=bool))


def make_split(
    dataset: Dataset, folds: int | None, default_folds: bool, segments: Ints | None = None
) -> Split:
    """Make the split that `folds` (from `--folds`) asks for, or else the spec's.

    With neither, `default_folds` says whether to cross-validate. `segments` gives each case's
    stratum for a random test split.
    """
    if folds is not None:
        return _random_folds(dataset, folds, "--folds")
    rules = dataset.formulas.rules
    if rule := rules.get("test"):
        if rule.expression.columns:
            return _test_by_rule(dataset, rule)
        return random_test(dataset, _constant_value(dataset, rule), rule.where, segments)
    if rule := rules.get("tasks"):
        return _test_tasks(dataset, rule)
    if rule := rules.get("folds"):
        if rule.expression.columns:
            return _folds_by_rule(dataset, rule)
        return _random_folds(dataset, _constant_value(dataset, rule), rule.where)
    if default_folds and (unit_count := _unit_count(dataset.data)) > 1:
        return _random_folds(dataset, min(DEFAULT_FOLDS, unit_count), "")
    return no_split(dataset)


def split_kind(dataset: Dataset, folds: int | None, default_folds: bool) -> str | None:
    """Tell whether `make_split`, with these arguments, makes "folds", a "test" set or neither."""
    if folds is not None:
        return "folds" if folds else None
    rules = dataset.formulas.rules
    if "test" in rules or "tasks" in rules:
        return "test"
    return "folds" if default_folds or "folds" in rules else None


def is_random(dataset: Dataset, folds: int | None, default_folds: bool) -> bool:
    """Tell whether `make_split`, with these arguments, draws its held-out cases at random."""
    if folds is not None:
        return folds > 0
    rules = dataset.formulas.rules
    if rule := rules.get("test") or rules.get("folds"):
        return not rule.expression.columns
    return default_folds and "tasks" not in rules


def one_by_one(dataset: Dataset) -> Dataset:
    """Expand each row with a count into a row for each case, so that a random split can part them.

    Held out whole, a row would take all the evidence for its choice out of the training rows.
    Where the cases are very many, each new row keeps a small count. Data with respondents are left
    as they are, since they are split by respondent.
    """
    data = dataset.data
    cases_per_row = np.ceil(data.n / _MAX_EXPANDED_ROWS)
    copies = np.ceil(data.count / cases_per_row).astype(int)
    if data.respondent is not None or copies.max() < 2:
        return dataset
    source_rows = np.repeat(np.arange(len(data)), copies)
    first_copy = np.cumsum(copies) - copies
    copy_number = np.arange(len(source_rows)) - first_copy[source_rows]
    expanded = dataset[source_rows]
    # Share each count among its copies in whole numbers, as evenly as possible.
    count = (expanded.data.count + copy_number) // copies[source_rows]
    weight = expanded.data.weight / expanded.data.count * count
    case = None
    if data.case is not None:  # each copy gets its own id, in the order of the old ones
        case = np.argsort(np.lexsort((copy_number, data.case[source_rows])))
    return replace(expanded, data=replace(expanded.data, count=count, weight=weight, case=case))


def _unit_count(data: ChoiceData) -> int:
    """Count what a split keeps whole: the markets, the respondents, or else the cases."""
    if data.market is None:
        return data.respondent_count() or len(data)
    return int(data.split_units()[0].max()) + 1


def _without_found_markets(data: ChoiceData) -> ChoiceData:
    return replace(data, market=data.named_market)


def _constant_value(dataset: Dataset, rule: Formula) -> float:
    """Evaluate a rule that reads no column, such as a test share or a number of folds."""
    return float(dataset.cases[:1].evaluate(rule).numbers[0])


def _random_folds(dataset: Dataset, count: float, where: str) -> Split:
    """Check a number of folds, and draw them.

    Markets and hidden panels that were found are kept whole only if they are enough for the folds.
    """
    if count == 0:
        return no_split(dataset)
    stated = _without_found_markets(dataset.data)
    max_folds = min(_unit_count(stated), _MAX_FOLDS)
    if not (2 <= count <= max_folds and count % 1 == 0):
        raise InputError(
            f"{where}: {count:g} folds cannot be made. Give 0 for none, or 2 to {max_folds} (one "
            f"{stated.split_units()[1]} or more each)."
        )
    split = whole_folds(dataset, hidden_panel_runs(dataset), int(count))
    return split or _draw_folds(stated, int(count), dataset.spec.seed)


def whole_folds(dataset: Dataset, panels: Ints | None, count: int = DEFAULT_FOLDS) -> Split | None:
    """Draw folds that keep whole any markets, and each hidden panel as they would a respondent.

    A hidden panel is a stretch of cases that look like one person's answers. `panels` gives each
    case's panel. Return None if there are too few of either for so many folds.
    """
    data = dataset.data if panels is None else replace(dataset.data, respondent=panels)
    if _unit_count(data) < count:
        return None
    split = _draw_folds(data, count, dataset.spec.seed)
    if panels is None:
        return split
    return replace(split, description=split.description.replace("respondent", "run of like cases"))


def _draw_folds(data: ChoiceData, count: int, seed: int) -> Split:
    fold_of_case = data.folds(count, stream(seed, "folds"))
    return _fold_split(fold_of_case, count, data.split_units()[1])


def _folds_by_rule(dataset: Dataset, rule: Formula) -> Split:
    """Make a fold of each distinct value of the rule."""
    _, fold_of_case = group_cases(dataset, rule, _MAX_FOLDS)
    _require_whole_respondents(dataset, rule, fold_of_case)
    count = int(fold_of_case.max()) + 1
    if count < 2:
        raise InputError(
            f"{rule.where}: the rule has one value in all cases. It must tell folds apart."
        )
    return _fold_split(fold_of_case, count, rule.expression.text)


def _fold_split(fold_of_case: Ints, count: int, divided_by: str) -> Split:
    return Split(
        training=np.ones(len(fold_of_case), dtype=bool),
        held_out=tuple(fold_of_case == fold for fold in range(count)),
        description=f"{count} folds by {divided_by}",
    )


def random_test(dataset: Dataset, share: float, where: str, segments: Ints | None) -> Split:
    """Hold out a random share of the named markets, respondents or cases, from each segment."""
    if not 0 < share < 1:
        raise InputError(
            f"{where}: give a share between 0 and 1, such as 0.2, or a rule on a column."
        )
    data = _without_found_markets(dataset.data)
    if segments is not None and data.market is not None and nests_in(segments, data.market):
        data = replace(data, market=None)  # a segment has only one, which it cannot do without
    unit_of_case, unit_name = data.split_units()
    unit_count = unit_of_case.max() + 1
    stratum_of_unit = np.zeros(unit_count, dtype=int)
    if segments is not None:  # a respondent who is in several segments counts in the last
        np.maximum.at(stratum_of_unit, unit_of_case, segments)
    shuffled_units = stream(dataset.spec.seed, "test").permutation(len(stratum_of_unit))
    is_test_unit = np.zeros(unit_count, dtype=bool)
    for stratum in np.unique(stratum_of_unit):
        members = shuffled_units[stratum_of_unit[shuffled_units] == stratum]
        is_test_unit[members[: round(share * len(members))]] = True
    description = f"a random {share:.0%} of {unit_name.replace(' and ', 's and ')}s"
    return _test_split(is_test_unit[unit_of_case], description, where)


def _test_by_rule(dataset: Dataset, rule: Formula) -> Split:
    """Hold out the cases for which the rule is true."""
    is_test = _truth(dataset, rule)
    _require_whole_respondents(dataset, rule, is_test.astype(int))
    return _test_split(is_test, f"the rows where {rule.expression.text}", rule.where)


def _truth(dataset: Dataset, rule: Formula) -> Bools:
    refuse(formula_faults(dataset.cases, rule))
    values = dataset.cases.evaluate(rule).numbers
    if not np.isin(values, (0, 1)).all():
        raise InputError(
            f"{rule.where}: the rule must be true or false. Write a comparison, such as year == 3."
        )
    return values == 1


def _test_tasks(dataset: Dataset, rule: Formula) -> Split:
    """Hold out some of each respondent's cases: their last few, or those that a rule marks."""
    respondent = dataset.data.units()
    if rule.expression.columns:
        is_test, description = _truth(dataset, rule), f"the tasks where {rule.expression.text}"
    else:
        count = _constant_value(dataset, rule)
        if count < 1 or count % 1:
            raise InputError(
                f"{rule.where}: give a whole number of tasks, such as 2, or a rule on a column."
            )
        is_test = _last_tasks(dataset.data, int(count))
        description = f"each respondent's last {plural(int(count), 'task')}"
    has_no_training = (np.bincount(respondent, ~is_test) == 0)[respondent]
    if has_no_training.any() and not is_test.all():
        raise InputError(
            f"{rule.where}: it holds out every task of "
            f"{plural(len(np.unique(respondent[has_no_training])), 'respondent')}, in "
            f"{dataset.cases.name(has_no_training)}. Give a number, or leave them out with "
            "data.keep."
        )
    return replace(_test_split(is_test, description, rule.where), is_of_tasks=True)


def _last_tasks(data: ChoiceData, count: int) -> Bools:
    """Mark each respondent's last cases, by id or else in the file, but never their first."""
    respondent = data.units()
    order = np.lexsort((np.arange(len(data)) if data.case is None else data.case, respondent))
    lengths = np.bincount(respondent)
    task = np.argsort(order) - (np.cumsum(lengths) - lengths)[respondent]
    return task >= np.maximum(lengths - count, 1)[respondent]


def _test_split(is_test: Bools, description: str, where: str) -> Split:
    if is_test.all() or not is_test.any():
        empty_side = "training" if is_test.any() else "test"
        raise InputError(f"{where}: it leaves no {empty_side} cases. Change it.")
    return Split(~is_test, (is_test,), description)


def group_cases(dataset: Dataset, formula: Formula, max_groups: int) -> tuple[list[str], Ints]:
    """Return the distinct values of a formula, and each case's index into them."""
    refuse(formula_faults(dataset.cases, formula.as_category()))
    column = dataset.cases.evaluate(formula)
    levels = column.levels()
    if len(levels) > max_groups:
        raise InputError(
            f"{formula.where}: {len(levels):,} groups are past the limit of {max_groups}. "
            "Use fewer."
        )
    return levels, column.level_indices(levels)


def _require_whole_respondents(dataset: Dataset, rule: Formula, groups: Ints) -> None:
    """Refuse a rule that puts one respondent's cases into different groups."""
    respondent = dataset.data.respondent
    if respondent is None:
        return
    is_separated = least_in_group(groups, respondent) != groups
    if is_separated.any():
        divided_count = len(np.unique(respondent[is_separated]))
        raise InputError(
            f"{rule.where}: it puts {plural(divided_count, 'respondent')} on two sides, in "
            f"{dataset.cases.name(is_separated)}. A model would be tested on people it has seen. "
            f"Use a rule on {dataset.spec.data.respondent}, or a number. To predict people from "
            "their other choices, give it as split.tasks."
        )

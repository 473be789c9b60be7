"""Which cases train a model and which test it. A respondent is never on both sides."""

from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.analysis.comparison.hidden_panels import answer_runs
from nnlogit_cli.arrays import Bools, Ints, stream
from nnlogit_cli.data.checks.missing_values import formula_faults
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.expressions.variables import Formula
from nnlogit_cli.text import plural

POOL, SELF = "pooled", "self"  # in place of a segment: all of them, and the training cases
DEFAULT_FOLDS = 5
DEFAULT_TEST_SHARE = 0.2
_MOST_FOLDS = 1000
_MOST_PIECES = 200_000


@dataclass(frozen=True)
class Split:
    training: Bools  # the rows of the fit that is reported
    held_out: tuple[Bools, ...] = ()  # the test rows, or each fold's
    description: str = "none"

    @property
    def is_test(self) -> bool:
        return len(self.held_out) == 1


def make_split(
    dataset: Dataset, folds: int | None, default_folds: bool, segments: Ints | None = None
) -> Split:
    """`folds` replaces the spec's split. `default_folds` applies where there is neither."""
    rules = dataset.formulas.rules
    if folds is not None:
        return _random_folds(dataset, folds, "--folds")
    if rule := rules.get("test"):
        if rule.expression.columns:
            return _test_by_rule(dataset, rule)
        return random_test(dataset, _number(dataset, rule), rule.where, segments)
    if rule := rules.get("folds"):
        if rule.expression.columns:
            return _folds_by_rule(dataset, rule)
        return _random_folds(dataset, _number(dataset, rule), rule.where)
    people = _unit_count(dataset) if default_folds else 0
    return _random_folds(dataset, min(DEFAULT_FOLDS, people) if people > 1 else 0, "")


def is_random(dataset: Dataset, folds: int | None, default_folds: bool) -> bool:
    """Whether `make_split` draws the cases that it holds out."""
    rule = dataset.formulas.rules.get("test") or dataset.formulas.rules.get("folds")
    if folds is not None or not rule:
        return default_folds if folds is None else folds > 0
    return not rule.expression.columns


def one_by_one(dataset: Dataset) -> Dataset:
    """A row for each case that a count stands for, so that a random split can part them.

    Held out whole, a row would take all the evidence for its choice out of the training rows.
    Where the cases are very many, a row holds a few.
    """
    data = dataset.data
    pieces = np.ceil(data.count / np.ceil(data.n / _MOST_PIECES)).astype(int)
    if data.respondent is not None or pieces.max() < 2:
        return dataset
    rows = np.repeat(np.arange(len(data)), pieces)
    turn = np.arange(len(rows)) - (np.cumsum(pieces) - pieces)[rows]
    parted = dataset[rows]
    count = (parted.data.count + turn) // pieces[rows]
    case = None
    if data.case is not None:
        case = np.argsort(np.lexsort((turn, data.case[rows])))
    weight = parted.data.weight / parted.data.count * count
    return replace(parted, data=replace(parted.data, count=count, weight=weight, case=case))


def _unit_count(dataset: Dataset) -> int:
    return dataset.data.respondent_count() or len(dataset)


def _number(dataset: Dataset, rule: Formula) -> float:
    return float(dataset.cases[:1].evaluate(rule).numbers[0])


def _unit(dataset: Dataset) -> str:
    return "case" if dataset.data.respondent is None else "respondent"


def _random_folds(dataset: Dataset, count: float, where: str) -> Split:
    if count == 0:
        return Split(np.ones(len(dataset), dtype=bool))
    most = min(_unit_count(dataset), _MOST_FOLDS)
    if not (2 <= count <= most and count % 1 == 0):
        raise InputError(
            f"{where}: {count:g} folds cannot be made. Give 0 for none, or 2 to {most} (one "
            f"{_unit(dataset)} or more each)."
        )
    if (runs := answer_runs(dataset)) is not None and runs.max() + 1 >= count:
        return folds_of_runs(dataset, runs, int(count))
    return _drawn_folds(dataset, int(count), _unit(dataset))


def folds_of_runs(dataset: Dataset, runs: Ints, count: int = DEFAULT_FOLDS) -> Split:
    """Runs of cases that look like one person's answers stay together, as a respondent's would."""
    grouped = replace(dataset, data=replace(dataset.data, respondent=runs))
    return _drawn_folds(grouped, count, "run of like cases")


def _drawn_folds(dataset: Dataset, count: int, unit: str) -> Split:
    folds = dataset.data.folds(count, stream(dataset.spec.seed, "folds"))
    held_out = tuple(folds == k for k in range(count))
    return Split(np.ones(len(dataset), dtype=bool), held_out, f"{count} folds by {unit}")


def random_test(dataset: Dataset, share: float, where: str, segments: Ints | None) -> Split:
    """With segments, the share is taken from each."""
    if not 0 < share < 1:
        raise InputError(
            f"{where}: give a share between 0 and 1, such as 0.2, or a rule on a column."
        )
    units = dataset.data.units()
    strata = np.zeros(units.max() + 1, dtype=int)
    if segments is not None:
        np.maximum.at(strata, units, segments)
    order = stream(dataset.spec.seed, "test").permutation(len(strata))
    tested = np.zeros(len(strata), dtype=bool)
    for stratum in np.unique(strata):
        members = order[strata[order] == stratum]
        tested[members[: round(share * len(members))]] = True
    return _test(tested[units], f"a random {share:.0%} of {_unit(dataset)}s", where)


def _test_by_rule(dataset: Dataset, rule: Formula) -> Split:
    refuse(formula_faults(dataset.cases, rule))
    truth = dataset.cases.evaluate(rule).numbers
    if not np.isin(truth, (0, 1)).all():
        raise InputError(
            f"{rule.where}: the rule must be true or false. Write a comparison, such as year == 3."
        )
    _require_whole_respondents(dataset, rule, truth.astype(int))
    return _test(truth == 1, f"the rows where {rule.expression.text}", rule.where)


def _test(tested: Bools, description: str, where: str) -> Split:
    if tested.all() or not tested.any():
        raise InputError(
            f"{where}: it leaves no {'training' if tested.any() else 'test'} cases. Change it."
        )
    return Split(~tested, (tested,), description)


def _folds_by_rule(dataset: Dataset, rule: Formula) -> Split:
    folds = group_cases(dataset, rule, _MOST_FOLDS)[1]
    _require_whole_respondents(dataset, rule, folds)
    count = int(folds.max()) + 1
    if count < 2:
        raise InputError(
            f"{rule.where}: the rule has one value in all cases. It must tell folds apart."
        )
    description = f"{count} folds by {rule.expression.text}"
    return Split(
        np.ones(len(dataset), dtype=bool), tuple(folds == k for k in range(count)), description
    )


def group_cases(dataset: Dataset, formula: Formula, most: int) -> tuple[list[str], Ints]:
    """The distinct values of a formula, and each case's place among them."""
    refuse(formula_faults(dataset.cases, formula.as_category()))
    column = dataset.cases.evaluate(formula)
    levels = column.levels()
    if len(levels) > most:
        raise InputError(
            f"{formula.where}: {len(levels):,} groups are past the limit of {most}. Use fewer."
        )
    return levels, column.places(levels)


def _require_whole_respondents(dataset: Dataset, rule: Formula, groups: Ints) -> None:
    if (people := dataset.data.respondent) is not None:
        lowest = np.full(people.max() + 1, groups.max())
        np.minimum.at(lowest, people, groups)
        if (divided := lowest[people] != groups).any():
            raise InputError(
                f"{rule.where}: it puts {plural(len(np.unique(people[divided])), 'respondent')} on "
                f"two sides, in {dataset.cases.name(divided)}. A model would be tested on "
                "people it "
                f"has seen. Use a rule on {dataset.spec.data.respondent}, or a number."
            )

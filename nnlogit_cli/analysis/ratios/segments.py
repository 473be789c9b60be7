"""Finds the segments, if there are any, within which a figure is the same for every case."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints, dense_ranks
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.expressions.expression import Expression
from nnlogit_cli.reading.column import Column

MOST_SEGMENTS = 24  # more would not be read as a table
_TOLERANCE = 1e-5  # marginal utilities are finite differences, good to about this
_FIRST_CASES = 2000  # these show at once that something has too many values to be a segment


@dataclass(frozen=True)
class _SegmentVariable:
    """Something that has a few levels, and one level in each case."""

    name: str
    levels: list[str]
    codes: Ints  # (n,): the index of each case's level, or one past the last if it is missing

    def label(self, case: int) -> str:
        return f"{self.name}={[*self.levels, 'missing'][self.codes[case]]}"


@np.errstate(invalid="ignore")
def is_close(first: Floats | float, second: Floats | float) -> Bools:
    """Return where two marginal utilities or ratios are equal, as far as they are known."""
    return (np.abs(first - second) < _TOLERANCE * np.abs(second)) | (first == second)


def find_segments(values: Floats, mask: Bools, dataset: Dataset) -> dict[str, Bools]:
    """Return the cases of each segment, by a name such as female=1.

    Within a segment, `values` (S, J, n) differ only by set and alternative, wherever `mask` (J, n)
    is true. The result is empty if no few segments do that.
    """
    values = values[[0, -1]] if len(values) > 2 else values  # two sets stand for them all
    first_values = np.sort(values[0, :, :_FIRST_CASES][mask[:, :_FIRST_CASES]])
    distinct = np.count_nonzero(~is_close(first_values[1:], first_values[:-1]))
    if distinct > MOST_SEGMENTS * len(mask):
        return {}
    variables = list(_segment_variables(dataset))
    if not is_constant_within(values, mask, _crossed(variables, len(dataset))):
        return {}
    for variable in variables[::-1]:  # backward elimination, which keeps the best names
        others = [other for other in variables if other is not variable]
        if is_constant_within(values, mask, _crossed(others, len(dataset))):
            variables = others
    groups = _crossed(variables, len(dataset))
    cases = np.flatnonzero(mask.any(axis=0))
    segments, first_members = np.unique(groups[cases], return_index=True)
    if not variables or len(segments) > MOST_SEGMENTS:
        return {}
    return {
        ",".join(variable.label(case) for variable in variables): groups == segment
        for segment, case in zip(segments, cases[first_members], strict=True)
    }


def is_constant_within(values: Floats, mask: Bools, groups: Ints) -> bool:
    """Return whether each set and alternative has one value in each group of cases."""
    for j in np.flatnonzero(mask.sum(axis=1) > 1):
        of_alternative = values[:, j, mask[j]]
        group_of_case = groups[mask[j]]
        one_member = np.zeros(group_of_case.max() + 1, dtype=int)
        one_member[group_of_case] = np.arange(len(group_of_case))
        if not is_close(of_alternative, of_alternative[:, one_member[group_of_case]]).all():
            return False
    return True


def _crossed(variables: Sequence[_SegmentVariable], case_count: int) -> Ints:
    """Return each case's group, where a group is one combination of the variables' levels."""
    groups = np.zeros(case_count, dtype=int)
    for variable in variables:
        groups = dense_ranks(groups * (len(variable.levels) + 1) + variable.codes)
    return groups


def _segment_variables(dataset: Dataset) -> Iterator[_SegmentVariable]:
    cases = dataset.cases
    for name, column in _candidates(dataset):
        has_few_values = len(np.unique(column.numbers[..., :_FIRST_CASES])) <= MOST_SEGMENTS + 1
        if not has_few_values or cases.varies(column).any():
            continue
        by_case = cases.by_case(column)
        levels = by_case.levels()
        if 1 < len(levels) <= MOST_SEGMENTS:
            yield _SegmentVariable(name, levels, by_case.level_indices(levels) % (len(levels) + 1))


def _candidates(dataset: Dataset) -> Iterator[tuple[str, Column]]:
    """Yield the characteristics, the columns, and then the comparisons inside variables.

    That is the order of the names that a reader would like best.
    """
    cases, formulas = dataset.cases, list(dataset.formulas.variables())
    characteristics = {f.variable: f for f in dataset.formulas.characteristics}
    for name, formula in characteristics.items():
        yield name, cases.by_row(formula)
    for name in dict.fromkeys(column for f in formulas for column in f.expression.columns):
        if name not in characteristics:
            yield name, cases.columns[name]
    nodes = (node for f in formulas for node in ast.walk(f.expression.tree))
    comparisons = {ast.unparse(node): node for node in nodes if isinstance(node, ast.Compare)}
    for text, node in comparisons.items():
        comparison = Expression(text, node)
        if comparison.columns:
            with_whole_numbers = re.sub(r"[.]0(?![0-9])", "", text)
            yield f"({with_whole_numbers})", comparison.evaluate(cases.lookup(None))

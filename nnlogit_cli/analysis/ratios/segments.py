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

MOST_SEGMENTS = 24
_TOLERANCE = 1e-5  # slopes are differences, good to about this
_HEAD = 2000  # cases, which show at once that a figure has too many values


@dataclass(frozen=True)
class _Divider:
    name: str
    levels: list[str]
    places: Ints  # (n,): each case's level; one past the last where it has none

    def label(self, case: int) -> str:
        return f"{self.name}={[*self.levels, 'missing'][self.places[case]]}"


@np.errstate(invalid="ignore")
def is_close(first: Floats | float, second: Floats | float) -> Bools:
    return (np.abs(first - second) < _TOLERANCE * np.abs(second)) | (first == second)


def find_segments(values: Floats, counted: Bools, dataset: Dataset) -> dict[str, Bools]:
    """The cases of each segment, by a name such as female=1; none if segments do not explain it.

    `values` (S, J, n) may still differ by draw and alternative. Only the `counted` (J, n) matter.
    """
    values = values[[0, -1]] if len(values) > 2 else values
    head = np.sort(values[0, :, :_HEAD][counted[:, :_HEAD]])
    if np.count_nonzero(~is_close(head[1:], head[:-1])) > MOST_SEGMENTS * len(counted):
        return {}
    dividers = list(_dividers(dataset))
    if not is_explained(values, counted, _groups(dividers, len(dataset))):
        return {}
    for divider in dividers[::-1]:
        others = [other for other in dividers if other is not divider]
        if is_explained(values, counted, _groups(others, len(dataset))):
            dividers = others
    groups, cases = _groups(dividers, len(dataset)), np.flatnonzero(counted.any(axis=0))
    found, first = np.unique(groups[cases], return_index=True)
    if not dividers or len(found) > MOST_SEGMENTS:
        return {}
    return {
        ",".join(divider.label(case) for divider in dividers): groups == group
        for group, case in zip(found, cases[first], strict=True)
    }


def is_explained(values: Floats, counted: Bools, groups: Ints) -> bool:
    """Whether each draw and alternative has one value in each group of cases."""
    for j in np.flatnonzero(counted.sum(axis=1) > 1):
        own, members = values[:, j, counted[j]], groups[counted[j]]
        example = np.zeros(members.max() + 1, dtype=int)
        example[members] = np.arange(len(members))
        if not is_close(own, own[:, example[members]]).all():
            return False
    return True


def _groups(dividers: Sequence[_Divider], cases: int) -> Ints:
    groups = np.zeros(cases, dtype=int)
    for divider in dividers:
        groups = dense_ranks(groups * (len(divider.levels) + 1) + divider.places)
    return groups


def _dividers(dataset: Dataset) -> Iterator[_Divider]:
    """What has a few values and one for each case, with the best names first."""
    cases = dataset.cases
    for name, column in _candidates(dataset):
        few = len(np.unique(column.numbers[..., :_HEAD])) <= MOST_SEGMENTS + 1
        if few and not cases.varies(column).any():
            column = cases.by_case(column)
            if 1 < len(levels := column.levels()) <= MOST_SEGMENTS:
                yield _Divider(name, levels, column.places(levels) % (len(levels) + 1))


def _candidates(dataset: Dataset) -> Iterator[tuple[str, Column]]:
    """Characteristics, columns, and the comparisons inside variables."""
    cases, formulas = dataset.cases, list(dataset.formulas.variables())
    own = {f.variable: f for f in dataset.formulas.characteristics}
    yield from ((name, cases.by_row(formula)) for name, formula in own.items())
    for name in dict.fromkeys(c for f in formulas for c in f.expression.columns if c not in own):
        yield name, cases.columns[name]
    nodes = (node for f in formulas for node in ast.walk(f.expression.tree))
    tests = {ast.unparse(node): node for node in nodes if isinstance(node, ast.Compare)}
    for text, node in tests.items():
        if (test := Expression(text, node)).columns:
            yield f"({re.sub(r'[.]0(?![0-9])', '', text)})", test.evaluate(cases.lookup(None))

"""The signs that a spec's `signs` imply for the other variables that read the same columns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.changes.perturbation import Perturbation
from nnlogit_cli.data.changes.source_columns import SourceColumn
from nnlogit_cli.data.choice_data import Feature
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.expressions.monotonicity import (
    Direction,
    Monotonicity,
    agreed,
    monotonicity,
    times,
)
from nnlogit_cli.expressions.variables import Formula
from nnlogit_cli.spec.selection import ModelRequest


@dataclass(frozen=True)
class ImpliedSigns:
    """A utility with these signs, which reads none of `left_out`, obeys the spec's everywhere."""

    signs: dict[str, int]  # by the name of a feature
    left_out: tuple[str, ...]  # variables


def with_whole_columns(requests: Sequence[ModelRequest], dataset: Dataset) -> list[ModelRequest]:
    """The requests, with the variables in place of the columns that signs and ratios name."""
    spec, implied = dataset.spec, implied_signs(dataset)

    def variables(name: str) -> list[str]:
        if name in spec.attributes:
            return [name]
        return [formula.variable for _, formula, _ in Perturbation.named(dataset, name).followers][
            :1
        ]

    traded = tuple(dict.fromkeys(v for name in requests[0].traded for v in variables(name)))
    return [
        replace(request, signs=implied.signs, left_out=implied.left_out, traded=traded)
        for request in requests
    ]


def implied_signs(dataset: Dataset) -> ImpliedSigns:
    """Beyond the data, a column is taken to keep its sign, and a dummy to stay within 0 and 1."""
    spec, needed = dataset.spec, dict[Feature, Direction]()
    for name in spec.signs:
        own = Feature(name)
        if name in spec.attributes and agreed([needed.get(own, 0), spec.sign(name)]) is None:
            needed[own] = None  # an earlier sign rules it out, so its own asks nothing of others
            continue
        for feature, way in _ways(Perturbation.named(dataset, name)):
            needed[feature] = agreed([needed.get(feature, 0), times(way, spec.sign(name))])
    left_out = dict.fromkeys(feature.variable for feature, way in needed.items() if way is None)
    signs = {f.name: way for f, way in needed.items() if way and f.variable not in left_out}
    return ImpliedSigns(signs, tuple(left_out))


def _ways(lever: Perturbation) -> Iterator[tuple[Feature, Direction]]:
    """The sign that each follower needs, for the lever to favour its own alternative."""
    if lever.is_lone:
        yield Feature(lever.name), 1
        return
    columns = cache(lambda name: _bounds(lever.dataset.cases.columns[name].numbers))
    for handle, old, new in lever.followers:
        feature = Feature(old.variable, old.level, old.stretch)
        if old is handle.formula:
            yield feature, 1
        elif not lever.is_input(old):
            way = monotonicity(new.expression.tree, partial(_of_name, lever, handle, columns)).way
            yield feature, times(way, _side(handle, old))


def _side(handle: SourceColumn, formula: Formula) -> Direction:
    """A rival's gain is a loss. A characteristic or a category may favour any alternative."""
    if formula.alternative is None or formula.expression.is_category:
        return None
    return 1 if formula.alternative == handle.alternative else -1


def _of_name(
    lever: Perturbation, handle: SourceColumn, columns: Callable[[str], Monotonicity], name: str
) -> Monotonicity:
    if name not in (handle.own, handle.source):
        return columns(name)

    def rising(column: str) -> Monotonicity:
        return replace(columns(column), way=int(column == handle.column))

    own = monotonicity(handle.formula.expression.tree, rising)
    if name == handle.source:
        return replace(columns(str(handle.column)), way=own.way)
    return replace(own if handle.column else _bounds(lever.observed), way=1)


def _bounds(values: Floats) -> Monotonicity:
    values = values[np.isfinite(values)]
    if ((values == 0) | (values == 1)).all():
        return Monotonicity(0, 1)
    return Monotonicity(0 if values.min() >= 0 else -np.inf, 0 if values.max() <= 0 else np.inf)

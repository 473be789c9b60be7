"""The signs that a spec's `signs` imply for the other variables that read the same columns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.changes.columns import is_dummy
from nnlogit_cli.data.changes.perturbation import Perturbation
from nnlogit_cli.data.changes.source_columns import SourceColumn
from nnlogit_cli.data.choice_data import Feature
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.expressions.monotonicity import (
    Direction,
    Monotonicity,
    common_direction,
    monotonicity,
    multiply_directions,
)
from nnlogit_cli.expressions.variables import Formula
from nnlogit_cli.spec.selection import ModelRequest


@dataclass(frozen=True)
class ImpliedSigns:
    """A utility with these signs obeys the spec's everywhere, if it reads no `sign_breaking`."""

    signs: dict[str, int]  # by the name of a feature
    sign_breaking: tuple[str, ...]  # variables for which no one sign would do
    groups: tuple[tuple[str, ...], ...]  # for each of `signs`, the features that move with it


def with_signs_and_variables(
    requests: Sequence[ModelRequest], dataset: Dataset
) -> list[ModelRequest]:
    """Return the requests with the implied signs, and with variables in place of columns.

    A column that `signs`, `ratios` or `money` names is replaced by the first variable to read it.
    """
    implied = implied_signs(dataset)
    variables = []
    for name in requests[0].reported_variables:
        if name in dataset.spec.attributes:
            variables.append(name)
        elif dependents := Perturbation.named(dataset, name).dependents:
            variables.append(dependents[0].formula.variable)
    distinct = tuple(dict.fromkeys(variables))
    return [
        replace(
            request,
            signs=implied.signs,
            sign_breaking=implied.sign_breaking,
            sign_groups=implied.groups,
            reported_variables=distinct,
        )
        for request in requests
    ]


def implied_signs(dataset: Dataset) -> ImpliedSigns:
    """Work out the sign that each variable needs, by interval arithmetic on its formula.

    Beyond the data, a column is taken to keep its sign, and a dummy to stay within 0 and 1.
    """
    spec = dataset.spec
    needed: dict[Feature, Direction] = {}  # None where the demands conflict
    groups = []
    for name in spec.signs:
        sign = spec.sign(name)
        attribute = Feature(name)
        if name in spec.attributes and common_direction([needed.get(attribute, 0), sign]) is None:
            # An earlier sign rules the attribute out, so its own sign asks nothing of others.
            needed[attribute] = None
            continue
        favouring = list(_favouring_signs(Perturbation.named(dataset, name)))
        groups.append(tuple(dict.fromkeys(feature.name for feature, _ in favouring)))
        for feature, direction in favouring:
            needed[feature] = common_direction(
                [needed.get(feature, 0), multiply_directions(direction, sign)]
            )
    left_out = dict.fromkeys(f.variable for f, direction in needed.items() if direction is None)
    signs = {
        feature.name: direction
        for feature, direction in needed.items()
        if direction and feature.variable not in left_out
    }
    return ImpliedSigns(signs, tuple(left_out), tuple(groups))


def _favouring_signs(perturbation: Perturbation) -> Iterator[tuple[Feature, Direction]]:
    """Yield the sign that each dependent needs, for a rise to favour the attribute's owner."""
    if perturbation.changes_only_itself:
        yield Feature(perturbation.name), 1
        return
    column_bounds = cache(lambda name: _bounds(perturbation.dataset.cases.columns[name].numbers))
    for source, formula, rewritten in perturbation.dependents:
        feature = Feature(formula.variable, formula.level, formula.stretch)
        if formula is source.formula:
            yield feature, 1
        elif not perturbation.is_own_input(formula):
            of_name = partial(_monotonicity_of_name, perturbation, source, column_bounds)
            direction = monotonicity(rewritten.expression.tree, of_name).direction
            yield feature, multiply_directions(direction, _side(source, formula))


def _side(source: SourceColumn, formula: Formula) -> Direction:
    """Return 1 for a formula of the source's alternative, and -1 for a rival's.

    A characteristic or a category may favour any alternative, so it has no side.
    """
    if formula.alternative is None or formula.expression.is_category:
        return None
    return 1 if formula.alternative == source.alternative else -1


def _monotonicity_of_name(
    perturbation: Perturbation,
    source: SourceColumn,
    column_bounds: Callable[[str], Monotonicity],
    name: str,
) -> Monotonicity:
    """Return the bounds of a column or a placeholder, and its direction as the attribute rises."""
    if name not in (source.attribute_placeholder, source.column_placeholder):
        return column_bounds(name)

    def as_source_rises(column: str) -> Monotonicity:
        return replace(column_bounds(column), direction=1 if column == source.column else 0)

    attribute = monotonicity(source.formula.expression.tree, as_source_rises)
    if name == source.column_placeholder:
        return replace(column_bounds(str(source.column)), direction=attribute.direction)
    bounds = attribute if source.column else _bounds(perturbation.observed)
    return replace(bounds, direction=1)


def _bounds(values: Floats) -> Monotonicity:
    """Return the bounds that these values are taken to keep beyond the data."""
    values = values[np.isfinite(values)]
    if is_dummy(values):
        return Monotonicity(0, 1)
    low = 0 if values.min() >= 0 else -np.inf
    high = 0 if values.max() <= 0 else np.inf
    return Monotonicity(low, high)

"""Finds the column that an alternative's attribute is made of, by which a lever moves it."""

import ast
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.expressions.expression import Expression
from nnlogit_cli.expressions.trees import substituted
from nnlogit_cli.expressions.variables import Formula, Formulas
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.text import header_key


@dataclass(frozen=True)
class SourceColumn:
    """One alternative's attribute, and the column that it is made of."""

    formula: Formula
    alternative: int
    column: str | None
    is_local: bool  # only this alternative's variables follow: its rivals have the column too

    @property
    def own(self) -> str:
        """The stand-in for the attribute. No column of a spec has a backtick in its name."""
        return f"`attribute {self.alternative}"

    @property
    def source(self) -> str:
        """The stand-in for the column."""
        return f"`column {self.alternative}"

    def rewritten(self, formula: Formula, spellings: Collection[str]) -> Formula:
        """The formula on the stand-ins; the same object if it reads nothing that they stand for."""
        own, used = self.formula.expression.tree, []

        def swap(node: ast.expr) -> ast.expr | None:
            if node is own or (type(node) is type(own) and ast.dump(node) == ast.dump(own)):
                used.append(self.own)
            elif isinstance(node, ast.Name) and node.id in spellings:
                used.append(self.source)
            else:
                return None
            return ast.Name(used[-1])

        tree = substituted(formula.expression.tree, swap)
        return (
            replace(formula, expression=replace(formula.expression, tree=tree)) if used else formula
        )


def handles_of(dataset: Dataset, formulas: Sequence[Formula]) -> tuple[SourceColumn, ...]:
    """In long data the column follows from the expression, which many alternatives may share."""
    found: dict[object, str | None] = {}

    def column_of(formula: Formula) -> str | None:
        key = (
            formula.expression.smooth_columns,
            None if dataset.cases.is_long else formula.alternative,
        )
        if key not in found:
            found[key] = _own_column(dataset, formula)
        return found[key]

    return tuple(_handle(dataset, formula, formulas, column_of) for formula in formulas)


def _handle(
    dataset: Dataset,
    formula: Formula,
    siblings: Sequence[Formula],
    column_of: Callable[[Formula], str | None],
) -> SourceColumn:
    column, cases = column_of(formula), dataset.cases
    read = {column} if column else set(formula.expression.columns)
    others = (f for f in siblings if f is not formula)
    if cases.is_long:
        is_local = any(others) or any(cases.varies(cases.columns[name]).any() for name in read)
    else:  # as for a distance, from which each alternative's time is worked out
        is_local = any(read <= set(f.expression.columns) and column_of(f) == column for f in others)
    return SourceColumn(formula, formula.alternative or 0, column, is_local)


def _own_column(dataset: Dataset, formula: Formula) -> str | None:
    """The column that an attribute is made of: in cost / income, the one that is not everyone's,
    and in (1 - pass) * fare, the one that is no dummy."""
    cases, j, columns = dataset.cases, formula.alternative, formula.expression.smooth_columns
    if len(columns) < 2:
        return columns[0] if columns else None
    others = [f for f in dataset.formulas.attributes if f.alternative != j]
    others += dataset.formulas.characteristics

    def is_own(name: str) -> bool:
        if cases.is_long:
            return bool(cases.varies(cases.columns[name]).any())
        return not any(name in f.expression.columns for f in others)

    def is_dummy(name: str) -> bool:
        values = cases.columns[name].numbers
        return bool(((values == 0) | (values == 1) | np.isnan(values)).all())

    return min(columns, key=lambda name: (is_dummy(name), not is_own(name)))


def column_formulas(spec: Spec, formulas: Formulas, name: str) -> Iterator[Formula]:
    """The column as an attribute of each alternative whose variables have a slope in it.

    Beside an ordered model, a characteristic or its column counts as the highest level's.
    """
    is_ordered = any(model.ordered for model in spec.models.values())
    highest = len(spec.alternatives) - 1 if is_ordered else None
    named = [f for f in formulas.characteristics if f.variable == name]
    if is_ordered and len(named) == 1 and not named[0].coding:
        yield replace(named[0], alternative=highest)
        return
    for j, alternative in enumerate(spec.alternatives):
        wanted = spec.filled_in(name, alternative)
        owners = (j, None) if j == highest else (j,)
        own = (f.expression for f in formulas.variables() if f.alternative in owners)
        read = [c for e in own for c in e.smooth_columns if header_key(c) == header_key(wanted)]
        if read:
            column = wanted if wanted in read else read[0]
            yield Formula(name, bare(column), j, name)


def bare(column: str) -> Expression:
    return Expression(column, ast.Name(column))

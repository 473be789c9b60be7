"""Finds the column that each alternative's attribute is made of, and relates the two."""

import ast
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.changes.columns import finite_or_zero, is_bare, is_dummy, small_step
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.expressions.expression import Expression
from nnlogit_cli.expressions.trees import substituted
from nnlogit_cli.expressions.variables import Formula, Formulas
from nnlogit_cli.reading.column import Column
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.text import header_key

_NEWTON_STEPS = 40  # ample for a smooth formula, and it ends the search for an unreachable value


@dataclass(frozen=True)
class SourceColumn:
    """One alternative's attribute, and the column that it is made of."""

    formula: Formula  # of the attribute
    alternative: int
    column: str | None  # None: the attribute is changed directly, through no column
    is_local: bool  # rivals have the column too, so only this alternative's variables change

    @property
    def attribute_placeholder(self) -> str:
        """The name of a made-up column for the attribute. No column of a spec has a backtick."""
        return f"`attribute {self.alternative}"

    @property
    def column_placeholder(self) -> str:
        """The name of a made-up column for this alternative's copy of the source column."""
        return f"`column {self.alternative}"

    def with_placeholders(self, formula: Formula, spellings: Collection[str]) -> Formula:
        """Rewrite a formula to read the placeholders instead of the attribute and its column.

        `spellings` are the column's names. A formula that reads neither is returned as it is.
        """
        attribute = self.formula.expression.tree
        is_rewritten = False

        def is_attribute(node: ast.expr) -> bool:
            if node is attribute:
                return True
            return type(node) is type(attribute) and ast.dump(node) == ast.dump(attribute)

        def placeholder_for(node: ast.expr) -> ast.expr | None:
            nonlocal is_rewritten
            if is_attribute(node):
                name = self.attribute_placeholder
            elif isinstance(node, ast.Name) and node.id in spellings:
                name = self.column_placeholder
            else:
                return None
            is_rewritten = True
            return ast.Name(name)

        tree = substituted(formula.expression.tree, placeholder_for)
        if not is_rewritten:
            return formula
        return replace(formula, expression=replace(formula.expression, tree=tree))

    def column_values(self, dataset: Dataset) -> Floats:
        """Return the source column (n,) on this alternative's rows."""
        return dataset.cases.lookup(self.alternative)(str(self.column)).numbers

    def attribute_values(self, dataset: Dataset, column_values: Floats | None = None) -> Floats:
        """Return the attribute (n,) as it stands, or with other values in its column.

        Comparisons and rounding always see the column as it stands.
        """
        lookup = dataset.cases.lookup(self.alternative)

        def changed_lookup(name: str) -> Column:
            if column_values is not None and name == self.column:
                return Column(column_values)
            return lookup(name)

        attribute = self.formula.expression.evaluate(changed_lookup, lookup)
        return np.broadcast_to(attribute.numbers, len(dataset))

    def steps(
        self, dataset: Dataset, column_values: Floats, spread: float
    ) -> tuple[Floats, Floats]:
        """Return a small step (n,) in the column from these values, and the attribute's step.

        The attribute's is 0 where it is flat in the column, or undefined.
        """
        column_step = small_step(column_values, spread)
        before = self.attribute_values(dataset, column_values)
        after = self.attribute_values(dataset, column_values + column_step)
        with np.errstate(invalid="ignore"):
            return column_step, finite_or_zero(after - before)

    def solve_for_column(self, dataset: Dataset, target: float, spread: float) -> Floats:
        """Return the column (n,) at which the attribute equals `target`, by Newton's method."""
        if is_bare(self.formula):
            return np.array(target)
        values = finite_or_zero(self.column_values(dataset))
        for _ in range(_NEWTON_STEPS):
            column_step, attribute_step = self.steps(dataset, values, spread)
            gap = finite_or_zero(target - self.attribute_values(dataset, values))
            update = np.zeros(len(gap))
            np.divide(gap * column_step, attribute_step, out=update, where=attribute_step != 0)
            if np.abs(update).max() < 1e-11 * spread:
                break
            is_defined = np.isfinite(self.attribute_values(dataset, values + update))
            values = np.where(is_defined, values + update, values / 2)
        return values.round(9 - int(np.log10(spread)))  # so that a comparison sees a whole number


def find_sources(dataset: Dataset, formulas: Sequence[Formula]) -> tuple[SourceColumn, ...]:
    """Find the source columns of one attribute, given its formula for each alternative."""
    known: dict[object, str | None] = {}

    def column_of(formula: Formula) -> str | None:
        # In long data the column depends only on the expression, which many alternatives may share.
        alternative = None if dataset.cases.is_long else formula.alternative
        key = formula.expression.smooth_columns, alternative
        if key not in known:
            known[key] = _main_column(dataset, formula)
        return known[key]

    return tuple(
        SourceColumn(
            formula,
            alternative=formula.alternative or 0,
            column=column_of(formula),
            is_local=_is_local(dataset, formula, formulas, column_of),
        )
        for formula in formulas
    )


def _is_local(
    dataset: Dataset,
    formula: Formula,
    siblings: Sequence[Formula],
    column_of: Callable[[Formula], str | None],
) -> bool:
    """Return whether the formula's rivals, among its `siblings`, have the same column too."""
    cases = dataset.cases
    column = column_of(formula)
    columns = {column} if column else set(formula.expression.columns)
    rivals = (sibling for sibling in siblings if sibling is not formula)
    if cases.is_long:
        return any(rivals) or any(cases.varies(cases.columns[name]).any() for name in columns)
    # In wide data they may, as when each alternative's time is worked out from one distance.
    return any(
        columns <= set(rival.expression.columns) and column_of(rival) == column for rival in rivals
    )


def _main_column(dataset: Dataset, formula: Formula) -> str | None:
    """Choose the column that an attribute is made of, among those that it has a derivative in.

    In (1 - pass) * fare it is the one that is no dummy. In cost / income it is the one that belongs
    to the alternative.
    """
    cases = dataset.cases
    candidates = formula.expression.smooth_columns
    if len(candidates) < 2:
        return candidates[0] if candidates else None
    others = [f for f in dataset.formulas.attributes if f.alternative != formula.alternative]
    others += dataset.formulas.characteristics

    def is_shared(name: str) -> bool:
        if cases.is_long:
            return not cases.varies(cases.columns[name]).any()
        return any(name in other.expression.columns for other in others)

    return min(
        candidates, key=lambda name: (is_dummy(cases.columns[name].numbers), is_shared(name))
    )


def column_as_attribute(spec: Spec, formulas: Formulas, name: str) -> Iterator[Formula]:
    """Yield the column as an attribute of each alternative whose variables have a derivative in it.

    If the spec has an ordered model, a characteristic or its column counts as the highest level's.
    """
    is_ordered = any(model.ordered for model in spec.models.values())
    highest_level = len(spec.alternatives) - 1 if is_ordered else None
    characteristics = [f for f in formulas.characteristics if f.variable == name]
    if is_ordered and len(characteristics) == 1 and not characteristics[0].coding:
        yield replace(characteristics[0], alternative=highest_level)
        return
    for j, alternative in enumerate(spec.alternatives):
        wanted = spec.filled_in(name, alternative)
        owners = (j, None) if j == highest_level else (j,)
        matches = [
            column
            for formula in formulas.variables()
            if formula.alternative in owners
            for column in formula.expression.smooth_columns
            if header_key(column) == header_key(wanted)
        ]
        if matches:
            column = wanted if wanted in matches else matches[0]
            yield Formula(name, bare_expression(column), j, name)


def bare_expression(column: str) -> Expression:
    """Return the expression that is only this column's name."""
    return Expression(column, ast.Name(column))

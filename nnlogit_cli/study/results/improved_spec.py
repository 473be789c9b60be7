"""An improved fit as an ordinary entry of a spec's `models`, which gives the same fit."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from nnlogit_cli.analysis.improvement.steps import nested_alternatives
from nnlogit_cli.data.changes.columns import is_bare
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.estimation.specification_search.setup import estimates, fixed_lambdas, fixed_terms
from nnlogit_cli.expressions.syntax import literal, quoted
from nnlogit_cli.expressions.variables import Formula, columns_of
from nnlogit_cli.expressions.writing import filled, written
from nnlogit_cli.models.linear.terms import Factor, Term, Variable
from nnlogit_cli.reading.numerals import format_number
from nnlogit_cli.spec.selection import ModelRequest
from nnlogit_cli.text import unused_name

_KERNEL_KEYS = {"nests", "cross_nested", "normalisation", "shared_lambda", "ordered", "kernel"}
_PLUS = "\n+ "
_LONGEST_NAME = 44
_NAMES = {
    "linear": "{name}",
    "log": "log_{name}",
    "sqrt": "sqrt_{name}",
    "decay": "{name}_decay_{at}",
    "square": "{name}_squared",
    "above": "{name}_above_{at}",
    "below": "{name}_up_to_{at}",
    "under": "{name}_below_{at}",
    "between": "{name}_{at}_to_{reach}",
    "hump": "{name}_near_{at}",
    "over": "{name}_over_{at}",
    "any": "any_{name}",
    "equals": "{name}_is_{at}",
}


def model_entry(request: ModelRequest, start: Fit, fit: Fit, dataset: Dataset) -> dict[str, Any]:
    """A utility's text has a line for each term."""
    assert request.start
    stated = request.start.model_dump(mode="json", exclude_unset=True)
    if fit.model == start.model:
        return stated
    writer, alternatives = _Writer(dataset), dataset.data.alternatives
    names = dict(writer.names(list(estimates(fit)), fit.model.kernel.is_ordered))
    if dataset.data.is_slot.any():
        utilities: Any = _PLUS.join(writer.term_of_any_row(*pair) for pair in names.items())
    else:
        utilities = {name: writer.utility(names, j) for j, name in enumerate(alternatives)}
        if fit.model.kernel.is_ordered or len(set(utilities.values())) == 1:
            utilities = utilities[alternatives[-1]]
    entry = {"utility": "formula", "parameters": list(names.values()), "utilities": utilities}
    entry |= {key: value for key, value in stated.items() if key in _KERNEL_KEYS}
    if fit.model.kernel != start.model.kernel:
        members = [alternatives[j] for j in nested_alternatives(fit)]
        entry["nests"] = {"_".join(members): members}
    fixed = {names[term]: value for term, value in fixed_terms(fit).items()} | fixed_lambdas(fit)
    return entry | ({"fixed": fixed} if fixed else {})


class _Writer:
    def __init__(self, dataset: Dataset) -> None:
        self.dataset, self.data = dataset, dataset.data
        self.variables = {*dataset.spec.attributes, *dataset.spec.characteristics}

    def names(self, terms: list[Term], is_ordered: bool) -> Iterator[tuple[Term, str]]:
        """Of the parameters. None hides a variable or a column."""
        taken = {*self.variables, *columns_of(self.dataset.formulas.all())}
        for term in terms:
            words = ["b", "_x_".join(map(self._words, term.product))] if term.product else ["asc"]
            if not term.is_general(self.data) and not is_ordered:
                words += term.owners(self.data)
            stem = re.sub(r"[\W_]+", "_", "_".join(words))[:_LONGEST_NAME].rstrip("_")
            taken.add(name := unused_name(stem, taken))
            yield term, name

    def _words(self, factor: Factor) -> str:
        at, reach = (format_number(n).replace("-", "minus").replace(".", "p") for n in factor[2:])
        name = factor.variable.feature(self.data).name
        return _NAMES[factor.form].format(name=name, at=at, reach=reach)

    def utility(self, names: dict[Term, str], j: int) -> str:
        own = ([name, *self._factors(t, j)] for t, name in names.items() if j in t.alternatives)
        return _PLUS.join(map(" * ".join, own)) or "0"

    def term_of_any_row(self, term: Term, parameter: str) -> str:
        """Rows with no place of their own need one formula, which then asks a row's name."""
        factors, spec = self._factors(term, term.alternatives[0]), self.dataset.spec
        if len(term.alternatives) == len(self.data.alternatives):
            return " * ".join([parameter, *factors])
        is_for_places = bool(self.data.is_slot[list(term.alternatives)].any())
        named = [
            n
            for j, n in enumerate(self.data.alternatives)
            if (j in term.alternatives) != is_for_places
        ]
        others = self.data.named.names
        codes = ", ".join(literal(code, others) for name in named for code in spec.codes_of(name))
        test = (
            f"{quoted(str(spec.data.alternative))} {'not in' if is_for_places else 'in'} [{codes}]"
        )
        return f"{parameter} * ({' * '.join(factors) or 1} if {test} else 0)"

    def _factors(self, term: Term, j: int) -> list[str]:
        return [self._factor(factor, j) for factor in term.product]

    def _factor(self, factor: Factor, j: int) -> str:
        """A log or a root gets a floor where rows that were held out need one."""
        text, values = self._variable(factor.variable, j), factor.variable.values(self.data)
        offered = (values[j] if factor.variable.is_attribute else values)[self.data.available[j]]
        if factor.form in ("log", "sqrt") and (offered + factor.at <= 0).any():
            text = f"max({text}, {format_number(factor.reach - factor.at)})"
        return factor.formula(text)

    def _variable(self, variable: Variable, j: int) -> str:
        feature = variable.feature(self.data)
        name = quoted(feature.variable)
        if feature.stretch is not None or feature.is_product:
            return self._on_columns(self._formula(variable, j))
        if feature.level is None:
            return name
        levels = self.dataset.levels[feature.variable]
        is_level = f"({name} == {literal(feature.level, levels)})"
        if feature.is_effects_coded and not feature.is_base:
            return f"({is_level} - ({name} == {literal(str(feature.base), levels)}))"
        return is_level

    def _formula(self, variable: Variable, j: int) -> Formula:
        feature, formulas = variable.feature(self.data), self.dataset.formulas
        return next(
            f
            for f in (*formulas.attributes, *formulas.characteristics)
            if (f.variable, f.level, f.stretch)
            == (feature.variable, feature.level, feature.stretch)
            and f.alternative in (j, None)
        )

    def _on_columns(self, formula: Formula) -> str:
        """A stretch, or a product with a level, has no name that a formula could use."""
        names = {column: self._unhidden(column, formula) for column in formula.expression.columns}
        tree = filled(formula.expression.tree, {old: ast.Name(new) for old, new in names.items()})
        texts = [new for old, new in names.items() if old in self.dataset.cases.text_columns]
        return f"({written(tree, text_columns=texts)})"

    def _unhidden(self, column: str, reader: Formula) -> str:
        """A name for the column that no variable hides. In a formula a variable's exact name means
        that variable, while a column's name may have any letter case and final underscores."""
        formulas = (*self.dataset.formulas.attributes, *self.dataset.formulas.characteristics)
        own = [
            f
            for f in formulas
            if f.variable == column and f.alternative in (reader.alternative, None)
        ]
        is_plain = len(own) == 1 and is_bare(own[0]) and not own[0].coding
        if is_plain and own[0].expression.columns == (column,):
            return column
        taken = self.variables | (columns_of(self.dataset.formulas.all()).keys() - {column})
        name = column.swapcase() if column in taken else column
        while name in taken:
            name += "_"
        return name

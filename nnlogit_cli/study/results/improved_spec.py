"""Writes an improved fit as an ordinary entry of a spec's `models`, which gives the same fit."""

import ast
import re
from typing import Any

from nnlogit_cli.analysis.improvement.steps import nested_alternatives
from nnlogit_cli.data.changes.columns import is_bare
from nnlogit_cli.data.choice_data import Feature
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.estimation.specification_search.setup import (
    coefficient_names,
    fixed_lambdas,
    fixed_terms,
)
from nnlogit_cli.expressions.syntax import literal, quoted
from nnlogit_cli.expressions.variables import Formula, columns_of
from nnlogit_cli.expressions.writing import spec_text, with_names_replaced
from nnlogit_cli.models.linear.terms import Factor, ProductTerm, Variable, product_formula
from nnlogit_cli.reading.numerals import format_number
from nnlogit_cli.spec.selection import ModelRequest
from nnlogit_cli.text import unused_name

_KERNEL_KEYS = {"nests", "cross_nested", "normalisation", "shared_lambda", "ordered", "kernel"}
_PLUS = "\n+ "  # a formula has a line for each term
_MAX_NAME_LENGTH = 44  # of a parameter, which keeps those lines readable
# The name of each form of factor, within the name of a parameter.
_FACTOR_NAMES = {
    "linear": "{name}",
    "log": "log_{name}",
    "sqrt": "sqrt_{name}",
    "boxcox": "boxcox_{name}",
    "inverse": "per_{name}",
    "square": "{name}_squared",
    "above": "{name}_above_{at}",
    "below": "{name}_up_to_{at}",
    "hump": "{name}_near_{at}",
    "under": "{name}_below_{at}",
    "between": "{name}_from_{at}",
    "decay": "{name}_decay_{at}",
    "over": "{name}_over_{at}",
    "any": "any_{name}",
    "equals": "{name}_is_{at}",
}


def model_entry(request: ModelRequest, start: Fit, fit: Fit, dataset: Dataset) -> dict[str, Any]:
    """Return the keys of a `utility: formula` model that equals the improved `fit`.

    If the search changed nothing, they are the keys of the starting model.
    """
    assert request.start
    start_keys = request.start.model_dump(mode="json", exclude_unset=True)
    if fit.model == start.model:
        return start_keys
    writer = _FormulaWriter(dataset)
    is_ordered = fit.model.kernel.is_ordered
    terms = [term for term, name in coefficient_names(fit).items() if name not in fit.left_out]
    names = writer.parameter_names(terms, is_ordered)
    entry: dict[str, Any] = {
        "utility": "formula",
        "parameters": list(names.values()),
        **writer.utilities(names, is_ordered),
    }
    entry |= {key: value for key, value in start_keys.items() if key in _KERNEL_KEYS}
    if fit.model.kernel != start.model.kernel:  # the search added a nest
        members = [dataset.data.alternatives[j] for j in nested_alternatives(fit)]
        entry["nests"] = {"_".join(members): members}
    fixed = {names[term]: value for term, value in fixed_terms(fit).items()} | fixed_lambdas(fit)
    if fixed:
        entry["fixed"] = fixed
    return entry


class _FormulaWriter:
    """Writes terms in the expression language, with the variables of one dataset."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.data = dataset.data
        self.variables = {*dataset.spec.attributes, *dataset.spec.characteristics}
        self.formulas = (*dataset.formulas.attributes, *dataset.formulas.characteristics)
        self.columns = set(columns_of(dataset.formulas.all()))

    def parameter_names(self, terms: list[ProductTerm], is_ordered: bool) -> dict[ProductTerm, str]:
        """Return a name for each term's parameter, which hides no variable or column."""
        taken = self.variables | self.columns
        names = {}
        for term in terms:
            factors = sorted(term.product, key=lambda factor: factor.form == "inverse")
            words = ["b", *map(self._factor_name, factors)] if factors else ["asc"]
            if not term.is_general(self.data) and not is_ordered:
                words += term.owners(self.data)
            stem = re.sub(r"[\W_]+", "_", "_".join(words))[:_MAX_NAME_LENGTH].rstrip("_")
            names[term] = unused_name(stem, taken)
            taken.add(names[term])
        return names

    def _factor_name(self, factor: Factor) -> str:
        def spelt(number: float) -> str:
            return format_number(number).replace("-", "minus").replace(".", "p")

        name = factor.variable.feature(self.data).name
        return _FACTOR_NAMES[factor.form].format(name=name, at=spelt(factor.at))

    def utilities(self, names: dict[ProductTerm, str], is_ordered: bool) -> dict[str, Any]:
        """Return the key `utilities`, and `common` for the terms that alternatives share."""
        if self.data.is_slot.any():
            terms = (self._term_for_all_rows(term, name) for term, name in names.items())
            return {"utilities": _PLUS.join(terms)}
        if is_ordered:
            return {"utilities": self._sum(names, len(self.data.alternatives) - 1) or "0"}
        shared = {term: name for term, name in names.items() if self._is_common(term)}
        common = _PLUS.join(self._term(t, name, t.alternatives[0]) for t, name in shared.items())
        others = {term: name for term, name in names.items() if term not in shared}
        own = {name: self._sum(others, j) for j, name in enumerate(self.data.alternatives)}
        if not (common and others):
            return {"utilities": common or {name: text or "0" for name, text in own.items()}}
        return {"common": common, "utilities": {name: text for name, text in own.items() if text}}

    def _is_common(self, term: ProductTerm) -> bool:
        """Whether one text will do for all, since it is 0 for any that lack its attributes."""
        texts = {self._term(term, "", j) for j in term.alternatives}
        is_in_all = len(term.alternatives) == len(self.data.alternatives)
        is_by_name = all(self._has_a_name(variable) for variable in term.variables)
        is_shared = len(term.alternatives) > 1 and term.is_general(self.data) and is_by_name
        return len(texts) == 1 and (is_in_all or is_shared)

    def _sum(self, names: dict[ProductTerm, str], j: int) -> str:
        terms = (
            self._term(term, name, j) for term, name in names.items() if j in term.alternatives
        )
        return _PLUS.join(terms)

    def _term(self, term: ProductTerm, parameter: str, j: int) -> str:
        return " * ".join(filter(None, [parameter, self._product(term, j)]))

    def _term_for_all_rows(self, term: ProductTerm, parameter: str) -> str:
        """Write a term for data with slots, which can have only one formula.

        A term that only some alternatives have tests the code of the row's alternative.
        """
        spec = self.dataset.spec
        if len(term.alternatives) == len(self.data.alternatives):
            return self._term(term, parameter, term.alternatives[0])
        alternatives = enumerate(self.data.alternatives)
        if self.data.is_slot[list(term.alternatives)].any():  # slots have no codes to list
            operator = "not in"
            listed = [name for j, name in alternatives if j not in term.alternatives]
        else:
            operator = "in"
            listed = [name for j, name in alternatives if j in term.alternatives]
        all_names = self.data.alternative_of_cell.names
        codes = [literal(code, all_names) for name in listed for code in spec.codes_of(name)]
        test = f"{quoted(str(spec.data.alternative))} {operator} [{', '.join(codes)}]"
        return f"{parameter} * ({self._product(term, term.alternatives[0]) or 1} if {test} else 0)"

    def _product(self, term: ProductTerm, j: int) -> str:
        return product_formula(term.product, lambda factor: self._argument(factor, j))

    def _argument(self, factor: Factor, j: int) -> str:
        """Write a factor's variable, with a floor if held-out rows would leave it undefined."""
        text = self._variable(factor.variable, j)
        values = factor.variable.values(self.data)
        if factor.variable.is_attribute:
            values = values[j]
        if (
            factor.form in ("log", "sqrt", "inverse")
            and (values[self.data.available[j]] + factor.at <= 0).any()
        ):
            text = f"max({text}, {format_number(factor.reach - factor.at)})"
        return text

    def _has_a_name(self, variable: Variable) -> bool:
        """Whether a formula can name it, as it cannot a level or a piece of a piecewise."""
        feature = variable.feature(self.data)
        return feature.name == feature.variable

    def _variable(self, variable: Variable, j: int) -> str:
        feature = variable.feature(self.data)
        name = quoted(feature.variable)
        # A piece of a piecewise variable, or a product with a level, has no name in a formula.
        if feature.stretch is not None or feature.is_product:
            return self._in_columns(self._definition(feature, j))
        if feature.level is None:
            return name
        levels = self.dataset.levels[feature.variable]
        is_level = f"({name} == {literal(feature.level, levels)})"
        if feature.is_effects_coded and not feature.is_base:
            return f"({is_level} - ({name} == {literal(str(feature.base), levels)}))"
        return is_level

    def _definition(self, feature: Feature, j: int) -> Formula:
        """Return the formula that defines a feature for alternative j."""
        wanted = feature.variable, feature.level, feature.stretch
        return next(
            formula
            for formula in self.formulas
            if (formula.variable, formula.level, formula.stretch) == wanted
            and formula.alternative in (j, None)
        )

    def _in_columns(self, formula: Formula) -> str:
        """Write out a variable's formula in the data's columns."""
        expression = formula.expression
        aliases = {column: self._column_alias(column, formula) for column in expression.columns}
        tree = with_names_replaced(
            expression.tree, {name: ast.Name(alias) for name, alias in aliases.items()}
        )
        text_columns = [
            aliases[name] for name in aliases if name in self.dataset.cases.text_columns
        ]
        return f"({spec_text(tree, text_columns=text_columns)})"

    def _column_alias(self, column: str, reader: Formula) -> str:
        """Return a name for a column that no variable with other values hides.

        In a formula, a variable's exact name means that variable, while a column's name may have
        any letter case and final underscores.
        """
        namesakes = [
            formula
            for formula in self.formulas
            if formula.variable == column and formula.alternative in (reader.alternative, None)
        ]
        if len(namesakes) == 1:
            [namesake] = namesakes
            is_plain = is_bare(namesake) and not namesake.coding
            if is_plain and namesake.expression.columns == (column,):
                return column
        taken = self.variables | (self.columns - {column})
        name = column.swapcase() if column in taken else column
        while name in taken:
            name += "_"
        return name

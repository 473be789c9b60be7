"""Compiling all the expressions of a spec: its variables, availabilities, inputs and rules."""

import ast
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

from nnlogit_cli.errors import refuse
from nnlogit_cli.expressions.categories import (
    Coding,
    VariableParts,
    at_level,
    inline_variables,
    split_variable,
)
from nnlogit_cli.expressions.expression import Expression, require_single_value
from nnlogit_cli.expressions.programs import CompiledUtilities
from nnlogit_cli.expressions.syntax import read_tree
from nnlogit_cli.expressions.trees import names_in
from nnlogit_cli.expressions.utilities import compile_utilities, placeholders_for
from nnlogit_cli.spec.formula_settings import FormulaSettings
from nnlogit_cli.spec.settings import Spec

_VARIABLE_SECTIONS = ("attributes", "characteristics")
# The keys of the expressions that select, weight, group and split the cases.
_RULE_KEYS = (
    ("data", "keep"),
    ("data", "weight"),
    ("data", "count"),
    ("data", "group"),
    ("data", "opt_out"),
    ("split", "test"),
    ("split", "folds"),
    ("split", "tasks"),
)


@dataclass(frozen=True)
class Formula:
    """An expression of the spec, with the variable or rule and the alternative that it is for."""

    variable: str
    expression: Expression
    alternative: int | None  # its index; None where the formula has one value for each case
    where: str  # its location in the spec, for messages
    owner: str = ""  # the alternative's name
    stretch: str | None = None  # the stretch of a piecewise(), such as 30..60
    coding: Coding | None = None  # of a category, or of a product with one
    level: str | None = None  # of a product with a category, once `Formulas.with_levels` has run

    def as_category(self) -> "Formula":
        """Return a copy whose values are read as the levels of a category."""
        return replace(self, expression=replace(self.expression, is_category=True))


def columns_of(formulas: Iterable[Formula]) -> dict[str, str]:
    """Return the columns that the formulas read, in order, each with its first location."""
    columns: dict[str, str] = {}
    for formula in formulas:
        for column in formula.expression.columns:
            columns.setdefault(column, formula.where)
    return columns


@dataclass(frozen=True)
class Formulas:
    """All the compiled expressions of a spec."""

    availability: tuple[Formula, ...]
    attributes: tuple[Formula, ...]
    characteristics: tuple[Formula, ...]
    # By model: the inputs of each ANN that lists its own, and of each formula model.
    inputs: dict[str, tuple[Formula, ...]]
    rules: dict[str, Formula]  # by the last part of their `_RULE_KEYS`
    groupings: tuple[Formula, ...] = ()  # the category of each product, as in cost * category(job)
    by_name: tuple[str, ...] = ()  # the names that were read as variables, not as columns
    # By model: the utilities of each formula model.
    compiled_utilities: dict[str, CompiledUtilities] = field(default_factory=dict)

    def variables(self) -> Iterator[Formula]:
        """Yield the attributes, characteristics, categories of products and models' own inputs."""
        yield from (*self.attributes, *self.characteristics, *self.groupings)
        for inputs in self.inputs.values():
            yield from inputs

    def model_inputs(self) -> list[Formula]:
        """Return all that models read: the availabilities and the variables."""
        return [*self.availability, *self.variables()]

    @cached_property
    def input_columns(self) -> dict[str, str]:
        """The columns that the availabilities and variables read, each with its first location."""
        return columns_of(self.model_inputs())

    def weights(self) -> list[Formula]:
        """Return the formulas of `data.weight` and `data.count`, where the spec has them."""
        return [self.rules[key] for key in ("weight", "count") if key in self.rules]

    def all(self) -> list[Formula]:
        return [*self.model_inputs(), *self.rules.values()]

    def without(self, columns: Set[str]) -> "Formulas":
        """Return a copy without the variables that read any of these columns."""

        def remaining(formulas: tuple[Formula, ...]) -> tuple[Formula, ...]:
            return tuple(f for f in formulas if columns.isdisjoint(f.expression.columns))

        return replace(
            self,
            attributes=remaining(self.attributes),
            characteristics=remaining(self.characteristics),
            inputs={model: remaining(inputs) for model, inputs in self.inputs.items()},
            groupings=remaining(self.groupings),
        )

    def with_levels(self, levels: Mapping[str, Sequence[str]]) -> "Formulas":
        """Return a copy in which each product with a category has a formula for each level.

        `levels` holds each variable's levels, which only the data can tell.
        """
        categories = {(f.variable, f.alternative): f.expression for f in self.groupings}
        cached_at_level = cache(at_level)  # many alternatives may share their expressions

        def expand(formulas: tuple[Formula, ...]) -> Iterator[Formula]:
            for formula in formulas:
                category = categories.get((formula.variable, formula.alternative))
                if not (category and formula.coding):
                    yield formula
                    continue
                variable_levels = levels[formula.variable]
                for level in variable_levels:
                    negative = formula.coding.negative_level(level, variable_levels)
                    expression = cached_at_level(formula.expression, category, level, negative)
                    yield replace(formula, expression=expression, level=level)

        return replace(
            self,
            attributes=tuple(expand(self.attributes)),
            characteristics=tuple(expand(self.characteristics)),
        )


class Compiler:
    """Parses a spec's expressions, and gathers their problems so that all are reported at once.

    A name in `by_name` stands for an earlier variable, where a variable or an ANN's input reads it.
    Any other name is a column.
    """

    def __init__(self, spec: Spec, by_name: Collection[str] = ()) -> None:
        self.spec = spec
        self.by_name = set(by_name)
        self.problems: list[str] = []
        self.product_categories: list[Formula] = []
        self._alternative_index = {name: index for index, name in enumerate(spec.alternatives)}
        # The variables that have been compiled so far: their trees by alternative, and their parts.
        self._trees: dict[str, dict[str, ast.expr]] = {}
        self._parts: dict[str, list[VariableParts]] = {}

        # Thousands of alternatives may have one text. These caches let them share its tree and its
        # expressions. A dict cannot be a cache's key, so the first two take its items.
        in_binary = spec.origin.rounds_in_binary
        self._read_tree = cache(lambda text, *items: read_tree(text, dict(items), in_binary))
        self._inline_variables = cache(lambda tree, *items: inline_variables(tree, dict(items)))
        self._names_in = cache(names_in)
        self._require_single_value = cache(require_single_value)
        self._split_variable = cache(split_variable)
        self._expression = cache(Expression)

    def one(
        self, text: str | None, *key: str, name: str = "", alternative: str = ""
    ) -> list[Formula]:
        """Compile the text at `key`, for one alternative or for the case as a whole.

        The result has one formula, or one for each stretch of a piecewise(). It is empty if there
        is no text, if the alternative lacks what the text reads, or if the text has a problem.
        The formulas are named by the last part of the key, unless `name` is given.
        """
        if text is None:
            return []
        name = name or key[-1]
        where = self.spec.where(*key)
        section = key[0]
        try:
            tree = self._tree_on_columns(text, section, name, alternative)
            if tree is None:
                return []
            index = self._alternative_index.get(alternative)
            formula = Formula(name, self._expression(text, tree), index, where, alternative)
            if section in _VARIABLE_SECTIONS:
                return self._add_variable(formula)
            self._require_single_value(tree)
            return [formula]
        except ValueError as error:
            self.problems.append(f"{where}: {error}")
            return []

    def each(self, entry: str | dict[str, str], *key: str) -> list[Formula]:
        """Compile an entry for each alternative that it covers.

        A dict covers those that it names. One text covers all but the opt-outs or, in a scenario,
        all.
        """
        formulas = []
        if isinstance(entry, dict):
            for alternative, text in entry.items():
                formulas += self.one(text, *key, alternative, name=key[-1], alternative=alternative)
        else:
            for alternative, settings in self.spec.alternatives.items():
                if key[0] == "scenarios" or not settings.opt_out:
                    formulas += self.one(entry, *key, alternative=alternative)
        return formulas

    def availability(self) -> tuple[Formula, ...]:
        """Compile the availability of each alternative that has one."""
        is_from_table = self.spec.data.alternatives is not None
        formulas = []
        for name, settings in self.spec.alternatives.items():
            key = ("data", "alternatives") if is_from_table else ("alternatives", name)
            formulas += self.one(settings.available, *key, "available", alternative=name)
        return tuple(formulas)

    def variables(self, section: str) -> tuple[Formula, ...]:
        """Compile the section `attributes` or the section `characteristics`."""
        compile_entry = self.each if section == "attributes" else self.one
        formulas: list[Formula] = []
        for name, entry in getattr(self.spec, section).items():
            compiled = compile_entry(entry, section, name)
            self._trees.setdefault(name, {})  # it is defined now, even if no alternative has it
            forms = {parts.form for parts in self._parts.get(name, ())}
            if len(forms) > 1:
                self.problems.append(
                    f"{self.spec.where(section, name)}: use category() for all or for none, with "
                    "one base and coding, and likewise piecewise() and products."
                )
            elif entry and not compiled and not self.problems:
                self.problems.append(
                    f"{self.spec.where(section, name)}: no alternative has the attributes that it "
                    "is made from. Correct it, or remove it."
                )
            formulas += compiled
        return tuple(formulas)

    def listed_inputs(self, model: str) -> tuple[Formula, ...]:
        """Compile a model's `inputs`. Unlike an attribute, one text is one value for each case."""
        formulas = []
        for name, entry in self.spec.models[model].listed_inputs().items():
            key = ("models", model, "inputs", name)
            formulas += self.one(entry, *key) if isinstance(entry, str) else self.each(entry, *key)
        return tuple(formulas)

    def rules(self) -> dict[str, Formula]:
        """Compile the rules that the spec has, such as `data.keep`, and return them by name."""
        rules = {}
        for section, name in _RULE_KEYS:
            text = getattr(getattr(self.spec, section), name)
            for formula in self.one(text, section, name):
                rules[name] = formula
        return rules

    def utilities(self, model: str) -> tuple[CompiledUtilities, tuple[Formula, ...]]:
        """Compile a formula model's utilities and their inputs. The variables must come first."""
        utilities, inputs, problems = compile_utilities(self.spec, model, self._trees)
        self.problems += problems
        formulas = tuple(
            Formula(
                f"{model} input {entry.row + 1}",
                entry.expression,
                self._alternative_index[entry.alternative],
                entry.where,
                entry.alternative,
            )
            for entry in inputs
        )
        return utilities, formulas

    def _tree_on_columns(
        self, text: str, section: str, name: str, alternative: str
    ) -> ast.expr | None:
        """Parse a text and substitute earlier variables. None means the alternative lacks it."""
        placeholders = placeholders_for(self.spec, text, alternative) if "{" in text else {}
        tree = self._read_tree(text, *placeholders.items())
        if not self.by_name or section not in (*_VARIABLE_SECTIONS, "models"):
            return tree
        defined_name = name if section in _VARIABLE_SECTIONS else ""
        earlier = self._earlier_variables(tree, defined_name, alternative)
        return self._inline_variables(tree, *earlier.items())

    def _earlier_variables(
        self, tree: ast.expr, defined_name: str, alternative: str
    ) -> dict[str, ast.expr | None]:
        """Return the trees of the variables that a tree names, with None for any that is lacking.

        In the definition of a variable, its own name can only be a column.
        """
        trees = {}
        for name in self._names_in(tree):
            if name not in self.by_name or name == defined_name:
                continue
            is_attribute = name in self.spec.attributes
            if is_attribute and not alternative:
                raise ValueError(
                    f"{name} is no column, and the attribute {name} differs by alternative. Use "
                    "it in an attribute, or name one alternative's column."
                )
            if name not in self._trees:
                raise ValueError(
                    f"{name} is no column, and the variable {name} comes later. Move it above."
                )
            trees[name] = self._trees[name].get(alternative if is_attribute else "")
        return trees

    def _add_variable(self, formula: Formula) -> list[Formula]:
        """Record a variable for later ones to use, and return its formulas.

        A bare category is its own formula. Otherwise there is one for each numeric part, and any
        category goes to `product_categories` until the data have given its levels.
        """
        text = formula.expression.text
        tree = formula.expression.tree
        parts = self._split_variable(tree)
        self._trees.setdefault(formula.variable, {})[formula.owner] = tree
        self._parts.setdefault(formula.variable, []).append(parts)
        formula = replace(formula, coding=parts.coding)
        if parts.category:
            expression = self._expression(text, parts.category, is_category=True)
            category = replace(formula, expression=expression)
            if not parts.numbers:
                return [category]
            self.product_categories.append(category)
        return [
            replace(formula, expression=self._expression(text, number), stretch=stretch)
            for stretch, number in parts.numbers.items()
        ]


def compile_formulas(
    spec: Spec, models: Collection[str], by_name: Collection[str] = ()
) -> Formulas:
    """Compile a spec's expressions, or raise an `InputError` with all their problems.

    Only the entries in `models` have their inputs and utilities compiled. The names in `by_name`
    stand for earlier variables rather than columns.
    """
    compiler = Compiler(spec, by_name)
    availability = compiler.availability()
    characteristics = compiler.variables("characteristics")  # first, as attributes may use them
    attributes = compiler.variables("attributes")
    used_models = {key: model for key, model in spec.models.items() if key in models}
    inputs = {
        key: compiler.listed_inputs(key)
        for key, model in used_models.items()
        if model.listed_inputs()
    }
    rules = compiler.rules()
    utilities = {}
    for key, model in used_models.items():
        if isinstance(model, FormulaSettings) and not compiler.problems:
            utilities[key], utility_inputs = compiler.utilities(key)
            if utility_inputs:
                inputs[key] = utility_inputs
    refuse([*compiler.problems, *_sign_and_ratio_faults(spec, attributes)])
    return Formulas(
        availability=availability,
        attributes=attributes,
        characteristics=characteristics,
        inputs=inputs,
        rules=rules,
        groupings=tuple(compiler.product_categories),
        by_name=tuple(by_name),
        compiled_utilities=utilities,
    )


def _sign_and_ratio_faults(spec: Spec, attributes: Iterable[Formula]) -> Iterator[str]:
    """Yield a fault for each attribute in signs, ratios or money that is not a single number."""
    reported = spec.reported_variables
    numbers = {*spec.signs, spec.money, *(ratio.per for ratio in spec.ratios.values())}
    for formula in attributes:
        if formula.variable not in reported:
            continue
        where = spec.where("attributes", formula.variable)
        if formula.expression.is_category:
            if formula.variable in numbers:
                yield (
                    f"{where}: a category has no sign, and can only be on top of a ratio. Take it "
                    "out of signs, money and `per`."
                )
        elif formula.coding or formula.stretch:
            yield (
                f"{where}: it is several variables. In signs, ratios and money, name the attribute "
                "or the column that it is made from: its whole effect is used."
            )

"""Compiling the formulas of a model's utilities into programs, and the inputs that those read.

A part of a formula that has no parameter is an ordinary expression on the data, and is evaluated
only once. If it is just a variable's name, the program reads that variable. Otherwise it becomes
one of the model's inputs. Within this module, a `ValueError` says what is wrong with a formula.
"""

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, reduce
from typing import NamedTuple

import numpy as np

from nnlogit_cli.expressions.categories import inline_variables
from nnlogit_cli.expressions.expression import Expression, require_single_value
from nnlogit_cli.expressions.programs import CompiledUtilities, Declared, Program, Step
from nnlogit_cli.expressions.syntax import (
    MIN_MAX,
    MULTI_VARIABLE_FUNCTIONS,
    SMOOTH_FUNCTIONS,
    read_tree,
)
from nnlogit_cli.expressions.trees import function_of, message_text, names_in, operands_of
from nnlogit_cli.reading.column import Column
from nnlogit_cli.spec.checks.consistency import unknown
from nnlogit_cli.spec.formula_settings import FormulaSettings
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.text import closest, listing

# Each variable's trees: an attribute's by alternative, and a characteristic's one under "".
VariableTrees = Mapping[str, Mapping[str, ast.expr]]
# The conditions of the `if`s that must all hold for a part of a formula to be used.
Guards = tuple[ast.expr, ...]

# The operation of each operator. Products and quotients are translated separately.
_OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Pow: "power",
    ast.USub: "negative",
    ast.UAdd: "positive",
}


@dataclass(frozen=True)
class Input:
    """The expression that one alternative has in one row of the model's inputs."""

    row: int
    alternative: str
    expression: Expression
    where: str


class _Factor(NamedTuple):
    tree: ast.expr
    in_numerator: bool


def _factors(node: ast.expr, in_numerator: bool = True) -> Iterator[_Factor]:
    """Yield the factors of a chain of products and quotients, from left to right."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult | ast.Div):
        yield from _factors(node.left, in_numerator)
        is_divisor = isinstance(node.op, ast.Div)
        yield from _factors(node.right, not in_numerator if is_divisor else in_numerator)
    else:
        yield _Factor(node, in_numerator)


def _product_tree(factors: list[_Factor]) -> ast.expr:
    if not factors[0].in_numerator:
        factors = [_Factor(ast.Constant(1.0), in_numerator=True), *factors]
    tree = factors[0].tree
    for factor in factors[1:]:
        tree = ast.BinOp(tree, ast.Mult() if factor.in_numerator else ast.Div(), factor.tree)
    return tree


@dataclass
class _Translation:
    """One alternative's formula as steps. `translate` fills in the last three fields."""

    declared: Mapping[str, Declared]
    variables: Mapping[str, ast.expr | None]  # None for a variable that the alternative lacks
    attributes: Mapping[str, object]
    steps: dict[Step, int] = field(default_factory=dict)  # with the index of each
    parameters: list[str] = field(default_factory=list)  # the name in each slot
    inputs: dict[str, Expression] = field(default_factory=dict)  # by text, in order of row

    def translate(self, node: ast.expr, guards: Guards = ()) -> int:
        """Add the steps that compute a tree, and return the index of the one with its value."""
        if not self._has_parameter(node):
            return self._translate_data(node, guards)
        match node:
            case ast.Name(id=name):
                if name not in self.parameters:
                    self.parameters.append(name)
                return self._step("parameter", leaf=self.parameters.index(name))
            case ast.BinOp(op=ast.Mult() | ast.Div()):
                return self._translate_product(list(_factors(node)), guards)
            case ast.IfExp(test, body, orelse) if not self._has_parameter(test):
                condition = self._translate_data(test, guards)
                if_true = self.translate(body, (*guards, test))
                if_false = self.translate(orelse, (*guards, ast.UnaryOp(ast.Not(), test)))
                return self._step("where", condition, if_true, if_false)
        operation = self._differentiable_operation(node)
        if operation in ("boxcox", "power") and self._lacks(operands_of(node)[0]):
            return self._zero()
        arguments = [self.translate(operand, guards) for operand in operands_of(node)]
        if operation == "positive":
            return arguments[0]
        if operation == "boxcox":
            value, power = arguments
            return self._step("boxcox_of_log", self._step("log", value), power)
        if operation in MIN_MAX:
            return reduce(lambda first, second: self._step(operation, first, second), arguments)
        return self._step(operation, *arguments)

    def _step(self, operation: str, *arguments: int, leaf: float | str = 0) -> int:
        """Return the index of a step, which is added unless an equal one exists."""
        return self.steps.setdefault(Step(operation, arguments, leaf), len(self.steps))

    def _zero(self) -> int:
        return self._step("number", leaf=0)

    def _has_parameter(self, node: ast.expr) -> bool:
        return any(name in self.declared for name in names_in(node))

    def _lacks(self, node: ast.expr) -> bool:
        """Return whether a tree is data that the alternative does not have."""
        return not self._has_parameter(node) and self._inline_variables(node) is None

    def _differentiable_operation(self, node: ast.expr) -> str:
        """Return the operation of a node with a parameter. One with no derivative is refused."""
        operation = function_of(node) or _OPERATORS.get(type(getattr(node, "op", None)))
        if operation and operation in (*_OPERATORS.values(), *SMOOTH_FUNCTIONS, *MIN_MAX):
            return operation
        part = node.test if isinstance(node, ast.IfExp) else node
        parameter = next(name for name in names_in(part) if name in self.declared)
        raise ValueError(
            f"the parameter {parameter} stands in a comparison, a condition or a rounding "
            f"({message_text(part)[:60]}), where the likelihood has no slope in it. Write a "
            "number there."
        )

    def _translate_product(self, factors: list[_Factor], guards: Guards) -> int:
        """Translate a product as its factors with parameters, times its numbers, times its data.

        The data are gathered into one factor, so that the checks of the data find a division by 0.
        """
        with_parameters, numbers, data = [], [], []
        for factor in factors:
            if self._has_parameter(factor.tree):
                with_parameters.append(factor)
            elif names_in(factor.tree):
                data.append(factor)
            else:
                numbers.append(factor)

        first, *others = sorted(with_parameters, key=lambda factor: not factor.in_numerator)
        result = self.translate(first.tree, guards)
        if not first.in_numerator:
            result = self._step("divide", self._step("number", leaf=1.0), result)
        for factor in others:
            operation = "multiply" if factor.in_numerator else "divide"
            result = self._step(operation, result, self.translate(factor.tree, guards))
        for group in (numbers, data):
            if group:
                multiplier = self._translate_data(_product_tree(group), guards)
                result = self._step("multiply", result, multiplier)
        return result

    def _translate_data(self, node: ast.expr, guards: Guards) -> int:
        """Translate a tree with no parameter into one leaf: a number, a variable or an input."""
        if not names_in(node):
            return self._step("number", leaf=_constant_value(node))
        tree = self._inline_variables(node)
        if isinstance(node, ast.Name) and node.id in self.variables:
            if node.id in self.attributes:  # its row holds 0 for an alternative that lacks it
                return self._step("attribute", leaf=node.id)
            return self._step("characteristic", leaf=node.id) if tree else self._zero()
        if tree is None:
            return self._zero()

        # Where a guard fails the input is not used, so it is set to 1, which is safe in any step.
        one = ast.Constant(1.0)
        guarded = node
        for guard in reversed(guards):
            tree = ast.IfExp(self._inline_guard(guard), tree, one)
            guarded = ast.IfExp(guard, guarded, one)
        text = message_text(guarded)
        self.inputs.setdefault(text, Expression(message_text(node), tree))
        return self._step("input", leaf=list(self.inputs).index(text))

    def _inline_guard(self, guard: ast.expr) -> ast.expr:
        if tree := self._inline_variables(guard):
            return tree
        # A test of data that the alternative lacks is false, and so its negation is true.
        return ast.Constant(1.0 if isinstance(guard, ast.UnaryOp) else 0.0)

    def _inline_variables(self, node: ast.expr) -> ast.expr | None:
        """Return a tree in terms of columns, or None if the alternative lacks it.

        A category may be read as a code, as in `job == 2`, but not as an amount.
        """
        amounts = Expression("", node).amounts
        trees = {name: self.variables[name] for name in names_in(node) if name in self.variables}
        for name, tree in trees.items():
            if tree is None:
                continue
            if function_of(tree) == "category" and name not in amounts:
                trees[name] = operands_of(tree)[0]
            elif any(function_of(part) in MULTI_VARIABLE_FUNCTIONS for part in ast.walk(tree)):
                raise ValueError(
                    f"{name} is several variables. Give each a term of its own, such as "
                    "b * (job == 2) for a level, or b * max(time - 30, 0) for a stretch."
                )
        return inline_variables(node, trees)


def _constant_value(node: ast.expr) -> float:
    """Evaluate a tree that has no names."""
    no_columns: dict[str, Column] = {}
    number = float(Expression("", node).evaluate(no_columns.__getitem__).numbers)
    if not np.isfinite(number):
        raise ValueError(f"{message_text(node)[:60]} is not a finite number. Correct it.")
    return number


class _Translator:
    """Translates one model's formula for each alternative.

    Thousands of zones may have one formula on the same columns, and then share one translation.
    """

    def __init__(self, spec: Spec, settings: FormulaSettings, trees: VariableTrees) -> None:
        self.spec = spec
        self.settings = settings
        self.trees = trees
        self.declared = _declared_parameters(spec, settings)
        self._dump = cache(ast.dump)
        self._translations: dict[tuple[str | None, ...], _Translation] = {}

    def translate(self, alternative: str, text: str) -> _Translation:
        placeholders = placeholders_for(self.spec, text, alternative)
        variables = self._variables(alternative, text, placeholders)
        definitions = [self._dump(tree) if tree else None for tree in variables.values()]
        cache_key = (self.spec.filled_in(text, alternative), *definitions)
        if cache_key not in self._translations:
            tree = read_tree(text, placeholders, self.spec.origin.rounds_in_binary)
            require_single_value(tree)
            if self.settings.ordered and not self.spec.origin.is_saved_fit:
                _refuse_scale_on_v(tree, self.declared)
            translation = _Translation(self.declared, variables, self.spec.attributes)
            translation.translate(tree)
            self._translations[cache_key] = translation
        return self._translations[cache_key]

    def _variables(
        self, alternative: str, text: str, placeholders: Mapping[str, str]
    ) -> dict[str, ast.expr | None]:
        """Return the alternative's tree of each variable, and None for each name that it lacks."""
        variables = {
            name: by_alternative.get(alternative if name in self.spec.attributes else "")
            for name, by_alternative in self.trees.items()
        }
        is_shared = isinstance(self.settings.utilities, str) or self.settings.common
        if self.spec.alternatives[alternative].opt_out and is_shared:
            # An opt-out lacks the columns, such as time_{alt}, of a formula that all share.
            filled_names = set(names_in(read_tree(text, placeholders)))
            filled_names -= set(names_in(read_tree(text, {})))
            return dict.fromkeys(filled_names - self.declared.keys()) | variables
        return variables


def placeholders_for(spec: Spec, text: str, alternative: str) -> dict[str, str]:
    """Return the values of {alt} and {code} in an alternative's text. No alternative gives none."""
    if not alternative:
        return {}
    code, *other_codes = spec.codes_of(alternative)
    if other_codes and "{code}" in text:
        raise ValueError(
            f"{alternative} has several codes, so {{code}} has no one value. Use {{alt}}, or "
            "give an expression for each alternative."
        )
    return {"alt": alternative, "code": code}


def compile_utilities(
    spec: Spec, key: str, trees: VariableTrees
) -> tuple[CompiledUtilities, list[Input], list[str]]:
    """Compile the formula model `key`. Return its utilities, its inputs by row, and its problems.

    If there are problems, the utilities and inputs may be incomplete.
    """
    settings = spec.models[key]
    assert isinstance(settings, FormulaSettings)
    translator = _Translator(spec, settings, trees)
    problems = list(_settings_faults(spec, key, settings))
    translations: dict[str, _Translation] = {}
    inputs: list[Input] = []
    for alternative in spec.alternatives:
        try:
            if settings.common:  # alone first, so that a fault in it is reported at its own key
                where = spec.where("models", key, "common")
                translator.translate(alternative, settings.common)
            if isinstance(settings.utilities, str):
                where = spec.where("models", key, "utilities")
            elif alternative in settings.utilities or not settings.common:
                where = spec.where("models", key, "utilities", alternative)
            text = settings.utility_of(alternative)
            translations[alternative] = translator.translate(alternative, text)
        except ValueError as error:
            problems.append(f"{where}: {error}")
            continue
        for row, expression in enumerate(translations[alternative].inputs.values()):
            inputs.append(Input(row, alternative, expression, where))

    used = {name for translation in translations.values() for name in translation.parameters}
    if not problems:
        problems = list(_unused_parameter_faults(spec, key, settings, used, inputs))
    parameters = tuple(declared for name, declared in translator.declared.items() if name in used)
    texts = (spec.filled_in(settings.utility_of(name), name) for name in translations)
    utilities = CompiledUtilities(
        parameters=parameters,
        programs=_group_into_programs(list(translations.values()), parameters),
        texts=tuple(re.sub(r"\s*\n\s*", " ", text.strip()) for text in texts),
        inputs=tuple(tuple(translation.inputs) for translation in translations.values()),
    )
    return utilities, sorted(inputs, key=lambda entry: entry.row), list(dict.fromkeys(problems))


def _refuse_scale_on_v(tree: ast.expr, declared: Mapping[str, Declared]) -> None:
    """Refuse an ordered model's formula in which a factor that looks like a scale multiplies V.

    In a logit, a group's factor on all of V is the scale of its errors. In an ordered model that
    scale would have to multiply the cuts too, which a formula does not reach.
    """
    with_parameters = [
        factor for factor, _ in _factors(tree) if any(name in declared for name in names_in(factor))
    ]
    if len(with_parameters) < 2:
        return
    for factor in with_parameters:
        reads_data = any(name not in declared for name in names_in(factor))
        if reads_data and (isinstance(factor, ast.IfExp) or function_of(factor) == "exp"):
            raise ValueError(
                f"{message_text(factor)[:60]} would scale V but not the cuts, so in an ordered "
                "model it is no scale of the errors. Fit the groups apart with --by. If only their "
                "slopes should differ, multiply each term by it."
            )


def _settings_faults(spec: Spec, key: str, settings: FormulaSettings) -> Iterator[str]:
    """Yield the faults of a formula model's keys that show without parsing its formulas."""

    def where(*path: str) -> str:
        return spec.where("models", key, *path)

    for name in settings.parameters:
        if name in spec.attributes or name in spec.characteristics:
            yield (
                f"{where('parameters', name)}: the parameter {name} would hide the variable "
                f"{name}. Rename it, as in b_{name}."
            )
    if settings.use is not None or settings.drop:
        yield (
            f"{where('drop' if settings.drop else 'use')}: a formula reads the variables that it "
            "names. Take the term out, or hold its parameter at 0 with `fixed`."
        )
    if isinstance(settings.utilities, dict):
        unknown_names = list(
            unknown(where("utilities"), settings.utilities, "alternative", spec.alternatives)
        )
        yield from unknown_names
        omitted = [
            name
            for name, alternative in spec.alternatives.items()
            if name not in settings.utilities and not alternative.opt_out
        ]
        # A misspelt name would explain the omission.
        if omitted and not (unknown_names or settings.common):
            yield f"{where('utilities')}: {listing(omitted)} has none. Give one, even if it is 0."


def _declared_parameters(spec: Spec, settings: FormulaSettings) -> dict[str, Declared]:
    """Return the model's parameters by name.

    A name with {alt} declares one for each alternative, except those that have their own entry.
    """
    declared = {}
    for pattern, entry in settings.parameters.items():
        for name in _for_each_alternative(spec, pattern):
            if name == pattern or name not in settings.parameters:
                declared[name] = Declared(name, entry.start, entry.lower, entry.upper)
    return declared


def _for_each_alternative(spec: Spec, pattern: str) -> list[str]:
    return [pattern.replace("{alt}", name) for name in spec.alternatives]


def _unused_parameter_faults(
    spec: Spec, key: str, settings: FormulaSettings, used: set[str], inputs: list[Input]
) -> Iterator[str]:
    """Yield a fault for each parameter that no formula uses, or that one seems to misspell."""
    where_read = {column: entry.where for entry in inputs for column in entry.expression.columns}
    for pattern in settings.parameters:
        if not used.isdisjoint(_for_each_alternative(spec, pattern)):
            continue
        if misspelling := closest(pattern, where_read):
            yield (
                f"{where_read[misspelling]}: {misspelling} is no parameter, and the parameter "
                f"{pattern} is never used. Did you mean {pattern}?"
            )
        else:
            where = spec.where("models", key, "parameters", pattern)
            yield f"{where}: no utility uses the parameter {pattern}. Use it, or remove it."


def _group_into_programs(
    translations: list[_Translation], parameters: tuple[Declared, ...]
) -> tuple[Program, ...]:
    """Return one program for each set of alternatives with the same steps, to evaluate together."""
    positions = {parameter.name: position for position, parameter in enumerate(parameters)}
    groups: dict[tuple[Step, ...], dict[int, tuple[int, ...]]] = {}
    for alternative, translation in enumerate(translations):
        group = groups.setdefault(tuple(translation.steps), {})
        group[alternative] = tuple(positions[name] for name in translation.parameters)
    return tuple(
        Program(steps, alternatives=tuple(group), parameters=tuple(group.values()))
        for steps, group in groups.items()
    )

"""From the text of a model's utilities to programs, and the inputs that those read.

A part with no parameter is an expression on the data like any other, and is worked out once: a
variable as it stands, or else one of the model's inputs. A `ValueError` says what is wrong.
"""

import ast
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, reduce

import numpy as np

from nnlogit_cli.expressions.categories import inlined
from nnlogit_cli.expressions.expression import Expression, single
from nnlogit_cli.expressions.programs import CompiledUtilities, Declared, Program, Step
from nnlogit_cli.expressions.syntax import EXTREMES, SEVERAL, SMOOTH, read_tree
from nnlogit_cli.expressions.trees import function_of, operands_of, shown
from nnlogit_cli.reading.column import Column
from nnlogit_cli.spec.checks.consistency import unknown
from nnlogit_cli.spec.formula_settings import FormulaSettings
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.text import closest, listing

Trees = Mapping[str, Mapping[str, ast.expr]]  # of each variable, by alternative or under ""
Guards = tuple[ast.expr, ...]  # the conditions under which a part is used

_OPERATORS: dict[type, str] = {ast.Add: "add", ast.Sub: "subtract", ast.Pow: "power"}
_OPERATORS |= {ast.USub: "negative", ast.UAdd: "positive"}


@dataclass(frozen=True)
class Input:
    """One alternative's entry in a row of the model's inputs."""

    row: int
    owner: str
    expression: Expression
    where: str


def _names(node: ast.expr) -> tuple[str, ...]:
    return Expression("", node).columns


def _factors(node: ast.expr, above: bool = True) -> Iterator[tuple[ast.expr, bool]]:
    """Of a product or a quotient, each with whether it stands above the line."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult | ast.Div):
        yield from _factors(node.left, above)
        yield from _factors(node.right, above == isinstance(node.op, ast.Mult))
    else:
        yield node, above


def _product(factors: list[tuple[ast.expr, bool]]) -> ast.expr:
    (tree, _), *others = factors if factors[0][1] else [(ast.Constant(1.0), True), *factors]
    for factor, above in others:
        tree = ast.BinOp(tree, ast.Mult() if above else ast.Div(), factor)
    return tree


@dataclass
class _Translation:
    """One alternative's formula, as steps."""

    declared: Mapping[str, Declared]
    variables: Mapping[str, ast.expr | None]  # None: the alternative lacks it
    attributes: Mapping[str, object]
    steps: dict[Step, int] = field(default_factory=dict)
    parameters: list[str] = field(default_factory=list)  # by slot
    inputs: dict[str, Expression] = field(default_factory=dict)  # by row, under their words

    def step(self, operation: str, *arguments: int, leaf: float | str = 0) -> int:
        return self.steps.setdefault(Step(operation, arguments, leaf), len(self.steps))

    def has_parameter(self, node: ast.expr) -> bool:
        return any(name in self.declared for name in _names(node))

    def lacks(self, node: ast.expr) -> bool:
        return not self.has_parameter(node) and self._on_columns(node) is None

    def translate(self, node: ast.expr, guards: Guards = ()) -> int:
        if not self.has_parameter(node):
            return self._data(node, guards)
        match node:
            case ast.Name(id=name):
                self.parameters += [name] * (name not in self.parameters)
                return self.step("parameter", leaf=self.parameters.index(name))
            case ast.BinOp(op=ast.Mult() | ast.Div()):
                return self._product(list(_factors(node)), guards)
            case ast.IfExp(test, body, other) if not self.has_parameter(test):
                condition = self._data(test, guards)
                chosen = self.translate(body, (*guards, test))
                otherwise = self.translate(other, (*guards, ast.UnaryOp(ast.Not(), test)))
                return self.step("where", condition, chosen, otherwise)
        operation = self._operation(node)
        if operation in ("boxcox", "power") and self.lacks(operands_of(node)[0]):
            return self.step("number")
        parts = [self.translate(operand, guards) for operand in operands_of(node)]
        if operation == "boxcox":
            return self.step("boxcox_of_log", self.step("log", parts[0]), parts[1])
        if operation in EXTREMES:
            return reduce(lambda first, second: self.step(operation, first, second), parts)
        return parts[0] if operation == "positive" else self.step(operation, *parts)

    def _operation(self, node: ast.expr) -> str:
        name = function_of(node) or _OPERATORS.get(type(getattr(node, "op", None)))
        if name and name in (*_OPERATORS.values(), *SMOOTH, *EXTREMES):
            return name
        part = node.test if isinstance(node, ast.IfExp) else node
        parameter = next(name for name in _names(part) if name in self.declared)
        raise ValueError(
            f"the parameter {parameter} stands in a comparison, a condition or a rounding "
            f"({shown(part)[:60]}), where the likelihood has no slope in it. Write a number there."
        )

    def _product(self, factors: list[tuple[ast.expr, bool]], guards: Guards) -> int:
        """Its data are gathered into one factor, so that a division by 0 is found in the data."""
        own = [pair for pair in factors if self.has_parameter(pair[0])]
        data = [pair for pair in factors if pair not in own and _names(pair[0])]
        numbers = [pair for pair in factors if not _names(pair[0])]
        found = None
        for factor, above in sorted(own, key=lambda pair: not pair[1]):
            part = self.translate(factor, guards)
            if found is None:
                found = part if above else self.step("divide", self.step("number", leaf=1.0), part)
            else:
                found = self.step("multiply" if above else "divide", found, part)
        assert found is not None
        for listed in filter(None, (numbers, data)):
            found = self.step("multiply", found, self._data(_product(listed), guards))
        return found

    def _data(self, node: ast.expr, guards: Guards) -> int:
        if not _names(node):
            number = float(Expression("", node).evaluate(dict[str, Column]().__getitem__).numbers)
            if not np.isfinite(number):
                raise ValueError(f"{shown(node)[:60]} is not a finite number. Correct it.")
            return self.step("number", leaf=number)
        tree = self._on_columns(node)
        if isinstance(node, ast.Name) and node.id in self.variables:
            if node.id in self.attributes:  # which is 0 where it is lacking
                return self.step("attribute", leaf=node.id)
            return self.step("characteristic", leaf=node.id) if tree else self.step("number")
        if tree is None:
            return self.step("number")
        text, one = shown(node), ast.Constant(1.0)
        for guard in reversed(guards):  # its value does not matter where it is not used
            tree = ast.IfExp(self._on_columns(guard) or self._lacking(guard), tree, one)
            node = ast.IfExp(guard, node, one)
        self.inputs.setdefault(words := shown(node), Expression(text, tree))
        return self.step("input", leaf=list(self.inputs).index(words))

    @staticmethod
    def _lacking(guard: ast.expr) -> ast.expr:
        """A test of what the alternative lacks is false, and so its opposite is true."""
        return ast.Constant(float(isinstance(guard, ast.UnaryOp)))

    def _on_columns(self, node: ast.expr) -> ast.expr | None:
        amounts = Expression("", node).amounts
        named = {name: self.variables[name] for name in _names(node) if name in self.variables}
        for name, tree in named.items():
            if tree and function_of(tree) == "category" and name not in amounts:
                named[name] = operands_of(tree)[0]
            elif tree and any(function_of(part) in SEVERAL for part in ast.walk(tree)):
                raise ValueError(
                    f"{name} is several variables. Give each a term of its own, such as "
                    "b * (job == 2) for a level, or b * max(time - 30, 0) for a stretch."
                )
        return inlined(node, named)


def compile_utilities(
    spec: Spec, key: str, trees: Trees, placeholders: Callable[[str, str], dict[str, str]]
) -> tuple[CompiledUtilities, list[Input], list[str]]:
    """The model's utilities, its inputs, and its problems."""
    settings = spec.models[key]
    assert isinstance(settings, FormulaSettings)
    declared, problems = _declared(spec, settings), list(_misfits(spec, key, settings))
    is_shared, texts = isinstance(settings.utilities, str), list[str]()
    translations, inputs, done = list[_Translation](), list[Input](), dict[str, _Translation]()
    spelt = cache(ast.dump)
    for name, alternative in spec.alternatives.items():
        text = settings.utility_of(name)
        where = spec.where("models", key, "utilities", *([] if is_shared else [name]))
        own = {v: by.get(name if v in spec.attributes else "") for v, by in trees.items()}
        try:
            fill = placeholders(text, name)
            texts.append(spec.filled_in(text, name))
            if alternative.opt_out and is_shared:  # it has no columns of its own
                filled = {*_names(read_tree(text, fill))} - {*_names(read_tree(text, {}))}
                own = dict.fromkeys(filled - declared.keys()) | own
            # Thousands of zones may have one formula, on the same columns.
            if (alike := repr([texts[-1], [t and spelt(t) for t in own.values()]])) not in done:
                translation = _Translation(declared, own, spec.attributes)
                tree = single(read_tree(text, fill, spec.origin.rounds_in_binary))
                if settings.ordered and not spec.origin.is_saved_fit:
                    _refuse_scale_on_v(tree, declared)
                translation.translate(tree)
                done[alike] = translation
        except ValueError as error:
            problems.append(f"{where}: {error}")
            continue
        translations.append(done[alike])
        inputs += [Input(k, name, e, where) for k, e in enumerate(done[alike].inputs.values())]
    used = {name for translation in translations for name in translation.parameters}
    problems = problems or list(_unused(spec, key, settings, used, inputs))
    names = [name for name in declared if name in used]
    written = CompiledUtilities(
        parameters=tuple(declared[name] for name in names),
        programs=_programs(translations, names),
        texts=tuple(texts),
        inputs=tuple(tuple(translation.inputs) for translation in translations),
    )
    return written, sorted(inputs, key=lambda entry: entry.row), list(dict.fromkeys(problems))


def _refuse_scale_on_v(tree: ast.expr, declared: Mapping[str, Declared]) -> None:
    """In a logit, a group's factor on all of V is the scale of its errors. In an ordered model
    that scale would multiply the cuts too, which a formula does not reach."""
    factors = [f for f, _ in _factors(tree) if not declared.keys().isdisjoint(_names(f))]
    for factor in factors if len(factors) > 1 else ():
        reads_data = not declared.keys() >= set(_names(factor))
        if reads_data and (isinstance(factor, ast.IfExp) or function_of(factor) == "exp"):
            raise ValueError(
                f"{shown(factor)[:60]} would scale V but not the cuts, so in an ordered model it "
                "is no scale of the errors. Fit the groups apart with --by. If only their slopes "
                "should differ, multiply each term by it."
            )


def _misfits(spec: Spec, key: str, settings: FormulaSettings) -> Iterator[str]:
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
    if isinstance(given := settings.utilities, dict):
        strangers = list(unknown(where("utilities"), given, "alternative", spec.alternatives))
        lacking = [n for n, own in spec.alternatives.items() if n not in given and not own.opt_out]
        yield from strangers
        if lacking and not strangers:
            yield f"{where('utilities')}: {listing(lacking)} has none. Give one, even if it is 0."


def _declared(spec: Spec, settings: FormulaSettings) -> dict[str, Declared]:
    """A name with {alt} declares one for each alternative that is not declared by itself."""
    found = {}
    for pattern, given in settings.parameters.items():
        for name in _spelt_out(spec, pattern):
            if name == pattern or name not in settings.parameters:
                found[name] = Declared(name, given.start, given.lower, given.upper)
    return found


def _spelt_out(spec: Spec, pattern: str) -> list[str]:
    return [pattern.replace("{alt}", name) for name in spec.alternatives]


def _unused(
    spec: Spec, key: str, settings: FormulaSettings, used: set[str], inputs: list[Input]
) -> Iterator[str]:
    read = {name: entry.where for entry in inputs for name in entry.expression.columns}
    for pattern in settings.parameters:
        if used.isdisjoint(_spelt_out(spec, pattern)):
            if slip := closest(pattern, read):
                yield (
                    f"{read[slip]}: {slip} is no parameter, and the parameter {pattern} is never "
                    f"used. Did you mean {pattern}?"
                )
            else:
                where = spec.where("models", key, "parameters", pattern)
                yield f"{where}: no utility uses the parameter {pattern}. Use it, or remove it."


def _programs(translations: list[_Translation], names: list[str]) -> tuple[Program, ...]:
    """Alternatives with the same steps share a program, and are worked out together."""
    positions = {name: p for p, name in enumerate(names)}
    groups: dict[tuple[Step, ...], dict[int, tuple[int, ...]]] = {}
    for j, translation in enumerate(translations):
        own = tuple(positions[name] for name in translation.parameters)
        groups.setdefault(tuple(translation.steps), {})[j] = own
    return tuple(Program(steps, (*own,), (*own.values(),)) for steps, own in groups.items())

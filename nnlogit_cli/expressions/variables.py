"""Every expression of a spec, parsed, with the key that it stands under."""

import ast
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

from nnlogit_cli.errors import refuse
from nnlogit_cli.expressions.categories import Coding, Parts, at_level, inlined, parts_of
from nnlogit_cli.expressions.expression import Expression, single
from nnlogit_cli.expressions.programs import CompiledUtilities
from nnlogit_cli.expressions.syntax import read_tree
from nnlogit_cli.expressions.utilities import compile_utilities
from nnlogit_cli.spec.formula_settings import FormulaSettings
from nnlogit_cli.spec.settings import Spec


@dataclass(frozen=True)
class Formula:
    variable: str
    expression: Expression
    alternative: int | None  # None: it has one value a case
    where: str
    owner: str = ""  # the alternative's name
    stretch: str | None = None  # of a piecewise
    coding: Coding | None = None  # of a category, or of a product with one
    level: str | None = None  # of a product, once `Formulas.with_levels` has given each its own

    def as_category(self) -> "Formula":
        return replace(self, expression=replace(self.expression, is_category=True))


def columns_of(formulas: Iterable[Formula]) -> dict[str, str]:
    """The columns that they read, in order, each with the first place that asks for it."""
    columns: dict[str, str] = {}
    for formula in formulas:
        for column in formula.expression.columns:
            columns.setdefault(column, formula.where)
    return columns


@dataclass(frozen=True)
class Formulas:
    availability: tuple[Formula, ...]
    attributes: tuple[Formula, ...]
    characteristics: tuple[Formula, ...]
    inputs: dict[str, tuple[Formula, ...]]  # of each ANN that lists its own, and of formulas
    rules: dict[str, Formula]  # keep, weight, count, group, test, folds
    groupings: tuple[Formula, ...] = ()  # the category of each product
    by_name: tuple[str, ...] = ()  # the names that were read as variables, not as columns
    written: dict[str, CompiledUtilities] = field(
        default_factory=dict
    )  # the utilities of formula models

    def variables(self) -> Iterator[Formula]:
        yield from (*self.attributes, *self.characteristics, *self.groupings)
        for listed in self.inputs.values():
            yield from listed

    def model_inputs(self) -> list[Formula]:
        return [*self.availability, *self.variables()]

    @cached_property
    def input_columns(self) -> dict[str, str]:
        """Those that the variables and availabilities read, in order."""
        return columns_of(self.model_inputs())

    def weights(self) -> list[Formula]:
        return [self.rules[key] for key in ("weight", "count") if key in self.rules]

    def all(self) -> list[Formula]:
        return [*self.model_inputs(), *self.rules.values()]

    def without(self, columns: Set[str]) -> "Formulas":
        """Less the variables that read any of these columns."""

        def others(listed: tuple[Formula, ...]) -> tuple[Formula, ...]:
            return tuple(f for f in listed if columns.isdisjoint(f.expression.columns))

        return replace(
            self,
            attributes=others(self.attributes),
            characteristics=others(self.characteristics),
            inputs={model: others(listed) for model, listed in self.inputs.items()},
            groupings=others(self.groupings),
        )

    def with_levels(self, levels: Mapping[str, Sequence[str]]) -> "Formulas":
        """With a formula for each level of each product."""
        categories = {(f.variable, f.alternative): f.expression for f in self.groupings}
        product = cache(at_level)

        def by_level(formula: Formula) -> Iterator[Formula]:
            category = categories.get((formula.variable, formula.alternative))
            if not (category and formula.coding):
                yield formula
                return
            known = levels[formula.variable]
            for level in known:
                less = formula.coding.subtracted(level, known)
                expression = product(formula.expression, category, level, less)
                yield replace(formula, expression=expression, level=level)

        return replace(
            self,
            attributes=tuple(own for f in self.attributes for own in by_level(f)),
            characteristics=tuple(own for f in self.characteristics for own in by_level(f)),
        )


_VARIABLES = ("attributes", "characteristics")


class Compiler:
    """Parses expressions, and gathers their problems so that all are reported at once.

    `by_name` are the names that stand for variables, where a variable or an ANN's input reads them.
    """

    def __init__(self, spec: Spec, by_name: Collection[str] = ()) -> None:
        self.spec, self.by_name = spec, set(by_name)
        self.problems: list[str] = []
        self.groupings: list[Formula] = []
        self._places = {name: j for j, name in enumerate(spec.alternatives)}
        self._trees: dict[str, dict[str, ast.expr]] = {}  # of the variables so far, by alternative
        self._parts: dict[str, list[Parts]] = {}
        # Thousands of alternatives may have one text, and then share its tree and expressions.
        in_binary = spec.origin.rounds_in_binary
        self._read = cache(lambda text, *fills: read_tree(text, dict(fills), in_binary))
        self._inlined = cache(lambda tree, *earlier: inlined(tree, dict(earlier)))
        self._single, self._parts_of = cache(single), cache(parts_of)
        self._expression = cache(Expression)

    def one(
        self, text: str | None, *key: str, name: str = "", alternative: str = ""
    ) -> list[Formula]:
        """A formula, or one for each stretch; none where it is faulty."""
        if text is None:
            return []
        name, where = name or key[-1], self.spec.where(*key)
        try:
            fills = self._placeholders(text, alternative) if "{" in text else {}
            tree: ast.expr | None = self._read(text, *fills.items())
            if tree and self.by_name and key[0] in (*_VARIABLES, "models"):
                own = name if key[0] in _VARIABLES else ""
                tree = self._inlined(tree, *self._earlier(tree, own, alternative).items())
            if tree is None:
                return []
            index = self._places.get(alternative)
            formula = Formula(name, self._expression(text, tree), index, where, alternative)
            if key[0] in _VARIABLES:
                return self._variable(formula)
            self._single(tree)
            return [formula]
        except ValueError as error:
            self.problems.append(f"{where}: {error}")
            return []

    def each(self, entry: str | dict[str, str], *key: str) -> list[Formula]:
        """The formulas of each alternative that the entry covers."""
        if isinstance(entry, str):
            texts = {
                name: (entry, key)
                for name, alternative in self.spec.alternatives.items()
                if key[0] == "scenarios" or not alternative.opt_out
            }
        else:
            texts = {name: (text, (*key, name)) for name, text in entry.items()}
        return [
            formula
            for name, (text, path) in texts.items()
            for formula in self.one(text, *path, name=key[-1], alternative=name)
        ]

    def variables(self, section: str) -> tuple[Formula, ...]:
        """The spec's attributes or its characteristics."""
        found: list[Formula] = []
        for name, entry in getattr(self.spec, section).items():
            own = (self.each if section == "attributes" else self.one)(entry, section, name)
            self._trees.setdefault(name, {})
            if len({parts.form for parts in self._parts.get(name, ())}) > 1:
                self.problems.append(
                    f"{self.spec.where(section, name)}: use category() for all or for none, with "
                    "one base and coding, and likewise piecewise() and products."
                )
            elif entry and not own and not self.problems:
                self.problems.append(
                    f"{self.spec.where(section, name)}: no alternative has the attributes that it "
                    "is made from. Correct it, or remove it."
                )
            found += own
        return tuple(found)

    def utilities(self, key: str) -> tuple[CompiledUtilities, tuple[Formula, ...]]:
        """A formula model's utilities and their inputs, once the variables have been compiled."""
        written, inputs, problems = compile_utilities(
            self.spec, key, self._trees, self._placeholders
        )
        self.problems += problems
        return written, tuple(
            Formula(
                f"{key} input {i.row + 1}", i.expression, self._places[i.owner], i.where, i.owner
            )
            for i in inputs
        )

    def _placeholders(self, text: str, alternative: str) -> dict[str, str]:
        if not alternative:
            return {}
        code, *others = self.spec.codes_of(alternative)
        if others and "{code}" in text:
            raise ValueError(
                f"{alternative} has several codes, so {{code}} has no one value. Use {{alt}}, or "
                "give an expression for each alternative."
            )
        return {"alt": alternative, "code": code}

    def _earlier(self, tree: ast.expr, own: str, alternative: str) -> dict[str, ast.expr | None]:
        """The trees of the variables that this one names. Its own name can only be a column."""
        found = {}
        for name in self._expression("", tree).columns:
            if name not in self.by_name or name == own:
                continue
            if name in self.spec.attributes and not alternative:
                raise ValueError(
                    f"{name} is no column, and the attribute {name} differs by alternative. Use "
                    "it in an attribute, or name one alternative's column."
                )
            if name not in self._trees:
                raise ValueError(
                    f"{name} is no column, and the variable {name} comes later. Move it above."
                )
            found[name] = self._trees[name].get(alternative if name in self.spec.attributes else "")
        return found

    def _variable(self, formula: Formula) -> list[Formula]:
        text, tree = formula.expression.text, formula.expression.tree
        parts = self._parts_of(tree)
        self._trees.setdefault(formula.variable, {})[formula.owner] = tree
        self._parts.setdefault(formula.variable, []).append(parts)
        formula = replace(formula, coding=parts.coding)
        if parts.category:
            category = replace(formula, expression=self._expression(text, parts.category, True))
            if not parts.numbers:
                return [category]
            self.groupings.append(category)
        return [
            replace(formula, expression=self._expression(text, number), stretch=stretch)
            for stretch, number in parts.numbers.items()
        ]


def compile_formulas(
    spec: Spec, models: Collection[str], by_name: Collection[str] = ()
) -> Formulas:
    """`models` are the spec's entries that will be used; `by_name`, as for `Compiler`."""
    compiler = Compiler(spec, by_name)
    one, each = compiler.one, compiler.each
    rules = {("data", key): getattr(spec.data, key) for key in ("keep", "weight", "count", "group")}
    rules |= {("split", key): getattr(spec.split, key) for key in ("test", "folds")}
    formulas = Formulas(
        availability=tuple(
            formula
            for name, entry in spec.alternatives.items()
            for key in [
                ("data", "alternatives") if spec.data.alternatives else ("alternatives", name)
            ]
            for formula in one(entry.available, *key, "available", alternative=name)
        ),
        characteristics=compiler.variables("characteristics"),  # first, for attributes to use
        attributes=compiler.variables("attributes"),
        inputs={
            key: tuple(
                formula
                for name, entry in model.listed_inputs().items()
                for formula in (
                    one(entry, "models", key, "inputs", name)
                    if isinstance(entry, str)
                    else each(entry, "models", key, "inputs", name)
                )
            )
            for key, model in spec.models.items()
            if key in models and model.listed_inputs()
        },
        rules={f.variable: f for key, text in rules.items() for f in one(text, *key)},
        groupings=tuple(compiler.groupings),
        by_name=tuple(by_name),
    )
    for key, model in spec.models.items():
        if key in models and isinstance(model, FormulaSettings) and not compiler.problems:
            formulas.written[key], inputs = compiler.utilities(key)
            formulas.inputs.update({key: inputs} if inputs else {})
    refuse(compiler.problems + list(_misuses(spec, formulas)))
    return formulas


def _misuses(spec: Spec, formulas: Formulas) -> Iterator[str]:
    numeric = {*spec.signs, spec.money, *(a for r in spec.ratios.values() for a in (r.of, r.per))}
    for formula in formulas.attributes:
        if formula.variable not in numeric:
            continue
        where = spec.where("attributes", formula.variable)
        if formula.expression.is_category:
            yield f"{where}: a category has no sign or ratio. Take it out of those."
        elif formula.coding or formula.stretch:
            yield (
                f"{where}: it is several variables. In signs, ratios and money, name the attribute "
                "or the column that it is made from: its whole effect is used."
            )

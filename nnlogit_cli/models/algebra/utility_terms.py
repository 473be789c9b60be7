"""Each alternative's V as a sum of coefficients times expressions on the spec's variables."""

import ast
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData, Feature
from nnlogit_cli.expressions.expression import Expression
from nnlogit_cli.expressions.programs import Program
from nnlogit_cli.expressions.trees import function_of, number_of, operands_of
from nnlogit_cli.expressions.writing import added, constant, filled, formed, multiplied, written
from nnlogit_cli.models import variables as parts
from nnlogit_cli.models.formula.formula import Formula, LinearFormula
from nnlogit_cli.models.linear.improved import Improved
from nnlogit_cli.models.linear.linear import Linear
from nnlogit_cli.models.linear.many_constants import ManyConstants
from nnlogit_cli.models.linear.terms import Factor
from nnlogit_cli.models.linear.wtp_space import WtpSpace
from nnlogit_cli.models.networks.nn_logit import NnLogit
from nnlogit_cli.models.networks.preparation import Ranges
from nnlogit_cli.models.protocols import Utility
from nnlogit_cli.reading.column import Column

_OPERATIONS = {
    "add": "a + b",
    "subtract": "a - b",
    "negative": "-a",
    "multiply": "a * b",
    "divide": "a / b",
    "power": "a ** b",
    "where": "b if a else c",
}
# With the margins and floors that `Factor.formula` leaves out.
_FACTORS = {
    "log": "log(max(x + at, reach)) + min(x + at - reach, 0) / reach",
    "sqrt": "sqrt(max(x, reach)) + min(x - reach, 0) / (2 * sqrt(reach))",
    "over": "x > at + reach",
    "equals": "abs(x - at) <= reach",
}
_DRAWN_IN = (
    "min(max(x, low), high) "
    "+ unit * (log1p(max(x - high, 0) / unit) - log1p(max(low - x, 0) / unit))"
)
_SIGMOID = "1 / (1 + exp(-x))"


@dataclass(frozen=True)
class UtilityTerm:
    parameter: str  # what the coefficient is, in the names of the estimates
    coefficient: float
    tree: ast.expr  # on `leaf`s
    term: str | None = None  # in words, where the tree would say too much


def leaf(source: str, row: int) -> ast.expr:
    """A row of the data's attributes or characteristics, or of a formula's inputs."""
    return ast.Name(f"{source} {row}")


def source_of(name: str) -> tuple[str, int]:
    """The inverse of `leaf`."""
    source, row = name.split()
    return source, int(row)


def utility_terms(
    utility: Utility, beta: Floats, names: Sequence[str], data: ChoiceData, j: int
) -> list[UtilityTerm]:
    """Of alternative j. `names` are those of `beta`, and the utility `has_utility_terms`."""
    return list(_KINDS[type(utility)](utility, beta, names, data, j))


def has_utility_terms(utility: Utility) -> bool:
    return type(utility) in _KINDS


def _linear(
    utility: Linear, beta: Floats, names: Sequence[str], data: ChoiceData, j: int
) -> Iterator[UtilityTerm]:
    for term, name, value in zip(utility.terms, names, beta.tolist(), strict=True):
        if term.alternative == j or (term.alternative is None and data.defined[term.row, j]):
            if term.source == "constant":
                yield UtilityTerm(name, value, constant(1))
                continue
            rows = [(term.row, 1.0), *term.added]
            tree = added(multiplied([constant(w), leaf(term.source, row)]) for row, w in rows)
            yield UtilityTerm(name, value, tree, term.feature(data).name if term.added else None)


def _labelled(
    utility: ManyConstants, beta: Floats, names: Sequence[str], data: ChoiceData, j: int
) -> Iterator[UtilityTerm]:
    """The terms that all rows share. `label_constants` gives the rest."""
    first = utility.size - utility.linear.size
    return _linear(utility.linear, beta[first:], names[first:], data, j)


def label_constants(utility: Utility, beta: Floats, names: Sequence[str]) -> dict[str, UtilityTerm]:
    """By alternative, the constants that a row looks up by its label, in whatever place it is."""
    labels = utility.labels[1:] if isinstance(utility, ManyConstants) else ()
    return {
        label: UtilityTerm(names[p], float(beta[p]), constant(1)) for p, label in enumerate(labels)
    }


def _wtp_space(
    utility: WtpSpace, beta: Floats, names: Sequence[str], data: ChoiceData, j: int
) -> Iterator[UtilityTerm]:
    money = names[utility.money]
    form = "{} * {}" if utility.money_sign > 0 else "-({} * {})"
    products = [name if name == money else form.format(money, name) for name in names]
    return _linear(utility.linear, utility.to_linear(beta), products, data, j)


def _improved(
    utility: Improved, beta: Floats, names: Sequence[str], data: ChoiceData, j: int
) -> Iterator[UtilityTerm]:
    def factor(own: Factor) -> ast.expr:
        pattern = _FACTORS.get(own.form) or own.formula("x")
        return formed(pattern, x=leaf(*own.variable), at=own.at, reach=own.reach)

    for term, name, value in zip(utility.terms, names, beta.tolist(), strict=True):
        if j in term.alternatives:
            tree = multiplied(map(factor, term.product))
            yield UtilityTerm(name, value, tree, term.formula(data) or None)


def _formula(
    utility: Formula, beta: Floats, names: Sequence[str], data: ChoiceData, j: int
) -> Iterator[UtilityTerm]:
    [program] = [own for own in utility.written.programs if j in own.alternatives]
    values = {f"parameter {p}": constant(value) for p, value in enumerate(beta)}
    words: dict[str, ast.expr] = {f"parameter {p}": ast.Name(name) for p, name in enumerate(names)}
    for coefficient, tree in _split(_tree(program, j, data), constant(1)):
        number = Expression("", filled(coefficient, values)).evaluate(
            dict[str, Column]().__getitem__
        )
        if number_of(coefficient) != 0:
            name = written(filled(coefficient, words), is_exact=False)
            yield UtilityTerm(name, float(number.numbers), filled(tree, values))


def _tree(program: Program, j: int, data: ChoiceData) -> ast.expr:
    slots, found = program.parameters[program.alternatives.index(j)], list[ast.expr]()
    for step in program.steps:
        name = step.operation
        own = dict(zip("abc", (found[i] for i in step.arguments), strict=False))
        if name == "number":
            found.append(constant(float(step.leaf)))
        elif name in ("parameter", "input"):
            found.append(
                leaf(name, slots[int(step.leaf)] if name == "parameter" else int(step.leaf))
            )
        elif name in ("attribute", "characteristic"):
            listed = data.attributes if name == "attribute" else data.characteristics
            found.append(leaf(name, listed.index(Feature(str(step.leaf)))))
        elif name == "boxcox_of_log":
            assert function_of(own["a"]) == "log"
            found.append(formed("boxcox(a, b)", a=operands_of(own["a"])[0], b=own["b"]))
        else:
            found.append(formed(_OPERATIONS.get(name, f"{name}({', '.join(own)})"), **own))
    return found[-1]


def _split(tree: ast.expr, scale: ast.expr) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Pairs of a part that reads no data and one that does, whose products add up to the tree
    times the scale."""

    def is_number(node: ast.expr) -> bool:
        return all(source_of(name)[0] == "parameter" for name in Expression("", node).columns)

    def is_sum(node: ast.expr) -> bool:
        return isinstance(getattr(node, "op", None), ast.Add | ast.Sub)

    match tree:
        case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
            yield from _split(left, scale)
            yield from _split(right, scale if isinstance(sign, ast.Add) else formed("-a", a=scale))
        case _ if is_number(tree):
            yield multiplied([scale, tree]), constant(1)
        case ast.UnaryOp(ast.USub(), operand):
            yield from _split(operand, formed("-a", a=scale))
        case ast.BinOp(left, ast.Mult(), right) if is_number(left) or is_number(right):
            number, rest = (left, right) if is_number(left) else (right, left)
            yield from _split(rest, multiplied([scale, number]))
        case ast.BinOp(left, ast.Mult(), right) if is_sum(left) != is_sum(right):
            total, factor = (left, right) if is_sum(left) else (right, left)
            yield from ((own, multiplied([factor, rest])) for own, rest in _split(total, scale))
        case ast.BinOp(left, ast.Div(), right) if is_number(right):
            yield from _split(left, formed("a / b", a=scale, b=right))
        case _:
            yield scale, tree


def _nn_logit(
    network: NnLogit, beta: Floats, names: Sequence[str], data: ChoiceData, j: int
) -> Iterator[UtilityTerm]:
    shared, own, output, threshold, gamma, constants = parts.unpack(beta, network.shapes)
    row, count = (network.preparation.order or range(j + 1)).index(j), len(network.alternatives)
    for owner, value in zip(network.constants, constants.tolist(), strict=False):
        if owner == row:
            yield UtilityTerm("constant", value, constant(1))
    if network.is_difference and row < count - 1:
        return
    scalings = network.attribute_scaling, network.characteristic_scaling
    weights = np.hstack([shared[:, :-1], own[row]]) / [d for s in scalings for d in s.deviations]
    starts = shared[:, -1] - weights @ [mean for s in scalings for mean in s.means]
    inputs = _network_inputs(network, data, j)

    def node(start: float, factors: Floats, values: Sequence[ast.expr | None]) -> ast.expr:
        products = (formed("w * x", w=w, x=x) for w, x in zip(factors, values, strict=True) if x)
        return formed(_SIGMOID, x=added([constant(start), *products]))

    nodes = [node(start, factors, inputs) for start, factors in zip(starts, weights, strict=True)]
    if gamma.size:
        yield UtilityTerm(
            "gamma", gamma.item(), node(threshold.item(), output, nodes), "output node"
        )
        return
    for k, (weight, tree) in enumerate(zip(output.tolist(), nodes, strict=True), 1):
        yield UtilityTerm(f"weight of node {k}", weight, tree, f"node {k}")


def _network_inputs(network: NnLogit, data: ChoiceData, j: int) -> list[ast.expr | None]:
    """None for an attribute that the alternative lacks."""
    preparation = network.preparation

    def drawn_in(source: str, row: int, ranges: Ranges) -> ast.expr:
        for low, high in (ends for own, *ends in ranges if own == row):
            unit = preparation.reach * (high - low)
            return formed(_DRAWN_IN, x=leaf(source, row), low=low, high=high, unit=unit)
        return leaf(source, row)

    return [
        *(
            drawn_in("attribute", a, preparation.attributes) if data.defined[a, j] else None
            for a in network.attributes
        ),
        *(
            drawn_in("characteristic", c, preparation.characteristics)
            for c in network.characteristics
        ),
    ]


_KINDS: dict[Any, Callable[..., Iterator[UtilityTerm]]] = {
    Linear: _linear,
    ManyConstants: _labelled,
    WtpSpace: _wtp_space,
    Improved: _improved,
    Formula: _formula,
    LinearFormula: _formula,
    NnLogit: _nn_logit,
}

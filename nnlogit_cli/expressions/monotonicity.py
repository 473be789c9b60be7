"""Whether an expression can only rise, or only fall, with one of its names: by interval arithmetic.

It reads no data, so what it finds holds for all values within the bounds that it is given.
"""

import ast
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from itertools import product

import numpy as np

from nnlogit_cli.expressions.syntax import EXTREMES, SMOOTH, STEPS
from nnlogit_cli.expressions.trees import function_of, operands_of

Direction = int | None  # 1: it never falls; -1: it never rises; 0: it stays; None: it may do either


@dataclass(frozen=True)
class Monotonicity:
    """The bounds of a value, and which way it goes when the name rises."""

    low: float = -np.inf
    high: float = np.inf
    way: Direction = 0

    @property
    def sign(self) -> Direction:
        return 1 if self.low >= 0 else -1 if self.high <= 0 else None

    def __neg__(self) -> "Monotonicity":
        return Monotonicity(-self.high, -self.low, times(self.way, -1))

    def __add__(self, other: "Monotonicity") -> "Monotonicity":
        return Monotonicity(
            self.low + other.low, self.high + other.high, agreed([self.way, other.way])
        )

    def __mul__(self, other: "Monotonicity") -> "Monotonicity":
        pairs = product((self.low, self.high), (other.low, other.high))
        ends = [a * b if a and b else 0.0 for a, b in pairs]
        way = agreed([times(self.way, other.sign), times(other.way, self.sign)])
        return Monotonicity(min(ends), max(ends), way)

    def __pow__(self, other: "Monotonicity") -> "Monotonicity":
        power = other.low if other.low == other.high else None
        if self.sign == 1:
            return (other * self.through(np.log)).through(np.exp)
        if power is not None and power % 2 == 0:
            return abs(self) ** other
        if power is not None and power % 2 == 1 and self.sign == -1:
            return -(abs(self) ** other)
        is_odd = power is not None and power % 2 == 1 and power > 0
        return Monotonicity(way=self.way if is_odd else _unknown([self, other]))

    def __abs__(self) -> "Monotonicity":
        return Monotonicity(max(self.low, -self.high, 0), max(-self.low, self.high), self.truth.way)

    @property
    def truth(self) -> "Monotonicity":
        return Monotonicity(0, 1, times(self.way, self.sign))

    def through(self, rising: Callable[[float], float]) -> "Monotonicity":
        low, high = float(rising(self.low)), float(rising(self.high))
        return Monotonicity(-np.inf if np.isnan(low) else low, high, self.way)


def times(first: Direction, second: Direction) -> Direction:
    if 0 in (first, second):
        return 0
    return None if first is None or second is None else first * second


def agreed(ways: Iterable[Direction]) -> Direction:
    moving = set(ways) - {0}
    return None if len(moving) > 1 else next(iter(moving), 0)


def _unknown(parts: Iterable[Monotonicity]) -> Direction:
    return 0 if all(part.way == 0 for part in parts) else None


@np.errstate(all="ignore")
def monotonicity(node: ast.expr, of_name: Callable[[str], Monotonicity]) -> Monotonicity:
    match node:
        case ast.Name(id=name):
            return of_name(name)
        case ast.Constant(value=float() as number):
            return Monotonicity(number, number)
    parts = [monotonicity(operand, of_name) for operand in operands_of(node)]
    match node:
        case ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult() | ast.Div() | ast.Pow() as operator):
            return _arithmetic(operator, *parts)
        case ast.UnaryOp(op=ast.Not()):
            return Monotonicity(1, 1) + -parts[0].truth
        case ast.UnaryOp(op=operator):
            return -parts[0] if isinstance(operator, ast.USub) else parts[0]
        case ast.BoolOp():
            return Monotonicity(0, 1, agreed(part.truth.way for part in parts))
        case ast.Compare(ops=[ast.Gt() | ast.GtE()]):
            return Monotonicity(0, 1, (parts[0] + -parts[1]).way)
        case ast.Compare(ops=[ast.Lt() | ast.LtE()]):
            return Monotonicity(0, 1, (parts[1] + -parts[0]).way)
        case ast.Compare():
            return Monotonicity(0, 1, _unknown(parts))
        case ast.IfExp():
            test, *branches = parts
            way = agreed(branch.way for branch in branches) if test.way == 0 else None
            return Monotonicity(min(b.low for b in branches), max(b.high for b in branches), way)
    return _call(function_of(node), parts)


def _arithmetic(operator: ast.operator, left: Monotonicity, right: Monotonicity) -> Monotonicity:
    match operator:
        case ast.Add():
            return left + right
        case ast.Sub():
            return left + -right
        case ast.Mult():
            return left * right
        case ast.Div():
            return left * right ** Monotonicity(-1, -1)
    return left**right


def _call(name: str | None, parts: list[Monotonicity]) -> Monotonicity:
    if name in EXTREMES:
        low, high = reduce(EXTREMES[name], [np.array([part.low, part.high]) for part in parts])
        return Monotonicity(low, high, agreed(part.way for part in parts))
    if name == "abs":
        return abs(parts[0])
    if name == "boxcox":
        return Monotonicity(way=parts[0].way if parts[1].way == 0 else None)
    if name in SMOOTH | STEPS:  # all the others rise
        return parts[0].through((SMOOTH | STEPS)[str(name)])
    if name == "missing":
        return Monotonicity(0, 1)
    return (
        Monotonicity(0, 1, _unknown(parts))
        if name == "is_level"
        else Monotonicity(way=_unknown(parts))
    )

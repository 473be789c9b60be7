"""Proving by interval arithmetic that an expression only rises, or only falls, with one input.

No data are read, so the result holds for all values within the bounds that are given for the names.
"""

import ast
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from itertools import product

import numpy as np

from nnlogit_cli.expressions.syntax import MIN_MAX, ROUNDING_FUNCTIONS, SMOOTH_FUNCTIONS
from nnlogit_cli.expressions.trees import function_of, operands_of

# How a value responds as the input rises.
# 1: it never falls. -1: it never rises. 0: it is constant. None: it may rise or fall.
Direction = int | None


@dataclass(frozen=True)
class Monotonicity:
    """The bounds of a value, and its direction as the input rises.

    Its operators give the bounds and direction of the result of each arithmetic operation.
    """

    low: float = -np.inf
    high: float = np.inf
    direction: Direction = 0

    @property
    def sign(self) -> Direction:
        """1 if the value is never negative, else -1 if it is never positive, else None."""
        if self.low >= 0:
            return 1
        return -1 if self.high <= 0 else None

    def __neg__(self) -> "Monotonicity":
        return Monotonicity(-self.high, -self.low, multiply_directions(self.direction, -1))

    def __add__(self, other: "Monotonicity") -> "Monotonicity":
        direction = common_direction([self.direction, other.direction])
        return Monotonicity(self.low + other.low, self.high + other.high, direction)

    def __sub__(self, other: "Monotonicity") -> "Monotonicity":
        return self + -other

    def __mul__(self, other: "Monotonicity") -> "Monotonicity":
        corners = product((self.low, self.high), (other.low, other.high))
        products = [a * b if a and b else 0.0 for a, b in corners]  # 0 times infinity is 0 here
        direction = common_direction(
            [
                multiply_directions(self.direction, other.sign),
                multiply_directions(other.direction, self.sign),
            ]
        )
        return Monotonicity(min(products), max(products), direction)

    def __pow__(self, exponent: "Monotonicity") -> "Monotonicity":
        if self.sign == 1:
            return (exponent * self.apply_increasing(np.log)).apply_increasing(np.exp)
        is_constant = exponent.low == exponent.high
        is_even = is_constant and exponent.low % 2 == 0
        is_odd = is_constant and exponent.low % 2 == 1
        if is_even:
            return abs(self) ** exponent
        if is_odd and self.sign == -1:
            return -(abs(self) ** exponent)
        if is_odd and exponent.low > 0:
            return Monotonicity(direction=self.direction)
        return Monotonicity(direction=_constant_or_unknown([self, exponent]))

    def __abs__(self) -> "Monotonicity":
        low = max(self.low, -self.high, 0)
        high = max(-self.low, self.high)
        return Monotonicity(low, high, multiply_directions(self.direction, self.sign))

    def as_truth(self) -> "Monotonicity":
        """Return the bounds and direction of `value != 0`."""
        return Monotonicity(0, 1, multiply_directions(self.direction, self.sign))

    def apply_increasing(self, function: Callable[[float], float]) -> "Monotonicity":
        """Return the bounds and direction after a function that never falls."""
        low = float(function(self.low))
        if np.isnan(low):  # the bound is outside the function's domain
            low = -np.inf
        return Monotonicity(low, float(function(self.high)), self.direction)


def multiply_directions(first: Direction, second: Direction) -> Direction:
    """Multiply two directions or signs. Zero times an unknown one is zero."""
    if 0 in (first, second):
        return 0
    return None if first is None or second is None else first * second


def common_direction(directions: Iterable[Direction]) -> Direction:
    """Return the direction of a sum: the one that all its varying terms share, or else None."""
    varying = set(directions) - {0}
    if not varying:
        return 0
    return varying.pop() if len(varying) == 1 else None


def _constant_or_unknown(operands: Iterable[Monotonicity]) -> Direction:
    """Return the direction of an arbitrary function of the operands."""
    return 0 if all(operand.direction == 0 for operand in operands) else None


@np.errstate(all="ignore")
def monotonicity(node: ast.expr, lookup: Callable[[str], Monotonicity]) -> Monotonicity:
    """Return the bounds and direction of a tree. `lookup` gives those of each name in it."""
    match node:
        case ast.Name(id=name):
            return lookup(name)
        case ast.Constant(value=float() as number):
            return Monotonicity(number, number)
    operands = [monotonicity(operand, lookup) for operand in operands_of(node)]
    match node:
        case ast.BinOp(op=operator):
            return _after_arithmetic(operator, *operands)
        case ast.UnaryOp(op=ast.Not()):
            return Monotonicity(1, 1) - operands[0].as_truth()
        case ast.UnaryOp(op=operator):
            return -operands[0] if isinstance(operator, ast.USub) else operands[0]
        case ast.BoolOp():
            return Monotonicity(
                0, 1, common_direction(operand.as_truth().direction for operand in operands)
            )
        case ast.Compare(ops=[ast.Gt() | ast.GtE()]):
            return Monotonicity(0, 1, (operands[0] - operands[1]).direction)
        case ast.Compare(ops=[ast.Lt() | ast.LtE()]):
            return Monotonicity(0, 1, (operands[1] - operands[0]).direction)
        case ast.Compare():
            return Monotonicity(0, 1, _constant_or_unknown(operands))
        case ast.IfExp():
            test, if_true, if_false = operands
            direction = (
                common_direction([if_true.direction, if_false.direction])
                if test.direction == 0
                else None
            )
            low = min(if_true.low, if_false.low)
            high = max(if_true.high, if_false.high)
            return Monotonicity(low, high, direction)
    return _after_function(function_of(node), operands)


def _after_arithmetic(
    operator: ast.operator, left: Monotonicity, right: Monotonicity
) -> Monotonicity:
    match operator:
        case ast.Add():
            return left + right
        case ast.Sub():
            return left - right
        case ast.Mult():
            return left * right
        case ast.Div():
            return left * right ** Monotonicity(-1, -1)
        case ast.Pow():
            return left**right
    return Monotonicity(direction=_constant_or_unknown([left, right]))  # for // and %


def _after_function(name: str | None, arguments: list[Monotonicity]) -> Monotonicity:
    """Return the bounds and direction of a call. A text or a list comes here too, with no name."""
    if name in MIN_MAX:
        bounds = [np.array([argument.low, argument.high]) for argument in arguments]
        low, high = reduce(MIN_MAX[name], bounds)
        return Monotonicity(
            low, high, common_direction(argument.direction for argument in arguments)
        )
    if name == "abs":
        return abs(arguments[0])
    if name == "boxcox":
        value, power = arguments
        return Monotonicity(direction=value.direction if power.direction == 0 else None)
    increasing_functions = SMOOTH_FUNCTIONS | ROUNDING_FUNCTIONS  # but for the two above
    if name in increasing_functions:
        return arguments[0].apply_increasing(increasing_functions[name])
    if name == "missing":
        return Monotonicity(0, 1)
    if name == "is_level":
        return Monotonicity(0, 1, _constant_or_unknown(arguments))
    return Monotonicity(direction=_constant_or_unknown(arguments))

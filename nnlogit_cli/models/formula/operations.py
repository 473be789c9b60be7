"""The operations of a program, each with its first and second derivatives."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

# A rule reads a step's arguments as `s[0]`, `s[1]` and `s[2]`, and its result as `s.value`.
Rule = Callable[[Any], Any]

_SERIES_BELOW = 1e-3  # for a smaller power, Box-Cox is a series: the closed form loses its digits
_SERIES_TERMS = 10  # enough for double precision at such a power


@dataclass(frozen=True)
class Operation:
    """The rules for a value and its derivatives. A derivative that is constant is a number."""

    value: Rule
    first: tuple[Rule | float, ...]  # in each argument
    # In each pair of arguments, given in one order only. Those that are 0 are left out.
    second: Mapping[tuple[int, int], Rule | float] = field(default_factory=dict)


def _unary(function: Any, first: Rule, second: Rule) -> Operation:
    return Operation(lambda s: function(s[0]), (first,), {(0, 0): second})


def _boxcox(s: Any, order: int) -> Any:
    """Return (x ** p - 1) / p from log(x) and p, or its derivative of this order in p."""
    log, power = s[0], s[1]
    if order == 0:
        closed_form = np.expm1(power * log) / power
    else:
        # x ** p log(x) goes to 0 with x.
        finite_log = log if np.isfinite(log.sum()) else np.where(np.isfinite(log), log, 0)
        power_times_log = (s.value * power + 1) * finite_log
        closed_form = (power_times_log - s.value) / power
        if order == 2:
            closed_form = (power_times_log * finite_log - 2 * closed_form) / power
    is_near_zero = np.abs(power) < _SERIES_BELOW
    if not is_near_zero.any():
        return closed_form
    terms = [1 / (math.factorial(k) * (k + order + 1)) for k in reversed(range(_SERIES_TERMS))]
    series = log ** (order + 1) * np.polyval(terms, power * log)
    return np.where(is_near_zero & np.isfinite(log), series, closed_form)


def _x_to_the_p(s: Any) -> Any:
    """Return x ** p from log(x) and p."""
    return np.exp(s[0] * s[1])


def _log_of_base(s: Any) -> Any:
    """Return the log of a power's base, with 0 for a base of 0, where x ** p log(x) goes to 0."""
    return np.log(np.where(s[0] == 0, 1, s[0]))


OPERATIONS = {
    "add": Operation(lambda s: s[0] + s[1], (1.0, 1.0)),
    "subtract": Operation(lambda s: s[0] - s[1], (1.0, -1.0)),
    "negative": Operation(lambda s: -s[0], (-1.0,)),
    "multiply": Operation(lambda s: s[0] * s[1], (lambda s: s[1], lambda s: s[0]), {(0, 1): 1.0}),
    "divide": Operation(
        lambda s: s[0] / s[1],
        (lambda s: 1 / s[1], lambda s: -s.value / s[1]),
        {(0, 1): lambda s: -1 / s[1] ** 2, (1, 1): lambda s: 2 * s.value / s[1] ** 2},
    ),
    "power": Operation(
        lambda s: s[0] ** s[1],
        (lambda s: s[1] * s[0] ** (s[1] - 1), lambda s: s.value * _log_of_base(s)),
        {
            (0, 0): lambda s: s[1] * (s[1] - 1) * s[0] ** (s[1] - 2),
            (0, 1): lambda s: s[0] ** (s[1] - 1) * (1 + s[1] * _log_of_base(s)),
            (1, 1): lambda s: s.value * _log_of_base(s) ** 2,
        },
    ),
    "boxcox_of_log": Operation(
        lambda s: _boxcox(s, 0),
        (_x_to_the_p, lambda s: _boxcox(s, 1)),
        {
            (0, 0): lambda s: s[1] * _x_to_the_p(s),
            (0, 1): lambda s: s[0] * _x_to_the_p(s),
            (1, 1): lambda s: _boxcox(s, 2),
        },
    ),
    "where": Operation(
        lambda s: np.where(s[0] != 0, s[1], s[2]),
        (0.0, lambda s: (s[0] != 0) * 1.0, lambda s: (s[0] == 0) * 1.0),
    ),
    "min": Operation(
        lambda s: np.minimum(s[0], s[1]),
        (lambda s: (s[0] <= s[1]) * 1.0, lambda s: (s[0] > s[1]) * 1.0),
    ),
    "max": Operation(
        lambda s: np.maximum(s[0], s[1]),
        (lambda s: (s[0] >= s[1]) * 1.0, lambda s: (s[0] < s[1]) * 1.0),
    ),
    "abs": Operation(lambda s: np.abs(s[0]), (lambda s: np.where(s[0] < 0, -1.0, 1.0),)),
    "exp": _unary(np.exp, lambda s: s.value, lambda s: s.value),
    "log": _unary(np.log, lambda s: 1 / s[0], lambda s: -1 / s[0] ** 2),
    "log1p": _unary(np.log1p, lambda s: 1 / (1 + s[0]), lambda s: -1 / (1 + s[0]) ** 2),
    "log10": _unary(
        np.log10, lambda s: 1 / (math.log(10) * s[0]), lambda s: -1 / (math.log(10) * s[0] ** 2)
    ),
    "sqrt": _unary(np.sqrt, lambda s: 0.5 / s.value, lambda s: -0.25 / (s.value * s[0])),
}

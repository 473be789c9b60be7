"""Automatic differentiation of a program: its V, with exact first and second derivatives.

Values broadcast, so one pass serves many alternatives, cases and parameter sets, and a step's array
is only as large as what it depends on. A slot is one of the program's parameters, which may stand
for a different parameter of the model in each alternative.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.expressions.programs import Program
from nnlogit_cli.models.formula.operations import OPERATIONS, Rule

# Shrinks an adjoint to the shape of its step's value, by summing where that value was broadcast.
Reduction = Callable[[Floats, tuple[int, ...]], Floats]


def summed_to(adjoint: Floats, shape: tuple[int, ...]) -> Floats:
    """Sum over the axes along which an array of this shape would be broadcast."""
    axes = tuple(axis for axis in range(-len(shape), 0) if shape[axis] < adjoint.shape[axis])
    return adjoint.sum(axis=axes, keepdims=True) if axes else adjoint


def unbroadcast(values: Floats) -> Floats:
    """Drop the repeats of a broadcast view, so that a zone's size is worked on once a block."""
    if all(values.strides):
        return values
    return values[tuple(slice(None if stride else 1) for stride in values.strides)]


def _times(first: Any, second: Any) -> Any:
    """Multiply, with no copy where one factor is the number 1."""
    if isinstance(first, float) and first == 1:
        return second
    if isinstance(second, float) and second == 1:
        return first
    return first * second


def _accumulate(totals: dict[int, Any], key: int, part: Any) -> None:
    totals[key] = totals[key] + part if key in totals else part


@dataclass(slots=True)
class _StepView:
    """One step as a `Rule` sees it: its arguments by index, and its result as `value`."""

    evaluation: "Evaluation"
    index: int

    def __getitem__(self, argument: int) -> Any:
        return self.evaluation.value(self.evaluation.steps[self.index].arguments[argument])

    @property
    def value(self) -> Any:
        return self.evaluation.value(self.index)


class Evaluation:
    """A program at given data and parameters. Each value is worked out when it is first needed.

    Callers silence NumPy's warnings.
    """

    def __init__(
        self, program: Program, data: Mapping[int, Floats], parameters: Sequence[Floats]
    ) -> None:
        """`data` are the values of some steps, by index. `parameters` are those of the slots."""
        self.steps = program.steps
        self._slots = program.slots  # that each step depends on
        self._is_curved = program.is_curved
        self._parameters = parameters
        self._values: dict[int, Any] = dict(data)
        self._shapes: dict[int, tuple[int, ...]] = {}
        self._partials: dict[tuple[int, int], Any] = {}
        self._gradients: dict[int, dict[int, Any]] = {}

    def value(self, index: int = -1) -> Any:
        """Return a step's value. The last step's is V."""
        index %= len(self.steps)
        if index not in self._values:
            step = self.steps[index]
            if step.operation == "parameter":
                self._values[index] = self._parameters[int(step.leaf)]
            elif step.operation == "number":
                self._values[index] = np.float64(step.leaf)
            else:
                # Here, and not within the rule, so that a long sum needs few stack frames.
                for argument in step.arguments:
                    self.value(argument)
                self._values[index] = OPERATIONS[step.operation].value(_StepView(self, index))
        return self._values[index]

    def _shape(self, index: int) -> tuple[int, ...]:
        """Return the shape of a step's value, without working the value out."""
        arguments = self.steps[index].arguments
        if index in self._values or not arguments:
            return self.value(index).shape
        if index not in self._shapes:
            self._shapes[index] = np.broadcast_shapes(*map(self._shape, arguments))
        return self._shapes[index]

    def _derivative(self, rule: Rule | float, index: int) -> Any:
        """Apply a derivative's rule to a step, with 0 where the result is not finite.

        Where V is finite and a derivative is not, that part has no effect on V: it is in the branch
        not taken, or is a power of a variable that is 0.
        """
        if isinstance(rule, float):
            return rule
        derivative = rule(_StepView(self, index))
        if np.isfinite(derivative.sum()):
            return derivative
        return np.where(np.isfinite(derivative), derivative, 0)

    def _partial_derivatives(self, index: int) -> Iterator[tuple[int, Any]]:
        """Yield each argument that depends on a parameter, and the step's derivative in it."""
        step = self.steps[index]
        for k, argument in enumerate(step.arguments):
            if self._slots[argument]:
                if (index, k) not in self._partials:
                    rule = OPERATIONS[step.operation].first[k]
                    self._partials[index, k] = self._derivative(rule, index)
                yield argument, self._partials[index, k]

    def _adjoints(
        self, dv: Any, reduction: Reduction | None, is_wanted: Sequence[Any]
    ) -> dict[int, Any]:
        """Return dv times the derivative of V in each step that is wanted, by reverse mode."""
        adjoints: dict[int, Any] = {}

        def add(index: int, part: Any) -> None:
            _accumulate(adjoints, index, reduction(part, self._shape(index)) if reduction else part)

        if is_wanted[-1]:
            add(len(self.steps) - 1, dv)
        for index in reversed(range(len(self.steps))):
            if index in adjoints:
                for argument, partial in self._partial_derivatives(index):
                    if is_wanted[argument]:
                        add(argument, _times(adjoints[index], partial))
        return adjoints

    def gradients(self, dv: Any = 1.0, reduction: Reduction | None = None) -> dict[int, Any]:
        """Return dv times the derivative of V in each slot."""
        return {
            int(self.steps[index].leaf): adjoint
            for index, adjoint in self._adjoints(dv, reduction, self._slots).items()
            if self.steps[index].operation == "parameter"
        }

    def _gradient(self, index: int) -> dict[int, Any]:
        """Return a step's derivative in each slot that it depends on, by forward mode."""
        if index not in self._gradients:
            step = self.steps[index]
            gradient: dict[int, Any] = {}
            if step.operation == "parameter":
                gradient[int(step.leaf)] = 1.0
            for argument, partial in self._partial_derivatives(index):
                for slot, derivative in self._gradient(argument).items():
                    _accumulate(gradient, slot, _times(partial, derivative))
            self._gradients[index] = gradient
        return self._gradients[index]

    def hessian_parts(self, dv: Floats) -> Iterator[tuple[int, int, Floats]]:
        """Yield parts of the sum over the cases of dv times V's second derivatives.

        Each is two slots and a sum. The parts and their transposes add up to the Hessian.
        """
        for index, adjoint in self._adjoints(dv, summed_to, self._is_curved).items():
            step = self.steps[index]
            rules = OPERATIONS[step.operation].second if step.arguments else {}
            for (one, other), rule in rules.items():
                left, right = step.arguments[one], step.arguments[other]
                if self._slots[left] and self._slots[right]:
                    weight = _times(adjoint, self._derivative(rule, index))
                    for first, second, total in self._gradient_products(weight, left, right):
                        yield first, second, total / 2 if one == other else total

    def _gradient_products(
        self, weight: Floats, left: int, right: int
    ) -> Iterator[tuple[int, int, Floats]]:
        """Yield the weighted outer product of two steps' gradients, summed over the cases."""
        for first, left_derivative in self._gradient(left).items():
            weighted = _times(weight, left_derivative)
            for second, right_derivative in self._gradient(right).items():
                total = np.vecdot(weighted, np.broadcast_to(right_derivative, weighted.shape))
                yield first, second, total

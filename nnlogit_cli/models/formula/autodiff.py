"""A program at some values of its parameters: V, and its exact derivatives by the chain rule.

Values broadcast, so one pass serves many alternatives, cases and parameter sets, and a step is
only as large as what it depends on.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.expressions.programs import Program
from nnlogit_cli.models.formula.operations import OPERATIONS, Rule

# Makes a slope as small as the value that it belongs to, by summing where that was broadcast.
Reduction = Callable[[Floats, tuple[int, ...]], Floats]


def summed_to(slope: Floats, shape: tuple[int, ...]) -> Floats:
    axes = tuple(axis for axis in range(-len(shape), 0) if shape[axis] < slope.shape[axis])
    return slope.sum(axis=axes, keepdims=True) if axes else slope


def unbroadcast(values: Floats) -> Floats:
    """A broadcast view without its repeats, so that a zone's size is worked on once a block."""
    if all(values.strides):
        return values
    return values[tuple(slice(None if stride else 1) for stride in values.strides)]


def _times(first: Any, second: Any) -> Any:
    if isinstance(first, float) and first == 1:
        return second
    return first if isinstance(second, float) and second == 1 else first * second


def _accumulate(totals: dict[int, Any], key: int, part: Any) -> None:
    totals[key] = totals[key] + part if key in totals else part


@dataclass(slots=True)
class _View:
    """One step, as a rule sees it."""

    evaluation: "Evaluation"
    index: int

    def __getitem__(self, argument: int) -> Any:
        return self.evaluation.value(self.evaluation.steps[self.index].arguments[argument])

    @property
    def value(self) -> Any:
        return self.evaluation.value(self.index)


class Evaluation:
    """Each value is worked out when it is first needed. Callers silence NumPy's warnings."""

    def __init__(
        self, program: Program, data: Mapping[int, Floats], parameters: Sequence[Floats]
    ) -> None:
        """`data` are the values of steps, and `parameters` those of the slots."""
        self.steps, self._slots, self._is_curved = program.steps, program.slots, program.is_curved
        self._values: dict[int, Any] = dict(data)
        self._parameters = parameters
        self._shapes: dict[int, tuple[int, ...]] = {}
        self._partials: dict[tuple[int, int], Any] = {}
        self._gradients: dict[int, dict[int, Any]] = {}

    def value(self, index: int = -1) -> Any:
        index %= len(self.steps)
        if index not in self._values:
            step = self.steps[index]
            if step.operation == "parameter":
                self._values[index] = self._parameters[int(step.leaf)]
            elif step.operation == "number":
                self._values[index] = np.float64(step.leaf)
            else:
                for argument in step.arguments:  # here, so that a long sum needs few frames
                    self.value(argument)
                self._values[index] = OPERATIONS[step.operation].value(_View(self, index))
        return self._values[index]

    def _shape(self, index: int) -> tuple[int, ...]:
        """Of a step's value, which need not be worked out for it."""
        if index in self._values or not (arguments := self.steps[index].arguments):
            return self.value(index).shape
        if index not in self._shapes:
            self._shapes[index] = np.broadcast_shapes(*map(self._shape, arguments))
        return self._shapes[index]

    def _derivative(self, rule: Rule | float, index: int) -> Any:
        """Where V is finite and a derivative is not, that part has no effect on V: it is in the
        branch not taken, or is a power of a variable that is 0."""
        if isinstance(rule, float):
            return rule
        found = rule(_View(self, index))
        return found if np.isfinite(found.sum()) else np.where(np.isfinite(found), found, 0)

    def _links(self, index: int) -> Iterator[tuple[int, Any]]:
        """Each argument that depends on a parameter, and the step's derivative in it."""
        step = self.steps[index]
        for place, argument in enumerate(step.arguments):
            if self._slots[argument]:
                if (index, place) not in self._partials:
                    rule = OPERATIONS[step.operation].first[place]
                    self._partials[index, place] = self._derivative(rule, index)
                yield argument, self._partials[index, place]

    def _adjoints(
        self, dv: Any, reduction: Reduction | None, wanted: Sequence[Any]
    ) -> dict[int, Any]:
        """dv times the derivative of V in each step that is `wanted`."""
        found: dict[int, Any] = {}

        def add(index: int, slope: Any) -> None:
            own = reduction(slope, self._shape(index)) if reduction else slope
            _accumulate(found, index, own)

        if wanted[-1]:
            add(len(self.steps) - 1, dv)
        for index in reversed(range(len(self.steps))):
            if index in found:
                for argument, partial in self._links(index):
                    if wanted[argument]:
                        add(argument, _times(found[index], partial))
        return found

    def slopes(self, dv: Any = 1.0, reduction: Reduction | None = None) -> dict[int, Any]:
        """dv times the derivative of V in each slot."""
        steps, found = self.steps, self._adjoints(dv, reduction, self._slots)
        return {
            int(steps[i].leaf): s for i, s in found.items() if steps[i].operation == "parameter"
        }

    def _gradient(self, index: int) -> dict[int, Any]:
        """A step's derivative in each slot that it depends on."""
        if index not in self._gradients:
            step = self.steps[index]
            found: dict[int, Any] = {int(step.leaf): 1.0} if step.operation == "parameter" else {}
            for argument, partial in self._links(index):
                for slot, slope in self._gradient(argument).items():
                    _accumulate(found, slot, _times(partial, slope))
            self._gradients[index] = found
        return self._gradients[index]

    def hessian_parts(self, dv: Floats) -> Iterator[tuple[int, int, Floats]]:
        """Two slots and a sum over the cases. These and their mirror images add up to dv times
        V's second derivatives."""
        for index, adjoint in self._adjoints(dv, summed_to, self._is_curved).items():
            step = self.steps[index]
            second = OPERATIONS[step.operation].second if step.arguments else {}
            for (one, other), rule in second.items():
                left, right = step.arguments[one], step.arguments[other]
                if self._slots[left] and self._slots[right]:
                    weight = _times(adjoint, self._derivative(rule, index))
                    for k, m, total in self._products(weight, left, right):
                        yield k, m, total / 2 if one == other else total

    def _products(self, weight: Floats, left: int, right: int) -> Iterator[tuple[int, int, Floats]]:
        for k, first in self._gradient(left).items():
            part = _times(weight, first)
            for m, last in self._gradient(right).items():
                yield k, m, np.vecdot(part, np.broadcast_to(last, part.shape))

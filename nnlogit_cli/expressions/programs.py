"""A formula model's utilities as plain data: lists of arithmetic steps, which hold no code.

These dataclasses are saved in fits, so the names of their fields and operations must not change.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import product

# The operations of the leaves that read a spec's variable, and of all the leaves that read data.
VARIABLES = ("attribute", "characteristic")
DATA = (*VARIABLES, "input")

_SUMS = ("add", "subtract", "negative")
# These are linear in every argument that can have a parameter. The condition of `where` cannot.
_LINEAR_OPERATIONS = (*_SUMS, "where")


@dataclass(frozen=True)
class Step:
    """An operation on earlier steps, or a leaf: a number, a parameter or data."""

    operation: str
    arguments: tuple[int, ...] = ()  # indices of earlier steps; a leaf has none
    # A leaf's value: the number, the parameter's slot, the variable's name, or the input's row.
    leaf: int | float | str = 0


@dataclass(frozen=True)
class Program:
    """The steps that compute V for all the alternatives whose formulas have the same form.

    The last step gives V. Steps refer to parameters by slot, and each alternative fills the slots
    with its own, so `asc_bus + b * time` and `asc_car + b * time` share a program.
    """

    steps: tuple[Step, ...]
    alternatives: tuple[int, ...]
    parameters: tuple[tuple[int, ...], ...]  # for each alternative, the parameter in each slot

    @cached_property
    def slots(self) -> list[frozenset[int]]:
        """For each step, the parameter slots that it depends on."""
        by_step: list[frozenset[int]] = []
        for step in self.steps:
            direct = frozenset([int(step.leaf)] if step.operation == "parameter" else [])
            by_step.append(direct.union(*(by_step[i] for i in step.arguments)))
        return by_step

    @cached_property
    def data_steps(self) -> list[int]:
        """The indices of the steps that depend on data and on no parameter."""
        indices: list[int] = []
        for index, step in enumerate(self.steps):
            reads_data = step.operation in DATA or any(i in indices for i in step.arguments)
            if reads_data and not self.slots[index]:
                indices.append(index)
        return indices

    @cached_property
    def is_curved(self) -> list[bool]:
        """For each step, whether it may have a second derivative in the parameters."""
        by_step: list[bool] = []
        for step, slots in zip(self.steps, self.slots, strict=True):
            if step.operation == "multiply":
                is_nonlinear = all(self.slots[i] for i in step.arguments)
            else:
                is_nonlinear = bool(slots) and _is_nonlinear_operation(step)
            by_step.append(is_nonlinear or any(by_step[i] for i in step.arguments))
        return by_step

    def interactions(self) -> set[tuple[int, int]]:
        """Return the pairs of parameters in which V may have a second derivative, both ways."""
        slot_pairs: set[tuple[int, int]] = set()
        for step, slots in zip(self.steps, self.slots, strict=True):
            if step.operation == "multiply":
                left, right = step.arguments
                slot_pairs.update(product(self.slots[left], self.slots[right]))
            elif step.operation == "divide":
                _, denominator = step.arguments
                slot_pairs.update(product(slots, self.slots[denominator]))
            elif _is_nonlinear_operation(step):
                slot_pairs.update(product(slots, slots))
        slot_pairs |= {(second, first) for first, second in slot_pairs}
        return {
            (in_slot[first], in_slot[second])
            for in_slot in set(self.parameters)
            for first, second in slot_pairs
        }

    def parameters_under(self, operations: Collection[str]) -> set[int]:
        """Return the parameters that stand inside any of these operations, such as exp."""
        inner_slots: set[int] = set()
        for step, slots in zip(self.steps, self.slots, strict=True):
            if step.operation in operations:
                inner_slots.update(slots)
        return {in_slot[slot] for in_slot in self.parameters for slot in inner_slots}

    @cached_property
    def has_offset(self) -> bool:
        """Whether V may be nonzero with all parameters at 0, given that it is linear in them."""
        is_nonzero: list[bool] = []
        for step in self.steps:
            arguments = [is_nonzero[i] for i in step.arguments]
            if not arguments:
                is_zero = step.operation == "parameter" or step == Step("number", leaf=0)
                is_nonzero.append(not is_zero)
            elif step.operation == "multiply":
                is_nonzero.append(all(arguments))
            elif step.operation == "where":
                is_nonzero.append(any(arguments[1:]))  # the first is the condition
            else:
                is_nonzero.append(any(arguments))
        return is_nonzero[-1]

    @cached_property
    def degree(self) -> int:
        """The degree of V in the spec's variables: 0, 1, or 2 or more for anything nonlinear."""
        degrees: list[int] = []
        for step in self.steps:
            arguments = [degrees[i] for i in step.arguments]
            if step.operation == "multiply":
                degrees.append(sum(arguments))
            elif step.operation in _SUMS:
                degrees.append(max(arguments))
            elif step.operation in VARIABLES:
                degrees.append(1)
            elif step.operation == "input" or any(arguments):
                degrees.append(2)
            else:
                degrees.append(0)
        return degrees[-1]


def _is_nonlinear_operation(step: Step) -> bool:
    return bool(step.arguments) and step.operation not in _LINEAR_OPERATIONS


@dataclass(frozen=True)
class Declared:
    """A parameter as the spec declares it."""

    name: str
    start: float | None = None
    lower: float | None = None
    upper: float | None = None


@dataclass(frozen=True)
class CompiledUtilities:
    """The parameters and programs of one formula model."""

    parameters: tuple[Declared, ...]
    programs: tuple[Program, ...]
    texts: tuple[str, ...]  # each alternative's formula, with {alt} and {code} filled in
    inputs: tuple[tuple[str, ...], ...] = ()  # for each alternative, the text of each of its inputs

"""A model's written utilities as plain data: lists of arithmetic steps, which hold no code."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from itertools import product

VARIABLES = ("attribute", "characteristic")
DATA = (*VARIABLES, "input")
_SUMS = ("add", "subtract", "negative", "where")  # linear in all that has a parameter


@dataclass(frozen=True)
class Step:
    """An operation on earlier steps, or a leaf: a number, a parameter or data."""

    operation: str
    arguments: tuple[int, ...] = ()
    # Of a leaf: the number, the parameter's slot, the variable's name, or the row of the inputs.
    leaf: int | float | str = 0


@dataclass(frozen=True)
class Program:
    """The utility of the alternatives whose formulas have one form. The last step gives it."""

    steps: tuple[Step, ...]
    alternatives: tuple[int, ...]
    parameters: tuple[tuple[int, ...], ...]  # for each alternative, the parameter in each slot

    @cached_property
    def slots(self) -> list[frozenset[int]]:
        """Those that each step depends on."""
        found: list[frozenset[int]] = []
        for step in self.steps:
            own = frozenset([int(step.leaf)] if step.operation == "parameter" else [])
            found.append(own.union(*(found[i] for i in step.arguments)))
        return found

    @cached_property
    def data_steps(self) -> list[int]:
        """Those that read data and no parameter."""
        found: list[int] = []
        for i, step in enumerate(self.steps):
            if step.operation in DATA or (not self.slots[i] and set(step.arguments) & set(found)):
                found.append(i)
        return found

    @cached_property
    def is_curved(self) -> list[bool]:
        """Whether each step may have a second derivative in the parameters."""
        found: list[bool] = []
        for step, slots in zip(self.steps, self.slots, strict=True):
            bends = bool(slots and step.arguments) and step.operation not in _SUMS
            if step.operation == "multiply":
                bends = all(self.slots[i] for i in step.arguments)
            found.append(bends or any(found[i] for i in step.arguments))
        return found

    def interactions(self) -> set[tuple[int, int]]:
        """The pairs of parameters in which V may have a second derivative, in both orders."""
        pairs: set[tuple[int, int]] = set()
        for step, slots in zip(self.steps, self.slots, strict=True):
            if step.operation == "multiply":
                pairs.update(product(self.slots[step.arguments[0]], self.slots[step.arguments[1]]))
            elif step.operation == "divide":
                pairs.update(product(slots, self.slots[step.arguments[1]]))
            elif step.arguments and step.operation not in _SUMS:
                pairs.update(product(slots, slots))
        pairs |= {(second, first) for first, second in pairs}
        return {(own[k], own[m]) for own in set(self.parameters) for k, m in pairs}

    def parameters_under(self, operations: Collection[str]) -> set[int]:
        pairs = zip(self.steps, self.slots, strict=True)
        slots = {k for step, own in pairs if step.operation in operations for k in own}
        return {own[k] for own in self.parameters for k in slots}

    @cached_property
    def has_offset(self) -> bool:
        """Were it linear in its parameters, some of V would remain with all of them at 0."""
        remains: list[bool] = []
        for step in self.steps:
            parts = [remains[i] for i in step.arguments[step.operation == "where" :]]
            if step.arguments:
                remains.append(all(parts) if step.operation == "multiply" else any(parts))
            else:
                remains.append(step.operation != "parameter" and step != Step("number"))
        return remains[-1]

    @cached_property
    def degree(self) -> int:
        """In the spec's variables: 0, 1, or more for anything that is not a sum of multiples."""
        found: list[int] = []
        for step in self.steps:
            parts = [found[i] for i in step.arguments]
            if step.operation == "multiply":
                found.append(sum(parts))
            elif step.operation in ("add", "subtract", "negative"):
                found.append(max(parts))
            else:
                is_other = step.operation == "input" or any(parts)
                found.append(2 if is_other else int(step.operation in VARIABLES))
        return found[-1]


@dataclass(frozen=True)
class Declared:
    """A parameter as the spec declares it."""

    name: str
    start: float | None = None
    lower: float | None = None
    upper: float | None = None


@dataclass(frozen=True)
class CompiledUtilities:
    """The utilities of one model."""

    parameters: tuple[Declared, ...]
    programs: tuple[Program, ...]
    texts: tuple[str, ...]  # of each alternative, with {alt} and {code} filled in
    inputs: tuple[tuple[str, ...], ...] = ()  # of each alternative: what its rows hold, in words

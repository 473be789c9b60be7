"""Utilities that are written out as formulas, with named parameters."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints
from nnlogit_cli.data.choice_data import ChoiceData, Feature
from nnlogit_cli.errors import InputError
from nnlogit_cli.expressions.programs import (
    DATA,
    VARIABLES,
    CompiledUtilities,
    Declared,
    Program,
    Step,
)
from nnlogit_cli.models.algebra.formula_terms import formula_terms
from nnlogit_cli.models.algebra.utility_terms import UtilityTerm
from nnlogit_cli.models.design_matrix import Design, Layout
from nnlogit_cli.models.formula.autodiff import Evaluation, summed_to, unbroadcast
from nnlogit_cli.models.formula.groups import Derivatives, FormulaAtNodes, Group, where_offered
from nnlogit_cli.models.formula.restrictions import formula_restrictions
from nnlogit_cli.models.linear.base import ColumnValues, LinearInParameters
from nnlogit_cli.models.parameters import Parameter, ParameterTable
from nnlogit_cli.models.protocols import Forward, Inputs, Restrictions, Utility
from nnlogit_cli.models.protocols.transform import UtilityAtNodes
from nnlogit_cli.spec.selection import ModelRequest
from nnlogit_cli.text import plural

_FALLBACK_STARTS = (1.0, 0.5, 0.0, -1.0)  # tried in turn, where V is not a number at the usual ones


@dataclass(frozen=True)
class FormulaUtility(Utility):
    """`utility: formula`. Its inputs are the availability, then each program's data steps."""

    model: str  # the entry of the spec whose `data.inputs` it reads
    written: CompiledUtilities
    attributes: tuple[int, ...]
    characteristics: tuple[int, ...]
    fallback: float | None = None  # one of the fallback starts, for every non-linear parameter
    kind: ClassVar[str] = "formula"
    reads_rivals: ClassVar[bool] = False
    has_hessian: ClassVar[bool] = True
    has_terms: ClassVar[bool] = True

    @classmethod
    def build(cls, request: ModelRequest, data: ChoiceData) -> "FormulaUtility":
        """Return a `LinearFormula` if V is linear in all the parameters."""
        written = data.compiled_utilities[request.key]
        read = {Feature(str(step.leaf)) for step in _steps(written) if step.operation in VARIABLES}
        attributes = tuple(a for a, feature in enumerate(data.attributes) if feature in read)
        characteristics = tuple(c for c, each in enumerate(data.characteristics) if each in read)
        if len(_linear_positions(written)) == len(written.parameters):
            return LinearFormula(request.key, written, attributes, characteristics)
        utility = FormulaUtility(request.key, written, attributes, characteristics)
        return _with_usable_starts(utility, request, data)

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        exponents = {
            p for program in self.written.programs for p in program.parameters_under(["exp"])
        }
        parameters = []
        for p, declared in enumerate(self.written.parameters):
            lower = -math.inf if declared.lower is None else declared.lower
            upper = math.inf if declared.upper is None else declared.upper
            start = self._start(p, declared, is_exponent=p in exponents)
            parameters.append(Parameter(declared.name, min(max(start, lower), upper), lower, upper))
        return tuple(parameters)

    def _start(self, position: int, declared: Declared, is_exponent: bool) -> float:
        """By default a scale or a power starts at 1, and what stands in exp() starts at 0.

        The likelihood is concave in the linear parameters. So for them 0 does as well as any start
        that is declared, and is safe in any units.
        """
        if position in self.linear_positions:
            return 0.0
        if self.fallback is not None:
            return self.fallback
        if declared.start is not None:
            return declared.start
        return 0.0 if is_exponent else 1.0

    @cached_property
    def linear_positions(self) -> tuple[int, ...]:
        return _linear_positions(self.written)

    @cached_property
    def groups(self) -> list[Group]:
        return [Group(program) for program in self.written.programs]

    @property
    def input_key(self) -> str:
        return self.model

    @cached_property
    def reads_inputs(self) -> bool:
        return any(step.operation == "input" for step in _steps(self.written))

    @property
    def width(self) -> int:
        return max(self.layout.slots.size, len(self.written.texts))

    @cached_property
    def _users(self) -> list[list[int]]:
        """The alternatives that use each parameter."""
        users: list[list[int]] = [[] for _ in self.parameters]
        for program in self.written.programs:
            for j, positions in zip(program.alternatives, program.parameters, strict=True):
                for p in positions:
                    users[p].append(j)
        return users

    @cached_property
    def layout(self) -> Layout:
        return Layout.packed(self._users, len(self.written.texts))

    def _leaves(self, group: Group, data: ChoiceData) -> dict[int, Floats]:
        """Return the values of the steps that are a variable or an input, by step."""

        def values(step: Step) -> Floats:
            if step.operation == "input":
                return data.inputs[self.model][int(step.leaf), group.rows]
            if step.operation == "attribute":
                return data.x[data.attribute(str(step.leaf)), group.rows]
            return data.z[data.characteristics.index(Feature(str(step.leaf))), None]

        steps = enumerate(group.program.steps)
        return {i: values(step) for i, step in steps if step.operation in DATA}

    @np.errstate(all="ignore")
    def inputs(self, data: ChoiceData, dtype: Any = float) -> Inputs:
        arrays = [data.available]
        for group in self.groups:
            leaves = self._leaves(group, data)
            offered = data.available[group.rows]
            if not offered.all():  # unavailable cells get 1, at which few functions fail
                leaves = {
                    i: np.where(offered, values, 1.0) if values.shape == offered.shape else values
                    for i, values in leaves.items()
                }
            evaluation = Evaluation(group.program, leaves, ())
            arrays += [np.asarray(evaluation.value(i), dtype) for i in group.program.data_steps]
        return tuple(arrays)

    def data_of_groups(self, inputs: Sequence[Floats]) -> Iterator[tuple[Group, dict[int, Floats]]]:
        """Yield each group, with the inputs that are its data steps."""
        arrays = iter(inputs[1:])
        for group in self.groups:
            yield group, {i: next(arrays) for i in group.program.data_steps}

    def _evaluations(self, theta: Floats, inputs: Inputs) -> list[tuple[Group, Evaluation]]:
        return [
            (group, group.at(theta, {i: unbroadcast(values) for i, values in data.items()}))
            for group, data in self.data_of_groups(inputs)
        ]

    @np.errstate(all="ignore")
    def forward(self, theta: Floats, inputs: Inputs) -> Forward:
        available = inputs[0]
        evaluations = self._evaluations(theta, inputs)
        v = np.empty((len(theta), *available.shape), theta.dtype)
        for group, evaluation in evaluations:
            v[:, group.rows] = evaluation.value()

        @np.errstate(all="ignore")
        def pullback(dv: Floats) -> Floats:
            gradient = np.zeros((self.size, len(theta)), theta.dtype)
            for group, evaluation in evaluations:
                for slot, sums in evaluation.gradients(dv[:, group.rows], summed_to).items():
                    np.add.at(gradient, group.positions[slot], sums[..., 0].T)
            return gradient.T

        return where_offered(v, available), pullback

    def _as_columns(self, group: Group, derivatives: Derivatives) -> Iterator[ColumnValues]:
        """Say where in the design matrix each of a group's derivatives goes."""
        for slot, values in derivatives.items():
            columns = self.layout.column_of[group.positions[slot]]
            if len(columns) == 1:
                yield ColumnValues(group.rows, columns[0], values)
            else:
                yield ColumnValues(group.indices, columns, values)

    @np.errstate(all="ignore")
    def jacobian(self, theta: Floats, inputs: Inputs) -> Design:
        # The evaluations are freed before the columns are made, which then reuse their memory.
        by_group = [(group, each.gradients()) for group, each in self._evaluations(theta, inputs)]
        columns = np.zeros((*self.layout.slots.shape, inputs[0].shape[-1]), theta.dtype)
        for group, derivatives in by_group:
            for rows, column, values in self._as_columns(group, derivatives):
                columns[rows, column] = values
        return self.layout.design(columns)

    @np.errstate(all="ignore")
    def hessian(self, theta: Floats, inputs: Inputs, dv: Floats) -> Floats | float:
        half = np.zeros((self.size, self.size))
        for group, evaluation in self._evaluations(theta, inputs):
            for first, second, sums in evaluation.hessian_parts(dv[group.rows]):
                p, q, _ = np.broadcast_arrays(group.positions[first], group.positions[second], sums)
                np.add.at(half, (p, q), sums)
        return half + half.T

    def is_linear_in(self, positions: list[int]) -> bool:
        nonlinear = {p for program in self.written.programs for p, _ in program.interactions()}
        return nonlinear.isdisjoint(positions)

    def at_nodes(self, inputs: Inputs, people: int, positions: list[int]) -> UtilityAtNodes:
        by_person = [part.T.reshape(people, -1, len(part), 1) for part in inputs]
        return FormulaAtNodes(list(self.data_of_groups(by_person)), by_person[0], positions)

    def names_of(self, position: int, data: ChoiceData) -> tuple[str, ...]:
        """Return the variable that the parameter multiplies, if there is exactly one."""
        programs = self.written.programs
        names = {name for program in programs for name in _variables_times(program, position)}
        return tuple(names) if len(names) == 1 else ()

    def shared_effects(self, data: ChoiceData) -> list[Bools]:
        rows = range(len(data.alternatives))
        return [np.isin(rows, self._users[p]) for p in self.layout.shared_positions]

    def with_more_slots(self, data: ChoiceData) -> "FormulaUtility":
        return replace(self, written=data.compiled_utilities[self.model])

    def restrictions(self, data: ChoiceData) -> Restrictions | None:
        return formula_restrictions(self, data)

    def written_out(self, data: ChoiceData) -> dict[str, str]:
        return dict(zip(data.alternatives, self.written.texts, strict=True))

    def utility_terms(
        self, beta: Floats, names: Sequence[str], data: ChoiceData, j: int
    ) -> Iterator[UtilityTerm]:
        [program] = [program for program in self.written.programs if j in program.alternatives]
        return formula_terms(program, beta, names, data, j)


@dataclass(frozen=True)
class LinearFormula(LinearInParameters, FormulaUtility):
    """A formula that is linear in its parameters.

    Its inputs are the design matrix's columns, then any offset: a part of V with no parameter.
    """

    kind: ClassVar[str] = "linear formula"

    @cached_property
    def _has_offset(self) -> bool:
        return any(program.has_offset for program in self.written.programs)

    @cached_property
    def is_linear(self) -> bool:
        return not self._has_offset and all(p.degree < 2 for p in self.written.programs)

    def column_values(self, data: ChoiceData, dtype: Any) -> Iterator[ColumnValues]:
        return self._columns_from(self._leaves(group, data) for group in self.groups)

    def _columns_from(self, leaves: Iterable[dict[int, Floats]]) -> Iterator[ColumnValues]:
        for group, group_leaves in zip(self.groups, leaves, strict=True):
            yield from self._as_columns(group, group.columns(group_leaves))

    def inputs(self, data: ChoiceData, dtype: Any = float) -> Inputs:
        # The columns and the offset share the leaves, which may be costly to make.
        leaves = [self._leaves(group, data) for group in self.groups]
        columns = self.columns(self._columns_from(leaves), data, dtype)
        if not self._has_offset:
            return (columns,)
        offset = np.empty(data.available.shape, dtype)
        for group, group_leaves in zip(self.groups, leaves, strict=True):
            offset[group.rows] = group.at(np.zeros(self.size), group_leaves).value()
        return columns, offset

    def forward(self, theta: Floats, inputs: Inputs) -> Forward:
        v, pullback = super().forward(theta, inputs)
        return (v + inputs[1] if self._has_offset else v), pullback


def _steps(written: CompiledUtilities) -> Iterator[Step]:
    return (step for program in written.programs for step in program.steps)


def _variables_times(program: Program, position: int) -> Iterator[str]:
    """Yield the name of each variable that stands in `parameter * variable` with this parameter."""
    slots = {positions.index(position) for positions in program.parameters if position in positions}
    for step in program.steps:
        if step.operation != "multiply":
            continue
        first, second = (program.steps[i] for i in step.arguments)
        if first.operation == "parameter" and first.leaf in slots and second.operation in VARIABLES:
            yield str(second.leaf)


def _linear_positions(written: CompiledUtilities) -> tuple[int, ...]:
    """Return a large set of parameters in which V is linear while the others are fixed.

    It is chosen greedily. Parameters that start at 0 and interact with few others come first, so
    that it has the coefficients, and not a scale that multiplies them all.
    """
    partners: list[set[int]] = [set() for _ in written.parameters]
    for program in written.programs:
        for p, q in program.interactions():
            partners[p].add(q)

    def rank(p: int) -> tuple[bool, int]:
        return bool(written.parameters[p].start), len(partners[p])

    linear: set[int] = set()
    for p in sorted(range(len(partners)), key=rank):
        if partners[p].isdisjoint({p, *linear}):
            linear.add(p)
    return tuple(sorted(linear))


def _with_usable_starts(
    utility: FormulaUtility, request: ModelRequest, data: ChoiceData
) -> FormulaUtility:
    """Return the utility with starts at which every V is a number, or refuse it."""
    counts = _count_undefined(utility, request, data)
    if not counts.any():
        return utility
    for start in _FALLBACK_STARTS:
        restarted = replace(utility, fallback=start)
        if not _count_undefined(restarted, request, data).any():
            return restarted
    j = int(counts.argmax())
    raise InputError(
        f"{request.where}: the utility of {data.alternatives[j]} is not a finite number in "
        f"{plural(int(counts[j]), 'case')} where it is available, as after log(0), or boxcox() of "
        "a value below 0. Correct the formula or the availability, or give other starts."
    )


def _count_undefined(utility: FormulaUtility, request: ModelRequest, data: ChoiceData) -> Ints:
    """Count, for each alternative, the cases in which V is not a number at the start."""
    start = ParameterTable(utility.parameters).with_settings(request.settings.fixed, {}).start
    counts = np.zeros(len(data.alternatives), dtype=int)
    for block in data.blocks(utility.width):
        [v], _ = utility.forward(start[None], utility.inputs(data[block]))
        counts += np.count_nonzero(~np.isfinite(v), axis=1)
    return counts

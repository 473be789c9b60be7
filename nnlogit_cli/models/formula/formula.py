"""Utilities that are written out, with named parameters."""

import math
from collections.abc import Iterator, Sequence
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
from nnlogit_cli.models.design_matrix import Design, Layout
from nnlogit_cli.models.formula.autodiff import Evaluation, summed_to, unbroadcast
from nnlogit_cli.models.formula.groups import Group, PersonalFormula, Slopes, where_offered
from nnlogit_cli.models.formula.restrictions import formula_restrictions
from nnlogit_cli.models.mixtures.per_respondent import PersonalUtility
from nnlogit_cli.models.parameters import Parameter, ParameterTable
from nnlogit_cli.models.protocols import Forward, Inputs, Restrictions, Utility
from nnlogit_cli.spec.selection import ModelRequest
from nnlogit_cli.text import plural

_FALLBACK_STARTS = (1.0, 0.5, 0.0, -1.0)


@dataclass(frozen=True)
class Formula(Utility):
    """Its inputs are the availability, then the values of each program's data steps."""

    model: str  # the entry of the spec whose `data.inputs` it reads
    written: CompiledUtilities
    attributes: tuple[int, ...]
    characteristics: tuple[int, ...]
    fallback: float | None = None  # the start, where V is not a number at the usual ones
    kind: ClassVar[str] = "formula"
    reads_rivals: ClassVar[bool] = False
    has_hessian: ClassVar[bool] = True

    @classmethod
    def build(cls, request: ModelRequest, data: ChoiceData) -> "Formula":
        written = data.written[request.key]
        read = {Feature(str(step.leaf)) for step in _steps(written) if step.operation in VARIABLES}
        linear = _linear_positions(written)
        utility = (LinearFormula if len(linear) == len(written.parameters) else Formula)(
            request.key,
            written,
            tuple(a for a, feature in enumerate(data.attributes) if feature in read),
            tuple(c for c, feature in enumerate(data.characteristics) if feature in read),
        )
        return utility if utility.is_linear_in_parameters else _defined(utility, request, data)

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        """A scale or a power starts at 1, and what stands in exp() at 0. The likelihood is concave
        in the linear parameters, so 0 does as well as any start, and is safe in any units."""
        exponents = {p for own in self.written.programs for p in own.parameters_under(["exp"])}

        def row(p: int, declared: Declared) -> Parameter:
            lower = -math.inf if declared.lower is None else declared.lower
            upper = math.inf if declared.upper is None else declared.upper
            starts = (self.fallback, declared.start, float(p not in exponents))
            start = 0.0 if p in self.linear_positions else next(s for s in starts if s is not None)
            return Parameter(declared.name, min(max(start, lower), upper), lower, upper)

        return tuple(row(*pair) for pair in enumerate(self.written.parameters))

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
    def own_inputs(self) -> bool:
        return any(step.operation == "input" for step in _steps(self.written))

    @property
    def width(self) -> int:
        return max(self._layout.slots.size, len(self.written.texts))

    @cached_property
    def _users(self) -> list[list[int]]:
        """The alternatives that have each parameter."""
        found: list[list[int]] = [[] for _ in self.parameters]
        for program in self.written.programs:
            for j, own in zip(program.alternatives, program.parameters, strict=True):
                for p in own:
                    found[p].append(j)
        return found

    @cached_property
    def _layout(self) -> Layout:
        return Layout(self._users, len(self.written.texts))

    def _leaves(self, group: Group, data: ChoiceData) -> dict[int, Floats]:
        def values(step: Step) -> Floats:
            if step.operation == "input":
                return data.inputs[self.model][int(step.leaf), group.rows]
            if step.operation == "attribute":
                return data.x[data.attribute(str(step.leaf)), group.rows]
            return data.z[data.characteristics.index(Feature(str(step.leaf))), None]

        return {i: values(s) for i, s in enumerate(group.program.steps) if s.operation in DATA}

    @np.errstate(all="ignore")
    def inputs(self, data: ChoiceData, dtype: Any = float) -> Inputs:
        found = [data.available]
        for group in self.groups:
            leaves, offered = self._leaves(group, data), data.available[group.rows]
            if not offered.all():  # few functions fail at 1
                leaves = {
                    i: np.where(offered, values, 1.0) if values.shape == offered.shape else values
                    for i, values in leaves.items()
                }
            evaluation = Evaluation(group.program, leaves, ())
            found += [np.asarray(evaluation.value(i), dtype) for i in group.program.data_steps]
        return tuple(found)

    def data_of_groups(self, inputs: Sequence[Floats]) -> Iterator[tuple[Group, dict[int, Floats]]]:
        values = iter(inputs[1:])
        return ((g, {i: next(values) for i in g.program.data_steps}) for g in self.groups)

    def _evaluations(self, theta: Floats, inputs: Inputs) -> list[tuple[Group, Evaluation]]:
        return [
            (group, group.at(theta, {i: unbroadcast(values) for i, values in data.items()}))
            for group, data in self.data_of_groups(inputs)
        ]

    @np.errstate(all="ignore")
    def forward(self, theta: Floats, inputs: Inputs) -> Forward:
        evaluations = self._evaluations(theta, inputs)
        v = np.empty((len(theta), *inputs[0].shape), theta.dtype)
        for group, evaluation in evaluations:
            v[:, group.rows] = evaluation.value()

        @np.errstate(all="ignore")
        def pullback(dv: Floats) -> Floats:
            slope = np.zeros((self.size, len(theta)), theta.dtype)
            for group, evaluation in evaluations:
                for k, own in evaluation.slopes(dv[:, group.rows], summed_to).items():
                    np.add.at(slope, group.positions[k], own[..., 0].T)
            return slope.T

        return where_offered(v, inputs[0]), pullback

    def _design(self, slopes: list[tuple[Group, Slopes]], cases: int, dtype: Any) -> Design:
        columns = np.zeros((*self._layout.slots.shape, cases), dtype)
        for group, by_slot in slopes:
            for k, slope in by_slot.items():
                own = self._layout.columns[group.positions[k]]
                columns[(group.rows, own[0]) if len(own) == 1 else (group.indices, own)] = slope
        return self._layout.design(columns)

    @np.errstate(all="ignore")
    def jacobian(self, theta: Floats, inputs: Inputs) -> Design:
        slopes = [(group, own.slopes()) for group, own in self._evaluations(theta, inputs)]
        return self._design(slopes, inputs[0].shape[-1], theta.dtype)

    @np.errstate(all="ignore")
    def hessian(self, theta: Floats, inputs: Inputs, dv: Floats) -> Floats | float:
        half = np.zeros((self.size, self.size))
        for group, evaluation in self._evaluations(theta, inputs):
            for k, m, totals in evaluation.hessian_parts(dv[group.rows]):
                cells = np.broadcast_arrays(group.positions[k], group.positions[m], totals)[:2]
                np.add.at(half, tuple(cells), totals)
        return half + half.T

    def is_linear_in(self, positions: list[int]) -> bool:
        nonlinear = {p for program in self.written.programs for p, _ in program.interactions()}
        return nonlinear.isdisjoint(positions)

    def personal(
        self, inputs: Inputs, people: int, positions: list[int], theta: Floats
    ) -> PersonalUtility:
        if self.is_linear_in(positions):
            return super().personal(inputs, people, positions, theta)
        by_person = [part.T.reshape(people, -1, len(part), 1) for part in inputs]
        return PersonalFormula(list(self.data_of_groups(by_person)), by_person[0], positions)

    def names_of(self, position: int, data: ChoiceData) -> tuple[str, ...]:
        """The variable that it multiplies, if there is one and only one."""
        found = {name for program in self.written.programs for name in _factors(program, position)}
        return tuple(found) if len(found) == 1 else ()

    def shared_effects(self, data: ChoiceData) -> list[Bools]:
        everyone = range(len(data.alternatives))
        return [np.isin(everyone, self._users[p]) for p in self._layout.shared]

    def widened(self, data: ChoiceData) -> "Formula":
        return replace(self, written=data.written[self.model])

    def restrictions(self, data: ChoiceData) -> Restrictions | None:
        return formula_restrictions(self, data)

    def written_out(self, data: ChoiceData) -> dict[str, str]:
        return dict(zip(data.alternatives, self.written.texts, strict=True))


@dataclass(frozen=True)
class LinearFormula(Formula):
    """Its inputs are the design's columns, then any part of V that has no parameter."""

    kind: ClassVar[str] = "linear formula"
    is_linear_in_parameters: ClassVar[bool] = True

    @cached_property
    def _has_offset(self) -> bool:
        return any(program.has_offset for program in self.written.programs)

    @cached_property
    def is_linear(self) -> bool:
        return not self._has_offset and all(p.degree < 2 for p in self.written.programs)

    def inputs(self, data: ChoiceData, dtype: Any = float) -> Inputs:
        leaves = [(group, self._leaves(group, data)) for group in self.groups]
        columns = self._design([(g, g.columns(own)) for g, own in leaves], len(data), dtype).columns
        if not self._has_offset:
            return (columns,)
        offset = np.empty(data.available.shape, dtype)
        for group, own in leaves:
            offset[group.rows] = group.at(np.zeros(self.size), own).value()
        return columns, offset

    def jacobian(self, theta: Floats, inputs: Inputs) -> Design:
        return self._layout.design(inputs[0])

    def centred(self, inputs: Inputs, choice: Ints) -> Inputs:
        self._layout.design(inputs[0]).centre(choice)
        return inputs

    def forward(self, theta: Floats, inputs: Inputs) -> Forward:
        v, pullback = self.jacobian(theta, inputs).forward(theta)
        return (v + inputs[1] if self._has_offset else v), pullback

    def hessian(self, theta: Floats, inputs: Inputs, dv: Floats) -> float:
        return 0.0


def _steps(written: CompiledUtilities) -> Iterator[Step]:
    return (step for program in written.programs for step in program.steps)


def _factors(program: Program, position: int) -> Iterator[str]:
    slots = {own.index(position) for own in program.parameters if position in own}
    for step in program.steps:
        if step.operation == "multiply":
            first, second = (program.steps[i] for i in step.arguments)
            if first.operation == "parameter" and first.leaf in slots:
                yield from [str(second.leaf)] * (second.operation in VARIABLES)


def _linear_positions(written: CompiledUtilities) -> tuple[int, ...]:
    """Many parameters in which V is linear while the others are held: the coefficients, and not
    the scale that multiplies them all."""
    partners: list[set[int]] = [set() for _ in written.parameters]
    for program in written.programs:
        for p, q in program.interactions():
            partners[p].add(q)
    found: set[int] = set()
    ranks = [(bool(d.start), len(own)) for d, own in zip(written.parameters, partners, strict=True)]
    for p in sorted(range(len(ranks)), key=ranks.__getitem__):
        if partners[p].isdisjoint({p, *found}):
            found.add(p)
    return tuple(sorted(found))


def _defined(utility: Formula, request: ModelRequest, data: ChoiceData) -> Formula:
    """With starts at which every V is a number."""
    faults = _undefined(utility, request, data)
    if not faults.any():
        return utility
    for value in _FALLBACK_STARTS:
        if not _undefined(other := replace(utility, fallback=value), request, data).any():
            return other
    j = int(faults.argmax())
    raise InputError(
        f"{request.where}: the utility of {data.alternatives[j]} is not a finite number in "
        f"{plural(int(faults[j]), 'case')} where it is available, as after log(0), or boxcox() of "
        "a value below 0. Correct the formula or the availability, or give other starts."
    )


def _undefined(utility: Formula, request: ModelRequest, data: ChoiceData) -> Ints:
    """(J,): the cases in which V is not a number at the start."""
    start = ParameterTable(utility.parameters).with_settings(request.settings.fixed, {}).start
    runs = (data[run] for run in data.blocks(utility.width))
    values = (utility.forward(start[None], utility.inputs(block))[0][0] for block in runs)
    return np.sum([np.count_nonzero(~np.isfinite(v), axis=1) for v in values], axis=0)

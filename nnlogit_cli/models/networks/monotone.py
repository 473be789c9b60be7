"""A network for each alternative that obeys the spec's signs by construction.

    V_j = b.x_j + c_j.z + constant_j + v_j . bend(W_j (steps(x_j, z), x_j) + t_j)

x are the attributes after their curves. `steps` turns each variable into a few smooth steps between
its quantiles, and `bend` is a smooth min(h, 0) or max(h, 0); all three increase. Signed attributes
are flipped so that more is better. Their weights in W, and all of v, are at least 0, and their b
has a floor above 0. So each signed marginal utility has its sign at every input and never vanishes.
A step that reads a rival's attribute falls instead.

The utility is the mean of an ensemble of such networks, its members. In shapes, A is the number of
attributes, D that of the columns of W, and E that of the distinct steps.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, ClassVar

import numpy as np

from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.networks import monotone_inputs
from nnlogit_cli.models.networks.preparation import Preparation
from nnlogit_cli.models.networks.rivals import Rivals
from nnlogit_cli.models.networks.steps import FLAT, Step, steps_of
from nnlogit_cli.models.parameters import Parameter
from nnlogit_cli.models.protocols import Forward, Inputs, Utility
from nnlogit_cli.models.variables import Shapes, filled, pack, rows_in_use, total_size, unpack
from nnlogit_cli.spec.model_settings import MonotoneSettings
from nnlogit_cli.spec.selection import ModelRequest

NODES = 16
_RIVALS_COMPLEXITY = 150  # the verdict ranks a network that reads rivals after one that does not
# The ridge penalties that are not tuned.
_THRESHOLD_PENALTY = 0.1  # on t
_OUTPUT_PENALTY = 3.0  # on v
_CURVE_PENALTY = 2.0  # on the columns of W that read the attributes themselves


@dataclass(frozen=True)
class Monotone(Utility):
    """Its inputs are each alternative's attributes, the characteristics, then those of `rivals`."""

    nodes: int
    members: int
    attributes: tuple[int, ...]
    characteristics: tuple[int, ...]
    signs: tuple[int, ...]  # of the attributes
    centres: tuple[float, ...]  # of the inputs
    scales: tuple[float, ...]  # of the inputs; negative where the sign is
    steps: tuple[tuple[Step, ...], ...]  # for each alternative, padded with flat ones
    preparation: Preparation = field(default_factory=Preparation)
    step_height: float = 0.6
    rounding: float = 0.5  # of the corner of a bend
    reads_curves: bool = False  # the nodes read the attributes themselves, beside their steps
    rivals: Rivals | None = None
    networks: tuple[int, ...] = ()  # each alternative's, where some share network 0; () if none do
    kind: ClassVar[str] = "monotone"
    family: ClassVar[str] = "monotone"
    complexity: ClassVar[float] = 100
    method: ClassVar[str] = "monotone"
    has_errors: ClassVar[bool] = False
    counts_parameters: ClassVar[bool] = False
    keeps_signs: ClassVar[bool] = True
    is_chosen_by_data: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.rivals:  # it is no property, since the registry reads it from the class
            object.__setattr__(self, "complexity", _RIVALS_COMPLEXITY)

    @classmethod
    def build(cls, request: ModelRequest, data: ChoiceData) -> "Monotone":
        preparation = Preparation.of(data)
        network = cls.from_prepared(request, preparation.applied(data))
        return replace(network, preparation=preparation)

    @classmethod
    def from_prepared(cls, request: ModelRequest, data: ChoiceData) -> "Monotone":
        """Build one member, for data to which a `Preparation` has been applied already."""
        settings = request.without_sign_breaking().settings_as(MonotoneSettings)
        attributes, characteristics = rows_in_use(data, settings, every_level=True)
        signs = tuple(request.signs.get(data.attributes[a].name, 0) for a in attributes)
        is_sharing = data.is_slot | monotone_inputs.must_share_network(request, data, attributes)
        groups = [[j] for j in np.flatnonzero(~is_sharing).tolist()]
        if is_sharing.any():
            groups.insert(0, np.flatnonzero(is_sharing).tolist())

        observed = monotone_inputs.observed_values(data, groups, attributes, characteristics)
        centres = [float(values.mean()) for values in observed]
        scales = monotone_inputs.input_scales(observed, signs, len(groups))
        steps_by_input = [
            steps_of(row, (values - centres[row]) * scales[row], is_sharp=settings.rivals)
            for row, values in enumerate(observed)
        ]
        steps = monotone_inputs.steps_by_network(steps_by_input, len(groups), len(attributes))
        rivals = Rivals.of(request, data, attributes) if settings.rivals else None
        if rivals:
            rival_steps = rivals.steps(data, attributes, steps_by_input)
            steps = [first + second for first, second in zip(steps, rival_steps, strict=True)]
        network = cls(  # so far, with one alternative for each group
            nodes=request.nodes or NODES,
            members=1,
            attributes=attributes,
            characteristics=characteristics,
            signs=signs,
            centres=tuple(centres),
            scales=tuple(scales),
            steps=monotone_inputs.padded(steps),
            reads_curves=True,
            rivals=rivals,
        )
        if not is_sharing.any():
            return network
        return network._with_alternatives(np.where(is_sharing, 0, np.cumsum(~is_sharing)))

    def _with_alternatives(self, originals: Ints) -> "Monotone":
        """Return the utility whose alternative j shares the network of this one's originals[j]."""
        attributes = len(self.attributes)
        inputs = [original * attributes + a for original in originals for a in range(attributes)]
        inputs += range(self._attribute_inputs, len(self.scales))

        def renumbered(step: Step, j: int) -> Step:
            if step == FLAT:
                return step
            if step.row < self._attribute_inputs:
                return step._replace(row=j * attributes + step.row % attributes)
            return step._replace(
                row=step.row - self._attribute_inputs + len(originals) * attributes
            )

        return replace(
            self,
            centres=tuple(self.centres[i] for i in inputs),
            scales=tuple(self.scales[i] for i in inputs),
            steps=tuple(
                tuple(renumbered(step, j) for step in self.steps[original])
                for j, original in enumerate(originals)
            ),
            networks=tuple(self._network_of[originals].tolist()),
        )

    def as_linear(self, request: ModelRequest, data: ChoiceData, **changes: Any) -> ModelRequest:
        if self.networks and not any(self.networks):  # all the alternatives share one network
            characteristics = (feature.variable for feature in data.characteristics)
            changes |= {"constants": False, "drop": (*request.settings.drop, *characteristics)}
        return request.as_linear(**changes)

    def with_more_slots(self, data: ChoiceData) -> "Monotone | None":
        if not self.networks:
            return None
        added = len(data.alternatives) - self._alternatives
        return self._with_alternatives(np.pad(range(self._alternatives), (0, added)))

    @property
    def reads_rivals(self) -> bool:
        return self.rivals is not None

    @property
    def _alternatives(self) -> int:
        return len(self.steps)

    @property
    def _attribute_inputs(self) -> int:
        """The number of inputs that are attributes, J * A."""
        return len(self.steps) * len(self.attributes)

    @cached_property
    def _network_of(self) -> Ints:
        """Each alternative's network, (J,)."""
        return np.array(self.networks or range(self._alternatives))

    @cached_property
    def _first_alternatives(self) -> Ints:
        """The first alternative that uses each network."""
        return np.unique(self._network_of, return_index=True)[1]

    @cached_property
    def shapes(self) -> Shapes:
        """The shapes of one member's parameters."""
        networks, columns = self._input_of_column.shape
        return [
            (1, 1, len(self.attributes)),  # b
            (networks, 1, len(self.characteristics)),  # c
            (networks, 1, 1),  # the constants
            (networks, self.nodes, columns),  # W
            (networks, self.nodes, 1),  # t
            (networks, 1, self.nodes),  # v
        ]

    @property
    def hidden_part(self) -> slice:
        """Where W and t are among one member's parameters: after the linear ones, and before v."""
        return slice(total_size(self.shapes[:3]), total_size(self.shapes[:5]))

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return (Parameter("members", shape=(self.members, total_size(self.shapes))),)

    @property
    def width(self) -> int:
        return self._alternatives * (self.members * self.nodes + len(self.steps[0]) // 8 + 1)

    @cached_property
    def _distinct_steps(self) -> tuple[Ints, Floats, Ints]:
        """The distinct steps, as arrays, so that each is computed once.

        The arrays are each one's input (E,), its middle, steepness and mean (3, E, 1), and the
        steps that each alternative reads (J, steps).
        """
        index = {step: e for e, step in enumerate(dict.fromkeys(chain(*self.steps)))}
        table = np.array(list(index)).reshape(-1, 4).T
        read = np.array([[index[step] for step in steps] for steps in self.steps], dtype=int)
        return table[0].astype(int), np.ascontiguousarray(table[1:, :, None]), read

    @cached_property
    def _input_of_column(self) -> Ints:
        """The input behind each column of W, (networks, D)."""
        step_inputs, _, read = self._distinct_steps
        curves = len(self.attributes) if self.reads_curves else 0
        curve_inputs = np.arange(len(read) * curves).reshape(len(read), curves)
        return np.hstack([step_inputs[read], curve_inputs])[self._first_alternatives]

    def penalties(self, on_attributes: float, on_characteristics: float) -> Floats:
        """Return the ridge penalty of each of one member's parameters, given the two tuned ones."""
        inputs = self._input_of_column
        is_characteristic = (self._attribute_inputs <= inputs) & (inputs < len(self.scales))
        on_w = np.where(is_characteristic, on_characteristics, on_attributes)
        on_w[:, len(self.steps[0]) :] = _CURVE_PENALTY
        on_linear = (0, on_characteristics, 0)
        return filled(self.shapes, *on_linear, on_w[:, None], _THRESHOLD_PENALTY, _OUTPUT_PENALTY)

    def lower_bounds(self, floors: Floats) -> Floats:
        """Return the bounds on one member that make the signs hold, given each signed b's floor."""
        signs = [*self.signs * self._alternatives, *[0] * len(self.characteristics)]
        if self.rivals:
            signs += self.rivals.signs
        is_signed = np.array(signs) != 0
        on_w = np.where(is_signed[self._input_of_column], 0, -np.inf)[:, None]
        on_b = np.where(np.array(self.signs) != 0, floors, -np.inf)
        return filled(self.shapes, on_b, -np.inf, -np.inf, on_w, -np.inf, 0)

    def from_linear(self, linear: Utility, beta: Floats) -> Floats:
        """Return the parameters at which one member equals this linear utility."""
        theta = np.zeros(total_size(self.shapes))
        b, c, constants = (part[:, 0] for part in unpack(theta, self.shapes)[:3])
        for term, value in zip(linear.linear_terms, beta, strict=True):
            network = self._network_of[term.alternative or 0]
            if term.source == "attribute":
                a = self.attributes.index(term.row)
                b[0, a] = value / self.scales[a]
                centres = np.array(self.centres[a : self._attribute_inputs : len(self.attributes)])
                constants[:, 0] += value * centres[self._first_alternatives]
            elif term.source == "characteristic":
                k = self.characteristics.index(term.row)
                c[network, k] = value / self.scales[self._attribute_inputs + k]
                constants[network] += value * self.centres[self._attribute_inputs + k]
            else:
                constants[network] += value
        return theta

    def inputs(self, data: ChoiceData, dtype: Any = float) -> Inputs:
        data = self.preparation.applied(data)
        x = data.x[list(self.attributes)].transpose(1, 0, 2)
        z = data.z[list(self.characteristics)]
        u = np.vstack([x.reshape(self._attribute_inputs, len(data)), z])
        u -= np.array(self.centres)[:, None]
        u *= np.array(self.scales)[:, None]
        u[: self._attribute_inputs] *= np.repeat(data.available, len(self.attributes), axis=0)
        if self.rivals:
            u = np.vstack([u, self.rivals.inputs(data)])
        return (np.ascontiguousarray(u, dtype),)

    def _features(self, u: Floats, x: Floats) -> Floats:
        """Return what each alternative's nodes read, with a 1 for thresholds: (J, D + 1, n)."""
        step_inputs, table, read = self._distinct_steps
        middle, steepness, mean = table.astype(u.dtype)
        steps = u[step_inputs]
        steps -= middle
        steps *= steepness
        np.tanh(steps, out=steps)
        steps -= mean
        steps *= self.step_height
        curves = [x] if self.reads_curves else []
        ones = np.ones((len(x), 1, u.shape[-1]), u.dtype)
        return np.concatenate([steps[read], *curves, ones], axis=1)

    def forward(self, theta: Floats, inputs: Inputs) -> Forward:
        """Work with alternatives on the first axis, so one product serves all members and sets."""
        [u] = inputs
        alternatives, sets, cases = self._alternatives, len(theta), u.shape[-1]
        all_members = sets * self.members
        unpacked = unpack(theta.reshape(all_members, -1), self.shapes)
        b, *by_network = (part.swapaxes(0, 1) for part in unpacked)
        if self.networks:
            by_network = [part[self._network_of] for part in by_network]
        c, constants, w, t, v = by_network
        x = u[: self._attribute_inputs].reshape(alternatives, len(self.attributes), cases)
        z = u[self._attribute_inputs : len(self.scales)]
        features = self._features(u, x)

        # bend(h) = (h + root) / 2, with root = +-sqrt(h^2 + rounding). Its slope is bend / root.
        h = np.concatenate([w, t], axis=-1).reshape(alternatives, -1, features.shape[1]) @ features
        h = h.reshape(alternatives, all_members, self.nodes, cases)
        root = np.square(h)
        root += self.rounding
        np.sqrt(root, out=root)
        np.negative(root[:, :, ::2], out=root[:, :, ::2])  # concave and convex nodes by turns
        h += root  # now twice the node's value
        by_member = b[:, :, 0] @ x + c[:, :, 0] @ z + constants[:, :, 0] + ((0.5 * v) @ h)[:, :, 0]

        def pullback(dv: Floats) -> Floats:
            d_member = np.repeat(dv.swapaxes(0, 1) / self.members, self.members, axis=1)
            d_nodes = np.divide(h, root, out=root)
            d_nodes *= d_member[:, :, None]
            d_hidden = d_nodes.reshape(alternatives, -1, cases) @ features.mT
            d_hidden = d_hidden.reshape(*d_nodes.shape[:3], features.shape[1])
            d_hidden *= 0.5 * v.mT
            d_b = (d_member @ x.mT).sum(axis=0, keepdims=True)
            d_by_network = [
                d_member @ z.T,  # c
                d_member.sum(axis=-1),  # the constants
                d_hidden[..., :-1],  # W
                d_hidden[..., -1],  # t
                0.5 * (h @ d_member[..., None]),  # v
            ]
            if self.networks:  # sum over the alternatives that share a network
                uses = np.equal.outer(range(len(self._first_alternatives)), self.networks)
                uses = uses.astype(d_member.dtype)
                d_by_network = [np.tensordot(uses, part, 1) for part in d_by_network]
            return pack(*(part.swapaxes(0, 1) for part in (d_b, *d_by_network))).reshape(sets, -1)

        utilities = by_member.reshape(alternatives, sets, self.members, cases).mean(axis=2)
        return self.preparation.in_data_order((utilities.swapaxes(0, 1), pullback))

    def written_out(self, data: ChoiceData) -> dict[str, str]:
        read = self.variables_in_words(data) + (", and on its rivals'" if self.rivals else "")
        sharers = "rows" if data.is_slot.any() else "alternatives"
        whose = f"that the {sharers} share" if self.networks else "for each alternative"
        return {"": f"a monotone network {whose}, on {read}"}

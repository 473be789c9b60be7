"""A network for each alternative that obeys the spec's signs by construction.

    V_j = b.x_j + c_j.z + constant_j + v_j . bend(W_j (steps(x_j, z), x_j) + t_j)

x are the attributes after their curves. `steps` turns each variable into a few smooth steps between
its quantiles, and `bend` is a smooth min(p, 0) or max(p, 0); all three increase. Signed attributes
are flipped so that more is better. Their weights in W, and all of v, are at least 0, and their b
has a floor above 0. So each signed slope has its sign at every input and never vanishes. A step
that reads a rival's attribute falls instead. The utility is the mean of several such members.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, ClassVar

import numpy as np

from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models import variables as parts
from nnlogit_cli.models.networks.preparation import Preparation
from nnlogit_cli.models.networks.rivals import Rivals
from nnlogit_cli.models.networks.steps import FLAT, Step, steps_of
from nnlogit_cli.models.parameters import Parameter
from nnlogit_cli.models.protocols import Forward, Inputs, Utility
from nnlogit_cli.models.variables import Shapes
from nnlogit_cli.spec.model_settings import MonotoneSettings
from nnlogit_cli.spec.selection import ModelRequest

NODES = 16
_RIVALS_COMPLEXITY = 150
_THRESHOLD_PENALTY, _OUTPUT_PENALTY, _CURVE_PENALTY = 0.1, 3.0, 2.0


@dataclass(frozen=True)
class Monotone(Utility):
    """The inputs are each alternative's attributes, then the characteristics: J * A + C rows.

    Those of `rivals` follow.
    """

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
    networks: tuple[int, ...] = ()  # of each row, where some share the first; () if none do
    kind: ClassVar[str] = "monotone"
    family: ClassVar[str] = "monotone"
    complexity: ClassVar[float] = 100
    method: ClassVar[str] = "monotone"
    has_errors: ClassVar[bool] = False
    counts_parameters: ClassVar[bool] = False
    keeps_signs: ClassVar[bool] = True

    @classmethod
    def build(cls, request: ModelRequest, data: ChoiceData) -> "Monotone":
        preparation = Preparation.of(data)
        return replace(cls.on(request, preparation.applied(data)), preparation=preparation)

    @classmethod
    def on(cls, request: ModelRequest, data: ChoiceData) -> "Monotone":
        """For data that are prepared already."""
        settings = request.without_left_out().settings_as(MonotoneSettings)
        attributes, characteristics = parts.rows_in_use(data, settings, every_level=True)
        signs = tuple(request.signs.get(data.attributes[a].name, 0) for a in attributes)
        shares = data.is_slot | _must_share(request, data, attributes)
        places = np.flatnonzero(shares).tolist()
        owners = [places] * bool(places) + [[j] for j in np.flatnonzero(~shares)]
        count, size = len(owners), len(attributes)
        seen = [data.x[a, own][data.available[own]] for own in owners for a in attributes]
        seen = [v if len(v) else np.zeros(1) for v in (*seen, *data.z[list(characteristics)])]
        spreads = [max(map(_spread, seen[a : count * size : size])) or 1.0 for a in range(size)]
        scales = [(sign or 1) / spread for sign, spread in zip(signs, spreads, strict=True)] * count
        scales += [1 / (2 * _spread(values) or 1.0) for values in seen[count * size :]]
        centres = [float(values.mean()) for values in seen]
        scaled = [(v - centres[i]) * scales[i] for i, v in enumerate(seen)]
        made = [steps_of(i, v, is_sharp=settings.rivals) for i, v in enumerate(scaled)]
        own = [made[j * size : (j + 1) * size] + made[count * size :] for j in range(count)]
        flat = [[step for steps in listed for step in steps] for listed in own]
        rivals = Rivals.of(request, data, attributes) if settings.rivals else None
        if rivals:
            flat = [a + b for a, b in zip(flat, rivals.steps(data, attributes, made), strict=True)]
        longest = max(map(len, flat))
        padded = tuple((*steps, *[FLAT] * (longest - len(steps))) for steps in flat)
        used = (attributes, characteristics, signs, tuple(centres), tuple(scales))
        plain = cls(request.nodes or NODES, 1, *used, padded, reads_curves=True, rivals=rivals)
        return plain._on_rows(np.cumsum(~shares) * ~shares) if places else plain

    def _on_rows(self, rows: Ints) -> "Monotone":
        """With these rows in place of its own. Repeats of a row share its network."""
        size, first = len(self.attributes), len(self.steps) * len(self.attributes)
        inputs = [j * size + a for j in rows for a in range(size)]
        inputs += range(first, len(self.scales))

        def moved(step: Step, j: int) -> Step:
            row = step[0]
            at = j * size + row % size if row < first else row - first + len(rows) * size
            return step if step == FLAT else (at, *step[1:])

        return replace(
            self,
            centres=tuple(self.centres[i] for i in inputs),
            scales=tuple(self.scales[i] for i in inputs),
            steps=tuple(tuple(moved(s, j) for s in self.steps[k]) for j, k in enumerate(rows)),
            networks=tuple(self._networks[rows].tolist()),
        )

    def as_linear(self, request: ModelRequest, data: ChoiceData, **changes: Any) -> ModelRequest:
        if self.networks and not any(self.networks):
            personal = (feature.variable for feature in data.characteristics)
            changes |= {"constants": False, "drop": (*request.settings.drop, *personal)}
        return request.as_linear(**changes)

    def widened(self, data: ChoiceData) -> "Monotone | None":
        if not (count := len(self.networks)):
            return None
        return self._on_rows(np.pad(range(count), (0, len(data.alternatives) - count)))

    @cached_property
    def _networks(self) -> Ints:
        return np.array(self.networks or range(len(self.steps)))

    @cached_property
    def _leaders(self) -> Ints:
        """A row of each network."""
        return np.unique(self._networks, return_index=True)[1]

    @property
    def reads_rivals(self) -> bool:
        return self.rivals is not None

    def __post_init__(self) -> None:
        if self.rivals:  # the registry reads the class's own, before there is an instance
            object.__setattr__(self, "complexity", _RIVALS_COMPLEXITY)

    @cached_property
    def shapes(self) -> Shapes:
        """b, c, the constants, W, t and v of one member."""
        count, nodes, steps = len(self._leaders), self.nodes, self._rows.shape[1]
        linear = [
            (1, 1, len(self.attributes)),
            (count, 1, len(self.characteristics)),
            (count, 1, 1),
        ]
        return [*linear, (count, nodes, steps), (count, nodes, 1), (count, 1, nodes)]

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return (Parameter("members", shape=(self.members, parts.count(self.shapes))),)

    @property
    def width(self) -> int:
        return len(self.steps) * (self.members * self.nodes + len(self.steps[0]) // 8 + 1)

    @cached_property
    def _table(self) -> tuple[Ints, Floats, Ints]:
        """Each distinct step's input (E,), and its middle, steepness and mean (3, E, 1). Then which
        of them each alternative reads (J, D)."""
        distinct = {step: e for e, step in enumerate(dict.fromkeys(chain(*self.steps)))}
        table = np.array(list(distinct)).reshape(-1, 4).T
        read = np.array([[distinct[step] for step in own] for own in self.steps], dtype=int)
        return table[0].astype(int), np.ascontiguousarray(table[1:, :, None]), read

    @cached_property
    def _rows(self) -> Ints:
        """(networks, D): the input behind each column of W."""
        inputs, _, read = self._table
        size = len(self.attributes) if self.reads_curves else 0
        own = np.arange(len(read) * size).reshape(len(read), size)
        return np.hstack([inputs[read], own])[self._leaders]

    def penalty(self, attributes: float, characteristics: float) -> Floats:
        first = len(self.steps) * len(self.attributes)
        is_characteristic = (first <= self._rows) & (self._rows < len(self.scales))
        weights = np.where(is_characteristic, characteristics, attributes)
        weights[:, len(self.steps[0]) :] = _CURVE_PENALTY
        hidden = weights[:, None], _THRESHOLD_PENALTY, _OUTPUT_PENALTY
        return parts.spread(self.shapes, 0, characteristics, 0, *hidden)

    def lower(self, floors: Floats) -> Floats:
        """The bounds that make the signs hold, given the least b of each attribute."""
        signs = [*self.signs * len(self.steps), *[0] * len(self.characteristics)]
        signed = np.array(signs + (self.rivals.signs if self.rivals else [])) != 0
        weights = np.where(signed[self._rows], 0, -np.inf)[:, None]
        slopes = np.where(np.array(self.signs) != 0, floors, -np.inf)
        return parts.spread(self.shapes, slopes, -np.inf, -np.inf, weights, -np.inf, 0)

    def from_linear(self, linear: Utility, beta: Floats) -> Floats:
        """One member's parameters that give this linear utility."""
        theta = np.zeros(parts.count(self.shapes))
        count, size = len(self.steps), len(self.attributes)
        b, c, constants = (part[:, 0] for part in parts.unpack(theta, self.shapes)[:3])
        for term, value in zip(linear.linear_terms, beta, strict=True):
            own = self._networks[term.alternative or 0]
            if term.source == "attribute":
                a = self.attributes.index(term.row)
                b[0, a] = value / self.scales[a]
                centres = np.array(self.centres[a : count * size : size])
                constants[:, 0] += value * centres[self._leaders]
            elif term.source == "characteristic":
                k = self.characteristics.index(term.row)
                c[own, k] = value / self.scales[count * size + k]
                constants[own] += value * self.centres[count * size + k]
            else:
                constants[own] += value
        return theta

    def inputs(self, data: ChoiceData, dtype: Any = float) -> Inputs:
        data, count, size = self.preparation.applied(data), len(self.steps), len(self.attributes)
        x = data.x[list(self.attributes)].transpose(1, 0, 2).reshape(count * size, len(data))
        u = np.vstack([x, data.z[list(self.characteristics)]])
        u -= np.array(self.centres)[:, None]
        u *= np.array(self.scales)[:, None]
        u[: count * size] *= np.repeat(data.available, size, axis=0)
        if self.rivals:
            u = np.vstack([u, self.rivals.inputs(data)])
        return (np.ascontiguousarray(u, dtype),)

    def _features(self, u: Floats, x: Floats) -> Floats:
        """(J, D + 1, n): what each alternative's nodes read, and a 1 for their thresholds."""
        inputs, shapes, read = self._table
        middle, steepness, mean = shapes.astype(u.dtype)
        e = u[inputs]
        e -= middle
        e *= steepness
        np.tanh(e, out=e)
        e -= mean
        e *= self.step_height
        own = [x] if self.reads_curves else []
        return np.concatenate([e[read], *own, np.ones((len(x), 1, u.shape[-1]), u.dtype)], axis=1)

    def forward(self, theta: Floats, inputs: Inputs) -> Forward:
        """Alternatives are on the first axis, so that one product serves all members and sets."""
        [u], count, size = inputs, len(self.steps), len(self.attributes)
        sets, cases, each = len(theta), u.shape[-1], len(theta) * self.members
        unpacked = parts.unpack(theta.reshape(each, -1), self.shapes)
        b, *others = (part.swapaxes(0, 1) for part in unpacked)
        c, constants, w, t, v = (p[self._networks] for p in others) if self.networks else others
        x, z = u[: count * size].reshape(count, size, cases), u[count * size : len(self.scales)]
        e = self._features(u, x)
        h = np.concatenate([w, t], axis=-1).reshape(count, -1, e.shape[1]) @ e
        h = h.reshape(count, each, self.nodes, cases)
        root = np.square(h)
        root += self.rounding
        np.sqrt(root, out=root)
        np.negative(root[:, :, ::2], out=root[:, :, ::2])  # concave and convex nodes by turns
        h += root  # twice the node's value; the node's slope is h / (2 root)
        members = b[:, :, 0] @ x + c[:, :, 0] @ z + constants[:, :, 0] + ((0.5 * v) @ h)[:, :, 0]

        def pullback(dv: Floats) -> Floats:
            r = np.repeat(dv.swapaxes(0, 1) / self.members, self.members, axis=1)
            q = np.divide(h, root, out=root)
            q *= r[:, :, None]
            hidden = (q.reshape(count, -1, cases) @ e.mT).reshape(*q.shape[:3], e.shape[1])
            hidden *= 0.5 * v.mT
            linear = (r @ x.mT).sum(axis=0, keepdims=True), r @ z.T, r.sum(axis=-1)
            slopes = [*linear, hidden[..., :-1], hidden[..., -1], 0.5 * (h @ r[..., None])]
            if self.networks:
                sums = np.equal.outer(range(len(self._leaders)), self.networks).astype(r.dtype)
                slopes = slopes[:1] + [np.tensordot(sums, part, 1) for part in slopes[1:]]
            return parts.pack(*(part.swapaxes(0, 1) for part in slopes)).reshape(sets, -1)

        utilities = members.reshape(count, sets, self.members, cases).mean(axis=2).swapaxes(0, 1)
        return self.preparation.restored((utilities, pullback))

    def written_out(self, data: ChoiceData) -> dict[str, str]:
        read = self.variables_in_words(data) + (", and on its rivals'" if self.rivals else "")
        sharers = "rows" if data.is_slot.any() else "alternatives"
        whose = f"that the {sharers} share" if self.networks else "for each alternative"
        return {"": f"a monotone network {whose}, on {read}"}


def _must_share(request: ModelRequest, data: ChoiceData, attributes: tuple[int, ...]) -> bool:
    """A slope is wanted of an attribute that differs only between alternatives, as a zone's size
    does. A constant or a network for each would hide that slope, so they all share one.

    The slope then takes in whatever else sets the alternatives apart, so the spec must have chosen
    to do without constants. Otherwise the attribute is refused, as collinear with them.
    """
    settings = request.settings_as(MonotoneSettings)
    if settings.rivals or settings.random or settings.ordered or data.is_slot.any():
        return False
    hidden = set()
    for a in attributes:
        if data.attributes[a].variable in request.traded and data.attributes[a].level is None:
            offers = [x[own] for x, own in zip(data.x[a], data.available, strict=True) if own.any()]
            if not any(map(np.ptp, offers)) and np.ptp([x[0] for x in offers]):
                hidden.add(data.attributes[a].variable)
    return bool(hidden) and hidden <= set(request.without_constants)


def _spread(values: Floats) -> float:
    """The standard deviation; for two values, half their distance, however rare one is."""
    low, high = values.min(), values.max()
    return float((high - low) / 2 if ((values == low) | (values == high)).all() else values.std())

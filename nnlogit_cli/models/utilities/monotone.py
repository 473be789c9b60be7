"""A network for each alternative that obeys the spec's signs by construction.

    V_j = b.x_j + c_j.z + constant_j + v_j . bend(W_j steps(x_j, z) + t_j)

`steps` turns each variable into a few smooth steps between its quantiles, and `bend` is a smooth
min(p, 0) or max(p, 0); both increase. Signed attributes are flipped so that more is better. Their
weights in W, and all of v, are at least 0, and their b has a floor above 0. So each signed slope
has its sign at every input and never vanishes. The utility is the mean of several such members.
"""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.parameters import Parameter
from nnlogit_cli.models.protocols import Forward, Inputs, Utility
from nnlogit_cli.models.utilities import parts
from nnlogit_cli.models.utilities.linear import Linear
from nnlogit_cli.models.utilities.parts import Shapes
from nnlogit_cli.models.utilities.preparation import Preparation
from nnlogit_cli.spec.selection import Request

NODES = 8
_QUANTILES = (1 - np.cos(np.linspace(0, np.pi, 9))) / 2  # closer together in the tails
_THRESHOLD_PENALTY, _OUTPUT_PENALTY = 0.1, 3.0

Step = tuple[int, float, float, float]  # its input, middle, steepness and mean


@dataclass(frozen=True)
class Monotone(Utility):
    """The inputs are each alternative's attributes, then the characteristics: J * A + C rows."""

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
    kind: ClassVar[str] = "monotone"
    family: ClassVar[str] = "monotone"
    complexity: ClassVar[float] = 100
    method: ClassVar[str] = "monotone"
    has_errors: ClassVar[bool] = False
    counts_parameters: ClassVar[bool] = False

    @classmethod
    def build(cls, request: Request, data: ChoiceData) -> "Monotone":
        preparation = Preparation.of(data)
        data = preparation.applied(data)
        settings = request.without_left_out().settings
        attributes, characteristics = parts.rows_in_use(data, settings, every_level=True)
        signs = [request.signs.get(data.attributes[a].name, 0) for a in attributes]
        count, size = len(data.alternatives), len(attributes)
        seen = [data.x[a, j][data.available[j]] for j in range(count) for a in attributes]
        seen = [v if len(v) else np.zeros(1) for v in (*seen, *data.z[list(characteristics)])]
        spreads = [max(map(_spread, seen[a : count * size : size])) or 1.0 for a in range(size)]
        scales = [(sign or 1) / spread for sign, spread in zip(signs, spreads, strict=True)] * count
        scales += [1 / (2 * _spread(values) or 1.0) for values in seen[count * size :]]
        centres = [float(values.mean()) for values in seen]
        made = [_steps(i, (v - centres[i]) * scales[i]) for i, v in enumerate(seen)]
        own = [made[j * size : (j + 1) * size] + made[count * size :] for j in range(count)]
        flat = [[step for steps in listed for step in steps] for listed in own]
        longest = max(map(len, flat))
        padded = tuple((*steps, *[(0, 0.0, 0.0, 0.0)] * (longest - len(steps))) for steps in flat)
        used = (attributes, characteristics, tuple(signs), tuple(centres), tuple(scales))
        return cls(request.nodes or NODES, 1, *used, padded, preparation)

    @cached_property
    def shapes(self) -> Shapes:
        """b, c, the constants, W, t and v of one member."""
        count, nodes, steps = len(self.steps), self.nodes, len(self.steps[0])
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
    def _table(self) -> tuple[Ints, Floats]:
        """Each step's input (J, D), and its middle, steepness and mean (3, J, D, 1)."""
        table = np.array(self.steps).reshape(len(self.steps), -1, 4).transpose(2, 0, 1)
        return table[0].astype(int), np.ascontiguousarray(table[1:, ..., None])

    def penalty(self, attributes: float, characteristics: float) -> Floats:
        reads_attribute = self._table[0] < len(self.steps) * len(self.attributes)
        weights = np.where(reads_attribute, attributes, characteristics)[:, None]
        return parts.spread(
            self.shapes, 0, characteristics, 0, weights, _THRESHOLD_PENALTY, _OUTPUT_PENALTY
        )

    def lower(self, floors: Floats) -> Floats:
        """The bounds that make the signs hold, given the least b of each attribute."""
        signed = np.array([*self.signs * len(self.steps), *[0] * len(self.characteristics)]) != 0
        weights = np.where(signed[self._table[0]], 0, -np.inf)[:, None]
        slopes = np.where(np.array(self.signs) != 0, floors, -np.inf)
        return parts.spread(self.shapes, slopes, -np.inf, -np.inf, weights, -np.inf, 0)

    def from_linear(self, linear: Linear, beta: Floats) -> Floats:
        """One member's parameters that give this linear utility."""
        theta, count, size = (
            np.zeros(parts.count(self.shapes)),
            len(self.steps),
            len(self.attributes),
        )
        b, c, constants = (part[:, 0] for part in parts.unpack(theta, self.shapes)[:3])
        for term, value in zip(linear.terms, beta, strict=True):
            if term.source == "attribute":
                a = self.attributes.index(term.row)
                b[0, a] = value / self.scales[a]
                constants[:, 0] += value * np.array(self.centres[a : count * size : size])
            elif term.source == "characteristic":
                k = self.characteristics.index(term.row)
                c[term.alternative, k] = value / self.scales[count * size + k]
                constants[term.alternative] += value * self.centres[count * size + k]
            else:
                constants[term.alternative] += value
        return theta

    def inputs(self, data: ChoiceData, dtype: Any = float) -> Inputs:
        data, count, size = self.preparation.applied(data), len(self.steps), len(self.attributes)
        x = data.x[list(self.attributes)].transpose(1, 0, 2).reshape(count * size, len(data))
        u = np.vstack([x, data.z[list(self.characteristics)]])
        u -= np.array(self.centres)[:, None]
        u *= np.array(self.scales)[:, None]
        u[: count * size] *= np.repeat(data.available, size, axis=0)
        return (np.ascontiguousarray(u, dtype),)

    def forward(self, theta: Floats, inputs: Inputs) -> Forward:
        [u], count, size = inputs, len(self.steps), len(self.attributes)
        sets, cases = len(theta), u.shape[-1]
        b, c, constants, w, t, v = parts.unpack(theta.reshape(sets * self.members, -1), self.shapes)
        x, z = u[: count * size].reshape(count, size, cases), u[count * size :]
        middle, steepness, mean = self._table[1].astype(u.dtype)
        e = u[self._table[0]]
        e -= middle
        e *= steepness
        np.tanh(e, out=e)
        e -= mean
        h = (self.step_height * w) @ e
        h += t
        root = np.square(h)
        root += self.rounding
        np.sqrt(root, out=root)
        np.negative(root[:, :, ::2], out=root[:, :, ::2])  # concave and convex nodes by turns
        h += root  # twice the node's value; the node's slope is h / (2 root)
        members = b @ x + c @ z + constants + (0.5 * v) @ h

        def pullback(dv: Floats) -> Floats:
            r = np.repeat(dv / self.members, self.members, axis=0)[:, :, None]
            q, half = np.divide(h, root, out=root), 0.5 * v.mT
            q *= r
            linear = (r @ x.mT).sum(axis=1), r @ z.T, r.sum(axis=-1)
            hidden = (q @ e.mT) * (self.step_height * half), q.sum(axis=-1, keepdims=True) * half
            return parts.pack(*linear, *hidden, 0.5 * (r @ h.mT)).reshape(sets, -1)

        utilities = members.reshape(sets, self.members, count, cases).mean(axis=1)
        return self.preparation.restored((utilities, pullback))

    def written_out(self, data: ChoiceData) -> dict[str, str]:
        return {"": f"a monotone network for each alternative, on {self.variables_in_words(data)}"}


def _spread(values: Floats) -> float:
    """The standard deviation; for two values, half their distance, however rare one is."""
    low, high = values.min(), values.max()
    return float((high - low) / 2 if ((values == low) | (values == high)).all() else values.std())


def _steps(row: int, values: Floats) -> list[Step]:
    values = np.sort(values)[:: len(values) // 100_000 + 1]
    knots = np.unique(np.quantile(values, _QUANTILES, method="nearest").round(6)).tolist()
    shapes = [((low + high) / 2, 2 / (high - low)) for low, high in pairwise(knots)]
    return [(row, m, k, float(np.tanh((values - m) * k).mean())) for m, k in shapes]

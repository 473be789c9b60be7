"""NN logit I and II of Nakayama, Takayama & Yamashita (their Eq. 5 and 6).

With sigmoid hidden nodes y, the network's sum is s = w.y + threshold. NN logit I has V = s, and
NN logit II has V = gamma * sigmoid(s). With two alternatives and no attributes the network is the
utility difference (their Eq. 9). So it is in an ordered model. Otherwise all alternatives share it,
and constants are added.

Unless the spec names a constant, V is anchored inside on the first alternative whatever the base,
so that the base cannot change the fit. `describe` moves the anchor.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models import variables as parts
from nnlogit_cli.models.algebra.network_terms import network_terms
from nnlogit_cli.models.algebra.utility_terms import UtilityTerm
from nnlogit_cli.models.design_matrix import Design
from nnlogit_cli.models.networks.diagram import Diagram
from nnlogit_cli.models.networks.nn_derivatives import Derivatives, sigmoid
from nnlogit_cli.models.networks.preparation import Preparation
from nnlogit_cli.models.parameters import Parameter
from nnlogit_cli.models.protocols import Forward, Inputs, Utility
from nnlogit_cli.models.variables import Scaling, Shapes
from nnlogit_cli.spec.checks.unlabelled import is_slot
from nnlogit_cli.spec.model_settings import NnLogitSettings
from nnlogit_cli.spec.selection import ModelRequest

NODES = 2
PENALTY = 0.1


@dataclass(frozen=True)
class NnLogit(Utility):
    form: Literal["nn1", "nn2"]
    nodes: int
    alternatives: tuple[str, ...]
    base: int
    constants: tuple[int, ...]  # the alternatives that have one, inside
    attributes: tuple[int, ...]
    characteristics: tuple[int, ...]
    names: tuple[str, ...]  # of the attributes, then the characteristics
    attribute_scaling: Scaling
    characteristic_scaling: Scaling
    preparation: Preparation = field(default_factory=Preparation)
    penalty: float = PENALTY
    is_anchored: bool = True  # on the first alternative, and reported on the base
    is_ordered: bool = False  # it gives the one V of an ordered model
    family: ClassVar[str] = "nn_logit"
    complexity: ClassVar[float] = 200
    reads_rivals: ClassVar[bool] = False
    method: ClassVar[str] = "search"
    has_hessian: ClassVar[bool] = True
    has_terms: ClassVar[bool] = True

    @classmethod
    def build(cls, request: ModelRequest, data: ChoiceData) -> "NnLogit":
        settings = request.settings_as(NnLogitSettings)
        preparation = Preparation.of(data)
        data = preparation.applied(data)
        named = any(name.startswith("asc") for name in (*settings.fixed, *settings.random))
        is_anchored = settings.has_constants is True and not named and not data.is_slot.any()
        anchor = 0 if is_anchored else request.base
        constants = parts.with_constants(settings.has_constants, data.alternatives, anchor)
        attributes, characteristics = parts.rows_in_use(data, settings, constants=constants)
        features = [data.attributes[a] for a in attributes]
        features += [data.characteristics[c] for c in characteristics]
        weights = data.available * data.weight
        if settings.ordered:  # only the highest level has attributes
            weights[:-1] = 0
        return cls(
            form=settings.utility,
            nodes=request.nodes or NODES,
            alternatives=data.alternatives,
            base=0 if settings.ordered else request.base,
            constants=constants,
            attributes=attributes,
            characteristics=characteristics,
            names=tuple(feature.name for feature in features),
            attribute_scaling=Scaling.of([(data.x[a], weights) for a in attributes]),
            characteristic_scaling=Scaling.of([(data.z[c], data.weight) for c in characteristics]),
            preparation=preparation,
            penalty=PENALTY if settings.penalty is None else settings.penalty,
            is_anchored=is_anchored,
            is_ordered=bool(settings.ordered),
        )

    @property
    def kind(self) -> str:
        return self.form

    @property
    def is_difference(self) -> bool:
        is_pair = len(self.alternatives) == 2 and not self._has_places
        return self.is_ordered or (is_pair and not self.attributes)

    @cached_property
    def _has_places(self) -> bool:
        """A characteristic then has the same weights for all, as an attribute has."""
        return any(map(is_slot, self.alternatives))

    def widened(self, data: ChoiceData) -> "NnLogit | None":
        if not self._has_places and (self.characteristics or self.is_difference):
            return None
        count, order = len(self.alternatives), self.preparation.order
        order = order and (*order, *range(count, len(data.alternatives)))
        return replace(
            self,
            alternatives=(*self.alternatives, *data.alternatives[count:]),
            preparation=replace(self.preparation, order=order),
        )

    @cached_property
    def _constants(self) -> list[int]:
        """In the difference form, NN logit II has its output threshold instead."""
        return [] if self.kind == "nn2" and self.is_difference else list(self.constants)

    @cached_property
    def shapes(self) -> Shapes:
        """Shared weights with the threshold, weights by alternative, output weights, NN logit II's
        output threshold and gamma, and constants."""
        count, second = len(self.alternatives), self.kind == "nn2"
        shared = len(self.names) if self.is_difference or self._has_places else len(self.attributes)
        own = len(self.names) - shared
        constants = len(self._constants)
        nodes, extra = self.nodes, (int(second),)
        return [(nodes, shared + 1), (count, nodes, own), (nodes,), extra, extra, (constants,)]

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        shared, own, output, threshold, gamma, constants = self.shapes
        weights = (
            Parameter("shared weights", penalty=self.penalty, shape=shared),
            Parameter("weights by alternative", penalty=self.penalty, shape=own),
            Parameter("output weights", penalty=self.penalty, shape=output),
            Parameter("output threshold", shape=threshold),
            Parameter("gamma", penalty=self.penalty, shape=gamma),
        )
        if self.is_anchored:
            return (*weights, Parameter("constants", shape=constants))
        return (*weights, *(Parameter(f"asc[{self.alternatives[j]}]") for j in self._constants))

    def is_linear_in(self, positions: list[int]) -> bool:
        return min(positions) >= self.size - len(self._constants)

    @property
    def width(self) -> int:
        return self.nodes * (1 if self.is_difference else len(self.alternatives))

    def start(self, random: np.random.Generator, scale: float) -> Floats:
        """Random weights that move a node by about `scale` over the data."""
        hidden = scale / np.sqrt(max(len(self.names), 1) / 2)
        deviations = parts.spread(self.shapes, hidden, hidden, scale, 1, 2 * scale, 0)
        return deviations * random.standard_normal(self.size)

    def inputs(self, data: ChoiceData, dtype: Any = float) -> Inputs:
        data = self.preparation.applied(data)
        z = self.characteristic_scaling.apply(data.z[list(self.characteristics)], dtype)
        x = self.attribute_scaling.apply(data.x[list(self.attributes)].transpose(1, 0, 2), dtype)
        if self.is_difference:
            return parts.with_ones(np.vstack([x[-1], z])[None]), z[:0]
        if self._has_places:
            x, z = np.concatenate([x, np.broadcast_to(z, (len(x), *z.shape))], axis=1), z[:0]
        return np.ascontiguousarray(parts.with_ones(x) * data.available[:, None]), z

    def forward(self, theta: Floats, inputs: Inputs) -> Forward:
        """sigmoid(h) = (1 + tanh(h / 2)) / 2, and the work is done on the tanh, in place."""
        x, z = inputs
        shared, own, output, threshold, gamma, constants = parts.unpack(theta, self.shapes)
        sets, rows, cases = len(theta), len(x), x.shape[-1]
        weights = shared[None]
        if len(z):  # one product is quicker than two and their sum
            x = np.concatenate([x, np.broadcast_to(z, (rows, *z.shape))], axis=1)
            weights = np.concatenate([weights.repeat(rows, axis=0), own.swapaxes(0, 1)], axis=-1)
        t = (0.5 * weights).reshape(len(weights), sets * self.nodes, -1) @ x
        t = np.tanh(t, out=t).reshape(rows, sets, self.nodes, cases)
        v = np.zeros((len(self.alternatives), sets, cases), theta.dtype)
        s = np.einsum("sk,jskn->jsn", 0.5 * output, t, out=v[-rows:])
        s += 0.5 * output.sum(axis=1, keepdims=True) + threshold.sum(axis=1, keepdims=True)
        if self.kind == "nn2":
            y = sigmoid(s)
            np.multiply(y, gamma, out=s)
        for j, constant in zip(self._constants, constants.T, strict=True):
            v[j] += constant[:, None]

        def pullback(dv: Floats) -> Floats:
            sums = dv.sum(axis=2)
            ds, d_gamma, total = dv.transpose(1, 0, 2)[-rows:], gamma, sums[:, -rows:].sum(axis=1)
            if self.kind == "nn2":
                ds = ds * y
                d_gamma = ds.sum(axis=(0, 2))
                ds *= gamma * (1 - y)
                total = ds.sum(axis=(0, 2))
            d_output = 0.5 * (np.vecdot(t, ds[:, :, None]).sum(axis=0) + total[:, None])
            dh = np.subtract(1, np.square(t, out=t), out=t)
            dh *= ds[:, :, None]
            dh, quarter = dh.reshape(rows, -1, cases), 0.25 * output[..., None]
            d_weights = (dh @ x.mT).reshape(rows, sets, self.nodes, -1) * quarter
            d_shared = d_weights[..., : shared.shape[-1]].sum(axis=0)
            d_own = d_weights[..., shared.shape[-1] :].swapaxes(0, 1)
            d_threshold = total[:, None][:, : threshold.shape[1]]
            d_constants = sums[:, self._constants]
            return parts.pack(d_shared, d_own, d_output, d_threshold, d_gamma, d_constants)

        return self.preparation.restored((v.transpose(1, 0, 2), pullback))

    @cached_property
    def _listed(self) -> list[int]:
        """Where the network has each of the data's alternatives."""
        return np.argsort(self.preparation.order or range(len(self.alternatives))).tolist()

    def jacobian(self, theta: Floats, inputs: Inputs) -> Design:
        design = Derivatives(theta, inputs, self.shapes, self._constants).jacobian()
        if not self.preparation.order:
            return design
        return replace(
            design, columns=design.columns[self._listed], slots=design.slots[self._listed]
        )

    def hessian(self, theta: Floats, inputs: Inputs, dv: Floats) -> Floats:
        derivatives = Derivatives(theta, inputs, self.shapes, self._constants)
        return derivatives.hessian(dv[np.argsort(self._listed)])

    def written_out(self, data: ChoiceData) -> dict[str, str]:
        what = f"NN logit {'II' if self.kind == 'nn2' else 'I'}: one network"
        what += "" if self.is_ordered else " for all alternatives"
        return {"": f"{what}, on {self.variables_in_words(data)}"}

    def utility_terms(
        self, beta: Floats, names: Sequence[str], data: ChoiceData, j: int
    ) -> Iterator[UtilityTerm]:
        return network_terms(self, beta, data, j)

    def always_likelier(self, theta: Floats) -> str | None:
        """In the binary form, NN logit II's V has the sign of gamma in every case."""
        if self.kind == "nn1" or self.is_ordered or not self.is_difference:
            return None
        return self.alternatives[int(parts.unpack(theta, self.shapes)[4].item() > 0)]

    def diagram(self, theta: Floats) -> Diagram:
        shared, own, output, threshold, gamma, constants = parts.unpack(theta, self.shapes)
        count, names = shared.shape[1] - 1, self.alternatives
        inputs = list(self.names[:count])
        inputs += [f"{c}[{names[j]}]" for c in self.names[count:] for j in self._listed]
        own = own[self._listed].transpose(1, 2, 0).reshape(self.nodes, -1)
        hidden = np.hstack([shared[:, :-1], own])
        levels, shown = np.zeros(len(names)), self._constants
        levels[shown] = constants
        if self.is_anchored and shown:
            levels -= levels[self.base]
            shown = [j for j in range(len(names)) if j != self.base]
        sign = -1 if self.is_difference and self.base else 1
        if self.is_difference and self.kind == "nn1":
            gap = levels[[1 - self.base]] - levels[self.base]
            output, threshold, shown = sign * output, gap[: len(shown)], []
        return Diagram(
            inputs=inputs,
            weights=hidden.tolist(),
            thresholds=shared[:, -1].tolist(),
            output=output.tolist(),
            output_threshold=threshold.item() if threshold.size else None,
            gamma=sign * gamma.item() if gamma.size else None,
            constants={f"asc[{names[j]}]": float(levels[j]) for j in self._listed if j in shown},
            gives=f"V({names[1 - self.base]}) - V({names[self.base]})"
            if self.is_difference and not self.is_ordered
            else "V",
            scales=tuple(self._scales()),
        )

    def _scales(self) -> list[tuple[float, float]]:
        copies = 1 if self.is_difference or self._has_places else len(self.alternatives)
        shared, own = self.attribute_scaling, self.characteristic_scaling
        repeated = (p for p in zip(own.means, own.deviations, strict=True) for _ in range(copies))
        return [*zip(shared.means, shared.deviations, strict=True), *repeated]

    def describe(self, theta: Floats) -> dict[str, float]:
        drawn = self.diagram(theta)
        named = dict(drawn.constants)
        for k, weights in enumerate(drawn.weights):
            node = f"node{k + 1}"
            named |= {f"{node}<-{name}": w for name, w in zip(drawn.inputs, weights, strict=True)}
            named |= {f"{node} threshold": drawn.thresholds[k], f"output<-{node}": drawn.output[k]}
        last = {"output threshold": drawn.output_threshold, "gamma": drawn.gamma}
        return named | {name: value for name, value in last.items() if value is not None}

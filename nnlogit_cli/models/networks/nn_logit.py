"""NN logit I and II of Nakayama, Takayama & Yamashita (their Eq. 5 and 6).

With sigmoid hidden nodes y, the network's sum is s = w.y + threshold. NN logit I has V = s, and
NN logit II has V = gamma * sigmoid(s). All the alternatives share the network, and constants are
added. There is also a difference form (their Eq. 9), in which the network gives only the last
alternative's V. It serves for two alternatives with no attributes, and in an ordered model.

Unless the spec names a constant, the first alternative's is fixed at 0 during the fit whatever the
base, so that the base cannot change the fit. The constants are reported relative to the base.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.algebra.network_terms import network_terms
from nnlogit_cli.models.algebra.utility_terms import UtilityTerm
from nnlogit_cli.models.design_matrix import Design
from nnlogit_cli.models.networks.diagram import Diagram
from nnlogit_cli.models.networks.nn_derivatives import Derivatives, Weights, sigmoid
from nnlogit_cli.models.networks.nn_diagram import diagram_of, named_weights
from nnlogit_cli.models.networks.preparation import Preparation
from nnlogit_cli.models.parameters import Parameter
from nnlogit_cli.models.protocols import Forward, Inputs, Utility
from nnlogit_cli.models.variables import (
    Scaling,
    Shapes,
    alternatives_with_constants,
    filled,
    pack,
    rows_in_use,
    with_ones,
)
from nnlogit_cli.spec.checks.unlabelled import is_slot
from nnlogit_cli.spec.model_settings import EVERY_COEFFICIENT, NnLogitSettings
from nnlogit_cli.spec.selection import ModelRequest

NODES = 2
PENALTY = 0.1


@dataclass(frozen=True)
class NnLogit(Utility):
    form: Literal["nn1", "nn2"]
    nodes: int
    alternatives: tuple[str, ...]  # in the network's order, which `preparation.order` gives
    base: int
    constants: tuple[int, ...]  # the alternatives that have one in theta
    attributes: tuple[int, ...]
    characteristics: tuple[int, ...]
    names: tuple[str, ...]  # of the attributes, then the characteristics
    attribute_scaling: Scaling
    characteristic_scaling: Scaling
    preparation: Preparation = field(default_factory=Preparation)
    penalty: float = PENALTY
    is_anchored: bool = True  # the first alternative has no constant, whatever the base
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
        names_a_constant = any(
            name.startswith(("asc", EVERY_COEFFICIENT))
            for name in (*settings.fixed, *settings.random)
        )
        is_anchored = settings.has_constants is True and not (
            names_a_constant or data.is_slot.any()
        )
        anchor = 0 if is_anchored else request.base
        constants = alternatives_with_constants(settings.has_constants, data.alternatives, anchor)
        attributes, characteristics = rows_in_use(data, settings, constants=constants)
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
        """Whether it has the difference form."""
        is_pair = len(self.alternatives) == 2 and not self.has_slots
        return self.is_ordered or (is_pair and not self.attributes)

    @cached_property
    def has_slots(self) -> bool:
        """Whether some alternatives are slots. A characteristic's weights are then shared."""
        return any(map(is_slot, self.alternatives))

    def with_more_slots(self, data: ChoiceData) -> "NnLogit | None":
        if not self.has_slots and (self.characteristics or self.is_difference):
            return None
        count = len(self.alternatives)
        order = self.preparation.order
        if order:
            order = (*order, *range(count, len(data.alternatives)))
        return replace(
            self,
            alternatives=(*self.alternatives, *data.alternatives[count:]),
            preparation=replace(self.preparation, order=order),
        )

    @cached_property
    def constant_rows(self) -> list[int]:
        """The alternatives with a constant. The difference form of NN logit II has none."""
        return [] if self.kind == "nn2" and self.is_difference else list(self.constants)

    @cached_property
    def shapes(self) -> Shapes:
        """The shapes of the `Weights`."""
        shares_all = self.is_difference or self.has_slots
        shared = len(self.names) if shares_all else len(self.attributes)
        only_in_nn2 = (1,) if self.kind == "nn2" else (0,)
        return [
            (self.nodes, shared + 1),
            (len(self.alternatives), self.nodes, len(self.names) - shared),
            (self.nodes,),
            only_in_nn2,
            only_in_nn2,
            (len(self.constant_rows),),
        ]

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        shared, by_alternative, output, threshold, gamma, constants = self.shapes
        weights = (
            Parameter("shared weights", penalty=self.penalty, shape=shared),
            Parameter("weights by alternative", penalty=self.penalty, shape=by_alternative),
            Parameter("output weights", penalty=self.penalty, shape=output),
            Parameter("output threshold", shape=threshold),
            Parameter("gamma", penalty=self.penalty, shape=gamma),
        )
        if self.is_anchored:
            return (*weights, Parameter("constants", shape=constants))
        return (*weights, *(Parameter(f"asc[{self.alternatives[j]}]") for j in self.constant_rows))

    def is_linear_in(self, positions: list[int]) -> bool:
        return min(positions) >= self.size - len(self.constant_rows)

    @property
    def width(self) -> int:
        return self.nodes * (1 if self.is_difference else len(self.alternatives))

    def start(self, random: np.random.Generator, scale: float) -> Floats:
        """Return random weights that move a node's input by about `scale` over the data."""
        hidden = scale / np.sqrt(max(len(self.names), 1) / 2)
        deviations = filled(self.shapes, hidden, hidden, scale, 1, 2 * scale, 0)
        return deviations * random.standard_normal(self.size)

    def inputs(self, data: ChoiceData, dtype: Any = float) -> Inputs:
        """Return x (J or 1, inputs + 1, N) for the shared weights, and z for the others."""
        data = self.preparation.applied(data)
        z = self.characteristic_scaling.apply(data.z[list(self.characteristics)], dtype)
        x = self.attribute_scaling.apply(data.x[list(self.attributes)].transpose(1, 0, 2), dtype)
        if self.is_difference:
            return with_ones(np.vstack([x[-1], z])[None]), z[:0]
        if self.has_slots:
            x = _joined(x, z)
            z = z[:0]
        return np.ascontiguousarray(with_ones(x) * data.available[:, None]), z

    def forward(self, theta: Floats, inputs: Inputs) -> Forward:
        """Work in place on t = tanh(h / 2), since sigmoid(h) = (1 + t) / 2."""
        x, z = inputs
        shared, by_alternative, output, threshold, gamma, constants = Weights.of(theta, self.shapes)
        sets, rows, cases = len(theta), len(x), x.shape[-1]  # the network gives the last rows of V
        hidden = shared[None]
        if len(z):  # one product is quicker than two and their sum
            x = _joined(x, z)
            hidden = np.concatenate(
                [hidden.repeat(rows, axis=0), by_alternative.swapaxes(0, 1)], -1
            )
        t = (0.5 * hidden).reshape(len(hidden), sets * self.nodes, -1) @ x
        t = np.tanh(t, out=t).reshape(rows, sets, self.nodes, cases)
        v = np.zeros((len(self.alternatives), sets, cases), theta.dtype)
        s = np.einsum("sk,jskn->jsn", 0.5 * output, t, out=v[-rows:])
        s += 0.5 * output.sum(axis=1, keepdims=True) + threshold.sum(axis=1, keepdims=True)
        if self.kind == "nn2":
            sigmoid_s = sigmoid(s)
            np.multiply(sigmoid_s, gamma, out=s)
        for j, constant in zip(self.constant_rows, constants.T, strict=True):
            v[j] += constant[:, None]

        def pullback(dv: Floats) -> Floats:
            dv_totals = dv.sum(axis=2)
            ds = dv.transpose(1, 0, 2)[-rows:]
            if self.kind == "nn2":
                ds = ds * sigmoid_s
                d_gamma = ds.sum(axis=(0, 2))
                ds *= gamma * (1 - sigmoid_s)
                ds_total = d_threshold = ds.sum(axis=(0, 2))
            else:
                ds_total = dv_totals[:, -rows:].sum(axis=1)
                d_gamma = d_threshold = gamma  # which is empty
            d_output = 0.5 * (np.vecdot(t, ds[:, :, None]).sum(axis=0) + ds_total[:, None])
            # dy/dh = (1 - t^2) / 4. The 4 and the output weights are applied after the sum.
            dh = np.subtract(1, np.square(t, out=t), out=t)
            dh *= ds[:, :, None]
            d_hidden = (dh.reshape(rows, -1, cases) @ x.mT).reshape(rows, sets, self.nodes, -1)
            d_hidden = d_hidden * (0.25 * output[..., None])
            d_shared = d_hidden[..., : shared.shape[-1]].sum(axis=0)
            d_by_alternative = d_hidden[..., shared.shape[-1] :].swapaxes(0, 1)
            d_constants = dv_totals[:, self.constant_rows]
            return pack(d_shared, d_by_alternative, d_output, d_threshold, d_gamma, d_constants)

        return self.preparation.in_data_order((v.transpose(1, 0, 2), pullback))

    @cached_property
    def network_rows(self) -> list[int]:
        """Where the network has each of the data's alternatives."""
        return np.argsort(self.preparation.order or range(len(self.alternatives))).tolist()

    def jacobian(self, theta: Floats, inputs: Inputs) -> Design:
        design = Derivatives(theta, inputs, self.shapes, self.constant_rows).jacobian()
        if not self.preparation.order:
            return design
        rows = self.network_rows
        return replace(design, columns=design.columns[rows], slots=design.slots[rows])

    def hessian(self, theta: Floats, inputs: Inputs, dv: Floats) -> Floats:
        derivatives = Derivatives(theta, inputs, self.shapes, self.constant_rows)
        return derivatives.hessian(dv[np.argsort(self.network_rows)])

    def written_out(self, data: ChoiceData) -> dict[str, str]:
        what = f"NN logit {'II' if self.kind == 'nn2' else 'I'}: one network"
        what += "" if self.is_ordered else " for all alternatives"
        return {"": f"{what}, on {self.variables_in_words(data)}"}

    def utility_terms(
        self, beta: Floats, names: Sequence[str], data: ChoiceData, j: int
    ) -> Iterator[UtilityTerm]:
        return network_terms(self, beta, data, j)

    def always_likelier(self, theta: Floats) -> str | None:
        """Return the alternative that is the likelier in every case, if the form forces one.

        With two alternatives in the difference form, NN logit II's V has the sign of gamma.
        """
        if self.kind == "nn1" or self.is_ordered or not self.is_difference:
            return None
        gamma = Weights.of(theta, self.shapes).gamma.item()
        return self.alternatives[int(gamma > 0)]

    def diagram(self, theta: Floats) -> Diagram:
        return diagram_of(self, theta)

    def describe(self, theta: Floats) -> dict[str, float]:
        return named_weights(self.diagram(theta))


def _joined(x: Floats, z: Floats) -> Floats:
    """Append the characteristics z (C, n) to each alternative's inputs x (J, A, n)."""
    return np.concatenate([x, np.broadcast_to(z, (len(x), *z.shape))], axis=1)

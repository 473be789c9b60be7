"""An NN logit's weights as results show them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.models.networks.diagram import Diagram
from nnlogit_cli.models.networks.nn_derivatives import Weights

if TYPE_CHECKING:
    from nnlogit_cli.models.networks.nn_logit import NnLogit


def diagram_of(network: NnLogit, theta: Floats) -> Diagram:
    """Return the weights with the alternatives in the data's order, relative to the base."""
    weights = Weights.of(theta, network.shapes)
    names = network.alternatives
    shared = weights.shared.shape[1] - 1
    inputs = list(network.names[:shared])
    inputs += [
        f"{name}[{names[j]}]" for name in network.names[shared:] for j in network.network_rows
    ]
    by_alternative = weights.by_alternative[network.network_rows].transpose(1, 2, 0)
    hidden = np.hstack([weights.shared[:, :-1], by_alternative.reshape(network.nodes, -1)])

    levels = np.zeros(len(names))
    levels[network.constant_rows] = weights.constants
    shown = network.constant_rows
    if network.is_anchored and shown:
        levels -= levels[network.base]
        shown = [j for j in range(len(names)) if j != network.base]

    # The difference form is shown as the other alternative's V less the base's.
    other = 1 - network.base
    sign = -1 if network.is_difference and network.base else 1
    output = weights.output
    threshold = weights.threshold.item() if weights.threshold.size else None
    if network.is_difference and network.kind == "nn1":  # its constant is shown as the threshold
        output = sign * output
        threshold = float(levels[other] - levels[network.base]) if shown else None
        shown = []
    is_binary = network.is_difference and not network.is_ordered
    return Diagram(
        inputs=inputs,
        weights=hidden.tolist(),
        thresholds=weights.shared[:, -1].tolist(),
        output=output.tolist(),
        output_threshold=threshold,
        gamma=sign * weights.gamma.item() if weights.gamma.size else None,
        constants={
            f"asc[{names[j]}]": float(levels[j]) for j in network.network_rows if j in shown
        },
        gives=f"V({names[other]}) - V({names[network.base]})" if is_binary else "V",
        scales=_scales(network),
    )


def _scales(network: NnLogit) -> tuple[tuple[float, float], ...]:
    """Return the mean and standard deviation of each of the diagram's inputs."""
    copies = 1 if network.is_difference or network.has_slots else len(network.alternatives)
    x, z = network.attribute_scaling, network.characteristic_scaling
    scales = list(zip(x.means, x.deviations, strict=True))
    for pair in zip(z.means, z.deviations, strict=True):
        scales += [pair] * copies
    return tuple(scales)


def named_weights(diagram: Diagram) -> dict[str, float]:
    """Return a diagram's weights by the names that results give them."""
    values = dict(diagram.constants)
    for k, weights in enumerate(diagram.weights):
        node = f"node{k + 1}"
        for name, weight in zip(diagram.inputs, weights, strict=True):
            values[f"{node}<-{name}"] = weight
        values[f"{node} threshold"] = diagram.thresholds[k]
        values[f"output<-{node}"] = diagram.output[k]
    if diagram.output_threshold is not None:
        values["output threshold"] = diagram.output_threshold
    if diagram.gamma is not None:
        values["gamma"] = diagram.gamma
    return values

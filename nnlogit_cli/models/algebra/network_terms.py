"""An NN logit as a sum of weights times sigmoids of the spec's variables."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.expressions.writing import added, constant, from_pattern
from nnlogit_cli.models.algebra.utility_terms import UtilityTerm, leaf
from nnlogit_cli.models.networks.nn_derivatives import Weights
from nnlogit_cli.models.networks.preparation import Ranges

if TYPE_CHECKING:
    from nnlogit_cli.models.networks.nn_logit import NnLogit

# What `Preparation` does to a variable that has a few values far from the rest.
_SOFT_CLIP = (
    "min(max(x, low), high) "
    "+ unit * (log1p(max(x - high, 0) / unit) - log1p(max(low - x, 0) / unit))"
)


def network_terms(
    network: NnLogit, beta: Floats, data: ChoiceData, j: int
) -> Iterator[UtilityTerm]:
    """Yield the terms of alternative j's V, with the scaling of the inputs put into the weights."""
    shared, by_alternative, output, threshold, gamma, constants = Weights.of(beta, network.shapes)
    row = network.network_rows[j]  # the network may have the alternatives in another order
    for owner, value in zip(network.constant_rows, constants.tolist(), strict=True):
        if owner == row:
            yield UtilityTerm("constant", value, constant(1))
    if network.is_difference and row < len(network.alternatives) - 1:
        return  # in this form the network gives only the last alternative's V

    scalings = network.attribute_scaling, network.characteristic_scaling
    means = [mean for scaling in scalings for mean in scaling.means]
    deviations = [deviation for scaling in scalings for deviation in scaling.deviations]
    # Each hidden node has a row of weights, and its bias is the last column of `shared`.
    weights = np.hstack([shared[:, :-1], by_alternative[row]]) / deviations
    biases = shared[:, -1] - weights @ means
    inputs = _input_trees(network, data, j)
    nodes = [_node(*pair, inputs) for pair in zip(biases, weights, strict=True)]
    if gamma.size:  # NN logit II
        output_node = _node(threshold.item(), output, nodes)
        yield UtilityTerm("gamma", gamma.item(), output_node, "output node")
        return
    for k, (weight, node) in enumerate(zip(output.tolist(), nodes, strict=True), 1):
        yield UtilityTerm(f"weight of node {k}", weight, node, f"node {k}")


def _node(bias: float, weights: Floats, inputs: Sequence[ast.expr | None]) -> ast.expr:
    """Return sigmoid(bias + weights . inputs), where an input of None is 0."""
    products = (from_pattern("w * x", w=w, x=x) for w, x in zip(weights, inputs, strict=True) if x)
    return from_pattern("1 / (1 + exp(-x))", x=added([constant(bias), *products]))


def _input_trees(network: NnLogit, data: ChoiceData, j: int) -> list[ast.expr | None]:
    """Return the inputs before they are scaled, with None for an attribute that j lacks."""
    preparation = network.preparation

    def prepared(source: str, row: int, ranges: Ranges) -> ast.expr:
        for clipped_row, low, high in ranges:
            if clipped_row == row:
                unit = preparation.reach * (high - low)
                return from_pattern(_SOFT_CLIP, x=leaf(source, row), low=low, high=high, unit=unit)
        return leaf(source, row)

    attributes = [
        prepared("attribute", a, preparation.attributes) if data.defined[a, j] else None
        for a in network.attributes
    ]
    characteristics = [
        prepared("characteristic", c, preparation.characteristics) for c in network.characteristics
    ]
    return [*attributes, *characteristics]

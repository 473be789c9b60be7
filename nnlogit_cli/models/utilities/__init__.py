"""Utilities map inputs to V, and pull a slope in V back to their parameters.

Each is frozen plain data, which a saved fit stores, and has:

    build(request, data)     fix its columns and scaling on the training rows
    size, width              its number of parameters, and the values it holds for one case
    inputs(data, dtype)      a tuple of arrays with the case axis last
    forward(theta, inputs)   V (S, J, n), and a function from dV (S, J, n) to dtheta (S, P)
    describe(theta)          the coefficients to report, by name
"""

from nnlogit_cli.models.utilities.ann import Ann
from nnlogit_cli.models.utilities.linear import Linear
from nnlogit_cli.models.utilities.monotone import Monotone
from nnlogit_cli.models.utilities.nn_logit import NnLogit

Utility = Linear | NnLogit | Ann | Monotone

UTILITIES: dict[str, type[Utility]] = {
    "linear": Linear,
    "nn1": NnLogit,
    "nn2": NnLogit,
    "ann": Ann,
    "monotone": Monotone,
}

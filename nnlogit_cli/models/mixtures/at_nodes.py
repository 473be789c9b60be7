"""V at each respondent's own nodes, for any utility.

`models.protocols.transform` gives the shapes of the arrays.
"""

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.models.protocols import Inputs, Utility
from nnlogit_cli.models.protocols.transform import NodePullback, Transform, UtilityAtNodes


def utility_at_nodes(
    utility: Utility, inputs: Inputs, people: int, positions: list[int], start: Floats
) -> UtilityAtNodes:
    """Return the quickest way to V, for so many respondents who differ in these parameters.

    `inputs` hold equally many cases of each respondent, and `start` is any valid theta.
    """
    if transformed := utility.transformed(inputs, people, positions):
        inner, inner_inputs, transform = transformed
        inner_positions = transform.inner_positions
        at_nodes = utility_at_nodes(
            inner, inner_inputs, people, inner_positions, start[: inner.size]
        )
        return _composed(at_nodes, transform)
    if utility.is_linear_in(positions):
        return _LinearInValues(utility, inputs, people, positions, start)
    broadcast = utility.at_nodes(inputs, people, positions)
    return broadcast or _OneRespondentAtATime(utility, inputs, people, positions)


def _composed(inner: UtilityAtNodes, transform: Transform) -> UtilityAtNodes:
    def at_nodes(theta: Floats, values: Floats) -> tuple[Floats, NodePullback]:
        inner_theta, inner_values, transform_pullback = transform(theta, values)
        v, inner_pullback = inner(inner_theta, inner_values)
        return v, lambda dv, weights: transform_pullback(*inner_pullback(dv, weights))

    return at_nodes


class _LinearInValues:
    """Where the values multiply fixed columns, the rest of V is worked out once for all nodes."""

    def __init__(
        self, utility: Utility, inputs: Inputs, people: int, positions: list[int], start: Floats
    ) -> None:
        self.utility = utility
        self.inputs = inputs
        self.positions = positions
        jacobian = utility.jacobian(start, inputs).dense()  # (G T, J, P)
        self.shape = (people, len(jacobian) // people, jacobian.shape[1])
        columns = np.ascontiguousarray(jacobian[..., positions], start.dtype)
        self.columns = columns.reshape(people, -1, len(positions))  # (G, T J, K)

    def __call__(self, theta: Floats, values: Floats) -> tuple[Floats, NodePullback]:
        people, _, alternatives = self.shape
        v = (self.columns @ values).reshape(*self.shape, -1)
        common = theta.copy()
        common[self.positions] = 0
        if common.any() or not self.utility.is_linear:
            [common_v], _ = self.utility.forward(common[None], self.inputs)
            v += common_v.T.reshape(*self.shape, 1)

        def pullback(dv: Floats, weights: Floats) -> tuple[Floats, Floats]:
            dv = dv.reshape(people, -1, dv.shape[-1])
            d_values = self.columns.mT @ dv
            d_values *= weights[:, None]
            if len(self.positions) == len(theta):
                return d_values, np.zeros((people, len(theta)))
            summed_dv = np.matvec(dv, weights).reshape(-1, alternatives).T
            by_case = self.utility.jacobian(common, self.inputs).weighted(summed_dv)
            scores = by_case.reshape(len(theta), people, -1).sum(axis=2).T
            scores[:, self.positions] = 0
            return d_values, scores

        return v, pullback


class _OneRespondentAtATime:
    """The utility's ordinary forward pass for each respondent, with a row of theta a node."""

    def __init__(self, utility: Utility, inputs: Inputs, people: int, positions: list[int]) -> None:
        self.utility = utility
        self.positions = positions
        self.inputs = list(zip(*(np.split(part, people, axis=-1) for part in inputs), strict=True))

    def __call__(self, theta: Floats, values: Floats) -> tuple[Floats, NodePullback]:
        sets = np.tile(theta, (len(self.inputs), values.shape[-1], 1))
        sets[..., self.positions] = values.mT
        passes = [self.utility.forward(*pair) for pair in zip(sets, self.inputs, strict=True)]
        gradients: list[Floats] = []  # kept, since a utility's own pullback may serve only once

        def pullback(dv: Floats, weights: Floats) -> tuple[Floats, Floats]:
            if not gradients:
                for (_, utility_pullback), respondent_dv in zip(passes, dv, strict=True):
                    gradients.append(utility_pullback(respondent_dv.T).T)
            weighted = np.array(gradients) * weights[:, None]  # (G, P, R)
            scores = weighted.sum(axis=-1)
            scores[:, self.positions] = 0
            return weighted[:, self.positions], scores

        return np.array([v.T for v, _ in passes]), pullback

"""What a utility may offer to the likelihood of respondents, which needs V at many nodes.

There are G respondents with T cases each. Each has R nodes, which give values (G or 1, K, R) to K
of the utility's parameters. The others are as theta (P,) has them.
"""

from abc import abstractmethod
from collections.abc import Callable
from typing import Protocol

from nnlogit_cli.arrays import Floats

# From derivatives in V (G, T, J, R), and a weight for each node (G, R), to the weighted derivatives
# in the values (G, K, R) and in theta (G, P). The latter are 0 where a value replaces theta. It may
# be called again with the same derivatives and other weights.
NodePullback = Callable[[Floats, Floats], tuple[Floats, Floats]]

# From theta and the values to V (G, T, J, R), and its pullback.
UtilityAtNodes = Callable[[Floats, Floats], tuple[Floats, NodePullback]]

# From derivatives in the inner utility's values and theta to those in the outer one's.
TransformPullback = Callable[[Floats, Floats], tuple[Floats, Floats]]


class Transform(Protocol):
    """Maps a utility's parameters to those of an inner utility that gives the same V.

    It takes no pass through the cases. WTP space and `means` are transforms.
    """

    inner_positions: list[int]  # the inner utility's parameters that then differ between nodes
    changes_units: bool  # the inner values are not the same coefficients as the outer ones

    @abstractmethod
    def __call__(self, theta: Floats, values: Floats) -> tuple[Floats, Floats, TransformPullback]:
        """Return the inner utility's theta and values, and the pullback."""

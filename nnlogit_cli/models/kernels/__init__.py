"""Kernels map V (..., J, n) to choice probabilities, and pull slopes back to V."""

from nnlogit_cli.models.kernels.nested import Nested  # noqa: F401  TRANSITION
from nnlogit_cli.models.protocols import Choices  # noqa: F401  TRANSITION

"""Utilities map inputs to V, and pull a slope in V back to their parameters."""

from nnlogit_cli.models.utilities.ann import Ann  # noqa: F401  TRANSITION
from nnlogit_cli.models.utilities.linear import Linear  # noqa: F401  TRANSITION

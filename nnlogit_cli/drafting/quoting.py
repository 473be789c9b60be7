"""A cell's value in an expression."""

from nnlogit_cli.expressions.syntax import literal

__all__ = ["literal"]

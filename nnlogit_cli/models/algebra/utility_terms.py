"""The form in which a utility states its V for export: coefficients times expression trees."""

import ast
from dataclasses import dataclass


@dataclass(frozen=True)
class UtilityTerm:
    """A coefficient, and the expression that it multiplies."""

    parameter: str  # what the coefficient is, in the names of the estimates
    coefficient: float
    tree: ast.expr  # its names are made by `leaf`
    description: str | None = None  # a short name, where the tree would say too much


def leaf(source: str, row: int) -> ast.expr:
    """Return the name for a row of the attributes, the characteristics or a formula's inputs."""
    return ast.Name(f"{source} {row}")


def source_of(name: str) -> tuple[str, int]:
    """Return the source and the row from which `leaf` made this name."""
    source, row = name.split()
    return source, int(row)

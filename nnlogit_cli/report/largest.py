"""Of many alternatives or groups, a table shows the largest."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from nnlogit_cli.data.groups import MANY

T = TypeVar("T")
_SHOWN = 10


def largest(
    rows: Sequence[T], name: Callable[[T], str], size: Callable[[T], float], what: str = "largest"
) -> tuple[list[T], list[str]]:
    """The rows to show, and a note if that is not all."""
    sizes: dict[str, float] = {}
    for row in rows:
        sizes[name(row)] = max(size(row), sizes.get(name(row), 0))
    if len(sizes) <= MANY:
        return list(rows), []
    ranks = {own: k for k, own in enumerate(sorted(sizes, key=lambda own: -sizes[own])[:_SHOWN])}
    shown = sorted((row for row in rows if name(row) in ranks), key=lambda row: ranks[name(row)])
    return shown, [f"The {_SHOWN} {what} of {len(sizes):,}: JSON and CSV have all."]

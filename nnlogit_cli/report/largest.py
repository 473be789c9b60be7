"""Cuts a table of many alternatives or groups down to the largest."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from nnlogit_cli.data.groups import MANY_ALTERNATIVES

T = TypeVar("T")
_NAMES_SHOWN = 10  # few enough to take in at a glance


def keep_largest(
    rows: Sequence[T],
    name: Callable[[T], str],
    size: Callable[[T], float],
    adjective: str = "largest",
) -> tuple[list[T], list[str]]:
    """Return the rows to show, and a list that holds a note if any were left out.

    With more than `MANY_ALTERNATIVES` names, only the rows of the largest are kept, largest first.
    Where rows share a name, the greatest of their sizes counts.
    """
    sizes: dict[str, float] = {}
    for row in rows:
        sizes[name(row)] = max(size(row), sizes.get(name(row), 0))
    if len(sizes) <= MANY_ALTERNATIVES:
        return list(rows), []
    largest = sorted(sizes, key=lambda key: -sizes[key])[:_NAMES_SHOWN]
    ranks = {key: rank for rank, key in enumerate(largest)}
    shown = [row for row in rows if name(row) in ranks]
    shown.sort(key=lambda row: ranks[name(row)])
    return shown, [f"The {_NAMES_SHOWN} {adjective} of {len(sizes):,}: JSON and CSV have all."]

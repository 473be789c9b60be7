"""Lays out the table of elasticities: whose columns change, and whose shares respond.

A "name" is what a share is reported for: an alternative or a group. A move is one change to the
data, to which every share responds. Usually there is a move for each column of each name. With many
names, a figure for each pair would be too much, so one move gives only the direct effects: each
share's response to its own column.

Where a column moves only its owner's V, several moves share one forward pass, and each takes from
it the change in V of its own alternatives. A "shared" column has no owner: it is a characteristic,
or one value that several alternatives read.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from nnlogit_cli.analysis.elasticities.columns import ColumnChange
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.groups import MANY_ALTERNATIVES, Grouping
from nnlogit_cli.estimation.result import Fit

# With more names, cross effects are shown only on request, to keep the table short. Alternatives
# with rows of their own still have them worked out, up to MANY_ALTERNATIVES.
FEW_ALTERNATIVES = 4


@dataclass(frozen=True, eq=False)
class Pass:
    """Changes that are made together, for one forward pass. No two move the same V."""

    changes: Sequence[ColumnChange]
    row: int | None = None  # in long data, the only alternative whose rows change

    @property
    def is_shared(self) -> bool:
        return self.changes[0].is_shared

    @property
    def is_discrete(self) -> bool:
        return bool(self.changes[0].levels)

    def levels(self, end: int) -> tuple[tuple[str, str], ...]:
        """Return each column's name and its level before (0) or after (1) a discrete change."""
        return tuple((name, c.levels[end]) for c in self.changes if c.levels for name in c.names)


@dataclass(frozen=True)
class Move:
    """A change to the columns of one alternative or group, of everyone, or of each for itself."""

    made_in: Pass
    changes: Sequence[ColumnChange]  # only one, unless the move is for direct effects
    # The index of the name whose column changes. None for a shared column, or for direct effects.
    changed: int | None

    @property
    def is_direct_only(self) -> bool:
        """Whether each share responds to a change in its own column, and to no other."""
        return self.changed is None and not self.made_in.is_shared


class Entry(NamedTuple):
    """One row of the table of elasticities."""

    move: int  # an index into the moves
    share: int  # the index of the name that responds
    change: ColumnChange
    changed: int | None  # the index of the name whose column changes; None: everyone's


@dataclass(frozen=True)
class Moves:
    """The moves that a table of elasticities needs, in its order."""

    moves: list[Move]
    is_separable: bool  # each alternative's columns move only its own V
    cross: bool  # cross effects are wanted, however many the alternatives

    @classmethod
    def plan(
        cls,
        fit: Fit,
        data: ChoiceData,
        changes: Sequence[ColumnChange],
        cross: bool,
        own_only: bool = False,
    ) -> "Moves":
        """Choose the moves for these changes, with as few forward passes as the model allows."""
        is_separable = not fit.model.reads_rivals(fit.theta, data)
        owned = [(change, j) for change in changes for j in change.owners or (None,)]
        if not is_separable:
            moves = [Move(Pass([c], j if c.by_row else None), [c], j) for c, j in owned]
        elif data.reported_groups.index is not None:  # a row's name differs from case to case
            moves = list(_moves_by_name(changes, len(data.reported_groups), cross))
        elif cross or (len(data.alternatives) <= MANY_ALTERNATIVES and not own_only):
            pass_of = {change: each for each in _joint_passes(changes) for change in each.changes}
            moves = [Move(pass_of[change], [change], j) for change, j in owned]
        else:
            moves = [Move(each, each.changes, None) for each in _joint_passes(changes)]
        return cls(moves, is_separable, cross)

    def __len__(self) -> int:
        return len(self.moves)

    def __iter__(self) -> Iterator[Move]:
        return iter(self.moves)

    def names(self, data: ChoiceData) -> Grouping:
        """Return the names that have shares. A model that reads rivals has J, and no groups."""
        return data.reported_groups if self.is_separable else Grouping(data.alternatives)

    def entries(self, data: ChoiceData) -> Iterator[Entry]:
        """Yield the rows of the table. A name that is never available has no share."""
        names = self.names(data)

        @cache
        def available_names(owners: tuple[int, ...]) -> list[int]:
            rows = list(owners)
            if names.index is None:
                return [j for j in rows if data.available[j].any()]
            return np.flatnonzero(np.bincount(names.index[rows][data.available[rows]])).tolist()

        all_names = available_names(tuple(range(len(data.alternatives))))
        for m, move in enumerate(self.moves):
            for change in move.changes:
                if move.is_direct_only:
                    yield from (Entry(m, i, change, i) for i in available_names(change.owners))
                    continue
                if change.is_shared:
                    shares = all_names
                elif names.index is not None:
                    shares = all_names if move.changed in available_names(change.owners) else []
                elif self.cross or len(names) <= MANY_ALTERNATIVES:
                    shares = all_names
                else:
                    shares = available_names((move.changed,))
                yield from (Entry(m, i, change, move.changed) for i in shares)


def _moves_by_name(changes: Sequence[ColumnChange], name_count: int, cross: bool) -> Iterator[Move]:
    """Yield the moves for groups, or for alternatives that stand in any slot.

    Unlabelled rows have one name between them, whose share no shared column can change.
    """
    has_cross_effects = name_count > 1 and (cross or name_count <= FEW_ALTERNATIVES)
    for change in changes:
        own_pass = Pass([change])
        if change.is_shared:
            if name_count > 1:
                yield Move(own_pass, [change], None)
        elif has_cross_effects:
            yield from (Move(own_pass, [change], name) for name in range(name_count))
        else:
            yield Move(own_pass, [change], None)


def _joint_passes(changes: Sequence[ColumnChange]) -> list[Pass]:
    """Gather the changes into passes, for a model in which a column moves only its owner's V.

    Every alternative's first column can share a pass, then every alternative's second, and so on.
    Small rises and discrete changes are kept apart.
    """
    passes: dict[object, list[ColumnChange]] = {}
    columns_seen = Counter[object]()
    for change in changes:
        if change.by_row or change.is_shared:
            passes[change] = [change]
            continue
        is_discrete = bool(change.levels)
        columns_seen[is_discrete, change.owners] += 1
        position = columns_seen[is_discrete, change.owners]
        passes.setdefault((is_discrete, position), []).append(change)
    return [Pass(together) for together in passes.values()]

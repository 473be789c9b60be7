"""The sum over a mixture's parameter sets, for each respondent."""

from collections.abc import Iterator

import numpy as np

from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.estimation.batches import Conditional, Respondents, RespondentTerms
from nnlogit_cli.estimation.panel import Panel
from nnlogit_cli.models.protocols import Sets, SetSource

_KEPT_VALUES = 20_000_000


class Integral:
    """The choices are gone through again only for a theta that changes more than the weights."""

    def __init__(self, panel: Panel, sets: SetSource) -> None:
        self.panel, self.sets = panel, sets
        self.moving = panel.model.free().copy()
        self.moving[sets.reweighting] = False
        self._kept: dict[int, Floats] = {}

    def terms(self, thetas: Floats) -> Iterator[tuple[int, Ints, RespondentTerms]]:
        """For each group of respondents and each theta: its row, the people, and their terms."""
        for index, group in enumerate(self.panel.groups(self.sets.count)):
            given: Conditional | Floats | None = self._kept.get(index)
            for row, theta in enumerate(thetas):
                sets = self.sets(theta, group.people)
                if given is None or np.any((theta != thetas[max(row - 1, 0)]) & self.moving):
                    given = self._given(index, group, theta, sets)
                yield row, group.people, RespondentTerms(group.weight, sets, given)

    def _given(
        self, index: int, group: Respondents, theta: Floats, sets: Sets
    ) -> Conditional | Floats:
        if self.moving.any():
            return group.conditional(theta, sets.values)
        values = group.in_single_precision().conditional(theta, sets.values).values
        if len(self.panel) * self.sets.count <= _KEPT_VALUES:
            self._kept[index] = values
        return values

"""The sum over a mixture's parameter sets, for each respondent."""

from collections.abc import Iterable, Iterator
from typing import Any, Protocol

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints
from nnlogit_cli.estimation.contributions import Conditional, Respondents, RespondentTerms, Sets
from nnlogit_cli.estimation.respondents.panel import Panel
from nnlogit_cli.models.outcomes import OutcomeOf

_KEPT_VALUES = 20_000_000


class SetSource(Protocol):
    """Gives each respondent of one sample their parameter sets."""

    @property
    def count(self) -> int:
        """R"""

    @property
    def reweighting(self) -> Ints:
        """The parameters that change the sets' weights, and nothing else."""

    def __call__(self, theta: Floats, people: Ints) -> Sets:
        """`theta` (P,) is the whole model's: the utility's first, and the mixture's last."""


class SumOverSets(Protocol):
    """What the likelihood of a model with a mixture asks for."""

    panel: Panel
    moving: Bools  # the parameters whose change takes another pass through the choices

    @property
    def has_exact_hessian(self) -> bool: ...

    def with_outcome(self, outcome: OutcomeOf) -> "SumOverSets":
        """The same sum, of another outcome's probabilities."""

    def groups(self) -> Iterable[Any]:
        """Of respondents."""

    def terms(self, group: Any, thetas: Floats) -> Iterator[tuple[slice, Ints, Any]]:
        """Some rows of `thetas`, the group's respondents, and their terms."""


class Integral:
    """The choices are gone through again only for a theta that changes more than the weights."""

    def __init__(self, panel: Panel, sets: SetSource) -> None:
        self.panel, self.sets = panel, sets
        self.moving = panel.model.free().copy()
        self.moving[sets.reweighting] = False
        self._kept: dict[int, Floats] = {}

    @property
    def has_exact_hessian(self) -> bool:
        return not self.moving.any()

    def with_outcome(self, outcome: OutcomeOf) -> "Integral":
        return Integral(Panel(self.panel.model, self.panel.data, outcome), self.sets)

    def groups(self) -> Iterable[tuple[int, Respondents]]:
        return enumerate(self.panel.groups(self.sets.count))

    def terms(
        self, numbered: tuple[int, Respondents], thetas: Floats
    ) -> Iterator[tuple[slice, Ints, RespondentTerms]]:
        index, group = numbered
        given: Conditional | Floats | None = self._kept.get(index)
        for row, theta in enumerate(thetas):
            sets = self.sets(theta, group.people)
            if given is None or np.any((theta != thetas[max(row - 1, 0)]) & self.moving):
                given = self._given(index, group, theta, sets)
            yield slice(row, row + 1), group.people, RespondentTerms(group.weight, sets, given)

    def _given(
        self, index: int, group: Respondents, theta: Floats, sets: Sets
    ) -> Conditional | Floats:
        if self.moving.any():
            return group.conditional(theta, sets.values)
        values = group.in_single_precision().conditional(theta, sets.values).values
        if len(self.panel) * self.sets.count <= _KEPT_VALUES:
            self._kept[index] = values
        return values

"""Cases by respondent, in cache-sized groups, so that memory does not grow with the sets."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nnlogit_cli.arrays import BLOCK_VALUES, Floats, Ints
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.contributions import Respondents, prepared_inputs
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.outcomes import OutcomeOf, outcome_of

_KEPT_VALUES = 16_000_000


class Panel:
    """A respondent's mean sampling weight multiplies their log-likelihood. Counts, and differences
    between their weights, multiply the log-probabilities of their choices."""

    def __init__(self, model: Model, data: ChoiceData, outcome: OutcomeOf = outcome_of) -> None:
        self.outcome = outcome
        self.model, self.data, self.units = model, data, data.units()
        self.copies = np.ones(self.units.max() + 1)
        if data.respondent is None:  # a count is then so many people
            self.copies = np.bincount(self.units, data.count)
        mean_weight = np.bincount(self.units, data.weight) / np.bincount(self.units, data.count)
        self.weight = mean_weight * self.copies
        self.lengths, self._order = np.bincount(self.units), np.argsort(self.units, kind="stable")
        self._firsts = np.cumsum(self.lengths) - self.lengths
        self._kept: dict[int, list[Respondents]] = {}

    def __len__(self) -> int:
        return len(self.weight)

    @property
    def is_small(self) -> bool:
        """Its inputs may be kept between passes."""
        return len(self.data) * self.model.utility.width <= _KEPT_VALUES

    def runs(self, cases: int) -> Iterator[tuple[Ints, ChoiceData]]:
        """Whole respondents in order, about so many cases at a time, and those cases with weights
        relative to their respondent's."""
        cuts = np.flatnonzero(np.diff(self._firsts // cases)) + 1
        for people in np.split(np.arange(len(self)), cuts):
            first, lengths = self._firsts[people[0]], self.lengths[people]
            data = self.data[self._order[first : first + lengths.sum()]]
            yield people, replace(data, weight=data.weight / self.weight[people].repeat(lengths))

    def groups(self, sets: int) -> Iterator[Respondents]:
        """Sized for so many sets a respondent."""
        if not self.is_small:
            return self._groups(sets)
        if sets not in self._kept:  # a search for modes and a sum over draws take turns
            self._kept = dict([*self._kept.items()][:1]) | {sets: list(self._groups(sets))}
        return iter(self._kept[sets])

    def _groups(self, sets: int) -> Iterator[Respondents]:
        assert self.model.mixture
        queue, differing = np.argsort(-self.lengths, kind="stable"), self.model.mixture.positions
        while len(queue):
            rows = max(self.lengths[queue[0]] * len(self.data.alternatives), len(differing))
            people, queue = np.split(queue, [max(BLOCK_VALUES // (rows * sets), 1)])
            if self.lengths[people[-1]] < self.lengths[people[0]] / 2:  # too much padding
                short = self.lengths[people] < self.lengths[people[0]] / 2
                people, queue = people[~short], np.append(people[short], queue)
            yield self._group(people)

    def _group(self, people: Ints) -> Respondents:
        model, turns = self.model, np.arange(self.lengths[people[0]])
        assert model.mixture
        last = self.lengths[people, None] - 1
        data = self.data[self._order[self._firsts[people, None] + np.minimum(turns, last)].ravel()]
        relative = data.weight * ((turns <= last) / self.weight[people, None]).ravel()

        def by_respondent(array: Floats) -> Floats:
            return np.ascontiguousarray(array.T).reshape(len(people), len(turns), -1, 1)

        inputs, start = prepared_inputs(model, data, float), model.parameters.start
        utility = model.utility.personal(
            inputs, len(people), model.mixture.positions, start[model.utility_part]
        )
        outcome = self.outcome(replace(data, weight=relative), float).rearranged(by_respondent)
        return Respondents(model, people, self.weight[people], utility, outcome)

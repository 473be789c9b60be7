"""A sample's cases by respondent, in cache-sized groups, so that memory does not grow with R."""

from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nnlogit_cli.arrays import BLOCK_VALUES, Bools, Floats, Ints
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.respondents.choices import OwnNodeChoices, SharedNodeChoices
from nnlogit_cli.estimation.respondents.terms import FurtherTerm, Term
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.outcomes import OutcomeOf, outcome_of

_MOST_CACHED_VALUES = 16_000_000  # of the utility's inputs; beyond it, groups are made anew
_FEWEST_CASES = 256  # in a group with shared nodes: a shorter one costs more in calls than it saves


@dataclass(frozen=True)
class Group:
    """G respondents, and the terms of their likelihood."""

    people: Ints
    weight: Floats
    terms: list[Term]


class Panel:
    """The respondents of a sample, in the order of `ChoiceData.units`.

    A respondent's mean sampling weight multiplies their log-likelihood. Counts, and differences
    between the weights of their cases, multiply the log-probabilities of their choices.
    """

    def __init__(
        self, model: Model, data: ChoiceData, dtype: Any = float, outcome: OutcomeOf = outcome_of
    ) -> None:
        self.model = model
        self.data = data
        self.dtype = dtype
        self.outcome = outcome
        self.units = data.units()
        self.lengths = np.bincount(self.units)
        counts = np.bincount(self.units, data.count)
        # Where no respondent is named, a case with a count is so many people.
        self.copies = counts if data.respondent is None else np.ones(len(counts))
        self.weight = np.bincount(self.units, data.weight) / counts * self.copies
        self._order = np.argsort(self.units, kind="stable")
        self._starts = np.cumsum(self.lengths) - self.lengths
        self._block_values = BLOCK_VALUES * 8 // np.dtype(dtype).itemsize  # so many fill the cache
        self._cached: dict[tuple[Any, ...], list[Group]] = {}

    def __len__(self) -> int:
        return len(self.weight)

    def without(self, cases: Bools) -> "Panel":
        """Return the panel with these choices left out, and each respondent's weight unchanged."""
        panel = copy(self)
        panel.data = replace(self.data, weight=np.where(cases, 0, self.data.weight))
        panel._cached = {}
        return panel

    def first_cases(self, people: Ints | slice = slice(None)) -> ChoiceData:
        """Return one case of each of these respondents, for their characteristics."""
        return self.data[self._order[self._starts[people]]]

    def groups(self, positions: list[int], sets: int, is_shared: bool = False) -> Iterable[Group]:
        """Return groups whose terms take values for these of the utility's parameters.

        Their size suits `sets` values for each respondent, which all may share.
        """
        make_groups = self._ragged_groups if is_shared else self._padded_groups
        if len(self.data) * self.model.utility.width > _MOST_CACHED_VALUES:
            return make_groups(positions, sets)
        key = (*positions, sets, is_shared)
        if key not in self._cached:
            # The first grouping stays: it is that of the search for modes, which returns between
            # sums over ever more draws.
            for stale in list(self._cached)[1:]:
                del self._cached[stale]
            self._cached[key] = list(make_groups(positions, sets))
        return self._cached[key]

    def _ragged_groups(self, positions: list[int], sets: int) -> Iterator[Group]:
        """Group consecutive respondents, each with as many cases as they have."""
        width = max(sets * len(self.data.alternatives), self.model.utility.width // 2)
        group_cases = max(self._block_values // width, _FEWEST_CASES)
        cuts = np.flatnonzero(np.diff(self._starts // group_cases)) + 1
        for people in np.split(np.arange(len(self)), cuts):
            lengths = self.lengths[people]
            start = self._starts[people[0]]
            data = self.data[self._order[start : start + lengths.sum()]]
            data = replace(data, weight=data.weight / self.weight[people].repeat(lengths))
            choices = SharedNodeChoices(
                self.model, data, lengths, positions, self.outcome, self.dtype
            )
            yield self._group(people, choices)

    def _padded_groups(self, positions: list[int], sets: int) -> Iterator[Group]:
        """Group respondents who have about as many cases as each other, the longest first."""
        waiting = np.argsort(-self.lengths, kind="stable")
        while len(waiting):
            longest = self.lengths[waiting[0]]
            width = sets * max(longest * len(self.data.alternatives), len(positions))
            people = waiting[: max(2 * self._block_values // width, 1)]
            people = people[self.lengths[people] >= longest / 2]  # the rest would be mostly padding
            waiting = waiting[len(people) :]
            data = self._padded_cases(people, longest)
            choices = OwnNodeChoices(
                self.model, data, len(people), positions, self.outcome, self.dtype
            )
            yield self._group(people, choices)

    def _padded_cases(self, people: Ints, length: int) -> ChoiceData:
        """Return `length` cases of each respondent. A short panel repeats its last, at weight 0."""
        tasks = np.arange(length)
        last_task = self.lengths[people, None] - 1
        rows = self._order[self._starts[people, None] + np.minimum(tasks, last_task)]
        data = self.data[rows.ravel()]
        factors = (tasks <= last_task) / self.weight[people, None]
        return replace(data, weight=data.weight * factors.ravel())

    def _group(self, people: Ints, choices: Term) -> Group:
        terms = [choices]
        for term, part in zip(self.model.terms, self.model.term_parts, strict=True):
            terms.append(FurtherTerm(term, part, term.inputs(self.first_cases(people))))
        return Group(people, self.weight[people], terms)

"""What an alternative's monotone network may read of its rivals, the other alternatives.

That is whether each is available, their attributes, and how its own compare with them. When a
signed attribute of one alternative gets better, that alternative's V rises and no other's does. So
its probability rises under any kernel in which alternatives are substitutes.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.networks.steps import Step, falling, steps_of
from nnlogit_cli.spec.selection import ModelRequest


class Comparison(NamedTuple):
    """The standardised difference in an attribute between two alternatives."""

    attribute: int  # its row in the data
    sign: int
    first: int
    second: int
    mean: float
    scale: float  # negative where the sign is

    def are_both_available(self, data: ChoiceData) -> Bools:
        return data.available[self.first] & data.available[self.second]

    def values(self, data: ChoiceData) -> Floats:
        """Return its value in each case, which is 0 unless both alternatives are available."""
        difference = data.x[self.attribute, self.first] - data.x[self.attribute, self.second]
        return (difference - self.mean) * self.scale * self.are_both_available(data)


@dataclass(frozen=True)
class Rivals:
    """Further inputs of the network: the availability flags, and then the comparisons."""

    alternatives: int  # their number
    attributes: tuple[int, ...]  # the rows of the data that rivals read
    comparisons: tuple[Comparison, ...]

    @classmethod
    def of(cls, request: ModelRequest, data: ChoiceData, attributes: tuple[int, ...]) -> "Rivals":
        """Choose which of these attributes rivals read, and compare each pair of alternatives.

        A variable whose sign only follows from another's is not read. It may be on a rival's
        column, and would then help a third alternative.
        """
        signs = {a: request.signs.get(data.attributes[a].name, 0) for a in attributes}
        read = [
            a
            for a in signs
            if not signs[a] or data.attributes[a].variable in request.reported_variables
        ]
        comparisons = []
        for a in read:
            for j, k in combinations(np.flatnonzero(data.defined[a]).tolist(), 2):
                gaps = (data.x[a, j] - data.x[a, k])[data.available[j] & data.available[k]]
                if gaps.size and np.ptp(gaps):
                    mean = float(gaps.mean())
                    scale = (signs[a] or 1) / float(gaps.std())
                    comparisons.append(Comparison(a, signs[a], j, k, mean=mean, scale=scale))
        return cls(len(data.alternatives), tuple(read), tuple(comparisons))

    @property
    def signs(self) -> list[int]:
        """The sign of each of its inputs, or 0 for none."""
        return [0] * self.alternatives + [comparison.sign for comparison in self.comparisons]

    def inputs(self, data: ChoiceData) -> Floats:
        return np.vstack([data.available, *(each.values(data) for each in self.comparisons)])

    def steps(
        self, data: ChoiceData, attributes: tuple[int, ...], steps_by_input: list[list[Step]]
    ) -> list[list[Step]]:
        """Return the steps through which each alternative reads its rivals.

        `attributes` are the network's, and `steps_by_input` has the steps of its other inputs.
        """
        inputs = self.inputs(data)
        first_row = len(steps_by_input)
        by_alternative: list[list[Step]] = [[] for _ in range(self.alternatives)]
        for rival in range(self.alternatives):
            rows = [rival * len(attributes) + attributes.index(a) for a in self.attributes]
            steps = [step for row in rows for step in falling(steps_by_input[row])]
            steps += steps_of(first_row + rival, inputs[rival])
            for j in range(self.alternatives):
                if j != rival:
                    by_alternative[j] += steps
        for row, comparison in enumerate(self.comparisons, self.alternatives):
            values = inputs[row][comparison.are_both_available(data)]
            steps = steps_of(first_row + row, values, is_sharp=True)
            by_alternative[comparison.first] += steps
            by_alternative[comparison.second] += falling(steps)
        return by_alternative

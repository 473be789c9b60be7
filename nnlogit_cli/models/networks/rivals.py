"""What an alternative's network may read of its rivals.

That is whether each is available, their attributes, and how its own compare with them. When a
signed attribute of one alternative gets better, that alternative's V rises and no other's does. So
its probability rises under any kernel in which alternatives are substitutes.
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.networks.steps import Step, falling, steps_of
from nnlogit_cli.spec.selection import ModelRequest

# An attribute's row and sign, two alternatives, and the mean and scale of their difference.
Comparison = tuple[int, int, int, int, float, float]


@dataclass(frozen=True)
class Rivals:
    """Its inputs are the availability flags, then the comparisons."""

    alternatives: int
    attributes: tuple[int, ...]  # the rows of the data that rivals read
    comparisons: tuple[Comparison, ...]

    @classmethod
    def of(cls, request: ModelRequest, data: ChoiceData, attributes: tuple[int, ...]) -> "Rivals":
        """A variable whose sign only follows from another's is not read: it may be on a rival's
        column, and would then help a third alternative."""
        signs = {a: request.signs.get(data.attributes[a].name, 0) for a in attributes}
        read = [a for a in signs if not signs[a] or data.attributes[a].variable in request.traded]
        comparisons = []
        for a in read:
            for j, k in combinations(np.flatnonzero(data.defined[a]).tolist(), 2):
                gaps = (data.x[a, j] - data.x[a, k])[data.available[j] & data.available[k]]
                if gaps.size and np.ptp(gaps):
                    scale = (signs[a] or 1) / float(gaps.std())
                    comparisons.append((a, signs[a], j, k, float(gaps.mean()), scale))
        return cls(len(data.alternatives), tuple(read), tuple(comparisons))

    @property
    def signs(self) -> list[int]:
        return [0] * self.alternatives + [sign for _, sign, *_ in self.comparisons]

    def inputs(self, data: ChoiceData) -> Floats:
        compared = [
            (data.x[a, j] - data.x[a, k] - mean) * scale * (data.available[j] & data.available[k])
            for a, _, j, k, mean, scale in self.comparisons
        ]
        return np.vstack([data.available, *compared])

    def steps(
        self, data: ChoiceData, attributes: tuple[int, ...], own: list[list[Step]]
    ) -> list[list[Step]]:
        """For each alternative. `own` has the steps of each of the network's other inputs."""
        count, inputs = self.alternatives, self.inputs(data)
        found: list[list[Step]] = [[] for _ in range(count)]
        for k in range(count):
            rows = [k * len(attributes) + attributes.index(a) for a in self.attributes]
            shown = [step for row in rows for step in falling(own[row])]
            shown += steps_of(len(own) + k, inputs[k])
            for j in range(count):
                found[j] += shown if j != k else []
        for row, (_, _, j, k, *_) in enumerate(self.comparisons, count):
            both = data.available[j] & data.available[k]
            steps = steps_of(len(own) + row, inputs[row][both], is_sharp=True)
            found[j] += steps
            found[k] += falling(steps)
        return found

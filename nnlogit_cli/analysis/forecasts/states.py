"""The utilities and probabilities of some cases, before or after a scenario."""

from dataclasses import dataclass

import numpy as np

from nnlogit_cli.analysis.forecasts.new_nests import choices_with_additions
from nnlogit_cli.analysis.marginal_utility.parameter_batch import ParameterBatch
from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.changes.scenarios import ScenarioData
from nnlogit_cli.models.protocols import Choices


@dataclass(frozen=True)
class State:
    """Arrays are (Q, S, J, n) as in `ParameterBatch`, with any added alternatives last."""

    v: Floats
    available: Bools  # (J, n)
    choices: Choices

    @classmethod
    def of(cls, batch: ParameterBatch, offsets: Floats, scenario: ScenarioData) -> "State":
        """Run the model on the scenario's cases, with `offsets` (Q, J) added to the constants.

        An added alternative has the utility function of the one that it copies, and its constant.
        """
        shift = offsets[:, None, :, None]
        v = batch.utilities(scenario.data) + shift
        for new in scenario.added:
            copied = (batch.utilities(new.data) + shift)[:, :, [new.row]]
            v = np.concatenate([v, copied + new.constant], axis=2)
        available = scenario.available
        return cls(v, available, choices_with_additions(batch, scenario.added, v, available))

    @property
    def logsum(self) -> Floats:
        assert self.choices.logsum is not None
        return self.choices.logsum


def scenario_probabilities(
    batch: ParameterBatch, offsets: Floats, scenario: ScenarioData
) -> Floats:
    """Return the probabilities (J, n) over the population, at one theta and its offsets (J,)."""
    state = State.of(batch, offsets[None], scenario)
    return batch.average(state.choices.p, scenario.data)[0]

"""Finds the respondents who may not have weighed the alternatives."""

from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.analysis.conjoint.part_worths import opt_outs
from nnlogit_cli.analysis.fit_statistics import null_losses
from nnlogit_cli.arrays import Bools, Floats, Ints
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.estimation.respondents.conditional import choice_likelihoods
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.records import record

# With fewer tasks than this, many attentive people would look the same. So they are never flagged.
FEWEST_TASKS = 5


@record
class FlagCounts:
    """How many respondents are flagged, for any reason and for each."""

    flagged: int
    one_position: int
    opt_out: int
    chance: int
    root_likelihood: float  # the respondents' mean
    chance_root_likelihood: float  # what it would be if they chose at random


@dataclass(frozen=True)
class Screening:
    """Each respondent's fit and flags (G,), in the order of `ChoiceData.units`."""

    tasks: Floats
    root_likelihood: Floats
    chance_root_likelihood: Floats
    one_position: Bools  # they always took the same position or alternative, but no opt-out
    opt_out: Bools  # they always took an opt-out
    chance: Bools  # their choices are at least as likely from choosing at random

    @classmethod
    def of(cls, fit: Fit, dataset: Dataset) -> "Screening":
        """The test against chance takes each likelihood over the population's coefficients.

        At a person's own, even random choices would fit better than chance.
        """
        data = replace(dataset.data, weight=dataset.data.count)
        person = data.units()

        def total(values: Floats) -> Floats:
            return np.bincount(person, data.count * values)

        tasks = total(np.ones(len(data)))
        choices = total(np.sum([stage.taken.any(axis=0) for stage in data.stages()], axis=0))
        log_likelihoods, roots = choice_likelihoods(fit, data, choices)
        by_chance = -total(null_losses(data))
        has_enough = tasks >= FEWEST_TASKS
        always_opts_out = total(~_opts_out(dataset)) == 0
        positions = _chosen_positions(dataset)
        first_positions = positions[np.unique(person, return_index=True)[1]]
        never_moves = total(positions != first_positions[person]) == 0
        return cls(
            tasks,
            roots,
            np.exp(by_chance / choices),
            one_position=has_enough & never_moves & ~always_opts_out,
            opt_out=has_enough & always_opts_out,
            chance=has_enough & (log_likelihoods <= by_chance),
        )

    @property
    def is_flagged(self) -> Bools:
        return self.one_position | self.opt_out | self.chance

    def counts(self) -> FlagCounts:
        return FlagCounts(
            flagged=int(self.is_flagged.sum()),
            one_position=int(self.one_position.sum()),
            opt_out=int(self.opt_out.sum()),
            chance=int(self.chance.sum()),
            root_likelihood=float(self.root_likelihood.mean()),
            chance_root_likelihood=float(self.chance_root_likelihood.mean()),
        )


def has_enough_tasks(data: ChoiceData) -> bool:
    """Whether some respondent has enough tasks to be flagged."""
    if data.respondent is None:
        return False
    return bool(np.bincount(data.respondent, data.count).max() >= FEWEST_TASKS)


def _opts_out(dataset: Dataset) -> Bools:
    """Mark the cases (N,) that chose an opt-out, whether it is declared or only looks like one."""
    data = dataset.data
    is_declared = np.array([entry.opt_out for entry in dataset.spec.alternatives.values()])
    is_opt_out = is_declared[:, None] | (opt_outs(data) if not is_declared.any() else False)
    return (is_opt_out & data.chosen()).any(axis=0)


def _chosen_positions(dataset: Dataset) -> Ints:
    """Return where each case's choice stood (N,).

    That is its alternative where every case has the same ones, and else its place among the case's
    rows in the file.
    """
    data, cases = dataset.data, dataset.cases
    if not cases.is_long or (cases.present.all() and not data.is_slot.any()):
        return data.choice
    chosen_lines = cases.lines[data.choice, np.arange(len(data))]
    return (cases.present & (cases.lines < chosen_lines)).sum(axis=0)

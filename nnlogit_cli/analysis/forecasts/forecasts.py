"""Shares, totals and consumer surplus under a scenario, by sample enumeration.

A forecast's figures are one array (K, rows, 5). K counts the whole sample and then each segment.
The rows are the shares and then the totals. The last axis is indexed by the constants below.
"""

from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.analysis.forecasts.money import Money
from nnlogit_cli.analysis.forecasts.states import State, scenario_probabilities
from nnlogit_cli.analysis.forecasts.surplus import Surplus
from nnlogit_cli.analysis.marginal_utility.parameter_batch import ParameterBatch
from nnlogit_cli.arrays import Floats, Ints, blocks, stream
from nnlogit_cli.data.changes.scenarios import ScenarioData
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.estimation.result import Fit

# The changes in the logsum and in surplus belong to no alternative, so each share repeats them.
BEFORE, AFTER, CHANGE, LOGSUM, SURPLUS = range(5)

# The width of an interval needs few digits, so a sample of the cases gives it. The sample has
# about so many cases or, if that is fewer, so many rows of alternatives.
_SAMPLED_CASES = 20_000
_SAMPLED_ROWS = 400_000
# Each segment and each reported alternative still needs enough of its own.
_CASES_PER_SEGMENT = 1_000
_ROWS_PER_ALTERNATIVE = 400


@dataclass(frozen=True)
class Forecaster:
    """A fit, the offsets that calibrate its constants, and its marginal utility of money."""

    fit: Fit
    offsets: Floats
    money: Money | None
    is_calibrated: bool

    def total(self, scenario: ScenarioData, amounts: Floats) -> float:
        """Return the expected sum over the cases of one total's amounts (J, N)."""
        batch = ParameterBatch(self.fit)
        total = 0.0
        for cases in blocks(len(scenario), batch.width):
            block = scenario[cases]
            p = scenario_probabilities(batch, self.offsets, block)
            total += float((p * amounts[:, cases]).sum(axis=0) @ block.data.weight)
        return total


@dataclass(frozen=True)
class Forecast:
    """The cases before and after one scenario, from which any model's figures are summed."""

    dataset: Dataset
    scenario_data: ScenarioData
    segments: Ints  # (N,): each case's segment
    segment_count: int
    amounts: tuple[Floats, Floats]  # (T, J, N): what each total counts, before and after

    @property
    def names(self) -> list[str]:
        """The name of each share: the alternatives or their groups, then those that are added."""
        return [
            *self.scenario_data.data.reported_groups.names,
            *(new.name for new in self.scenario_data.added),
        ]

    @property
    def share_count(self) -> int:
        return len(self.scenario_data.data.reported_groups) + len(self.scenario_data.added)

    @property
    def changes_choice_sets(self) -> bool:
        return not np.array_equal(self.dataset.data.available, self.scenario_data.available)

    def means(self, model: Forecaster) -> Floats:
        """Return the figures at the model's estimates."""
        return self.means_at(ParameterBatch(model.fit), model.offsets[None], model.money)[0]

    def means_at(self, batch: ParameterBatch, offsets: Floats, money: Money | None) -> Floats:
        """Return the figures (Q, ...) at each theta of the batch, with its offsets (Q, J)."""
        figures = self._zeros(len(batch))
        shares, totals = np.split(figures, [self.share_count], axis=2)
        total_weights = np.zeros(self.segment_count + 1)
        # Surplus divides by a coefficient, so its mean needs draws from further out in the tails.
        tailed_fit = batch.fit.for_unbounded_means()
        tailed = batch if tailed_fit is batch.fit else ParameterBatch(tailed_fit, batch.thetas)
        for cases in blocks(len(self.dataset), batch.width):
            weights = self._weights(cases)
            total_weights += weights.sum(axis=1)
            sides = [ScenarioData("base", self.dataset.data[cases]), self.scenario_data[cases]]
            states = [State.of(batch, offsets, side) for side in sides]
            for when in (BEFORE, AFTER):
                data = sides[when].data
                p = batch.average(states[when].choices.p, data)
                summed = _sums_by_name(p, data, weights)
                shares[:, :, : summed.shape[-1], when] += summed
                expected_amounts = np.einsum("qjn,tjn->qtn", p, self.amounts[when][..., cases])
                totals[..., when] += (expected_amounts @ weights.T).mT
            if tailed is not batch:
                states = [State.of(tailed, offsets, side) for side in sides]
            with np.errstate(invalid="ignore"):  # infinite gains and losses make NaN
                figures[..., LOGSUM:] += self._welfare(tailed, money, cases, *states)[:, :, None]
        shares /= total_weights[:, None, None]
        figures[..., CHANGE] = figures[..., AFTER] - figures[..., BEFORE]
        totals[..., LOGSUM:] = 0
        return figures

    def _welfare(
        self, batch: ParameterBatch, money: Money | None, cases: slice, before: State, after: State
    ) -> Floats:
        """Return the changes in the logsum and in surplus (Q, K, 2), summed over these cases.

        One that the model lacks is NaN.
        """
        scenario, weights = self.scenario_data[cases], self._weights(cases)
        welfare = np.full((len(batch), len(weights), 2), np.nan)
        if before.choices.logsum is not None:
            changes = batch.average(after.logsum - before.logsum, scenario.data)
            welfare[..., 0] = changes[:, 0] @ weights.T
        if money:
            surplus = Surplus(money, batch, self.dataset[cases], scenario, before, after, weights)
            welfare[..., 1] = surplus.sums()
        return welfare

    def limits(self, calibrated: Floats | None) -> tuple[Floats, Floats]:
        """Return the least and the most that each figure could be, whatever people chose.

        Where a model is calibrated, pass its figures: the base shares are then known exactly.
        """
        limits = self._zeros(2)
        shares, totals = np.split(limits, [self.share_count], axis=2)
        total_weights = np.zeros(self.segment_count + 1)
        for cases in blocks(len(self.dataset), len(self.scenario_data.alternatives)):
            weights = self._weights(cases)
            block_weights = weights.sum(axis=1)
            total_weights += block_weights
            sides = [ScenarioData("base", self.dataset.data[cases]), self.scenario_data[cases]]
            for when in (BEFORE, AFTER):
                offered = sides[when].available
                is_only_choice = offered & (offered.sum(axis=0) == 1)
                extremes = np.array([is_only_choice, offered], dtype=float)
                summed = _sums_by_name(extremes, sides[when].data, weights)
                shares[:, :, : summed.shape[-1], when] += np.minimum(summed, block_weights[:, None])
                amounts = self.amounts[when][..., cases]
                least = amounts.min(axis=1, where=offered, initial=np.inf)
                most = amounts.max(axis=1, where=offered, initial=-np.inf)
                totals[..., when] += (np.array([least, most]) @ weights.T).mT
        shares /= total_weights[:, None, None]
        if calibrated is not None:
            shares[:, 0, :, BEFORE] = calibrated[0, : self.share_count, BEFORE]
        lower, upper = limits
        lower[..., CHANGE] = lower[..., AFTER] - upper[..., BEFORE]
        upper[..., CHANGE] = upper[..., AFTER] - lower[..., BEFORE]
        lower[..., LOGSUM:] = -np.inf
        upper[..., LOGSUM:] = np.inf
        return lower, upper

    def sample(self) -> "Forecast":
        """Return a Poisson sample of the cases, weighted back to the whole (Horvitz-Thompson).

        Cases of small segments, and cases of large weight, are more likely to be taken.
        """
        rows_per_case = len(self.dataset.data.alternatives)
        wanted = min(_SAMPLED_CASES, _SAMPLED_ROWS // rows_per_case)
        wanted = max(wanted, _ROWS_PER_ALTERNATIVE * max(self.share_count // rows_per_case, 1))
        case_count = len(self.dataset)
        if case_count <= wanted:
            return self
        segment_sizes = np.bincount(self.segments)[self.segments]
        chance = np.clip(min(_CASES_PER_SEGMENT, wanted) / segment_sizes, wanted / case_count, 1)
        weight = self.dataset.data.weight
        chance = np.clip(wanted * weight / weight.sum(), chance, 1)
        random = stream(self.dataset.spec.seed, "intervals")
        taken = np.flatnonzero(random.random(case_count) < chance)
        part = self.dataset[taken]
        part = replace(part, data=replace(part.data, weight=part.data.weight / chance[taken]))
        before, after = (amounts.take(taken, axis=-1) for amounts in self.amounts)
        segments = self.segments[taken]
        return Forecast(
            part, self.scenario_data[taken], segments, self.segment_count, (before, after)
        )

    def _zeros(self, count: int) -> Floats:
        rows = self.share_count + len(self.amounts[AFTER])
        return np.zeros((count, self.segment_count + 1, rows, SURPLUS + 1))

    def _weights(self, cases: slice) -> Floats:
        """Return the weights (K, n) of these cases in the whole sample and in each segment."""
        weight = self.dataset.data.weight[cases]
        is_member = self.segments[cases] == np.arange(self.segment_count)[:, None]
        return np.vstack([weight, is_member * weight])


def _sums_by_name(values: Floats, data: ChoiceData, weights: Floats) -> Floats:
    """Sum values (Q, J and any added, n) with weights (K, n), to (Q, K, reported names)."""
    if data.reported_groups.index is None:
        return (values @ weights.T).mT
    existing, added = np.split(values, [len(data.alternatives)], axis=1)
    by_name = np.stack([data.reported_groups.sums(existing, weight) for weight in weights], axis=1)
    return np.concatenate([by_name, (added @ weights.T).mT], axis=-1)

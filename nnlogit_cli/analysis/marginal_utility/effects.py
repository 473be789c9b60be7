"""The things whose worth in utility can be asked for, and the finite differences that give it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Protocol

import numpy as np

from nnlogit_cli.analysis.marginal_utility.differences import FiniteDifference, rival_weights
from nnlogit_cli.arrays import Bools
from nnlogit_cli.data.changes.perturbation import Perturbation
from nnlogit_cli.data.changes.source_columns import SourceColumn
from nnlogit_cli.data.choice_data import ChoiceData, Feature
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.expressions.variables import Formula


class Effect(Protocol):
    """Something that has a marginal utility, such as the numerator or denominator of a ratio."""

    @property
    def alternatives(self) -> Bools:
        """A mask (J,) of the alternatives that have it."""

    @property
    def is_uniform(self) -> bool:
        """Whether it is known to be worth the same in every case, so that one case gives it."""

    def differences(self, dataset: Dataset) -> Iterator[FiniteDifference]:
        """Yield one difference for all the alternatives, or one for each."""


def blank_case(data: ChoiceData) -> ChoiceData:
    """Return the first case, with every variable at 0 and every alternative available."""
    case = data[:1]
    return replace(
        case,
        available=np.ones_like(case.available),
        x=np.zeros(case.x.shape),
        z=np.zeros(case.z.shape),
    )


@dataclass(frozen=True, eq=False)
class TotalDerivative:
    """The effect of one unit more of an attribute, through every variable that depends on it.

    A dummy goes from 0 to 1.
    """

    fit: Fit
    perturbation: Perturbation
    levels: tuple[str | float, str | float] | None = None  # a discrete change instead: from, to

    @property
    def alternatives(self) -> Bools:
        return self.perturbation.alternatives

    @property
    def is_read(self) -> bool:
        """Whether the model reads the attribute, or any variable that depends on it."""
        return bool(self._read_dependents)

    @cached_property
    def _read_dependents(self) -> list[tuple[SourceColumn, Formula]]:
        """The formulas that the model reads and the attribute moves, each after its source."""
        perturbation = self.perturbation
        utility = self.fit.model.utility
        data = perturbation.dataset.data
        variables = {data.attributes[a].variable for a in utility.attributes}
        variables |= {data.characteristics[c].variable for c in utility.characteristics}

        def model_reads(formula: Formula) -> bool:
            if perturbation.is_own_input(formula):  # an ANN's or a formula model's own input
                return bool(utility.reads_inputs)
            return formula.variable in variables

        # `readers` may depend on the attribute. `dependents` do, but take more work to find.
        if perturbation.changes_only_itself:
            pairs = perturbation.readers
        else:
            pairs = [(source, formula) for source, formula, _ in perturbation.dependents]
        return [(source, formula) for source, formula in pairs if model_reads(formula)]

    @cached_property
    def reaches_rivals(self) -> bool:
        """Whether one alternative's attribute moves another's utility."""
        if any(source.alternative != f.alternative for source, f in self._read_dependents):
            return True
        return self.fit.model.reads_rivals(self.fit.theta, self.perturbation.dataset.data)

    @cached_property
    def is_uniform(self) -> bool:
        """Whether V is linear in the attribute, with the same coefficient in every case."""
        perturbation = self.perturbation
        enters_once = all(formula is source.formula for source, formula in self._read_dependents)
        if not (self.fit.model.utility.is_linear and enters_once):
            return False
        if self.levels:
            return True
        is_one_feature = Feature(perturbation.name) in perturbation.dataset.data.attributes
        # V need not be linear in the column behind an attribute, as with log(fare).
        return is_one_feature and not perturbation.is_column

    def differences(self, dataset: Dataset) -> Iterator[FiniteDifference]:
        """Change all the alternatives at once or, if that would mix their effects, each in turn."""
        if not self.reaches_rivals:
            yield self._difference(dataset, self.perturbation.sources)
            return
        has_rivals = not self.fit.model.kernel.is_ordered  # an ordered model has only one V
        for source in self.perturbation.sources:
            j = source.alternative
            rivals = partial(rival_weights, self.fit, dataset.data, j) if has_rivals else None
            yield replace(self._difference(dataset, [source]), alternative=j, rivals=rivals)

    def _difference(self, dataset: Dataset, sources: Sequence[SourceColumn]) -> FiniteDifference:
        perturbation = self.perturbation
        if self.is_uniform:
            if not self.levels:
                return self._unit_difference
            dataset = replace(dataset, data=blank_case(dataset.data))
        if self.levels or perturbation.is_dummy:
            ends = self.levels or (0.0, 1.0)
            before, after = (perturbation.set_to(dataset, sources, end) for end in ends)
            return FiniteDifference(before, after)
        after, steps = perturbation.after_small_step(dataset, sources)
        return FiniteDifference(dataset.data, after, steps)

    @cached_property
    def _unit_difference(self) -> FiniteDifference:
        """The change from 0 to 1 in a blank case, which gives a linear coefficient exactly."""
        before = blank_case(self.perturbation.dataset.data)
        after = replace(before, x=before.x.copy())
        after.x[before.attribute(self.perturbation.name)] = 1
        return FiniteDifference(before, after)

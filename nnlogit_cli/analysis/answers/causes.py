"""Says why the data do not measure a figure."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnlogit_cli.analysis.answers.results import Figure
from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.text import listing, plural

_FEW_CHOICES = 100  # of one alternative
_FEW_MARKETS = 200
# An attribute is collinear with the other variables if they explain this share of its variance.
_COLLINEAR = 0.8
_SAMPLE_CASES = 5000
_CASES_A_PREDICTOR = 20  # with fewer, the rivals' attributes would explain much by chance


@dataclass(frozen=True)
class Causes:
    """Looks in the training cases for the likeliest cause of a wide interval."""

    data: ChoiceData

    def of(self, figure: Figure) -> str:
        """Return a clause such as "only 16 cases choose bus"."""
        if figure.as_substitute is not None:
            return "nothing in them says how close a substitute the new alternative is"
        data = self.data
        row = None
        if figure.alternative in data.alternatives:
            row = data.alternatives.index(figure.alternative)
            times_chosen = round(data.count @ (data.choice == row))
            if times_chosen < _FEW_CHOICES:
                return f"{figure.alternative} is chosen in only {plural(times_chosen, 'case')}"
        for a, feature in enumerate(data.attributes):
            if feature.variable in figure.attributes and (clause := self._collinearity(a, row)):
                return clause
        if data.market is not None and (count := len(np.unique(data.market))) < _FEW_MARKETS:
            return f"the cases come from only {plural(count, 'market')}"
        if figure.attributes:
            return f"the choices say too little about the effect of {listing(figure.attributes, 3)}"
        return "the choices say too little about it"

    @cached_property
    def _sample(self) -> ChoiceData:
        return self.data.subsample(_SAMPLE_CASES)

    def _collinearity(self, a: int, row: int | None) -> str | None:
        """Return a clause if the other variables explain most of an attribute's variation."""
        names, values = self._within_cases() if row is None else self._of_alternative(row)
        target = values[a]
        name = names[a] if row is None else f"the {names[a]} of {self.data.alternatives[row]}"
        others = [k for k, other in enumerate(names) if other != names[a] and values[k].any()]
        if not target.any():
            return f"{name} does not vary"
        if not others:
            return None
        predictors = values[others] / np.linalg.norm(values[others], axis=1, keepdims=True)
        residuals = target - np.linalg.lstsq(predictors.T, target)[0] @ predictors
        explained = 1 - (residuals @ residuals) / (target @ target)
        if explained < _COLLINEAR:
            return None
        closest = names[others[np.abs(predictors @ target).argmax()]]
        return (
            f"{name} barely varies among cases that are otherwise alike (other variables, above "
            f"all {closest}, explain {explained:.0%} of its variance)"
        )

    def _of_alternative(self, row: int) -> tuple[list[str], Floats]:
        """Return the names and centred values (K, n) of the variables, where a row is available.

        Its own attributes come first, then the characteristics, then its rivals' attributes.
        """
        data = self._sample[np.flatnonzero(self._sample.available[row])]
        names = [feature.variable for feature in (*data.attributes, *data.characteristics)]
        values = [data.x[:, row], data.z]
        if _CASES_A_PREDICTOR * data.defined.size < len(data):
            for j in range(len(data.alternatives)):
                if j != row:
                    names += [
                        f"the {f.variable} of {data.alternatives[j]}" for f in data.attributes
                    ]
                    values.append(data.x[:, j])
        stacked = np.vstack(values)
        return names, _centred(stacked)

    def _within_cases(self) -> tuple[list[str], Floats]:
        """Return the attributes' names and values (A, cells), less their means in each case."""
        data = self._sample
        means = data.x.sum(axis=1, keepdims=True) / data.available.sum(axis=0)
        values = (data.x - means)[:, data.available]
        return [feature.variable for feature in data.attributes], values


def _centred(values: Floats) -> Floats:
    """Return each row less its mean, or as exact zeros if it is constant."""
    if not values.size:
        return values
    varies = np.ptp(values, axis=1, keepdims=True) > 0
    return (values - values.mean(axis=1, keepdims=True)) * varies

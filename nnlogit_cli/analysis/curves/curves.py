"""Response curves, observed shares, surfaces and calibration, for the figures to draw.

An axis is a column of the data, in the file's units. At each of its values the variables are
computed again and the model predicts again, so the same code serves every kind of model.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from nnlogit_cli.analysis.curves.bands import band, share_and_gradient
from nnlogit_cli.analysis.curves.binning import bin_means, equal_weight_bins, observed_shares
from nnlogit_cli.analysis.curves.results import Calibration, Curve, Grid, Surface
from nnlogit_cli.analysis.form_intervals import has_delta_intervals
from nnlogit_cli.analysis.marginal_utility.marginal_utilities import MarginalUtilities
from nnlogit_cli.arrays import Bools, Floats, Ints, quantiles
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.changes.columns import spellings, with_columns
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.expressions.variables import Formula, columns_of
from nnlogit_cli.reading.column import Column
from nnlogit_cli.spec.checks.unlabelled import is_slot

POINTS = 25  # enough for a curve to look smooth
FEW_VALUES = 12  # up to this many, each value is a bin of its own. It is also the most bins
_FEWEST_BINS = 3  # fewer would show no shape
_CASES_PER_BIN = 40  # in smaller bins the observed shares are mostly noise
_TAILS = [0.01, 0.99]  # an axis ends at these quantiles, so that outliers do not stretch it
_MOST_DOTS = 400  # cases that are marked on a surface

Fits = Mapping[str, Fit]


@dataclass(frozen=True, eq=False)
class Axis:
    """A column of the data that a figure varies."""

    names: tuple[str, ...]  # each of the spec's spellings of the column
    row: int | None  # in long data, the one alternative whose values vary; None for all
    label: str
    readers: tuple[Formula, ...]  # the formulas of the variables that read it
    ends: tuple[float, ...] = ()  # its minimum and maximum; empty for a category

    @property
    def is_category(self) -> bool:
        return not self.ends

    def column(self, dataset: Dataset) -> Column:
        """Return its value in each case (N,)."""
        column = dataset.cases.columns[self.names[0]]
        return dataset.cases.by_case(column) if self.row is None else column[self.row]

    def has_effect(self, dataset: Dataset) -> Bools:
        """Return a mask (N,) of the cases in which some variable depends on its value.

        In `fare * (pass == 0)`, the fares of pass holders have no effect, and may be outliers.
        """
        cases = dataset.cases
        at_ends = [self._set_to(end, cases) for end in self.ends]
        has_effect = np.zeros(len(dataset), dtype=bool)
        for formula in self.readers:
            observed = cases.evaluate(formula)
            is_same = [observed.same_as(changed.evaluate(formula)) for changed in at_ends]
            responds = np.True_ if self.is_category else ~np.all(is_same, axis=0)
            if formula.alternative is not None:
                responds = responds & dataset.data.available[formula.alternative]
            has_effect |= responds
        return has_effect & ~self.column(dataset).missing

    def _set_to(self, value: float, cases: Cases) -> Cases:
        new = Column(np.array(value))
        column = cases.columns[self.names[0]].replaced(cases.rows_of(self.row), new)
        return cases.with_columns(dict.fromkeys(self.names, column))


def find_axes(dataset: Dataset) -> Iterator[Axis]:
    """Yield an axis for each column that a variable reads, apart from the keys of joins.

    A column that varies within a case gives one axis for each alternative that reads it.
    """
    readers_of: dict[str, list[Formula]] = {}
    for formula in dataset.formulas.variables():
        for column in formula.expression.columns:
            if not dataset.looked_up_in(column):
                readers_of.setdefault(column, []).append(formula)
    for names in dict.fromkeys(tuple(spellings(dataset, column, "")) for column in readers_of):
        readers = [formula for name in names for formula in readers_of.get(name, ())]
        if dataset.cases.varies(dataset.cases.columns[names[0]]).any():
            for j in sorted({f.alternative for f in readers if f.alternative is not None}):
                yield _axis(dataset, names, j, [f for f in readers if f.alternative == j])
        else:
            yield _axis(dataset, names, None, readers)


def _axis(
    dataset: Dataset, names: tuple[str, ...], row: int | None, readers: list[Formula]
) -> Axis:
    label = names[0]
    if row is not None and not is_slot(dataset.data.alternatives[row]):
        label += f"[{dataset.data.alternatives[row]}]"
    axis = Axis(names, row, label, tuple(readers))
    numbers = axis.column(dataset).numbers[axis.has_effect(dataset)]
    is_numeric = numbers.size and np.isfinite(numbers).all()
    is_coded = any(f.expression.is_category and len(f.expression.columns) == 1 for f in readers)
    if is_coded or not is_numeric:
        return axis
    return replace(axis, ends=(numbers.min(), numbers.max()))


@np.errstate(all="ignore")
def relevant_cases(dataset: Dataset, j: int, *axes: Axis) -> Ints:
    """Return the indices of the cases in which j is available and these axes have an effect."""
    conditions = [dataset.data.available[j], dataset.data.weight > 0]
    conditions += [axis.has_effect(dataset) for axis in axes]
    return np.flatnonzero(np.all(conditions, axis=0))


def _grid(dataset: Dataset, axis: Axis, cases: Ints, points: int = POINTS) -> Grid:
    """Return the values to draw: the commonest levels, a few distinct numbers, or even steps."""
    column = axis.column(dataset)[cases]
    weight = dataset.data.weight[cases]
    if axis.is_category:
        frequency = {level: weight @ column.equals(level) for level in column.levels()}
        commonest = sorted(frequency, key=lambda level: -frequency[level])[:FEW_VALUES]
        return [level for level in frequency if level in commonest]
    distinct = np.unique(column.numbers)
    if len(distinct) <= FEW_VALUES:
        return distinct
    low, high = quantiles(column.numbers, weight, _TAILS)
    if low == high:
        low, high = distinct[0], distinct[-1]
    return np.linspace(low, high, points)


def _data_at(dataset: Dataset, values: Mapping[Axis, Column]) -> ChoiceData:
    """Return the variables as they are when the axes take these values."""
    for axis, column in values.items():
        dataset = with_columns(dataset, dict.fromkeys(axis.names, column), axis.row)
    return dataset.data


def _sample(cases: Ints, weight: Floats, most: int, random: Generator) -> tuple[Ints, Floats]:
    """Return up to `most` cases with weights, by systematic sampling in proportion to weight."""
    if len(cases) <= most:
        return cases, weight[cases]
    cases = random.permutation(cases)
    cumulative = np.cumsum(weight[cases])
    targets = (np.arange(most) + 0.5) / most * cumulative[-1]
    return cases[np.searchsorted(cumulative, targets)], np.ones(most)


@np.errstate(all="ignore")  # a value that leaves a log or a ratio undefined makes a gap
def response_curve(
    fits: Fits,
    dataset: Dataset,
    j: int,
    axis: Axis,
    most_cases: int,
    random: Generator,
    points: int = POINTS,
    with_bands: bool = True,
) -> Curve:
    """Return j's mean probability when every case takes each value, with all else as observed."""
    cases = relevant_cases(dataset, j, axis)
    values = _grid(dataset, axis, cases, points)
    cases, weight = _sample(cases, dataset.data.weight, most_cases, random)
    sample = dataset[cases]
    # The fit that gives each model's band, which for one whose form the data chose is another.
    banded = {name: fit.flexible or fit for name, fit in fits.items() if with_bands}
    marginals = {
        name: MarginalUtilities(fit, sample)
        for name, fit in banded.items()
        if has_delta_intervals(fit)
    }
    weight = weight / weight.sum()
    means = {name: np.empty(len(values)) for name in fits}
    centres = {name: np.empty(len(values)) for name in marginals}
    gradients = {name: np.empty((len(values), banded[name].model.size)) for name in marginals}
    for k, value in enumerate(values):
        column = Column.of_text(value, ()) if isinstance(value, str) else Column(np.array(value))
        data = _data_at(sample, {axis: column})
        for name, fit in fits.items():
            means[name][k] = fit.model.probabilities(fit.theta, data)[j] @ weight
        for name in marginals:
            centres[name][k], gradients[name][k] = share_and_gradient(
                marginals[name], data, j, weight
            )
    bands = {
        name: band(banded[name], centres[name], gradients[name], means[name]) for name in marginals
    }
    return Curve(axis.label, values, means, cases=len(cases), bands=bands)


def _bin_count(case_count: int) -> int:
    return int(np.clip(case_count // _CASES_PER_BIN, _FEWEST_BINS, FEW_VALUES))


def share_curve(predicted: Mapping[str, Floats], dataset: Dataset, j: int, axis: Axis) -> Curve:
    """Return the share that chose j in bins of the axis, and each model's mean for the same cases.

    `predicted` holds each model's probability of j in every case.
    """
    data = dataset.data
    cases = relevant_cases(dataset, j, axis)
    column = axis.column(dataset)[cases]
    values = _grid(dataset, axis, cases)
    if axis.is_category:
        bins, kept = np.nonzero([column.equals(level) for level in values])
        cases = cases[kept]
    elif len(values) <= FEW_VALUES:
        bins = np.searchsorted(values, column.numbers)
    else:
        counts = data.count[cases]
        times_chosen = counts @ (data.choice[cases] == j)
        # An alternative that under a fifth of the cases choose needs wider bins.
        bin_count = _bin_count(round(min(counts.sum(), 5 * times_chosen)))
        bins = equal_weight_bins(column.numbers, data.weight[cases], bin_count)
        values = bin_means(column.numbers, bins, data.weight[cases])
    means = {name: bin_means(p[cases], bins, data.weight[cases]) for name, p in predicted.items()}
    observed = observed_shares(data.choice[cases] == j, bins, data, cases)
    return Curve(axis.label, values, means, cases=len(cases), observed=observed)


def calibration(p: Floats, data: ChoiceData, j: int) -> Calibration:
    """Return how often alternatives were chosen, in bins of their probabilities p (J, N).

    Of two alternatives, only j is counted. Of many, most have tiny probabilities, so the bins hold
    equal numbers of expected choices.
    """
    is_binary = len(p) == 2
    is_counted = data.available & (data.weight > 0)
    if is_binary:
        is_counted[1 - j] = False
    rows, cases = np.nonzero(is_counted)
    predicted = p[rows, cases]
    weight = data.weight[cases]
    binning_weight = weight if is_binary else weight * predicted
    bins = equal_weight_bins(predicted.round(9), binning_weight, _bin_count(data.n))
    observed = observed_shares(data.choice[cases] == rows, bins, data, cases)
    return Calibration(bin_means(predicted, bins, weight), observed)


def _central_case(data: ChoiceData) -> int:
    """Return the index of the case nearest to the median of every variable and availability."""
    values = np.vstack([data.x.reshape(-1, len(data)), data.z, data.available])
    gaps = values - np.median(values, axis=1, keepdims=True)
    standardised = gaps / np.maximum(values.std(axis=1, keepdims=True), 1e-100)
    return int((standardised**2).sum(axis=0).argmin())


@np.errstate(all="ignore")
def surface(fits: Fits, dataset: Dataset, j: int, rival: int, axes: Sequence[Axis]) -> Surface:
    """Return V(j) - V(rival) and P(j) over one or two axes, with all else as in the central case.

    With two axes, each row has one value of the second. Random coefficients are averaged over.
    """
    cases = relevant_cases(dataset, j, *axes)
    with_rival = cases[dataset.data.available[rival, cases]]
    case = with_rival[_central_case(dataset.data[with_rival])]
    grids = [_grid(dataset, axis, cases) for axis in axes]
    mesh = np.meshgrid(*grids)
    columns = {axis: Column(values.ravel()) for axis, values in zip(axes, mesh, strict=True)}
    data = _data_at(dataset[np.full(mesh[0].size, case)], columns)
    utility = {}
    probability = {}
    for name, fit in fits.items():
        v = fit.model.mean_utilities(fit.theta, data)
        utility[name] = (v[j] - v[rival]).reshape(mesh[0].shape)
        probability[name] = fit.model.probabilities(fit.theta, data)[j].reshape(mesh[0].shape)
    other_columns = set(columns_of(dataset.formulas.variables()))
    other_columns -= {name for axis in axes if axis.row is None for name in axis.names}
    marked_cases = cases[:: len(cases) // _MOST_DOTS + 1]
    return Surface(
        variables=[axis.label for axis in axes],
        values=grids,
        observed_values=[axis.column(dataset).numbers[marked_cases] for axis in axes],
        case=dataset.cases[case : case + 1].labels()[0].as_py() if other_columns else None,
        rival="another row" if data.is_slot[rival] else data.alternatives[rival],
        utility=utility,
        probability=probability,
    )

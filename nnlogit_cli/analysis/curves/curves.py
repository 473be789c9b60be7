"""The numbers of the figures: observed shares, response curves, surfaces and calibration.

An axis is a column of the data, in its own units. When it moves, the variables are worked out again
and the model predicts again, so every kind of model takes one path.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from nnlogit_cli.analysis.curves.bands import band, share_gradient
from nnlogit_cli.analysis.curves.results import Calibration, Curve, Observed, Surface
from nnlogit_cli.analysis.marginal_utility.marginal_utilities import MarginalUtilities, has_errors
from nnlogit_cli.arrays import Bools, Floats, Ints, dense_ranks, quantiles
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.changes.columns import spellings, with_columns
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.estimation.inference import critical_values
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.expressions.variables import Formula, columns_of
from nnlogit_cli.reading.column import Column
from nnlogit_cli.spec.checks.unlabelled import is_slot

POINTS = 25
FEW_VALUES = 12  # up to this many, each value is a bin of its own
_CASES_A_BIN = 40
_TAILS = [0.01, 0.99]

Fits = Mapping[str, Fit]


@dataclass(frozen=True, eq=False)
class Axis:
    """A column of the data; in long data, perhaps on one alternative's rows only."""

    names: tuple[str, ...]  # the column, as the spec spells it
    row: int | None
    label: str
    readers: tuple[Formula, ...]
    ends: tuple[float, ...] = ()  # its least and greatest number; none for a category

    @property
    def is_category(self) -> bool:
        return not self.ends

    def column(self, dataset: Dataset) -> Column:
        column = dataset.cases.columns[self.names[0]]
        return dataset.cases.by_case(column) if self.row is None else column[self.row]

    def moved(self, cases: Cases, new: Column) -> Cases:
        column = cases.columns[self.names[0]].replaced(cases.rows_of(self.row), new)
        return cases.with_columns(dict.fromkeys(self.names, column))

    def counts(self, dataset: Dataset) -> Bools:
        """The cases in which its value reaches a variable. In `fare * (pass == 0)`, the fares of
        those with a pass do not, and may lie far from the others."""
        cases, counts = dataset.cases, np.zeros(len(dataset), dtype=bool)
        others = [self.moved(cases, Column(np.array(end))) for end in self.ends]
        for formula in self.readers:
            own, j = cases.evaluate(formula), formula.alternative
            inert = bool(others) and np.all([own.same_as(c.evaluate(formula)) for c in others], 0)
            counts |= np.logical_not(inert) & (j is None or dataset.data.available[j])
        return counts & ~self.column(dataset).missing


def find_axes(dataset: Dataset) -> Iterator[Axis]:
    """For every column that a variable reads, but for the keys of joins."""
    readers: dict[str, list[Formula]] = {}
    for formula in dataset.formulas.variables():
        for column in formula.expression.columns:
            if not dataset.looked_up_in(column):
                readers.setdefault(column, []).append(formula)
    for names in dict.fromkeys(tuple(spellings(dataset, column, "")) for column in readers):
        own = [formula for name in names for formula in readers.get(name, ())]
        if dataset.cases.varies(dataset.cases.columns[names[0]]).any():
            for j in sorted({f.alternative for f in own if f.alternative is not None}):
                yield _axis(dataset, names, j, [f for f in own if f.alternative == j])
        else:
            yield _axis(dataset, names, None, own)


def _axis(dataset: Dataset, names: tuple[str, ...], row: int | None, own: list[Formula]) -> Axis:
    owner = "" if row is None else dataset.data.alternatives[row]
    label = f"{names[0]}[{owner}]" if owner and not is_slot(owner) else names[0]
    axis = Axis(names, row, label, tuple(own))
    numbers = axis.column(dataset).numbers[axis.counts(dataset)]
    coded = any(f.expression.is_category and len(f.expression.columns) == 1 for f in own)
    if coded or not (numbers.size and np.isfinite(numbers).all()):
        return axis
    return replace(axis, ends=(numbers.min(), numbers.max()))


@np.errstate(all="ignore")
def relevant(dataset: Dataset, j: int, *axes: Axis) -> Ints:
    """The cases in which alternative j is on offer, and these axes count."""
    needs = [dataset.data.available[j], dataset.data.weight > 0, *(a.counts(dataset) for a in axes)]
    return np.flatnonzero(np.all(needs, axis=0))


def grid(dataset: Dataset, axis: Axis, cases: Ints, points: int = POINTS) -> list[str] | Floats:
    """A category's commonest levels, a few values, or even steps over the middle 98% of cases."""
    column, weight = axis.column(dataset)[cases], dataset.data.weight[cases]
    if axis.is_category:
        sizes = {level: weight @ column.holds(level) for level in column.levels()}
        kept = sorted(sizes, key=lambda level: -sizes[level])[:FEW_VALUES]
        return [level for level in sizes if level in kept]
    if len(distinct := np.unique(column.numbers)) <= FEW_VALUES:
        return distinct
    low, high = quantiles(column.numbers, weight, _TAILS)
    if low == high:
        low, high = distinct[0], distinct[-1]
    return np.linspace(low, high, points)


def _moved(dataset: Dataset, values: Mapping[Axis, Column]) -> ChoiceData:
    for axis, new in values.items():
        dataset = with_columns(dataset, dict.fromkeys(axis.names, new), axis.row)
    return dataset.data


def _some(cases: Ints, weight: Floats, most: int, random: Generator) -> tuple[Ints, Floats]:
    """Some of the cases with weights that stand for all: a heavy one is likelier to be taken."""
    if len(cases) <= most:
        return cases, weight[cases]
    cases = random.permutation(cases)
    reach = np.cumsum(weight[cases])
    return cases[np.searchsorted(reach, (np.arange(most) + 0.5) / most * reach[-1])], np.ones(most)


@np.errstate(all="ignore")  # a value may leave a log or a ratio undefined: that is a gap
def response(
    fits: Fits,
    dataset: Dataset,
    j: int,
    axis: Axis,
    most: int,
    random: Generator,
    points: int = POINTS,
    with_bands: bool = True,
) -> Curve:
    """The mean probability of j when every case takes each value, and all else is as observed."""
    every = relevant(dataset, j, axis)
    values = grid(dataset, axis, every, points)
    cases, weight = _some(every, dataset.data.weight, most, random)
    dataset, means = dataset[cases], np.empty((len(fits), len(values)))
    banded = {
        n: MarginalUtilities(fit, dataset)
        for n, fit in fits.items()
        if with_bands and has_errors(fit)
    }
    gradients = {name: np.empty((len(values), fits[name].model.size)) for name in banded}
    for k, value in enumerate(values):
        new = Column.of_text(value, ()) if isinstance(value, str) else Column(np.array(value))
        data = _moved(dataset, {axis: new})
        means[:, k] = [f.model.probabilities(f.theta, data)[j] @ weight for f in fits.values()]
        for name, slopes in banded.items():
            gradients[name][k] = share_gradient(slopes, data, j, weight / weight.sum())
    models = dict(zip(fits, means / weight.sum(), strict=True))
    bands = {name: band(fits[name], models[name], own) for name, own in gradients.items()}
    return Curve(axis.label, values, models, len(cases), bands=bands)


def _bins(values: Floats, weight: Floats, cases: int) -> Ints:
    """Of about equal weight. Equal values stay together."""
    count = int(np.clip(cases // _CASES_A_BIN, 3, FEW_VALUES))
    places = np.unique(values, return_inverse=True)[1]
    sizes = np.bincount(places, weight)
    middles = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
    return dense_ranks(np.minimum(middles * count, count - 1).astype(int))[places]


def _means(values: Floats, bins: Ints, weight: Floats) -> Floats:
    return np.bincount(bins, weight * values) / np.bincount(bins, weight)


def _observed(chosen: Bools, bins: Ints, data: ChoiceData, cases: Ints) -> Observed:
    """Shares with Wilson's intervals, on the cases left after weights and repeated answers."""
    weight = data.weight[cases]
    share, total = _means(chosen, bins, weight), np.bincount(bins, weight)
    n = total**2 / np.bincount(bins, weight**2 / data.count[cases])
    if data.respondent is not None:
        cells = dense_ranks(data.respondent)[cases] * len(share) + bins
        size = (cells.max() // len(share) + 1) * len(share)
        sums = np.bincount(cells, weight * (chosen - share[bins]), size).reshape(-1, len(share))
        variance = (sums**2).sum(axis=0) / total**2
        n = np.minimum(
            n, np.divide(share * (1 - share), variance, n.copy(), where=variance > 1e-20)
        )
    z2 = critical_values.critical_value(data.respondent_count()) ** 2 / n
    reach = np.sqrt(z2 * np.maximum(share * (1 - share), 0) + z2**2 / 4)
    low, high = ((share + z2 / 2 + side * reach) / (1 + z2) for side in (-1, 1))
    return Observed(share, np.minimum(low, share), np.maximum(high, share))


def shares(predicted: Mapping[str, Floats], dataset: Dataset, j: int, axis: Axis) -> Curve:
    """The share that chose j in bins of the axis, and each model's mean for the same cases.

    `predicted` holds each model's probability of j in every case.
    """
    cases = relevant(dataset, j, axis)
    column, weight = axis.column(dataset)[cases], dataset.data.weight[cases]
    values = grid(dataset, axis, cases)
    if axis.is_category:
        bins, kept = np.nonzero([column.holds(level) for level in values])
        cases, weight = cases[kept], weight[kept]
    elif len(values) <= FEW_VALUES:
        bins = np.searchsorted(values, column.numbers)
    else:
        count = dataset.data.count[cases]
        choices = count @ (dataset.data.choice[cases] == j)  # a rare choice needs wider bins
        bins = _bins(column.numbers, weight, round(min(count.sum(), 5 * choices)))
        values = _means(column.numbers, bins, weight)
    models = {name: _means(p[cases], bins, weight) for name, p in predicted.items()}
    observed = _observed(dataset.data.choice[cases] == j, bins, dataset.data, cases)
    return Curve(axis.label, values, models, len(cases), observed)


def calibration(p: Floats, data: ChoiceData, j: int) -> Calibration:
    """How often the alternatives given a probability were chosen. Of two, only j is counted.

    Of many, most have tiny probabilities, so the bins hold equal numbers of expected choices.
    """
    counted = data.available & (data.weight > 0)
    if binary := len(p) == 2:
        counted[1 - j] = False
    rows, cases = np.nonzero(counted)
    given, weight = p[rows, cases], data.weight[cases]
    bins = _bins(given.round(9), weight if binary else weight * given, data.n)
    observed = _observed(data.choice[cases] == rows, bins, data, cases)
    return Calibration(_means(given, bins, weight), observed)


def central_case(data: ChoiceData) -> int:
    """The case nearest to the median of every variable and availability."""
    values = np.vstack([data.x.reshape(-1, len(data)), data.z, data.available])
    gaps = values - np.median(values, axis=1, keepdims=True)
    return int(
        ((gaps / np.maximum(values.std(axis=1, keepdims=True), 1e-100)) ** 2).sum(0).argmin()
    )


@np.errstate(all="ignore")
def surface(fits: Fits, dataset: Dataset, j: int, rival: int, axes: Sequence[Axis]) -> Surface:
    """V(j) - V(rival) and P(j) over one or two axes, with all else as in the central case.

    With two axes, a row of a surface has one value of the second. Random tastes are averaged.
    """
    cases = relevant(dataset, j, *axes)
    grids = [grid(dataset, axis, cases) for axis in axes]
    offered = cases[dataset.data.available[rival, cases]]
    case, mesh = offered[central_case(dataset.data[offered])], np.meshgrid(*grids)
    data = _moved(
        dataset[np.full(mesh[0].size, case)],
        {axis: Column(values.ravel()) for axis, values in zip(axes, mesh, strict=True)},
    )
    utility, probability = {}, {}
    for name, fit in fits.items():
        v = fit.model.mean_utilities(fit.theta, data)
        utility[name] = (v[j] - v[rival]).reshape(mesh[0].shape)
        probability[name] = fit.model.probabilities(fit.theta, data)[j].reshape(mesh[0].shape)
    others = set(columns_of(dataset.formulas.variables()))
    others -= {name for axis in axes if axis.row is None for name in axis.names}
    return Surface(
        variables=[axis.label for axis in axes],
        values=grids,
        seen=[axis.column(dataset).numbers[cases[:: len(cases) // 400 + 1]] for axis in axes],
        case=dataset.cases[case : case + 1].labels()[0].as_py() if others else None,
        rival="another row" if data.is_slot[rival] else data.alternatives[rival],
        utility=utility,
        probability=probability,
    )

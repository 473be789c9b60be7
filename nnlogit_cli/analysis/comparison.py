"""Tests between models: paired held-out differences, and likelihood ratios where they apply."""

from collections.abc import Hashable, Iterator, Mapping
from itertools import permutations

import numpy as np

from nnlogit_cli.analysis import Record
from nnlogit_cli.arrays import Floats, dense_ranks
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.kernels import Nested
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.utilities import Linear

# A model spelt out: for each variable of each alternative, and for each nest, the name of the
# parameter that fills that place, or its fixed value. A place at its default (0 for a coefficient,
# 1 for a lambda) is left out.
Places = dict[Hashable, str | float]


def paired_difference(first: Floats, second: Floats, data: ChoiceData) -> tuple[float, float]:
    """The mean of first - second, and its error: each respondent is one observation, or else each
    case, of which a count stands for many."""
    difference, total = first - second, data.weight.sum()
    mean = float(data.weight @ difference / total)
    parts = data.weight * (difference - mean)
    if data.respondent is None:
        units, squares = data.n, parts @ (parts / data.count)
    else:
        sums = np.bincount(dense_ranks(data.respondent), parts)
        units, squares = len(sums), sums @ sums
    return mean, float(np.sqrt(squares * units / (units - 1)) / total) if units > 1 else np.inf


def likelihood_ratios(
    fits: Mapping[str, Fit], values: Mapping[str, float], data: ChoiceData
) -> Iterator[Record]:
    """For each pair of linear or nested logits of which one is the other under restrictions.

    Hidden nodes and random tastes are left out, since their null lies where the test fails. So are
    coefficients with no finite estimate, and sampling weights, which break its distribution too.
    """
    if not np.allclose(data.weight, data.count):
        return
    places = {
        name: _places(fit.model, data)
        for name, fit in fits.items()
        if isinstance(fit.model.utility, Linear) and not fit.model.mixing
    }
    for small, large in permutations(places, 2):
        freed = int(fits[large].model.free().sum() - fits[small].model.free().sum())
        regular = set(fits[large].not_estimable) == set(fits[small].not_estimable)
        if freed > 0 and regular and _is_restriction(places[small], places[large]):
            from scipy.special import chdtrc

            statistic = max(2 * (values[large] - values[small]), 0)
            record = {"restricted": small, "general": large, "statistic": statistic}
            yield record | {"degrees_of_freedom": freed, "p_value": float(chdtrc(freed, statistic))}


def _places(model: Model, data: ChoiceData) -> Places:
    places: Places = {}

    def fill(place: Hashable, name: str, default: float) -> None:
        if (content := model.fixed.get(name, name)) != default:
            places[place] = content

    assert isinstance(model.utility, Linear)
    for term in model.utility.terms:
        shared = term.alternative is None
        for j in np.flatnonzero(data.defined[term.row]) if shared else [term.alternative]:
            fill((term.source, term.row, j), term.name, 0)
    if isinstance(kernel := model.kernel, Nested):
        for members, (_, position) in zip(kernel.nests.values(), kernel.branches, strict=True):
            if len(members) > 1 or not kernel.shift_invariant:  # else its lambda cancels
                fill((kernel.normalisation, members), kernel.names[position], 1)
    return places


def _is_restriction(small: Places, large: Places) -> bool:
    """Whether the large model's parameters can be set so that it is the small one."""
    settings: dict[str, str | float | None] = {}
    for place in small.keys() | large.keys():
        wanted, content = small.get(place), large.get(place)
        if (
            settings.setdefault(content, wanted) if isinstance(content, str) else content
        ) != wanted:
            return False
    return True

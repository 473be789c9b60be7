"""Tests between models: paired held-out differences, and likelihood ratios where they apply."""

from collections.abc import Iterator, Mapping
from itertools import permutations

import numpy as np

from nnlogit_cli.analysis import Record
from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.kernels import Logit, Nested
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.utilities import Linear


def paired_difference(
    first: Floats, second: Floats, weight: Floats, units: Ints
) -> tuple[float, float]:
    """The mean of first - second, and its error with each respondent as one observation."""
    difference = first - second
    mean = float(weight @ difference / weight.sum())
    totals = np.bincount(units, weight * (difference - mean))
    if len(totals) < 2:
        return mean, np.inf
    return mean, float(np.sqrt(totals @ totals * len(totals) / (len(totals) - 1)) / weight.sum())


def likelihood_ratios(fits: Mapping[str, Fit], values: Mapping[str, float]) -> Iterator[Record]:
    """For each pair of classical models of which one is the other under restrictions."""
    for (small, a), (large, b) in permutations(fits.items(), 2):
        freed = int(b.model.free().sum() - a.model.free().sum())
        if freed > 0 and _is_restriction(a.model, b.model):
            from scipy.special import chdtrc

            statistic = max(2 * (values[large] - values[small]), 0)
            record = {"restricted": small, "general": large, "statistic": statistic}
            yield record | {"degrees_of_freedom": freed, "p_value": float(chdtrc(freed, statistic))}


def _is_restriction(small: Model, large: Model) -> bool:
    """Hidden nodes and random tastes are left out: their null lies where the test fails."""
    if not (isinstance(small.utility, Linear) and isinstance(large.utility, Linear)):
        return False
    if small.mixing or large.mixing or not _kernel_within(small, large):
        return False
    spans = {(t.source, t.row, t.alternative): t.name for t in large.utility.terms}
    for term in small.utility.terms:
        split = term.alternative is None and any(
            key[:2] == (term.source, term.row) for key in spans
        )
        if (
            (term.source, term.row, term.alternative) not in spans
            and not split
            and small.fixed.get(term.name) != 0
        ):
            return False
        if split and any(
            n in large.fixed
            for key, n in spans.items()
            if key[:2] == (term.source, term.row) and n != term.name
        ):
            return False
    own = small.positions
    absent = {
        name: 1.0 if name in large.kernel.names else 0.0 for name in large.fixed if name not in own
    }
    return all((small.fixed | absent).get(name) == value for name, value in large.fixed.items())


def _kernel_within(small: Model, large: Model) -> bool:
    inner, outer = small.kernel, large.kernel
    if isinstance(inner, Logit):
        return True
    if not isinstance(outer, Nested) or inner.normalisation != outer.normalisation:
        return False
    if inner.names != outer.names and set(outer.names) & set(large.fixed):
        return False
    same, within = ({*k.nests.values()} for k in (outer, inner))
    return (
        within == same
        if outer.shared_lambda and inner.shared_lambda
        else within <= same and not outer.shared_lambda
    )

"""Says how many choices rest on a slope that the search assumed, and did not estimate."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nnlogit_cli.arrays import Bools
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.estimation.specification_search.search_space import SearchSpace
from nnlogit_cli.estimation.specification_search.setup import estimates, fixed_terms
from nnlogit_cli.models.linear.terms import FactorValues, ProductTerm
from nnlogit_cli.spec.checks.unlabelled import display_name
from nnlogit_cli.text import listing

_SAMPLE_CELLS = 100_000  # in the sample that gives the shares
_RELATIVE_STEP = 1e-6  # of the range


def least_slope_notes(space: SearchSpace, fit: Fit) -> Iterator[str]:
    assumed = [term for term in fixed_terms(fit) if term not in space.fixed]
    data = space.data[:: space.data.available.size // _SAMPLE_CELLS + 1]
    shares = [_share_in_words(data, term, _rests_on(space, fit, term, data)) for term in assumed]
    if shares:
        yield (
            "Where an effect levels off, or would have the wrong sign, a small fixed slope is "
            "assumed. Ratios and elasticities are not measured where it is most of the slope: "
            f"{'; '.join(shares)}."
        )


def _rests_on(space: SearchSpace, fit: Fit, least: ProductTerm, data: ChoiceData) -> Bools:
    """Return (J, N): whether the estimated terms give less slope than the assumed one."""
    [variable], values = least.variables, estimates(fit)
    entry, nudged = space.entries[variable], np.array(data.x, float)
    step = _RELATIVE_STEP * (entry.high - entry.low)
    nudged[variable.row] += step
    before, after = FactorValues(data), FactorValues(replace(data, x=nudged))
    rise = np.zeros(data.available.shape)
    for term, value in values.items():
        for j in term.alternatives if variable in term.variables else ():
            rise[j] += value * (after.product(term.product, j) - before.product(term.product, j))
    has_least_slope = np.isin(range(len(rise)), least.alternatives)
    return has_least_slope[:, None] & (np.abs(rise) < 2 * abs(values[least]) * step)


def _share_in_words(data: ChoiceData, least: ProductTerm, rests: Bools) -> str:
    """Give the share of the choices that rest on it, among alternatives with the attribute."""
    [variable] = least.variables
    chosen = data.chosen() * data.weight * data.defined[variable.row][:, None]
    assumed, everyone = (chosen * rests).sum(axis=1), chosen.sum(axis=1)
    share = assumed.sum() / (everyone.sum() or 1)
    words = f"{variable.feature(data).name} in {'under 1%' if share < 0.01 else f'{share:.0%}'}"
    mostly = [display_name(data.alternatives[j]) for j in np.flatnonzero(assumed > everyone / 2)]
    if 0 < len(mostly) < np.count_nonzero(everyone) and not data.is_slot.any():
        return f"{words} of choices, and in most of those of {listing(mostly)}"
    return f"{words} of choices"

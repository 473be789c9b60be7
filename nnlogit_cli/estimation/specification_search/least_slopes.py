"""Says how many choices rest on a slope that the search assumed, and did not estimate."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nnlogit_cli.arrays import Bools
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.estimation.specification_search.search_space import SearchSpace
from nnlogit_cli.estimation.specification_search.setup import estimates, fixed_terms
from nnlogit_cli.models.linear.terms import FactorValues, Term
from nnlogit_cli.spec.checks.unlabelled import spoken
from nnlogit_cli.text import listing

_CELLS = 100_000  # in the sample that gives the shares
_NUDGE = 1e-6  # of the range


def least_slope_notes(problem: SearchSpace, fit: Fit) -> Iterator[str]:
    assumed = [term for term in fixed_terms(fit) if term not in problem.fixed]
    data = problem.data[:: problem.data.available.size // _CELLS + 1]
    if said := [_share(data, term, _rests_on(problem, fit, term, data)) for term in assumed]:
        yield (
            "Where an effect levels off, or would have the wrong sign, a small fixed slope is "
            "assumed. Ratios and elasticities are not measured where it is most of the slope: "
            f"{'; '.join(said)}."
        )


def _rests_on(problem: SearchSpace, fit: Fit, least: Term, data: ChoiceData) -> Bools:
    """(J, N): the estimated terms give less slope than the assumed one."""
    [variable], values = least.variables, estimates(fit)
    entry, nudged = problem.entries[variable], np.array(data.x, float)
    step = _NUDGE * (entry.high - entry.low)
    nudged[variable.row] += step
    before, after = FactorValues(data), FactorValues(replace(data, x=nudged))
    rise = np.zeros(data.available.shape)
    for term, value in values.items():
        for j in term.alternatives if variable in term.variables else ():
            rise[j] += value * (after.product(term.product, j) - before.product(term.product, j))
    is_own = np.isin(range(len(rise)), least.alternatives)
    return is_own[:, None] & (np.abs(rise) < 2 * abs(values[least]) * step)


def _share(data: ChoiceData, least: Term, rests: Bools) -> str:
    """Among the choices of alternatives that have the attribute."""
    [variable] = least.variables
    chosen = data.chosen() * data.weight * data.defined[variable.row][:, None]
    assumed, everyone = (chosen * rests).sum(axis=1), chosen.sum(axis=1)
    share = assumed.sum() / (everyone.sum() or 1)
    said = f"{variable.feature(data).name} in {'under 1%' if share < 0.01 else f'{share:.0%}'}"
    mostly = [spoken(data.alternatives[j]) for j in np.flatnonzero(assumed > everyone / 2)]
    if 0 < len(mostly) < np.count_nonzero(everyone) and not data.is_slot.any():
        return f"{said} of choices, and in most of those of {listing(mostly)}"
    return f"{said} of choices"

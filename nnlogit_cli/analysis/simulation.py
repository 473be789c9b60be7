"""Draws choices, rankings and counts from a fitted model, as the people that it describes would."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from nnlogit_cli.arrays import Bools, Floats, Ints, draw_rows
from nnlogit_cli.data.choice_data import WORST, ChoiceData
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.formula.undefined import defined_utilities
from nnlogit_cli.models.kernels.logit import availability_mask

# Under a mixture, V is worked out for every case of a block at the coefficients of each of its
# people. So a longer block would waste more than it saves in calls.
_MIXTURE_BLOCK = 48


def draw_ranks(fit: Fit, data: ChoiceData, depth: Ints, worst: Bools, random: Generator) -> Ints:
    """Draw ranks (J, N), as `ChoiceData.ranks` holds them, by a series of choices.

    Each case ranks its `depth` (N,) best alternatives, so a depth of 1 is a plain choice. A case
    that is marked in `worst` (N,) then picks the worst of the rest, as a choice by -V.
    """
    ranks = np.zeros(data.available.shape, dtype=np.int16)
    for block, v in _personal_utilities(fit, data, random):
        stages = [(rank, v, depth[block] >= rank) for rank in range(1, depth[block].max() + 1)]
        if worst[block].any():
            stages.append((WORST, -v, worst[block]))
        for rank, utilities, is_asked in stages:
            left = data.available[:, block] & (ranks[:, block] == 0)
            cases = np.flatnonzero(is_asked & left.any(axis=0))
            p = _probabilities(fit, utilities[:, cases], left[:, cases])
            ranks[draw_rows(p, random), block.start + cases] = rank
    return ranks


def draw_counts(fit: Fit, data: ChoiceData, sizes: Ints, random: Generator) -> Ints:
    """Draw how many (J, N) of each case's `sizes` (N,) choices go to each alternative.

    They are the choices of the case's respondent or, where none is named, of so many people.
    """
    if data.respondent is None:
        p = fit.model.probabilities(fit.theta, data)
    else:
        blocks = _personal_utilities(fit, data, random)
        p = np.hstack([_probabilities(fit, v, data.available[:, block]) for block, v in blocks])
    return random.multinomial(sizes, (p / p.sum(axis=0)).T).T


def _probabilities(fit: Fit, v: Floats, offered: Bools) -> Floats:
    """Return the kernel's probabilities (J, n) at V (J, n), among the alternatives offered."""
    model = fit.model
    mask = availability_mask(offered)
    return model.kernel.forward(v[None], mask, fit.theta[model.kernel_part]).p[0]


def _personal_utilities(
    fit: Fit, data: ChoiceData, random: Generator
) -> Iterator[tuple[slice, Floats]]:
    """Yield each block of cases with its V (J, n), at one draw of each person's coefficients."""
    model = fit.model
    if not model.mixture:
        for block in data.blocks(model.width):
            yield block, model.utilities(fit.theta, data[block])[0]
        return
    ids = np.arange(len(data)) if data.respondent is None else data.respondent
    _, first_cases, person_of_case = np.unique(ids, return_index=True, return_inverse=True)
    beta, theta = fit.theta[model.utility_part], fit.theta[model.mixture_part]
    coefficients = model.mixture.draw_people(beta, theta, data[first_cases], random)
    for start in range(0, len(data), _MIXTURE_BLOCK):
        block = slice(start, start + _MIXTURE_BLOCK)
        people, own_set = np.unique(person_of_case[block], return_inverse=True)
        v = defined_utilities(model.utility, coefficients[people], data[block])
        yield block, v[own_set, :, np.arange(len(own_set))].T

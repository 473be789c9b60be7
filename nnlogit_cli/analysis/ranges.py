"""The range of each variable on the training rows, and the cases that leave it."""

from collections.abc import Iterator

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.changes.scenarios import ScenarioData
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.groups import MANY
from nnlogit_cli.records import record
from nnlogit_cli.spec.checks.unlabelled import ANY_ROW, spoken


@record
class Range:
    variable: str
    alternative: str | None  # None for a characteristic
    low: float
    mean: float
    high: float


def ranges(data: ChoiceData, apart: bool = False) -> list[Range]:
    """Places have one range together and so, unless `apart`, have very many alternatives."""
    is_offered, has_many = data.available.any(axis=1), len(data.alternatives) > MANY and not apart
    parts: dict[tuple[str, str], list[Floats]] = {}
    for name, _, offered, values in _in_blocks(data):
        if offered.any():
            own = values if offered.all() else values[offered]
            parts.setdefault((name, ANY_ROW), []).append(_figures(own))
    for (name, j), values in _by_alternative(data).items():
        if is_offered[j]:
            offered = data.available[j]
            owner = ANY_ROW if has_many else spoken(data.alternatives[j])
            own = values if offered.all() else values[offered]
            parts.setdefault((name, owner), []).append(_figures(own))
    found = [_range(*key, np.array(figures)) for key, figures in parts.items()]
    for feature, z in zip(data.characteristics, data.z, strict=True):
        found.append(_range(feature.name, None, _figures(z)[None]))
    return found


def _figures(values: Floats) -> Floats:
    return np.array([values.min(), values.max(), values.sum(), values.size])


def _in_blocks(data: ChoiceData) -> Iterator[tuple[str, slice, Bools, Floats]]:
    """Of data that are made on demand: a variable, some cases, where it applies, and its values."""
    if data.is_whole:
        return
    sources = [(f.name, data.x, a, data.defined[a]) for a, f in enumerate(data.attributes)]
    for model, written in data.written.items():
        for row, words in dict.fromkeys(pair for own in written.inputs for pair in enumerate(own)):
            has = np.array([own[row : row + 1] == (words,) for own in written.inputs])
            sources.append((words, data.inputs[model], row, has))
    for name, array, row, has in sources:
        for run in data.blocks(len(has)):
            yield name, run, data.available[:, run] & has[:, None], array[..., run][row]


def _by_alternative(data: ChoiceData) -> dict[tuple[str, int], Floats]:
    """The values of each attribute, and of each expression that only a formula reads."""
    if not data.is_whole:
        return {}
    found = {
        (data.attributes[a].name, j): data.x[a, j] for a, j in np.argwhere(data.defined).tolist()
    }
    return found | {
        (words, j): data.inputs[model][row, j]
        for model, written in data.written.items()
        for j, listed in enumerate(written.inputs)
        for row, words in enumerate(listed)
    }


def _range(variable: str, alternative: str | None, figures: Floats) -> Range:
    """From the least value, the greatest, the sum and the count of each part."""
    lows, highs, sums, counts = figures.T
    low, mean, high = float(lows.min()), float(sums.sum() / counts.sum()), float(highs.max())
    return Range(variable=variable, alternative=alternative, low=low, mean=mean, high=high)


def outside(world: ScenarioData, trained: list[Range]) -> Bools:
    """The cases with a value beyond what the training rows had, for the same alternative."""
    data, found = world.data, np.zeros(len(world), dtype=bool)
    bounds = {(seen.variable, seen.alternative): (seen.low, seen.high) for seen in trained}
    for seen in (s for s in trained if s.alternative and (s.variable, ANY_ROW) not in bounds):
        own = [s for s in trained if s.variable == seen.variable]  # for a new alternative
        bounds[seen.variable, ANY_ROW] = min(s.low for s in own), max(s.high for s in own)

    def beyond(values: Floats, low: float, high: float) -> Bools:
        slack = 1e-9 * max(abs(low), abs(high))
        return (values < low - slack) | (values > high + slack)

    for feature, values in zip(data.characteristics, data.z, strict=True):
        found |= beyond(values, *bounds[feature.name, None])
    for name, run, offered, values in _in_blocks(data):
        if ends := bounds.get((name, ANY_ROW)):
            found[run] |= (beyond(values, *ends) & offered).any(axis=0)
    for like, part in [(None, data), *((like, copy) for _, like, copy in world.added)]:
        for (name, j), values in _by_alternative(part).items():
            ends = bounds.get((name, data.alternatives[j])) or bounds.get((name, ANY_ROW))
            if like in (None, j) and ends:
                found |= beyond(values, *ends) & part.available[j]
    return found

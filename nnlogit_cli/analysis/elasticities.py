"""Probability-weighted elasticities and marginal effects of data columns (Hensher & Ton's Eq. 8).

A column is changed, the variables are worked out again, and the model predicts again. So every
model takes one path, and a column that is used twice counts twice.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from nnlogit_cli.analysis import Record
from nnlogit_cli.arrays import Floats, blocks
from nnlogit_cli.data import changes
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.column import Column
from nnlogit_cli.data.survey import Survey
from nnlogit_cli.errors import InputError
from nnlogit_cli.estimation.result import Fit

EVERYONE = "all"
_MOST_LEVELS = 30


@dataclass(frozen=True)
class Change:
    names: list[str]  # the column, as the spec spells it
    alternative: int | None  # whose value moves; None for one that a case's alternatives share
    spread: float = 1.0
    levels: tuple[str, str] | None = None  # a discrete change, from and to


def find_changes(survey: Survey, columns: Sequence[str]) -> list[Change]:
    """For these columns, or for all that have an effect to give."""
    every = [c for f in survey.formulas.variables() for c in f.expression.columns]
    found, done = [], set[str]()
    for column in columns or every:
        if column in done:
            continue
        names = changes.spellings(survey, column, "--columns")
        own = list(_changes(survey, names)) if done.isdisjoint(names) else None
        if columns and own == []:
            raise InputError(
                f"--columns: {column} has no elasticity: it has one value, or acts only through "
                "steps or availability. Change it in a scenario instead."
            )
        found += own or []
        done.update(names)
    return found


def _changes(survey: Survey, names: list[str]) -> Iterator[Change]:
    cases, formulas, column = survey.cases, survey.formulas, survey.cases.columns[names[0]]
    readers = [f for f in formulas.variables() if set(names) & set(f.expression.columns)]
    listed = [f for own in formulas.inputs.values() for f in own if f.alternative is None]
    owners = {f.alternative for f in readers if f not in listed} or {None}
    if len(owners) > 1 and (None in owners or not cases.varies(column).any()):
        owners = {None}
    numbers = column.numbers[cases.present & ~np.isnan(column.numbers)]
    smooth = any(set(names) & set(f.expression.smooth_columns) for f in readers)
    if smooth and not ((numbers == 0) | (numbers == 1)).all():
        spread = changes.spread(survey, names[0])
        yield from (Change(names, j, spread) for j in sorted(owners, key=lambda j: j or 0))
    elif readers:
        levels = ["0", "1"] if smooth else column[cases.present].levels()
        if len(levels) <= _MOST_LEVELS or any(f.expression.is_category for f in readers):
            for j in sorted(owners, key=lambda j: j or 0):
                yield from (Change(names, j, levels=(levels[0], level)) for level in levels[1:])


def elasticities(fit: Fit, survey: Survey, wanted: Sequence[Change]) -> list[Record]:
    data, model = survey.data, fit.model
    signs = np.array([survey.spec.sign(feature.name) for feature in data.attributes])
    sums, shares = (
        np.zeros((len(wanted), 6, len(data.alternatives))),
        np.zeros(len(data.alternatives)),
    )
    for cases in blocks(len(data), model.width):
        block = survey[cases]
        p = model.probabilities(fit.theta, block.data)
        shares += p @ block.data.weight
        for total, change in zip(sums, wanted, strict=True):
            total += _sums(fit, block, change, p, signs)
    return [
        _record(change, data, i, total[:, i], shares[i])
        for change, total in zip(wanted, sums, strict=True)
        for i in np.flatnonzero(shares).tolist()
    ]


def _sums(fit: Fit, block: Survey, change: Change, p: Floats, signs: Floats) -> Floats:
    """(6, J): weighted sums of dP x, P dP and dP; of the cases with a sign to obey and of those
    that break it; and of the direction that the signs ask for."""
    before, j, weight = block.data, change.alternative, block.data.weight
    if change.levels:
        values = [Column.of_text(level, ()) for level in change.levels]
        before, after = (changes.with_column(block, change.names, j, value) for value in values)
        slope = fit.model.probabilities(fit.theta, after) - fit.model.probabilities(
            fit.theta, before
        )
        x, rise = np.zeros(1), np.ones(1)
    else:
        after, x, rise = changes.nudged(block, change.names, j, change.spread)
        slope = fit.model.probabilities(fit.theta, after) - p
    moved = np.abs(slope) > 1e-14
    slope *= moved / rise
    sums = np.zeros((6, len(p)))
    sums[:3] = slope @ (weight * x), (slope * p) @ weight, slope @ weight
    if j is not None and signs.any():
        asked = np.sign(signs @ np.sign(after.x[:, j] - before.x[:, j])) * before.available
        asked[np.arange(len(p)) != j] *= -1
        sums[3:] = np.abs(asked) @ weight, (asked * slope < 0) @ weight, asked @ weight
    return sums


def _record(change: Change, data: ChoiceData, i: int, sums: Floats, share: float) -> Record:
    by_value, by_probability, plain, judged, broken, asked = sums
    j, mean = change.alternative, plain / data.weight.sum()
    return {
        "column": change.names[0],
        "changed": EVERYONE if j is None else data.alternatives[j],
        "share": data.alternatives[i],
        "kind": "shared" if j is None else "direct" if i == j else "cross",
        "from": change.levels and change.levels[0],
        "to": change.levels and change.levels[1],
        "elasticity": None if change.levels else by_value / share,
        "marginal_effect": mean if change.levels else by_probability / share,
        "share_change": mean,
        "wrong_sign": bool(asked * plain < 0) if judged else None,
        "wrong_sign_share": broken / judged if judged else None,
    }

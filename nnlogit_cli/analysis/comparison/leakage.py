"""Target leakage: columns that give the choice away, because they were filled in after it.

A real preference can tie any value of a column to the choice as strongly as it likes, so strong
prediction is no evidence. The checks look for what no preference depends on: how often a value is
repeated and whether it is round (`recording_patterns`), and whether it equals another column
(`copied_columns`).
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nnlogit_cli.analysis.comparison.copied_columns import copied_columns
from nnlogit_cli.analysis.comparison.file_columns import file_columns
from nnlogit_cli.analysis.comparison.recording_patterns import recording_patterns
from nnlogit_cli.data.choice_data import WORST, ChoiceData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.records import record

_MOST_CASES = 10_000  # a sample of this size keeps the checks quick


@record
class LeakedColumn:
    column: str
    variables: list[str]  # those that read it
    reason: str  # a sentence


def leaked_columns(dataset: Dataset) -> list[LeakedColumn]:
    """Return the columns that give the choice away, each with the first evidence against it."""
    dataset = dataset.subsample(_MOST_CASES)
    numeric = [column for column in file_columns(dataset) if not column.is_text]
    reasons: dict[str, str] = {}
    for outcome, data in _outcomes(dataset.data):
        for name, evidence in (*copied_columns(numeric, data), *recording_patterns(numeric, data)):
            reasons.setdefault(name, f"{name} gives {outcome} away: {evidence}.")
    return [
        LeakedColumn(column=name, variables=_variables_reading(name, dataset), reason=reason)
        for name, reason in reasons.items()
    ]


def _outcomes(data: ChoiceData) -> Iterator[tuple[str, ChoiceData]]:
    """Yield the name of each outcome that could leak, and data that have it as their choice."""
    yield "the choice", data
    if data.ranks is not None:
        last = np.where(data.ranks == WORST, len(data.ranks), data.ranks).argmax(axis=0)
        yield "the last in the ranking", replace(data, choice=last, ranks=None)


def _variables_reading(column: str, dataset: Dataset) -> list[str]:
    formulas = dataset.formulas.variables()
    return list(dict.fromkeys(f.variable for f in formulas if column in f.expression.columns))

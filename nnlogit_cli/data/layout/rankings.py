"""Reads rankings and worst choices, as `ChoiceData.ranks` holds them."""

from collections.abc import Iterator

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.choice_data import WORST
from nnlogit_cli.spec.checks.outcomes import rank_columns
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.text import listing

Fault = tuple[Bools, str]  # the faulty cases (N,), and a message with `_CASES` in it
_CASES = "\0cases\0"  # is replaced by a description of the cases; no cell or name has a NUL


def ranking_columns(spec: Spec) -> dict[str, str]:
    """Return the columns of the ranks or the worst choice, each with where the spec names it."""
    if spec.data.worst:
        return {spec.data.worst: spec.where("data", "worst")}
    return dict.fromkeys(rank_columns(spec), spec.where("data", "ranks"))


def read_ranks(
    spec: Spec, cases: Cases, choice: Ints, available: Bools, problems: list[str]
) -> tuple[Ints, Ints]:
    """Return the best alternative (N,) and the ranks (J, N).

    Faults are added to `problems`. A case is reported only for its first.
    """
    if spec.data.worst:
        ranks, faults = _read_best_and_worst(spec, cases, choice)
    else:
        ranks, faults = _read_ranking(spec, cases, len(available))
        is_best = ranks == 1
        choice = np.where(is_best.any(axis=0), is_best.argmax(axis=0), -1)
    reported = np.zeros(len(cases), dtype=bool)
    for faulty, message in (*faults, *_availability_faults(spec, ranks, available)):
        unreported = faulty & ~reported
        if unreported.any():
            problems.append(f"{cases.source}: {message.replace(_CASES, cases.name(unreported))}")
            reported |= unreported
    return choice, ranks.astype(np.int16)


def _read_ranking(spec: Spec, cases: Cases, alternative_count: int) -> tuple[Ints, list[Fault]]:
    """Return the ranks (J, N), from a column for each alternative or one column of long data."""
    columns = {name: cases.columns[name] for name in rank_columns(spec)}
    is_filled = np.vstack([~column.missing & cases.present for column in columns.values()])
    numbers: Floats = np.vstack([column.numbers for column in columns.values()])
    is_rank = (numbers >= 1) & (numbers == np.round(numbers))
    capped = np.minimum(numbers, alternative_count + 1)  # still too large, but safe as an integer
    ranks = np.where(is_filled & is_rank, capped, 0).astype(int)
    faults = []
    invalid_by_column = np.split(is_filled & ~is_rank, len(columns))
    for (name, column), invalid in zip(columns.items(), invalid_by_column, strict=True):
        examples = column[invalid.reshape(column.numbers.shape)].examples(5)
        message = (
            f"column {name} has {examples} in {_CASES}. A rank is 1 for the best, 2 for the next, "
            "or blank."
        )
        faults.append((invalid.any(axis=0), message))
    return ranks, faults + _sequence_faults(ranks)


def _sequence_faults(ranks: Ints) -> list[Fault]:
    """Return the cases whose ranks do not run 1, 2, 3..., for each way of failing to."""
    ordered = np.sort(ranks, axis=0)
    ranked_count = np.count_nonzero(ranks, axis=0)
    is_tied = ((ordered[1:] == ordered[:-1]) & (ordered[1:] > 0)).any(axis=0)
    return [
        (ranked_count == 0, f"nothing is ranked in {_CASES}. Leave those out with data.keep."),
        (
            is_tied,
            f"two alternatives share a rank in {_CASES}. A ranking has no ties: break them, or "
            "leave blank the tied alternatives and all below them.",
        ),
        (
            ordered[-1] > ranked_count,
            f"the ranks skip a number in {_CASES}. They must run 1, 2, 3... over the alternatives "
            "that the spec lists and keeps; only the last may be blank.",
        ),
    ]


def _read_best_and_worst(spec: Spec, cases: Cases, choice: Ints) -> tuple[Ints, list[Fault]]:
    """Return ranks (J, N) of 1 at the best and WORST at the worst, which a case may lack."""
    name = str(spec.data.worst)
    column = cases.columns[name]
    if cases.is_long:
        is_worst = cases.present & (column.numbers == 1)
        invalid = cases.present & ~column.missing & ~is_worst & (column.numbers != 0)
        advice = "In long data it is 1 in each case's worst row, and else 0."
    else:
        is_worst = np.zeros((len(spec.alternatives), len(cases)), dtype=bool)
        for j, alternative in enumerate(spec.alternatives):
            for code in spec.codes_of(alternative):
                is_worst[j] |= column.equals(code)
        invalid = ~is_worst.any(axis=0) & ~column.missing
        advice = f"The alternatives' codes are {listing(spec.codes)}; a blank means no answer."
    is_best = np.arange(len(is_worst))[:, None] == choice
    ranks = np.where(is_best, 1, 0) + np.where(is_worst, WORST, 0)
    return ranks, [
        (
            np.atleast_2d(invalid).any(axis=0),
            f"column {name} has {column[invalid].examples(5)} in {_CASES}. {advice}",
        ),
        (is_worst.sum(axis=0) > 1, f"column {name} marks two alternatives in {_CASES}. Mark one."),
        (
            (is_best & is_worst).any(axis=0),
            f"the same alternative is best and worst in {_CASES}. Correct {name}, or leave those "
            "out with data.keep.",
        ),
    ]


def _availability_faults(spec: Spec, ranks: Ints, available: Bools) -> Iterator[Fault]:
    """Yield the cases that rank each alternative where it is unavailable.

    An unavailable best is left to the check of the choices.
    """
    is_judged = ranks == WORST if spec.data.worst else ranks > 1
    judged_as = "worst" if spec.data.worst else "ranked"
    for name, faulty in zip(spec.alternatives, is_judged & ~available, strict=True):
        yield (
            faulty,
            f"{name} is {judged_as} in {_CASES}, where it is unavailable. Leave it blank there, or "
            "correct its availability.",
        )

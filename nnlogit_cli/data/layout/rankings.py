"""Reads rankings and worst choices, as `ChoiceData.ranks` holds them."""

from collections.abc import Iterator

import numpy as np

from nnlogit_cli.arrays import Bools, Floats, Ints
from nnlogit_cli.data.cases import Cases
from nnlogit_cli.data.choice_data import WORST
from nnlogit_cli.spec.checks.outcomes import rank_columns
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.text import listing

Fault = tuple[Bools, str]  # the cases, and what to say of them at `_PLACE`
_PLACE = "\0cases\0"


def ranking_columns(spec: Spec) -> dict[str, str]:
    """Each with the place that asks for it."""
    if spec.data.worst:
        return {spec.data.worst: spec.where("data", "worst")}
    return dict.fromkeys(rank_columns(spec), spec.where("data", "ranks"))


def read_ranks(
    spec: Spec, cases: Cases, choice: Ints, available: Bools, problems: list[str]
) -> tuple[Ints, Ints]:
    """The best alternative (N,) and the ranks (J, N). A case is reported for its first fault."""
    if spec.data.worst:
        worst, faults = _worst(spec, cases, choice)
        ranks = (np.arange(len(worst))[:, None] == choice) + WORST * worst
    else:
        ranks, faults = _ranks(spec, cases, len(available))
        choice = np.where((ranks == 1).any(axis=0), (ranks == 1).argmax(axis=0), -1)
    reported = np.zeros(len(cases), dtype=bool)
    for faulty, message in (*faults, *_unavailable(spec, ranks, available)):
        if (new := faulty & ~reported).any():
            problems.append(f"{cases.source}: {message.replace(_PLACE, cases.name(new))}")
            reported |= new
    return choice, ranks.astype(np.int16)


def _ranks(spec: Spec, cases: Cases, count: int) -> tuple[Ints, list[Fault]]:
    columns = {name: cases.columns[name] for name in rank_columns(spec)}
    given = np.vstack([~column.missing & cases.present for column in columns.values()])
    numbers: Floats = np.vstack([column.numbers for column in columns.values()])
    is_rank = (numbers >= 1) & (numbers == np.round(numbers))
    ranks = np.where(given & is_rank, np.minimum(numbers, count + 1), 0).astype(int)
    faults = []
    for (name, column), odd in zip(
        columns.items(), np.split(given & ~is_rank, len(columns)), strict=True
    ):
        odd = odd.reshape(column.numbers.shape)
        problem = f"column {name} has {column[odd].examples(5)} in {_PLACE}. A rank is 1 for the"
        problem += " best, 2 for the next, or blank."
        faults.append((np.atleast_2d(odd).any(axis=0), problem))
    ordered, ranked = np.sort(ranks, axis=0), np.count_nonzero(ranks, axis=0)
    is_tied = ((ordered[1:] == ordered[:-1]) & (ordered[1:] > 0)).any(axis=0)
    return ranks, [
        *faults,
        (ranked == 0, f"nothing is ranked in {_PLACE}. Leave those out with data.keep."),
        (
            is_tied,
            f"two alternatives share a rank in {_PLACE}. A ranking has no ties: break them, or "
            "leave blank the tied alternatives and all below them.",
        ),
        (
            ordered[-1] > ranked,
            f"the ranks skip a number in {_PLACE}. They must run 1, 2, 3... over the alternatives "
            "that the spec lists and keeps; only the last may be blank.",
        ),
    ]


def _worst(spec: Spec, cases: Cases, choice: Ints) -> tuple[Bools, list[Fault]]:
    """(J, N). A case with no worst choice counts for its best alone."""
    name = str(spec.data.worst)
    column = cases.columns[name]
    if cases.is_long:
        worst = cases.present & (column.numbers == 1)
        odd = cases.present & ~column.missing & ~worst & (column.numbers != 0)
        wanted = "In long data it is 1 in each case's worst row, and else 0."
    else:
        codes = map(spec.codes_of, spec.alternatives)
        worst = np.array([np.any([column.holds(code) for code in own], axis=0) for own in codes])
        odd = ~worst.any(axis=0) & ~column.missing
        wanted = f"The alternatives' codes are {listing(spec.codes)}; a blank means no answer."
    is_both = (worst & (np.arange(len(worst))[:, None] == choice)).any(axis=0)
    return worst, [
        (
            np.atleast_2d(odd).any(axis=0),
            f"column {name} has {column[odd].examples(5)} in {_PLACE}. {wanted}",
        ),
        (worst.sum(axis=0) > 1, f"column {name} marks two alternatives in {_PLACE}. Mark one."),
        (
            is_both,
            f"the same alternative is best and worst in {_PLACE}. Correct {name}, or leave those "
            "out with data.keep.",
        ),
    ]


def _unavailable(spec: Spec, ranks: Ints, available: Bools) -> Iterator[Fault]:
    """A choice of an unavailable alternative is reported with the other choices."""
    judged, verb = (ranks == WORST, "worst") if spec.data.worst else (ranks > 1, "ranked")
    for name, faulty in zip(spec.alternatives, judged & ~available, strict=True):
        yield (
            faulty,
            f"{name} is {verb} in {_PLACE}, where it is unavailable. Leave it blank there, or "
            "correct its availability.",
        )

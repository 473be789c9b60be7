"""What every command's result begins with."""

from collections.abc import Sequence
from typing import Protocol

from nnlogit_cli.records import Json, record
from nnlogit_cli.study.study import Study


@record
class LeftOut:
    rule: str
    rows: int


@record
class Ledger:
    """The rows of the data that were read, kept and left out."""

    source: str
    rows_read: int
    rows_kept: int
    left_out: list[LeftOut]
    cases: int


@record
class Header:
    command: str
    title: str | None
    seed: int
    data: Ledger
    alternatives: list[str]
    signs: dict[str, str]
    left_at_zero: dict[str, list[str]]  # an attribute, and the alternatives that lack it
    split: str
    fitted_on: str
    by: str | None
    notes: list[str]
    problems: list[str]  # why a model has no estimate


class CommandResult(Protocol):
    @property
    def header(self) -> Header: ...


def header_of(study: Study, command: str, problems: Sequence[str] = ()) -> Header:
    """Make it last, since it takes the notes as they stand."""
    spec, rows = study.survey.spec, "all rows" if study.training.all() else "the training rows"
    return Header(
        command=command,
        title=spec.title,
        seed=spec.seed,
        data=_ledger(study.survey.ledger),
        alternatives=list(spec.alternatives),
        signs=dict(spec.signs),
        left_at_zero={
            name: [other for other in spec.alternatives if other not in given]
            for name, given in spec.attributes.items()
            if isinstance(given, dict) and len(given) < len(spec.alternatives)
        },
        split=study.split.description,
        fitted_on="other data" if study.is_new_data else rows,
        by=study.options.by,
        notes=list(study.notes),
        problems=list(problems),
    )


def _ledger(counts: Json) -> Ledger:
    rest: Json = {key: value for key, value in counts.items() if key != "left_out"}
    return Ledger(**rest, left_out=[LeftOut(**entry) for entry in counts["left_out"]])

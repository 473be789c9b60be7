"""What every command's result begins with."""

from collections.abc import Sequence
from typing import Protocol

from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.data.layout.row_filter import RowCounts
from nnlogit_cli.records import Hidden, record
from nnlogit_cli.spec.checks.unlabelled import is_slot
from nnlogit_cli.study.study import Study

_OTHERS = "the others"


@record
class Header:
    command: str
    title: str | None
    seed: int
    data: RowCounts
    alternatives: list[str]
    signs: dict[str, str]
    left_at_zero: dict[str, list[str]]  # an attribute, and the alternatives that lack it
    split: str
    fitted_on: str
    by: str | None
    notes: list[str]
    problems: list[str]  # why a model has no estimate
    ratios: Hidden[tuple[str, ...]] = ()  # the spec's, in its order


class CommandResult(Protocol):
    @property
    def header(self) -> Header: ...


def header_of(study: Study, command: str, problems: Sequence[str] = ()) -> Header:
    """Make it last, since it takes the notes as they stand."""
    spec, rows = study.dataset.spec, "all rows" if study.training.all() else "the training rows"
    return Header(
        command=command,
        title=spec.title,
        seed=spec.seed,
        data=study.dataset.row_counts,
        alternatives=[] if spec.is_unlabelled else list(study.dataset.data.named.names),
        signs=dict(spec.signs),
        left_at_zero=_left_at_zero(study.dataset),
        split=study.split.description,
        fitted_on="other data" if study.is_new_data else rows,
        by=study.options.by,
        notes=list(study.notes),
        problems=list(problems),
        ratios=tuple(spec.ratios),
    )


def _left_at_zero(dataset: Dataset) -> dict[str, list[str]]:
    """An opt-out goes without saying."""
    given = {(formula.variable, formula.owner) for formula in dataset.formulas.attributes}
    names = [name for name, entry in dataset.spec.alternatives.items() if not entry.opt_out]
    lacking = {
        a: list(dict.fromkeys(_OTHERS if is_slot(n) else n for n in names if (a, n) not in given))
        for a in dataset.spec.attributes
    }
    return {attribute: others for attribute, others in lacking.items() if others}

"""The header of every command's result: the data, the split, and any notes and problems."""

from collections.abc import Sequence
from typing import Protocol

from nnlogit_cli.analysis.markets.finding import FoundMarkets
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.data.layout.row_filter import RowCounts
from nnlogit_cli.records import Hidden, Omitted, record
from nnlogit_cli.spec.checks.unlabelled import is_slot
from nnlogit_cli.study.study import Study


@record
class Header:
    command: str
    title: str | None
    seed: int
    data: RowCounts
    alternatives: list[str]
    signs: dict[str, str]
    left_at_zero: dict[str, list[str]]  # an attribute, and the alternatives that lack it
    split: str  # in words, as is the next
    fitted_on: str
    by: str | None
    notes: list[str]
    problems: list[str]  # why a model has no estimate
    clustered_by: Hidden[str | None] = None  # how differences between models are clustered
    found_markets: Omitted[FoundMarkets] = None
    ratios: Hidden[tuple[str, ...]] = ()  # the names of the spec's ratios, in its order


class CommandResult(Protocol):
    """The result of any command."""

    @property
    def header(self) -> Header: ...


def header_of(study: Study, command: str, problems: Sequence[str] = ()) -> Header:
    """Return a result's header. Call this last, since it copies the study's notes as they stand."""
    spec = study.dataset.spec
    if study.is_new_data:
        fitted_on = "other data"
    else:
        fitted_on = "all rows" if study.training.all() else "the training rows"
    return Header(
        command=command,
        title=spec.title,
        seed=spec.seed,
        data=study.dataset.row_counts,
        alternatives=[]
        if spec.is_unlabelled
        else list(study.dataset.data.alternative_of_cell.names),
        signs=dict(spec.signs),
        left_at_zero=_left_at_zero(study.dataset),
        split=study.split.description,
        fitted_on=fitted_on,
        by=study.options.by,
        notes=list(study.notes),
        problems=list(problems),
        clustered_by=study.dataset.data.clusters.description,
        found_markets=study.found_markets,
        ratios=tuple(spec.ratios),
    )


def _left_at_zero(dataset: Dataset) -> dict[str, list[str]]:
    """Return the alternatives that lack each attribute, except an opt-out, which is expected to."""
    spec = dataset.spec
    defined = {(formula.variable, formula.owner) for formula in dataset.formulas.attributes}
    alternatives = [name for name, entry in spec.alternatives.items() if not entry.opt_out]
    left_at_zero = {}
    for attribute in spec.attributes:
        lacking = [name for name in alternatives if (attribute, name) not in defined]
        if lacking:
            labels = ("the others" if is_slot(name) else name for name in lacking)
            left_at_zero[attribute] = list(dict.fromkeys(labels))
    return left_at_zero

"""The tables of latent classes."""

from collections.abc import Iterator

from nnlogit_cli.analysis.model_result import ModelResult
from nnlogit_cli.analysis.ratios.results import UNBOUNDED, RatioResult
from nnlogit_cli.models.mixtures.class_names import MEMBERSHIP, class_of
from nnlogit_cli.report.table import Column, Table, column, figure, fixed, percent, tabulate
from nnlogit_cli.report.tables import coefficients as coefficient_tables
from nnlogit_cli.report.tables import models as model_tables

Cells = dict[str, dict[int | None, tuple[str, str]]]  # by row and class: a figure and its error


def _of_ratio(ratio: RatioResult) -> tuple[str, str]:
    error = UNBOUNDED if ratio.interval == UNBOUNDED else ratio.se and figure(ratio.se, 3)
    return figure(ratio.estimate), f"({error})" if error else ""


def _rows(cells: Cells, count: int) -> Iterator[list[str]]:
    """What all classes share stands under each."""
    for name, own in cells.items():
        figures, errors = zip(
            *(own.get(c, own.get(None, ("", ""))) for c in range(count)), strict=True
        )
        yield [name + " (shared)" * (None in own), *figures]
        yield ["", *errors]


def classes(model: ModelResult, notes: list[str]) -> Table:
    """A column for each class: its share, coefficients, membership and ratios."""
    assert model.classes
    shares: Cells = {
        "share": {
            c: (percent(own.share), f"({percent(own.se)})" if own.se else "(fixed)")
            for c, own in enumerate(model.classes)
        }
    }
    tastes: Cells = {}
    membership: Cells = {}
    ratios: Cells = {}
    for coefficient in model.coefficients:
        stem, c = class_of(coefficient.name)
        section = membership if stem.partition("[")[0] == MEMBERSHIP else tastes
        section.setdefault(stem, {})[c] = coefficient_tables.with_error(coefficient)
    for ratio in model.ratios:
        stem, c = class_of(ratio.name)
        if c is not None:
            ratios.setdefault(stem, {})[c] = _of_ratio(ratio)
    said = [f"Errors, in brackets, are {coefficient_tables.ERRORS[model.errors or 'robust']}."]
    if len(membership) > 1:
        said.append("Membership is a logit against class 1.")
    else:
        membership = {}  # the shares say the same
    if any(ratio.over and class_of(ratio.name)[1] is not None for ratio in model.ratios):
        said.append("A ratio that differs between cases is its median.")
    said += [*(model.kernel_notes or ()), *notes]
    said.append("Each respondent's chances: --table class_probabilities.")
    rows, rules = list[list[str]](), []
    for section in filter(None, (shares, tastes, membership, ratios)):
        rules.append(len(rows))
        rows += _rows(section, len(model.classes))
    return Table(
        "classes",
        f"{model.name}: classes",
        ["", *(own.name for own in model.classes)],
        rows,
        [" ".join(said), *model_tables.not_estimable([model])],
        rules=rules[1:],
    )


def counts(models: list[ModelResult]) -> Iterator[Table]:
    """What the number of classes is chosen on."""
    listed = [model for model in models if model.classes]
    columns: list[Column[ModelResult]] = [
        column("model", lambda m: m.label),
        column("classes", lambda m: len(m.classes or ())),
        column("smallest share", lambda m: min(own.share for own in m.classes or ()), percent),
        column("k", lambda m: m.parameters),
        column("L", lambda m: m.log_likelihood, fixed, 1),
        column("BIC", lambda m: m.bic, fixed, 1),
        column("held-out loss", lambda m: m.held_out and m.held_out.person_log_loss, fixed, 4),
    ]
    is_tested = any(model.held_out for model in listed)
    note = "The loss is of whole respondents." if is_tested else "For held-out loss: --folds 5."
    if len(listed) > 1:
        notes = [f"Lower BIC and loss are better. {note}"]
        yield tabulate("class_counts", "Number of classes", listed, columns, notes=notes)

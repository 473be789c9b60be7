"""The tables of latent classes."""

from collections.abc import Iterator

from nnlogit_cli.analysis.model_result import ModelResult
from nnlogit_cli.analysis.ratios.results import UNBOUNDED, RatioResult
from nnlogit_cli.models.mixtures.class_names import MEMBERSHIP, class_of
from nnlogit_cli.report.number_formats import fixed_point, percent, significant
from nnlogit_cli.report.table import Column, Table, column, tabulate
from nnlogit_cli.report.tables.coefficients import estimate_and_error
from nnlogit_cli.report.tables.models import not_estimable_notes

# The texts of an estimate and its standard error, by the row's name and then the class's index.
# The index is None for an estimate that all classes share.
Section = dict[str, dict[int | None, tuple[str, str]]]


def classes_table(model: ModelResult, notes: list[str]) -> Table:
    """Return a table with a column for each class: its share, coefficients, membership, ratios."""
    assert model.classes
    shares: Section = {"share": {}}
    for index, latent_class in enumerate(model.classes):
        error = f"({percent(latent_class.se)})" if latent_class.se else "(fixed)"
        shares["share"][index] = (percent(latent_class.share), error)
    coefficients, membership = _coefficient_sections(model)
    ratios = _ratio_section(model)

    sentences = [f"Errors, in brackets, are {model.error_description}."]
    if len(membership) > 1:
        sentences.append("Membership is a logit against class 1.")
    else:
        membership = {}  # it has only constants, and the shares say the same
    class_ratios = [ratio for ratio in model.ratios if class_of(ratio.name)[1] is not None]
    if any(ratio.over for ratio in class_ratios):  # `over` names what a ratio differs between
        sentences.append("A ratio that differs between cases is its median.")
    sentences += [*(model.kernel_notes or ()), *notes]
    sentences.append("Each respondent's chances: --table class_probabilities.")

    rows: list[list[str]] = []
    section_starts = []
    for section in (shares, coefficients, membership, ratios):
        if section:
            section_starts.append(len(rows))
            rows += _section_rows(section, len(model.classes))
    return Table(
        "classes",
        f"{model.name}: classes",
        ["", *(latent_class.name for latent_class in model.classes)],
        rows,
        [" ".join(sentences), *not_estimable_notes([model])],
        rules=section_starts[1:],
    )


def _coefficient_sections(model: ModelResult) -> tuple[Section, Section]:
    """Return the coefficients of the choice model, and those of class membership."""
    choice: Section = {}
    membership: Section = {}
    for coefficient in model.coefficients:
        name, class_index = class_of(coefficient.name)
        section = membership if name.partition("[")[0] == MEMBERSHIP else choice
        section.setdefault(name, {})[class_index] = estimate_and_error(coefficient)
    return choice, membership


def _ratio_section(model: ModelResult) -> Section:
    """Return each class's own ratios, leaving out those that are not of one class."""
    section: Section = {}
    for ratio in model.ratios:
        name, class_index = class_of(ratio.name)
        if class_index is not None:
            cells = (significant(ratio.estimate), _ratio_error(ratio))
            section.setdefault(name, {})[class_index] = cells
    return section


def _ratio_error(ratio: RatioResult) -> str:
    if ratio.interval == UNBOUNDED:
        return f"({UNBOUNDED})"
    return f"({significant(ratio.se, 3)})" if ratio.se else ""


def _section_rows(section: Section, class_count: int) -> Iterator[list[str]]:
    """Yield a row of estimates and a row of errors for each name, repeating a shared estimate."""
    for name, by_class in section.items():
        shared = by_class.get(None, ("", ""))
        cells = [by_class.get(index, shared) for index in range(class_count)]
        label = f"{name} (shared)" if None in by_class else name
        yield [label, *(estimate for estimate, _ in cells)]
        yield ["", *(error for _, error in cells)]


def class_count_tables(models: list[ModelResult]) -> Iterator[Table]:
    """Yield the criteria for choosing the number of classes, if several models have classes."""
    class_models = [model for model in models if model.classes]
    if len(class_models) < 2:
        return
    columns: list[Column[ModelResult]] = [
        column("model", lambda m: m.label),
        column("classes", lambda m: len(m.classes or ())),
        column("smallest share", lambda m: min(c.share for c in m.classes or ()), percent),
        column("k", lambda m: m.parameters),
        column("L", lambda m: m.log_likelihood, fixed_point, 1),
        column("BIC", lambda m: m.bic, fixed_point, 1),
        column(
            "held-out loss", lambda m: m.held_out and m.held_out.person_log_loss, fixed_point, 4
        ),
    ]
    held_out = [model.held_out for model in class_models if model.held_out]
    note = "For held-out loss: --folds 5."
    if held_out:
        tested = "each person's held-out tasks" if held_out[0].conditional else "whole respondents"
        note = f"The loss is of {tested}."
    notes = [f"Lower BIC and loss are better. {note}"]
    yield tabulate("class_counts", "Number of classes", class_models, columns, notes=notes)

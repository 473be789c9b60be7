"""The tables with a row for each respondent. They are too long to show unasked."""

from collections.abc import Iterator, Sequence

from nnlogit_cli.analysis.class_results import ClassProbabilities
from nnlogit_cli.analysis.model_result import ModelResult
from nnlogit_cli.analysis.random_coefficients import ConditionalMeans
from nnlogit_cli.report.table import Table, figure, fixed


def conditional_means(models: list[ModelResult]) -> Iterator[Table]:
    for model in models:
        if people := model.conditional_means:
            cells = [{name: figure(mean) for name, mean in p.means.items()} for p in people]
            yield _table("conditional_means", f"{model.label}: expected tastes", people, cells)


def class_probabilities(models: list[ModelResult]) -> Iterator[Table]:
    for model in models:
        if people := model.class_probabilities:
            cells = [{name: fixed(own, 4) for name, own in p.probability.items()} for p in people]
            title = f"{model.label}: the chance of each class"
            yield _table("class_probabilities", title, people, cells)


def _table(
    name: str,
    title: str,
    people: Sequence[ConditionalMeans | ClassProbabilities],
    cells: list[dict[str, str]],
) -> Table:
    unit = "case" if people[0].respondent is None else "respondent"
    rows = [[str(getattr(p, unit)), *own.values()] for p, own in zip(people, cells, strict=True)]
    return Table(name, f"{title}, given the choices", [unit, *cells[0]], rows)

"""The tables with a row for each respondent. They are long, so only --table shows them."""

from collections.abc import Iterator, Sequence

from nnlogit_cli.analysis.class_results import ClassProbabilities
from nnlogit_cli.analysis.model_result import ModelResult
from nnlogit_cli.analysis.random_coefficients import ConditionalMeans
from nnlogit_cli.report.number_formats import fixed_point, significant
from nnlogit_cli.report.table import Table


def conditional_mean_tables(models: list[ModelResult]) -> Iterator[Table]:
    """Yield each mixed logit's means of the random coefficients, given a respondent's choices."""
    for model in models:
        if people := model.conditional_means:
            cells = [
                {name: significant(mean) for name, mean in person.means.items()}
                for person in people
            ]
            title = f"{model.label}: expected tastes"
            yield _respondent_table("conditional_means", title, people, cells)


def class_probability_tables(models: list[ModelResult]) -> Iterator[Table]:
    """Yield each latent class model's posterior class probabilities, for every respondent."""
    for model in models:
        if people := model.class_probabilities:
            cells = [
                {name: fixed_point(p, 4) for name, p in person.probability.items()}
                for person in people
            ]
            title = f"{model.label}: the chance of each class"
            yield _respondent_table("class_probabilities", title, people, cells)


def _respondent_table(
    name: str,
    title: str,
    people: Sequence[ConditionalMeans | ClassProbabilities],
    cells: list[dict[str, str]],
) -> Table:
    """Return a table of each person's cells by heading. Data with no respondents list cases."""
    unit = "case" if people[0].respondent is None else "respondent"
    rows = [
        [str(getattr(person, unit)), *by_heading.values()]
        for person, by_heading in zip(people, cells, strict=True)
    ]
    return Table(name, f"{title}, given the choices", [unit, *cells[0]], rows)

"""The tables with a row for each respondent. They are long, so only --table shows them."""

from collections.abc import Iterator, Sequence
from functools import partial

from nnlogit_cli.analysis.class_results import ClassProbabilities
from nnlogit_cli.analysis.conjoint.people import Person, PersonItem, PersonPartWorth
from nnlogit_cli.analysis.model_result import ModelResult
from nnlogit_cli.analysis.random_coefficients import ConditionalMeans
from nnlogit_cli.report.number_formats import fixed_point, percent, significant
from nnlogit_cli.report.table import Column, Table, column, tabulate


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


def people_tables(models: list[ModelResult]) -> Iterator[Table]:
    """Yield each respondent's fit and flags, with the importance of each attribute to them."""
    for model in models:
        people = model.people or ()
        columns: list[Column[Person]] = [
            column("respondent", lambda person: person.respondent),
            ("flags", _flags),
            column("tasks", lambda person: person.tasks),
            column("root likelihood", lambda person: person.root_likelihood, fixed_point, 3),
        ]
        attributes = (people[0].importance or {}) if people else {}
        columns += [(name, partial(_importance_cell, name)) for name in attributes]
        notes = ["Under each attribute: its importance to that person."] if attributes else []
        title = f"{model.label}: respondents"
        yield tabulate("people", title, people, columns, keys=2, notes=notes)


def _flags(person: Person) -> str:
    flags = {
        "one position": person.one_position,
        "opt-out": person.opt_out,
        "chance": person.chance,
    }
    return ", ".join(name for name, is_set in flags.items() if is_set)


def _importance_cell(attribute: str, person: Person) -> str:
    return percent((person.importance or {}).get(attribute), 0)


def person_part_worth_tables(models: list[ModelResult]) -> Iterator[Table]:
    columns: list[Column[PersonPartWorth]] = [
        column("respondent", lambda row: row.respondent),
        column("attribute", lambda row: row.attribute),
        column("level", lambda row: row.part_worth.label),
        column("part-worth", lambda row: row.part_worth.utility, fixed_point, 3),
        column("posterior sd", lambda row: row.sd, fixed_point, 3),
    ]
    for model in models:
        title = f"{model.label}: part-worths, given the choices"
        yield tabulate("person_part_worths", title, model.person_part_worths or (), columns, keys=3)


def person_item_tables(models: list[ModelResult]) -> Iterator[Table]:
    columns: list[Column[PersonItem]] = [
        column("respondent", lambda row: row.respondent),
        column("item", lambda row: row.item),
        column("shown", lambda row: row.shown),
        column("best", lambda row: row.best),
        column("worst", lambda row: row.worst),
        column("score", lambda row: row.score, fixed_point, 1),
    ]
    for model in models:
        title = f"{model.label}: items, given the choices"
        yield tabulate("person_items", title, model.person_items or (), columns, keys=2)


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

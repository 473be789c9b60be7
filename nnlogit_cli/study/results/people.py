"""Adds each respondent's results to a fit's, and what leaving out the flagged ones changes."""

from collections.abc import Iterator
from dataclasses import replace

from nnlogit_cli.analysis.conjoint.people import People
from nnlogit_cli.analysis.model_result import ModelResult, ScreenedFigure
from nnlogit_cli.errors import InputError
from nnlogit_cli.records import Deferred
from nnlogit_cli.study.commands.fit import Fitted
from nnlogit_cli.study.parallel.runner import Task
from nnlogit_cli.study.results.model_summary import describe_model
from nnlogit_cli.study.study import Study


def require_people(study: Study) -> None:
    spec = study.dataset.spec
    if not spec.data.respondent:
        raise InputError(
            f"{spec.where('data', 'respondent')}: results for each person need the column that "
            "says whose choices they are. Name it."
        )
    if study.options.by:
        raise InputError("--people is of one fit, and --by makes several. Use one of them.")


def with_people(fitted: Fitted) -> Fitted:
    """Add the results of the training rows' respondents. Each table is made when it is read."""
    study = fitted.study
    dataset = study.dataset.sample(study.training)

    def with_respondents(model: ModelResult) -> ModelResult:
        if model.name not in fitted.fits:
            return model
        people = People(fitted.fits[model.name], dataset)
        return replace(
            model,
            flags=people.screening.counts(),
            people=Deferred(people.people),
            person_part_worths=Deferred(people.part_worths),
            person_items=Deferred(people.items),
            without_flagged=Deferred(lambda: list(_without_flagged(model, people, study))),
        )

    models = list(map(with_respondents, fitted.result.models))
    return replace(fitted, result=replace(fitted.result, models=models))


def _without_flagged(model: ModelResult, people: People, study: Study) -> Iterator[ScreenedFigure]:
    """Fit the model again without the flagged respondents, and pair its figures with the first."""
    is_flagged = people.screening.is_flagged
    if not is_flagged.any():
        return
    rows = study.training.copy()
    rows[rows] = ~is_flagged[people.dataset.data.units()]
    request = next(request for request in study.requests if request.name == model.name)
    after = {}
    if rows.any():
        [attempt] = study.run({model.name: Task(request, rows)}).values()
        refitted = describe_model(request, attempt, study.dataset.sample(rows), likeliest=False)
        after = {figure.name: figure.estimate for figure in _figures(refitted)}
    for figure in _figures(model):
        yield replace(figure, without_flagged=after.get(figure.name))


def _figures(model: ModelResult) -> Iterator[ScreenedFigure]:
    """Yield the figures that mean the same in another fit.

    Classes may change places in it, and a network's weights their roles.
    """
    if model.is_comparable and not model.classes:
        for row in model.coefficients:
            if row.se and row.estimate is not None and not row.name.startswith("corr["):
                yield ScreenedFigure(name=row.name, estimate=row.estimate, se=row.se)
    names = {row.name for row in model.coefficients} if not model.classes else ()
    for ratio in model.ratios:
        if model.classes and ratio.is_overall and ratio.mean is not None:
            yield ScreenedFigure(name=f"mean {ratio.name}", estimate=ratio.mean, se=ratio.mean_se)
        elif ratio.is_overall and ratio.name not in names and not (model.classes and ratio.over):
            yield ScreenedFigure(name=ratio.name, estimate=ratio.estimate, se=ratio.se)
    for attribute in model.importance or ():
        yield ScreenedFigure(name=f"importance[{attribute.name}]", estimate=attribute.share)
    for item in model.items or ():
        yield ScreenedFigure(name=f"score[{item.item}]", estimate=item.score)

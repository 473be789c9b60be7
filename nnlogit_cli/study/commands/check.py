"""`check`: what the spec makes of the data, and whether each model can be estimated."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nnlogit_cli.analysis.comparison.leakage import LeakedColumn, leaked_columns
from nnlogit_cli.analysis.ranges import Range, ranges
from nnlogit_cli.analysis.reference_levels import ReferenceLevel, reference_levels
from nnlogit_cli.data.changes.scenarios import checked_scenarios
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.data.totals import population
from nnlogit_cli.errors import EstimationError, InputError, refuse
from nnlogit_cli.estimation.identification.trial_fit import trial_fit
from nnlogit_cli.models.model import Model
from nnlogit_cli.records import Inlined, record
from nnlogit_cli.spec.checks.unlabelled import spoken
from nnlogit_cli.spec.model_settings import ModelSettings
from nnlogit_cli.spec.selection import ModelRequest
from nnlogit_cli.study.results.header import Header, header_of
from nnlogit_cli.study.study import Study
from nnlogit_cli.text import listing


@record
class Count:
    name: str
    code: object
    available: int
    chosen: int


@record
class ModelCheck:
    name: str
    utilities: dict[str, str]  # by alternative; under "", a sentence for all
    structure: list[str]  # a sentence for each of its nests, its tastes and its classes
    problems: list[str]
    not_estimable: list[str]
    references: list[ReferenceLevel]


@record
class CheckResult:
    header: Inlined[Header]
    n: int
    counts: list[Count]
    ranges: list[Range]
    models: list[ModelCheck]
    giveaways: list[LeakedColumn]


def check_study(study: Study) -> CheckResult:
    dataset, data = study.dataset, study.dataset.data
    faults: list[str] = []
    # The first turn checks the weight and the totals alone.
    for scenarios in [[], *([name] for name in dataset.spec.scenarios)]:
        try:
            counted, _ = population(dataset, study.summed_rows(for_totals=True))
            deque(checked_scenarios(counted.whole_sample(), scenarios), maxlen=0)
        except InputError as error:
            faults += error.args
    training, models = data.sample(study.training), []
    for request in study.requests:
        try:
            models.append(_check_model(request, training))
        except InputError as error:
            faults += error.args
    problems = list(dict.fromkeys(problem for model in models for problem in model.problems))
    refuse(faults and [*dict.fromkeys(faults), *problems])
    return CheckResult(
        header=header_of(study, "check", problems),
        n=data.n,
        counts=choice_counts(dataset),
        ranges=ranges(data),
        models=models,
        giveaways=leaked_columns(study.as_read.whole_sample()),
    )


def choice_counts(dataset: Dataset) -> list[Count]:
    """By alternative or by group. A case counts once for each row that it has there."""
    data, spec, names = dataset.data, dataset.stated, dataset.data.reported
    known, is_listed = data.choice >= 0, data.groups is None and bool(spec.alternatives)
    chosen = np.bincount(names.at(data.choice)[known], data.count[known], len(names))
    codes = spec.codes if is_listed else [None] * len(names)
    offered = np.sum([run.reported.sums(run.available, run.count) for run in data.runs()], axis=0)
    return [
        Count(name=name, code=code, available=round(rows), chosen=round(times))
        for name, code, rows, times in zip(names.names, codes, offered, chosen, strict=True)
    ]


def written_utilities(model: Model, data: ChoiceData) -> dict[str, str]:
    """By alternative; under "", a sentence for all."""
    utilities = model.utility.written_out(data)
    if model.kernel.is_ordered and "" not in utilities:
        utilities = {"": f"V = {utilities[data.alternatives[-1]]}"}
    return {spoken(name): text for name, text in utilities.items()}


def _structure(settings: ModelSettings) -> Iterator[str]:
    for nest, members in settings.nests.items():
        yield f"Nest {nest} holds {listing(members)}."
    for name, distribution in settings.random.items():
        shifts = settings.means.get(name)
        mean = f", and its mean depends on {listing(shifts)}" if shifts else ""
        yield f"The taste for {name} is {distribution.replace('_', ' ')}{mean}."
    if isinstance(settings.classes, int) and settings.classes > 1:
        shared = f" but for {listing(settings.shared)}" if settings.shared else ""
        yield f"Each of {settings.classes} latent classes has its own coefficients{shared}."
        if settings.membership:
            yield f"The chance of a class depends on {listing(settings.membership)}."


def _check_model(request: ModelRequest, data: ChoiceData) -> ModelCheck:
    model = Model.build(request, data)
    found = ModelCheck(
        name=request.name,
        utilities=written_utilities(model, data),
        structure=list(_structure(request.settings)),
        problems=[],
        not_estimable=[],
        references=reference_levels(request, model, data),
    )
    try:
        if fit := trial_fit(request, model, data):
            problems = [f"{request.where}: {fit.problem}"] if fit.problem else []
            return replace(found, problems=problems, not_estimable=list(fit.not_estimable))
    except EstimationError as error:
        return replace(found, problems=list(error.args))
    return found

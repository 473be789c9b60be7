"""`check`: describes the data as the spec reads them, and whether each model can be estimated."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from nnlogit_cli.analysis.comparison.leakage import LeakedColumn, leaked_columns
from nnlogit_cli.analysis.ranges import Range, ranges
from nnlogit_cli.analysis.reference_levels import ReferenceLevel, reference_levels
from nnlogit_cli.data.changes.scenarios import checked_scenarios
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.data.totals import population
from nnlogit_cli.errors import EstimationError, InputError
from nnlogit_cli.estimation.identification.trial_fit import trial_fit
from nnlogit_cli.models.model import Model
from nnlogit_cli.records import Inlined, Omitted, record
from nnlogit_cli.spec.checks.unlabelled import display_name
from nnlogit_cli.spec.model_settings import EVERY_COEFFICIENT, ModelSettings
from nnlogit_cli.spec.selection import ModelRequest
from nnlogit_cli.study.results.header import Header, header_of
from nnlogit_cli.study.study import Study
from nnlogit_cli.text import listing, plural


@record
class Count:
    """The number of times that an alternative, or a group of them, was available and chosen."""

    name: str
    code: object
    available: int
    chosen: int


@record
class ModelCheck:
    """A model's description, and any reasons why it cannot be estimated."""

    name: str
    utilities: dict[str, str]  # as `written_utilities` gives them
    structure: list[str]  # sentences on its nests, its mixture and its respondent terms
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
    giveaways: list[LeakedColumn]  # columns that reveal the choice
    markets: Omitted[str] = None  # sentences on them, if they are named or found


def check_study(study: Study) -> CheckResult:
    """Describe the data and the models, and find what would stop a fit or a forecast.

    All faults of the input are raised together. Problems of estimation go in the result's header.
    """
    data = study.dataset.data
    faults = _scenario_faults(study)
    training = data.sample(study.training)
    models = []
    for request in study.requests:
        try:
            models.append(_check_model(request, training))
        except InputError as error:
            faults += error.args
    problems = list(dict.fromkeys(problem for model in models for problem in model.problems))
    if faults:
        raise InputError(*dict.fromkeys(faults), *problems)
    return CheckResult(
        header=header_of(study, "check", problems),
        n=data.n,
        counts=choice_counts(study.dataset),
        ranges=ranges(data),
        models=models,
        giveaways=leaked_columns(study.as_read.whole_sample()),
        markets=_markets_in_words(study),
    )


def _markets_in_words(study: Study) -> str | None:
    """Say how many markets there are, and what they do to the folds and the errors."""
    data = study.dataset.data
    if data.market is None:
        return None
    markets = plural(len(np.unique(data.market)), "market")
    source = "named by data.market" if data.is_market_named else "found from the choice sets"
    clusters = data.named_clusters.description
    errors = f"clustered by {clusters}" if clusters else "not clustered"
    return (
        f"The cases fall into {markets}, {source}. Random folds are by {data.split_units()[1]}, "
        f"and std. errors are {errors}."
    )


def _scenario_faults(study: Study) -> list[str]:
    """Return the faults of the forecast weight and the totals alone, then of each scenario."""
    faults: list[str] = []
    for scenarios in [[], *([name] for name in study.dataset.spec.scenarios)]:
        try:
            dataset, _ = population(study.dataset, study.summed_rows(for_totals=True))
            check_scenarios(dataset.whole_sample(), scenarios)
        except InputError as error:
            faults += error.args
    return faults


def check_scenarios(dataset: Dataset, names: Iterable[str]) -> None:
    """Raise any fault in these scenarios, without keeping their data, which may be large."""
    deque(checked_scenarios(dataset, names), maxlen=0)


def choice_counts(dataset: Dataset) -> list[Count]:
    """Return the counts of each alternative or group. A case counts once for each of its rows."""
    data = dataset.data
    spec = dataset.stated_spec
    reported = data.reported_groups
    has_choice = data.choice >= 0
    chosen = np.bincount(
        reported.at(data.choice)[has_choice], data.count[has_choice], len(reported)
    )
    available = np.sum(
        [run.reported_groups.sums(run.available, run.count) for run in data.in_memory_pieces()],
        axis=0,
    )
    has_codes = data.groups is None and bool(spec.alternatives)
    codes = spec.codes if has_codes else [None] * len(reported)
    return [
        Count(name=name, code=code, available=round(rows), chosen=round(times))
        for name, code, rows, times in zip(reported.names, codes, available, chosen, strict=True)
    ]


def written_utilities(model: Model, data: ChoiceData) -> dict[str, str]:
    """Return each alternative's utility as text. A text that serves for all has the key ""."""
    utilities = model.utility.written_out(data)
    if model.kernel.is_ordered and "" not in utilities:
        utilities = {"": f"V = {utilities[data.alternatives[-1]]}"}
    return {display_name(name): text for name, text in utilities.items()}


def _structure(settings: ModelSettings, model: Model) -> Iterator[str]:
    """Yield sentences on what a model has beside its utilities."""
    for nest, members in settings.nests.items():
        yield f"Nest {nest} holds {listing(members)}."
    for name, distribution in settings.random.items():
        shifters = settings.means.get(name)
        mean = f", and its mean depends on {listing(shifters)}" if shifters else ""
        subject = f"The taste for {name}"
        if name == EVERY_COEFFICIENT:
            subject = "Every other coefficient" if len(settings.random) > 1 else "Every coefficient"
        yield f"{subject} is {distribution.replace('_', ' ')}{mean}."
    for name, shifters in settings.means.items():
        if name not in settings.random:
            yield f"The mean of the taste for {name} depends on {listing(shifters)}."
    if isinstance(settings.classes, int) and settings.classes > 1:
        shared = f" but for {listing(settings.shared)}" if settings.shared else ""
        yield f"Each of {settings.classes} latent classes has its own coefficients{shared}."
        if settings.membership:
            yield f"The chance of a class depends on {listing(settings.membership)}."
    if settings.mixture and model.mixture:
        varying = listing(model.parameters.name_at(p) for p in model.mixture.positions)
        yield f"The mixture {settings.mixture} lets {varying} differ between people."
    for term in settings.respondent_terms:
        yield f"Each respondent's likelihood also has the term {term}."


def _check_model(request: ModelRequest, data: ChoiceData) -> ModelCheck:
    """Describe a model, and make a quick trial fit to find its problems."""
    model = Model.build(request, data)
    description = ModelCheck(
        name=request.name,
        utilities=written_utilities(model, data),
        structure=list(_structure(request.settings, model)),
        problems=[],
        not_estimable=[],
        references=reference_levels(request, model, data),
    )
    try:
        fit = trial_fit(request, model, data)
    except EstimationError as error:
        return replace(description, problems=list(error.args))
    if not fit:
        return description
    problems = [f"{request.where}: {fit.problem}"] if fit.problem else []
    return replace(description, problems=problems, not_estimable=list(fit.not_estimable))

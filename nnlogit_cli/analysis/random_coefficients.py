"""Random tastes: their distribution in the population, and each respondent's conditional means."""

import numpy as np

from nnlogit_cli.analysis.marginal_utility.marginal_utilities import has_errors
from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.estimation.inference.delta_method import delta_errors
from nnlogit_cli.estimation.respondents.conditional import conditional_means
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.records import Omitted, record


@record
class Taste:
    name: str
    distribution: str
    mean: float
    sd: float
    median: float
    share_positive: float
    wrong_sign_share: float | None
    mean_se: float | None = None
    sd_se: float | None = None


@record
class ConditionalMeans:
    """One respondent's expected tastes, given their choices; with no respondents, one case's."""

    respondent: Omitted[str] = None
    case: Omitted[str] = None
    means: dict[str, float]


def tastes(fit: Fit, dataset: Dataset) -> list[Taste]:
    model, mixture = fit.model, fit.model.mixture
    if not mixture or not (spreads := mixture.distributions(fit.theta)):
        return []

    def moments(theta: Floats) -> Floats:
        return np.array([(own.mean, own.sd) for own in mixture.distributions(theta)])

    errors = np.zeros((len(spreads), 2))
    if has_errors(fit) and fit.covariance is not None:
        with np.errstate(all="ignore"):
            errors = delta_errors(moments, fit.theta, fit.covariance)
    found = []
    for own, position, (mean_se, sd_se) in zip(spreads, mixture.positions, errors, strict=True):
        names = model.parameters.name_at(position), *model.utility.names_of(position, dataset.data)
        sign = next(filter(None, map(dataset.spec.sign, names)), 0)
        if names[0].startswith("wtp["):
            sign *= -dataset.spec.sign(dataset.spec.cost() or "")
        found.append(
            Taste(
                name=names[0],
                distribution=own.shape,
                mean=own.mean,
                sd=own.sd,
                median=own.median,
                share_positive=own.share_positive,
                wrong_sign_share={-1: own.share_positive, 1: 1 - own.share_positive}.get(sign),
                mean_se=float(mean_se) or None,
                sd_se=float(sd_se) or None,
            )
        )
    return found


def respondent_tastes(fit: Fit, dataset: Dataset) -> list[ConditionalMeans]:
    """`dataset` holds the rows that it was fitted to."""
    data, model = dataset.data, fit.model
    assert model.mixture
    names = [model.parameters.name_at(position) for position in model.mixture.positions]
    means = [dict(zip(names, row, strict=True)) for row in conditional_means(fit, data).tolist()]
    people = zip(respondent_ids(dataset), means, strict=True)
    return [ConditionalMeans(**who, means=own) for who, own in people]


def respondent_ids(dataset: Dataset) -> list[dict[str, str]]:
    """In the order of `ChoiceData.units`, under `respondent` or, where none is named, `case`."""
    data = dataset.data
    first = np.unique(data.units(), return_index=True)[1]
    if dataset.respondents and data.respondent is not None:
        return [{"respondent": dataset.respondents[rank]} for rank in data.respondent[first]]
    return [{"case": label} for label in dataset.cases[first].labels().to_pylist()]

"""Random tastes: their distribution in the population, and each respondent's conditional means."""

import numpy as np

from nnlogit_cli.data.survey import Survey
from nnlogit_cli.estimation.respondents import conditional_means
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.utilities import Linear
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


@record
class ConditionalMeans:
    """One respondent's expected tastes, given their choices; with no respondents, one case's."""

    respondent: Omitted[str] = None
    case: Omitted[str] = None
    means: dict[str, float]


def tastes(fit: Fit, survey: Survey) -> list[Taste]:
    mixing, utility = fit.model.mixing, fit.model.utility
    if not mixing or not isinstance(utility, Linear):
        return []
    named, drawn, found = fit.model.describe(fit.theta), fit.model.coefficients(fit.theta), []
    for taste in mixing.tastes:
        mean, sd, values = named[taste.name], named[f"sd[{taste.name}]"], drawn[:, taste.position]
        if taste.log_sign:
            with np.errstate(over="ignore"):
                size = np.exp(mean + sd**2 / 2)
                mean, sd = taste.log_sign * size, size * np.sqrt(np.expm1(sd**2))
        sign = survey.spec.sign(utility.terms[taste.position].feature(survey.data).name)
        found.append(
            Taste(
                name=taste.name,
                distribution=taste.distribution,
                mean=mean,
                sd=sd,
                median=float(np.median(values)),
                share_positive=float(np.mean(values > 0)),
                wrong_sign_share=float(np.mean(values * sign < 0)) if sign else None,
            )
        )
    return found


def respondent_tastes(fit: Fit, survey: Survey) -> list[ConditionalMeans]:
    """`survey` holds the rows that it was fitted to."""
    data, mixing = survey.data, fit.model.mixing
    assert mixing
    names = [taste.name for taste in mixing.tastes]
    rows = conditional_means(fit, data).tolist()
    means = [dict(zip(names, row, strict=True)) for row in rows]
    first = np.unique(data.units(), return_index=True)[1]
    if survey.respondents and data.respondent is not None:
        ids = [survey.respondents[rank] for rank in data.respondent[first]]
        return [ConditionalMeans(respondent=i, means=m) for i, m in zip(ids, means, strict=True)]
    ids = survey.cases[first].labels().to_pylist()
    return [ConditionalMeans(case=i, means=m) for i, m in zip(ids, means, strict=True)]

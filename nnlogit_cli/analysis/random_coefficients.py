"""Random coefficients: their distribution over people, and respondents' conditional means."""

from collections.abc import Iterator

import numpy as np

from nnlogit_cli.analysis.marginal_utility.marginal_utilities import has_errors
from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.estimation.inference.delta_method import delta_errors
from nnlogit_cli.estimation.respondents.conditional import posterior_moments
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.mixtures.distributions import Marginal
from nnlogit_cli.models.mixtures.random_coefficients import RandomCoefficients
from nnlogit_cli.records import Omitted, record
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.text import plural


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
    """One respondent's expected coefficients, given their choices. With none named, a case's."""

    respondent: Omitted[str] = None
    case: Omitted[str] = None
    means: dict[str, float]
    sds: Omitted[dict[str, float]] = None  # the posterior standard deviations


def tastes(fit: Fit, dataset: Dataset) -> list[Taste]:
    """Return the distribution over people of each random coefficient."""
    model = fit.model
    mixture = model.mixture
    if not mixture:
        return []

    def distributions(theta: Floats) -> list[Marginal]:
        return mixture.distributions(theta[model.utility_part], theta[model.mixture_part])

    def moments(theta: Floats) -> Floats:
        return np.array([(marginal.mean, marginal.sd) for marginal in distributions(theta)])

    marginals = distributions(fit.theta)
    if not marginals:
        return []

    errors = np.zeros((len(marginals), 2))
    if has_errors(fit) and fit.covariance is not None:
        with np.errstate(all="ignore"):
            errors = delta_errors(moments, fit.theta, fit.covariance)
    records = []
    for marginal, position, (mean_se, sd_se) in zip(
        marginals, mixture.positions, errors, strict=True
    ):
        names = model.parameters.name_at(position), *model.utility.names_of(position, dataset.data)
        sign = _expected_sign(names, dataset.spec)
        records.append(
            Taste(
                name=names[0],
                distribution=marginal.shape,
                mean=marginal.mean,
                sd=marginal.sd,
                median=marginal.median,
                share_positive=marginal.share_positive,
                wrong_sign_share={-1: marginal.share_positive, 1: 1 - marginal.share_positive}.get(
                    sign
                ),
                mean_se=float(mean_se) or None,
                sd_se=float(sd_se) or None,
            )
        )
    return records


def covariance_rank(fit: Fit) -> int | None:
    """Return the rank of the correlated coefficients' covariance, if there are any."""
    mixture = fit.model.mixture
    if not (isinstance(mixture, RandomCoefficients) and mixture.correlated):
        return None
    return mixture.covariance_rank(fit.theta[fit.model.mixture_part])


def notes_on_covariance(fit: Fit, data: ChoiceData) -> Iterator[str]:
    """Say if the covariance is singular, or if independent constants make the base matter."""
    mixture = fit.model.mixture
    if not isinstance(mixture, RandomCoefficients):
        return
    rank, size = covariance_rank(fit), len(mixture.correlated)
    if rank is not None and rank < size:
        yield (
            f"The covariance of the {size} correlated coefficients has rank {rank}: people differ "
            f"in only {plural(rank, 'combination')} of them. The errors take that rank as given."
        )
    constants = [taste for taste in mixture.tastes if taste.name.startswith("asc[")]
    is_all_but_base = len(constants) == len(data.alternatives) - 1 > 1
    if is_all_but_base and not all(taste.correlated for taste in constants):
        yield (
            "Its random constants are independent, and the base's alone does not vary, so another "
            "`base` would give another model. With correlated: true it would not."
        )


def _expected_sign(names: tuple[str, ...], spec: Spec) -> int:
    """Return the sign that the spec gives a coefficient with these names, or 0 if it gives none."""
    sign = next((spec.sign(name) for name in names if spec.sign(name)), 0)
    if names[0].startswith("wtp["):
        return -sign * spec.sign(spec.cost() or "")
    return sign


def respondent_tastes(fit: Fit, dataset: Dataset) -> list[ConditionalMeans]:
    """Return each respondent's conditional means. `dataset` holds the training rows."""
    data, model = dataset.data, fit.model
    assert model.mixture
    names = [model.parameters.name_at(position) for position in model.mixture.positions]
    moments = posterior_moments(fit, data)
    people = zip(
        respondent_ids(dataset), moments.means.tolist(), moments.deviations.tolist(), strict=True
    )
    return [
        ConditionalMeans(
            **who,
            means=dict(zip(names, means, strict=True)),
            sds=dict(zip(names, sds, strict=True)),
        )
        for who, means, sds in people
    ]


def respondent_ids(dataset: Dataset) -> list[dict[str, str]]:
    """Return each respondent's id, in the order of `ChoiceData.units`.

    Its key is `respondent` or, where the spec names none, `case`.
    """
    data = dataset.data
    first = np.unique(data.units(), return_index=True)[1]
    if dataset.respondents and data.respondent is not None:
        return [{"respondent": dataset.respondents[rank]} for rank in data.respondent[first]]
    return [{"case": label} for label in dataset.cases[first].labels().to_pylist()]

"""Tests between models: paired held-out differences, and likelihood ratios where they apply."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from nnlogit_cli.analysis.fit_statistics import is_weighted
from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.inference import critical_values, design_effects
from nnlogit_cli.estimation.inference.covariance import clustered_mean
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.records import record

# What `Model.restrictions` gives: each effect, with its parameter's name or its fixed value.
Effects = Mapping[Hashable, str | float]
# What each parameter of a general model is set to under the null: a parameter of the restricted
# model, a value, or None for no effect.
NullHypothesis = dict[str, str | float | None]

PLAIN = "chi-squared"
WEIGHTED = "Rao-Scott, weighted"
CLUSTERED = "Rao-Scott, clustered"


@record
class LikelihoodRatio:
    restricted: str
    general: str
    statistic: float  # twice the gain in log-likelihood
    degrees_of_freedom: int
    p_value: float
    method: str = PLAIN
    design_effect: float = 1.0  # how many times its usual size the statistic is, under the null


@dataclass(frozen=True)
class PairedDifference:
    mean: float
    se: float
    degrees_of_freedom: float = np.inf

    def margin(self, level: float) -> float:
        return self.se * critical_values.quantile(level, self.degrees_of_freedom)

    @property
    def is_positive(self) -> bool:
        """Whether the mean is significantly above 0, at the one-sided 5% level."""
        return self.mean > self.margin(0.95)


def paired_difference(first: Floats, second: Floats, data: ChoiceData) -> PairedDifference:
    """Return the mean of first - second over the cases, with its clustered standard error."""
    return PairedDifference(*clustered_mean(first - second, data))


def likelihood_ratios(
    fits: Mapping[str, Fit], log_likelihoods: Mapping[str, float], data: ChoiceData
) -> Iterator[LikelihoodRatio]:
    """Yield a test for each pair of models of which one is the other under restrictions.

    The test fails on a boundary. So it is not made for hidden nodes or random coefficients, nor
    where a coefficient ended at a bound, or has a finite estimate in only one of the two.
    """
    effects = {}
    for name, fit in fits.items():
        restrictions = fit.model.restrictions(data)
        if restrictions is not None and not fit.model.parameters.at_bounds(fit.theta):
            effects[name] = restrictions
    for restricted_name, general_name in permutations(effects, 2):
        restricted, general = fits[restricted_name], fits[general_name]
        degrees_of_freedom = int(general.model.free().sum() - restricted.model.free().sum())
        if degrees_of_freedom <= 0 or set(general.not_estimable) != set(restricted.not_estimable):
            continue
        null = _null_hypothesis(effects[restricted_name], effects[general_name])
        if null is None:
            continue
        statistic = max(2 * (log_likelihoods[general_name] - log_likelihoods[restricted_name]), 0)
        method = _method(general, data)
        weights = np.ones(degrees_of_freedom) if method == PLAIN else _design_effects(general, null)
        clusters = general.clusters if method == CLUSTERED else None
        if clusters:
            weights *= clusters / (clusters - 1)
        if weights.sum() > 0:
            yield LikelihoodRatio(
                restricted=restricted_name,
                general=general_name,
                statistic=statistic,
                degrees_of_freedom=degrees_of_freedom,
                p_value=_p_value(statistic, weights, clusters),
                method=method,
                design_effect=float(weights.mean()),
            )


def _null_hypothesis(restricted: Effects, general: Effects) -> NullHypothesis | None:
    """Return the settings that turn the general model into the restricted one, if any do."""
    null: NullHypothesis = {}
    for effect in restricted.keys() | general.keys():
        required = restricted.get(effect)
        setting = general.get(effect)
        if isinstance(setting, str):  # a parameter, which an earlier effect may have set already
            setting = null.setdefault(setting, required)
        if setting != required:
            return None
    return null


def _method(fit: Fit, data: ChoiceData) -> str:
    if fit.error_kind == "clustered":
        return CLUSTERED
    return WEIGHTED if is_weighted(data) else PLAIN


def _design_effects(general: Fit, null: NullHypothesis) -> Floats:
    """Return the generalised design effects of the null's linear restrictions."""
    positions = general.model.positions
    identity = np.eye(general.model.size)
    rows = []
    first_set_to: dict[str, str] = {}
    for name in sorted(null, key=positions.__getitem__):
        setting = null[name]
        if not isinstance(setting, str):  # it is fixed
            rows.append(identity[positions[name]])
        elif setting in first_set_to:  # it equals an earlier parameter
            rows.append(identity[positions[name]] - identity[positions[first_set_to[setting]]])
        else:
            first_set_to[setting] = name
    sandwich = general.covariances[str(general.error_kind)]
    return design_effects.of_restrictions(sandwich, general.covariances["classic"], np.array(rows))


def _p_value(statistic: float, weights: Floats, clusters: int | None) -> float:
    """Return the upper tail of a weighted sum of chi-squares, by Satterthwaite's approximation.

    With a finite number of clusters, the reference is an F distribution.
    """
    from scipy.special import chdtrc, fdtrc

    degrees = weights.sum() ** 2 / (weights @ weights)
    relative_to_mean = statistic / weights.sum()
    if clusters is None:
        return float(chdtrc(degrees, degrees * relative_to_mean))
    return float(fdtrc(degrees, degrees * (clusters - 1), relative_to_mean))

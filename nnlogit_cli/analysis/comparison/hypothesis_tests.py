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

# A model spelt out: for each variable of each alternative, and for each nest, the name of the
# parameter that fills that place, or its fixed value. A place that has no effect is left out.
Places = Mapping[Hashable, str | float]

PLAIN, WEIGHTED, CLUSTERED = "chi-squared", "Rao-Scott, weighted", "Rao-Scott, clustered"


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
        """At the one-sided 5% level."""
        return self.mean > self.margin(0.95)


def paired_difference(first: Floats, second: Floats, data: ChoiceData) -> PairedDifference:
    """The mean of first - second over the cases, with its error."""
    return PairedDifference(*clustered_mean(first - second, data))


def likelihood_ratios(
    fits: Mapping[str, Fit], log_likelihoods: Mapping[str, float], data: ChoiceData
) -> Iterator[LikelihoodRatio]:
    """For each pair of models of which one is the other under restrictions.

    Hidden nodes and random tastes have no places, since their null lies where the test fails. So
    does a coefficient with no finite estimate, or one that ended at a bound.
    """
    inside = {name: f for name, f in fits.items() if not f.model.parameters.at_bounds(f.theta)}
    places = {
        name: p for name, f in inside.items() if (p := f.model.restrictions(data)) is not None
    }
    for small, large in permutations(places, 2):
        general = fits[large]
        freed = int(general.model.free().sum() - fits[small].model.free().sum())
        if freed <= 0 or set(general.not_estimable) != set(fits[small].not_estimable):
            continue
        if (settings := _settings(places[small], places[large])) is None:
            continue
        statistic = max(2 * (log_likelihoods[large] - log_likelihoods[small]), 0)
        method = _method(general, data)
        effects = np.ones(freed) if method == PLAIN else _design_effects(general, settings)
        people = data.respondent_count() if method == CLUSTERED else None
        if people:
            effects *= people / (people - 1)
        if effects.sum() > 0:
            yield LikelihoodRatio(
                restricted=small,
                general=large,
                statistic=statistic,
                degrees_of_freedom=freed,
                p_value=_p_value(statistic, effects, people),
                method=method,
                design_effect=float(effects.mean()),
            )


def _settings(small: Places, large: Places) -> dict[str, str | float | None] | None:
    """What each of the large model's parameters must be for it to be the small one: a parameter of
    that, a value, or None for no effect. None where no settings will do."""
    settings: dict[str, str | float | None] = {}
    for place in small.keys() | large.keys():
        wanted, content = small.get(place), large.get(place)
        given = settings.setdefault(content, wanted) if isinstance(content, str) else content
        if given != wanted:
            return None
    return settings


def _method(fit: Fit, data: ChoiceData) -> str:
    if fit.error_kind == "clustered":
        return CLUSTERED
    return WEIGHTED if is_weighted(data) else PLAIN


def _design_effects(general: Fit, settings: Mapping[str, str | float | None]) -> Floats:
    """Under the null, the statistic is a sum of chi-squares of one degree with these weights: the
    eigenvalues of the restrictions' sandwich covariance over their classical one."""
    positions, unit = general.model.positions, np.eye(general.model.size)
    rows, first = [], dict[str, str]()
    for name, wanted in sorted(settings.items(), key=lambda item: positions[item[0]]):
        if not isinstance(wanted, str):
            rows.append(unit[positions[name]])
        elif (twin := first.setdefault(wanted, name)) != name:
            rows.append(unit[positions[name]] - unit[positions[twin]])
    sandwich = general.covariances[str(general.error_kind)]
    return design_effects.of_restrictions(sandwich, general.covariances["classic"], np.array(rows))


def _p_value(statistic: float, effects: Floats, people: int | None) -> float:
    """Satterthwaite's match of two moments, with an F reference for a finite number of people."""
    from scipy.special import chdtrc, fdtrc

    degrees, relative = effects.sum() ** 2 / (effects @ effects), statistic / effects.sum()
    if people is None:
        return float(chdtrc(degrees, degrees * relative))
    return float(fdtrc(degrees, degrees * (people - 1), relative))

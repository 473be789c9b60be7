"""The description of the data and the models with which a report begins."""

from dataclasses import dataclass

import numpy as np

from nnlogit_cli.analysis.fit_statistics import is_weighted
from nnlogit_cli.analysis.marginal_utility.marginal_utilities import is_network
from nnlogit_cli.analysis.ranges import Range, ranges
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.totals import population
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.study.commands.check import Count, choice_counts, written_utilities
from nnlogit_cli.study.commands.fit import Fitted


@dataclass(frozen=True)
class Overview:
    spec: Spec
    counts: list[Count]
    weighted_shares: dict[str, dict[str, float]]  # by the weight's expression, and by alternative
    respondents: int | None
    ranges: list[Range]
    is_ordered: bool
    utilities: dict[str, dict[str, str]]  # written out, by model and alternative
    networks: list[str]  # the models whose parameters cannot be interpreted one by one
    has_nonlinear_utility: bool  # some model's utility is not linear


def overview(fitted: Fitted) -> Overview:
    """Describe all of a study's cases, held out or not, and the models that converged."""
    fits = fitted.fits
    dataset = fitted.study.dataset
    data = dataset.data
    settings = dataset.spec.data
    weighted_shares = {}
    if settings.weight and is_weighted(data):
        weighted_shares[settings.weight] = _observed_shares(data)
    if settings.forecast_weight:
        reweighted, _ = population(dataset, np.ones(len(dataset), dtype=bool))
        weighted_shares[settings.forecast_weight] = _observed_shares(reweighted.data)
    return Overview(
        spec=dataset.spec,
        counts=choice_counts(dataset),
        weighted_shares=weighted_shares,
        respondents=data.respondent_count(),
        ranges=ranges(data),
        is_ordered=any(fit.model.kernel.is_ordered for fit in fits.values()),
        utilities={name: written_utilities(fit.model, data) for name, fit in fits.items()},
        networks=[name for name, fit in fits.items() if is_network(fit)],
        has_nonlinear_utility=not all(fit.model.utility.is_linear for fit in fits.values()),
    )


def _observed_shares(data: ChoiceData) -> dict[str, float]:
    names = data.reported_groups
    chosen = np.bincount(names.at(data.choice), data.weight, len(names))
    return dict(zip(names.names, chosen / chosen.sum(), strict=True))

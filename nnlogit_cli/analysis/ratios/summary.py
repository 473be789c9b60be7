"""Turns a ratio's values into rows of results: its median and spread, overall and by segment."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nnlogit_cli.analysis.marginal_utility.marginal_utilities import has_errors, is_network
from nnlogit_cli.analysis.ratios import finite_mixtures
from nnlogit_cli.analysis.ratios.intervals import with_interval
from nnlogit_cli.analysis.ratios.over_people import over_people
from nnlogit_cli.analysis.ratios.results import RatioResult
from nnlogit_cli.analysis.ratios.sampled_medians import median_error, with_sampling_error
from nnlogit_cli.analysis.ratios.segments import find_segments, is_constant_within
from nnlogit_cli.analysis.ratios.values import RatioValues
from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.groups import MANY_ALTERNATIVES
from nnlogit_cli.estimation.inference.critical_values import critical_value
from nnlogit_cli.spec.checks.unlabelled import ANY_ROW, display_name

_PERCENTILES = {"p05": 0.05, "p25": 0.25, "median": 0.5, "p75": 0.75, "p95": 0.95}
_LEVELS = list(_PERCENTILES.values())
# With more of the weight than this on values that are not estimable, no share of wrong signs is
# given, since it could be wrong in the whole percent that is shown.
_MOST_NOT_ESTIMABLE = 0.01

Masks = dict[tuple[str, ...], Bools]  # the mask of each row, by the labels in its name


def summarise(ratio: RatioValues, stem: str, *labels: str) -> Iterator[RatioResult]:
    """Yield the overall row, and one for each alternative or segment with a value of its own."""
    defined = ratio.is_defined
    if not (ratio.denominators.any(axis=0) & defined).any():
        return
    has_effect = ratio.marginals[ratio.numerator].any(axis=0) & defined
    if not (ratio.numerator.is_uniform or has_effect.any()):
        return  # as where an ANN's inputs leave the numerator out
    for more_labels, mask in ({(): defined} | _subgroups(ratio)).items():
        all_labels = (*labels, *more_labels)
        name = f"{stem}[{','.join(all_labels)}]" if all_labels else stem
        if row := _row(ratio, name, mask):
            expected_sign = int(np.sign(ratio.expected_sign * ratio.multiplier))
            yield replace(row, is_overall=not more_labels, expected_sign=expected_sign)


def _subgroups(ratio: RatioValues) -> Masks:
    defined = ratio.is_defined
    one_group = np.zeros(defined.shape[1], dtype=int)
    if is_constant_within(ratio.values, defined, one_group):
        return _by_alternative(ratio, defined)
    masks: Masks = {}
    for segment, cases in find_segments(ratio.values, defined, ratio.marginals.cases).items():
        in_segment = _by_alternative(ratio, defined & cases) or {(): defined & cases}
        masks |= {(*labels, segment): mask for labels, mask in in_segment.items()}
    return masks


def _by_alternative(ratio: RatioValues, mask: Bools) -> Masks:
    """Split the mask by alternative, if a few named alternatives differ in their values."""
    if ratio.is_same_in_all_cases(mask):
        return {}
    row_names = [display_name(name) for name in ratio.marginals.dataset.data.alternatives]
    names = list(dict.fromkeys(row_names[j] for j in np.flatnonzero(mask.any(axis=1))))
    if names == [ANY_ROW] or len(names) > MANY_ALTERNATIVES:
        return {}
    return {(name,): mask & (np.array(row_names) == name)[:, None] for name in names}


def _row(ratio: RatioValues, name: str, mask: Bools) -> RatioResult | None:
    """Return the ratio's median within the mask, or None if the data cannot estimate it."""
    fit = ratio.fit
    is_same_in_all_cases = ratio.is_same_in_all_cases(mask)
    differs_between_people = ratio.differs_between_people(mask)
    weights = ratio.weights(mask, is_same_in_all_cases)
    if not (weights > 0).any():
        return None
    percentiles = dict(zip(_PERCENTILES, ratio.percentiles(weights, _LEVELS).tolist(), strict=True))
    median = percentiles["median"]
    if np.isnan(median):
        return None
    row = RatioResult(name=name, estimate=median)

    varies_over = []
    if is_network(fit) or not is_same_in_all_cases:
        varies_over.append("cases")
    if differs_between_people:
        varies_over.append("people")
    if varies_over:
        wrong_share = _wrong_sign_share(ratio, weights)
        row = replace(
            row, over=" and ".join(varies_over), wrong_sign_share=wrong_share, **percentiles
        )

    sampled_cases, all_cases = weights.shape[-1], ratio.marginals.case_count
    if 1 < sampled_cases < all_cases and not is_same_in_all_cases:
        error = median_error(ratio.values, weights, median, sampled_cases / all_cases)
        row = replace(row, sampling_error=error or None)
    if is_same_in_all_cases and differs_between_people:
        row = _with_accurate_distribution(row, ratio, mask)

    if not np.isfinite(median) or not has_errors(fit):
        return row
    row = with_interval(row, ratio, weights, 0.5, median)
    if fit.model.has_finite_mixture and differs_between_people:
        row = finite_mixtures.with_error_of_shares(row, ratio, weights)
        if is_same_in_all_cases:
            row = finite_mixtures.with_mean(row, ratio, weights)
    if row.mean is not None and row.mean_se:
        margin = critical_value(fit.clusters) * row.mean_se
        row = replace(row, mean_low=row.mean - margin, mean_high=row.mean + margin)
    return with_sampling_error(row)


def _has_wrong_sign(ratio: RatioValues, values: Floats) -> Bools:
    return np.sign(values) * ratio.expected_sign * ratio.multiplier < 0


def _wrong_sign_share(ratio: RatioValues, weights: Floats) -> float | None:
    used = weights > 0
    not_estimable = np.average(ratio.is_not_estimable[used], weights=weights[used])
    if not ratio.expected_sign or not_estimable > _MOST_NOT_ESTIMABLE:
        return None
    return float(np.average(_has_wrong_sign(ratio, ratio.values[used]), weights=weights[used]))


def _with_accurate_distribution(row: RatioResult, ratio: RatioValues, mask: Bools) -> RatioResult:
    """Replace the spread over the prediction's draws by an accurate one, and add the mean."""
    distribution = over_people(ratio, mask)
    if not distribution:
        return row
    values = distribution.values
    percentiles = dict(zip(_PERCENTILES, np.quantile(values, _LEVELS).tolist(), strict=True))
    wrong_share = float(_has_wrong_sign(ratio, values).mean()) if ratio.expected_sign else None
    return replace(
        row,
        estimate=percentiles["median"],
        wrong_sign_share=wrong_share,
        mean=distribution.mean,
        mean_se=distribution.mean_se,
        **percentiles,
    )

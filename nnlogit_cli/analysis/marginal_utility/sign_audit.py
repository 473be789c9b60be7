"""The audit of signs: how often a slope of utility goes against the spec's `signs`."""

import numpy as np

from nnlogit_cli.analysis.marginal_utility.marginal_utilities import MarginalUtilities
from nnlogit_cli.arrays import Floats

_CONFIRMING_CASES = 2000  # that are audited where the signs hold by construction


def sign_violations(slopes: MarginalUtilities) -> tuple[float, dict[str, float]]:
    """The share of cases (and of tastes) with any wrong sign, and the share for each attribute."""
    if slopes.fit.model.utility.keeps_signs and len(slopes.dataset) > _CONFIRMING_CASES:
        slopes = MarginalUtilities(slopes.fit, slopes.dataset.subsample(_CONFIRMING_CASES))
    spec = slopes.dataset.spec
    effects = {name: slopes.effect(name) for name in spec.signs}
    wrong = {n: slopes[e] * spec.sign(n) < 0 for n, e in effects.items() if e.followers}
    by_attribute = {name: _share(slopes, faults) for name, faults in wrong.items()}
    if sum(map(bool, by_attribute.values())) < 2:
        return max(by_attribute.values(), default=0.0), by_attribute
    overall = _share(slopes, np.any(np.broadcast_arrays(*wrong.values()), axis=0))
    return max(overall, *by_attribute.values()), by_attribute


def _share(slopes: MarginalUtilities, faults: Floats) -> float:
    """Of the cases in which an alternative with a fault (S, J, n or 1) has a rival."""
    if not faults.any():
        return 0.0
    dataset = slopes.dataset if faults.shape[-1] == 1 else slopes.cases
    data, weights = dataset.data, slopes.set_weights(dataset)[:, 0]
    contested = data.available & (data.available.sum(axis=0) > 1)
    if faults.shape[-1] == 1:  # many draws have the same faults
        faults, groups = np.unique(faults, axis=0, return_inverse=True)
        weights = (groups.ravel() == np.arange(len(faults))[:, None]) @ weights
    parts = (w * (f & contested).any(axis=0) for f, w in zip(faults, weights, strict=True))
    return float(np.average(sum(parts), weights=data.weight))

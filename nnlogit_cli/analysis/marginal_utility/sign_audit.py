"""The audit of signs: how often a marginal utility goes against the spec's `signs`."""

import numpy as np

from nnlogit_cli.analysis.marginal_utility.marginal_utilities import MarginalUtilities
from nnlogit_cli.arrays import Bools

# Where the signs hold by construction the audit only confirms it, so this many cases will do.
_CONFIRMING_CASES = 2000


def sign_violations(marginals: MarginalUtilities) -> tuple[float, dict[str, float]]:
    """Return the share of cases with any wrong sign, and the share for each attribute.

    With a mixture, a case counts by the weight of the draws or classes that have a wrong sign.
    """
    if marginals.fit.model.utility.keeps_signs and len(marginals.dataset) > _CONFIRMING_CASES:
        sample = marginals.dataset.subsample(_CONFIRMING_CASES)
        marginals = MarginalUtilities(marginals.fit, sample)
    spec = marginals.dataset.spec
    is_wrong = {}
    for name in spec.signs:
        effect = marginals.effect(name)
        if effect.is_read:
            is_wrong[name] = marginals[effect] * spec.sign(name) < 0
    shares = {name: _share_of_cases(marginals, wrong) for name, wrong in is_wrong.items()}
    overall = max(shares.values(), default=0.0)
    if np.count_nonzero(list(shares.values())) > 1:
        any_is_wrong = np.any(np.broadcast_arrays(*is_wrong.values()), axis=0)
        overall = max(overall, _share_of_cases(marginals, any_is_wrong))
    return overall, shares


def _share_of_cases(marginals: MarginalUtilities, is_wrong: Bools) -> float:
    """Return the share of cases in which an alternative has a wrong sign, and has a rival.

    `is_wrong` is (S, J, n), or (S, J, 1) if it is the same in every case.
    """
    if not is_wrong.any():
        return 0.0
    is_uniform = is_wrong.shape[-1] == 1
    dataset = marginals.dataset if is_uniform else marginals.cases
    available = dataset.data.available
    has_rival = available & (available.sum(axis=0) > 1)
    set_weights = marginals.set_weights(dataset)[:, 0]
    if is_uniform:  # many draws have the same pattern of wrong signs, so each is taken once
        is_wrong, pattern_of_set = np.unique(is_wrong, axis=0, return_inverse=True)
        has_pattern = pattern_of_set.ravel() == np.arange(len(is_wrong))[:, None]
        set_weights = has_pattern @ set_weights
    share_by_case = sum(
        weight * (wrong & has_rival).any(axis=0)
        for wrong, weight in zip(is_wrong, set_weights, strict=True)
    )
    return float(np.average(share_by_case, weights=dataset.data.weight))

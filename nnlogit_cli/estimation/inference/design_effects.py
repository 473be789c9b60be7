"""Design effects: the clustered or weighted variance of an estimate over its model-based variance.

Repeated answers and sampling weights make a likelihood-ratio, Wald or score statistic too large
by this factor. `classical` is the inverse of the information, `meat` is the variance of the score,
and `sandwich` is `classical @ meat @ classical`. Each is (P, P).
"""

import numpy as np

from nnlogit_cli.arrays import Floats


def of_coefficients(sandwich: Floats, classical: Floats) -> Floats:
    """Return each coefficient's design effect (P,)."""
    return np.diag(sandwich) / np.diag(classical)


def of_restrictions(sandwich: Floats, classical: Floats, restrictions: Floats) -> Floats:
    """Return Rao and Scott's generalised design effects, one for each row of `restrictions`.

    They are the eigenvalues of the restrictions' sandwich covariance over their classical one.
    Under the null, a likelihood ratio is a sum of chi-squares of one degree with these weights.
    """
    classical = restrictions @ classical @ restrictions.T
    sandwich = restrictions @ sandwich @ restrictions.T
    scale = np.sqrt(np.outer(np.diag(classical), np.diag(classical)))
    return np.linalg.eigvals(np.linalg.solve(classical / scale, sandwich / scale)).real


def of_model(classical: Floats, meat: Floats, estimated_count: float) -> float:
    """Return the mean generalised design effect: Rao and Scott's first-order correction.

    `classical` has zeros for any parameter that is not estimated.
    """
    return float(np.vdot(classical, meat)) / max(estimated_count, 1)


def of_scores(information: Floats, meat: Floats) -> float:
    """Return the total variance of the scores over their total information, or 1 without any."""
    total_information = np.trace(information)
    return float(np.trace(meat) / total_information) if total_information > 0 else 1.0


def of_weights(weights: Floats, counts: Floats) -> float:
    """Return the design effect of sampling weights alone (Kish).

    A row stands for `counts` independent observations, and `weights` is their total weight.
    """
    return float(weights.sum()) / effective_sample_size(weights, counts)


def effective_sample_size(weights: Floats, counts: Floats | float = 1.0) -> float:
    """Return how many observations of equal weight would estimate a mean as precisely (Kish)."""
    return float(weights.sum() ** 2 / (weights @ (weights / counts)))

"""The two-way clustered meat of a mixture whose respondents choose in several markets.

A respondent's log-likelihood is not a sum over their cases, so neither is their score. The part of
it that belongs to a market is taken to be what the score loses when their choices in that market
are left out. It is the score of those choices given the others, and so has the same expectation,
given the market's effect, as the whole score.
"""

from dataclasses import replace

import numpy as np

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.clusters import intersection, least_in_group
from nnlogit_cli.estimation.inference.covariance import ClusteredMeat, two_way_meat
from nnlogit_cli.estimation.likelihood import Point
from nnlogit_cli.estimation.respondents.likelihood import RespondentLikelihood


def with_crossed_markets(likelihood: RespondentLikelihood, point: Point) -> Point:
    """Return the point with its clustered meat made two-way, if markets cross respondents.

    It takes a pass through the data for each market of the respondent who has the most.
    """
    clusters = likelihood.data.named_clusters
    if clusters.market is None or not clusters.is_two_way:
        return point
    respondent = likelihood.panel.units
    cell = intersection(respondent, clusters.market)
    turn = cell - least_in_group(cell, respondent)  # 0 in a respondent's first market, and so on
    first_cases = np.unique(cell, return_index=True)[1]

    size = len(point.theta)
    whole_scores = _scores(likelihood, point.theta)
    by_market = ClusteredMeat(size, [clusters.market[first_cases]])
    by_cell = np.zeros((size, size))
    for omitted in range(turn.max() + 1):
        cells = np.flatnonzero(turn[first_cases] == omitted)
        reduced = replace(likelihood, panel=likelihood.panel.without(turn == omitted))
        scores = (whole_scores - _scores(reduced, point.theta))[:, respondent[first_cases[cells]]]
        by_market.add(scores, cells)
        by_cell += scores @ scores.T
    meat = two_way_meat(point.meats["clustered"], by_market.result(), by_cell)
    return replace(point, meats=point.meats | {"clustered": meat})


def _scores(likelihood: RespondentLikelihood, theta: Floats) -> Floats:
    """Return each respondent's weighted score (P, G)."""
    scores = np.zeros((len(theta), len(likelihood.panel)))
    for _, people, block in likelihood.contributions(theta[None]):
        scores[:, people] = block.scores()
    return scores

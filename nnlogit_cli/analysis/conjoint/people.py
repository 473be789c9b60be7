"""Each respondent's fit, part-worths, importances and item scores, given their choices."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nnlogit_cli.analysis.conjoint.importance import PartWorth
from nnlogit_cli.analysis.conjoint.items import Items
from nnlogit_cli.analysis.conjoint.part_worths import (
    Attributes,
    attribute_levels,
    importance_shares,
    part_worths,
)
from nnlogit_cli.analysis.conjoint.screening import Screening
from nnlogit_cli.analysis.estimability import has_arbitrary_coefficients
from nnlogit_cli.analysis.marginal_utility.marginal_utilities import MarginalUtilities
from nnlogit_cli.analysis.random_coefficients import respondent_ids
from nnlogit_cli.arrays import Floats, blocks
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.estimation.respondents.conditional import conditional_fit
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.records import Inlined, Omitted, record

_DRAWS = 256  # of each posterior: their noise is then about a twentieth of its standard deviation


@record
class Person:
    """One respondent's fit and flags, which `Screening` describes."""

    respondent: str
    tasks: int
    root_likelihood: float
    flagged: bool
    one_position: bool
    opt_out: bool
    chance: bool
    importance: Omitted[dict[str, float]] = None  # by attribute


@record
class PersonPartWorth:
    respondent: str
    attribute: str
    part_worth: Inlined[PartWorth]  # the posterior mean
    sd: float


@record
class PersonItem:
    respondent: str
    item: str
    shown: int
    best: int
    worst: int
    score: float


@dataclass(frozen=True)
class People:
    """The respondents that a model was fitted to."""

    fit: Fit
    dataset: Dataset

    @cached_property
    def screening(self) -> Screening:
        return Screening.of(self.fit, self.dataset)

    @cached_property
    def _ids(self) -> list[str]:
        return [who["respondent"] for who in respondent_ids(self.dataset)]

    @cached_property
    def _marginals(self) -> MarginalUtilities:
        return MarginalUtilities(self.fit, self.dataset)

    @property
    def has_own_coefficients(self) -> bool:
        """Whether they differ between people, and none rests on a penalty or an assumption."""
        return bool(self.fit.model.mixture) and not has_arbitrary_coefficients(self.fit)

    @cached_property
    def _attributes(self) -> Attributes:
        """The attributes' levels, or none where people have no coefficients of their own."""
        return attribute_levels(self._marginals) if self.has_own_coefficients else {}

    @cached_property
    def _conditional(self) -> Fit:
        return conditional_fit(self.fit, self.dataset.data, _DRAWS)

    def _posteriors(self) -> Iterator[tuple[Floats, Dataset, Floats]]:
        """Yield the sets of coefficients, a case of each of some people, and their weights (S, n).

        It is the case that offers them the most alternatives.
        """
        data, fit = self.dataset.data, self._conditional
        person = data.units()
        order = np.lexsort((-data.available.sum(axis=0), person))
        cases = self.dataset[order[np.unique(person[order], return_index=True)[1]]]
        coefficients = fit.model.coefficients(fit.theta)
        for some in blocks(len(cases), len(coefficients)):
            weights = np.asarray(fit.model.set_weights(fit.theta, cases[some].data))
            yield coefficients, cases[some], weights[:, 0]

    @cached_property
    def _moments(self) -> tuple[Floats, Floats, Floats]:
        """The importances (A, G), and the part-worths' posterior means and deviations (L, G)."""
        attributes = self._attributes.values()
        parts = []
        for coefficients, cases, weights in self._posteriors():
            worths = [part_worths(self._conditional, coefficients, a, cases) for a in attributes]
            shares = importance_shares(np.array([np.ptp(w, axis=0) for w in worths]))
            stacked = np.concatenate(worths)
            means = (stacked * weights).sum(axis=1)
            variances = ((stacked - means[:, None]) ** 2 * weights).sum(axis=1)
            parts.append(((shares * weights).sum(axis=1), means, np.sqrt(variances)))
        shares, means, deviations = (np.hstack(part) for part in zip(*parts, strict=True))
        return shares, means, deviations

    def people(self) -> list[Person]:
        screening = self.screening
        names = list(self._attributes)
        shares = self._moments[0].T.tolist() if len(names) > 1 else None
        is_flagged = screening.is_flagged
        return [
            Person(
                respondent=respondent,
                tasks=round(screening.tasks[g]),
                root_likelihood=float(screening.root_likelihood[g]),
                flagged=bool(is_flagged[g]),
                one_position=bool(screening.one_position[g]),
                opt_out=bool(screening.opt_out[g]),
                chance=bool(screening.chance[g]),
                importance=dict(zip(names, shares[g], strict=True)) if shares else None,
            )
            for g, respondent in enumerate(self._ids)
        ]

    def part_worths(self) -> list[PersonPartWorth]:
        attributes = self._attributes
        if not attributes:
            return []
        levels = [(name, level) for name in attributes for level in attributes[name]]
        _, means, deviations = (moment.T.tolist() for moment in self._moments)
        return [
            PersonPartWorth(
                respondent=respondent, attribute=name, part_worth=PartWorth.of(level, mean), sd=sd
            )
            for g, respondent in enumerate(self._ids)
            for (name, level), mean, sd in zip(levels, means[g], deviations[g], strict=True)
        ]

    def items(self) -> list[PersonItem]:
        """Return each one's counts, with their scores if the model lets people differ."""
        items = Items.of(self._marginals)
        if not items:
            return []
        data = self.dataset.data
        counts = np.zeros((len(self._ids), len(items.names), 3))
        np.add.at(counts, data.units(), items.counts(data).T)
        scores = np.full(counts.shape[:2], np.nan)
        if self.has_own_coefficients:
            scores = np.hstack(
                [
                    (items.scores(self._conditional, coefficients, cases) * weights).sum(axis=1)
                    for coefficients, cases, weights in self._posteriors()
                ]
            ).T
        return [
            PersonItem(
                respondent=respondent, item=item, shown=shown, best=best, worst=worst, score=score
            )
            for g, respondent in enumerate(self._ids)
            for item, (shown, best, worst), score in zip(
                items.names, counts[g].round().astype(int).tolist(), scores[g].tolist(), strict=True
            )
        ]

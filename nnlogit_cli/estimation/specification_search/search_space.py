"""What holds for a whole search: the variables, the rules, and how a list of terms is fitted."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.fixed_coefficients.centring import Centring
from nnlogit_cli.estimation.inference import design_effects
from nnlogit_cli.estimation.likelihood import Likelihood
from nnlogit_cli.estimation.optimisers.newton import rough_maximum
from nnlogit_cli.estimation.specification_search.candidates.catalogue import Catalogue
from nnlogit_cli.estimation.specification_search.candidates.signs import Signs
from nnlogit_cli.estimation.specification_search.significance.thresholds import kind
from nnlogit_cli.models.linear.improved import Improved
from nnlogit_cli.models.linear.terms import Factor, Product, Term, Terms
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.protocols import Kernel

_FEWEST_CHOICES = 25
_SMALL = 60_000  # cases times alternatives
_FAR = 10  # deviations from 0, beyond which single precision would lose a variable's differences


@dataclass(frozen=True)
class Specification:
    """A model on the way."""

    terms: Terms
    beta: Floats
    kernel: Kernel
    lambdas: Floats
    value: float = -np.inf  # its log-likelihood


@dataclass(frozen=True)
class SearchSpace:
    data: ChoiceData  # sorted by respondent
    entries: Catalogue = field(default_factory=dict)
    start: Terms = ()  # those that are estimated
    fixed: Mapping[Term, float] = field(default_factory=dict)  # by the spec
    # The signed attributes' least slopes, which their terms add to.
    floors: Mapping[Term, float] = field(default_factory=dict)
    fixed_lambdas: Mapping[str, float] = field(default_factory=dict)
    by_alternative: bool = True  # single alternatives may have terms of their own
    most: int = 0  # coefficients

    @cached_property
    def offsets(self) -> dict[Term, float]:
        return {**self.fixed, **self.floors}

    @cached_property
    def open_alternatives(self) -> Bools:
        """Those that are chosen often enough to get terms of their own."""
        chosen = self.data.chosen() @ self.data.count
        return (chosen >= _FEWEST_CHOICES) & self.by_alternative

    @cached_property
    def signs(self) -> Signs:
        return Signs(self.entries)

    @cached_property
    def start_counts(self) -> Counter[Product]:
        return Counter(term.product for term in self.start)

    @cached_property
    def rare(self) -> set[Product]:
        return {e.factors[:1] for e in self.entries.values() if e.is_rare}

    @cached_property
    def main_effects_tried(self) -> dict[str, float]:
        """Of each kind. A knot's two sides are one test."""
        tried: dict[str, float] = Counter()  # type: ignore[assignment]
        for variable, entry in self.entries.items():
            is_mirrored = len(entry.alternatives) == 2 and not variable.is_attribute
            places = len(entry.alternatives) if self.by_alternative and not is_mirrored else 1
            for factor in entry.factors:
                sides = 2 if factor.form in ("above", "below") else 1
                tried[kind((factor,))] += places / sides
        return tried

    @cached_property
    def dtype(self) -> Any:
        """Single precision ranks terms well enough, unless a variable is far from 0 or from 1. Its
        errors may order near ties, so it is kept for data that are large enough to need it."""
        if self.data.available.size <= _SMALL:
            return np.float64
        varied = [e for e in self.entries.values() if e.deviation]
        is_extreme = any(not 1e-4 < e.high - e.low < 1e6 for e in varied)
        return np.float64 if self._has_far_variable or is_extreme or not varied else np.float32

    @cached_property
    def _has_far_variable(self) -> bool:
        varied = [e for e in self.entries.values() if e.deviation]
        return any(max(e.low, -e.high) > _FAR * e.deviation for e in varied)

    def centring(self, model: Model) -> Centring:
        """Return the centring of one of its models. Most searches are known to need none."""
        if self.entries and not self._has_far_variable:
            return Centring(self.data)
        return Centring.of(model, self.data)

    @cached_property
    def weights_effect(self) -> float:
        """The design effect of the sampling weights alone (Kish)."""
        return design_effects.of_weights(self.data.weight, self.data.count)

    @cached_property
    def effective_people(self) -> float:
        """The number of equally heavy respondents that would tell as much."""
        if self.data.respondent is None:
            return self.data.n
        sums = np.bincount(self.data.respondent, self.data.weight)
        return design_effects.effective_sample_size(sums)

    def room(self, terms: Terms, trial: Specification) -> int:
        """For more coefficients, beside these terms and the trial's lambdas."""
        return self.most - len(terms) - len(trial.lambdas) + len(self.fixed_lambdas)

    def possible(self, product: Product) -> tuple[int, ...]:
        """The alternatives that could have this product."""
        if product not in self._possible:
            first, *others = map(self._readers, product)
            self._possible[product] = tuple(j for j in first if all(j in own for own in others))
        return self._possible[product]

    @cached_property
    def _possible(self) -> dict[Product, tuple[int, ...]]:
        return {}

    def _readers(self, factor: Factor) -> tuple[int, ...]:
        """A step at 0 means nothing to an alternative that is always on one side of it."""
        entry = self.entries[factor.variable]
        return (
            entry.sometimes_zero
            if factor.form == "any" and self.by_alternative
            else entry.alternatives
        )

    def model(self, trial: Specification) -> tuple[Model, Floats]:
        """With its parameters: the terms', the offsets', then the lambdas."""
        terms = (*trial.terms, *self.offsets)
        names = tuple(map(str, range(len(terms))))
        fixed = dict(zip(names[len(trial.terms) :], self.offsets.values(), strict=True))
        utility = Improved(len(self.data.alternatives), terms, names)
        model = Model(utility, trial.kernel, fixed=fixed | dict(self.fixed_lambdas))
        return model, np.concatenate([trial.beta, [*self.offsets.values()], trial.lambdas])

    def fitted(self, trial: Specification) -> Specification:
        """Near its maximum. It starts afresh if its own values are much worse than `value`."""
        model, theta = self.model(trial)
        centring = self.centring(model)
        likelihood = Likelihood(model, centring.data, dtype=self.dtype)
        with np.errstate(all="ignore"):
            point = likelihood.point(model.parameters.clip(centring.to_centred(theta)))
        if not (point.value > 1.2 * trial.value and np.isfinite(point.hessian).all()):
            point = likelihood.point(model.parameters.start)
        theta, value = rough_maximum(likelihood, point)
        theta = centring.to_stated(theta)
        beta, lambdas = theta[: len(trial.terms)], theta[model.kernel_part]
        return replace(trial, beta=beta, lambdas=lambdas, value=value)

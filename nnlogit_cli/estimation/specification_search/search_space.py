"""What holds for a whole search: the variables, the limits, and how a specification is fitted."""

from collections import Counter, defaultdict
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
from nnlogit_cli.estimation.specification_search.candidates.signs import SignConstraints
from nnlogit_cli.estimation.specification_search.rules import Rules
from nnlogit_cli.estimation.specification_search.significance.thresholds import kind_of
from nnlogit_cli.models.linear.improved import Improved
from nnlogit_cli.models.linear.terms import Factor, Product, ProductTerm, Terms
from nnlogit_cli.models.model import Model
from nnlogit_cli.models.protocols import Kernel

_FEWEST_CHOICES = 25  # of an alternative that gets specific terms
_LEAST_SHARE_OF_GAIN = 0.004
_MOST_CELLS_IN_DOUBLE = 60_000  # cases times alternatives; for more, single precision saves time
_FAR_FROM_ZERO = 10  # standard deviations, beyond which single precision loses differences
# Estimates are a poor start if their log-likelihood is this many times as negative as the last.
_POOR_START = 1.2


@dataclass(frozen=True)
class Specification:
    """A model that the search visits, with rough estimates."""

    terms: Terms
    beta: Floats
    kernel: Kernel
    lambdas: Floats  # the kernel's parameters, which in an ordered model are the cuts
    log_likelihood: float = -np.inf  # the log-likelihood when it was last fitted


@dataclass(frozen=True)
class SearchSpace:
    """The data, the candidate variables and the limits of one search.

    A factor is a function of one variable, such as its log, and a product multiplies factors. A
    term is a product with one coefficient, in the utilities of some alternatives.

    A space with no `entries` serves only to refit or test a given model, and its limit is unused.
    """

    data: ChoiceData  # sorted by respondent
    entries: Catalogue = field(default_factory=dict)  # each variable's range and candidate factors
    start_terms: Terms = ()  # the start's estimated terms whose variables are in `entries`
    fixed: Mapping[ProductTerm, float] = field(default_factory=dict)  # by the spec
    fixed_lambdas: Mapping[str, float] = field(default_factory=dict)
    allows_specific_terms: bool = True  # alternative-specific ones, beside the generic
    most_coefficients: int = 0
    fills_limit: bool = False  # the user chose the size, so weaker terms may enter
    is_ordered: bool = False
    start_loss: float = 0.0  # the starting model's log-loss

    @cached_property
    def takes_specific_terms(self) -> Bools:
        """(J,): whether each alternative is chosen often enough to get specific terms."""
        choice_counts = self.data.chosen() @ self.data.count
        return (choice_counts >= _FEWEST_CHOICES) & self.allows_specific_terms

    @cached_property
    def signs(self) -> SignConstraints:
        return SignConstraints(self.entries)

    @cached_property
    def rules(self) -> Rules:
        return Rules(self.data, self.entries, self.signs, self.is_ordered)

    @cached_property
    def start_counts(self) -> Counter[Product]:
        """The number of coefficients that each product has in the starting model."""
        return Counter(term.product for term in self.start_terms)

    @cached_property
    def rare_dummies(self) -> set[Product]:
        """The dummies that few people bear on, each as a product of its one linear factor."""
        return {entry.factors[:1] for entry in self.entries.values() if entry.is_rare}

    @cached_property
    def main_effect_test_counts(self) -> dict[str, float]:
        """The number of tests of each kind of main effect, for Bonferroni's correction.

        The slopes above and below one knot count as one test.
        """
        counts = defaultdict[str, float](float)
        for variable, entry in self.entries.items():
            # Between two alternatives, a characteristic in either utility gives the same model.
            is_mirrored = len(entry.alternatives) == 2 and not variable.is_attribute
            tests = len(entry.alternatives) if self.allows_specific_terms and not is_mirrored else 1
            for factor in entry.factors:
                sides = 2 if factor.form in ("above", "below") else 1
                counts[kind_of((factor,))] += tests / sides
        return dict(counts)

    @cached_property
    def dtype(self) -> Any:
        """The precision of the search's passes through the data.

        Single precision ranks terms well enough, unless a variable has an extreme level or range.
        Its errors may reorder near ties, so it is kept for data that are large enough to need it.
        """
        if self.data.available.size <= _MOST_CELLS_IN_DOUBLE or self._has_far_variable:
            return np.float64
        ranges = [entry.high - entry.low for entry in self.entries.values() if entry.deviation]
        return np.float32 if ranges and all(1e-4 < width < 1e6 for width in ranges) else np.float64

    @cached_property
    def _has_far_variable(self) -> bool:
        varying = (entry for entry in self.entries.values() if entry.deviation)
        return any(max(e.low, -e.high) > _FAR_FROM_ZERO * e.deviation for e in varying)

    def centring(self, model: Model) -> Centring:
        """Return the centring of one of its models. Most searches are known to need none."""
        if self.entries and not self._has_far_variable:
            return Centring(self.data)  # which changes nothing
        return Centring.of(model, self.data)

    @cached_property
    def weights_design_effect(self) -> float:
        return design_effects.of_weights(self.data.weight, self.data.count)

    @cached_property
    def effective_respondents(self) -> float:
        """The number of respondents of equal weight who would carry as much information."""
        if self.data.respondent is None:
            return self.data.n
        respondent_weights = np.bincount(self.data.respondent, self.data.weight)
        return design_effects.effective_sample_size(respondent_weights)

    def least_gain(self, specification: Specification) -> float:
        """Return what a new term must add to twice the log-likelihood, unless a size is given.

        It must lower the BIC, and be no trifle beside what the search has gained so far.
        """
        gain = 2 * (specification.log_likelihood + self.start_loss * self.data.n)
        return max(np.log(self.data.n), _LEAST_SHARE_OF_GAIN * gain)

    def spare_coefficients(self, terms: Terms, lambdas: Floats) -> int:
        """Return how many more coefficients the limit allows. It is negative over the limit."""
        free_lambdas = len(lambdas) - len(self.fixed_lambdas)
        return self.most_coefficients - len(terms) - free_lambdas

    def possible_alternatives(self, product: Product) -> tuple[int, ...]:
        """Return the alternatives whose utilities could have this product."""
        cached = self._alternatives_by_product
        if product not in cached:
            first, *others = map(self._alternatives_of_factor, product)
            cached[product] = tuple(j for j in first if all(j in other for other in others))
        return cached[product]

    @cached_property
    def _alternatives_by_product(self) -> dict[Product, tuple[int, ...]]:
        return {}

    def _alternatives_of_factor(self, factor: Factor) -> tuple[int, ...]:
        entry = self.entries[factor.variable]
        if factor.form == "any" and self.allows_specific_terms:
            return entry.sometimes_zero  # "any" is a step at 0, a constant for the others
        return entry.alternatives

    def model(self, specification: Specification) -> tuple[Model, Floats]:
        """Return the model and its theta: the terms, then the fixed terms, then the lambdas."""
        terms = (*specification.terms, *self.fixed)
        names = tuple(map(str, range(len(terms))))
        fixed = dict(zip(names[len(specification.terms) :], self.fixed.values(), strict=True))
        utility = Improved(len(self.data.alternatives), terms, names)
        model = Model(utility, specification.kernel, fixed=fixed | dict(self.fixed_lambdas))
        theta = np.concatenate(
            [specification.beta, list(self.fixed.values()), specification.lambdas]
        )
        return model, theta

    def fitted(self, specification: Specification) -> Specification:
        """Return it near its maximum, reached from its estimates unless they are a poor start."""
        model, theta = self.model(specification)
        centring = self.centring(model)
        likelihood = Likelihood(model, centring.data, dtype=self.dtype)
        with np.errstate(all="ignore"):
            point = likelihood.point(model.parameters.clip(centring.to_centred(theta)))
        is_near = point.value > _POOR_START * specification.log_likelihood
        if not (is_near and np.isfinite(point.hessian).all()):
            point = likelihood.point(model.parameters.start)
        theta, log_likelihood = rough_maximum(likelihood, point)
        theta = centring.to_stated(theta)
        return replace(
            specification,
            beta=theta[: len(specification.terms)],
            lambdas=theta[model.kernel_part],
            log_likelihood=log_likelihood,
        )

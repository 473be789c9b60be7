"""The statistic that a term must reach, given how many like it were tested and how many entered.

The first term must pass a Bonferroni test, so that a right model is left alone. Once the model is
known to be wrong the threshold falls, as in Benjamini and Hochberg's control of false discoveries.
Unless the user chooses the size, it does not fall far. Weaker terms are seldom found again in other
cases, and add next to nothing to prediction.

Thresholds and penalties are on the scale of a chi-square with one degree of freedom.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from functools import cache
from statistics import NormalDist

from nnlogit_cli.models.linear.terms import Factor, Product, ProductTerm, Terms

FIRST_LEVEL = 0.007  # the significance level of the first test, for each kind of term
_LEVEL_GROWTH = 4  # each discovery multiplies the level by this,
_HIGHEST_LEVEL = 1  # up to this, before the division by the number of tests,
_HIGHEST_LEVEL_TO_FILL = 20  # or up to this, where the user has chosen the size
_LOWEST_THRESHOLD = 3.0  # no new term enters for less
_SHARE_TO_STAY = 0.85  # a new term stays while it keeps this share of its threshold
_START_TO_STAY = 3.0  # what a term of the starting model must keep
_RARE_START_TO_STAY = 10.0  # the same for a dummy that few people bear on
_EXTRA_TO_RETURN = 3.0  # a term of the start that was dropped comes back for this much more

# What is harder to read must gain more. The tiny penalties only choose among equivalent terms.
_FORM_PENALTIES = {
    "hump": 2.0,
    "square": 3.0,
    "sqrt": 1.5,
    "below": 0.05,
    "over": 0.02,
}
_STEP_PENALTY = 5.0  # for a main effect that jumps
_TWO_CHARACTERISTICS_PENALTY = 3.0  # for an interaction with no attribute
_GROUP_PENALTY = 1.5  # for a coefficient that several alternatives share, but not all
_PENALTY_AN_ALTERNATIVE = 0.01  # in a term that is not generic

# A Box-Cox curve resembles a line or a log, and can beat it by chance. So it must gain more while
# discoveries are few.
_EARLY_BOXCOX_PENALTY = 4.0
_FEW_DISCOVERIES = 2

PLAIN_FORMS = ("linear", "inverse")  # of the factors of a plain product or a quotient


@cache
def kind_of(product: Product) -> str:
    """Return the family of tests that a product belongs to, for Bonferroni's correction."""
    if len(product) > 1:
        is_plain = all(factor.form in PLAIN_FORMS for factor in product)
        return "interaction" if is_plain else "curved interaction"
    if not product or product[0].form == "linear":
        return "slope"
    return "curve" if product[0].is_curve or product[0].form == "any" else "knot"


@cache
def critical_value(level: float) -> float:
    """Return the critical value of a chi-square with one degree of freedom."""
    return NormalDist().inv_cdf(min(level, 0.5) / 2) ** 2


def complexity_penalty(term: ProductTerm, possible_alternatives: int) -> float:
    """Return what a term must gain beyond its threshold, for being harder to read."""
    penalty = sum(_FORM_PENALTIES.get(factor.form, 0) for factor in term.product)
    if kind_of(term.product) == "knot" and term.product[0].is_step:
        penalty += _STEP_PENALTY
    if len(term.product) > 1 and not term.attribute_rows:
        penalty += _TWO_CHARACTERISTICS_PENALTY
    size = len(term.alternatives)
    if size < possible_alternatives:
        penalty += _PENALTY_AN_ALTERNATIVE * size + (_GROUP_PENALTY if size > 1 else 0)
    return penalty


class EntryThresholds:
    """The statistics that terms need to enter one model, or to stay in it.

    A discovery is a coefficient beyond those that its product had in the starting model. A
    product's first coefficient is tested as one of its kind, and any further ones as slopes.

    `least_statistic` is a floor under their thresholds, or None where the user has chosen the size.
    """

    def __init__(
        self,
        terms: Terms,
        start_counts: Counter[Product],
        test_counts: Mapping[str, float],
        rare_dummies: Collection[Product] = (),
        least_statistic: float | None = None,
    ) -> None:
        self._start_counts = start_counts
        self._test_counts = test_counts  # by kind
        self._rare_dummies = rare_dummies
        self._highest_level = _HIGHEST_LEVEL_TO_FILL if least_statistic is None else _HIGHEST_LEVEL
        self._lowest = max(_LOWEST_THRESHOLD, least_statistic or 0)
        self.coefficient_counts = Counter(term.product for term in terms)
        self.discoveries = Counter(
            "slope" if earlier_coefficients else kind_of(product)
            for product, count in self.coefficient_counts.items()
            for earlier_coefficients in range(start_counts[product], count)
        )
        self._by_kind: dict[tuple[str, bool], float] = {}

    def to_add(self, product: Product) -> float:
        """Return the statistic that one more coefficient of this product must reach."""
        others = self.coefficient_counts.get(product, 0)
        if others < self._start_counts.get(product, 0):
            return self._for_start_term(product) + _EXTRA_TO_RETURN
        return self._for_discovery(product, is_first=not others, is_in_model=False)

    def to_keep(self, product: Product) -> float:
        """Return the statistic below which this product loses a coefficient."""
        others = self.coefficient_counts[product] - 1
        if others < self._start_counts.get(product, 0):
            return self._for_start_term(product)
        return _SHARE_TO_STAY * self._for_discovery(product, is_first=not others, is_in_model=True)

    def for_kind(self, kind: str, is_in_model: bool) -> float:
        """Return the threshold for a term of this kind, given the discoveries other than itself."""
        if (kind, is_in_model) not in self._by_kind:
            others = self.discoveries.total() - is_in_model
            rank_in_kind = self.discoveries[kind] - is_in_model + 1
            level = min(FIRST_LEVEL * _LEVEL_GROWTH ** min(others, 50), self._highest_level)
            level = level * rank_in_kind / max(self._test_counts.get(kind, 1), 1)
            self._by_kind[kind, is_in_model] = max(critical_value(level), self._lowest)
        return self._by_kind[kind, is_in_model]

    def for_form(self, factor: Factor, is_in_model: bool = True) -> float:
        """Return what this factor must gain beyond others of its kind."""
        is_early = self.discoveries.total() - is_in_model <= _FEW_DISCOVERIES
        return _EARLY_BOXCOX_PENALTY if is_early and factor.form == "boxcox" else 0.0

    def _for_start_term(self, product: Product) -> float:
        return _RARE_START_TO_STAY if product in self._rare_dummies else _START_TO_STAY

    def _for_discovery(self, product: Product, is_first: bool, is_in_model: bool) -> float:
        if not is_first:
            return self.for_kind("slope", is_in_model)
        by_form = sum(self.for_form(factor, is_in_model) for factor in product)
        return self.for_kind(kind_of(product), is_in_model) + by_form

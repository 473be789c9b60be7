"""The statistic that a term must reach, given how many like it were tried and how many were found.

The first term must pass a Bonferroni test, so that a right model is left alone. Once the model is
known to be wrong the bar falls, as in Benjamini and Hochberg's control of false discoveries.
"""

from collections import Counter
from collections.abc import Collection, Mapping
from functools import cache
from statistics import NormalDist

from nnlogit_cli.models.linear.terms import Product, Term, Terms

FIRST_LEVEL = 0.007  # of the first test, for each kind of term
_GROWTH, _LAST_LEVEL = 4, 20  # each term that is found multiplies the level, up to this
_LOWEST = 3.0  # no new term is taken for less
_KEPT, _KEPT_IF_RARE = 2.0, 10.0  # what a term of the starting model must keep
_RETURN = 3.0  # one that was dropped comes back for this much more
_HYSTERESIS = 0.85  # a new term stays while it keeps this share of its price

# What a reader has more trouble with must gain more. Small parts choose among equivalent terms.
_ODDNESS = {"hump": 2.0, "between": 3.0, "square": 3.0, "sqrt": 1.5, "below": 0.05, "over": 0.02}
_JUMP, _GROUP, _MEMBER, _TWO_CHARACTERISTICS = 5.0, 1.5, 0.01, 3.0

# These pass for a line, a log or a knot, and beat it by chance. They cost more while few are found.
_LOOKALIKES, _LOOKALIKE, _FEW_FOUND = ("decay", "between", "under"), 6.0, 2


@cache
def kind(product: Product) -> str:
    if len(product) > 1:
        return "interaction" if all(f.form == "linear" for f in product) else "curved interaction"
    if not product or product[0].form == "linear":
        return "slope"
    return "curve" if product[0].form in ("log", "sqrt", "decay", "any") else "knot"


@cache
def critical_value(level: float) -> float:
    """Of chi-squared with one degree of freedom."""
    return NormalDist().inv_cdf(min(level, 0.5) / 2) ** 2


def surcharge(term: Term, possible: int) -> float:
    """`possible` is the number of alternatives that could have the term."""
    size = len(term.alternatives)
    odd = sum(_ODDNESS.get(factor.form, 0) for factor in term.product)
    odd += _JUMP * (kind(term.product) == "knot" and term.product[0].is_step)
    if len(term.product) > 1 and not any(v.is_attribute for v in term.variables):
        odd += _TWO_CHARACTERISTICS
    return odd + (_GROUP * (size > 1) + _MEMBER * size) * (size < possible)


class EntryThresholds:
    """For one model. A product's first coefficient is priced by its kind, and others as slopes."""

    def __init__(
        self,
        terms: Terms,
        start: Counter[Product],
        tried: Mapping[str, float],
        rare: Collection[Product],
    ) -> None:
        self.start, self.tried, self.rare = start, tried, rare
        self.coefficients = Counter(term.product for term in terms)
        self.found = Counter(
            "slope" if earlier else kind(product)
            for product, count in self.coefficients.items()
            for earlier in range(start[product], count)
        )
        self._bars: dict[tuple[str, bool], float] = {}

    def to_add(self, product: Product) -> float:
        earlier = self.coefficients.get(product, 0)
        if earlier < self.start.get(product, 0):
            return self._kept(product) + _RETURN
        return self._price(product, earlier, is_counted=False)

    def to_keep(self, product: Product) -> float:
        earlier = self.coefficients[product] - 1
        if earlier < self.start.get(product, 0):
            return self._kept(product)
        return _HYSTERESIS * self._price(product, earlier, is_counted=True)

    def _price(self, product: Product, earlier: int, is_counted: bool) -> float:
        if earlier:
            return self.bar("slope", is_counted)
        is_early = self.found.total() - is_counted <= _FEW_FOUND
        is_lookalike = is_early and any(factor.form in _LOOKALIKES for factor in product)
        return self.bar(kind(product), is_counted) + _LOOKALIKE * is_lookalike

    def _kept(self, product: Product) -> float:
        return _KEPT_IF_RARE if product in self.rare else _KEPT

    def bar(self, kind: str, is_counted: bool) -> float:
        if (kind, is_counted) not in self._bars:
            rank, own_rank = self.found.total() + 1 - is_counted, self.found[kind] + 1 - is_counted
            level = min(FIRST_LEVEL * _GROWTH ** min(rank - 1, 50), _LAST_LEVEL) * own_rank
            bar = critical_value(level / max(self.tried.get(kind, 1), 1))
            self._bars[kind, is_counted] = max(bar, _LOWEST)
        return self._bars[kind, is_counted]

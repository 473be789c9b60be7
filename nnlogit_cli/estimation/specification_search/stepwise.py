"""Stepwise selection: adds, exchanges, merges and drops terms within one quadratic expansion."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import NamedTuple, TypeVar

import numpy as np

from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.estimation.specification_search import moves
from nnlogit_cli.estimation.specification_search.candidates.signs import SignedCell
from nnlogit_cli.estimation.specification_search.search_space import SearchSpace
from nnlogit_cli.estimation.specification_search.significance.quadratic import (
    QuadraticExpansion,
    Solution,
)
from nnlogit_cli.estimation.specification_search.significance.statistics import (
    Simplification,
    TermTests,
)
from nnlogit_cli.estimation.specification_search.significance.thresholds import (
    EntryThresholds,
    complexity_penalty,
)
from nnlogit_cli.models.linear.terms import ProductTerm, Terms, Variable

T = TypeVar("T")

# A large move takes the model far from the point of expansion, where small gains cannot be trusted.
# So a round ends when net gains fall to this share of its largest, less the slack.
_TRUSTED_SHARE = 0.2
_TRUSTED_SLACK = 10
_INTERACTION_PRIORITY = 0.4  # its net gain counts this much, so that main effects come first
_GAIN_WHEN_FULL = 3.0  # by which a new term must beat the weakest of a model that is at its limit
_GAIN_BETWEEN_CURVES = 1.0  # by which one curve must beat another to replace it
_FEW_DISCOVERIES = 3  # with no more new terms than this, knots may be a log in disguise
_USELESS_GAIN = 3.0  # a candidate that gains less is left out of the next rounds
_SIGN_MARGIN = 1.0  # standard errors from 0, within which a signed slope is not measured
_GAIN_TO_LEAVE_OUT = 25.0  # a signed attribute, from some of the alternatives that share its slope
_NO_TERM = -1  # the index of the term that a plain addition replaces


class Move(NamedTuple):
    net_gain: float  # by how much its statistic passes its threshold
    key: Hashable  # by which it is remembered, if it is refused
    terms: Terms | None  # that it leads to; None if they would overlap
    leaves_out: bool = False  # a signed attribute, from some utilities


class Stepwise:
    def __init__(
        self,
        space: SearchSpace,
        expansion: QuadraticExpansion,
        test_counts: Mapping[str, float],
        is_banned: Callable[[ProductTerm], bool],
    ) -> None:
        self._space = space
        self._expansion = expansion
        self._test_counts = test_counts
        candidates = [term for term in expansion.possible_terms() if not is_banned(term)]
        self._candidates = candidates
        self._tests = TermTests(space, expansion, candidates)
        self._current = expansion.solve(expansion.specification.terms)
        self._visited = {frozenset(self._current.terms)}
        self._refused: set[Hashable] = set()
        self._last_gains = np.full(len(candidates), np.inf)
        self._products, self._product_index = _numbered([t.product for t in candidates])
        self._variables, self._variables_index = _numbered([t.variables for t in candidates])
        self._numerator_index = np.array(
            [self._variables.get(_numerator(term), len(self._variables)) for term in candidates]
        )
        self._priority = np.array(
            [_INTERACTION_PRIORITY ** (len(t.product) - 1) for t in candidates]
        )
        self._complexity_penalty = np.array(
            [complexity_penalty(t, len(space.possible_alternatives(t.product))) for t in candidates]
        )

    def run(self, may_grow: bool) -> Solution:
        """Make moves until none gains, or the expansion can no longer be trusted."""
        space = self._space
        # A weak slope may yet gain from new terms, so it is mended only when no more can come.
        self._mend_signs(0 if may_grow else _SIGN_MARGIN)
        least_statistic = None
        if not space.fills_limit:
            least_gain = space.least_gain(self._expansion.specification)
            least_statistic = least_gain / max(self._current.design_effect, 1)
        largest_gain = 0.0
        while True:
            terms = self._current.terms
            thresholds = EntryThresholds(
                terms, space.start_counts, self._test_counts, space.rare_dummies, least_statistic
            )
            options = self._tests.simplifications(self._current)
            options = [option for option in options if option.terms not in self._refused]
            spare = space.spare_coefficients(terms, self._expansion.specification.lambdas)
            if any(map(self._try, self._simplifying_moves(options, thresholds, spare < 0))):
                continue
            if spare < 0 or not (may_grow and self._candidates):
                return self._current
            least_to_add = 0.0
            if spare == 0:
                weakest = min((option.statistic for option in options), default=np.inf)
                least_to_add = _GAIN_WHEN_FULL + weakest
            for move in self._growing_moves(thresholds, least_to_add):
                if move.net_gain < _TRUSTED_SHARE * largest_gain - _TRUSTED_SLACK:
                    return self._current
                if self._try(move):
                    largest_gain = max(largest_gain, move.net_gain)
                    break
            else:
                return self._current

    def useless_candidates(self) -> set[ProductTerm]:
        """Return the candidates that gain next to nothing, or whose addition was refused."""
        return {
            term
            for index, term in enumerate(self._candidates)
            if self._last_gains[index] < _USELESS_GAIN or (index, None) in self._refused
        }

    def _try(self, move: Move) -> bool:
        """Make the move and return True, unless it breaks a rule or leads to an earlier model."""
        terms = move.terms
        is_new = terms is not None and frozenset(terms) not in self._visited
        if terms is not None and is_new and self._is_allowed(terms, move.leaves_out):
            solution = self._expansion.solve(terms)
            if self._keeps_signs(solution):
                self._current = solution
                self._visited.add(frozenset(terms))
                return True
        self._refused.add(move.key)
        return False

    def _is_allowed(self, terms: Terms, may_leave_out: bool = False) -> bool:
        return self._space.rules.allow(self._current.terms, terms, may_leave_out)

    def _violations(self, solution: Solution, margin: float) -> set[SignedCell]:
        return set(self._space.signs.violations(solution.terms, self._weakened(solution, margin)))

    def _weakened(self, solution: Solution, margin: float) -> Floats:
        """Return the coefficients, with signed lines and curves moved against their signs.

        `margin` is the distance, in standard errors.
        """
        signs = np.zeros(len(solution.beta))
        for p, (product, _) in enumerate(solution.terms):
            if len(product) == 1 and product[0].is_never_flat:
                signs[p] = self._space.entries[product[0].variable].sign
        return solution.beta - margin * signs * np.sqrt(np.abs(np.diag(solution.sandwich)))

    def _keeps_signs(self, solution: Solution) -> bool:
        """Whether it has no wrong sign, and no slope too weak to measure that was not so before."""
        weak = self._violations(solution, _SIGN_MARGIN)
        if not weak:
            return True
        was_weak = self._violations(self._current, _SIGN_MARGIN)
        return weak <= was_weak and not self._violations(solution, 0)

    def _mend_signs(self, margin: float) -> None:
        while violations := self._violations(self._current, margin):
            self._current = self._with_one_sign_mended(violations, margin)

    def _with_one_sign_mended(self, violations: set[SignedCell], margin: float) -> Solution:
        """Return the model after the drop or merger that mends a sign at the least loss of fit.

        If none does, the newest term that breaks the first sign by itself is dropped.
        """
        signs = self._space.signs
        terms = self._current.terms
        cell = min(violations)
        options = self._tests.simplifications(self._current)
        for option in sorted(options, key=lambda option: option.statistic):
            if not any(term and cell in signs.cells_of(term) for term in option.terms):
                continue
            simpler = moves.simplified(terms, *option.terms)
            if self._is_allowed(simpler):
                solution = self._expansion.solve(simpler)
                if self._violations(solution, margin) < violations:
                    return solution
        culprits = signs.terms_violating({cell}, terms, self._weakened(self._current, margin))
        return self._expansion.solve(moves.simplified(terms, culprits[-1]))

    def _simplifying_moves(
        self, options: list[Simplification], thresholds: EntryThresholds, is_over_limit: bool
    ) -> Iterator[Move]:
        """Yield the drops and mergers that lose too little fit to be refused, the best first."""
        ranked = [(thresholds.to_keep(o.term.product) - o.statistic, o) for o in options]
        for net_gain, option in sorted(ranked, key=lambda pair: -pair[0]):
            if net_gain > 0 or is_over_limit:
                simpler = moves.simplified(self._current.terms, *option.terms)
                yield Move(net_gain, option.terms, simpler)

    def _growing_moves(self, thresholds: EntryThresholds, least_to_add: float) -> Iterator[Move]:
        """Yield the additions, exchanges and changes of curve that gain, the best first."""
        terms = self._current.terms
        net_gains, entering, leaving = self._additions_and_exchanges(thresholds, least_to_add)
        curve_moves = self._curve_moves(thresholds)
        gaining = np.flatnonzero(net_gains > 0)
        # Equivalent terms tie, and rounding errors must not order them.
        for k in gaining[np.argsort(-net_gains[gaining].round(3), kind="stable")].tolist():
            while curve_moves and curve_moves[-1].net_gain > net_gains[k]:
                yield curve_moves.pop()
            candidate = int(entering[k])
            replaced = None if leaving[k] == _NO_TERM else terms[leaving[k]]
            if (candidate, replaced) not in self._refused:
                grown = moves.added(moves.simplified(terms, replaced), self._candidates[candidate])
                yield Move(net_gains[k], (candidate, replaced), grown)
        yield from reversed(curve_moves)
        if thresholds.discoveries.total() <= _FEW_DISCOVERIES:
            yield from self._logs_for_knots(thresholds)
        yield from self._slopes_for_fewer()

    def _additions_and_exchanges(
        self, thresholds: EntryThresholds, least_to_add: float
    ) -> tuple[Floats, Ints, Ints]:
        """Return each move's net gain, and the indices of its candidate and the term it replaces.

        A candidate may be added, or may replace a term in the same variables or, if it is a
        quotient, in its numerator.
        """
        terms = self._current.terms
        tests = self._tests.score_tests(self._current, is_misspecified=bool(thresholds.discoveries))
        self._last_gains = tests.gain
        to_add = np.array([thresholds.to_add(product) for product in self._products])
        to_add = to_add[self._product_index] + self._complexity_penalty
        to_keep = np.array([thresholds.to_keep(term.product) for term in terms])

        term_variables = np.array([self._variables.get(term.variables, -1) for term in terms])
        has_same_variables = term_variables[:, None] == self._variables_index
        has_same_variables |= term_variables[:, None] == self._numerator_index
        old, new = np.nonzero(has_same_variables & (tests.gain > 0))
        exchange_gain = tests.gain[new] - tests.loss_on_dropping(self._current, old, new)

        entering = np.append(np.arange(len(to_add)), new)
        leaving = np.append(np.full(len(to_add), _NO_TERM), old)
        gain = np.append(tests.gain, exchange_gain)
        threshold = np.append(np.maximum(to_add, least_to_add), to_add[new] - to_keep[old])
        # A large design effect must not make light of a loss.
        design_effect = np.where(
            gain > 0, tests.design_effect[entering], self._tests.least_design_effects[entering]
        )
        return (gain / design_effect - threshold) * self._priority[entering], entering, leaving

    def _curve_moves(self, thresholds: EntryThresholds) -> list[Move]:
        """Return the moves that put a curve in place of a line or another curve, the best last.

        They change all its coefficients at once, and those of its interactions.
        """
        terms = self._current.terms
        in_model = dict.fromkeys(term.product[0] for term in terms if len(term.product) == 1)
        gaining = []
        for old in in_model:
            if not old.is_never_flat:
                continue
            for new in self._space.entries[old.variable].curves:
                if (old, new) in self._refused or new in in_model:
                    continue
                changed = moves.substituted(terms, old, new)
                if not all(map(self._expansion.has_columns, changed)):
                    continue
                threshold = _GAIN_BETWEEN_CURVES if old.is_curve else thresholds.to_add((new,))
                if old.is_curve:
                    threshold += thresholds.for_form(new) - thresholds.for_form(old)
                net_gain = self._likelihood_ratio(changed) - threshold
                if net_gain > 0:
                    gaining.append(Move(net_gain, (old, new), changed))
                else:
                    self._refused.add((old, new))
        return sorted(gaining, key=lambda move: move.net_gain)

    def _logs_for_knots(self, thresholds: EntryThresholds) -> Iterator[Move]:
        """Yield moves that put one log in place of a line and knots, which came first by chance."""
        for log in self._candidates:
            if len(log.product) > 1 or log.product[0].form != "log":
                continue
            replaced = [term for term in self._current.terms if term.variables == log.variables]
            if len(replaced) > 1 and all(
                term.alternatives == log.alternatives for term in replaced
            ):
                terms = (*(term for term in self._current.terms if term not in replaced), log)
                saved = sum(thresholds.to_keep(term.product) for term in replaced)
                net_gain = self._likelihood_ratio(terms) + saved - thresholds.to_add(log.product)
                if net_gain > 0:
                    yield Move(net_gain, log, terms)

    def _slopes_for_fewer(self) -> Iterator[Move]:
        """Yield moves that take a signed slope from the alternatives in which it shows no effect.

        A shared slope is better than none. So these come last, and the data must reject it by far.
        """
        current = self._current
        products = {term.product for term in current.terms}
        for index in np.flatnonzero(self._last_gains > _GAIN_TO_LEAVE_OUT).tolist():
            candidate = self._candidates[index]
            terms = moves.added(current.terms, candidate) if candidate.product in products else None
            if terms is None or ("fewer", index) in self._refused:
                continue
            split = self._expansion.solve(terms)
            cells = self._violations(split, _SIGN_MARGIN)
            beta = self._weakened(split, _SIGN_MARGIN)
            weak = set(self._space.signs.terms_violating(cells, terms, beta)) - set(current.terms)
            kept = tuple(term for term in terms if term not in weak)
            net_gain = self._likelihood_ratio(kept) - _GAIN_TO_LEAVE_OUT
            if weak and net_gain > 0:
                yield Move(net_gain, ("fewer", index), kept, leaves_out=True)

    def _likelihood_ratio(self, terms: Terms) -> float:
        return self._expansion.solve(terms).likelihood_ratio(self._current)


def _numerator(term: ProductTerm) -> tuple[Variable, ...]:
    return tuple(factor.variable for factor in term.product if factor.form != "inverse")


def _numbered(keys: list[T]) -> tuple[dict[T, int], Ints]:
    """Return a number for each distinct key, and the number of each of the keys given."""
    numbers: dict[T, int] = {}
    return numbers, np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=int)

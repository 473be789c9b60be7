"""Rounds of screening, stepwise selection and refitting, until no move improves the model."""

from collections import Counter, deque
from dataclasses import replace
from functools import cached_property

import numpy as np

from nnlogit_cli.estimation.specification_search import moves
from nnlogit_cli.estimation.specification_search.candidates.factor_tables import FactorTables
from nnlogit_cli.estimation.specification_search.candidates.interactions import screen_interactions
from nnlogit_cli.estimation.specification_search.candidates.screening import Screening, shortlist
from nnlogit_cli.estimation.specification_search.search_space import SearchSpace, Specification
from nnlogit_cli.estimation.specification_search.significance import nests
from nnlogit_cli.estimation.specification_search.significance.quadratic import QuadraticExpansion
from nnlogit_cli.estimation.specification_search.stepwise import Stepwise
from nnlogit_cli.models.linear.terms import ProductTerm, Terms, Variable

_GROWTH_ROUNDS = 8  # rounds that may add terms; later ones only simplify
_GROWTH_ROUNDS_ON_RESUMING = 2
# After so many, a resumed search only simplifies, or equivalent terms could fail in turn for ever.
_RESUMPTIONS_WITH_GROWTH = 3
_SHORTLISTED_MAIN_EFFECTS = 100  # that get exact tests in a round
_SHORTLISTED_INTERACTIONS = 150
_SKIPPED_ROUNDS = 2  # for which a useless term leaves the shortlist to others
_IDLE_ROUNDS = 2  # so many in a row without a move end its growth
_DROPS_TO_BAN = 2  # a term that is dropped so often is not tried again
_MOVABLE_FORMS = ("above", "below", "over", "hump")  # these are also tried at the knots nearby


class Search:
    """One search, which remembers from round to round what it has tried."""

    def __init__(self, space: SearchSpace, growth_rounds: int = _GROWTH_ROUNDS) -> None:
        self._space = space
        self._growth_rounds_left = growth_rounds
        self._resumptions_left = _RESUMPTIONS_WITH_GROWTH if growth_rounds else 0
        self._test_counts = dict(space.main_effect_test_counts)
        self._drop_counts = Counter[ProductTerm]()
        self._failed_variables = set[tuple[Variable, ...]]()  # of terms that failed an exact fit
        self._recently_useless = deque[set[ProductTerm]](maxlen=_SKIPPED_ROUNDS)
        self._last_screening: Screening | None = None

    def run(self, current: Specification) -> Specification:
        """Return the specification at which the search stops.

        The last round makes no move, so the signs hold at the fit and not only in an expansion.
        """
        idle_rounds = 0
        while True:
            may_grow = self._growth_rounds_left > 0 and idle_rounds < _IDLE_ROUNDS
            self._growth_rounds_left -= 1
            candidates = self._candidates(current) if may_grow else []
            expansion = QuadraticExpansion(self._space, current, candidates)
            stepwise = Stepwise(self._space, expansion, self._test_counts, self._is_banned)
            solution = stepwise.run(may_grow)
            self._recently_useless.append(stepwise.useless_candidates())
            if set(solution.terms) != set(current.terms):
                self._drop_counts.update(set(current.terms).difference(solution.terms))
                current = self._space.fitted(expansion.specification_at(solution))
                idle_rounds = 0
            elif may_grow:
                idle_rounds += 1
            else:
                return current

    def run_with_nest(self, start: Specification) -> Specification:
        """Run the search, and try one nest: first if it beats every main effect, and else last."""
        space = self._space
        screening = self._screening(start)
        statistic, nest = nests.best_nest(screening)
        if statistic > max((rival for rival, _ in screening.main_effects), default=0):
            nested = nests.with_nest(space, start, statistic, nest)
            if nested:
                nested = Search(space).run(nested)
                if nests.is_worth_keeping(space, nested):
                    return nested
        logit = self.run(start)
        statistic, nest = nests.best_nest(self._screening(logit))
        nested = nests.with_nest(space, logit, statistic, nest)
        if not nested:
            return logit
        self._growth_rounds_left = 0
        nested = self.run(nested)
        return nested if nests.is_worth_keeping(space, nested) else logit

    def resume(self, current: Specification, without: Terms) -> Specification:
        """Refit and search on without these terms. They are banned, as are knots in their place."""
        for term in without:
            self._drop_counts[term] += _DROPS_TO_BAN
            self._failed_variables.add(term.variables)
        if self._resumptions_left:
            self._resumptions_left -= 1
            self._growth_rounds_left = max(self._growth_rounds_left, _GROWTH_ROUNDS_ON_RESUMING)
        else:
            self._growth_rounds_left = 0
        terms = tuple(term for term in current.terms if term not in without)
        unfitted = replace(current, terms=terms, beta=np.zeros(len(terms)), log_likelihood=-np.inf)
        return self.run(self._space.fitted(unfitted))

    @cached_property
    def _tables(self) -> FactorTables:
        return FactorTables(self._space)

    def _screening(self, current: Specification) -> Screening:
        if not self._last_screening or self._last_screening.specification is not current:
            self._last_screening = Screening(self._tables, current)
        return self._last_screening

    def _is_banned(self, term: ProductTerm) -> bool:
        if self._drop_counts.get(term, 0) >= _DROPS_TO_BAN:
            return True
        is_never_flat = len(term.product) == 1 and term.product[0].is_never_flat
        return not is_never_flat and term.variables in self._failed_variables

    def _candidates(self, current: Specification) -> list[ProductTerm]:
        """Return the terms that get exact tests in this round.

        Beside the screening's best, they are each attribute's line and curves, the model's
        interactions with those curves, and its knots moved a little.
        """
        entries = self._space.entries
        screening = self._screening(current)
        interactions, interaction_test_counts = screen_interactions(screening)
        self._test_counts |= interaction_test_counts
        lines_and_curves = [
            ProductTerm((factor,), entry.alternatives)
            for variable, entry in entries.items()
            if variable.is_attribute
            for factor in entry.factors[:1] + entry.curves
        ]
        curved_interactions = [
            changed
            for term in current.terms
            if len(term.product) > 1
            for factor in term.product
            if factor.is_never_flat and factor.variable.is_attribute
            for curve in entries[factor.variable].curves
            for changed in moves.substituted((term,), factor, curve)
        ]
        moved_knots = [
            ProductTerm((factor,), term.alternatives)
            for term in current.terms
            if len(term.product) == 1 and term.product[0].form in _MOVABLE_FORMS
            for factor in entries[term.variables[0]].neighbours(term.product[0])
        ]
        skipped = set[ProductTerm]().union(*self._recently_useless)
        return [
            *lines_and_curves,
            *curved_interactions,
            *moved_knots,
            *shortlist(screening.main_effects, _SHORTLISTED_MAIN_EFFECTS, skipped),
            *shortlist(interactions, _SHORTLISTED_INTERACTIONS, skipped),
        ]

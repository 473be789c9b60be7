"""Rounds of screening, exact tests and refitting, until no move pays."""

from collections import Counter, deque
from dataclasses import replace
from functools import cached_property

import numpy as np

from nnlogit_cli.estimation.specification_search.candidates.factor_tables import Tables
from nnlogit_cli.estimation.specification_search.candidates.screening import Screening, best
from nnlogit_cli.estimation.specification_search.search_space import SearchSpace, Specification
from nnlogit_cli.estimation.specification_search.significance import nests
from nnlogit_cli.estimation.specification_search.significance.quadratic import Expansion
from nnlogit_cli.estimation.specification_search.stepwise import Stepwise
from nnlogit_cli.models.linear.terms import Term, Terms, Variable

_ROUNDS = 8  # that may add terms
# After a term with no finite estimate is taken out, so many times. An equivalent one may take its
# place, so in the end the model may only shrink.
_LATER_ROUNDS, _RETURNS = 2, 3
_MAIN_EFFECTS, _INTERACTIONS = 100, 150  # that get exact tests in a round
_REST = 2  # rounds for which a useless term makes way for others
_QUIET = 2  # rounds without a move that end the search


class Search:
    def __init__(self, problem: SearchSpace, rounds: int = _ROUNDS) -> None:
        self.problem, self.rounds = problem, rounds
        self.later_rounds = [_LATER_ROUNDS] * _RETURNS if rounds else []
        self.barred: set[tuple[Variable, ...]] = set()
        self._last: Screening | None = None
        self.tried = dict(problem.main_effects_tried)
        self.drops = Counter[Term]()
        self.useless = deque[set[Term]](maxlen=_REST)

    @cached_property
    def tables(self) -> Tables:
        return Tables(self.problem)

    def _screening(self, trial: Specification) -> Screening:
        if not self._last or self._last.trial is not trial:
            self._last = Screening(self.tables, trial)
        return self._last

    def with_nests(self, start: Specification) -> Specification:
        """A nest is tried first if it is the best move of all, and else after the terms."""
        problem, screening = self.problem, self._screening(start)
        statistic, nest = nests.best_nest(screening)
        is_best = statistic > max((own for own, _ in screening.main_effects), default=0)
        if is_best and (first := nests.nested(problem, start, statistic, nest)):
            found = Search(problem).settled(first)
            if nests.holds(problem, found):
                return found
        logit = self.settled(start)
        if last := nests.nested(problem, logit, *nests.best_nest(self._screening(logit))):
            self.rounds = 0
            found = self.settled(last)
            return found if nests.holds(problem, found) else logit
        return logit

    def settled(self, trial: Specification) -> Specification:
        """The last round makes no move, so the signs hold at the fit itself."""
        quiet = 0
        while quiet < _QUIET:
            may_grow, self.rounds = self.rounds > 0, self.rounds - 1
            expansion = Expansion(self.problem, trial, self._pool(trial) if may_grow else ())
            stepwise = Stepwise(self.problem, expansion, self.tried, self._is_banned)
            stepwise.run(may_grow)
            self.useless.append(stepwise.useless())
            if set(stepwise.now.terms) != set(trial.terms):
                self.drops.update(set(trial.terms).difference(stepwise.now.terms))
                trial, quiet = self.problem.fitted(expansion.trial_of(stepwise.now)), 0
            else:
                quiet += 1 if may_grow else _QUIET
        return trial

    def again(self, trial: Specification, without: Terms) -> Specification:
        """Fitted afresh and settled. These terms never come back, nor do knots in their place."""
        self.drops.update(2 * without)
        self.barred.update(term.variables for term in without)
        self.rounds = max(self.rounds, self.later_rounds.pop()) if self.later_rounds else 0
        terms = tuple(term for term in trial.terms if term not in without)
        fresh = replace(trial, terms=terms, beta=np.zeros(len(terms)), value=-np.inf)
        return self.settled(self.problem.fitted(fresh))

    def _is_banned(self, term: Term) -> bool:
        is_plain = len(term.product) == 1 and term.product[0].is_never_flat
        return self.drops.get(term, 0) > 1 or (not is_plain and term.variables in self.barred)

    def _pool(self, trial: Specification) -> list[Term]:
        """The terms to test exactly. Lines, curves and neighbouring knots are among them."""
        screening, resting = self._screening(trial), set[Term]().union(*self.useless)
        interactions, counts = screening.interactions()
        self.tried |= counts
        usual = [
            Term((factor,), entry.alternatives)
            for variable, entry in self.problem.entries.items()
            if variable.is_attribute
            for factor in entry.factors[:1] + entry.curves
        ]
        mains = best(screening.main_effects, _MAIN_EFFECTS, resting)
        moved = [
            Term((factor,), term.alternatives)
            for term in trial.terms
            if len(term.product) == 1 and term.product[0].form in ("above", "below", "over", "hump")
            for factor in self.problem.entries[term.variables[0]].neighbours(term.product[0])
        ]
        return usual + moved + mains + best(interactions, _INTERACTIONS, resting)

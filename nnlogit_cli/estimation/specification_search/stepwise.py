"""Adds, exchanges, merges and drops terms within one expansion of the log-likelihood."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import NamedTuple, TypeVar

import numpy as np

from nnlogit_cli.arrays import Ints
from nnlogit_cli.estimation.specification_search import moves
from nnlogit_cli.estimation.specification_search.candidates.signs import Place
from nnlogit_cli.estimation.specification_search.search_space import SearchSpace
from nnlogit_cli.estimation.specification_search.significance.quadratic import Expansion, Solution
from nnlogit_cli.estimation.specification_search.significance.statistics import (
    Simplification,
    Tests,
)
from nnlogit_cli.estimation.specification_search.significance.thresholds import (
    EntryThresholds,
    surcharge,
)
from nnlogit_cli.models.linear.terms import Term, Terms

T = TypeVar("T")

_TRUST, _SLACK = 0.2, 10  # the expansion is stale once gains fall to this share of the first
_INTERACTION = 0.4  # an interaction's gain counts this much, so that main effects come first
_EXCHANGE = 3.0  # what a term must gain on the weakest, in a model that is full
_FEW_FOUND = 3
_USELESS = 3.0
_RESCALING = 1.0  # what one curve must gain on another


class Move(NamedTuple):
    net: float  # its statistic less its price
    key: Hashable
    terms: Terms | None


class Stepwise:
    def __init__(
        self,
        problem: SearchSpace,
        expansion: Expansion,
        tried: Mapping[str, float],
        is_banned: Callable[[Term], bool],
    ) -> None:
        self.problem, self.expansion, self.tried = problem, expansion, tried
        self.candidates = [term for term in moves.groups(expansion) if not is_banned(term)]
        self.tests = Tests(problem, expansion, self.candidates)
        self.now = expansion.solve(expansion.trial.terms)
        self._seen = {frozenset(self.now.terms)}
        self._refused: set[Hashable] = set()
        self._gains = np.full(len(self.candidates), np.inf)
        self._products, self._product_of = _numbered([t.product for t in self.candidates])
        self._subjects, self._subject_of = _numbered([t.variables for t in self.candidates])
        self._urgency = np.array([_INTERACTION ** (len(t.product) - 1) for t in self.candidates])
        self._surcharge = np.array(
            [surcharge(term, len(problem.possible(term.product))) for term in self.candidates]
        )

    def run(self, may_grow: bool) -> None:
        """Until no move pays, or the expansion is stale."""
        self._mend()
        problem, first = self.problem, 0.0
        while True:
            prices = EntryThresholds(self.now.terms, problem.start_counts, self.tried, problem.rare)
            options = self.tests.simplifications(self.now)
            options = [option for option in options if option[1:] not in self._refused]
            room = problem.room(self.now.terms, self.expansion.trial)
            if any(map(self._take, self._simplifications(options, prices, room < 0))):
                continue
            if room < 0 or not (may_grow and self.candidates):
                return
            floor = 0 if room else _EXCHANGE + min((o.statistic for o in options), default=np.inf)
            for move in self._growths(prices, floor):
                if move.net < _TRUST * first - _SLACK:
                    return
                if self._take(move):
                    first = max(first, move.net)
                    break
            else:
                return

    def useless(self) -> set[Term]:
        """The candidates that gain next to nothing, or that the rules refused."""
        return {
            term
            for c, term in enumerate(self.candidates)
            if self._gains[c] < _USELESS or (c, None) in self._refused
        }

    def _broken(self, solution: Solution) -> set[Place]:
        return set(self.problem.signs.broken(solution.terms, solution.beta))

    def _is_allowed(self, terms: Terms) -> bool:
        problem, old = self.problem, self.now.terms
        if not moves.keeps_signed_attributes(problem, old, terms):
            return False
        if moves.crowds_knots(problem, old, terms) or moves.rests_on_a_tail(problem, old, terms):
            return False
        lacking = moves.without_main_effect(problem, terms)
        return not (lacking and lacking - moves.without_main_effect(problem, old))

    def _take(self, move: Move) -> bool:
        """Unless it breaks a rule, or leads back to an earlier model."""
        terms = move.terms
        if terms is not None and frozenset(terms) not in self._seen and self._is_allowed(terms):
            solution = self.expansion.solve(terms)
            if not any(self.problem.signs.broken(terms, solution.beta)):
                self.now = solution
                self._seen.add(frozenset(terms))
                return True
        self._refused.add(move.key)
        return False

    def _mend(self) -> None:
        """Simplifies, at the least cost, until the signs hold."""
        while broken := self._broken(self.now):
            place, terms = min(broken), self.now.terms
            places = self.problem.signs.places
            options = sorted(self.tests.simplifications(self.now), key=lambda o: o.statistic)
            own = [o for o in options if any(t and place in places(t) for t in o[1:])]
            trials = [moves.simplified(terms, *option[1:]) for option in own]
            allowed = [*map(self.expansion.solve, filter(self._is_allowed, trials))]
            mended = [solution for solution in allowed if self._broken(solution) < broken]
            self.now = (mended or [self.expansion.solve(self._without_wrong(place))])[0]

    def _without_wrong(self, place: Place) -> Terms:
        """Less the newest term that breaks this sign by itself."""
        terms, beta, signs = self.now.terms, self.now.beta, self.problem.signs
        wrong = [t for p, t in enumerate(terms) if place in signs.broken([t], beta[p : p + 1])]
        return moves.simplified(terms, wrong[-1])

    def _simplifications(
        self, options: list[Simplification], prices: EntryThresholds, is_forced: bool
    ) -> Iterator[Move]:
        ranked = [(prices.to_keep(o.term.product) - o.statistic, o) for o in options]
        for net, option in sorted(ranked, key=lambda pair: -pair[0]):
            if net > 0 or is_forced:
                yield Move(net, option[1:], moves.simplified(self.now.terms, *option[1:]))

    def _growths(self, prices: EntryThresholds, floor: float) -> Iterator[Move]:
        """Each addition, and each exchange for a term on the same variables, the best first."""
        terms, scores = self.now.terms, self.tests.scores(self.now, bool(prices.found))
        self._gains, usable = scores.gain, scores.gain > 0
        price = np.array([*map(prices.to_add, self._products)])[self._product_of] + self._surcharge
        subjects = np.array([self._subjects.get(term.variables, -1) for term in terms])
        old, new = np.nonzero((subjects[:, None] == self._subject_of) & usable)
        refund = np.array([prices.to_keep(term.product) for term in terms])
        gain = np.append(scores.gain, scores.gain[new] - scores.loss(self.now, old, new))
        price = np.append(np.maximum(price, floor), price[new] - refund[old])
        old, new = np.append(np.full(len(usable), -1), old), np.append(np.arange(len(usable)), new)
        effect = np.where(gain > 0, scores.effect[new], self.tests.least[new])
        net = (gain / effect - price) * self._urgency[new]
        recasts, paying = self._recasts(prices), np.flatnonzero(net > 0)
        for k in paying[np.argsort(-net[paying].round(3), kind="stable")].tolist():
            while recasts and recasts[-1].net > net[k]:
                yield recasts.pop()
            key = int(new[k]), terms[old[k]] if old[k] >= 0 else None
            if key not in self._refused:
                grown = moves.added(moves.simplified(terms, key[1]), self.candidates[key[0]])
                yield Move(net[k], key, grown)
        yield from reversed(recasts)
        if prices.found.total() <= _FEW_FOUND:
            yield from self._smoothings(prices)

    def _smoothings(self, prices: EntryThresholds) -> Iterator[Move]:
        """One log in place of a line and its knots, which may have come first by chance."""
        for new in (t for t in self.candidates if [f.form for f in t.product] == ["log"]):
            old = [t for t in self.now.terms if t.variables == new.variables]
            if len(old) > 1 and all(t.alternatives == new.alternatives for t in old):
                terms = (*(t for t in self.now.terms if t not in old), new)
                refund = sum(prices.to_keep(term.product) for term in old)
                if (net := self._gain(terms) + refund - prices.to_add(new.product)) > 0:
                    yield Move(net, new, terms)

    def _recasts(self, prices: EntryThresholds) -> list[Move]:
        """A curve in place of a line or another curve, in all its coefficients; the best last."""
        found, listed = [], self.expansion.by_product
        for old, count in prices.coefficients.items():
            for new in moves.recasts(self.problem, old) if count > 1 else ():
                is_new = (old, new) not in self._refused and new not in prices.coefficients
                if is_new and len(listed.get(new, ())) >= len(listed[old]):
                    terms = moves.recast(self.now.terms, old, new)
                    price = prices.to_add(new) if old[0].form == "linear" else _RESCALING
                    found.append(Move(self._gain(terms) - price, (old, new), terms))
        self._refused.update(move.key for move in found if move.net <= 0)
        return sorted((move for move in found if move.net > 0), key=lambda move: move.net)

    def _gain(self, terms: Terms) -> float:
        return self.expansion.solve(terms).gain_on(self.now)


def _numbered(keys: list[T]) -> tuple[dict[T, int], Ints]:
    numbers: dict[T, int] = {}
    return numbers, np.array([numbers.setdefault(key, len(numbers)) for key in keys], dtype=int)

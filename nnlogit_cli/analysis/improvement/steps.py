"""The way from a starting model to its improvement, as steps that a reader can follow.

The search itself wanders: it adds terms that it later exchanges or drops. These steps lead straight
to its end, each time by the term that promises most.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.analysis.improvement.results import Step
from nnlogit_cli.analysis.improvement.stability import found_in_folds, share_of
from nnlogit_cli.analysis.improvement.wording import Words
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.likelihood import Likelihood
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.estimation.specification_search.search_space import Specification
from nnlogit_cli.estimation.specification_search.setup import as_trial, estimates, free_terms
from nnlogit_cli.estimation.specification_search.significance.quadratic import Expansion
from nnlogit_cli.models.linear.terms import Factor, Product, Term, Terms, Variable, is_line
from nnlogit_cli.text import listing, plural

_MOST_STEPS = 20  # each takes a fit; the terms that are left make one more


@dataclass(frozen=True)
class _Change:
    sentence: str
    terms: Terms  # the model once it is made
    product: Product | None = None
    is_nest: bool = False


def steps(
    start: Fit, end: Fit, data: ChoiceData, signs: Mapping[str, int], folds: Sequence[Fit]
) -> list[Step]:
    """Both utilities are made of plain terms."""
    path, found = _Path(start, end, data, signs), list[Step]()
    changes, trial, before = list(path.changes()), path.first, _log_likelihood(start, data)
    for change in changes:
        own = _of(change.terms, change.product) if change.product else ()
        share = found_in_folds(own, folds, data) if own else None
        if change.is_nest:
            trial = replace(trial, kernel=end.model.kernel, lambdas=np.ones(1))
            share = share_of([fit.model.kernel == end.model.kernel for fit in folds])
        is_last = change is changes[-1]
        trial = trial if is_last else path.fitted(trial, change.terms)
        value = _log_likelihood(end, data) if is_last else trial.value
        step = Step(
            step=len(found) + 1,
            sentence=change.sentence,
            term=own[0].formula(data) if own else None,
            gain=value - before,
            parameters=len(change.terms) + len(trial.lambdas) - len(path.problem.fixed_lambdas),
            found_in_folds=share,
        )
        found, before = [*found, step], value
    return found


def nested_alternatives(fit: Fit) -> tuple[int, ...]:
    """Of the one nest that the search adds."""
    [members] = fit.model.kernel.state()["nests"].values()
    return tuple(members)


def _log_likelihood(fit: Fit, data: ChoiceData) -> float:
    return float(Likelihood(fit.model, data).values(fit.theta[None]).sum())


def _of(terms: Terms, product: Product) -> Terms:
    return tuple(term for term in terms if term.product == product)


def _reading(terms: Terms, variable: Variable) -> Terms:
    return tuple(term for term in terms if variable in term.variables)


def _owners(terms: Iterable[Term]) -> set[int]:
    return {j for term in terms for j in term.alternatives}


def _next(ranked: list[Product], explained: set[Variable]) -> Product:
    """The best. Before an interaction come its own factors, and a main effect of each variable."""
    best = ranked[0]
    new = {factor.variable for factor in best} - explained
    first = (p for p in ranked if len(p) == 1 and (p[0] in best or p[0].variable in new))
    return next(first, best)


class _Path:
    def __init__(self, start: Fit, end: Fit, data: ChoiceData, signs: Mapping[str, int]) -> None:
        self.start, self.end = free_terms(start), free_terms(end)
        self.old, self.new = estimates(start), estimates(end)
        self.problem, self.first = as_trial(start, data)
        has_nest = end.model.kernel != start.model.kernel
        self.nest = [data.alternatives[j] for j in nested_alternatives(end)] if has_nest else []
        self.is_ordered = start.model.kernel.is_ordered
        variables = [Variable("attribute", a) for a in range(len(data.attributes))]
        self.signs = {v: signs.get(v.feature(data).name, 0) for v in variables}
        slopes = {v: sum(b for t, b in self.old.items() if t.variables == (v,)) for v in variables}
        self.words = Words(data, {v: self.signs[v] or np.sign(slopes[v]) for v in variables})

    def fitted(self, trial: Specification, terms: Terms) -> Specification:
        """From the values of the terms that stay, and of the lines that are parted."""
        values = dict(zip(trial.terms, trial.beta, strict=True))
        lines = {term.product: value for term, value in values.items() if is_line(term.product)}
        beta = np.array([values.get(term, lines.get(term.product, 0.0)) for term in terms])
        return self.problem.fitted(replace(trial, terms=terms, beta=beta))

    def changes(self) -> Iterator[_Change]:
        terms, waiting, explained = self.start, self._additions(), set[Variable]()
        for change in self._mends():
            terms = change.terms
            yield change
        if () in waiting:
            waiting.remove(())
            terms = (*_of(self.end, ()), *(term for term in terms if term.product))
            yield _Change("some alternatives are liked for themselves: constants", terms)
        expansion = Expansion(self.problem, self.first, self.end)
        for _ in range(min(len(waiting), _MOST_STEPS)):
            values = {p: expansion.solve(self._with(terms, p)).value for p in waiting}
            product = _next(sorted(waiting, key=values.__getitem__, reverse=True), explained)
            waiting.remove(product)
            explained.update(factor.variable for factor in product if len(product) == 1)
            terms = self._with(terms, product)
            yield _Change(self._sentence(product), terms, product)
        if waiting:
            size = sum(len(_of(self.end, product)) for product in waiting)
            for product in waiting:
                terms = self._with(terms, product)
            yield _Change(f"{plural(size, 'further term')}, among the coefficients", terms)
        if self.nest:
            said = f"{listing(self.nest)} are closer substitutes than the rest: a nest"
            yield _Change(said, terms, is_nest=True)
        if set(terms) != set(self.end):
            yield _Change(self._tidying(terms), self.end)

    def _additions(self) -> list[Product]:
        products = dict.fromkeys(term.product for term in self.end)
        return [p for p in products if len(_of(self.end, p)) > len(_of(self.start, p))]

    def _with(self, terms: Terms, product: Product) -> Terms:
        """With this product's terms. A line goes too, where the end has this alone in its place."""
        own, line = _of(self.end, product), (Factor(product[0].variable),)
        others = (t for t in self._main_effects(line) if t.product == line or t not in own)
        gone = _owners(own) - _owners(others) if len(product) == 1 else set()
        rest = [
            Term(line, tuple(j for j in t.alternatives if j not in gone))
            if t.product == line
            else t
            for t in terms
            if t.product != product
        ]
        return (*(term for term in rest if term.alternatives), *own)

    def _main_effects(self, product: Product) -> Terms:
        """Those of the end that are in this product's first variable."""
        return tuple(term for term in self.end if term.variables == (product[0].variable,))

    def _mends(self) -> Iterator[_Change]:
        terms = self.start
        for variable, sign in self.signs.items():
            line = (Factor(variable),)
            if wrong := [term for term in _of(terms, line) if self.old[term] * sign < 0]:
                said = f"{self.words.name(variable)} had the wrong sign"
                said += self.words.restriction(wrong)
                covered = _owners(_of(self.end, line))
                if all(covered.issuperset(term.alternatives) for term in _of(terms, line)):
                    terms = self._with(terms, line)
                else:
                    terms = tuple(term for term in terms if term not in wrong)
                yield _Change(f"{said}: mend it", terms)

    def _sentence(self, product: Product) -> str:
        own = _of(self.end, product)
        if is_line(product) and len(own) > 1 and product[0].variable.is_attribute:
            return self.words.own_slopes(own)
        if is_line(product) and product[0].variable.is_attribute:
            return f"{self.words.name(product[0].variable)} matters too"
        is_alone = all(term.product == product for term in self._main_effects(product))
        values = {term: self.new[term] for term in own}
        return self.words.sentence(values, self.is_ordered, is_alone)

    def _tidying(self, terms: Terms) -> str:
        changed = (t.variables[0] for t in terms if t not in self.end and t.product)
        narrowed, fewer, gone = list[str](), list[str](), list[str]()
        for variable in dict.fromkeys(changed):
            name, left = self.words.name(variable), _reading(self.end, variable)
            if not left:
                gone.append(name)
            elif variable.is_attribute and _owners(left) < _owners(_reading(terms, variable)):
                narrowed.append(f"{name} matters only for {self.words.alternatives(left)}")
            else:
                fewer.append(name)
        said = narrowed + ([f"fewer coefficients serve for {listing(fewer)}"] if fewer else [])
        said += [f"leave out {listing(gone)}"] if gone else []
        return "; ".join(said) or "the same terms, for other alternatives"

"""Retells a specification search as a few steps from the starting model to the improved one.

The search itself adds terms that it later exchanges or drops. These steps are a forward selection
among the final model's terms: each adds the one with the greatest approximate gain.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.analysis.improvement.results import Step
from nnlogit_cli.analysis.improvement.stability import found_in_folds, share_true
from nnlogit_cli.analysis.improvement.wording import Wording
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.likelihood import Likelihood
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.estimation.specification_search.search_space import Specification
from nnlogit_cli.estimation.specification_search.setup import (
    as_specification,
    estimates,
    free_terms,
)
from nnlogit_cli.estimation.specification_search.significance.quadratic import QuadraticExpansion
from nnlogit_cli.models.linear.terms import Factor, Product, ProductTerm, Terms, Variable, is_line
from nnlogit_cli.text import listing, plural

_MOST_STEPS = 20  # each takes a fit, so any further terms are added together in one step
_CONSTANT: Product = ()


@dataclass(frozen=True)
class _Change:
    sentence: str
    terms: Terms  # all of the model's terms after the change
    product: Product | None = None  # the one that it adds
    adds_nest: bool = False


def steps(
    start: Fit, end: Fit, data: ChoiceData, signs: Mapping[str, int], folds: Sequence[Fit]
) -> list[Step]:
    """Return the steps between two fits whose utilities are sums of terms, each with its gain.

    `folds` are the fits that the search gave on each fold's training cases.
    """
    space, specification = as_specification(start, data)
    path = _Path(start, end, data, signs)
    changes = list(path.changes(QuadraticExpansion(space, specification, path.final_terms)))
    previous_value = _log_likelihood(start, data)
    rows = []
    for number, change in enumerate(changes, start=1):
        added = _terms_of(change.terms, change.product) if change.product else ()
        share = found_in_folds(added, folds, data) if added else None
        if change.adds_nest:
            specification = replace(specification, kernel=end.model.kernel, lambdas=np.ones(1))
            share = share_true([fit.model.kernel == end.model.kernel for fit in folds])
        if number == len(changes):
            value = _log_likelihood(end, data)
        else:
            specification = space.fitted(_warm_start(specification, change.terms))
            value = specification.log_likelihood
        free_lambdas = len(specification.lambdas) - len(space.fixed_lambdas)
        step = Step(
            step=number,
            sentence=change.sentence,
            term=added[0].formula(data) if added else None,
            gain=value - previous_value,
            parameters=len(change.terms) + free_lambdas,
            found_in_folds=share,
        )
        rows.append(step)
        previous_value = value
    return rows


def nested_alternatives(fit: Fit) -> tuple[int, ...]:
    """Return the members of the one nest that the search has added."""
    [members] = fit.model.kernel.state()["nests"].values()
    return tuple(members)


def _log_likelihood(fit: Fit, data: ChoiceData) -> float:
    return float(Likelihood(fit.model, data).values(fit.theta[None]).sum())


def _warm_start(previous: Specification, terms: Terms) -> Specification:
    """Start each term at its previous value, or at that of the linear term it was split from."""
    values = dict(zip(previous.terms, previous.beta, strict=True))
    linear = {term.product: value for term, value in values.items() if is_line(term.product)}
    beta = np.array([values.get(term, linear.get(term.product, 0.0)) for term in terms])
    return replace(previous, terms=terms, beta=beta)


def _terms_of(terms: Terms, product: Product) -> Terms:
    return tuple(term for term in terms if term.product == product)


def _terms_reading(terms: Terms, variable: Variable) -> Terms:
    return tuple(term for term in terms if variable in term.variables)


def _alternatives_of(terms: Iterable[ProductTerm]) -> set[int]:
    return {j for term in terms for j in term.alternatives}


def _next_product(ranked: list[Product], with_main_effect: set[Variable]) -> Product:
    """Return the first product, unless it is an interaction whose main effects are still to come.

    Those are its factors on their own, and a term in each variable that has had no step yet.
    """
    best = ranked[0]
    lacking = {factor.variable for factor in best} - with_main_effect
    for product in ranked:
        if len(product) == 1 and (product[0] in best or product[0].variable in lacking):
            return product
    return best


class _Path:
    """Orders and describes the differences between a starting model and a final one."""

    def __init__(self, start: Fit, end: Fit, data: ChoiceData, signs: Mapping[str, int]) -> None:
        self.start_terms = free_terms(start)
        self.final_terms = free_terms(end)
        self.start_estimates = estimates(start)
        self.final_estimates = estimates(end)
        adds_nest = end.model.kernel != start.model.kernel
        self.nest = [data.alternatives[j] for j in nested_alternatives(end)] if adds_nest else []
        self.is_ordered = start.model.kernel.is_ordered
        attributes = [Variable("attribute", a) for a in range(len(data.attributes))]
        self.signs = {v: signs.get(v.feature(data).name, 0) for v in attributes}
        self.wording = Wording(data, {v: self._direction(v) for v in attributes})

    def _direction(self, attribute: Variable) -> float:
        """Return its stated sign, or else the sign of its coefficients in the starting model."""
        total = sum(b for term, b in self.start_estimates.items() if term.variables == (attribute,))
        return self.signs[attribute] or np.sign(total)

    def changes(self, expansion: QuadraticExpansion) -> Iterator[_Change]:
        """Yield corrections of signs, then constants, other terms, a nest, and lastly removals.

        The quadratic expansion of the log-likelihood ranks the terms without a fit for each.
        """
        terms = self.start_terms
        for change in self._sign_corrections():
            terms = change.terms
            yield change
        pending = self._products_to_add()
        if _CONSTANT in pending:
            pending.remove(_CONSTANT)
            terms = (*_terms_of(self.final_terms, _CONSTANT), *(t for t in terms if t.product))
            yield _Change("some alternatives are liked for themselves: constants", terms)
        with_main_effect: set[Variable] = set()
        for _ in range(min(len(pending), _MOST_STEPS)):
            values = {
                p: expansion.solve(self._with_product(terms, p)).twice_log_likelihood
                for p in pending
            }
            ranked = sorted(pending, key=values.__getitem__, reverse=True)
            product = _next_product(ranked, with_main_effect)
            pending.remove(product)
            if len(product) == 1:
                with_main_effect.add(product[0].variable)
            terms = self._with_product(terms, product)
            yield _Change(self._describe_addition(product), terms, product)
        if pending:
            count = sum(len(_terms_of(self.final_terms, product)) for product in pending)
            for product in pending:
                terms = self._with_product(terms, product)
            yield _Change(f"{plural(count, 'further term')}, among the coefficients", terms)
        if self.nest:
            sentence = f"{listing(self.nest)} are closer substitutes than the rest: a nest"
            yield _Change(sentence, terms, adds_nest=True)
        if set(terms) != set(self.final_terms):
            yield _Change(self._describe_removals(terms), self.final_terms)

    def _products_to_add(self) -> list[Product]:
        """Return the products that have more terms in the final model than in the starting one."""
        return [
            product
            for product in dict.fromkeys(term.product for term in self.final_terms)
            if len(_terms_of(self.final_terms, product)) > len(_terms_of(self.start_terms, product))
        ]

    def _with_product(self, terms: Terms, product: Product) -> Terms:
        """Return the terms with the final model's terms for this product.

        If the product is an alternative's only main effect in its variable, it replaces that
        alternative's linear term.
        """
        added = _terms_of(self.final_terms, product)
        variable = product[0].variable
        linear = (Factor(variable),)
        replaced: set[int] = set()
        if len(product) == 1:
            main_effects = self._main_effects(variable)
            others = (term for term in main_effects if term.product == linear or term not in added)
            replaced = _alternatives_of(added) - _alternatives_of(others)
        kept = []
        for term in terms:
            dropped = replaced if term.product == linear else ()
            alternatives = tuple(j for j in term.alternatives if j not in dropped)
            if term.product != product and alternatives:
                kept.append(ProductTerm(term.product, alternatives))
        return (*kept, *added)

    def _main_effects(self, variable: Variable) -> Terms:
        """Return the final model's terms in this variable alone."""
        return tuple(term for term in self.final_terms if term.variables == (variable,))

    def _sign_corrections(self) -> Iterator[_Change]:
        """Yield a change for each attribute whose linear term starts with the wrong sign."""
        terms = self.start_terms
        for variable, sign in self.signs.items():
            linear = (Factor(variable),)
            linear_terms = _terms_of(terms, linear)
            wrong = [term for term in linear_terms if self.start_estimates[term] * sign < 0]
            if not wrong:
                continue
            linear_at_end = _alternatives_of(_terms_of(self.final_terms, linear))
            if _alternatives_of(linear_terms) <= linear_at_end:
                terms = self._with_product(terms, linear)
            else:
                terms = tuple(term for term in terms if term not in wrong)
            name = self.wording.name(variable)
            yield _Change(f"{name} had the wrong sign{self.wording.scope(wrong)}: mend it", terms)

    def _describe_addition(self, product: Product) -> str:
        added = _terms_of(self.final_terms, product)
        variable = product[0].variable
        if is_line(product) and variable.is_attribute:
            if len(added) > 1:
                return self.wording.specific_coefficients(added)
            return f"{self.wording.name(variable)} matters too"
        is_only_main_effect = all(t.product == product for t in self._main_effects(variable))
        coefficients = {term: self.final_estimates[term] for term in added}
        return self.wording.sentence(coefficients, self.is_ordered, is_only_main_effect)

    def _describe_removals(self, terms: Terms) -> str:
        """Describe the last step, which drops those of these terms that the final model lacks."""
        dropped = (term for term in terms if term not in self.final_terms and term.product)
        clauses = []
        simplified = []
        left_out = []
        for variable in dict.fromkeys(term.variables[0] for term in dropped):
            name = self.wording.name(variable)
            remaining = _terms_reading(self.final_terms, variable)
            alternatives_before = _alternatives_of(_terms_reading(terms, variable))
            if not remaining:
                left_out.append(name)
            elif variable.is_attribute and _alternatives_of(remaining) < alternatives_before:
                clauses.append(f"{name} matters only for {self.wording.alternatives(remaining)}")
            else:
                simplified.append(name)
        if simplified:
            clauses.append(f"fewer coefficients serve for {listing(simplified)}")
        if left_out:
            clauses.append(f"leave out {listing(left_out)}")
        return "; ".join(clauses) or "the same terms, for other alternatives"

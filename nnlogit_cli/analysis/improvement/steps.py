"""Retells a specification search as a few steps from the starting model to the improved one.

The search itself adds terms that it later exchanges or drops. Here each step gives one variable, or
one pair, its final terms, and no later step changes them. The greatest gain comes first.
"""

from collections import Counter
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
from nnlogit_cli.models.linear.terms import ProductTerm, Terms, Variable, is_line, is_quotient
from nnlogit_cli.text import listing, plural

_MOST_STEPS = 20  # each takes a fit, so any further terms are added together in one step

Variables = tuple[Variable, ...]  # those that a term reads: none, one or two


@dataclass(frozen=True)
class _Change:
    sentence: str
    terms: Terms  # all of the model's terms after the change
    added: Terms = ()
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
        share = found_in_folds(change.added, folds, data) if change.added else None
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
            term="; ".join(dict.fromkeys(term.formula(data) for term in change.added)) or None,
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


def _terms_in(terms: Terms, variables: Variables) -> Terms:
    return tuple(term for term in terms if term.variables == variables)


def _alternatives_of(terms: Iterable[ProductTerm]) -> set[int]:
    return {j for term in terms for j in term.alternatives}


class _Path:
    """Orders and describes the differences between a starting model and a final one."""

    def __init__(self, start: Fit, end: Fit, data: ChoiceData, signs: Mapping[str, int]) -> None:
        self.data = data
        self.start_terms = free_terms(start)
        self.final_terms = free_terms(end)
        self.start_estimates = estimates(start)
        adds_nest = end.model.kernel != start.model.kernel
        self.nest = [data.alternatives[j] for j in nested_alternatives(end)] if adds_nest else []
        attributes = [Variable("attribute", a) for a in range(len(data.attributes))]
        self.signs = {v: signs.get(v.feature(data).name, 0) for v in attributes}
        self.wording = Wording(data, estimates(end), self.signs, start.model.kernel.is_ordered)

    def changes(self, expansion: QuadraticExpansion) -> Iterator[_Change]:
        """Yield any constants, then the other new terms, a nest, and lastly what is made simpler.

        The quadratic expansion of the log-likelihood ranks the steps without a fit for each.
        """
        terms = self.start_terms
        all_variables = dict.fromkeys(term.variables for term in self.final_terms)
        pending = [variables for variables in all_variables if self._new_terms(variables)]
        if () in pending:
            pending.remove(())
            terms = self._with_final(terms, ())
            yield _Change("some alternatives are liked for themselves: constants", terms)
        for _ in range(min(len(pending), _MOST_STEPS)):
            # An interaction waits for the main effects of its variables.
            ready = [vs for vs in pending if len(vs) == 1 or not any((v,) in pending for v in vs)]
            fits = {vs: expansion.solve(self._with_final(terms, vs)) for vs in ready}
            variables = max(fits, key=lambda vs: fits[vs].twice_log_likelihood)
            pending.remove(variables)
            terms = fits[variables].terms
            yield _Change(self._describe(variables), terms, self._new_terms(variables))
        if pending:
            count = sum(len(self._new_terms(variables)) for variables in pending)
            for variables in pending:
                terms = self._with_final(terms, variables)
            yield _Change(f"{plural(count, 'further term')}, among the coefficients", terms)
        if self.nest:
            sentence = f"{listing(self.nest)} are closer substitutes than the rest: a nest"
            yield _Change(sentence, terms, adds_nest=True)
        if set(terms) != set(self.final_terms):
            yield _Change(self._describe_removals(terms), self.final_terms)

    def _new_terms(self, variables: Variables) -> Terms:
        """Return the final terms in these variables whose products have gained coefficients."""
        final = _terms_in(self.final_terms, variables)
        gained = Counter(term.product for term in final)
        gained.subtract(term.product for term in self.start_terms)
        return tuple(t for t in final if gained[t.product] > 0 and not self._was_reference(t))

    def _was_reference(self, term: ProductTerm) -> bool:
        """Whether it is a level that the start has too, as the reference of the other levels."""
        if not is_line(term.product) or _terms_in(self.start_terms, term.variables):
            return False
        feature = term.variables[0].feature(self.data)
        of_start = {v.feature(self.data).variable for t in self.start_terms for v in t.variables}
        return feature.level is not None and feature.variable in of_start

    def _with_final(self, terms: Terms, variables: Variables) -> Terms:
        """Return the terms, with the final model's for these variables.

        A quotient may take the place of its numerator's line, so that becomes final too.
        """
        changed = {variables}
        for term in _terms_in(self.final_terms, variables):
            if is_quotient(term.product):
                changed.update((f.variable,) for f in term.product if f.form != "inverse")
        kept = (term for term in terms if term.variables not in changed)
        return (*kept, *(term for term in self.final_terms if term.variables in changed))

    def _describe(self, variables: Variables) -> str:
        new = self._new_terms(variables)
        clauses = list(self._wrong_signs(variables))
        lines = [term for term in new if is_line(term.product) and term.attribute_rows]
        if len(lines) > 1:
            *specific, _ = sorted(lines, key=lambda term: len(term.alternatives))
            slopes = "a slope of its own" if len(specific) == 1 else "slopes of its own"
            name = self.wording.name(variables[0])
            clauses.append(f"{name} has {slopes} for {self.wording.alternatives(specific)}")
            new = tuple(term for term in new if term not in lines)
        return "; ".join([*clauses, *self.wording.clauses(new)])

    def _wrong_signs(self, variables: Variables) -> Iterator[str]:
        """Yield a clause if the start's line in an attribute has the wrong sign."""
        terms = _terms_in(self.start_terms, variables)
        sign = self.signs.get(variables[0], 0)
        if wrong := [term for term in terms if self.start_estimates[term] * sign < 0]:
            name = self.wording.name(variables[0])
            yield f"{name} had the wrong sign{self.wording.scope(wrong)}"

    def _describe_removals(self, terms: Terms) -> str:
        """Describe the last step, which drops those of these terms that the final model lacks."""
        dropped = (term for term in terms if term not in self.final_terms and term.product)
        clauses: list[str] = []
        simplified = []
        left_out = []
        for variable in dict.fromkeys(term.variables[0] for term in dropped):
            name = self.wording.name(variable)
            remaining = [term for term in self.final_terms if variable in term.variables]
            alternatives_before = _alternatives_of(_terms_in(terms, (variable,)))
            clauses += self._wrong_signs((variable,))
            if not remaining:
                left_out.append(name)
            elif variable.is_attribute and _alternatives_of(remaining) < alternatives_before:
                clauses.append(f"keep {name} only for {self.wording.alternatives(remaining)}")
            else:
                simplified.append(name)
        if simplified:
            clauses.append(f"merge or drop some coefficients of {listing(simplified)}")
        if left_out:
            clauses.append(f"leave out {listing(left_out)}")
        return "; ".join(clauses) or "the same terms, for other alternatives"

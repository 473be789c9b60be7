"""A score test of the constants that a starting model lacks."""

from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.estimation.specification_search.setup import as_specification, has_few_alternatives
from nnlogit_cli.estimation.specification_search.significance.quadratic import QuadraticExpansion
from nnlogit_cli.estimation.specification_search.significance.thresholds import FIRST_LEVEL
from nnlogit_cli.models.linear.terms import ProductTerm


def lacks_constants(start: Fit, data: ChoiceData) -> bool:
    """Whether the missing constants are jointly significant, allowing for the design effect."""
    if not has_few_alternatives(data) or start.model.kernel.is_ordered:
        return False
    space, specification = as_specification(start, data)
    terms = specification.terms
    constants = [term for term in (*terms, *space.fixed) if not term.product]
    with_constant = {j for term in constants for j in term.alternatives}
    without_constant = [j for j in range(len(data.alternatives)) if j not in with_constant]
    missing = [ProductTerm((), (j,)) for j in without_constant[1:]]  # the first is the base
    if not missing:
        return False
    from scipy.special import chdtrc

    expansion = QuadraticExpansion(space, specification, missing)
    gain = (
        expansion.solve((*terms, *missing)).twice_log_likelihood
        - expansion.solve(terms).twice_log_likelihood
    )
    return bool(chdtrc(len(missing), gain / expansion.respondent_design_effect()) < FIRST_LEVEL)

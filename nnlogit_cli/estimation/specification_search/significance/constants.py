"""A score test of the constants that a starting model lacks."""

from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.estimation.specification_search.setup import as_trial, has_few_alternatives
from nnlogit_cli.estimation.specification_search.significance.quadratic import Expansion
from nnlogit_cli.estimation.specification_search.significance.thresholds import FIRST_LEVEL
from nnlogit_cli.models.linear.terms import Term


def lacks_constants(start: Fit, data: ChoiceData) -> bool:
    """Whether the missing constants are jointly significant, allowing for the design effect."""
    if not has_few_alternatives(data) or start.model.kernel.is_ordered:
        return False
    space, specification = as_trial(start, data)
    terms = specification.terms
    constants = [term for term in (*terms, *space.fixed) if not term.product]
    with_constant = {j for term in constants for j in term.alternatives}
    without_constant = [j for j in range(len(data.alternatives)) if j not in with_constant]
    missing = [Term((), (j,)) for j in without_constant[1:]]  # the first is the base
    if not missing:
        return False
    from scipy.special import chdtrc

    expansion = Expansion(space, specification, missing)
    gain = expansion.solve((*terms, *missing)).value - expansion.solve(terms).value
    return bool(chdtrc(len(missing), gain / expansion.respondent_design_effect()) < FIRST_LEVEL)

"""A score test of the constants that a starting model lacks."""

from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.estimation.specification_search.setup import as_trial, has_few_alternatives
from nnlogit_cli.estimation.specification_search.significance.quadratic import Expansion
from nnlogit_cli.estimation.specification_search.significance.thresholds import FIRST_LEVEL
from nnlogit_cli.models.linear.terms import Term


def lacks_constants(start: Fit, data: ChoiceData) -> bool:
    """Whether the choices clearly call for one on each alternative. They are tested together, and
    allow for respondents and weights."""
    if not has_few_alternatives(data) or start.model.kernel.is_ordered:
        return False
    problem, trial = as_trial(start, data)
    owners = {
        j for term in (*trial.terms, *problem.fixed) if not term.product for j in term.alternatives
    }
    others = [Term((), (j,)) for j in range(len(data.alternatives)) if j not in owners][1:]
    if not others:
        return False
    from scipy.special import chdtrc

    expansion = Expansion(problem, trial, others)
    gain = expansion.solve((*trial.terms, *others)).value - expansion.solve(trial.terms).value
    effect = max(expansion.personal_effect(), problem.weights_effect)
    return bool(chdtrc(len(others), gain / effect) < FIRST_LEVEL)

"""The nest that a scenario gives a new alternative and an existing one, within any kernel.

The pair's inclusive value, lambda log(exp(V1 / lambda) + exp(V2 / lambda)), takes the place of the
existing alternative's V in the model's own kernel. The probability that this gives is then divided
between the two by a logit in V / lambda. At a lambda of 0 they are perfect substitutes: the
inclusive value is the greater V, and that alternative takes all of the pair's probability.

Arrays are (Q, S, J, n) as in `ParameterBatch`, with the added alternatives last.
"""

import numpy as np

from nnlogit_cli.analysis.marginal_utility.parameter_batch import ParameterBatch
from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.changes.additions import AddedAlternative
from nnlogit_cli.data.changes.scenarios import ScenarioData
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.design_matrix import Design
from nnlogit_cli.models.kernels.logit import UNAVAILABLE
from nnlogit_cli.models.protocols import Choices

_TIE = 1e-9  # utilities or lambdas that differ by less are equal but for rounding


def choices_with_additions(
    batch: ParameterBatch, added: tuple[AddedAlternative, ...], v: Floats, available: Bools
) -> Choices:
    """Return the probabilities at V, with each added alternative in its nest."""
    if not added:
        return batch.choices(v, available)
    if all(new.lambda_ is None for new in added):
        return batch.choices(v, available, batch.model.kernel.with_copies([n.row for n in added]))
    return _PairedChoices(batch, added, v, available)


class _PairedChoices(Choices):
    """Several that share one partner join it in turn, from the least lambda up.

    Equal lambdas then make one nest of them all, and unequal ones make a nest within a nest.
    """

    def __init__(
        self,
        batch: ParameterBatch,
        added: tuple[AddedAlternative, ...],
        v: Floats,
        available: Bools,
    ) -> None:
        existing_count = len(available) - len(added)
        partner_rows = [new.partner.row for new in added]
        # An unscaled nested logit measures V in other units in each of its branches.
        scales = batch.branch_lambdas(existing_count)
        v = np.where(available[None, None], v, UNAVAILABLE)
        v[:, :, existing_count:] *= (
            scales[:, :, [new.row for new in added]] / scales[:, :, partner_rows]
        )
        available = available.copy()
        tied = np.ones_like(v)  # how many perfect substitutes share the greatest V in each row

        nests = [(new.lambda_, k) for k, new in enumerate(added) if new.lambda_ is not None]
        divisions = []
        for lambda_, k in sorted(nests):
            row = existing_count + k
            partners = added[k].partner.rows
            cases = np.flatnonzero(available[row] & (partners >= 0))
            new = ..., row, cases
            old = ..., partners[cases], cases
            gap = v[new] - v[old]
            v[old] = np.maximum(v[old], v[new])
            if lambda_:
                log_odds = gap / lambda_
                v[old] += lambda_ * np.logaddexp(0, -np.abs(log_odds))
            else:
                is_tie = np.abs(gap) < _TIE
                log_odds = np.where(is_tie, -np.log(tied[old]), -UNAVAILABLE * np.sign(gap))
                tied[old] = np.where(gap >= _TIE, 1, tied[old] + is_tie)
            available[old] = True
            available[new] = False
            divisions.append((new, old, log_odds))

        between = batch.choices(v, available, batch.model.kernel.with_copies(partner_rows))
        self.logsum = between.logsum
        self.log_p = between.log_p.copy()
        for new, old, log_odds in reversed(divisions):
            self.log_p[new] = self.log_p[old] - np.logaddexp(0, -log_odds)
            self.log_p[old] -= np.logaddexp(0, log_odds)

    def pullback(self, d_log_p: Floats) -> tuple[Floats, Floats]:
        raise NotImplementedError("a forecast is differentiated by finite differences")

    def hessian(self, design: Design, chosen: Floats) -> Floats:
        raise NotImplementedError("a scenario's nest is never estimated")


def nest_inconsistency(fit: Fit, scenario: ScenarioData) -> str | None:
    """Return why a scenario's nest is inconsistent with utility maximisation in a model, or None.

    It is if its lambda is above that of one of the model's nests that holds it.
    """
    model = fit.model
    for new in scenario.added:
        ceiling = model.kernel.least_lambda(fit.theta[model.kernel_part], new.partner.row)
        if new.lambda_ and new.lambda_ > ceiling + _TIE:
            return (
                f"the lambda of {new.name} is {new.lambda_:g}, above that of the model's nest "
                f"that holds {new.partner.name} ({ceiling:.3f})"
            )
    return None

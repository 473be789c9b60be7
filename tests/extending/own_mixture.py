"""A mixture and a respondent's term that the package does not know.

docs/development.md points here.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit

from nnlogit_cli.data.choice_data import Feature
from nnlogit_cli.models.parameters import Parameter
from nnlogit_cli.models.protocols import Mixture, RespondentTerm
from nnlogit_cli.models.registry import register


@register("mixture", "non_attendance")
@dataclass(frozen=True)
class NonAttendance(Mixture):
    """Some share of people pay no heed to time: their coefficient of it is 0."""

    position: int
    kind = "non_attendance"
    parameters = (Parameter("ignoring", 0.3, 0.001, 0.999),)
    set_count = 2

    @classmethod
    def build(cls, request, utility, data):
        [position] = [p for p, names in utility.aliases(data).items() if "time" in names]
        return cls(position)

    @property
    def positions(self):
        return [self.position]

    def population(self, beta, theta):
        sets = np.array([beta, beta])
        sets[1, self.position] = 0
        return sets

    def set_weights(self, theta, data):
        return np.array([1 - theta[0], theta[0]])[:, None, None]


@register("term", "hurry")
@dataclass(frozen=True)
class Hurry(RespondentTerm):
    """Each person says whether they are in a hurry: a binary logit in their coefficient of time,
    which must be the first that differs between people."""

    row: int
    kind = "hurry"
    parameters = (Parameter("hurry_constant"), Parameter("hurry_loading"))

    @classmethod
    def build(cls, request, mixture, data):
        return cls(data.characteristics.index(Feature("in_a_hurry")))

    def inputs(self, data):
        return (2 * data.z[self.row] - 1,)

    def forward(self, theta, values, inputs):
        sign = inputs[0][:, None]
        of_time = values[:, 0]
        log_odds = sign * (theta[0] + theta[1] * of_time)

        def pullback(weights):
            d_index = weights * sign * expit(-log_odds)
            d_values = np.zeros(values.shape)
            d_values[:, 0] = d_index * theta[1]
            return d_values, np.column_stack([d_index.sum(1), (d_index * of_time).sum(1)])

        return log_expit(log_odds), pullback

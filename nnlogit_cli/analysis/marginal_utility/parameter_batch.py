"""One model at several values of its parameters, which all go through one forward pass."""

import numpy as np

from nnlogit_cli.analysis.marginal_utility.differences import FiniteDifference
from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.formula.undefined import defined_utilities
from nnlogit_cli.models.kernels.logit import availability_mask
from nnlogit_cli.models.protocols import Choices, Kernel


class ParameterBatch:
    """Q values of theta, each with S sets of coefficients: a mixture's draws or classes.

    By default it holds only the fit's estimates. The delta method adds a step in each parameter.
    Arrays of V are (Q, S, J, n). `set_weights` and `average` alone say how the sets are weighted.
    """

    def __init__(self, fit: Fit, thetas: Floats | None = None) -> None:
        self.fit = fit
        self.model = fit.model
        self.thetas = fit.theta[None] if thetas is None else thetas
        self.coefficients = np.concatenate([fit.model.coefficients(t) for t in self.thetas])

    def __len__(self) -> int:
        return len(self.thetas)

    @property
    def width(self) -> int:
        """About how many values are in memory for one case, which sets the size of a block."""
        return self.model.batch_width(len(self))

    def by_theta(self, values: Floats) -> Floats:
        """Reshape values from (Q * S, J, n), as the utility gives them, to (Q, S, J, n)."""
        return values.reshape(len(self), -1, *values.shape[1:])

    def utilities(self, data: ChoiceData) -> Floats:
        """Return V. It is an error if V has no value in these data."""
        return self.by_theta(defined_utilities(self.model.utility, self.coefficients, data))

    def utility_change(self, difference: FiniteDifference, v: Floats) -> Floats:
        """Return the change in V that a change in the data brings, given V before it."""
        flat_v = v.reshape(-1, *v.shape[2:])
        return self.by_theta(difference.utility_change(self.model, self.coefficients, flat_v))

    def choices(self, v: Floats, available: Bools, kernel: Kernel | None = None) -> Choices:
        """Return the probabilities at V, by the model's kernel or one with the same parameters."""
        kernel_thetas = self.thetas[:, None, self.model.kernel_part]
        return (kernel or self.model.kernel).forward(v, availability_mask(available), kernel_thetas)

    def branch_lambdas(self, alternative_count: int) -> Floats:
        """Return the logsum's units in one unit of each V, as (Q, 1, J, 1)."""
        ones = np.ones(alternative_count)
        thetas = self.thetas[:, self.model.kernel_part]
        scales = np.array([self.model.kernel.branch_lambdas(theta) * ones for theta in thetas])
        return scales[:, None, :, None]

    def set_weights(self, data: ChoiceData) -> Floats:
        """Return the weight (Q, S or 1, 1, n or 1) of each set of coefficients."""
        return np.array([np.array(self.model.set_weights(t, data), ndmin=3) for t in self.thetas])

    def average(self, values: Floats, data: ChoiceData) -> Floats:
        """Average values (Q, S, J, n) over the sets of coefficients, to (Q, J, n)."""
        if values.shape[1] == 1:
            return values[:, 0]
        pairs = zip(values, self.thetas, strict=True)
        return np.array([self.model.average(by_set, theta, data) for by_set, theta in pairs])

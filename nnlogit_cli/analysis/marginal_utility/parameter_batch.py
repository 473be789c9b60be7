"""One model at several values of its parameters, which all go through one forward pass."""

import numpy as np

from nnlogit_cli.arrays import Bools, Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.models.formula.undefined import defined_utilities
from nnlogit_cli.models.kernels.logit import availability_mask
from nnlogit_cli.models.protocols import Choices, Kernel


class ParameterBatch:
    """Q values of theta, each with S sets of tastes. Arrays are (Q, S, J, n)."""

    def __init__(self, fit: Fit, thetas: Floats | None = None) -> None:
        self.fit, self.model = fit, fit.model
        self.thetas = fit.theta[None] if thetas is None else thetas
        self.coefficients = np.concatenate([fit.model.coefficients(t) for t in self.thetas])

    def __len__(self) -> int:
        return len(self.thetas)

    @property
    def width(self) -> int:
        """The values held for one case."""
        return self.model.width * max(len(self) // 6, 1)

    def parted(self, values: Floats) -> Floats:
        """From (Q S, J, n), as the utility gives them."""
        return values.reshape(len(self), -1, *values.shape[1:])

    def utilities(self, data: ChoiceData) -> Floats:
        return self.parted(defined_utilities(self.model.utility, self.coefficients, data))

    def choices(self, v: Floats, available: Bools, kernel: Kernel | None = None) -> Choices:
        own = self.thetas[:, None, self.model.kernel_part]
        return (kernel or self.model.kernel).forward(v, availability_mask(available), own)

    def set_weights(self, data: ChoiceData) -> Floats:
        """(Q, S or 1, 1, n or 1)"""
        return np.array([np.array(self.model.set_weights(t, data), ndmin=3) for t in self.thetas])

    def average(self, values: Floats, data: ChoiceData) -> Floats:
        """(Q, J, n), over tastes."""
        if values.shape[1] == 1:
            return values[:, 0]
        pairs = zip(values, self.thetas, strict=True)
        return np.array([self.model.average(own, theta, data) for own, theta in pairs])

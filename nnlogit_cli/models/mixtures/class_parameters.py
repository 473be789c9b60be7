"""Where a latent class model keeps each class's parameters in theta, and what moves them."""

import numpy as np

from nnlogit_cli.arrays import Floats, Ints
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.kernels.logit import LogitChoices
from nnlogit_cli.models.mixtures.latent_classes import LatentClasses, membership_logit
from nnlogit_cli.models.model import Model


class ClassParameters:
    """Indices into the theta of a model with C latent classes.

    `of_class` (C, U) has each class's parameters of the utility and the kernel. One that is shared
    has the same index in every row. `differing` (C, K) has those that are not shared, and
    `membership` (C - 1, M) those of the logit of membership, with the constant first.
    """

    def __init__(self, model: Model) -> None:
        self.mixture = model.mixture_as(LatentClasses)
        self.count = self.mixture.count
        indices = np.arange(model.size)
        mixture_indices = indices[model.mixture_part]
        self.of_class = self.mixture.population(indices[model.choice_part], mixture_indices)
        self.differing = self.of_class[:, self.mixture.positions]
        self.membership = self.mixture.membership_coefficients(mixture_indices)
        self._mixture_part = model.mixture_part
        self._first_cut = model.kernel_part.start  # in an ordered model

    def prior(self, theta: Floats, regressors: Floats) -> LogitChoices:
        """Return the probability of each class (..., C, n), at the model's theta (..., P)."""
        return membership_logit(theta[..., self.membership], regressors)

    def shares(self, theta: Floats, data: ChoiceData, weight: Floats) -> Floats:
        """Return the mean probability of each class (C,), over cases with these weights."""
        probabilities = self.mixture.set_weights(theta[self._mixture_part], data)[:, 0]
        if probabilities.shape[1] == 1:  # they are the same for everyone
            return probabilities[:, 0]
        return probabilities @ weight / weight.sum()

    def reordered(self, theta: Floats, order: Ints) -> Floats:
        """Return the theta in which class c is what class `order[c]` was."""
        with_first_class = np.pad(theta[self.membership], ((1, 0), (0, 0)))
        membership = with_first_class[order]
        reordered = theta.copy()
        reordered[self.of_class] = theta[self.of_class[order]]
        reordered[self.membership] = membership[1:] - membership[0]
        return self.normalised(reordered)

    def normalised(self, theta: Floats) -> Floats:
        """Return the same model with the first class's constant at 0, if it is an ordered one.

        That constant is taken from the other classes' constants, and from the cuts.
        """
        normalised = theta.copy()
        if self.mixture.has_constant:
            constants = self.differing[:, -1]
            normalised[[*constants, self._first_cut]] -= theta[constants[0]]
        return normalised

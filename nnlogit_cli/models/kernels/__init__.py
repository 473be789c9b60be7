"""Kernels map V (..., J, n) to choice probabilities, and pull slopes back to V and lambda."""

from nnlogit_cli.models.kernels.logit import Logit, LogitChoices
from nnlogit_cli.models.kernels.nested import Nested, NestedChoices
from nnlogit_cli.spec.model_settings import ModelSettings

Kernel = Logit | Nested
Choices = LogitChoices | NestedChoices


def build_kernel(settings: ModelSettings, alternatives: tuple[str, ...]) -> Kernel:
    return Nested.build(settings, alternatives) if settings.nests else Logit()

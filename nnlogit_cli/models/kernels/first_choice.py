"""The first-choice rule of market simulators, which is for forecasts alone."""

from dataclasses import dataclass
from typing import ClassVar

from nnlogit_cli.arrays import Floats
from nnlogit_cli.models.kernels.logit import Logit, LogitChoices

_SCALE = 1e9  # a logit of utilities so many times as large takes the highest, and shares ties


@dataclass(frozen=True)
class FirstChoice(Logit):
    """Everyone takes the alternative with the highest V, as if utility had no random part."""

    kind: ClassVar[str] = "first choice"

    def forward(self, v: Floats, mask: Floats | None, theta: Floats) -> LogitChoices:
        choices = LogitChoices(_SCALE * v, mask)
        choices.logsum /= _SCALE
        return choices

    def inconsistency(self, theta: Floats, shared_effects: object) -> str:
        return "first choices leave out the random part of utility"

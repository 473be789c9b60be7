"""What every part of a model has: named parameters, and a state to save."""

from abc import abstractmethod
from collections.abc import Hashable
from dataclasses import fields
from functools import cache, cached_property
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from pydantic import ConfigDict, TypeAdapter

from nnlogit_cli.arrays import Floats
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.models.parameters import Parameter

# Each effect in a model, such as that of one variable on one alternative, with the name of its
# parameter and the value at which the effect vanishes. A number instead of the name stands for a
# trait that no parameter can remove.
Restrictions = dict[Hashable, tuple[str | float, float]]


class Part(Protocol):
    """A utility, a kernel, a mixture or a respondent's term."""

    family: ClassVar[str] = ""  # the word for it in results
    complexity: ClassVar[float] = 0  # the verdict prefers the model whose parts add up to less

    @property
    @abstractmethod
    def kind(self) -> str:
        """Its name in a spec and in a saved fit."""

    @property
    @abstractmethod
    def parameters(self) -> tuple[Parameter, ...]: ...

    @cached_property
    def size(self) -> int:
        return sum(parameter.size for parameter in self.parameters)

    def describe(self, theta: Floats) -> dict[str, float]:
        """Return the coefficients to report, by name. `theta` holds its own parameters."""
        starts = np.cumsum([0, *(parameter.size for parameter in self.parameters)])
        pairs = zip(self.parameters, starts, strict=False)
        return {row.name: float(theta[start]) for row, start in pairs if not row.shape}

    def with_more_slots(self, data: ChoiceData) -> Self | None:
        """Return the same part for data that have further slots after its alternatives.

        The result is None if it has no parameters for a row that it was not fitted to.
        """
        return None

    def state(self) -> dict[str, Any]:
        """Return what a saved fit holds of it: its fields, with every constant of prediction.

        Their names are part of the format. One that is added needs a default which gives the old
        behaviour, and `from_state` must go on reading one that is renamed.
        """
        declared = fields(self)  # type: ignore[arg-type]
        return {field.name: getattr(self, field.name) for field in declared if field.init}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        """Rebuild it from the JSON of `state`. An unknown key raises a ValidationError."""
        return _state_reader(cls).validate_python(state)


@cache
def _state_reader(part: Any) -> TypeAdapter[Any]:
    # Pydantic takes a config for a union, but not for a bare dataclass.
    return TypeAdapter(part | None, config=ConfigDict(extra="forbid"))

"""The rows of a table of results: the models that a command selects, one for each size."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.spec.consistency import unknown
from nnlogit_cli.spec.model_settings import KEYS_OF_UTILITY, ModelSettings
from nnlogit_cli.spec.settings import Spec


@dataclass(frozen=True)
class Request:
    """One model to fit."""

    name: str  # the row: nn1-2
    key: str  # the entry in the spec: nn1
    settings: ModelSettings
    nodes: int | None
    where: str
    base: int
    signs: dict[str, int]
    seed: int
    in_fold: bool = False  # on part of the rows: hold finite what they cannot estimate, and go on
    tuned: dict[str, Any] | None = None  # settings that an earlier fit chose, to use again
    left_out: tuple[str, ...] = ()  # variables that no sign can bind, on a signed column

    def with_settings(self, **changes: Any) -> "Request":
        return replace(self, settings=self.settings.model_copy(update=changes))


def select(spec: Spec, names: Sequence[str] = ()) -> list[Request]:
    """The spec's models, or those named: by entry, by row, or by utility for its defaults."""
    rows = [row for key, model in spec.models.items() for row in _rows(spec, key, model)]
    if len({row.name for row in rows}) < len(rows):
        raise InputError(f"{spec.where('models')}: two rows would have one name. Rename a model.")
    if not names:
        return rows
    known = [*spec.models, *(row.name for row in rows), *KEYS_OF_UTILITY]
    refuse(list(unknown("--models", names, "model", known)))
    chosen: dict[str, Request] = {}
    for name in names:
        matches = [row for row in rows if name in (row.key, row.name)]
        for row in matches or _rows(spec, name, ModelSettings.model_validate({"utility": name})):
            chosen[row.name] = row
    return list(chosen.values())


def _rows(spec: Spec, key: str, model: ModelSettings) -> list[Request]:
    sizes: dict[str, int | None] = (
        {f"{key}-{nodes}": nodes for nodes in model.nodes}
        if isinstance(model.nodes, tuple)
        else {key: model.nodes}
    )
    base = list(spec.alternatives).index(spec.base) if spec.base else 0
    signs = {name: spec.sign(name) for name in spec.signs}
    where = spec.where("models", key)
    return [
        Request(name, key, model, nodes, where, base, signs, spec.seed)
        for name, nodes in sizes.items()
    ]

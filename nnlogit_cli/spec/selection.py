"""The rows of a table of results: the models that a command selects, one for each size."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.spec.checks.consistency import unknown
from nnlogit_cli.spec.improved_settings import ImprovedSettings
from nnlogit_cli.spec.model_settings import SETTINGS, LinearSettings, ModelSettings
from nnlogit_cli.spec.settings import Spec

S = TypeVar("S", bound=ModelSettings)


@dataclass(frozen=True)
class ModelRequest:
    """One model to fit."""

    name: str  # the row: nn1-2
    key: str  # the entry in the spec: nn1
    settings: ModelSettings
    nodes: int | None
    where: str
    base: int
    signs: dict[str, int]
    seed: int
    traded: tuple[str, ...] = ()  # the variables whose slopes the spec's signs and ratios report
    money: str | None = None  # the cost attribute
    without_constants: tuple[str, ...] = ()  # attributes that a model with `constants: false` reads
    left_out: tuple[str, ...] = ()  # variables that no sign can bind, on a signed column
    # In a fold or a bootstrap draw, what the rows cannot estimate is held finite, not refused.
    is_lenient: bool = False
    tuned: dict[str, Any] | None = None  # settings that an earlier fit chose, to use again
    estimates: dict[str, float] | None = None  # of that fit, whose classes keep their numbers
    start: LinearSettings | None = None  # the model that an improved one starts from
    restriction: tuple[str, dict[str, float]] | None = None  # a model's name and its estimates
    has_worded_levels: bool = False  # the alternatives' codes do not show an order

    @property
    def checks_order_of_levels(self) -> bool:
        """It is ordered, and neither the codes nor a list under `ordered` confirm the order."""
        return self.settings.ordered is True and self.has_worded_levels

    @property
    def is_in_wtp_space(self) -> bool:
        return getattr(self.settings, "space", None) == "wtp"

    def settings_as(self, kind: type[S]) -> S:
        """The settings, for the utility that knows their class."""
        assert isinstance(self.settings, kind)
        return self.settings

    def with_settings(self, **changes: Any) -> "ModelRequest":
        return replace(self, settings=self.settings.model_copy(update=changes))

    def without_left_out(self) -> "ModelRequest":
        """For a utility that obeys the signs by construction."""
        return self.with_settings(drop=(*self.settings.drop, *self.left_out))

    def starting_model(self) -> "ModelRequest":
        """With what this request holds fixed, which in a fold may be more than the spec does."""
        assert self.start
        return replace(self, settings=self.start).with_settings(fixed=self.settings.fixed)

    def as_linear(self, **changes: Any) -> "ModelRequest":
        """A linear utility with this model's variables, kernel and tastes."""
        keys = {key: value for key, value in self.settings if key in LinearSettings.model_fields}
        keys |= {"utility": "linear"} | changes
        return replace(self, settings=LinearSettings.model_construct(**keys))


def select(spec: Spec, names: Sequence[str] = ()) -> list[ModelRequest]:
    """The spec's models, or those named: by entry, by row, or by utility for its defaults."""
    rows = [row for key, model in spec.models.items() for row in _rows(spec, key, model)]
    if len({row.name for row in rows}) < len(rows):
        raise InputError(f"{spec.where('models')}: two rows would have one name. Rename a model.")
    if not names:
        return rows
    defaults = [utility for utility, kind in SETTINGS.items() if _has_defaults(kind)]
    known = [*spec.models, *(row.name for row in rows), *defaults]
    refuse(list(unknown("--models", names, "model", known)))
    chosen: dict[str, ModelRequest] = {}
    for name in names:
        matches = [row for row in rows if name in (row.key, row.name)]
        for row in matches or _rows(spec, name, SETTINGS[name](utility=name)):
            chosen[row.name] = row
    return list(chosen.values())


def _has_defaults(kind: type[ModelSettings]) -> bool:
    return sum(field.is_required() for field in kind.model_fields.values()) == 1


def _rows(spec: Spec, key: str, model: ModelSettings) -> list[ModelRequest]:
    if isinstance(model.classes, tuple):
        return [
            replace(row, name=f"{row.name}-{count}")
            for count in model.classes
            for row in _rows(spec, key, model.model_copy(update={"classes": count}))
        ]
    sizes = model.sizes()
    named: dict[str, int | None] = (
        {f"{key}-{size}": size for size in sizes} if isinstance(sizes, tuple) else {key: sizes}
    )
    signs = {name: spec.sign(name) for name in spec.signs}
    traded = [*signs, *(name for ratio in spec.ratios.values() for name in (ratio.of, ratio.per))]
    traded += [spec.money] if spec.money else []
    where = spec.where("models", key)
    reported = tuple(dict.fromkeys(traded))
    shared = where, spec.base_row, signs, spec.seed, reported, spec.cost(), _without_constants(spec)
    if isinstance(model, ImprovedSettings):
        start = model.starting_settings(spec.models)
        rows = [ModelRequest(key, key, model.with_kernel_of(start), None, *shared, start=start)]
    else:
        rows = [ModelRequest(name, key, model, size, *shared) for name, size in named.items()]
    return [replace(row, has_worded_levels=_has_worded_levels(spec, row.settings)) for row in rows]


def _has_worded_levels(spec: Spec, model: ModelSettings) -> bool:
    """Two levels have only one order, and numbers that rise or fall show theirs."""
    if not model.ordered or len(spec.alternatives) < 3:
        return False
    try:
        numbers = [float(spec.codes_of(name)[0]) for name in spec.alternatives]
    except ValueError:
        return True
    return numbers not in (sorted(numbers), sorted(numbers, reverse=True))


def _without_constants(spec: Spec) -> tuple[str, ...]:
    models = [model for model in spec.models.values() if getattr(model, "constants", None) is False]
    return tuple(name for name in spec.attributes if any(model.uses(name) for model in models))

"""The models that a command selects, as requests to fit.

Each request is one row in a table of results. An entry of the spec's `models` gives several if it
lists several numbers of nodes or of classes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.spec.checks.consistency import unknown
from nnlogit_cli.spec.fields import repeated
from nnlogit_cli.spec.improved_settings import ImprovedSettings
from nnlogit_cli.spec.model_settings import SETTINGS, LinearSettings, ModelSettings
from nnlogit_cli.spec.settings import Spec

S = TypeVar("S", bound=ModelSettings)


@dataclass(frozen=True)
class ModelRequest:
    """One model to fit, with all that its estimator needs to know from the spec."""

    name: str  # of the row of results, such as nn1-2
    key: str  # of the entry in the spec, such as nn1
    settings: ModelSettings
    nodes: int | None  # a network's hidden nodes
    where: str  # the entry's location in the spec, for messages
    base: int  # the index of the base alternative
    signs: dict[str, int]  # -1 or 1, for each variable that has a sign
    seed: int
    # The variables named in signs, ratios or money, whose marginal utilities are reported.
    reported_variables: tuple[str, ...] = ()
    money: str | None = None  # the cost attribute
    # The attributes that are used by any of the spec's models with `constants: false`. A monotone
    # network may drop its own constants for these, where they would hide the attribute's effect.
    without_constants: tuple[str, ...] = ()
    # Variables that read a column in `signs`, where neither a positive nor a negative effect of
    # the variable would ensure the column's sign. It is filled in once the data are read.
    sign_breaking: tuple[str, ...] = ()
    sign_groups: tuple[tuple[str, ...], ...] = ()  # the variables that each of `signs` moves
    # In a fold or a bootstrap draw, a parameter that the rows cannot estimate is kept finite, and
    # the model is not refused.
    is_lenient: bool = False
    tuned: dict[str, Any] | None = None  # settings that an earlier fit chose, to use again
    estimates: dict[str, float] | None = None  # of that fit, so that its classes keep their numbers
    start: LinearSettings | None = None  # the model that an improved one starts from
    # The name and estimates of a special case of this model that fitted better, to restart from.
    restriction: tuple[str, dict[str, float]] | None = None
    # A flexible logit that gives other models their intervals. It also allows for patterns of
    # substitution that the spec does not state.
    is_for_intervals: bool = False
    is_for_rivals: bool = False  # that model reads rivals' attributes
    has_unordered_codes: bool = False  # it is ordered, but the levels' codes show no order

    @property
    def checks_order_of_levels(self) -> bool:
        """Whether the order of an ordered model's levels must be checked against the data.

        It must if their codes show no order, and `ordered` is `true` and not a list of the levels.
        """
        return self.settings.ordered is True and self.has_unordered_codes

    @property
    def is_in_wtp_space(self) -> bool:
        return getattr(self.settings, "space", None) == "wtp"

    def settings_as(self, kind: type[S]) -> S:
        """Return the settings, typed as the subclass that the caller knows them to be."""
        assert isinstance(self.settings, kind)
        return self.settings

    def with_settings(self, **changes: Any) -> "ModelRequest":
        """Return a copy with these settings changed. They are not validated."""
        return replace(self, settings=self.settings.model_copy(update=changes))

    def without_sign_breaking(self) -> "ModelRequest":
        """Return a copy that drops the variables which could break the spec's signs.

        It is for a utility that obeys the signs by construction.
        """
        return self.with_settings(drop=(*self.settings.drop, *self.sign_breaking))

    def starting_model(self) -> "ModelRequest":
        """Return the request for the model that an improved one starts from.

        It keeps this request's fixed values, since a lenient fit adds any lambda that diverged.
        """
        assert self.start
        return replace(self, settings=self.start).with_settings(fixed=self.settings.fixed)

    def as_linear(self, **changes: Any) -> "ModelRequest":
        """Return a request for a linear utility with this model's variables, kernel and mixture."""
        keys = {key: value for key, value in self.settings if key in LinearSettings.model_fields}
        keys |= {"utility": "linear"} | changes
        return replace(self, settings=LinearSettings.model_construct(**keys))


def select(spec: Spec, names: Sequence[str] = ()) -> list[ModelRequest]:
    """Return a request for each of the spec's models, or only for those in `names`.

    A name may be an entry of the spec, a row of results, or a utility to fit with its defaults.
    """
    requests = [
        request for key, model in spec.models.items() for request in _requests(spec, key, model)
    ]
    row_names = [request.name for request in requests]
    if repeated(row_names):
        raise InputError(f"{spec.where('models')}: two rows would have one name. Rename a model.")
    if not names:
        return requests
    utilities = [utility for utility, kind in SETTINGS.items() if _requires_only_utility(kind)]
    refuse(list(unknown("--models", names, "model", [*spec.models, *row_names, *utilities])))
    selected: dict[str, ModelRequest] = {}
    for name in names:
        matches = [request for request in requests if name in (request.key, request.name)]
        if not matches:
            matches = _requests(spec, name, SETTINGS[name](utility=name))
        selected |= {request.name: request for request in matches}
    return list(selected.values())


def _requires_only_utility(kind: type[ModelSettings]) -> bool:
    required = [key for key, field in kind.model_fields.items() if field.is_required()]
    return required == ["utility"]


def _requests(spec: Spec, key: str, model: ModelSettings) -> list[ModelRequest]:
    """Return the requests of one entry: one for each number of classes and of nodes."""
    if isinstance(model.classes, tuple):
        return [
            replace(request, name=f"{request.name}-{count}")
            for count in model.classes
            for request in _requests(spec, key, model.model_copy(update={"classes": count}))
        ]
    start = None
    if isinstance(model, ImprovedSettings):
        start = model.starting_settings(spec.models)
        model = model.with_kernel_of(start)
    request = ModelRequest(
        name=key,
        key=key,
        settings=model,
        nodes=None,
        where=spec.where("models", key),
        base=spec.base_row,
        signs={name: spec.sign(name) for name in spec.signs},
        seed=spec.seed,
        reported_variables=spec.reported_variables,
        money=spec.cost(),
        without_constants=_attributes_used_without_constants(spec),
        start=start,
        has_unordered_codes=_has_unordered_codes(spec, model),
    )
    sizes = model.sizes()
    if isinstance(sizes, tuple):
        return [replace(request, name=f"{key}-{size}", nodes=size) for size in dict.fromkeys(sizes)]
    return [replace(request, nodes=sizes)]


def _has_unordered_codes(spec: Spec, model: ModelSettings) -> bool:
    """Return whether the model is ordered, and the codes of its levels do not show their order.

    Two levels have only one order, and numbers that rise or fall show theirs.
    """
    if not model.ordered or len(spec.alternatives) < 3:
        return False
    try:
        numbers = [float(spec.codes_of(name)[0]) for name in spec.alternatives]
    except ValueError:
        return True
    return numbers not in (sorted(numbers), sorted(numbers, reverse=True))


def _attributes_used_without_constants(spec: Spec) -> tuple[str, ...]:
    models = [model for model in spec.models.values() if getattr(model, "constants", None) is False]
    return tuple(name for name in spec.attributes if any(model.uses(name) for model in models))

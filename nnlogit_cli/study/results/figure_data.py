"""What the figures look at, and their numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from nnlogit_cli.analysis.curves import curves
from nnlogit_cli.analysis.curves.curves import Axis, Fits
from nnlogit_cli.analysis.curves.results import Calibration, Curve, Surface
from nnlogit_cli.analysis.curves.utility_curves import UtilityCurve
from nnlogit_cli.analysis.elasticities.columns import key_has_no_effect
from nnlogit_cli.arrays import Bools, Ints, stream
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.data.layout.shuffling import place_order, reordered, reordered_cases
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.spec.checks.consistency import unknown
from nnlogit_cli.spec.checks.unlabelled import spoken
from nnlogit_cli.study.commands.fit import Fitted
from nnlogit_cli.study.results.advice import compared_utilities
from nnlogit_cli.study.results.fit import CurvePoint
from nnlogit_cli.study.study import Study
from nnlogit_cli.text import header_key, suggest

_CASES = 20_000  # a figure shows two digits, so a sample gives it
_CURVE_VALUES, _CURVE_CASES = 300_000, (200, 1000)
_DEFAULT_AXES, _MOST_AXES, _MOST_MODELS = 6, 12, 9


@dataclass(frozen=True)
class View:
    """What the figures look at."""

    dataset: Dataset  # the training cases, or a sample of them
    alternative: int
    name: str
    axes: list[Axis]
    is_chosen: bool  # the user named the axes, and their order stands


@dataclass(frozen=True)
class Calibrations:
    is_held_out: bool
    cases: int
    models: dict[str, Calibration]


@dataclass(frozen=True)
class FigureData:
    """What the figures need beyond the result of the fit."""

    models: list[str]
    left_out: list[str]  # for lack of room
    alternative: str
    cases: int
    is_sample: bool
    shares: list[Curve]
    responses: list[Curve]
    surface: Surface | None
    calibration: Calibrations
    linear_weights: dict[str, dict[str, float]]  # of each utility that is one weighted sum
    utilities: dict[str, list[UtilityCurve]]  # by alternative, where a model was improved


def _some(study: Study, rows: Bools) -> Ints:
    cases = np.flatnonzero(rows)
    return cases[study.dataset.data[cases].subsample_rows(_CASES)]


def choose_view(study: Study, variables: Sequence[str], alternative: str | None) -> View:
    """By default: of two alternatives, the one that is not the base; of more, the most chosen."""
    dataset, j, name = _looked_at(study, alternative)
    others = np.flatnonzero(dataset.data.is_slot)[1:].tolist()  # one place stands for all
    every = [axis for axis in curves.find_axes(dataset) if axis.row not in others]
    if len(variables) > _MOST_AXES:
        raise InputError(f"--variables: the figures have room for {_MOST_AXES}. Name fewer.")
    for variable in variables:
        if file := dataset.looked_up_in(variable):
            raise InputError(f"--variables: {key_has_no_effect(variable, file)}")
    if variables:
        axes = [_named_axis(name, every, dataset, j) for name in variables]
        return View(dataset, j, name, list(dict.fromkeys(axes)), True)
    own = [axis for axis in every if _is_own(axis, j) and _varies(axis, dataset, j)]
    return View(dataset, j, name, own or [a for a in every if _varies(a, dataset, j)], False)


def _looked_at(study: Study, alternative: str | None) -> tuple[Dataset, int, str]:
    """Some cases, the row in them, and its name. Among places, it is moved to the first."""
    data = study.dataset.data
    names, known = data.alternatives, () if study.dataset.spec.is_unlabelled else data.named.names
    refuse(list(unknown("--alternative", filter(None, [alternative]), "alternative", known)))
    j = 1 - study.requests[0].base
    j = j if len(names) == 2 else int(np.bincount(data.choice, data.weight).argmax())
    if alternative in names:
        j = names.index(alternative)
    elif data.is_slot.any():
        j = int(data.is_slot.argmax())
    rows = data.named.rows(known.index(alternative)) if alternative else data.is_slot[:, None]
    is_placed, name = data.is_slot[j], alternative or spoken(names[j])
    has_it = (rows & data.available).any(axis=0) if is_placed else data.available[j]
    if not (offered := study.training & has_it & (data.weight > 0)).any():
        raise InputError(f"--alternative: {name} is available in no training case.")
    dataset = study.dataset[cases := _some(study, offered)]
    if is_placed:
        priority = stream(dataset.spec.seed, "places").random(dataset.data.available.shape)
        order = place_order(dataset.data, priority - (rows[:, cases] if alternative else 0))
        dataset = replace(
            dataset,
            data=reordered(dataset.data, order),
            cases=reordered_cases(dataset.cases, order),
        )
    return dataset, j, name


def _is_own(axis: Axis, j: int) -> bool:
    return any(formula.alternative in (j, None) for formula in axis.readers)


def _varies(axis: Axis, dataset: Dataset, j: int) -> bool:
    column = axis.column(dataset)[curves.relevant(dataset, j, axis)]
    return bool(column.numbers.size) and not column.same_as(column[:1]).all()


def _named_axis(name: str, axes: list[Axis], dataset: Dataset, j: int) -> Axis:
    """A column, `column[alternative]` in long data, or a variable for the column that it reads."""
    key = header_key(name)
    found = (
        [axis for axis in axes if name == axis.label]
        or [axis for axis in axes if key in map(header_key, (axis.label, *axis.names))]
        or [axis for axis in axes if any(name == f.variable for f in axis.readers)]
    )
    if not found:
        known = [*(axis.label for axis in axes), *(f.variable for a in axes for f in a.readers)]
        raise InputError(f"--variables: no variable reads a column {name}. {suggest(name, known)}")
    found = [axis for axis in found if _is_own(axis, j)] or found
    if usable := [axis for axis in found if _varies(axis, dataset, j)]:
        return usable[0]
    raise InputError(
        f"--variables: {found[0].label} has one value where {spoken(dataset.data.alternatives[j])} "
        "is available, so it has no curve. Name another, or another --alternative."
    )


def _drawn(fitted: Fitted) -> Fits:
    """As many fits as a figure can tell apart, always with the first and the best."""
    best = fitted.result.best
    kept = sorted(fitted.fits, key=lambda name: name != best)[:_MOST_MODELS]
    return {name: fit for name, fit in fitted.fits.items() if name in kept}


def _responses(fits: Fits, view: View, axes: Sequence[Axis], rough: bool = False) -> list[Curve]:
    width = max(fit.model.width for fit in fits.values())
    cases, points = int(np.clip(_CURVE_VALUES // max(width, 1), *_CURVE_CASES)), curves.POINTS
    if rough:
        cases, points = _CURVE_CASES[0], 5
    dataset, j, seed = view.dataset, view.alternative, view.dataset.spec.seed
    return [
        curves.response(fits, dataset, j, axis, cases, stream(seed, "curves"), points, not rough)
        for axis in axes
    ]


def _strongest(fits: Fits, view: View) -> list[Axis]:
    """Of too many, or of more than a surface takes, those that move a model's probability most."""
    if view.is_chosen or len(view.axes) <= 2:
        return view.axes
    reach = {
        axis: max(np.nan_to_num(np.ptp(curve)) for curve in found.models.values())
        for axis, found in zip(view.axes, _responses(fits, view, view.axes, True), strict=True)
    }
    return sorted(reach, key=lambda axis: -reach[axis])[:_DEFAULT_AXES]


def response_curves(fitted: Fitted, view: View) -> list[CurvePoint]:
    if not fitted.fits:
        return []
    return [
        CurvePoint(
            model=model,
            alternative=view.name,
            variable=found.variable,
            value=None if isinstance(value, str) else value,
            level=value if isinstance(value, str) else None,
            probability=curve[k],
            low=found.bands[model].low[k] if model in found.bands else None,
            high=found.bands[model].high[k] if model in found.bands else None,
        )
        for found in _responses(fitted.fits, view, _strongest(fitted.fits, view))
        for model, curve in found.models.items()
        for k, value in enumerate(found.values)
    ]


def figure_numbers(fitted: Fitted, view: View) -> FigureData | None:
    """None where no model has an estimate."""
    if not (fits := _drawn(fitted)):
        return None
    dataset, j, axes = view.dataset, view.alternative, _strongest(fits, view)
    predicted = {n: f.model.probabilities(f.theta, dataset.data)[j] for n, f in fits.items()}
    return FigureData(
        models=list(fits),
        left_out=[name for name in fitted.fits if name not in fits],
        alternative=view.name,
        cases=dataset.data.n,
        is_sample=len(dataset) == _CASES,
        shares=[curves.shares(predicted, dataset, j, axis) for axis in axes],
        responses=_responses(fits, view, axes),
        surface=_surface(fits, view, axes, fitted.study.requests[0].base),
        calibration=_calibration(fitted, fits, j),
        linear_weights={n: found for n, fit in fits.items() if (found := _linear_weights(fit))},
        utilities=compared_utilities(fitted),
    )


def _linear_weights(fit: Fit) -> dict[str, float]:
    utility = fit.model.utility
    if not utility.is_linear or fit.model.mixture:
        return {}
    named = utility.describe(fit.theta[fit.model.utility_part])
    return {name: value for name, value in named.items() if name not in fit.not_estimable}


def _surface(fits: Fits, view: View, axes: list[Axis], base: int) -> Surface | None:
    """Against the base, or else the most chosen of the alternatives offered beside this one."""
    dataset, j = view.dataset, view.alternative
    numeric = [axis for axis in axes if not axis.is_category]
    if not view.is_chosen:
        numeric.sort(key=lambda a: len(np.unique(a.column(dataset).numbers)) <= 2)
    pair = numeric[:2]
    together = dataset[curves.relevant(dataset, j, *pair)]
    if not (pair and all(_varies(axis, together, j) for axis in pair)):
        return None
    rivals = [k for k in np.flatnonzero(together.data.available.any(axis=1)).tolist() if k != j]
    chosen = together.data.chosen() @ together.data.weight
    rivals.sort(key=lambda k: (k != base, -chosen[k]))
    return curves.surface(fits, together, j, rivals[0], pair) if rivals else None


def _calibration(fitted: Fitted, fits: Fits, j: int) -> Calibrations:
    """Each held-out case is predicted by the fit that did not see it."""
    study = fitted.study
    tested = {name: fitted.held_out[name] for name in fits if name in fitted.held_out}
    rows = np.any(study.split.held_out, axis=0) if tested else study.training
    cases, models = _some(study, rows), {}
    data = study.dataset.data[cases]
    for name, parts in (tested or {n: [(rows, fit)] for n, fit in fits.items()}).items():
        p = np.zeros(data.available.shape)
        for held, fit in parts:
            if len(own := np.flatnonzero(held[cases])):
                p[:, own] = fit.model.probabilities(fit.theta, data[own])
        models[name] = curves.calibration(p, data, j)
    return Calibrations(bool(tested), data.n, models)

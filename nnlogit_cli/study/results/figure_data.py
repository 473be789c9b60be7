"""Chooses what the figures show, and works out their numbers."""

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
from nnlogit_cli.data.layout.shuffling import reordered, reordered_cases, slot_order
from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.spec.checks.consistency import unknown
from nnlogit_cli.spec.checks.unlabelled import display_name
from nnlogit_cli.study.commands.fit import Fitted
from nnlogit_cli.study.results.advice import compared_utilities
from nnlogit_cli.study.results.fit import CurvePoint
from nnlogit_cli.study.study import Study
from nnlogit_cli.text import header_key, suggest

_MAX_CASES = 20_000  # a figure shows two digits, so a sample gives it
# A response curve averages over as many cases as this many values hold, within the two limits.
_CURVE_VALUES = 300_000
_MIN_CURVE_CASES = 200
_MAX_CURVE_CASES = 1000
_ROUGH_CURVE_POINTS = 5  # enough to rank the variables by their effects
# What a figure has room for.
_DEFAULT_AXES = 6
_MAX_AXES = 12
_MAX_MODELS = 9


@dataclass(frozen=True)
class View:
    """The alternative whose probability the figures show, and the variables on their axes."""

    dataset: Dataset  # the training cases that offer it, or a sample of them
    alternative: int  # its row in those cases
    name: str
    axes: list[Axis]
    has_named_axes: bool  # the user named them, so all are drawn and in that order


@dataclass(frozen=True)
class Calibrations:
    """Each model's predicted probabilities against the observed frequencies."""

    is_held_out: bool
    cases: int
    models: dict[str, Calibration]


@dataclass(frozen=True)
class FigureData:
    """What the figures need beyond the result of the fit."""

    models: list[str]
    left_out: list[str]  # the models that there is no room for
    alternative: str
    cases: int
    is_sample: bool
    shares: list[Curve]  # observed and predicted, along each axis
    responses: list[Curve]  # the mean probability when all cases take each value of an axis
    surface: Surface | None
    calibration: Calibrations
    linear_coefficients: dict[
        str, dict[str, float]
    ]  # the coefficients of linear models with no mixture
    utilities: dict[str, list[UtilityCurve]]  # by alternative, where a model was improved


def choose_view(study: Study, variables: Sequence[str], alternative: str | None) -> View:
    """Return the view of these variables and this alternative, with defaults for either.

    The default variables are those that vary and that the alternative's own utility reads.
    """
    dataset, j, name = _cases_offering(study, alternative)
    later_slots = np.flatnonzero(dataset.data.is_slot)[1:].tolist()  # the first stands for all
    all_axes = [axis for axis in curves.find_axes(dataset) if axis.row not in later_slots]
    if len(variables) > _MAX_AXES:
        raise InputError(f"--variables: the figures have room for {_MAX_AXES}. Name fewer.")
    for variable in variables:
        if file := dataset.looked_up_in(variable):
            raise InputError(f"--variables: {key_has_no_effect(variable, file)}")
    if variables:
        axes = list(dict.fromkeys(_named_axis(v, all_axes, dataset, j) for v in variables))
    else:
        axes = [axis for axis in all_axes if _enters_utility(axis, j) and _varies(axis, dataset, j)]
        axes = axes or [axis for axis in all_axes if _varies(axis, dataset, j)]
    return View(dataset, j, name, axes, has_named_axes=bool(variables))


def _sample_of(study: Study, rows: Bools) -> Ints:
    cases = np.flatnonzero(rows)
    return cases[study.dataset.data[cases].subsample_rows(_MAX_CASES)]


def _alternative_row(study: Study, alternative: str | None) -> int:
    """Return the row of the named alternative, or the first slot if any are unlabelled.

    Otherwise it is, of two alternatives, the one that is not the base; of more, the most chosen.
    """
    data = study.dataset.data
    if alternative in data.alternatives:
        return data.alternatives.index(alternative)
    if data.is_slot.any():
        return int(data.is_slot.argmax())
    if len(data.alternatives) == 2:
        return 1 - study.requests[0].base
    return int(np.bincount(data.choice, data.weight).argmax())


def _cases_offering(study: Study, alternative: str | None) -> tuple[Dataset, int, str]:
    """Return a sample of the training cases that offer an alternative, its row, and its name.

    Slots are put in a random order, except that the named alternative is moved to the first.
    """
    data = study.dataset.data
    known = () if study.dataset.spec.is_unlabelled else data.alternative_of_cell.names
    if alternative:
        refuse(list(unknown("--alternative", [alternative], "alternative", known)))
    j = _alternative_row(study, alternative)
    name = alternative or display_name(data.alternatives[j])
    # The cells of the (J, N) arrays that hold the alternative, or else any slot.
    cells = (
        data.alternative_of_cell.rows(known.index(alternative))
        if alternative
        else data.is_slot[:, None]
    )
    is_offered = (cells & data.available).any(axis=0) if data.is_slot[j] else data.available[j]
    rows = study.training & is_offered & (data.weight > 0)
    if not rows.any():
        raise InputError(f"--alternative: {name} is available in no training case.")
    cases = _sample_of(study, rows)
    dataset = study.dataset[cases]
    if data.is_slot[j]:
        priority = stream(dataset.spec.seed, "places").random(dataset.data.available.shape)
        if alternative:
            priority -= cells[:, cases]
        order = slot_order(dataset.data, priority)
        dataset = replace(
            dataset,
            data=reordered(dataset.data, order),
            cases=reordered_cases(dataset.cases, order),
        )
    return dataset, j, name


def _enters_utility(axis: Axis, j: int) -> bool:
    return any(formula.alternative in (j, None) for formula in axis.readers)


def _varies(axis: Axis, dataset: Dataset, j: int) -> bool:
    column = axis.column(dataset)[curves.relevant_cases(dataset, j, axis)]
    return bool(column.numbers.size) and not column.same_as(column[:1]).all()


def _named_axis(name: str, axes: list[Axis], dataset: Dataset, j: int) -> Axis:
    """Return the axis of a column, of `column[alternative]` in long data, or of a variable."""
    key = header_key(name)
    matches = (
        [axis for axis in axes if name == axis.label]
        or [axis for axis in axes if key in map(header_key, (axis.label, *axis.names))]
        or [axis for axis in axes if any(name == f.variable for f in axis.readers)]
    )
    if not matches:
        known = [axis.label for axis in axes] + [f.variable for axis in axes for f in axis.readers]
        raise InputError(f"--variables: no variable reads a column {name}. {suggest(name, known)}")
    matches = [axis for axis in matches if _enters_utility(axis, j)] or matches
    for axis in matches:
        if _varies(axis, dataset, j):
            return axis
    alternative = display_name(dataset.data.alternatives[j])
    raise InputError(
        f"--variables: {matches[0].label} has one value where {alternative} is available, so it "
        "has no curve. Name another, or another --alternative."
    )


def figure_numbers(fitted: Fitted, view: View) -> FigureData | None:
    """Return the numbers behind the figures, or None if no model has an estimate."""
    fits = _fits_to_draw(fitted)
    if not fits:
        return None
    dataset = view.dataset
    j = view.alternative
    axes = _axes_to_draw(fits, view)
    probabilities = {
        name: fit.model.probabilities(fit.theta, dataset.data)[j] for name, fit in fits.items()
    }
    coefficients = {name: _linear_coefficients(fit) for name, fit in fits.items()}
    return FigureData(
        models=list(fits),
        left_out=[name for name in fitted.fits if name not in fits],
        alternative=view.name,
        cases=dataset.data.n,
        is_sample=len(dataset) == _MAX_CASES,
        shares=[curves.share_curve(probabilities, dataset, j, axis) for axis in axes],
        responses=_responses(fits, view, axes),
        surface=_surface(fits, view, axes, fitted.study.requests[0].base),
        calibration=_calibration(fitted, fits, j),
        linear_coefficients={name: values for name, values in coefficients.items() if values},
        utilities=compared_utilities(fitted),
    )


def response_curves(fitted: Fitted, view: View) -> list[CurvePoint]:
    """Return the points of every model's response curves, as rows of a table."""
    if not fitted.fits:
        return []
    return [
        CurvePoint(
            model=model,
            alternative=view.name,
            variable=curve.variable,
            value=None if isinstance(value, str) else value,
            level=value if isinstance(value, str) else None,
            probability=probabilities[point],
            low=curve.bands[model].low[point] if model in curve.bands else None,
            high=curve.bands[model].high[point] if model in curve.bands else None,
        )
        for curve in _responses(fitted.fits_with_intervals, view, _axes_to_draw(fitted.fits, view))
        for model, probabilities in curve.models.items()
        for point, value in enumerate(curve.values)
    ]


def _fits_to_draw(fitted: Fitted) -> Fits:
    """Return the first fits, as many as a figure can tell apart, and always the best."""
    best_first = sorted(fitted.fits, key=lambda name: name != fitted.result.best)
    fits = fitted.fits_with_intervals
    return {name: fit for name, fit in fits.items() if name in best_first[:_MAX_MODELS]}


def _axes_to_draw(fits: Fits, view: View) -> list[Axis]:
    """Return the axes that move some model's probability most, unless the user named them."""
    if view.has_named_axes or len(view.axes) <= 2:  # a surface has room for two
        return view.axes
    responses = _responses(fits, view, view.axes, is_rough=True)
    effects = {
        axis: max(np.nan_to_num(np.ptp(probabilities)) for probabilities in curve.models.values())
        for axis, curve in zip(view.axes, responses, strict=True)
    }
    return sorted(effects, key=lambda axis: -effects[axis])[:_DEFAULT_AXES]


def _responses(fits: Fits, view: View, axes: Sequence[Axis], is_rough: bool = False) -> list[Curve]:
    """Return a response curve for each axis. A rough one has few points and no confidence band."""
    if is_rough:
        cases = _MIN_CURVE_CASES
        points = _ROUGH_CURVE_POINTS
    else:
        width = max(1, *(fit.model.width for fit in fits.values()))
        cases = int(np.clip(_CURVE_VALUES // width, _MIN_CURVE_CASES, _MAX_CURVE_CASES))
        points = curves.POINTS

    def response(axis: Axis) -> Curve:
        random = stream(view.dataset.spec.seed, "curves")
        j = view.alternative
        return curves.response_curve(
            fits, view.dataset, j, axis, cases, random, points, not is_rough
        )

    return [response(axis) for axis in axes]


def _linear_coefficients(fit: Fit) -> dict[str, float]:
    utility = fit.model.utility
    if not utility.is_linear or fit.model.mixture:
        return {}
    estimates = utility.describe(fit.theta[fit.model.utility_part])
    return {name: value for name, value in estimates.items() if name not in fit.not_estimable}


def _surface(fits: Fits, view: View, axes: list[Axis], base: int) -> Surface | None:
    """Return the surface over the first two numeric axes, if they vary together.

    The alternative is set against the base, or else the most chosen of those offered beside it.
    """
    dataset = view.dataset
    j = view.alternative
    numeric = [axis for axis in axes if not axis.is_category]
    if not view.has_named_axes:  # dummies go last
        numeric.sort(key=lambda axis: len(np.unique(axis.column(dataset).numbers)) <= 2)
    pair = numeric[:2]
    cases = dataset[curves.relevant_cases(dataset, j, *pair)]
    if not (pair and all(_varies(axis, cases, j) for axis in pair)):
        return None
    rivals = [k for k in np.flatnonzero(cases.data.available.any(axis=1)).tolist() if k != j]
    times_chosen = cases.data.chosen() @ cases.data.weight
    rivals.sort(key=lambda k: (k != base, -times_chosen[k]))
    return curves.surface(fits, cases, j, rivals[0], pair) if rivals else None


def _calibration(fitted: Fitted, fits: Fits, j: int) -> Calibrations:
    """Return the calibration on held-out cases or, if no model was tested, on the training rows."""
    study = fitted.study
    folds_by_model = {name: fitted.held_out[name] for name in fits if name in fitted.held_out}
    is_held_out = bool(folds_by_model)
    if is_held_out:
        rows = np.any(study.split.held_out, axis=0)
    else:
        rows = study.training
        folds_by_model = {name: [(rows, fit)] for name, fit in fits.items()}
    cases = _sample_of(study, rows)
    data = study.dataset.data[cases]
    models = {}
    for name, folds in folds_by_model.items():
        probabilities = np.zeros(data.available.shape)
        for fold_rows, fit in folds:
            in_fold = np.flatnonzero(fold_rows[cases])
            if len(in_fold):
                probabilities[:, in_fold] = fit.model.probabilities(fit.theta, data[in_fold])
        models[name] = curves.calibration(probabilities, data, j)
    return Calibrations(is_held_out, data.n, models)

"""Works out one model's figure for each answer: its ratios, forecasts and own elasticities."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nnlogit_cli.analysis.answers.results import Figure
from nnlogit_cli.analysis.elasticities.columns import ColumnChange, find_changes
from nnlogit_cli.analysis.elasticities.elasticities import elasticities
from nnlogit_cli.analysis.forecasts.calibration import calibrate
from nnlogit_cli.analysis.forecasts.consistency import reads_rivals
from nnlogit_cli.analysis.forecasts.forecasts import Forecast, Forecaster
from nnlogit_cli.analysis.ratios.results import UNBOUNDED, RatioResult, ratios_of_classes
from nnlogit_cli.data.changes.scenarios import ScenarioData, checked_scenarios
from nnlogit_cli.data.choice_data import ChoiceData
from nnlogit_cli.data.dataset import Dataset
from nnlogit_cli.data.totals import amounts, population
from nnlogit_cli.estimation.result import Fit
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.study.results.forecast_rows import ForecastModel, forecast_rows
from nnlogit_cli.study.results.substitutes import with_substitutes
from nnlogit_cli.study.study import Study

Figures = dict[str, Figure]  # by name


def ratio_figures(rows: Sequence[RatioResult], spec: Spec) -> Figures:
    """Return the overall value of each ratio and willingness to pay.

    Over latent classes that is the mean, where there is one, since the median is one class's.
    """
    of_classes = ratios_of_classes(rows)
    figures = {}
    for row in rows:
        if not row.is_overall:
            continue
        if row.name in of_classes and row.mean is not None:
            row = replace(
                row,
                estimate=row.mean,
                low=row.mean_low,
                high=row.mean_high,
                interval="delta method",
            )
        ratio = spec.ratios.get(row.name)
        low, high = _or_nan(row.low), _or_nan(row.high)
        if row.interval == UNBOUNDED:
            low, high = -math.inf, math.inf
        figures[row.name] = Figure(
            row.name,
            "ratio",
            row.estimate,
            low,
            high,
            row.interval,
            expected_sign=row.expected_sign,
            attributes=(ratio.per, ratio.variable) if ratio else (),
        )
    return figures


def _or_nan(value: float | None) -> float:
    return math.nan if value is None else value


@dataclass(frozen=True)
class Questions:
    """The scenarios and signed attributes of a study, made ready for any of its fits."""

    study: Study

    def figures(self, fit: Fit) -> Figures:
        """Return the fit's forecasts and own elasticities, with any intervals of its own."""
        fit = replace(fit, flexible=None)
        figures = [*self._forecast_figures(fit), *self._elasticity_figures(fit)]
        return {figure.name: figure for figure in figures if math.isfinite(figure.estimate)}

    @cached_property
    def _signs(self) -> Mapping[str, int]:
        """The attributes' signs, with those that follow from the signs of columns."""
        return self.study.requests[0].signs

    @cached_property
    def forecasts(self) -> list[Forecast]:
        """The cases before and after each scenario. Of a sweep, only the two ends are taken."""
        study = self.study
        spec = study.dataset.spec
        if not spec.scenarios:
            return []
        dataset, _ = population(study.dataset, study.summed_rows(for_totals=bool(spec.totals)))
        base_amounts = amounts(spec, dataset.cases, dataset.data)
        no_segments = np.zeros(len(dataset), dtype=int)
        return [
            Forecast(dataset, changed, no_segments, 0, (base_amounts, changed.amounts(spec)))
            for changed in checked_scenarios(dataset, spec.scenarios)
            if _is_whole_or_an_end(changed, spec)
        ]

    @cached_property
    def _causes(self) -> list[Figure]:
        return [
            _what_changes(forecast.dataset.data, forecast.scenario_data, self._signs)
            for forecast in self.forecasts
        ]

    def _forecast_figures(self, fit: Fit) -> Iterator[Figure]:
        for forecast, cause in zip(self.forecasts, self._causes, strict=True):
            dataset, changed = forecast.dataset, forecast.scenario_data
            # A flexible logit's rivals stand for unknown substitution, so they serve a new one too.
            is_flexible = fit.model.utility.family == "flexible"
            if changed.added and reads_rivals(fit, dataset) and not is_flexible:
                continue
            forecaster = Forecaster(fit, calibrate(fit, dataset, None), None, is_calibrated=False)
            model = ForecastModel("", forecaster)
            [rows] = with_substitutes(model, forecast, list(forecast_rows(model, forecast)))
            for share in rows.shares:
                is_changed = share.alternative == cause.alternative
                yield replace(
                    cause,
                    name=f"{changed.name}[{share.alternative}]",
                    estimate=share.change,
                    low=share.change_low,
                    high=share.change_high,
                    interval=share.interval,
                    base=share.base_share,
                    as_substitute=share.substitute_change,
                    expected_sign=cause.expected_sign if is_changed else 0,
                )
            for total in rows.totals:
                yield replace(
                    cause,
                    name=f"{changed.name}[{total.name}]",
                    kind="total",
                    estimate=total.change,
                    low=total.change_low,
                    high=total.change_high,
                    interval=total.interval,
                    base=total.base_total,
                    as_substitute=total.substitute_change,
                    expected_sign=0,
                )

    @cached_property
    def _population(self) -> Dataset:
        return population(self.study.dataset, self.study.summed_rows())[0]

    @cached_property
    def _signed_changes(self) -> list[ColumnChange]:
        """A small rise in each alternative's own columns that a signed attribute reads."""
        if not self.study.dataset.spec.signs:
            return []
        return [
            change
            for change in find_changes(self.study.dataset, ())
            if not (change.is_shared or change.levels)
            if change.sign or any(self._signs.get(name) for name in self._attributes_of(change))
        ]

    @cached_property
    def _attributes_by_column(self) -> dict[str, list[str]]:
        by_column = defaultdict(list)
        for formula in self.study.dataset.formulas.attributes:
            for column in formula.expression.smooth_columns:
                by_column[column].append(formula.variable)
        return by_column

    def _attributes_of(self, change: ColumnChange) -> list[str]:
        by_column = self._attributes_by_column
        return list(dict.fromkeys(name for column in change.names for name in by_column[column]))

    def _name_of(self, change: ColumnChange) -> str:
        """Return the signed attribute that a column is the one source of, or else the column."""
        of_same_alternative = [
            other for other in self._signed_changes if set(other.owners) & set(change.owners)
        ]
        for attribute in self._attributes_of(change):
            sources = [
                other for other in of_same_alternative if attribute in self._attributes_of(other)
            ]
            if attribute in self.study.dataset.spec.signs and sources == [change]:
                return attribute
        return change.names[0]

    def _elasticity_figures(self, fit: Fit) -> Iterator[Figure]:
        changes = self._signed_changes
        if not changes:
            return
        change_of = {change.names[0]: change for change in changes}
        name_of = {column: self._name_of(change) for column, change in change_of.items()}
        for row in elasticities(fit, self._population, changes, [], ("", None), own_only=True):
            if row.changed == row.share and row.elasticity and row.expected_sign:
                yield Figure(
                    f"elasticity[{name_of[row.column]},{row.share}]",
                    "elasticity",
                    row.elasticity,
                    _or_nan(row.elasticity_low),
                    _or_nan(row.elasticity_high),
                    row.interval,
                    expected_sign=row.expected_sign,
                    attributes=tuple(self._attributes_of(change_of[row.column])),
                    alternative=row.share,
                )


def _is_whole_or_an_end(changed: ScenarioData, spec: Spec) -> bool:
    if not changed.sweep:
        return True
    name, value = changed.sweep
    [sweep] = spec.scenarios[name].sweep.values()
    return value in (sweep.start, sweep.to)


def _what_changes(before: ChoiceData, changed: ScenarioData, signs: Mapping[str, int]) -> Figure:
    """Return a blank figure with the attributes that a scenario changes.

    If they are all one alternative's and nothing else changes, it names that alternative. If their
    signs then agree, it has the direction in which that alternative's share must go.
    """
    after = changed.data
    differences = after.x - before.x
    rows = np.flatnonzero(differences.any(axis=(1, 2))).tolist()
    attributes = tuple(dict.fromkeys(before.attributes[a].variable for a in rows))
    figure = Figure("", "share", math.nan, scenario=changed.name, attributes=attributes)
    names = before.reported_groups
    sizes = np.abs(differences).sum(axis=0)
    owners = np.flatnonzero(names.sums(sizes, np.ones(len(before))))
    is_all_else_equal = np.array_equal(before.available, changed.available) and np.array_equal(
        before.z, after.z
    )
    if len(owners) != 1 or not is_all_else_equal:
        return figure
    directions = set()
    for a in rows:
        sign = signs.get(before.attributes[a].name, 0)
        directions.update(np.unique(sign * np.sign(differences[a][differences[a] != 0])).tolist())
    expected_sign = int(directions.pop()) if len(directions) == 1 else 0
    return replace(figure, alternative=names.names[owners[0]], expected_sign=expected_sign)

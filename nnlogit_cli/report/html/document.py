"""Chooses the report's content and its order: the answer, then the evidence, then the detail."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from nnlogit_cli.analysis.model_result import ModelResult
from nnlogit_cli.data.groups import MANY_ALTERNATIVES
from nnlogit_cli.files import bundled
from nnlogit_cli.report import output
from nnlogit_cli.report.figures import fit_charts, sweep_charts
from nnlogit_cli.report.figures.canvas import Chart
from nnlogit_cli.report.html import narrative
from nnlogit_cli.report.html.blocks import (
    Block,
    Code,
    Heading,
    Section,
    folded_if_long,
    retitled_under,
    section,
    without_model_column,
    without_zero_rows,
)
from nnlogit_cli.report.table import Table
from nnlogit_cli.report.tables.check import ranges_table, utility_equations
from nnlogit_cli.report.tables.coefficients import side_by_side_if_several
from nnlogit_cli.report.tables.conjoint import flags_table, part_worth_tables
from nnlogit_cli.report.tables.fit import parameter_tables, success_tables
from nnlogit_cli.report.tables.ratios import ratio_tables
from nnlogit_cli.spec.editing import dump
from nnlogit_cli.spec.settings import Scenario
from nnlogit_cli.study.commands.report import Findings
from nnlogit_cli.study.results.fit import FitResult
from nnlogit_cli.study.results.header import CommandResult
from nnlogit_cli.study.results.scenario import ScenarioResult
from nnlogit_cli.text import listing

# The tables of `compare` whose content other sections show. The rest are the evidence.
_RATIO_TABLES = ("ratios", "importance", "items")
_SHOWN_ELSEWHERE = {"verdict", "intervals", "steps", "answers", *_RATIO_TABLES}
_OPTIONS_NOTE = (
    "Where a note names an option, JSON or CSV, it means those of the commands that print the "
    "same table: check, fit, compare, elasticities, scenario and transfer."
)


@dataclass(frozen=True)
class Document:
    """Arranges a study's findings as the sections of the report."""

    findings: Findings

    def sections(self) -> list[Section]:
        """Return the sections that have any content, in order."""
        result = self._comparison
        overview = self.findings.overview
        data: list[Block] = [
            narrative.describe_sample(result, overview),
            narrative.observed_shares_table(overview),
        ]
        best_name = result.best or "none to trust"
        verdict = [result.verdict.reason] if result.verdict else []
        problems = _without_install_path(self.findings.problems)
        advice = self._search_steps() if self._recommends_search_terms else ()
        sections = [
            section("question", "The question", narrative.describe_question(result, overview)),
            section("data", "The data", data),
            section(
                "verdict", f"Verdict: {best_name}", verdict, "box" if self._best else "box bad"
            ),
            section("problems", "No estimate, or not converged", problems, "box bad"),
            section("notes", "Notes", _without_install_path(self.findings.notes), "box plain"),
            section("answers", "The answers", self._answers()),
            section("model", f"The recommended model: {best_name}", self._recommended_model()),
            section("forecasts", "Forecasts", self._forecasts()),
            section("advice", "A plain logit to write", advice),
            section("evidence", "The evidence", self._evidence()),
            section("transfer", "Transfer between segments", self._transfer()),
            section("detail", "The detail", self._detail()),
        ]
        return [candidate for candidate in sections if candidate.blocks]

    @property
    def _comparison(self) -> FitResult:
        return self.findings.fitted.result

    @cached_property
    def _comparison_tables(self) -> list[Table]:
        return _tables_without_heading(self._comparison)

    @property
    def _best(self) -> ModelResult | None:
        result = self._comparison
        return next((model for model in result.models if model.name == result.best), None)

    @property
    def _best_is_network(self) -> bool:
        return self._comparison.best in self.findings.overview.networks

    @property
    def _recommends_search_terms(self) -> bool:
        """Whether a search found terms, and the best model is a network or has those terms."""
        improvement = self._comparison.improvement
        if not (improvement and improvement.steps):
            return False
        return improvement.improved == self._comparison.best or self._best_is_network

    def _charts(self, *sections: str, only_model: str | None = None) -> list[Chart]:
        """Return the charts that belong to these sections, of all the models or of one."""
        result = self._comparison
        if only_model is not None:
            result = replace(result, models=[m for m in result.models if m.name == only_model])
        charts = fit_charts(result, self.findings.figures)
        return [chart for name in sections for chart in charts if chart.section == name]

    def _answers(self) -> Iterator[Block]:
        yield from self._charts("answers")
        yield from folded_if_long(_select(self._comparison_tables, "answers"))

    def _recommended_model(self) -> Iterator[Block]:
        model = self._best
        if not model:
            return
        yield " ".join([narrative.describe_model(model), *model.notes])
        if self._best_is_network:
            yield "Its weights say little one by one, so it is described by what it does."
            yield from self._charts("responses")
        elif _has_many_constants(model):
            yield "Its many constants are in the detail."
            yield from folded_if_long(parameter_tables(_without_constants(model), self._comparison))
        else:
            yield from folded_if_long(parameter_tables(model, self._comparison))
        ratios = ratio_tables([model], self._comparison.header.ratios)
        yield from folded_if_long(without_model_column(table, model.name) for table in ratios)
        yield from self._charts("part_worths", only_model=model.name)
        if model.importance:
            yield section("", "Part-worths as numbers", part_worth_tables([model]))
        if model.flags:
            yield flags_table([model])
        yield from folded_if_long(self._best_model_effects)

    @cached_property
    def _best_model_effects(self) -> list[Table]:
        """The best model's direct effects or, if it has none, the effects of characteristics."""
        result = self.findings.elasticities
        if not result:
            return []
        rows = [row for row in result.elasticities if row.model == self._comparison.best]
        kind = "direct" if any(row.kind == "direct" for row in rows) else "shared"
        result = replace(result, elasticities=[row for row in rows if row.kind == kind])
        tables = _select(_tables_without_heading(result), "direct", "cross", "discrete")
        return [without_zero_rows(table) for table in tables]

    def _forecasts(self) -> Iterator[Block]:
        forecasts = self.findings.scenarios
        if not (forecasts and self._best):
            return
        models = self.findings.forecasting_models
        scenarios = self.findings.overview.spec.scenarios
        others = "".join(f", and of {name}, which predicts shares better" for name in models[1:])
        yield f"These are the forecasts of {models[0]}{others}."
        for name, scenario in scenarios.items():
            yield from self._scenario(name, scenario, forecasts.narrowed(models, [name]))
        for table in _tables_without_heading(forecasts.narrowed(models, scenarios)):
            if not table.header:  # a paragraph on why there is no surplus
                yield table

    def _scenario(self, name: str, scenario: Scenario, forecast: ScenarioResult) -> Iterator[Block]:
        """Yield what one scenario changes, and its forecast by the recommended models."""
        heading = f"Scenario {name}"
        yield Heading(heading)
        yield narrative.describe_scenario(scenario)
        best_name = self.findings.forecasting_models[0]
        tables = [
            retitled_under(heading, without_model_column(table, best_name))
            for table in _tables_without_heading(forecast)
            if table.rows
        ]
        if not tables:
            yield "There is no forecast for it."
        elif scenario.sweep:
            yield from _select(tables, "optima")
            for chart in sweep_charts(forecast, self._comparison):
                yield replace(chart, title=f"By {forecast.swept_variables[name]}")
            yield section("", "Each step", _select(tables, "sweeps", "totals", "ranges", "welfare"))
        else:
            yield from folded_if_long(tables)

    def _search_steps(self) -> Iterator[Block]:
        yield from _select(self._comparison_tables, "steps")
        improvement = self._comparison.improvement
        if improvement and improvement.steps and improvement.entry:
            yield (
                "The logit with these terms, to paste among the spec's models. They were chosen on "
                "these data, which flatters their t-ratios."
            )
            yield Code(dump({f"{improvement.improved}_written": improvement.entry}))

    def _evidence(self) -> Iterator[Block]:
        if self.findings.fitted.fits:
            yield "How well each model fits, predicts and behaves, on which the verdict rests."
        yield from (t for t in self._comparison_tables if t.name not in _SHOWN_ELSEWHERE)
        yield from self._charts("comparison", "shares")

    def _transfer(self) -> Iterator[Block]:
        if transfer := self.findings.transfer:
            yield f"Held out: {transfer.header.split}."
            yield from _tables_without_heading(transfer)

    def _detail(self) -> Iterator[Block]:
        """Yield folded sections of everything that the sections above leave out."""
        findings = self.findings
        models = [model for model in self._comparison.models if model.converged]
        yield _OPTIONS_NOTE
        yield section("variables", "Variables and utilities", self._variables())
        yield from self._other_estimates(models)
        if any(model is not self._best for model in models):
            title = "The models side by side" if len(models) > 1 else "Ratios"
            yield section("side-by-side", title, self._side_by_side(models))
        if not self._recommends_search_terms:
            yield section("steps", "The search for plain terms", self._search_steps())
        if findings.elasticities:
            effects = map(without_zero_rows, _tables_without_heading(findings.elasticities))
            not_yet_shown = [table for table in effects if table not in self._best_model_effects]
            yield section("elasticities", "Elasticities and marginal effects", not_yet_shown)
        if findings.scenarios and any(
            model.name not in findings.forecasting_models for model in models
        ):
            tables = _tables_without_heading(findings.scenarios)
            charts = [] if self._best else sweep_charts(findings.scenarios)
            yield section("scenario", "The forecasts of every model", [*tables, *charts])
        yield section("curves", "Response curves", self._other_curves())
        successes = [table for model in models for table in success_tables(model)]
        yield section("success", "Prediction success", successes)
        yield section("search", "How the networks were trained", self._charts("search"))

    def _variables(self) -> Iterator[Block]:
        """Yield the variables' ranges, and the utilities, once for the models that share them."""
        overview = self.findings.overview
        yield ranges_table(overview.ranges, self._comparison.header)
        models_by_equations: dict[tuple[str, ...], list[str]] = {}
        for model, utilities in overview.utilities.items():
            equations = tuple(utility_equations(utilities))
            models_by_equations.setdefault(equations, []).append(model)
        for equations, models in models_by_equations.items():
            yield Table("utilities", f"Utilities of {listing(models)}", notes=equations)

    def _other_estimates(self, models: list[ModelResult]) -> Iterator[Section]:
        """Yield each model's estimates, unless they appear in full as the recommended model's."""
        for model in models:
            if model is self._best and not (self._best_is_network or _has_many_constants(model)):
                continue
            tables = parameter_tables(model, self._comparison)
            diagrams = self._charts(f"of {model.name}")
            yield section("", f"Estimates of {model.name}", [*tables, *diagrams])

    def _side_by_side(self, models: list[ModelResult]) -> Iterator[Block]:
        yield from side_by_side_if_several(models)
        yield from _select(self._comparison_tables, *_RATIO_TABLES)

    def _other_curves(self) -> list[Chart]:
        """Return the charts of curves that do not appear under the recommended model."""
        sections = []
        if not self._best_is_network:
            sections.append("responses")
        if not self._best:
            sections.append("part_worths")
        if self.findings.overview.has_nonlinear_utility:
            sections += ["utilities", "surfaces"]
        return self._charts(*sections)


def _without_constants(model: ModelResult) -> ModelResult:
    others = [c for c in model.coefficients if not c.name.startswith("asc[")]
    return replace(model, coefficients=others)


def _has_many_constants(model: ModelResult) -> bool:
    """Return whether a model has other coefficients that its constants would bury in a table."""
    others = len(_without_constants(model).coefficients)
    return others > 0 and len(model.coefficients) - others > MANY_ALTERNATIVES


def _without_install_path(messages: list[str]) -> list[str]:
    """Remove the folder in which nnlogit is installed, which a bundled spec's messages name."""
    return [message.replace(f"{bundled('configs')}{os.sep}", "") for message in messages]


def _tables_without_heading(result: CommandResult) -> list[Table]:
    return output.tables(result)[1:]


def _select(tables: Iterable[Table], *names: str) -> list[Table]:
    return [table for table in tables if table.name in names]

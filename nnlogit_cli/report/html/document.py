"""The order of the report: the answer, then the evidence, then the detail."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from nnlogit_cli.analysis.model_result import ModelResult
from nnlogit_cli.data.groups import MANY
from nnlogit_cli.files import bundled
from nnlogit_cli.report import figures, output
from nnlogit_cli.report.figures.canvas import Chart
from nnlogit_cli.report.html import narrative
from nnlogit_cli.report.html.blocks import (
    Block,
    Code,
    Heading,
    Part,
    folded_if_long,
    part,
    under,
    without_model,
    without_zeros,
)
from nnlogit_cli.report.table import Table
from nnlogit_cli.report.tables import check as check_tables
from nnlogit_cli.report.tables import coefficients as coefficient_tables
from nnlogit_cli.report.tables import fit as fit_tables
from nnlogit_cli.report.tables import ratios as ratio_tables
from nnlogit_cli.spec.editing import dump
from nnlogit_cli.study.commands.report import Findings
from nnlogit_cli.study.results.fit import FitResult
from nnlogit_cli.study.results.header import CommandResult
from nnlogit_cli.text import listing

# The tables of `compare` that have a place outside the evidence.
_PLACED = {"verdict", "ratios", "importance", "intervals", "steps", "bends"}
_OPTIONS = (
    "Where a note names an option, JSON or CSV, it means those of the commands that print the "
    "same table: check, fit, compare, elasticities, scenario and transfer."
)


@dataclass(frozen=True)
class Document:
    findings: Findings

    def sections(self) -> list[Part]:
        result, overview = self.result, self.findings.overview
        data: list[Block] = [
            narrative.sample(result, overview),
            narrative.observed_shares(overview),
        ]
        title, reason = result.best or "none to trust", result.verdict and result.verdict.reason
        sections = [
            part("question", "The question", narrative.question(result, overview)),
            part("data", "The data", data),
            part("verdict", f"Verdict: {title}", [reason or ""], "box" + " bad" * (not self.best)),
            part(
                "problems",
                "No estimate, or not converged",
                _messages(self.findings.problems),
                "box bad",
            ),
            part("notes", "Notes", _messages(self.findings.notes), "box plain"),
            part("model", f"The recommended model: {title}", self._recommended()),
            part("forecasts", "Forecasts", self._forecasts()),
            part("advice", "A plain logit to write", self._steps() if self._is_advised else ()),
            part("evidence", "The evidence", self._evidence()),
            part("transfer", "Transfer between segments", self._transfer()),
            part("detail", "The detail", self._detail()),
        ]
        return [section for section in sections if section.blocks]

    @property
    def result(self) -> FitResult:
        return self.findings.fitted.result

    @property
    def best(self) -> ModelResult | None:
        return next((m for m in self.result.models if m.name == self.result.best), None)

    @property
    def _is_network(self) -> bool:
        return self.result.best in self.findings.overview.networks

    @property
    def _is_advised(self) -> bool:
        """The verdict speaks for the terms that a search found."""
        found = self.result.improvement
        return bool(
            found and found.steps and (found.improved == self.result.best or self._is_network)
        )

    @cached_property
    def _compared(self) -> list[Table]:
        return _tables(self.result)

    def _figures(self, *sections: str, of: str | None = None) -> list[Chart]:
        """Of all the models, unless `of` names one."""
        models = [model for model in self.result.models if of in (None, model.name)]
        charts = figures.charts(replace(self.result, models=models), self.findings.figures)
        return [chart for section in sections for chart in charts if chart.section == section]

    def _recommended(self) -> Iterator[Block]:
        if not (model := self.best):
            return
        yield " ".join([narrative.model_summary(model), *model.notes])
        if self._is_network:
            yield "Its weights say little one by one, so it is described by what it does."
            yield from self._figures("responses")
            yield from map(without_zeros, _named(self._compared, "bends"))
        else:
            if (brief := _less_many_constants(model)) is not model:
                yield "Its many constants are in the detail."
            yield from folded_if_long(fit_tables.parameters(brief, self.result))
        ratios = ratio_tables.tables([model], self.result.header.ratios)
        yield from folded_if_long(without_model(table, model.name) for table in ratios)
        yield from self._figures("part_worths", of=model.name)
        yield from folded_if_long(self._own_effects)

    @cached_property
    def _own_effects(self) -> list[Table]:
        """The recommended model's direct effects; with none, those of the characteristics."""
        if not (found := self.findings.elasticities):
            return []
        rows = [row for row in found.elasticities if row.model == self.result.best]
        kind = "direct" if any(row.kind == "direct" for row in rows) else "shared"
        own = replace(found, elasticities=[row for row in rows if row.kind == kind])
        return [*map(without_zeros, _named(_tables(own), "direct", "cross", "discrete"))]

    def _forecasts(self) -> Iterator[Block]:
        found, models = self.findings.scenarios, self.findings.forecasters
        if not (found and self.best):
            return
        others = "".join(f", and of {name}, which predicts shares better" for name in models[1:])
        yield f"These are the forecasts of {models[0]}{others}."
        for name, scenario in self.findings.overview.spec.scenarios.items():
            heading, own = f"Scenario {name}", found.narrowed(models, [name])
            tables = [under(heading, without_model(t, models[0])) for t in _tables(own) if t.rows]
            yield from (Heading(heading), narrative.changes(scenario))
            if not tables:
                yield "There is no forecast for it."
            elif scenario.sweep:
                yield from _named(tables, "optima")
                yield from (
                    replace(chart, title=f"By {own.swept_variables[name]}")
                    for chart in figures.sweep_charts(own, self.result)
                )
                yield part("", "Each step", _named(tables, "sweeps", "totals", "welfare"))
            else:
                yield from folded_if_long(tables)
        every = _tables(found.narrowed(models, self.findings.overview.spec.scenarios))
        yield from (table for table in every if not table.header)  # why there is no surplus

    def _steps(self) -> Iterator[Block]:
        yield from _named(self._compared, "steps")
        found = self.result.improvement
        if found and found.steps and found.entry:
            yield (
                "The logit with these terms, to paste among the spec's models. They were chosen on "
                "these data, which flatters their t-ratios."
            )
            yield Code(dump({f"{found.improved}_written": found.entry}))

    def _evidence(self) -> Iterator[Block]:
        if self.findings.fitted.fits:
            yield "How well each model fits, predicts and behaves, on which the verdict rests."
        yield from (table for table in self._compared if table.name not in _PLACED)
        yield from self._figures("comparison", "shares")
        if not self._is_network:
            yield from map(without_zeros, _named(self._compared, "bends"))

    def _transfer(self) -> Iterator[Block]:
        if found := self.findings.transfer:
            yield f"Held out: {found.header.split}."
            yield from _tables(found)

    def _detail(self) -> Iterator[Block]:
        findings, result = self.findings, self.result
        models = [model for model in result.models if model.converged]
        yield _OPTIONS
        yield part("variables", "Variables and utilities", self._variables())
        for model in models:
            if model is self.best and not self._is_network and _less_many_constants(model) is model:
                continue
            tables, drawn = fit_tables.parameters(model, result), self._figures(f"of {model.name}")
            yield part("", f"Estimates of {model.name}", [*tables, *drawn])
        if any(model is not self.best for model in models):
            title = "The models side by side" if models[1:] else "Ratios"
            yield part("side-by-side", title, self._side_by_side(models))
        if not self._is_advised:
            yield part("steps", "The search for plain terms", self._steps())
        if findings.elasticities:
            effects = map(without_zeros, _tables(findings.elasticities))
            rest = (table for table in effects if table not in self._own_effects)
            yield part("elasticities", "Elasticities and marginal effects", rest)
        if findings.scenarios and any(m.name not in findings.forecasters for m in models):
            drawn = [] if self.best else figures.sweep_charts(findings.scenarios)
            title = "The forecasts of every model"
            yield part("scenario", title, [*_tables(findings.scenarios), *drawn])
        curves = ["responses"] * (not self._is_network) + ["part_worths"] * (not self.best)
        curves += ["utilities", "surfaces"] * findings.overview.is_curved
        yield part("curves", "Response curves", self._figures(*curves))
        successes = (table for model in models for table in fit_tables.success(model))
        yield part("success", "Prediction success", successes)
        yield part("search", "How the networks were trained", self._figures("search"))

    def _variables(self) -> Iterator[Block]:
        overview = self.findings.overview
        yield check_tables.variables(overview.ranges, self.result.header)
        models: dict[tuple[str, ...], list[str]] = {}
        for name, utilities in overview.utilities.items():
            models.setdefault(tuple(check_tables.equations(utilities)), []).append(name)
        for lines, names in models.items():
            yield Table("utilities", f"Utilities of {listing(names)}", notes=lines)

    def _side_by_side(self, models: list[ModelResult]) -> Iterator[Block]:
        yield from coefficient_tables.of_several_models(models)
        yield from _named(self._compared, "ratios", "importance")


def _less_many_constants(model: ModelResult) -> ModelResult:
    """The same model, unless they would bury its other coefficients."""
    rest = [c for c in model.coefficients if not c.name.startswith("asc[")]
    has_many = rest and len(model.coefficients) - len(rest) > MANY
    return replace(model, coefficients=rest) if has_many else model


def _messages(lines: list[str]) -> list[str]:
    """Without the place where nnlogit is installed, which a bundled spec's messages hold."""
    return [line.replace(f"{bundled('configs')}{os.sep}", "") for line in lines]


def _tables(result: CommandResult) -> list[Table]:
    """Less the heading."""
    return output.tables(result)[1:]


def _named(tables: Iterable[Table], *names: str) -> list[Table]:
    return [table for table in tables if table.name in names]

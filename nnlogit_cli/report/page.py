"""The report: one HTML page that needs no other file, and its figures as files."""

import base64
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from nnlogit_cli.errors import InputError
from nnlogit_cli.files import bundled, check_target, make_folder, write_atomically
from nnlogit_cli.report import figures, output
from nnlogit_cli.report.figures.canvas import Chart, image
from nnlogit_cli.report.table import Table
from nnlogit_cli.study.forecast_results import ScenarioResult
from nnlogit_cli.study.reporting import Findings
from nnlogit_cli.text import printable

_SECTIONS = {
    "comparison": "Comparison",
    "behaviour": "Behaviour",
    "fit": "Estimates",
    "networks": "Networks",
    "elasticities": "Elasticities",
    "scenario": "Scenarios",
    "transfer": "Transfer",
    "search": "Search",
}


@dataclass(frozen=True)
class _Section:
    id: str
    title: str
    lead: str | None
    tables: list[Table]
    figures: list[tuple[Chart, str]]  # each with its address


@dataclass(frozen=True)
class Page:
    findings: Findings
    command: str  # that makes it again
    notes: list[str] = field(default_factory=list)  # about the figures, once they are written

    @cached_property
    def charts(self) -> list[Chart]:
        result = self.findings.fitted.result
        made = figures.charts(result, self.findings.figures)
        for analysis in self.findings.analyses:
            if isinstance(analysis, ScenarioResult):
                made += figures.sweep_charts(analysis, result)
        return made

    @cached_property
    def _drawn(self) -> dict[str, Figure]:
        title = self.findings.fitted.result.header.title
        return {chart.name: chart.figure(title) for chart in self.charts}

    def html(self) -> str:
        result, provenance = self.findings.fitted.result, self.findings.provenance
        heading, *compared = output.tables(result)
        templates = Environment(
            loader=PackageLoader(__package__, "."),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.filters["text"] = printable
        spec = yaml.safe_dump(
            provenance.spec, sort_keys=False, allow_unicode=True, default_flow_style=None
        )
        return templates.get_template("page.html").render(
            vars(provenance),
            heading=heading,
            verdict=result.verdict,
            problems=_messages(self.findings.problems),
            notes=_messages(self.findings.notes),
            sections=list(self._sections([t for t in compared if t.name != "verdict"])),
            command=self.command,
            spec_lines=spec.splitlines(),
        )

    def _sections(self, compared: list[Table]) -> Iterator[_Section]:
        result = self.findings.fitted.result
        fit = output.tables(replace(result, header=replace(result.header, command="fit")))[1:]
        tables = {"comparison": compared, "fit": [table for table in fit if table not in compared]}
        splits = {}
        for analysis in self.findings.analyses:
            header = analysis.header
            tables[header.command], splits[header.command] = (
                output.tables(analysis)[1:],
                header.split,
            )
        for key, title in _SECTIONS.items():
            shown = [(c, self._address(c)) for c in self.charts if c.section == key]
            if shown or tables.get(key):
                lead = f"Held out: {splits[key]}." if key == "transfer" else None
                yield _Section(key, title, lead, tables.get(key, []), shown)

    def _address(self, chart: Chart) -> str:
        content = image(self._drawn[chart.name], "svg", self.notes)
        return f"data:image/svg+xml;base64,{base64.b64encode(content).decode()}"

    def write(self, path: Path | None, folder: Path | None, kind: str, inputs: list[Path]) -> None:
        """The page to `path` and each figure into `folder`. All are made before any is written."""
        files = {path: self.html().encode()} if path else {}
        if folder:
            for name, figure in self._drawn.items():
                if path and (folder / f"{name}.{kind}").resolve() == path.resolve():
                    raise InputError(f"{path} is also the name of a figure. Give the page another.")
                files[folder / f"{name}.{kind}"] = image(figure, kind, self.notes)
            make_folder(folder)
        _write_all(files, inputs)


def _messages(lines: list[str]) -> list[str]:
    """Without the place where nnlogit is installed, which a bundled spec's messages hold."""
    return [line.replace(f"{bundled('configs')}{os.sep}", "") for line in lines]


def check_folder(folder: Path) -> None:
    if not (folder if folder.exists() else folder.parent).is_dir():
        raise InputError(f"{folder} is not a folder, or has none above it. Give another path.")


def _write_all(files: dict[Path, bytes], inputs: Iterable[Path]) -> None:
    for path in files:
        check_target(path, inputs)
    for path, content in files.items():
        write_atomically(path, content)

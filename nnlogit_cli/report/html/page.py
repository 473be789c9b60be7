"""The report: one HTML page that needs no other file, and its figures as files."""

import base64
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from nnlogit_cli.errors import InputError
from nnlogit_cli.files import make_folder, write_all
from nnlogit_cli.report import figures
from nnlogit_cli.report.figures.canvas import Chart, image
from nnlogit_cli.report.html.document import Document
from nnlogit_cli.study.commands.report import Findings
from nnlogit_cli.text import printable


@dataclass(frozen=True)
class Page:
    findings: Findings
    command: str  # that makes it again
    notes: list[str] = field(default_factory=list)  # about the figures, once they are written

    @cached_property
    def charts(self) -> list[Chart]:
        """Every figure, of every model, as the files have them."""
        result, scenarios = self.findings.fitted.result, self.findings.scenarios
        made = figures.charts(result, self.findings.figures)
        return made + (figures.sweep_charts(scenarios, result) if scenarios else [])

    def html(self) -> str:
        provenance = self.findings.provenance
        templates = Environment(
            loader=PackageLoader(__package__, "."),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.filters |= {"text": printable, "address": self._address, "kind": _kind}
        spec = yaml.safe_dump(
            provenance.spec, sort_keys=False, allow_unicode=True, default_flow_style=None
        )
        return templates.get_template("page.html").render(
            vars(provenance),
            title=self.findings.fitted.result.header.title or "nnlogit report",
            sections=Document(self.findings).sections(),
            command=self.command,
            spec=spec,
        )

    def _address(self, chart: Chart) -> str:
        content = image(chart.bare(), "svg", self.notes)
        return f"data:image/svg+xml;base64,{base64.b64encode(content).decode()}"

    def write(self, path: Path, folder: Path | None, kind: str, inputs: list[Path]) -> None:
        """The page to `path` and each figure into `folder`. All are made before any is written."""
        files = {path: self.html().encode()}
        if folder:
            for chart in self.charts:
                name, figure = chart.name, chart.figure(self.findings.fitted.result.header.title)
                if (folder / f"{name}.{kind}").resolve() == path.resolve():
                    raise InputError(f"{path} is also the name of a figure. Give the page another.")
                files[folder / f"{name}.{kind}"] = image(figure, kind, self.notes)
            make_folder(folder)
        write_all(files, inputs)


def _kind(block: object) -> str:
    return type(block).__name__

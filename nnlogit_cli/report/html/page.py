"""Writes the report as one HTML page that needs no other file, and its figures as files."""

import base64
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import yaml
from jinja2 import Environment, PackageLoader, StrictUndefined

from nnlogit_cli.errors import InputError
from nnlogit_cli.files import make_folder, write_all
from nnlogit_cli.report.figures import fit_charts, sweep_charts
from nnlogit_cli.report.figures.canvas import Chart, image
from nnlogit_cli.report.html.document import Document
from nnlogit_cli.study.commands.report import Findings
from nnlogit_cli.text import printable


@dataclass(frozen=True)
class Page:
    """The HTML report of a study's findings."""

    findings: Findings
    command: str  # the command or call that makes the report again
    notes: list[str] = field(default_factory=list)  # about the figures, added as they are drawn

    @cached_property
    def charts(self) -> list[Chart]:
        """The charts to write as files: all of them, including any that the page leaves out."""
        result = self.findings.fitted.result
        charts = fit_charts(result, self.findings.figures)
        if self.findings.scenarios:
            charts += sweep_charts(self.findings.scenarios, result)
        return charts

    def html(self) -> str:
        """Render the page, with its figures embedded as SVG."""
        provenance = self.findings.provenance
        templates = Environment(
            loader=PackageLoader(__package__, "."),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.filters |= {
            "text": printable,
            "data_url": self._data_url,
            "type_name": _type_name,
        }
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

    def _data_url(self, chart: Chart) -> str:
        content = image(chart.untitled_figure(), "svg", self.notes)
        return f"data:image/svg+xml;base64,{base64.b64encode(content).decode()}"

    def write(self, path: Path, folder: Path | None, image_format: str, inputs: list[Path]) -> None:
        """Write the page to `path` and each figure into any `folder`, but never over `inputs`.

        All the files are made before any is written.
        """
        files = {path: self.html().encode()}
        if folder:
            title = self.findings.fitted.result.header.title
            for chart in self.charts:
                figure_path = folder / f"{chart.name}.{image_format}"
                if figure_path.resolve() == path.resolve():
                    raise InputError(f"{path} is also the name of a figure. Give the page another.")
                files[figure_path] = image(chart.figure(title), image_format, self.notes)
            make_folder(folder)
        write_all(files, inputs)


def _type_name(block: object) -> str:
    return type(block).__name__

"""What the functions of `api` return: a command's result as DataFrames, text and figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.files import check_target
from nnlogit_cli.paths import expanded
from nnlogit_cli.records import Json, to_json
from nnlogit_cli.report import output
from nnlogit_cli.report.frames import frames
from nnlogit_cli.spec.checks.consistency import unknown
from nnlogit_cli.study.commands.fit import Fitted
from nnlogit_cli.study.results.figure_data import choose_view, figure_numbers
from nnlogit_cli.study.results.header import CommandResult
from nnlogit_cli.study.results.scenario import ScenarioResult
from nnlogit_cli.study.saved import file as saved
from nnlogit_cli.study.sources import input_files

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


@dataclass(frozen=True, repr=False)
class Result:
    """Each name in `tables` is also an attribute, such as `result.coefficients`."""

    typed: CommandResult
    fitted: Fitted | None = None

    @cached_property
    def record(self) -> Json:
        """What the command prints as JSON."""
        return to_json(self.typed)

    @property
    def tables(self) -> list[str]:
        return list(frames(self.typed))

    def frame(self, name: str) -> "DataFrame":
        made = frames(self.typed)
        refuse(list(unknown("frame", [name], "table", made)))
        return made[name]().to_pandas()

    def __getattr__(self, name: str) -> "DataFrame":
        if name.startswith("_") or name in ("typed", "record") or name not in self.tables:
            raise AttributeError(f"This result has no table {name}.")
        return self.frame(name)

    def render(self, format: str = "table", table: str | None = None) -> str:
        """As the command prints it: table, json, csv, markdown or latex."""
        refuse(list(unknown("render", [format], "format", output.FORMATS)))
        return b"".join(output.render(self.typed, format, table)).decode()

    def __repr__(self) -> str:
        return self.render()

    def figures(
        self, variables: Sequence[str] = (), alternative: str | None = None
    ) -> dict[str, "Figure"]:
        """The report's figures by name, from the fits of `fit`, `compare` or `report`; or the
        sweeps of `scenario`."""
        from nnlogit_cli.report.figures import charts, sweep_charts

        if isinstance(self.typed, ScenarioResult):
            return {c.name: c.figure(self.typed.header.title) for c in sweep_charts(self.typed)}
        if not self.fitted or self.fitted.study.options.by:
            raise InputError("Figures need the result of fit, compare or report, without `by`.")
        view = choose_view(self.fitted.study, names_of(variables), alternative)
        made = charts(self.fitted.result, figure_numbers(self.fitted, view))
        return {chart.name: chart.figure(self.typed.header.title) for chart in made}

    def save(self, path: str | Path) -> None:
        fit = saved_fit(self)
        read = input_files(self.fitted.study.dataset.spec, None) if self.fitted else []
        check_target(path := expanded(path), [*read, *input_files(fit, None)])
        saved.save(fit, path)


def names_of(given: Sequence[str]) -> list[str]:
    return given.split(",") if isinstance(given, str) else list(given)


def saved_fit(result: Result) -> saved.Saved:
    if not result.fitted:
        raise InputError("Only the result of fit or compare holds fitted models.")
    return result.fitted.saved()

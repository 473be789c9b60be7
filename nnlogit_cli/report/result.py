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
from nnlogit_cli.study.saved.file import Saved, save
from nnlogit_cli.study.sources import input_files

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


@dataclass(frozen=True, repr=False)
class Result:
    """The result of a command, as DataFrames, text and figures.

    Each name in `tables` is also an attribute, such as `result.coefficients`.
    """

    typed: CommandResult  # the command's own record, which `record` gives as plain data
    fitted: Fitted | None = None  # the fitted models, which figures and saving need

    @cached_property
    def record(self) -> Json:
        """The content that the command prints as JSON."""
        return to_json(self.typed)

    @property
    def tables(self) -> list[str]:
        """The names of the result's tables."""
        return list(frames(self.typed))

    def frame(self, name: str) -> "DataFrame":
        """Return one table as a DataFrame, at full precision."""
        builders = frames(self.typed)
        refuse(list(unknown("frame", [name], "table", builders)))
        return builders[name]().to_pandas()

    def __getattr__(self, name: str) -> "DataFrame":
        # `self.tables` reads `typed`, which is unset while a result is copied or unpickled.
        if name.startswith("_") or name in ("typed", "record") or name not in self.tables:
            raise AttributeError(f"This result has no table {name}.")
        return self.frame(name)

    def render(self, format: str = "table", table: str | None = None) -> str:
        """Return the text that the command prints, as table, json, csv, markdown or latex."""
        refuse(list(unknown("render", [format], "format", output.FORMATS)))
        return b"".join(output.render(self.typed, format, table)).decode()

    def __repr__(self) -> str:
        return self.render()

    def figures(
        self, variables: Sequence[str] = (), alternative: str | None = None
    ) -> dict[str, "Figure"]:
        """Return matplotlib figures by name.

        For `fit`, `compare` and `report` they are the report's figures, and for `scenario` they
        show its sweeps.
        """
        from nnlogit_cli.report.figures import fit_charts, sweep_charts

        title = self.typed.header.title
        if isinstance(self.typed, ScenarioResult):
            return {chart.name: chart.figure(title) for chart in sweep_charts(self.typed)}
        if not self.fitted or self.fitted.study.options.by:
            raise InputError("Figures need the result of fit, compare or report, without `by`.")
        view = choose_view(self.fitted.study, names_of(variables), alternative)
        charts = fit_charts(self.fitted.result, figure_numbers(self.fitted, view))
        return {chart.name: chart.figure(title) for chart in charts}

    def save(self, path: str | Path) -> None:
        """Write the fitted models as a saved fit, but never over a file that they came from."""
        fit = saved_fit(self)
        spec_inputs = input_files(self.fitted.study.dataset.spec, None) if self.fitted else []
        target = expanded(path)
        check_target(target, [*spec_inputs, *input_files(fit, None)])
        save(fit, target)


def names_of(names: Sequence[str]) -> list[str]:
    """Return names as a list, from either a sequence or one text with commas between them."""
    return names.split(",") if isinstance(names, str) else list(names)


def saved_fit(result: Result) -> Saved:
    """Return a result's fitted models in the form in which they are saved."""
    if not result.fitted:
        raise InputError("Only the result of fit or compare holds fitted models.")
    return result.fitted.saved()

"""`report`: every analysis on one set of fits."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from nnlogit_cli import __version__
from nnlogit_cli.data.read import data_source
from nnlogit_cli.errors import InputError
from nnlogit_cli.records import Json
from nnlogit_cli.study.commands.compare import compare_models
from nnlogit_cli.study.commands.elasticities import ElasticityResult, model_elasticities
from nnlogit_cli.study.commands.fit import Fitted
from nnlogit_cli.study.commands.scenario import run_scenarios
from nnlogit_cli.study.commands.transfer import TransferResult, transfer_models
from nnlogit_cli.study.parallel.runner import Attempt, Task
from nnlogit_cli.study.results.figure_data import FigureData, choose_view, figure_numbers
from nnlogit_cli.study.results.header import Header
from nnlogit_cli.study.results.overview import Overview, overview
from nnlogit_cli.study.results.scenario import ScenarioResult
from nnlogit_cli.study.study import Study


@dataclass(frozen=True)
class Provenance:
    """What a reader needs to reproduce a report."""

    spec: Json
    seed: int
    versions: dict[str, str]
    file_hashes: list[tuple[str, str]]  # each file's name and SHA-256
    data_hash: str


@dataclass(frozen=True)
class Findings:
    """The results of all the analyses in a report. One that does not apply is None."""

    fitted: Fitted
    overview: Overview
    elasticities: ElasticityResult | None
    scenarios: ScenarioResult | None
    transfer: TransferResult | None
    figures: FigureData | None
    provenance: Provenance

    @property
    def _headers(self) -> list[Header]:
        results = self.fitted.result, self.elasticities, self.scenarios, self.transfer
        return [result.header for result in results if result]

    @property
    def forecasting_models(self) -> list[str]:
        """The recommended model, and any that the verdict prefers for forecasting shares."""
        verdict = self.fitted.result.verdict
        if not verdict:
            return []
        return [name for name in (verdict.best, verdict.for_shares) if name]

    @property
    def notes(self) -> list[str]:
        notes = [note for header in self._headers for note in header.notes]
        return list(dict.fromkeys(notes + self.fitted.study.notes))

    @property
    def problems(self) -> list[str]:
        return list(dict.fromkeys(line for header in self._headers for line in header.problems))


@dataclass(frozen=True)
class _CachingStudy(Study):
    """A study that fits a model to the same rows only once, whichever analysis asks for it."""

    attempts: dict[tuple[str, bytes], Attempt] = field(default_factory=dict)

    def run(self, tasks: Mapping[Any, Task]) -> dict[Any, Attempt]:
        keys = {name: _task_key(task) for name, task in tasks.items()}
        new_tasks = {key: tasks[name] for name, key in keys.items() if key not in self.attempts}
        self.attempts.update(super().run(new_tasks))
        return {name: self.attempts[key] for name, key in keys.items()}


def _task_key(task: Task) -> tuple[str, bytes]:
    return repr((task.request, task.resample)), hashlib.sha256(task.rows.tobytes()).digest()


def report_study(
    study: Study, variables: Sequence[str] = (), alternative: str | None = None
) -> Findings:
    """Run every analysis. `variables` and `alternative` choose what the figures show.

    Only `transfer` uses the segments. The steps that may refuse their input come first, so that
    a fault is found before the long fits.
    """
    segmented = _CachingStudy(**{f.name: getattr(study, f.name) for f in fields(study)})
    pooled = replace(segmented, options=replace(study.options, by=None))
    view = choose_view(pooled, variables, alternative)
    transfer = transfer_models(replace(segmented, fits_segments=True)) if study.options.by else None
    scenarios = run_scenarios(pooled) if pooled.dataset.spec.scenarios else None
    fitted = compare_models(pooled)
    return Findings(
        fitted=fitted,
        overview=overview(fitted),
        elasticities=_elasticities_if_any(pooled),
        scenarios=scenarios,
        transfer=transfer,
        figures=figure_numbers(fitted, view),
        provenance=_provenance(pooled),
    )


def _elasticities_if_any(study: Study) -> ElasticityResult | None:
    try:
        return model_elasticities(study)
    except InputError as error:  # as for constants alone, which is no reason to lose the rest
        study.note(f"There are no elasticities. {error}")
        return None


def _provenance(study: Study) -> Provenance:
    from importlib.metadata import version
    from platform import python_version

    spec = study.dataset.stated_spec
    shown_spec: Json = {"seed": spec.seed} | spec.plain()
    if study.saved:  # its paths were worked out on saving, so only their file names are shown
        data = shown_spec["data"]
        for entry in (data, data.get("alternatives", {}), *data.get("join", ())):
            if entry.get("path"):
                entry["path"] = Path(entry["path"]).name
    sources = data_source(spec, study.options.data), *spec.other_files
    paths = [Path(source) for source in sources if isinstance(source, str | Path)]
    versions = {"nnlogit": __version__, "Python": python_version()}
    return Provenance(
        spec=shown_spec,
        seed=spec.seed,
        versions=versions | {name: version(name) for name in ("numpy", "scipy", "matplotlib")},
        file_hashes=[(path.name, _file_hash(path)) for path in paths if path.is_file()],
        data_hash=study.as_read.source_hash(),
    )


def _file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()

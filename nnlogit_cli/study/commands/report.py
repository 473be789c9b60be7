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
    spec: Json
    seed: int
    versions: dict[str, str]
    file_hashes: list[tuple[str, str]]  # each file's name and SHA-256
    data_hash: str


@dataclass(frozen=True)
class Findings:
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
    def forecasters(self) -> list[str]:
        """The recommended model, and any that the verdict prefers for shares."""
        verdict = self.fitted.result.verdict
        return [*filter(None, [verdict.best, verdict.for_shares])] if verdict else []

    @property
    def notes(self) -> list[str]:
        said = [note for header in self._headers for note in header.notes]
        return list(dict.fromkeys(said + self.fitted.study.notes))

    @property
    def problems(self) -> list[str]:
        return list(dict.fromkeys(line for header in self._headers for line in header.problems))


@dataclass(frozen=True)
class _Remembering(Study):
    """A study that fits a model to the same rows once, whichever analysis asks."""

    done: dict[tuple[str, bytes], Attempt] = field(default_factory=dict)

    def run(self, tasks: Mapping[Any, Task]) -> dict[Any, Attempt]:
        keys = {
            name: (
                repr((task.request, task.resample)),
                hashlib.sha256(task.rows.tobytes()).digest(),
            )
            for name, task in tasks.items()
        }
        self.done.update(super().run({k: tasks[n] for n, k in keys.items() if k not in self.done}))
        return {name: self.done[key] for name, key in keys.items()}


def report_study(
    given: Study, variables: Sequence[str] = (), alternative: str | None = None
) -> Findings:
    """Segments go to `transfer` alone. What can be refused comes first, before the long fits."""
    segmented = _Remembering(**{f.name: getattr(given, f.name) for f in fields(given)})
    study = replace(segmented, options=replace(given.options, by=None))
    view = choose_view(study, variables, alternative)
    transfer = transfer_models(replace(segmented, fits_segments=True)) if given.options.by else None
    scenarios = run_scenarios(study) if study.dataset.spec.scenarios else None
    fitted = compare_models(study)
    return Findings(
        fitted=fitted,
        overview=overview(fitted),
        elasticities=_elasticities(study),
        scenarios=scenarios,
        transfer=transfer,
        figures=figure_numbers(fitted, view),
        provenance=_provenance(study),
    )


def _elasticities(study: Study) -> ElasticityResult | None:
    try:
        return model_elasticities(study)
    except InputError as error:  # as for constants alone, which is no reason to lose the rest
        study.note(f"There are no elasticities. {error}")
        return None


def _file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _provenance(study: Study) -> Provenance:
    from importlib.metadata import version
    from platform import python_version

    spec = study.dataset.stated
    shown: Json = {"seed": spec.seed} | spec.plain()
    source = data_source(spec, study.options.data)
    stated = shown["data"]
    for entry in (stated, stated.get("alternatives", {}), *stated.get("join", ())):
        if study.saved and entry.get("path"):  # a path that was worked out, and that nobody typed
            entry["path"] = Path(entry["path"]).name
    paths = [Path(path) for path in (source, *spec.other_files) if isinstance(path, str | Path)]
    versions = {"nnlogit": __version__, "Python": python_version()}
    return Provenance(
        spec=shown,
        seed=spec.seed,
        versions=versions | {name: version(name) for name in ("numpy", "scipy", "matplotlib")},
        file_hashes=[(path.name, _file_hash(path)) for path in paths if path.is_file()],
        data_hash=study.as_read.source_hash(),
    )

"""Overrides the scenarios, totals and forecast weight of a spec or a saved fit."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from nnlogit_cli.errors import InputError, refuse
from nnlogit_cli.spec.checks.consistency import unknown
from nnlogit_cli.spec.load import build_spec, read_document
from nnlogit_cli.spec.settings import DataSettings, Spec
from nnlogit_cli.spec.yaml_lines import Key, Origin
from nnlogit_cli.study.saved.file import Saved
from nnlogit_cli.study.sources import Source, open_source, spec_of


@dataclass(frozen=True)
class ScenarioOverrides:
    """Settings from `--from`, `--set` or the API, as yet unchecked. None keeps the spec's own."""

    scenarios: Mapping[str, Any] | None = None
    totals: Mapping[str, Any] | None = None
    data: Mapping[str, Any] = field(default_factory=dict)  # keys of a spec's `data` section
    origin: Origin | None = None  # the file that they came from

    @property
    def files(self) -> list[Path]:
        """The file of overrides and the data files that it names, which must not be overwritten."""
        if not (self.origin and self.origin.path):
            return []
        joins = self.data.get("join")
        entries = [self.data, self.data.get("alternatives")]
        entries += joins if isinstance(joins, list) else [joins]
        paths = [entry.get("path") for entry in entries if isinstance(entry, Mapping)]
        data_files = [self.origin.folder / path for path in paths if isinstance(path, str)]
        return [self.origin.path, *data_files]

    def forecast_weight(self, spec: Spec) -> Any:
        """Return the forecast weight that replaces the spec's, or None."""
        if forecast_weight := self.data.get("forecast_weight"):
            return forecast_weight
        # A weight that the fit was not estimated with can only be meant for its forecasts.
        weight = self.data.get("weight")
        return weight if weight != spec.data.weight else None

    def notes(self, source: Spec | Saved) -> Iterator[str]:
        """Yield a note for each `data` key that does not have the effect it has in a spec."""
        spec = spec_of(source)
        name = self.origin.name if self.origin else None
        if self.forecast_weight(spec) and not self.data.get("forecast_weight"):
            yield f"The data.weight of {name} weights the forecasts. It does not change the fit."
        for key in ("keep", "count"):
            if self.data.get(key) not in (None, getattr(spec.data, key)):
                yield f"The data.{key} of {name} is not used: the cases are those of the fit."


def read_overrides(path: Path) -> ScenarioOverrides:
    """Read the overrides from a whole spec, or from a file that holds only some of its keys."""
    tree, origin = read_document(path)
    tree = tree if isinstance(tree, dict) else {}
    data = tree.get("data") or {}
    if not isinstance(data, dict):
        raise InputError(f"{origin.where('data')}: write it as data: {{forecast_weight: COLUMN}}.")
    if tree.keys().isdisjoint(Spec.model_fields):
        raise InputError(f"{path} has no `scenarios`. Write them under that key, as in a spec.")
    problems = list(origin.repeats)
    for key in tree:
        problems += unknown(origin.where(key), [key], "key", Spec.model_fields)
    for key in data:
        problems += unknown(origin.where("data", key), [key], "key", DataSettings.model_fields)
    refuse(problems)
    return ScenarioOverrides(tree.get("scenarios"), tree.get("totals"), data, origin)


def with_scenarios(
    source: Source, names: Sequence[str], overrides: ScenarioOverrides
) -> Spec | Saved:
    """Return the source with the overrides applied, and with only the named scenarios, if any."""
    opened = open_source(source)
    original = spec_of(opened)
    spec = _apply_overrides(original, overrides)
    refuse(list(unknown("--scenarios", names, "scenario", spec.scenarios)))
    if not spec.scenarios:
        raise InputError("The spec has no `scenarios`. Add some, or use --set or --remove.")
    spec = _select_scenarios(spec, names or list(spec.scenarios), original)
    return replace(opened, spec=spec) if isinstance(opened, Saved) else spec


def _apply_overrides(spec: Spec, overrides: ScenarioOverrides) -> Spec:
    """Build the spec again with the overrides. An error in one of them names its own file."""
    tree = spec.plain()
    overridden_keys: list[Key] = []
    for key, section in (("scenarios", overrides.scenarios), ("totals", overrides.totals)):
        if section is not None:
            tree[key] = dict(section) if isinstance(section, Mapping) else section
            overridden_keys.append((key,))
    if weight := overrides.forecast_weight(spec):
        tree["data"] |= {"forecast_weight": weight}
        overridden_keys.append(("data", "forecast_weight"))
    if genuine := overrides.data.get("genuine"):
        listed = genuine if isinstance(genuine, list) else str(genuine).split(",")
        tree["data"] |= {"genuine": [*spec.data.genuine, *listed]}
    origin_by_key = dict.fromkeys(overridden_keys, overrides.origin) if overrides.origin else {}
    return build_spec(tree, replace(spec.origin, other_origins=origin_by_key))


def _select_scenarios(spec: Spec, names: Sequence[str], original: Spec) -> Spec:
    """Keep the named scenarios, and drop from the totals any alternative that only others add."""
    selected = {name: spec.scenarios[name] for name in names}
    all_scenarios = [*spec.scenarios.values(), *original.scenarios.values()]
    added_by_any = {name for scenario in all_scenarios for name in scenario.add}
    added_by_selected = {name for scenario in selected.values() for name in scenario.add}
    dropped = added_by_any - added_by_selected
    totals = dict(spec.totals)
    for total, entry in spec.totals.items():
        if not isinstance(entry, str):  # it has an expression for each alternative
            totals[total] = {name: value for name, value in entry.items() if name not in dropped}
    return spec.model_copy(update={"scenarios": selected, "totals": totals})

"""Scenarios, totals and a forecast weight that are laid over those of a spec or a saved fit."""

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
class Borrowed:
    """None leaves the spec's own."""

    scenarios: Mapping[str, Any] | None = None
    totals: Mapping[str, Any] | None = None
    data: Mapping[str, Any] = field(default_factory=dict)  # a spec's keys
    origin: Origin | None = None

    @property
    def files(self) -> list[Path]:
        """Those that must not be written over."""
        if not (self.origin and self.origin.path):
            return []
        joins = self.data.get("join")
        entries = [self.data, self.data.get("alternatives")]
        entries += joins if isinstance(joins, list) else [joins]
        paths = (entry.get("path") for entry in entries if isinstance(entry, Mapping))
        return [self.origin.path, *(self.origin.folder / p for p in paths if isinstance(p, str))]

    def weight(self, spec: Spec) -> Any:
        """A weight that the fit was not estimated with can only be meant for its forecasts."""
        other = self.data.get("weight")
        return self.data.get("forecast_weight") or (other if other != spec.data.weight else None)

    def notes(self, source: Spec | Saved) -> Iterator[str]:
        spec, name = spec_of(source), self.origin and self.origin.name
        if self.weight(spec) and not self.data.get("forecast_weight"):
            yield f"The data.weight of {name} weights the forecasts. It does not change the fit."
        for key in ("keep", "count"):
            if self.data.get(key) not in (None, getattr(spec.data, key)):
                yield f"The data.{key} of {name} is not used: the cases are those of the fit."


def borrow(path: Path) -> Borrowed:
    """From a whole spec, or from a file that holds only some of a spec's keys."""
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
    return Borrowed(tree.get("scenarios"), tree.get("totals"), data, origin)


def with_scenarios(source: Source, names: Sequence[str], borrowed: Borrowed) -> Spec | Saved:
    """The source with what is borrowed, and with only the named scenarios."""
    opened = open_source(source)
    spec = spec_of(opened)
    tree, keys = spec.plain(), list[Key]()
    for key, given in (("scenarios", borrowed.scenarios), ("totals", borrowed.totals)):
        if given is not None:
            tree[key] = dict(given) if isinstance(given, Mapping) else given
            keys.append((key,))
    if weight := borrowed.weight(spec):
        tree["data"] |= {"forecast_weight": weight}
        keys.append(("data", "forecast_weight"))
    if genuine := borrowed.data.get("genuine"):
        listed = genuine if isinstance(genuine, list) else str(genuine).split(",")
        tree["data"] |= {"genuine": [*spec.data.genuine, *listed]}
    lenders = dict.fromkeys(keys, borrowed.origin) if borrowed.origin else {}
    spec = build_spec(tree, replace(spec.origin, lenders=lenders))
    refuse(list(unknown("--scenarios", names, "scenario", spec.scenarios)))
    if not spec.scenarios:
        raise InputError("The spec has no `scenarios`. Add some, or use --set or --remove.")
    spec = _only(spec, names or list(spec.scenarios), spec_of(opened))
    return replace(opened, spec=spec) if isinstance(opened, Saved) else spec


def _only(spec: Spec, names: Sequence[str], original: Spec) -> Spec:
    """Totals lose the alternatives that only other scenarios add."""
    scenarios = {name: spec.scenarios[name] for name in names}
    every = [*spec.scenarios.values(), *original.scenarios.values()]
    gone = {new for own in every for new in own.add}
    gone -= {new for own in scenarios.values() for new in own.add}
    totals = {
        total: entry
        if isinstance(entry, str)
        else {k: v for k, v in entry.items() if k not in gone}
        for total, entry in spec.totals.items()
    }
    return spec.model_copy(update={"scenarios": scenarios, "totals": totals})

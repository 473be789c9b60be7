"""Adds models to the text of a spec, and keeps its comments and layout."""

import math
import os
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from nnlogit_cli.spec.document import parse
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.text import decode

Edit = tuple[int, int, str]  # a span of the text, and what takes its place


class _Dumper(yaml.SafeDumper):
    """A text of several lines stays so, and a list runs on."""

    def represent_str(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)

    def represent_list(self, items: Any) -> yaml.SequenceNode:
        is_flat = not any(isinstance(item, dict) for item in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=is_flat)


_Dumper.add_representer(str, _Dumper.represent_str)
_Dumper.add_representer(list, _Dumper.represent_list)


def dump(tree: Any, is_flow: bool = False) -> str:
    options = {"sort_keys": False, "allow_unicode": True, "width": math.inf if is_flow else 80}
    return str(yaml.dump(tree, Dumper=_Dumper, default_flow_style=is_flow, **options))  # type: ignore[call-overload]


def with_models(
    spec: Spec, models: Mapping[str, Any], remark: str, target: Path, data: Path | None = None
) -> str:
    """The text of a spec at `target`, from where its paths lead to the same files. `data` takes
    the place of its data file."""
    text = decode(spec.file.read_bytes(), spec.origin.name) if spec.file else dump(spec.plain())
    newline, text = "\r\n" if "\r\n" in text else "\n", text.replace("\r\n", "\n")
    tree, text = parse(text, spec.origin.name)[0], text.removesuffix("\n") + "\n"
    if not tree.get("models"):
        models = {"linear": {"utility": "linear"}, **models}
    if not _is_editable(text, tree):
        text = dump(spec.plain())
    [root] = _documents(text)
    edits = [
        *_moved_paths(_child(root, "data"), spec, target, data),
        _addition(text, root, models, remark),
    ]
    for start, stop, new in sorted(edits, reverse=True):
        text = text[:start] + new + text[stop:]
    return text.replace("\n", newline)


def _documents(text: str) -> list[Any]:
    nodes = yaml.compose_all(text.replace("\xa0", " "), yaml.BaseLoader)
    return [node for node in nodes if isinstance(node, yaml.MappingNode)]


def _child(node: Any, key: str) -> Any:
    return next((value for name, value in node.value if name.value == key), None)


def _is_editable(text: str, tree: dict[str, Any]) -> bool:
    """Not where `data` or `models` come from a merge key."""
    [root] = _documents(text)
    return all(_child(root, key) for key in ("data", "models") if key in tree)


def _moved_paths(node: Any, spec: Spec, target: Path, data: Path | None) -> Iterator[Edit]:
    """`node` is `data`, or a part of it."""
    here, there = (spec.file.parent if spec.file else Path()).resolve(), target.resolve().parent
    if isinstance(node, yaml.MappingNode) and (path := _child(node, "path")):
        is_relative = not (os.path.isabs(os.path.expanduser(path.value)) or path.value == "-")
        if data or (is_relative and here != there):
            moved = _path_from(there, data or here / path.value)
            yield path.start_mark.index, path.end_mark.index, dump([moved], True).strip()[1:-1]
    if not isinstance(node, yaml.ScalarNode):
        for item in node.value:
            yield from _moved_paths(
                item[1] if isinstance(item, tuple) else item, spec, target, None
            )


def _path_from(folder: Path, file: Path) -> str:
    """Relative, unless the two share only the root."""
    file = file.parent.resolve() / file.name
    is_near = file.parts[:2] == folder.parts[:2]
    return Path(os.path.relpath(file, folder) if is_near else file).as_posix()


def _addition(text: str, root: Any, models: Mapping[str, Any], remark: str) -> Edit:
    """After the last model, in the style of the mapping that holds it."""
    holder, added = _child(root, "models"), dict(models)
    if isinstance(holder, yaml.ScalarNode):  # the key, with nothing under it
        return holder.start_mark.index, holder.end_mark.index, f" {dump(added, True).strip()}"
    if holder is None:
        holder, added = root, {"models": added}
    start, end = holder.start_mark.index, holder.end_mark.index
    if holder.flow_style and not root.flow_style and not {"#", "*", "&"} & {*text[start:end]}:
        pairs = (text[key.start_mark.index : value.end_mark.index] for key, value in holder.value)
        block = "\n".join([*pairs, f"# {remark}", dump(added).rstrip()])
        indent = " " * (root.value[0][0].start_mark.column + 2)
        stop = text.index("\n", end)  # a comment may follow
        return (
            len(text[:start].rstrip(" ")),
            stop,
            f"{text[end:stop]}\n{textwrap.indent(block, indent)}",
        )
    if holder.flow_style:
        end = holder.value[-1][1].end_mark.index
        return end, end, f", {dump(added, True).strip()[1:-1]}"
    lines = text[: holder.end_mark.index].split("\n")[:-1]
    while not lines[-1].strip() or lines[-1].startswith("#"):
        lines.pop()
    end, indent = len("\n".join(lines)) + 1, " " * holder.value[0][0].start_mark.column
    return end, end, textwrap.indent(f"# {remark}\n{dump(added)}", indent)

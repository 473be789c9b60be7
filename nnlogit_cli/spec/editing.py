"""Adds models to the text of a spec, and keeps its comments and layout."""

import math
import os
import re
import textwrap
from collections.abc import Iterator, Mapping
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

import yaml

from nnlogit_cli.errors import InputError
from nnlogit_cli.paths import STDIN, expanded
from nnlogit_cli.spec.settings import Spec
from nnlogit_cli.spec.yaml_lines import Key, parse
from nnlogit_cli.text import decode

Edit = tuple[int, int, str]  # a span of the text, and what takes its place

_ANCHOR = re.compile(r"&\S+\s+")


class _Dumper(yaml.SafeDumper):
    """A text of several lines stays so, a list runs on, and None is no value at all."""

    def represent_none(self, data: None) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:null", "")

    def represent_str(self, text: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)

    def represent_list(self, items: Any) -> yaml.SequenceNode:
        is_flat = not any(isinstance(item, dict) for item in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=is_flat)


_Dumper.add_representer(type(None), _Dumper.represent_none)
_Dumper.add_representer(str, _Dumper.represent_str)
_Dumper.add_representer(list, _Dumper.represent_list)


def dump(tree: Any, is_flow: bool = False) -> str:
    options = {"sort_keys": False, "allow_unicode": True, "width": math.inf if is_flow else 80}
    return str(yaml.dump(tree, Dumper=_Dumper, default_flow_style=is_flow, **options))  # type: ignore[call-overload]


def with_models(
    spec: Spec, models: Mapping[str, Any], remark: str, target: Path, data: Path | None = None
) -> str:
    """The text of a spec at `target`, from where its paths lead to the same files. `data` takes
    the place of its data file.

    The original text is edited, and read again. If it does not then say what it should, as when an
    edit reaches another key through a YAML alias, the spec is written afresh, with no comments.
    """
    text = decode(spec.file.read_bytes(), spec.origin.name) if spec.file else dump(spec.plain())
    newline = "\r\n" if "\r\n" in text else "\n"
    text = text.replace("\r\n", "\n").removesuffix("\n") + "\n"
    tree = parse(text, spec.origin.name)[0]
    if not tree.get("models"):
        models = {"linear": {"utility": "linear"}, **models}
    tree["models"] = {**(tree.get("models") or {}), **models}
    paths = dict(_moved_paths(tree, spec, target, data))
    for key, path in paths.items():
        reduce(getitem, key[:-1], tree)["path"] = path
    afresh, edited = f"# {remark}\n{dump(tree)}", _edited(text, paths, models, remark)
    return (edited if _say_the_same(edited, afresh) else afresh).replace("\n", newline)


def _edited(text: str, paths: Mapping[Key, str], models: Mapping[str, Any], remark: str) -> str:
    nodes = yaml.compose_all(text.replace("\xa0", " "), yaml.BaseLoader)
    [root] = [node for node in nodes if isinstance(node, yaml.MappingNode)]
    edits = {_addition(text, root, models, remark)}
    for key, path in paths.items():
        if node := reduce(_child, key, root):
            edits.add(_replacement(text, node, path))
    for start, stop, new in sorted(edits, reverse=True):
        text = text[:start] + new + text[stop:]
    return text


def _say_the_same(text: str, other: str) -> bool:
    try:
        tree, origin = parse(text, "")
    except InputError:
        return False
    return not origin.repeats and tree == parse(other, "")[0]


def _child(node: Any, key: str | int) -> Any:
    """None if the node lacks the key, or has it only through a merge key."""
    if isinstance(node, yaml.MappingNode):
        return next((value for name, value in node.value if name.value == key), None)
    return node and node.value[key]


def _replacement(text: str, node: yaml.Node, value: str) -> Edit:
    """Its anchor stays, and so do the line ends that close a block scalar."""
    start = node.start_mark.index
    stop = len(text[: node.end_mark.index].rstrip())
    anchor = _ANCHOR.match(text, start)
    return anchor.end() if anchor else start, stop, dump([value], True).strip()[1:-1]


def _moved_paths(
    tree: dict[str, Any], spec: Spec, target: Path, data: Path | None
) -> Iterator[tuple[Key, str]]:
    """The key of each path that must change, with its new value."""
    here, there = (spec.file.parent if spec.file else Path()).resolve(), target.resolve().parent
    joins = tree["data"].get("join")
    files: dict[Key, Any] = {
        ("data",): tree["data"],
        ("data", "alternatives"): tree["data"].get("alternatives"),
    }
    if isinstance(joins, list):
        files |= {("data", "join", k): entry for k, entry in enumerate(joins)}
    else:
        files["data", "join"] = joins
    for key, entry in files.items():
        if not (path := entry and entry.get("path")):
            continue
        if data and key == ("data",):
            yield (*key, "path"), _path_from(there, data)
        elif here != there and path != STDIN and not expanded(path).is_absolute():
            yield (*key, "path"), _path_from(there, here / path)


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

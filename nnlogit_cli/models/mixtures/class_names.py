"""The names of latent classes, and of what each has one of."""

import re

MEMBERSHIP = "membership"


def class_name(index: int) -> str:
    return f"class {index + 1}"


def in_class(name: str, index: int) -> str:
    """time[class 1], asc[car,class 1]"""
    opened = f"{name[:-1]}," if name.endswith("]") else f"{name}["
    return f"{opened}{class_name(index)}]"


def class_of(name: str) -> tuple[str, int | None]:
    """The inverse of `in_class`. The index is None for a name that has no class."""
    if not (found := re.fullmatch(r"(.*)([\[,])class (\d+)\]", name, re.DOTALL)):
        return name, None
    return found[1] + "]" * (found[2] == ","), int(found[3]) - 1

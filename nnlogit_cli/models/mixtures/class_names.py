"""The names of latent classes, and of what each has one of."""

import re

MEMBERSHIP = "membership"


def class_name(index: int) -> str:
    return f"class {index + 1}"


def in_class(name: str, index: int) -> str:
    """Return the name of a class's own parameter, such as time[class 1] or asc[car,class 1]."""
    opened = f"{name[:-1]}," if name.endswith("]") else f"{name}["
    return f"{opened}{class_name(index)}]"


def class_of(name: str) -> tuple[str, int | None]:
    """Undo `in_class`: return the name without its class, and the class's index or None."""
    match = re.fullmatch(r"(.*)([\[,])class (\d+)\]", name, re.DOTALL)
    if not match:
        return name, None
    stem, separator, number = match.groups()
    return (f"{stem}]" if separator == "," else stem), int(number) - 1

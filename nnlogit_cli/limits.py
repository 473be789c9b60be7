"""The largest inputs that nnlogit takes. docs/data.md states them."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

import psutil

from nnlogit_cli.errors import InputError

SPEC_BYTES = 1_000_000
SPEC_DEPTH = 20
SPEC_VALUES = 100_000  # with YAML aliases written out
ALTERNATIVES = 100_000
EXPRESSION_LENGTH = 10_000
EXPRESSION_DEPTH = 200
CATEGORY_LEVELS = 500
SEGMENTS = 50
PARAMETERS = 3_000  # of a model fitted with a dense Hessian: linear, NN logit I and II
WEIGHTS = 2_000_000  # of an ANN or a monotone network
MEMORY_SHARE = 0.8


def memory() -> int:
    """The bytes that one job may use."""
    return int(MEMORY_SHARE * min([_machine_cap(), *_process_caps()]))


@cache
def _machine_cap() -> int:
    return min([psutil.virtual_memory().total, *_container_caps(Path("/"))])


def _container_caps(root: Path) -> Iterator[int]:
    """Of this process's Linux control group and those above it, as Docker and Slurm set them."""
    groups, mount = root / "proc/self/cgroup", root / "sys/fs/cgroup"
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controllers, name = line.split(":", 2)
        if controllers not in ("", "memory"):
            continue
        group = PurePosixPath(name.lstrip("/"))
        file = "memory.limit_in_bytes" if controllers else "memory.max"
        for level in (group, *group.parents):
            with suppress(OSError, ValueError):  # the level is hidden from us, or says "max"
                yield int((mount / controllers / level / file).read_text())


def _process_caps() -> Iterator[int]:
    """What `ulimit -v` and `ulimit -d` leave, less the space that libraries have reserved."""
    if sys.platform != "linux":  # no other system enforces them
        return
    import resource

    for kind, field in ((resource.RLIMIT_AS, "vms"), (resource.RLIMIT_DATA, "data")):
        if (cap := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            used = psutil.Process().memory_info()
            yield max(cap - max(getattr(used, field) - used.rss, 0), 0)


def require_memory(needed: float, what: str, remedy: str) -> None:
    if needed > memory():
        raise InputError(
            f"{what} would need {needed / 1e9:,.2f} GB of memory, and the limit here is "
            f"{memory() / 1e9:,.2f} GB. {remedy}"
        )

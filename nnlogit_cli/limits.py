"""The largest inputs that nnlogit takes. docs/data.md states them."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

import psutil

from nnlogit_cli.errors import InputError

# These bound the time and memory that reading a spec can take, whatever the file holds.
SPEC_BYTES = 1_000_000
SPEC_DEPTH = 20  # levels of nesting
SPEC_VALUES = 100_000  # counted with YAML aliases expanded
EXPRESSION_LENGTH = 10_000  # characters, and nodes once earlier variables are substituted
EXPRESSION_DEPTH = 200  # nested operations; trees are walked by recursion

ALTERNATIVES = 100_000
CATEGORY_LEVELS = 500  # of a category() or a piecewise(); each level is a variable
SEGMENTS = 50  # the groups that --by may make
PARAMETERS = 3_000  # of a model fitted with a dense Hessian: linear, NN logit I and II
RANDOM_COEFFICIENTS = 80  # the work on their Hessian grows as the fourth power of their number
WEIGHTS = 2_000_000  # of an ANN or a monotone network
MEMORY_SHARE = 0.8  # of the memory limit; the rest is left for Python and the system


def memory() -> int:
    """Return the number of bytes that one job may use."""
    return int(MEMORY_SHARE * min([_machine_cap(), *_process_caps()]))


@cache
def _machine_cap() -> int:
    return min([psutil.virtual_memory().total, *_container_caps(Path("/"))])


def _container_caps(root: Path) -> Iterator[int]:
    """Yield the memory limits of this process's Linux control group and of those above it.

    Docker and Slurm set their limits in this way.
    """
    memberships = root / "proc/self/cgroup"
    if not memberships.exists():
        return
    mount = root / "sys/fs/cgroup"
    for line in memberships.read_text().splitlines():
        _, controllers, name = line.split(":", 2)
        if controllers not in ("", "memory"):  # version 2 names no controller; version 1 does
            continue
        group = PurePosixPath(name.lstrip("/"))
        file = "memory.limit_in_bytes" if controllers else "memory.max"
        for level in (group, *group.parents):
            with suppress(OSError, ValueError):  # the level is hidden from us, or says "max"
                yield int((mount / controllers / level / file).read_text())


def _process_caps() -> Iterator[int]:
    """Yield the limits of `ulimit -v` and `ulimit -d`, less the space that libraries reserve."""
    if sys.platform != "linux":  # no other system enforces them
        return
    import resource

    for kind, measure in ((resource.RLIMIT_AS, "vms"), (resource.RLIMIT_DATA, "data")):
        cap = resource.getrlimit(kind)[0]
        if cap != resource.RLIM_INFINITY:
            usage = psutil.Process().memory_info()
            reserved = max(getattr(usage, measure) - usage.rss, 0)
            yield max(cap - reserved, 0)


def require_memory(needed: float, what: str, remedy: str) -> None:
    """Raise an `InputError` if `what` needs more bytes than a job may use."""
    if needed > memory():
        raise InputError(
            f"{what} would need {needed / 1e9:,.2f} GB of memory, and the limit here is "
            f"{memory() / 1e9:,.2f} GB. {remedy}"
        )

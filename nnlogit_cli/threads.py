"""Threads over blocks of cases. Results come in the blocks' order, so sums of them are the same,
bit for bit, on any number of cores."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from itertools import chain, islice
from typing import Any, Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_MOST = 4  # Python's own share of a block's work runs on one thread at a time
_FEWEST_BLOCKS = 6  # that repay starting threads

_allowed = ContextVar("threads", default=1)


@contextmanager
def on_cores(count: int) -> Iterator[None]:
    """Let `in_order` use so many. Outside this it starts no thread."""
    token = _allowed.set(min(count, _MOST))
    try:
        yield
    finally:
        _allowed.reset(token)


def in_order(work: Callable[[T], R], blocks: Iterable[T]) -> Iterator[R]:
    """`map`, on threads where they are allowed and there are blocks enough."""
    if (count := _allowed.get()) < 2:
        return map(work, blocks)
    first = list(islice(blocks := iter(blocks), _FEWEST_BLOCKS))
    if len(first) < _FEWEST_BLOCKS:
        return map(work, first)
    return _on_threads(work, chain(first, blocks), count)


def _on_threads(work: Callable[[T], R], blocks: Iterable[T], count: int) -> Iterator[R]:
    """Few results wait at a time, and no thread outlives the pass, so a fork stays safe."""

    def alone(block: T) -> R:
        with on_cores(1):
            return work(block)

    waiting: deque[Future[R]] = deque()
    with ThreadPoolExecutor(count) as pool:
        for block in blocks:
            waiting.append(pool.submit(copy_context().run, alone, block))  # with np.errstate
            if len(waiting) > 2 * count:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


class cached_in_thread(Generic[R]):
    """`cached_property` for what one thread owns. Until Python 3.12 that has one lock for all
    instances, which makes threads take turns."""

    def __init__(self, compute: Callable[[Any], R]) -> None:
        self.compute = compute

    def __get__(self, instance: Any, owner: type | None = None) -> R:
        value = vars(instance)[self.compute.__name__] = self.compute(instance)
        return value

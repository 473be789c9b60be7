"""Judge a job's figures against its targets, as rows of the table."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from benchmarks.markdown import number
from benchmarks.measure import Figures, Side

HEADER = ("job", "peer", "nnlogit", "peer's", "ratio", "target", "result")
LABELS = {"fit": "fit", "process": "whole process", "memory": "peak memory"}

Quantity = Literal["fit", "process", "memory"]
Row = tuple[str, ...]


@dataclass(frozen=True)
class Target:
    """The fastest peer's figure must be `times` nnlogit's."""

    quantity: Quantity
    times: float
    peer: str | None = None  # this one, not the fastest
    at_most: bool = False  # instead, nnlogit's may be up to `times` the peer's
    goal: float | None = None  # what is hoped for, beyond the target


@dataclass(frozen=True)
class Contest:
    """A job's figures and its targets."""

    ours: Side
    peers: list[Side]
    targets: list[Target]
    tolerance: float | None = None  # how far log-likelihoods may differ; None if they are free to


def rows(job: str, contest: Contest) -> Iterator[Row]:
    """A row for each target, and one for each peer that has no figures."""
    for target in contest.targets:
        if peer := _fastest(contest.peers, target):
            yield f"{job}: {LABELS[target.quantity]}", *_judge(contest, target, *peer)
    for side in contest.peers:
        if not side.figures:
            yield skipped(job, side.name, side.reason)


def skipped(job: str, peer: str, reason: str) -> Row:
    """A row with no figures."""
    return job, peer, "", "", "", "", f"skipped: {reason}"


def _fastest(peers: list[Side], target: Target) -> tuple[str, Figures] | None:
    """Memory is compared with the peer whose whole process is fastest."""
    quantity = "fit" if target.quantity == "fit" else "process"
    found = [(p.name, p.figures) for p in peers if p.figures and target.peer in (None, p.name)]
    return min(found, key=lambda peer: getattr(peer[1], quantity), default=None)


def _judge(contest: Contest, target: Target, name: str, theirs: Figures) -> Row:
    ours = contest.ours.figures
    goal = f"{'at most ' if target.at_most else ''}{target.times:g}x"
    goal += f", goal {target.goal:g}x" if target.goal else ""
    if not ours:
        return name, "", _show(theirs, target), "", goal, f"missed: {contest.ours.reason}"
    ratio = getattr(theirs, target.quantity) / getattr(ours, target.quantity)
    if target.at_most:
        ratio = 1 / ratio
    met = ratio <= target.times if target.at_most else ratio >= target.times
    result = _result(met, ours, theirs, contest.tolerance)
    return name, _show(ours, target), _show(theirs, target), f"{number(ratio)}x", goal, result


def _result(met: bool, ours: Figures, theirs: Figures, tolerance: float | None) -> str:
    """Speed counts only if both sides reach the same maximum."""
    word = "met" if met else "missed"
    if tolerance is None or ours.log_likelihood is None or theirs.log_likelihood is None:
        return word
    gap = ours.log_likelihood - theirs.log_likelihood
    if gap < -tolerance:
        return f"missed: log-likelihood {number(-gap)} below the peer's"
    return f"no verdict: the peer stopped {number(gap)} short" if gap > tolerance else word


def _show(figures: Figures, target: Target) -> str:
    value = number(getattr(figures, target.quantity))
    unit = "MB" if target.quantity == "memory" else "s"
    return f"{'' if figures.finished else 'over '}{value} {unit}"

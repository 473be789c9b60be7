"""The tables of `elasticities`: Hensher & Ton's Tables 7 and 8, models side by side."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from nnlogit_cli.analysis.elasticities.elasticities import FEW, Elasticity
from nnlogit_cli.report.largest import largest
from nnlogit_cli.report.table import Table, figure, fixed, interval, is_finite, pivot
from nnlogit_cli.study.commands.elasticities import ElasticityResult
from nnlogit_cli.text import listing

_MARK = "!: against `signs`. (n%): the share of cases in which it is."
_REAL = "~: from a real 1% rise, since the derivative is far from that."
_ELASTIC = "The % change in a share for a 1% rise in the column, weighted by probability."
_OF_ROWS = (
    "The % change in a row's probability for a 1% rise in its own column, weighted by probability. "
    "For those of brands or other groups: data.group."
)
_MARGINAL = (
    "The change in probability for one unit more of the column, in points, weighted by "
    "the answering alternative's own probability, so the effects need not add up to 0."
)
_DISCRETE = "The change in a share, in points, when all cases go from the one value to the other."
_SEGMENTS = {
    True: "Each segment has a fit of its own.",
    False: "The one saved fit is applied to each segment: nothing is fitted again.",
}

Cell = Callable[[Elasticity, bool], str]  # the flag asks for the interval too


@dataclass(frozen=True)
class _Kind:
    """One of the tables, before it is split by model."""

    name: str
    title: str
    rows: list[Elasticity]
    cell: Cell
    note: str
    has_intervals: bool = True


def tables(result: ElasticityResult) -> Iterator[Table]:
    every = result.cross or len({row.share for row in result.elasticities}) <= FEW
    rows, cut = largest(result.elasticities, lambda row: row.share, lambda row: row.size)
    if cut:
        shown = {row.share for row in rows}
        rows = [row for row in rows if row.kind == "shared" or row.changed in shown]
    smooth = [row for row in rows if row.to is None]
    direct = [row for row in smooth if row.kind == "direct"]
    others = [row for row in smooth if row.kind == "shared" or (every and row.kind == "cross")]
    steps = [row for row in rows if row.to is not None and (every or row.kind != "cross")]
    elastic = _ELASTIC + ("" if every else " For cross effects: --cross.")
    elastic = " ".join([elastic, *cut])
    if not result.header.alternatives and len({row.share for row in rows}) == 1:
        elastic = _OF_ROWS
    if result.forecast_weight:
        elastic += f" Cases are weighted by {result.forecast_weight}."
    again, full = not direct, bool(result.bootstrap) or not direct
    cross, marginal = _title("elasticities", others), _title("marginal effects", others)
    for kind in (
        _Kind("direct", "Direct elasticities", direct, _elasticity, elastic),
        _Kind("cross", cross, others, _elasticity, _ELASTIC * again, full),
        _Kind("marginal", "Direct marginal effects", direct, _marginal, _MARGINAL, full),
        _Kind("cross_marginal", marginal, others, _marginal, _MARGINAL * again, full),
        _Kind("discrete", "Discrete changes", steps, _marginal, _DISCRETE),
    ):
        if result.refitted is None:
            yield _table(kind, kind.title, kind.rows)
            continue
        for model in dict.fromkeys(row.model for row in kind.rows):
            own = [row for row in kind.rows if row.model == model]
            yield _table(kind, f"{model}: {kind.title.lower()}", own, _SEGMENTS[result.refitted])


def _title(effects: str, rows: list[Elasticity]) -> str:
    kinds = {row.kind for row in rows}
    if "cross" not in kinds:
        return f"{effects.capitalize()} of columns that alternatives share"
    return f"Cross {effects}" + ", and those of columns that alternatives share" * (len(kinds) > 1)


def _elasticity(row: Elasticity, with_interval: bool) -> str:
    bounds = (row.elasticity_low, row.elasticity_high) if with_interval else (None, None)
    text = _figures(partial(fixed, decimals=3), row.elasticity, *bounds)
    return _marks(row, row.elasticity_wrong_sign) + text


def _marginal(row: Elasticity, with_interval: bool) -> str:
    bounds = (row.marginal_effect_low, row.marginal_effect_high) if with_interval else (None, None)
    text = _figures(lambda value: figure(100 * value, 3), row.marginal_effect, *bounds)
    return _marks(row, row.marginal_effect_wrong_sign) + text


def _figures(
    style: Callable[..., str], value: float | None, low: float | None, high: float | None
) -> str:
    return style(value) + (f" [{interval(low, high, style)}]" if is_finite(low) else "")


def _marks(row: Elasticity, is_wrong: bool | None) -> str:
    share = row.wrong_sign_share
    wrong = "!" * bool(is_wrong) + f"({max(share, 0.01):.0%}) " if share else ""
    return wrong + "~" * (row.derivative is not None)


def _table(kind: _Kind, title: str, rows: list[Elasticity], segments: str = "") -> Table:
    keys = ["column", "of"] + ["share of"] * any(row.kind != "direct" for row in kind.rows)

    def names(row: Elasticity) -> list[str]:
        step = f" {row.start} to {row.to}" if row.to is not None else ""
        return [row.column + step, row.changed, row.share][: len(keys)]

    heads, cells = pivot(
        rows, names, lambda r: r.segment or r.model, lambda r: kind.cell(r, kind.has_intervals)
    )
    methods = sorted({row.interval for row in rows if row.interval and kind.has_intervals})
    notes = [kind.note, segments, _MARK * any(row.wrong_sign_share for row in rows)]
    notes.append(_REAL * any(row.derivative is not None for row in rows))
    notes.append(f"In square brackets: 95% intervals ({listing(methods)})." if methods else "")
    if methods and (without := dict.fromkeys(row.model for row in rows if not row.interval)):
        notes.append(f"For {listing(without)}, they need --bootstrap.")
    said = " ".join(filter(None, notes))
    return Table(kind.name, title, keys + heads, cells, [said] * bool(said), len(keys))

"""The tables of `elasticities`, with models side by side, as Hensher & Ton's Tables 7 and 8."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from nnlogit_cli.analysis.elasticities.elasticities import Elasticity
from nnlogit_cli.analysis.elasticities.moves import FEW_ALTERNATIVES
from nnlogit_cli.report.largest import keep_largest
from nnlogit_cli.report.number_formats import fixed_point, interval, is_finite, significant
from nnlogit_cli.report.table import Table, as_one_note, pivot
from nnlogit_cli.report.tables.answers import ModelInterval, assumption_notes
from nnlogit_cli.study.commands.elasticities import ElasticityResult
from nnlogit_cli.text import listing

_WRONG_SIGN_NOTE = "!: against `signs`. (n%): the share of cases in which it is."
_FINITE_RISE_NOTE = "~: from a real 1% rise, since the derivative is far from that."
_ELASTICITY_NOTE = "The % change in a share for a 1% rise in the column, weighted by probability."
_UNLABELLED_NOTE = (
    "The % change in a row's probability for a 1% rise in its own column, weighted by probability. "
    "For those of brands or other groups: data.group."
)
_MARGINAL_NOTE = (
    "The change in probability for one unit more of the column, in points, weighted by "
    "the answering alternative's own probability, so the effects need not add up to 0."
)
_DISCRETE_NOTE = (
    "The change in a share, in points, when all cases go from the one value to the other."
)
_REFITTED_NOTE = "Each segment has a fit of its own."
_NOT_REFITTED_NOTE = "The one saved fit is applied to each segment: nothing is fitted again."


@dataclass(frozen=True)
class _Effects:
    """The content of one kind of table, before any split by model."""

    name: str
    title: str
    rows: list[Elasticity]
    cell: Callable[[Elasticity, bool], str]  # from a row, and whether to add its interval
    note: str
    shows_intervals: bool = True


def tables(result: ElasticityResult) -> Iterator[Table]:
    """Yield each kind of effect with a column for each model, or by model if there are segments."""
    for effects in _kinds_of_effect(result):
        if result.refitted is None:  # there are no segments
            yield _effects_table(effects, effects.title, effects.rows)
            continue
        segment_note = _REFITTED_NOTE if result.refitted else _NOT_REFITTED_NOTE
        for model in dict.fromkeys(row.model for row in effects.rows):
            rows = [row for row in effects.rows if row.model == model]
            yield _effects_table(effects, f"{model}: {effects.title.lower()}", rows, segment_note)


def _kinds_of_effect(result: ElasticityResult) -> list[_Effects]:
    """Sort the rows into direct and cross elasticities, marginal effects and discrete changes."""
    shows_cross = (
        result.cross or len({row.share for row in result.elasticities}) <= FEW_ALTERNATIVES
    )
    rows, cut_notes = keep_largest(result.elasticities, lambda row: row.share, lambda row: row.size)
    if cut_notes:
        shown = {row.share for row in rows}
        rows = [row for row in rows if row.kind == "shared" or row.changed in shown]

    note = _ELASTICITY_NOTE
    if not shows_cross:
        note += " For cross effects: --cross."
    note = " ".join([note, *cut_notes])
    if not result.header.alternatives and len({row.share for row in rows}) == 1:
        note = _UNLABELLED_NOTE
    if result.forecast_weight:
        note += f" Cases are weighted by {result.forecast_weight}."

    if not shows_cross:
        rows = [row for row in rows if row.kind != "cross"]
    continuous = [row for row in rows if row.to is None]
    direct = [row for row in continuous if row.kind == "direct"]
    indirect = [row for row in continuous if row.kind in ("shared", "cross")]
    discrete = [row for row in rows if row.to is not None]
    # Where there are direct elasticities, the tables after them are brief: they repeat no note,
    # and show intervals only if a bootstrap was asked for.
    shows_intervals = bool(result.bootstrap) or not direct
    return [
        _Effects("direct", "Direct elasticities", direct, _elasticity_cell, note),
        _Effects(
            "cross",
            _indirect_title("elasticities", indirect),
            indirect,
            _elasticity_cell,
            "" if direct else _ELASTICITY_NOTE,
            shows_intervals,
        ),
        _Effects(
            "marginal",
            "Direct marginal effects",
            direct,
            _marginal_effect_cell,
            _MARGINAL_NOTE,
            shows_intervals,
        ),
        _Effects(
            "cross_marginal",
            _indirect_title("marginal effects", indirect),
            indirect,
            _marginal_effect_cell,
            "" if direct else _MARGINAL_NOTE,
            shows_intervals,
        ),
        _Effects("discrete", "Discrete changes", discrete, _marginal_effect_cell, _DISCRETE_NOTE),
    ]


def _indirect_title(effects: str, rows: list[Elasticity]) -> str:
    kinds = {row.kind for row in rows}
    if "cross" not in kinds:
        return f"{effects.capitalize()} of columns that alternatives share"
    if "shared" in kinds:
        return f"Cross {effects}, and those of columns that alternatives share"
    return f"Cross {effects}"


def _elasticity_cell(row: Elasticity, with_interval: bool) -> str:
    formatter = partial(fixed_point, decimals=3)
    text = _warning_marks(row, row.elasticity_wrong_sign) + formatter(row.elasticity)
    if with_interval and is_finite(row.elasticity_low):
        text += f" [{interval(row.elasticity_low, row.elasticity_high, formatter)}]"
    return text


def _marginal_effect_cell(row: Elasticity, with_interval: bool) -> str:
    def in_points(value: float) -> str:
        return significant(100 * value, 3)

    text = _warning_marks(row, row.marginal_effect_wrong_sign) + in_points(row.marginal_effect)
    if with_interval and is_finite(row.marginal_effect_low):
        text += f" [{interval(row.marginal_effect_low, row.marginal_effect_high, in_points)}]"
    return text


def _warning_marks(row: Elasticity, has_wrong_sign: bool | None) -> str:
    """Return the marks for a wrong sign, and for a finite rise in place of the derivative."""
    marks = ""
    if row.wrong_sign_share:
        if has_wrong_sign:
            marks += "!"
        marks += f"({max(row.wrong_sign_share, 0.01):.0%}) "  # never rounded to 0%
    if row.derivative is not None:
        marks += "~"
    return marks


def _effects_table(
    effects: _Effects, title: str, rows: list[Elasticity], segment_note: str = ""
) -> Table:
    key_headings = ["column", "of"]
    if any(row.kind != "direct" for row in effects.rows):
        key_headings.append("share of")

    def row_keys(row: Elasticity) -> list[str]:
        change = row.column if row.to is None else f"{row.column} {row.start} to {row.to}"
        return [change, row.changed, row.share][: len(key_headings)]

    headings, cells = pivot(
        rows,
        row_keys,
        heading=lambda row: row.segment or row.model,
        cell=lambda row: effects.cell(row, effects.shows_intervals),
    )
    sentences = [note for note in (effects.note, segment_note) if note]
    if any(row.wrong_sign_share for row in rows):
        sentences.append(_WRONG_SIGN_NOTE)
    if any(row.derivative is not None for row in rows):
        sentences.append(_FINITE_RISE_NOTE)
    methods = sorted({row.interval for row in rows if row.interval})
    if methods and effects.shows_intervals:
        sentences.append(f"In square brackets: 95% intervals ({listing(methods)}).")
        if without_intervals := dict.fromkeys(row.model for row in rows if not row.interval):
            sentences.append(f"For {listing(without_intervals)}, they need --bootstrap.")
    if effects.name == "direct":
        sentences += assumption_notes([_model_interval(row) for row in rows])
    header = key_headings + headings
    return Table(effects.name, title, header, cells, as_one_note(sentences), len(key_headings))


def _model_interval(row: Elasticity) -> ModelInterval:
    figure = f"{row.column} of {row.share}" + (f" in {row.segment}" if row.segment else "")
    return ModelInterval(figure, row.model, row.elasticity_low, row.elasticity_high, row.interval)

"""The tables of `elasticities`: Hensher & Ton's Tables 7 and 8, models side by side."""

from collections.abc import Callable, Iterator
from functools import partial

from nnlogit_cli.analysis import Record
from nnlogit_cli.report.table import Table, figure, fixed, interval, label, pivot

_CROSS_ALTERNATIVES = 4  # with more, cross effects are shown on request
_MARK = "!: against `signs`. (n%): the share of cases in which it is."


def tables(result: Record) -> Iterator[Table]:
    records = result["elasticities"]
    every = result.get("cross") or len(result["alternatives"]) <= _CROSS_ALTERNATIVES
    smooth = [r for r in records if r["to"] is None]
    direct, others = (
        [r for r in smooth if (r["kind"] == "direct") == own] for own in (True, False)
    )
    others = [r for r in others if every or r["kind"] == "shared"]
    steps = [r for r in records if r["to"] is not None and (every or r["kind"] != "cross")]
    elastic = "The % change in a share for a 1% rise in the column, weighted by probability."
    marginal = (
        "The change in probability for one unit more of the column, in points, weighted by "
        "the answering alternative's own probability, so the effects need not add up to 0."
    )
    more = "" if every else " For cross effects: --cross."
    hundredths = partial(_scaled, 100)
    yield from _tables(
        "direct",
        "Direct elasticities",
        direct,
        "elasticity",
        partial(fixed, decimals=3),
        elastic + more,
    )
    yield from _tables(
        "cross",
        _title("elasticities", others),
        others,
        "elasticity",
        partial(fixed, decimals=3),
        "" if direct else elastic,
    )
    yield from _tables(
        "marginal", "Direct marginal effects", direct, "marginal_effect", hundredths, marginal
    )
    yield from _tables(
        "cross_marginal",
        _title("marginal effects", others),
        others,
        "marginal_effect",
        hundredths,
        "" if direct else marginal,
    )
    yield from _tables(
        "discrete",
        "Discrete changes",
        steps,
        "marginal_effect",
        hundredths,
        "The change in a share, in points, when all cases go from the one value to the other.",
    )


def _title(effects: str, records: list[Record]) -> str:
    kinds = {record["kind"] for record in records}
    if "cross" not in kinds:
        return f"{effects.capitalize()} of columns that alternatives share"
    return f"Cross {effects}" + ", and those of columns that alternatives share" * (len(kinds) > 1)


def _scaled(factor: float, value: float | None) -> str:
    return figure(None if value is None else factor * value, 3)


def _tables(
    name: str, title: str, records: list[Record], key: str, style: Callable[..., str], note: str
) -> Iterator[Table]:
    """With segments, a table for each model."""
    by_segment = any("segment" in record for record in records)
    own = all(record["kind"] == "direct" for record in records)
    keys = ["column", "of"] if own else ["column", "of", "share of"]

    def row(record: Record) -> list[str]:
        step = f" {record['from']} to {record['to']}" if record["to"] is not None else ""
        return [record["column"] + step, record["changed"], record["share"]][: len(keys)]

    def cell(record: Record) -> str:
        wrong, text = record["wrong_sign_share"], style(record[key])
        if f"{key}_low" in record:
            text += f" [{interval(record[f'{key}_low'], record[f'{key}_high'], style)}]"
        return (
            "!" * bool(record[f"{key}_wrong_sign"]) + f"({max(wrong, 0.01):.0%}) " + text
            if wrong
            else text
        )

    for model in dict.fromkeys(r["model"] for r in records) if by_segment else [None]:
        part = [record for record in records if model in (None, record["model"])]
        heads, rows = pivot(
            part, row, lambda r: r["segment"] if by_segment else label(r, "model"), cell
        )
        notes = [note, _MARK * any(r["wrong_sign_share"] for r in part)]
        notes.append(
            "In square brackets: 95% bootstrap intervals." * any(f"{key}_low" in r for r in part)
        )
        said = " ".join(filter(None, notes))
        yield Table(
            name,
            f"{model}: {title.lower()}" if model else title,
            keys + heads,
            rows,
            [said] * bool(said),
            len(keys),
        )

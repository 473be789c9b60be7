"""Tables about fitted models that several commands share."""

from collections.abc import Iterator

from nnlogit_cli.analysis import Record
from nnlogit_cli.report.table import (
    BLANK,
    Column,
    Table,
    column,
    figure,
    fixed,
    interval,
    label,
    percent,
    points,
    signed,
    tabulate,
    whole,
)
from nnlogit_cli.text import listing

_MATRIX_ALTERNATIVES = 12


def statistics(result: Record) -> Iterator[Table]:
    """Table 1 of Nakayama, Takayama & Yamashita, with more. With segments, one for each model."""
    models = result["models"]
    if not result["by"]:
        yield _statistics(result, f"Fit to {models[0]['n']:,} cases", models)
    for name in dict.fromkeys(model["name"] for model in models if result["by"]):
        yield _statistics(
            result, f"{name}: fit by segment", [m for m in models if m["name"] == name]
        )


def _statistics(result: Record, title: str, models: list[Record]) -> Table:
    best = result.get("verdict", {}).get("best")
    panel = [label(m) for m in models if m["family"] == "mixed" and m["converged"]]
    key = "segment" if result["by"] else "name"
    columns = [
        (
            "segment" if result["by"] else "model",
            lambda m: m[key] + " *" * (m["name"] == best) + " !" * (not m["converged"]),
        ),
        *([column("N", "n", whole)] if result["by"] else []),
        column("nodes", "nodes"),
        column("k", "parameters"),
        column("L0", "null_log_likelihood", fixed, 1),
        column("L", "log_likelihood", fixed, 1),
        column("rho2", "rho2", fixed, 3),
        column("adj. rho2", "adjusted_rho2", fixed, 3),
        column("AIC", "aic", fixed, 1),
        column("BIC", "bic", fixed, 1),
        column("hit ratio", "hit_ratio", percent),
        column("held-out loss", "held_out/log_loss", fixed, 4),
    ]
    notes = [
        "k: parameters. L: log-likelihood; L0: that of equal shares." + " *: the best." * bool(best)
    ]
    for model in (m for m in models if label(m) in panel and "respondents" in m):
        notes.append(
            f"{label(model)}: L is of whole panels, so its rho2, AIC and BIC do not compare with "
            f"the others'. Choice by choice, L is {model['choice_log_likelihood']:.1f}."
        )
    if failed := [label(model) for model in models if not model["converged"]]:
        notes.append(
            f"!: No estimate, or not converged: {listing(failed)}. Any figures are where the "
            "search stopped."
        )
    notes += [f"{label(model)}: {note}" for model in models for note in model["notes"]]
    marked = next((r for r, model in enumerate(models) if model["name"] == best), None)
    return tabulate("models", title, models, columns, notes=notes, marked=marked)


def ratios(models: list[Record]) -> Iterator[Table]:
    """Those with one value, then those that differ between cases or people."""
    records = [ratio | {"model": label(m)} for m in models for ratio in m["ratios"]]
    records.sort(key=lambda record: record["name"].partition("[")[0])
    for varying in (False, True):
        part = [record for record in records if ("over" in record) == varying]
        columns: list[Column] = [
            column("ratio", "name"),
            column("model", "model"),
            column("median" if varying else "estimate", "estimate", figure),
            column("error", "se", figure, 3),
            ("95% interval", lambda r: interval(r.get("low"), r.get("high"), figure, 3)),
            ("middle 90%", lambda r: interval(r.get("p05"), r.get("p95"), figure, 3)),
            column("wrong sign", "wrong_sign_share", percent),
        ]
        methods = sorted({record["interval"] for record in part if "interval" in record})
        over = " or ".join(sorted({record["over"] for record in part if varying}))
        title = f"Ratios that differ between {over}" if varying else "Ratios"
        notes = [f"Intervals: {listing(methods)}."] if methods else []
        yield tabulate("ratios", title, part, columns, keys=2, notes=notes)


def success(title: str, figures: Record) -> Table:
    """Hensher & Ton's Appendix A. With many alternatives, only its margins."""
    table = figures["success"]
    each, names = table["alternatives"], [row["name"] for row in table["alternatives"]]
    margins = [
        column("predicted count", "predicted_count", fixed, 1),
        column("predicted share", "predicted_share", percent),
        column("proportion correct", "proportion", percent),
        column("success index", "index", signed, 3),
        column("predicted less observed", "share_error", points),
    ]
    overall = [fixed(sum(row["observed_count"] for row in each), 1), "100.0%"]
    overall += [percent(table["proportion"]), signed(table["index"], 3), ""]
    notes = [f"Cells are {table['cells_are']}; predicted less observed share is in points."]
    observed = [
        column("observed count", "observed_count", fixed, 1),
        column("observed share", "observed_share", percent),
    ]
    if len(names) > _MATRIX_ALTERNATIVES:
        notes = [f"Overall: {overall[2]} correct, index {overall[3]}. JSON and CSV have the cells."]
        return tabulate(
            "success",
            title,
            each,
            [column("alternative", "name"), *observed, *margins],
            notes=notes,
        )
    rows = [
        [row["name"], *(fixed(cell, 1) for cell in cells), *(cell(row) for _, cell in observed)]
        for row, cells in zip(each, table["cells"], strict=True)
    ]
    rows += [
        [head, *map(cell, each), total, ""]
        for (head, cell), total in zip(margins, overall, strict=True)
    ]
    return Table(
        "success",
        title,
        ["observed \\ predicted", *names, "total", "share"],
        rows,
        notes,
        rules=[len(names)],
    )


def violations(model: Record) -> str:
    """A share too small to show is still not 0."""
    share = model["sign_violations"]
    if share is None or not model.get("sign_violations_by_attribute"):
        return BLANK
    return "<0.1%" if 0 < share < 0.0005 else percent(share)


def not_estimable(models: list[Record]) -> Iterator[str]:
    for model in models:
        held = [c["name"] for c in model["coefficients"] if not c["estimable"]]
        in_folds = (model["held_out"] or {}).get("not_estimable")
        for names, where in ((held, ""), (in_folds, " in some fold")):
            if names:
                yield (
                    f"{label(model)}: not estimable{where}, and held finite by a weak penalty: "
                    f"{listing(names)}."
                )
